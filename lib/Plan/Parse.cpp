//===- Parse.cpp - JSON to plans ------------------------------------------===//
//
// Whatever parses is safe to index and evaluate: later stages check nothing of
// a plan's structure again.
//
//===----------------------------------------------------------------------===//

#include "Detail.h"
#include "Reader.h"
#include "cake/Target/Target.h"

using namespace cake;
using namespace cake::plan;
using detail::Node;

/// Bounds the recursion of the JSON parser and of everything that walks an
/// expression.
constexpr unsigned kMaxNesting = 200;
constexpr unsigned kMaxRank = 8;
constexpr unsigned kMaxAlignment = 4096;
constexpr unsigned kMaxParameters = 256;

template <typename T>
static std::optional<unsigned> findNamed(const std::vector<T> &items,
                                         llvm::StringRef name) {
  for (unsigned index = 0; index < items.size(); ++index)
    if (items[index].name == name)
      return index;
  return std::nullopt;
}

/// Reads a name or a position in `items`.
template <typename T>
static unsigned readReference(const Node &node, const std::vector<T> &items,
                              llvm::StringRef what) {
  if (!node.isString()) {
    node.check(!items.empty(), "names a missing {0}", what);
    return node.integer(0, static_cast<int64_t>(items.size()) - 1);
  }
  std::optional<unsigned> index = findNamed(items, node.string());
  node.check(index.has_value(), "names the unknown {0} `{1}`", what,
             node.string());
  return index.value_or(0);
}

static Expr readExpr(const Node &node, const Signature &signature,
                     bool inGrid = false) {
  if (node.isString())
    return {Expr::Kind::Size, readReference(node, signature.sizes, "size"), {}};
  if (!node.isList())
    return {Expr::Kind::Constant, node.integer(INT64_MIN, INT64_MAX), {}};
  std::vector<Node> items = node.items();
  if (!node.check(!items.empty(), "needs an operator, but is empty"))
    return {};
  std::string name = items[0].string();
  for (const detail::Operator &entry : detail::getOperators()) {
    if (entry.name != name)
      continue;
    node.check(items.size() == entry.arity + 1,
               "needs {0} operands for `{1}`, but got {2}", entry.arity, name,
               items.size() - 1);
    node.check(inGrid || entry.kind != Expr::Kind::ResidentCtas,
               "uses `resident_ctas` outside a kernel's grid");
    Expr expr{entry.kind, 0, {}};
    for (const Node &operand : llvm::drop_begin(items))
      expr.operands.push_back(readExpr(operand, signature, inGrid));
    return expr;
  }
  node.check(false, "has the unknown operator `{0}`", name);
  return {};
}

static Size readSize(const Node &node) {
  Size size;
  if (node.isString()) {
    size.name = node.string();
    return size;
  }
  node.object({"name", "min", "max", "multiple_of"});
  size.name = node["name"].string();
  size.min = node["min"].integer(0, INT32_MAX, size.min);
  size.max = node["max"].integer(size.min, INT32_MAX, size.max);
  size.multipleOf = node["multiple_of"].integer(1, INT32_MAX, 1);
  node.check(size.max - size.max % size.multipleOf >= size.min,
             "has no multiple of {0} from {1} to {2}", size.multipleOf,
             size.min, size.max);
  return size;
}

