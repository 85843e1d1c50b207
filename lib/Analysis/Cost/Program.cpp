//===- Program.cpp - The time of a plan's launches and fills --------------===//

#include "../Case.h"
#include "Model.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

using namespace cake;
using namespace cake::cost;
using llvm::formatv;

namespace {
/// A card of one target, for a roofline where there is no calibration.
struct Datasheet {
  llvm::StringLiteral target, device;
  unsigned multiprocessors;
  /// Dense 16-bit matrix operations, with sums in f32.
  double teraflops, gigabytesPerS;
};
} // namespace

static constexpr Datasheet kDatasheets[] = {
    {"sm_80", "NVIDIA A100 SXM 80GB", 108, 312, 2039},
    {"sm_86", "NVIDIA A10", 72, 125, 600},
    {"sm_89", "NVIDIA L40S", 142, 362, 864},
    {"sm_90a", "NVIDIA H100 SXM", 132, 989, 3350},
    {"sm_100a", "NVIDIA B200", 148, 2250, 8000},
    {"sm_120", "NVIDIA GeForce RTX 5090", 170, 209.5, 1792},
};

template <typename... Arguments>
static llvm::Error fail(const char *format, Arguments &&...arguments) {
  return llvm::createStringError(
      formatv(format, std::forward<Arguments>(arguments)...).str());
}

static llvm::Expected<llvm::SmallVector<int64_t>>
getSizes(const plan::Signature &signature, const analysis::Shape &shape) {
  llvm::SmallVector<llvm::StringRef> names, missing;
  llvm::SmallVector<int64_t> sizes;
  for (const plan::Size &size : signature.sizes) {
    names.push_back(size.name);
    auto given = llvm::find_if(
        shape, [&](const auto &entry) { return entry.first == size.name; });
    if (given == shape.end() && size.min != size.max)
      missing.push_back(size.name);
    sizes.push_back(given == shape.end() ? size.min : given->second);
  }
  for (const auto &[name, value] : shape)
    if (!llvm::is_contained(names, name))
      return fail("there is no size `{0}`; the sizes are: {1}", name,
                  names.empty() ? "none" : llvm::join(names, ", "));
  if (!missing.empty())
    return fail("an estimate needs every size, but the shape lacks {0}",
                llvm::join(missing, ", "));
  return sizes;
}

/// An address that tells a tensor without data from the others.
static void *makeStandIn(size_t position) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void *>((uintptr_t(position) + 256) << 50);
}

static llvm::Error addData(const plan::Signature &signature,
                           const Options &options,
                           llvm::MutableArrayRef<plan::Value> values,
                           Estimate &estimate) {
  for (const auto &[name, given] : options.data)
    if (llvm::none_of(signature.arguments, [&name = name](
                                               const plan::Argument &argument) {
          return argument.name == name && !isFloat(argument.dtype);
        }))
      return fail("there is data for `{0}`, which is no integer argument",
                  name);
  for (auto [n, declared, value] :
       llvm::enumerate(signature.arguments, values)) {
    auto given = options.data.find(declared.name);
    bool setsSize = llvm::any_of(
        signature.sizes, [&, &declared = declared](const plan::Size &size) {
          return size.name == declared.name;
        });
    if (given == options.data.end() || setsSize) {
      value.data = value.isTensor ? makeStandIn(n + 1) : nullptr;
      if (!value.isTensor && !setsSize && !isFloat(value.dtype))
        estimate.assumptions.push_back(
            {"no-data", "the scalar `" + declared.name + "` is 0", {}});
    } else if (given->second.isTensor != value.isTensor ||
               given->second.shape != value.shape) {
      return fail("the data for `{0}` needs the shape [{1}], but has [{2}]",
                  declared.name, llvm::iterator_range(value.shape),
                  llvm::iterator_range(given->second.shape));
    } else if (value.isTensor && given->second.dtype != value.dtype) {
      return fail("the data for `{0}` needs dtype {1}, but has {2}",
                  declared.name, getName(value.dtype),
                  getName(given->second.dtype));
    } else if (value.isTensor) {
      value = given->second;
    } else {
      value.bits = given->second.bits &
                   llvm::maxUIntN(uint64_t(8) * getByteWidth(value.dtype));
    }
  }
  return llvm::Error::success();
}

