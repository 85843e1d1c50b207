//===- Machine.cpp - Launches, plans and the tensors between them ---------===//

#include "BufferUse.h"
#include "Report.h"
#include "Unknown.h"

#include "llvm/ADT/STLExtras.h"

using namespace cake;
using namespace cake::machine;

const plan::Kernel &machine::getKernel(const Code &code) { return code.kernel; }

llvm::ArrayRef<Site> machine::getSites(const Code &code) { return code.sites; }

llvm::ArrayRef<Influence> machine::getArgumentInfluence(const Code &code) {
  return code.argumentInfluence;
}

unsigned machine::getMaxStages(const Code &code) {
  unsigned stages = 1;
  for (const MbarrierName &name : code.mbarriers)
    stages = std::max(stages, name.count);
  return stages;
}

bool machine::waitsOnCounters(const Code &code) { return code.waitsOnCounters; }

bool Result::hasErrors() const {
  return llvm::any_of(findings, std::mem_fn(&Finding::isError));
}

int64_t machine::getResidentCtas(const plan::Kernel &kernel,
                                 unsigned multiprocessors) {
  int64_t cluster =
      int64_t(kernel.cluster[0]) * kernel.cluster[1] * kernel.cluster[2];
  const Target *target = findTarget(kernel.target);
  int64_t each = target ? target->getOccupancy(kernel.threads, kernel.registers,
                                               kernel.sharedBytes)
                        : 1;
  return std::max<int64_t>(each * multiprocessors / cluster, 1) * cluster;
}

//===----------------------------------------------------------------------===//
// Preconditions
//===----------------------------------------------------------------------===//

/// Says how the contents of `tensor` break a promise, or nothing.
static std::string findBreach(const Tensor &tensor,
                              const plan::Precondition &promise, int64_t min,
                              int64_t max) {
  std::string breach;
  std::set<int64_t> seen;
  unsigned size = tensor.elementBytes;
  const auto *data = static_cast<const uint8_t *>(tensor.value.data);
  tensor.forEachRow([&](int64_t row) {
    int64_t previous = INT64_MIN;
    for (int64_t n = 0; n < tensor.getRowLength() && breach.empty(); ++n) {
      int64_t address = row + n * size;
      if (!tensor.isDefined(address, size))
        continue;
      int64_t value = loadScalar(data + address, size);
      if (value < min || value > max)
        breach = formatv("lie from {0} to {1}", min, max);
      else if (promise.sorted && value < previous)
        breach = formatv("not be below the {0} before it", previous);
      else if (promise.distinct && value >= 0 && !seen.insert(value).second)
        breach = "differ from all others";
      if (!breach.empty())
        breach = formatv("{0} must {1}, but is {2}", tensor.describe(address),
                         breach, value);
      previous = value;
    }
    return breach.empty();
  });
  return breach;
}

static void checkPreconditions(Run &run) {
  for (auto [n, declared] :
       llvm::enumerate(run.code.kernel.signature.arguments)) {
    const plan::Precondition &promise = declared.precondition;
    if (!promise.min && !promise.max && !promise.sorted && !promise.distinct)
      continue;
    auto [min, max] = getDeclaredRange(run, n);
    if (!run.simulate)
      run.assume("precondition",
                 "the contents of `" + declared.name + "` are as declared");
    std::string breach;
    int64_t scalar =
        wrap(run.launch.arguments[n].bits, 8 * getByteWidth(declared.dtype));
    if (run.tensors[n] && run.tensors[n]->value.data)
      breach = findBreach(*run.tensors[n], promise, min, max);
    else if (!run.tensors[n] && (run.simulate || run.options.knownScalars) &&
             (scalar < min || scalar > max))
      breach = formatv("`{0}` must lie from {1} to {2}, but is {3}",
                       declared.name, min, max, scalar);
    if (breach.empty())
      continue;
    Finding finding;
    finding.rule = Rule::BrokenAssumption;
    finding.message = breach;
    finding.location = run.code.places.front().location;
    finding.resource = declared.name;
    if (run.simulate)
      run.submit(std::move(finding));
    run.result.infeasible = !run.simulate;
    run.stop();
  }
}