static Argument readArgument(const Node &node, const Signature &signature) {
  Argument argument;
  argument.name = node["name"].string();
  std::optional<DataType> dtype = parseDataType(node["dtype"].string());
  node.check(dtype.has_value(), "has the unknown dtype `{0}`",
             node["dtype"].string());
  argument.dtype = dtype.value_or(DataType::F32);
  argument.isTensor = static_cast<bool>(node["shape"]);
  if (!argument.isTensor) {
    node.object({"name", "dtype"});
    return argument;
  }
  node.object({"name", "dtype", "shape", "access", "strided", "alignment",
               "min", "max", "sorted", "distinct", "constant", "route"});
  for (const Node &extent : node["shape"].items())
    argument.shape.push_back(readExpr(extent, signature));
  node.check(argument.shape.size() <= kMaxRank,
             "needs at most {0} dimensions, but has {1}", kMaxRank,
             argument.shape.size());
  if (Node access = node["access"]) {
    const auto *found = llvm::find(detail::kAccessNames, access.string());
    if (access.check(found != std::end(detail::kAccessNames),
                     "needs `in`, `out` or `inout`, but got `{0}`",
                     access.string()))
      argument.access = static_cast<Access>(found - detail::kAccessNames);
  }
  argument.strided = node["strided"].flag();
  argument.alignment = node["alignment"].integer(
      getByteWidth(argument.dtype), kMaxAlignment, argument.alignment);
  node["alignment"].check(llvm::isPowerOf2_32(argument.alignment),
                          "needs a power of two, but got {0}",
                          argument.alignment);
  argument.constant = node["constant"].flag();
  node.check(!argument.constant || argument.access == Access::In,
             "is constant, which only an input can be");
  Precondition &promise = argument.precondition;
  if (node["min"])
    promise.min = readExpr(node["min"], signature);
  if (node["max"])
    promise.max = readExpr(node["max"], signature);
  promise.sorted = node["sorted"].flag();
  promise.distinct = node["distinct"].flag();
  node.check(!isFloat(argument.dtype) || !(promise.min || promise.max ||
                                           promise.sorted || promise.distinct),
             "has a precondition, which only an integer tensor can have");
  return argument;
}

static std::vector<Requirement> readRequirements(const Node &node,
                                                 const Signature &signature) {
  std::vector<Requirement> requirements;
  for (const Node &item : node["requirements"].items()) {
    item.object({"condition", "message"});
    requirements.push_back(
        {readExpr(item["condition"], signature), item["message"].string()});
  }
  return requirements;
}

static Signature readSignature(const Node &node) {
  Signature signature;
  for (const Node &item : node["sizes"].items()) {
    Size size = readSize(item);
    item.check(!findNamed(signature.sizes, size.name),
               "declares size `{0}` again", size.name);
    signature.sizes.push_back(std::move(size));
  }
  std::vector<bool> isSet(signature.sizes.size());
  for (const Node &item : node["arguments"].items()) {
    Argument argument = readArgument(item, signature);
    item.check(!findNamed(signature.arguments, argument.name),
               "declares argument `{0}` again", argument.name);
    item.check(!item["route"], "has a route, which only a workspace can have");
    if (item.failed())
      return signature;
    for (const Expr &extent : argument.shape) {
      if (extent.kind == Expr::Kind::Size)
        isSet[extent.value] = true;
      else
        item.check(extent.kind == Expr::Kind::Constant && extent.value >= 0 &&
                       extent.value <= INT32_MAX,
                   "needs extents that are sizes or constants from 0 to {0}",
                   INT32_MAX);
    }
    if (!argument.isTensor && argument.dtype == DataType::I32)
      if (auto index = findNamed(signature.sizes, argument.name))
        isSet[*index] = true;
    signature.arguments.push_back(std::move(argument));
  }
  for (auto [index, size] : llvm::enumerate(signature.sizes))
    node.check(isSet[index], "has no argument that sets size `{0}`", size.name);
  signature.requirements = readRequirements(node, signature);
  return signature;
}

static void readTensorMap(const Node &node, const Argument &tensor,
                          Parameter &map) {
  for (const Node &extent : node["box"].items())
    map.box.push_back(extent.integer(1, kMaxTmaBox));
  map.swizzle = node["swizzle"].integer(0, 128, 0);
  map.stores = node["stores"].flag();
  size_t rank = tensor.shape.size();
  if (!node.check(rank >= 1 && rank <= kMaxTmaRank,
                  "needs a tensor of 1 to {0} dimensions, but `{1}` has {2}",
                  kMaxTmaRank, tensor.name, rank) ||
      !node.check(map.box.size() == rank,
                  "needs a box of {0} dimensions, but got {1}", rank,
                  map.box.size()))
    return;
  unsigned rowBytes = map.box.back() * getByteWidth(tensor.dtype);
  node.check(llvm::is_contained({0U, 32U, 64U, 128U}, map.swizzle),
             "needs a swizzle of 0, 32, 64 or 128 bytes, but got {0}",
             map.swizzle);
  node.check(rowBytes % kTmaGlobalAlignment == 0,
             "needs box rows that are a multiple of {0} bytes, but got {1}",
             kTmaGlobalAlignment, rowBytes);
  node.check(map.swizzle == 0 || rowBytes <= map.swizzle,
             "needs box rows within the swizzle's {0} bytes, but got {1}",
             map.swizzle, rowBytes);
}