namespace {
class Estimator {
public:
  Estimator(const plan::Plan &plan, llvm::ArrayRef<Subject> subjects,
            const Options &options);
  llvm::Expected<Estimate> run();

private:
  Assembly getAssembly(const plan::Kernel &kernel) const;
  int64_t getResidentCtas(const plan::Kernel &kernel) const;
  void addLaunch(plan::Launch launch);
  void addTime(Model &model, const Subject &subject);
  void addFill(const plan::Value &filled);

  const plan::Plan &plan;
  llvm::ArrayRef<Subject> subjects;
  const Options &options;
  Calibration card;
  Datasheet peaks;
  Estimate estimate;
  /// The tensors that earlier launches have left in L2.
  std::set<const void *> warm;
  unsigned fills = 0;
};
} // namespace

Estimator::Estimator(const plan::Plan &plan, llvm::ArrayRef<Subject> subjects,
                     const Options &options)
    : plan(plan), subjects(subjects), options(options), peaks(kDatasheets[0]) {
  std::string target = plan.kernels.empty() ? "" : plan.kernels.front().target;
  estimate.name = plan.program.name;
  if (!options.calibration)
    estimate.uncalibrated = "there is no calibration for " + target;
  for (const Subject &subject : subjects)
    if (estimate.uncalibrated.empty())
      estimate.uncalibrated = findGap(*options.calibration, subject.listing);
  if (estimate.uncalibrated.empty()) {
    card = *options.calibration;
    target = card.target;
  }
  for (const Datasheet &sheet : kDatasheets)
    if (sheet.target == target)
      peaks = sheet;
  if (!estimate.uncalibrated.empty()) {
    card.device = peaks.device;
    card.multiprocessors = peaks.multiprocessors;
    card.dramReadGbs = card.dramWriteGbs = card.dramCopyGbs =
        peaks.gigabytesPerS;
    card.l2ReuseBytes = card.l2ReadGbs = card.l2SharedReadGbs =
        card.l2WriteGbs = card.l2ReduceGbs = 1;
  } else if (card.wgmmaColumnCycles != 0 && card.tensorLightClockGhz != 0) {
    // One column of a `wgmma` is 64 rows by 16 products, and as many sums.
    peaks.teraflops = kWgmmaRows * kWgmmaDepthBytes / card.wgmmaColumnCycles *
                      card.multiprocessors * card.tensorLightClockGhz / 1e3;
  }
  estimate.device = card.device;
}

Assembly Estimator::getAssembly(const plan::Kernel &kernel) const {
  if (auto given = options.assemblies.find(kernel.name);
      given != options.assemblies.end())
    return given->second;
  const timed::Listing &listing =
      subjects[&kernel - plan.kernels.data()].listing;
  return {listing.hasBudgets ? kernel.registers
                             : std::min(listing.registers, kernel.registers)};
}

int64_t Estimator::getResidentCtas(const plan::Kernel &kernel) const {
  unsigned ctas = kernel.cluster[0] * kernel.cluster[1] * kernel.cluster[2];
  return int64_t(getUsableMultiprocessors(card, ctas)) *
         getOccupancy(kernel, getAssembly(kernel).registers);
}

void Estimator::addTime(Model &model, const Subject &subject) {
  traceHeaviest(model);
  if (model.trace.stuck) {
    Finding &finding = estimate.errors.emplace_back();
    uint32_t place = model.listing.actions[*model.trace.stuck].place;
    finding.rule = Rule::Deadlock;
    finding.message = "this wait never ends, so the kernel has no time";
    finding.location = model.listing.places[place];
    finding.notes = model.listing.calls[place];
    finding.help = "`cake check` says why";
    return;
  }
  Timing timing = timeLaunch(model, {}, 0, options.timeline);
  estimate.timeUs +=
      timing.timeUs + (estimate.launches.empty() ? 0 : card.launchGapUs);
  estimate.launches.push_back(describeLaunch(model, timing));
  if (options.hints)
    llvm::append_range(estimate.hints, findHints(model, timing, subject.roles));
}

static double getBytes(const plan::Value &value) {
  double bytes = getByteWidth(value.dtype);
  for (int64_t extent : value.shape)
    bytes *= double(extent);
  return bytes;
}

