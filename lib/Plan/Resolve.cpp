//===- Resolve.cpp - From a plan and arguments to concrete launches -------===//

#include "Detail.h"
#include "cake/Target/Target.h"
#include "llvm/Support/MathExtras.h"

using namespace cake;
using namespace cake::plan;
using namespace cake::plan::detail;

/// Workspaces start on separate cache lines.
constexpr unsigned kWorkspaceAlignment = 256;
constexpr int64_t kTmaStrideLimit = int64_t{1} << 40;

Plan plan::planForKernel(Kernel kernel) {
  Step step;
  step.kernel = kernel.name;
  step.operands.resize(kernel.signature.arguments.size());
  for (auto [index, operand] : llvm::enumerate(step.operands))
    operand.index = index;
  Plan plan;
  plan.program.name = kernel.name;
  plan.program.signature = kernel.signature;
  plan.program.steps.push_back(std::move(step));
  plan.kernels.push_back(std::move(kernel));
  return plan;
}

/// Frameworks put anything in the strides that address no element. Gives those
/// the values that a kernel may assume.
static void normalizeStrides(const Argument &argument, Value &tensor) {
  bool empty = isEmpty(tensor);
  uint64_t step =
      argument.strided ? argument.alignment / getByteWidth(tensor.dtype) : 1;
  uint64_t next = 1;
  for (size_t d = tensor.shape.size(); d-- > 0;) {
    if (empty || tensor.shape[d] == 1)
      tensor.strides[d] = static_cast<int64_t>(next);
    next = static_cast<uint64_t>(tensor.strides[d]) * tensor.shape[d];
    next = (next + step - 1) & ~(step - 1);
  }
}

static llvm::Error checkTensorMap(const Parameter &map, llvm::StringRef name,
                                  const Value &tensor) {
  if (isEmpty(tensor))
    return llvm::Error::success();
  if (uintptr_t offset =
          reinterpret_cast<uintptr_t>(tensor.data) % kTmaGlobalAlignment)
    return fail("`{0}` needs an address that is a multiple of {1} bytes for "
                "TMA, but starts {2} bytes past one",
                name, kTmaGlobalAlignment, offset);
  int64_t width = getByteWidth(tensor.dtype);
  for (size_t d = 0; d + 1 < tensor.shape.size(); ++d) {
    if (tensor.shape[d] == 1)
      continue;
    int64_t bytes = tensor.strides[d] * width;
    if (bytes % kTmaGlobalAlignment != 0)
      return fail("`{0}` needs strides that are multiples of {1} bytes for "
                  "TMA, but that of dimension {2} is {3} bytes",
                  name, kTmaGlobalAlignment, d, bytes);
    if (bytes >= kTmaStrideLimit)
      return fail("`{0}` needs strides below 2^40 bytes for TMA, but that of "
                  "dimension {1} is {2} bytes",
                  name, d, bytes);
  }
  int64_t rowBytes = tensor.shape.back() * width;
  if (map.stores && rowBytes % kTmaGlobalAlignment != 0)
    return fail("`{0}` needs rows that are a multiple of {1} bytes, since a "
                "TMA store clips no finer, but has rows of {2} bytes",
                name, kTmaGlobalAlignment, rowBytes);
  return llvm::Error::success();
}

/// Fills in the grid of `launch`, whose sizes and arguments are bound.
static llvm::Error finishLaunch(Launch &launch, const Device &device) {
  const Kernel &kernel = *launch.kernel;
  const Signature &signature = kernel.signature;
  for (auto [argument, value] :
       llvm::zip(signature.arguments, launch.arguments))
    normalizeStrides(argument, value);
  for (unsigned axis = 0; axis < 3; ++axis) {
    llvm::Expected<int64_t> ctas =
        evaluate(kernel.grid[axis], launch.sizes, device, &kernel);
    if (!ctas)
      return within("the grid", ctas.takeError());
    if (*ctas < 0 || *ctas > kMaxGrid[axis])
      return fail("grid.{0} needs 0 to {1} CTAs, but got {2}{3}", "xyz"[axis],
                  kMaxGrid[axis], *ctas, describe(signature, launch.sizes));
    if (*ctas % kernel.cluster[axis] != 0)
      return fail("grid.{0} needs whole clusters of {1} CTAs, but got {2}{3}",
                  "xyz"[axis], kernel.cluster[axis], *ctas,
                  describe(signature, launch.sizes));
    launch.grid[axis] = *ctas;
  }
  if (kernel.cooperative && device.residentCtas) {
    int64_t ctas = int64_t{launch.grid[0]} * launch.grid[1] * launch.grid[2];
    if (int64_t room = device.residentCtas(kernel); ctas > room)
      return fail("a cooperative grid needs at most the {0} CTAs that the "
                  "device holds at once, but got {1}{2}",
                  room, ctas, describe(signature, launch.sizes));
  }
  for (const Parameter &parameter : kernel.parameters)
    if (parameter.kind == Parameter::Kind::TensorMap)
      if (llvm::Error error = checkTensorMap(
              parameter, signature.arguments[parameter.index].name,
              launch.arguments[parameter.index]))
        return error;
  return llvm::Error::success();
}