static Parameter readParameter(const Node &node, const Signature &signature) {
  using Kind = Parameter::Kind;
  Parameter parameter;
  if (node.isString()) {
    std::optional<unsigned> index =
        findNamed(signature.arguments, node.string());
    if (index)
      parameter.kind =
          signature.arguments[*index].isTensor ? Kind::Pointer : Kind::Scalar;
    else
      parameter.kind = Kind::Size;
    parameter.index =
        index ? *index
              : readReference(node, signature.sizes, "argument or size");
    return parameter;
  }
  const auto *key = llvm::find_if(detail::kParameterNames, [&](auto name) {
    return static_cast<bool>(node[name]);
  });
  if (!node.check(key != std::end(detail::kParameterNames),
                  "needs one of `pointer`, `scalar`, `size`, `stride`, `map`"))
    return parameter;
  parameter.kind = static_cast<Kind>(key - detail::kParameterNames);
  if (parameter.kind == Kind::TensorMap)
    node.object({*key, "box", "swizzle", "stores"});
  else if (parameter.kind == Kind::Stride)
    node.object({*key, "dimension"});
  else
    node.object({*key});
  if (parameter.kind == Kind::Size) {
    parameter.index = readReference(node[*key], signature.sizes, "size");
    return parameter;
  }
  parameter.index = readReference(node[*key], signature.arguments, "argument");
  if (node.failed())
    return parameter;
  const Argument &argument = signature.arguments[parameter.index];
  node.check(argument.isTensor == (parameter.kind != Kind::Scalar),
             "cannot be the {0} of {1} `{2}`", *key,
             argument.isTensor ? "tensor" : "scalar", argument.name);
  if (parameter.kind == Kind::Stride)
    parameter.dimension = node["dimension"].integer(
        0, static_cast<int64_t>(argument.shape.size()) - 1);
  if (parameter.kind == Kind::TensorMap)
    readTensorMap(node, argument, parameter);
  return parameter;
}

/// The one to three items of a grid or a cluster; none if it is absent.
static std::vector<Node> readAxes(const Node &node) {
  std::vector<Node> axes = node.items();
  if (!node.check(axes.size() <= 3, "needs at most 3 axes, but got {0}",
                  axes.size()))
    axes.clear();
  return axes;
}

static Kernel readKernel(const Node &node) {
  node.object({"name", "target", "sizes", "arguments", "requirements", "grid",
               "cluster", "threads", "shared", "registers", "parameters",
               "cooperative", "dependent"});
  Kernel kernel;
  kernel.name = node["name"].string();
  kernel.target = node["target"] ? node["target"].string()
                                 : getTargets().front().name.str();
  const Target *target = findTarget(kernel.target);
  if (!node.check(target, "has the unknown target `{0}`", kernel.target))
    return kernel;
  kernel.signature = readSignature(node);
  kernel.cooperative = node["cooperative"].flag();
  kernel.dependent = node["dependent"].flag();
  node.check(!kernel.dependent || target->has(Feature::DependentLaunch),
             "is dependent, which no kernel for {0} can be", kernel.target);
  kernel.grid.fill({Expr::Kind::Constant, 1, {}});
  for (auto [axis, item] : llvm::enumerate(readAxes(node["grid"])))
    kernel.grid[axis] = readExpr(item, kernel.signature, /*inGrid=*/true);
  for (auto [axis, item] : llvm::enumerate(readAxes(node["cluster"])))
    kernel.cluster[axis] = item.integer(1, target->maxClusterSize);
  unsigned ctas = kernel.cluster[0] * kernel.cluster[1] * kernel.cluster[2];
  node["cluster"].check(ctas <= target->maxClusterSize,
                        "needs at most {0} CTAs, but got {1}",
                        target->maxClusterSize, ctas);
  kernel.threads = node["threads"].integer(kWarpSize, kMaxThreads);
  node["threads"].check(kernel.threads % kWarpSize == 0,
                        "needs whole warps, but got {0}", kernel.threads);
  kernel.sharedBytes = node["shared"].integer(0, target->sharedBytes, 0);
  unsigned share = kRegisterFile /
                   llvm::alignTo(kernel.threads, kWarpgroupWarps * kWarpSize);
  kernel.registers = node["registers"].integer(
      0, kMaxRegisterBudget,
      std::min(kMaxThreadRegisters, share - share % kRegisterStep));
  for (const Node &item : node["parameters"].items())
    kernel.parameters.push_back(readParameter(item, kernel.signature));
  node.check(kernel.parameters.size() <= kMaxParameters,
             "needs at most {0} parameters, but has {1}", kMaxParameters,
             kernel.parameters.size());
  return kernel;
}