//===----------------------------------------------------------------------===//
// Launches
//===----------------------------------------------------------------------===//

namespace {

/// The tensors of a program. Values with the same address and geometry are the
/// same tensor.
class Heap {
public:
  explicit Heap(const Options &options) : options(options) {}

  /// `key` tells tensors apart, and `value.data` holds their contents.
  Tensor &declare(const void *key, const plan::Argument &declared,
                  const plan::Value &value);
  Tensor *find(const void *key, const plan::Value &value);

  /// Runs one launch on `tensors`, and adds to `result`.
  void launch(const Code &code, const plan::Launch &launch,
              llvm::ArrayRef<Tensor *> tensors, Result &result);
  /// From now on no launch so far can still be running.
  void settle() {
    for (auto &[address, tensor] : all)
      tensor->unsettled = false;
  }
  /// Reports the outputs that have gaps.
  void checkOutputs(const plan::Signature &signature,
                    llvm::ArrayRef<int64_t> sizes, Result &result) const;

private:
  const Options &options;
  std::vector<std::pair<const void *, std::unique_ptr<Tensor>>> all;
};

} // namespace

/// Whether two tensors of one shape agree in the strides that address elements.
static bool haveSameSteps(const plan::Value &a, const plan::Value &b) {
  for (auto [extent, first, second] : llvm::zip(a.shape, a.strides, b.strides))
    if (extent > 1 && first != second)
      return false;
  return true;
}

Tensor *Heap::find(const void *key, const plan::Value &value) {
  for (auto &[address, tensor] : all)
    if (address == key && tensor->value.shape == value.shape &&
        haveSameSteps(tensor->value, value) &&
        tensor->value.dtype == value.dtype)
      return tensor.get();
  return nullptr;
}

Tensor &Heap::declare(const void *key, const plan::Argument &declared,
                      const plan::Value &value) {
  bool defined = declared.access != plan::Access::Out;
  Tensor *tensor = find(key, value);
  if (!tensor) {
    all.emplace_back(key, std::make_unique<Tensor>(declared.name, value));
    tensor = all.back().second.get();
    tensor->startsDefined = defined;
  }
  tensor->startsDefined |= defined;
  tensor->mayBeUndefined = !tensor->startsDefined;
  return *tensor;
}

/// Whether the data that `run` chose may be to blame for a gap in `argument`.
/// No precondition can say that an index covers a tensor, and the next launch
/// may choose its data differently. Offsets that span their range leave nothing
/// out, so they excuse no gap in what the kernel must write alone.
static bool mayBeLeftOut(Run &run, unsigned argument) {
  bool writesAll =
      run.code.kernel.signature.arguments[argument].access == plan::Access::Out;
  return run.hasChosen && (run.tensors[argument]->scratch ||
                           llvm::any_of(run.code.arguments[argument].placers,
                                        [&](unsigned placer) {
                                          return !writesAll ||
                                                 !spansItsRange(run, placer);
                                        }));
}