void Estimator::addLaunch(plan::Launch launch) {
  if (llvm::is_contained(launch.grid, 0U))
    return;
  const Subject &subject = subjects[launch.kernel - plan.kernels.data()];
  Model model = {subject.listing, launch, card, getAssembly(*launch.kernel)};
  llvm::SmallVector<const void *> addresses;
  for (plan::Value &value : launch.arguments) {
    addresses.push_back(value.data);
    model.warm.push_back(warm.count(value.data) != 0);
    if (value.data >= makeStandIn(0))
      value.data = nullptr;
  }
  model.survey = timed::survey(model.listing, launch, card.multiprocessors,
                               getResidentCtas(*launch.kernel));
  llvm::append_range(estimate.assumptions, model.survey.assumptions);
  if (estimate.uncalibrated.empty())
    addTime(model, subject);

  Roofline &roofline = estimate.roofline;
  Traffic traffic = findTraffic(model, {});
  roofline.bytes += traffic.leastBytes;
  for (auto [action, times] :
       llvm::zip(model.listing.actions, model.survey.executions)) {
    double flops = action.flops * times * double(model.getCtas());
    roofline.flops += flops;
    roofline.tensorUs += flops / action.rate / peaks.teraflops / 1e6;
  }
  // What is written late is still there, however much was read.
  if (traffic.leastBytes > card.l2ReuseBytes)
    warm.clear();
  for (auto [declared, value, address] : llvm::zip(
           launch.kernel->signature.arguments, launch.arguments, addresses))
    if (traffic.leastBytes <= card.l2ReuseBytes ||
        (declared.access != plan::Access::In &&
         getBytes(value) < card.l2DirtyBytes))
      warm.insert(address);
}

void Estimator::addFill(const plan::Value &filled) {
  double bytes = getBytes(filled);
  estimate.roofline.bytes += bytes;
  if (!estimate.uncalibrated.empty())
    return;
  estimate.timeUs += (fills++ == 0 ? card.fillUs : card.nextFillUs) +
                     std::max(bytes / card.l2WriteGbs,
                              (bytes - card.l2DirtyBytes) / card.dramWriteGbs) /
                         kNsPerUs;
  if (bytes < card.l2DirtyBytes)
    warm.insert(filled.data);
}

llvm::Expected<Estimate> Estimator::run() {
  const plan::Signature &signature = plan.program.signature;
  auto sizes = getSizes(signature, options.shape);
  if (!sizes)
    return sizes.takeError();
  for (auto [size, value] : llvm::zip(signature.sizes, *sizes))
    estimate.shape.emplace_back(size.name, value);
  auto resident = [&](const plan::Kernel &kernel) {
    return getResidentCtas(kernel);
  };
  plan::Device device = {card.multiprocessors, resident};
  analysis::Case chosen;
  chosen.sizes = *sizes;
  chosen.multiprocessors = card.multiprocessors;
  auto values = analysis::makeArguments(signature, chosen);
  if (!values)
    return values.takeError();
  if (llvm::Error error = addData(signature, options, *values, estimate))
    return error;
  auto actions =
      plan::resolve(plan, *values, makeStandIn(0), UINT64_MAX, device);
  if (!actions)
    return actions.takeError();
  for (const plan::Action &action : *actions) {
    if (action.launch.kernel)
      addLaunch(action.launch);
    else
      addFill(action.filled);
  }

  Roofline &roofline = estimate.roofline;
  roofline.dramUs = roofline.bytes / card.dramReadGbs / kNsPerUs;
  if (!estimate.uncalibrated.empty()) {
    estimate.timeUs = roofline.getTimeUs();
    estimate.bottleneck = roofline.getBound();
  }
  if (!estimate.launches.empty())
    estimate.bottleneck =
        llvm::max_element(estimate.launches, [](const auto &a, const auto &b) {
          return a.timeUs < b.timeUs;
        })->bottleneck;
  // A small launch's gain can be nothing to its program.
  llvm::erase_if(estimate.hints, [&](const Hint &hint) {
    return hint.savedUs < kLeastGain * estimate.timeUs &&
           hint.finding.rule != Rule::RegisterSpill;
  });
  llvm::sort(estimate.hints, [](const Hint &a, const Hint &b) {
    return std::tie(b.savedUs, a.finding.rule) <
           std::tie(a.savedUs, b.finding.rule);
  });
  return std::move(estimate);
}

llvm::Expected<Estimate> cost::estimatePlan(const plan::Plan &plan,
                                            llvm::ArrayRef<Subject> subjects,
                                            const Options &options) {
  return Estimator(plan, subjects, options).run();
}