static Operand readOperand(const Node &node, const Program &program) {
  using Kind = Operand::Kind;
  const std::vector<Argument> &arguments = program.signature.arguments;
  Operand operand;
  if (node.isString()) {
    std::optional<unsigned> index = findNamed(arguments, node.string());
    operand.kind = index ? Kind::Argument : Kind::Workspace;
    operand.index = index ? *index
                          : readReference(node, program.workspaces,
                                          "argument or workspace");
  } else if (node["argument"]) {
    node.object({"argument"});
    operand.index = readReference(node["argument"], arguments, "argument");
  } else if (node["workspace"]) {
    node.object({"workspace"});
    operand.kind = Kind::Workspace;
    operand.index =
        readReference(node["workspace"], program.workspaces, "workspace");
  } else if (node["integer"]) {
    node.object({"integer"});
    operand.kind = Kind::Integer;
    operand.value = readExpr(node["integer"], program.signature);
  } else {
    node.object({"bits"});
    operand.kind = Kind::Bits;
    operand.bits = node["bits"].bits();
  }
  return operand;
}

static std::optional<unsigned> readOwner(const Node &node,
                                         const Program &program) {
  if (!node["route"])
    return std::nullopt;
  return readReference(node["route"], program.routes, "route");
}

static Step readStep(const Node &node, const Program &program) {
  Step step;
  if (node["fill"]) {
    node.object({"fill", "guard", "route"});
    step.kind = Step::Kind::Fill;
  } else {
    node.object({"launch", "operands", "guard", "route"});
    step.kernel = node["launch"].string();
  }
  for (const Node &item : node[node["fill"] ? "fill" : "operands"].items())
    step.operands.push_back(readOperand(item, program));
  if (node["guard"])
    step.guard = readExpr(node["guard"], program.signature);
  step.route = readOwner(node, program);
  for (const Operand &operand : step.operands) {
    if (operand.kind != Operand::Kind::Workspace || node.failed())
      continue;
    const Argument &workspace = program.workspaces[operand.index];
    node.check(!workspace.route || workspace.route == step.route,
               "uses `{0}` outside that workspace's route", workspace.name);
  }
  if (step.kind != Step::Kind::Fill || node.failed() ||
      !node.check(step.operands.size() == 2,
                  "needs a tensor and a value, but got {0} operands",
                  step.operands.size()))
    return step;
  const Operand &filled = step.operands[0];
  bool writable = filled.kind == Operand::Kind::Workspace;
  if (filled.kind == Operand::Kind::Argument) {
    const Argument &argument = program.signature.arguments[filled.index];
    writable = argument.isTensor && argument.access != Access::In;
  }
  node.check(writable, "can only fill an output or a workspace");
  return step;
}

static Program readProgram(const Node &node) {
  node.object({"name", "sizes", "arguments", "requirements", "routes",
               "workspaces", "steps"});
  Program program;
  program.name = node["name"].string();
  program.signature = readSignature(node);
  for (const Node &item : node["routes"].items()) {
    item.object({"name", "guard", "requirements"});
    program.routes.push_back({item["name"].string(),
                              readExpr(item["guard"], program.signature),
                              readRequirements(item, program.signature)});
  }
  for (const Node &item : node["workspaces"].items()) {
    program.workspaces.push_back(readArgument(item, program.signature));
    item.check(program.workspaces.back().isTensor, "needs a shape");
    program.workspaces.back().route = readOwner(item, program);
  }
  for (const Node &item : node["steps"].items())
    program.steps.push_back(readStep(item, program));
  return program;
}