void Heap::launch(const Code &code, const plan::Launch &launch,
                  llvm::ArrayRef<Tensor *> tensors, Result &result) {
  bool simulate = options.use == Use::Simulate;
  for (auto [tensor, use] : llvm::zip(tensors, code.arguments)) {
    if (!tensor || !use.writer)
      continue;
    tensor->writable = true;
    tensor->writer = code.places[code.instructions[*use.writer].place].location;
    if (!simulate)
      tensor->value.data = nullptr;
  }
  for (Tensor *tensor : tensors)
    if (tensor && tensor->writer.file.empty())
      tensor->writer = code.places.front().location;

  Run run(code, launch, tensors, options, result);
  checkPreconditions(run);
  checkConstants(run);
  run.execute();
  if (run.totalClusters != 0 &&
      (!code.kernel.overlaps() || (run.awaitedEarlier && !run.passedOnEarly)))
    settle();
  for (auto [argument, tensor, use] :
       llvm::enumerate(tensors, code.arguments)) {
    if (!tensor || !std::exchange(tensor->writable, false))
      continue;
    bool open =
        std::exchange(tensor->blurred, false) || mayBeLeftOut(run, argument);
    tensor->placement.clear();
    if (!open && !use.placers.empty())
      noteSamples(run, tensor->placement);
    if (open && tensor->mayBeUndefined)
      run.assume("conditional-write",
                 "data decides which elements of `" + tensor->name +
                     "` are written, and all count as written");
    if (!run.wholeGrid || open)
      tensor->defineAll();
    tensor->endLaunch();
    tensor->produced = true;
    tensor->unsettled |= run.totalClusters != 0;
    tensor->fill.reset();
    tensor->samples.clear();
    tensor->sampleValues.clear();
  }
}

void Heap::checkOutputs(const plan::Signature &signature,
                        llvm::ArrayRef<int64_t> sizes, Result &result) const {
  if (!result.finished || (result.hasErrors() && !options.keepGoing))
    return;
  for (const auto &entry : all) {
    const Tensor &tensor = *entry.second;
    if (tensor.scratch || !tensor.mayBeUndefined)
      continue;
    std::optional<int64_t> gap;
    tensor.forEachRow([&](int64_t row) {
      int64_t end = row + tensor.getRowLength() * tensor.elementBytes;
      for (int64_t line = row / kLineBytes; !gap && line * kLineBytes < end;
           ++line)
        if (Bytes bytes = clipToLine(row, end, line) & tensor.getGaps(line))
          gap = line * kLineBytes + firstByte(bytes);
      return !gap;
    });
    if (!gap)
      continue;
    bool partly = tensor.isDefined(*gap, 1);
    Finding &finding = result.findings.emplace_back();
    finding.rule = Rule::UnwrittenOutput;
    finding.message = formatv(
        "{0} is {1}, in an output of {2} elements", tensor.describe(*gap),
        partly ? "written only for some data" : "never written",
        tensor.describeShape());
    finding.location = tensor.writer;
    finding.notes = tensor.placement;
    finding.resource = tensor.name;
    finding.help = formatv("write it {0} too, or declare the tensor as `inout`",
                           partly ? "in the other arm of the branch"
                                  : "at the ragged end");
    for (auto [size, value] : llvm::zip(signature.sizes, sizes))
      finding.shape.emplace_back(size.name, value);
  }
}

Result machine::run(const Code &code, const plan::Launch &launch,
                    const Options &options) {
  Heap heap(options);
  llvm::SmallVector<Tensor *> tensors;
  for (auto [declared, value] :
       llvm::zip(code.kernel.signature.arguments, launch.arguments))
    tensors.push_back(
        declared.isTensor
            ? &heap.declare(value.data ? value.data : &value, declared, value)
            : nullptr);
  Result result;
  if (options.use == Use::Check && !code.buffers.empty())
    result.buffers = std::make_shared<BufferUse>(code);
  heap.launch(code, launch, tensors, result);
  heap.checkOutputs(code.kernel.signature, launch.sizes, result);
  return result;
}

//===----------------------------------------------------------------------===//
// Plans
//===----------------------------------------------------------------------===//

static void fill(Tensor &tensor, uint64_t bits, bool simulate) {
  tensor.defineAll();
  tensor.produced = true;
  if (!simulate) {
    tensor.value.data = nullptr;
    tensor.fill = wrap(bits, 8 * tensor.elementBytes);
    return;
  }
  auto *data = static_cast<uint8_t *>(tensor.value.data);
  tensor.forEachRow([&](int64_t row) {
    for (int64_t n = 0; n < tensor.getRowLength(); ++n)
      storeScalar(data + row + n * tensor.elementBytes, tensor.elementBytes,
                  static_cast<int64_t>(bits));
    return true;
  });
}