/// Completes `launch`, which has its kernel and arguments.
static llvm::Error bindLaunch(Launch &launch, const Device &device) {
  auto sizes = bindSizes(launch.kernel->signature, launch.arguments, device);
  if (!sizes)
    return sizes.takeError();
  launch.sizes = std::move(*sizes);
  return finishLaunch(launch, device);
}

llvm::Expected<Launch> plan::resolveLaunch(const Kernel &kernel,
                                           llvm::ArrayRef<Value> values,
                                           const Device &device) {
  Launch launch;
  launch.kernel = &kernel;
  launch.arguments.assign(values.begin(), values.end());
  if (llvm::Error error = bindLaunch(launch, device))
    return error;
  return launch;
}

namespace {
/// A program whose arguments are checked and whose workspaces are placed.
struct Frame {
  llvm::ArrayRef<Value> arguments;
  llvm::SmallVector<int64_t> sizes;
  llvm::SmallVector<Value, 0> workspaces;
  uint64_t bytes = 0;
  std::optional<unsigned> route = std::nullopt;

  bool skips(std::optional<unsigned> owner) const {
    return owner && owner != route;
  }
};
} // namespace

static llvm::Error chooseRoute(const Program &program, const Device &device,
                               Frame &frame) {
  for (auto [index, route] : llvm::enumerate(program.routes)) {
    llvm::Expected<int64_t> holds = evaluate(route.guard, frame.sizes, device);
    if (!holds)
      return within("the guard of `" + route.name + "`", holds.takeError());
    if (*holds == 0)
      continue;
    frame.route = index;
    return checkRequirements(route.requirements, program.signature, frame.sizes,
                             device);
  }
  if (program.routes.empty())
    return llvm::Error::success();
  return fail("no route's guard holds{0}",
              describe(program.signature, frame.sizes));
}

static llvm::Error bindProgram(const Program &program, void *workspace,
                               const Device &device, Frame &frame) {
  auto sizes = bindSizes(program.signature, frame.arguments, device);
  if (!sizes)
    return sizes.takeError();
  frame.sizes = std::move(*sizes);
  if (llvm::Error error = chooseRoute(program, device, frame))
    return error;
  frame.workspaces.resize(program.workspaces.size());
  for (auto [argument, placed] :
       llvm::zip(program.workspaces, frame.workspaces)) {
    if (frame.skips(argument.route))
      continue;
    llvm::Expected<Value> value = denseValue(argument, frame.sizes, device);
    if (!value)
      return value.takeError();
    uint64_t offset = llvm::alignTo(
        frame.bytes, std::max(kWorkspaceAlignment, argument.alignment));
    frame.bytes = offset + getSpanBytes(*value).value_or(0);
    if (frame.bytes > INT64_MAX / 2)
      return fail("the workspace is too large to address{0}",
                  describe(program.signature, frame.sizes));
    if (workspace)
      value->data = static_cast<char *>(workspace) + offset;
    placed = std::move(*value);
  }
  return llvm::Error::success();
}

llvm::Expected<uint64_t> plan::workspaceBytes(const Plan &plan,
                                              llvm::ArrayRef<Value> values,
                                              const Device &device) {
  Frame frame{values, {}, {}};
  if (llvm::Error error = bindProgram(plan.program, nullptr, device, frame))
    return error;
  return frame.bytes;
}