/// Checks what `step` passes against what its kernel accepts, as far as the
/// sizes do not matter.
static void checkLaunch(const Node &node, const Step &step, const Plan &plan) {
  std::optional<unsigned> index = findNamed(plan.kernels, step.kernel);
  if (!node.check(index.has_value(), "launches the unknown kernel `{0}`",
                  step.kernel))
    return;
  const auto &wanted = plan.kernels[*index].signature.arguments;
  node.check(wanted.size() == step.operands.size(),
             "needs {0} operands for `{1}`, but got {2}", wanted.size(),
             step.kernel, step.operands.size());
  for (auto [operand, want] : llvm::zip(step.operands, wanted)) {
    if (operand.kind != Operand::Kind::Argument)
      continue;
    const Argument &given = plan.program.signature.arguments[operand.index];
    node.check(want.access == Access::In || given.access != Access::In,
               "passes the input `{0}` as the output `{1}`", given.name,
               want.name);
  }
}

static Plan readPlan(const Node &node) {
  Plan plan;
  std::string format = node["format"].string();
  node.check(format == detail::kFormatName, "needs format `{0}`, but got `{1}`",
             detail::kFormatName, format);
  int64_t version = node["version"].integer(0, INT32_MAX);
  node.check(version == detail::kFormatVersion,
             "needs format version {0}, but got {1}", detail::kFormatVersion,
             version);
  node.object({"format", "version", "program", "kernels"});
  for (const Node &item : node["kernels"].items()) {
    Kernel kernel = readKernel(item);
    item.check(!findNamed(plan.kernels, kernel.name),
               "declares kernel `{0}` again", kernel.name);
    plan.kernels.push_back(std::move(kernel));
  }
  if (!node["program"] && plan.kernels.size() == 1)
    return planForKernel(std::move(plan.kernels.front()));
  plan.program = readProgram(node["program"]);
  if (node.failed())
    return plan;
  std::vector<Node> steps = node["program"]["steps"].items();
  for (auto [item, step] : llvm::zip(steps, plan.program.steps))
    if (step.kind == Step::Kind::Launch)
      checkLaunch(item, step, plan);
  return plan;
}

static unsigned getNesting(llvm::StringRef text) {
  unsigned depth = 0, deepest = 0;
  bool inString = false;
  for (size_t i = 0; i < text.size(); ++i) {
    char c = text[i];
    if (c == '"')
      inString = !inString;
    else if (inString)
      i += c == '\\';
    else if (c == '[' || c == '{')
      deepest = std::max(deepest, ++depth);
    else if ((c == ']' || c == '}') && depth > 0)
      --depth;
  }
  return deepest;
}

template <typename T>
static llvm::Expected<T> parse(llvm::StringRef json, const char *root,
                               T (*read)(const Node &)) {
  // Inside a string of the IR, single quotes need no escapes.
  std::string text = json.str();
  if (!json.contains('"'))
    llvm::replace(text, '\'', '"');
  if (getNesting(text) > kMaxNesting)
    return detail::fail("`{0}` is nested more than {1} deep", root,
                        kMaxNesting);
  llvm::Expected<llvm::json::Value> value = llvm::json::parse(text);
  if (!value)
    return detail::within(llvm::Twine("`") + root + "` is not JSON",
                          value.takeError());
  std::string fault;
  T result = read(Node(&*value, root, fault));
  if (!fault.empty())
    return llvm::createStringError(fault);
  return result;
}

llvm::Expected<Plan> plan::parsePlan(llvm::StringRef json) {
  return parse(json, "plan", readPlan);
}

llvm::Expected<Kernel> plan::parseKernel(llvm::StringRef json) {
  return parse(json, "kernel", readKernel);
}

llvm::Expected<Program> plan::parseProgram(llvm::StringRef json) {
  return parse(json, "program", readProgram);
}