/// An address that tells a tensor without data from the others. It is never
/// followed, and lies above all that the host can map.
static void *makeStandIn(size_t position) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void *>((uintptr_t(position) + 256) << 50);
}

llvm::Expected<Result>
machine::runPlan(const plan::Plan &plan,
                 llvm::ArrayRef<std::shared_ptr<const Code>> codes,
                 llvm::ArrayRef<plan::Value> values, const Options &options) {
  constexpr size_t kWorkspaceAlignment = 1024;
  bool simulate = options.use == Use::Simulate;
  const plan::Signature &signature = plan.program.signature;
  auto residentCtas = [&](const plan::Kernel &kernel) {
    return getResidentCtas(kernel, options.multiprocessors);
  };
  plan::Device device = {options.multiprocessors, residentCtas};
  llvm::SmallVector<plan::Value> located(values);
  for (auto [n, value] : llvm::enumerate(located))
    if (value.isTensor && !value.data && !simulate)
      value.data = makeStandIn(n + 1);
  auto sizes = plan::bindSizes(signature, located, device);
  if (!sizes)
    return sizes.takeError();
  llvm::Expected<uint64_t> bytes = plan::workspaceBytes(plan, located, device);
  if (!bytes)
    return bytes.takeError();

  std::unique_ptr<uint8_t[]> storage;
  void *workspace = makeStandIn(0);
  if (simulate) {
    size_t space = *bytes + kWorkspaceAlignment;
    storage.reset(new (std::nothrow) uint8_t[space]);
    if (!storage)
      return llvm::createStringError(
          formatv("cannot allocate a workspace of {0} bytes", *bytes).str());
    workspace = std::memset(storage.get(), 0xFF, space);
    std::align(kWorkspaceAlignment, *bytes, workspace, space);
  }
  auto actions = plan::resolve(plan, located, workspace, *bytes, device);
  if (!actions)
    return actions.takeError();

  Heap heap(options);
  for (auto [declared, value, place] :
       llvm::zip(signature.arguments, values, located)) {
    if (!declared.isTensor)
      continue;
    if (simulate && !value.data && !llvm::is_contained(value.shape, 0))
      return llvm::createStringError("`" + declared.name + "` has no data");
    heap.declare(place.data, declared, value);
  }
  // Whatever is not an argument is workspace. Each kernel names it anew.
  auto findTensor = [&](const plan::Value &value) {
    if (Tensor *tensor = heap.find(value.data, value))
      return tensor;
    plan::Argument declared;
    declared.access = plan::Access::Out;
    Tensor &tensor = heap.declare(value.data, declared, value);
    tensor.scratch = true;
    tensor.value.data = simulate ? value.data : nullptr;
    return &tensor;
  };

  Result result;
  result.finished = true;
  for (const plan::Action &action : *actions) {
    const plan::Launch &launch = action.launch;
    if (!launch.kernel) {
      fill(*findTensor(action.filled), action.bits, simulate);
      heap.settle();
      continue;
    }
    llvm::SmallVector<Tensor *> tensors;
    for (auto [declared, value] :
         llvm::zip(launch.kernel->signature.arguments, launch.arguments)) {
      tensors.push_back(declared.isTensor ? findTensor(value) : nullptr);
      if (declared.isTensor)
        tensors.back()->name = declared.name;
    }
    heap.launch(*codes[launch.kernel - plan.kernels.data()], launch, tensors,
                result);
    if (!result.finished || (result.hasErrors() && !options.keepGoing))
      break;
  }
  heap.checkOutputs(signature, *sizes, result);
  if (plan.kernels.size() != 1 || actions->size() != 1)
    result.sites.clear();
  return result;
}