static llvm::Error checkWorkspace(const Program &program, const Frame &frame,
                                  void *workspace, uint64_t size) {
  if (size < frame.bytes)
    return fail("needs a workspace of {0} bytes, but got {1}{2}", frame.bytes,
                size, describe(program.signature, frame.sizes));
  if (!workspace || frame.bytes == 0)
    return llvm::Error::success();
  auto start = reinterpret_cast<uintptr_t>(workspace);
  for (const Argument &argument : program.workspaces)
    if (uintptr_t offset = start % argument.alignment)
      return fail("the workspace needs an address that is a multiple of {0} "
                  "bytes, but starts {1} bytes past one",
                  argument.alignment, offset);
  for (auto [argument, value] :
       llvm::zip(program.signature.arguments, frame.arguments)) {
    if (!value.isTensor || !value.data || isEmpty(value))
      continue;
    auto other = reinterpret_cast<uintptr_t>(value.data);
    if (other < start + frame.bytes &&
        start < other + getSpanBytes(value).value_or(0))
      return fail("the workspace overlaps `{0}`", argument.name);
  }
  return llvm::Error::success();
}

/// The value of `operand`. A constant takes the type `dtype`.
static llvm::Expected<Value> getValue(const Operand &operand, DataType dtype,
                                      const Frame &frame,
                                      const Device &device) {
  if (operand.kind == Operand::Kind::Argument)
    return frame.arguments[operand.index];
  if (operand.kind == Operand::Kind::Workspace)
    return frame.workspaces[operand.index];
  Value scalar;
  scalar.dtype = dtype;
  scalar.isTensor = false;
  scalar.bits = operand.bits;
  unsigned width = 8 * getByteWidth(dtype);
  if (operand.kind == Operand::Kind::Integer) {
    llvm::Expected<int64_t> value =
        evaluate(operand.value, frame.sizes, device);
    if (!value)
      return value.takeError();
    if (isFloat(dtype) || !llvm::isIntN(width, *value))
      return fail("needs a value of type {0}, but got the integer {1}",
                  getName(dtype), *value);
    scalar.bits = *value;
  }
  scalar.bits &= llvm::maxUIntN(width);
  return scalar;
}

static llvm::Error resolveFill(const Step &step, const Frame &frame,
                               const Device &device, Action &action) {
  action.filled =
      llvm::cantFail(getValue(step.operands[0], DataType::I64, frame, device));
  llvm::Expected<Value> value =
      getValue(step.operands[1], action.filled.dtype, frame, device);
  if (!value)
    return within("a fill", value.takeError());
  if (value->isTensor || value->dtype != action.filled.dtype)
    return fail("a fill needs a scalar of type {0}",
                getName(action.filled.dtype));
  action.bits = value->bits;
  return llvm::Error::success();
}

static llvm::Error resolveStep(const Plan &plan, const Step &step,
                               const Frame &frame, const Device &device,
                               Launch &launch) {
  auto kernel = llvm::find_if(plan.kernels, [&](const Kernel &candidate) {
    return candidate.name == step.kernel;
  });
  if (kernel == plan.kernels.end())
    return fail("the plan has no such kernel");
  const std::vector<Argument> &wanted = kernel->signature.arguments;
  if (step.operands.size() != wanted.size())
    return fail("needs {0} operands, but got {1}", wanted.size(),
                step.operands.size());
  launch.kernel = &*kernel;
  launch.arguments.reserve(wanted.size());
  for (auto [operand, want] : llvm::zip(step.operands, wanted)) {
    llvm::Expected<Value> value = getValue(operand, want.dtype, frame, device);
    if (!value)
      return within("`" + want.name + "`", value.takeError());
    launch.arguments.push_back(std::move(*value));
  }
  return bindLaunch(launch, device);
}

llvm::Expected<std::vector<Action>>
plan::resolve(const Plan &plan, llvm::ArrayRef<Value> values, void *workspace,
              uint64_t workspaceSize, const Device &device) {
  const Program &program = plan.program;
  Frame frame{values, {}, {}};
  if (llvm::Error error = bindProgram(program, workspace, device, frame))
    return error;
  if (llvm::Error error =
          checkWorkspace(program, frame, workspace, workspaceSize))
    return error;
  std::vector<Action> actions;
  actions.reserve(llvm::count_if(program.steps, [&](const Step &step) {
    return !frame.skips(step.route);
  }));
  for (const Step &step : program.steps) {
    if (frame.skips(step.route))
      continue;
    llvm::Expected<int64_t> runs = evaluate(step.guard, frame.sizes, device);
    if (!runs)
      return within("the guard of a step", runs.takeError());
    if (*runs == 0)
      continue;
    Action &action = actions.emplace_back();
    if (step.kind == Step::Kind::Fill) {
      if (llvm::Error error = resolveFill(step, frame, device, action))
        return error;
    } else if (llvm::Error error =
                   resolveStep(plan, step, frame, device, action.launch)) {
      if (step.kernel == program.name)
        return error;
      return within("kernel `" + step.kernel + "`", std::move(error));
    }
  }
  return actions;
}
