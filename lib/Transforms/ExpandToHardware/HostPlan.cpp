//===- HostPlan.cpp - From host code to plans -----------------------------===//

#include "HostPlan.h"

#include "../Kernels.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace cake;
using plan::Expr;
using Kind = Expr::Kind;

/// Expressions are trees, so values that are used twice are copied.
static constexpr unsigned kMaxTerms = 1 << 14;
static constexpr unsigned kMaxDepth = 48;

static Expr constant(int64_t value) { return {Kind::Constant, value, {}}; }

static Expr apply(Kind kind, Expr left, Expr right) {
  return {kind, 0, {std::move(left), std::move(right)}};
}

std::optional<unsigned> cake::findSize(const plan::Signature &signature,
                                       StringRef name) {
  for (auto [index, size] : llvm::enumerate(signature.sizes))
    if (size.name == name)
      return index;
  return std::nullopt;
}

static std::optional<Kind> getKind(Operation *op) {
  return llvm::TypeSwitch<Operation *, std::optional<Kind>>(op)
      .Case([](MultiprocessorsOp) { return Kind::Multiprocessors; })
      .Case([](ResidentCtasOp) { return Kind::ResidentCtas; })
      .Case([](arith::AddIOp) { return Kind::Add; })
      .Case([](arith::SubIOp) { return Kind::Sub; })
      .Case([](arith::MulIOp) { return Kind::Mul; })
      .Case<arith::DivSIOp, arith::DivUIOp>([](auto) { return Kind::Div; })
      .Case<arith::RemSIOp, arith::RemUIOp>([](auto) { return Kind::Rem; })
      .Case([](arith::FloorDivSIOp) { return Kind::FloorDiv; })
      .Case([](arith::CeilDivSIOp) { return Kind::CeilDiv; })
      .Case([](arith::MinSIOp) { return Kind::Min; })
      .Case([](arith::MaxSIOp) { return Kind::Max; })
      .Case([](arith::AndIOp) { return Kind::And; })
      .Case([](arith::OrIOp) { return Kind::Or; })
      .Case([](arith::XOrIOp) { return Kind::Xor; })
      .Case([](arith::ShLIOp) { return Kind::ShiftLeft; })
      .Case([](arith::ShRSIOp) { return Kind::ShiftRight; })
      .Case([](arith::SelectOp) { return Kind::Select; })
      .Case([](arith::CmpIOp compare) -> std::optional<Kind> {
        switch (compare.getPredicate()) {
        case arith::CmpIPredicate::eq:
          return Kind::Equal;
        case arith::CmpIPredicate::ne:
          return Kind::NotEqual;
        case arith::CmpIPredicate::slt:
        case arith::CmpIPredicate::sgt:
          return Kind::Less;
        case arith::CmpIPredicate::sle:
        case arith::CmpIPredicate::sge:
          return Kind::LessEqual;
        default:
          return std::nullopt;
        }
      })
      .Default([](Operation *) { return std::nullopt; });
}

namespace {
/// Reads the declarations of a kernel or a program.
class HostReader {
public:
  HostReader(Block &body, ArrayAttr names) : body(body), names(names) {}

  FailureOr<plan::Signature> readSignature() {
    for (BlockArgument argument : body.getArguments())
      signature.arguments.push_back(
          describe(getName(argument), argument.getType(), {}));
    for (SizeOp size : body.getOps<SizeOp>())
      signature.sizes[addSize(size.getName())] = {size.getName().str(),
                                                  size.getMin(), size.getMax(),
                                                  size.getMultipleOf()};
    signature.requirements = readRequirements(body);
    // The caller cannot know the route, so must meet the preconditions of all.
    body.walk([&](PreconditionOp op) { readPrecondition(op); });
    for (ConstantInputOp op : body.getOps<ConstantInputOp>())
      signature.arguments[cast<BlockArgument>(op.getTensor()).getArgNumber()]
          .constant = true;
    if (!good)
      return failure();
    return signature;
  }

  std::vector<plan::Requirement> readRequirements(Block &block) {
    std::vector<plan::Requirement> requirements;
    for (RequireOp require : block.getOps<RequireOp>())
      requirements.push_back(
          {read(require.getCondition(), require), require.getMessage().str()});
    return requirements;
  }

  plan::Route readRoute(RouteOp op) {
    terms = 0;
    return {op.getName().str(),
            op.getGuard() ? read(op.getGuard(), op) : constant(1),
            readRequirements(*op.getBody())};
  }

  /// The expression for `value`, which `user` needs on the host.
  Expr read(Value value, Operation *user, unsigned depth = 0) {
    APInt bits;
    if (value.getType().isInteger() &&
        matchPattern(value, m_ConstantInt(&bits)))
      return constant(bits.getBitWidth() == 1 ? int64_t(bits.getZExtValue())
                                              : bits.getSExtValue());
    if (!good || ++terms > kMaxTerms || depth > kMaxDepth)
      return refuse(user, value, "is too large an expression");
    if (auto size = value.getDefiningOp<SizeOp>())
      return {Kind::Size, addSize(size.getName()), {}};
    auto argument = dyn_cast<BlockArgument>(value);
    if (argument && argument.getOwner() == &body &&
        value.getType().isInteger(32))
      if (std::optional<unsigned> size = findSize(signature, getName(argument)))
        return {Kind::Size, *size, {}};

    Operation *op = value.getDefiningOp();
    if (isa_and_nonnull<arith::ExtSIOp, arith::ExtUIOp>(op) ||
        (isa_and_nonnull<arith::TruncIOp>(op) && value.getType().isInteger(32)))
      return read(op->getOperand(0), user, depth + 1);
    SmallVector<Value> operands;
    std::optional<Kind> kind;
    if (auto branch = dyn_cast_or_null<scf::IfOp>(op)) {
      unsigned index = cast<OpResult>(value).getResultNumber();
      kind = Kind::Select;
      operands = {branch.getCondition(), branch.thenYield().getOperand(index),
                  branch.elseYield().getOperand(index)};
    } else if (op) {
      kind = getKind(op);
      operands = op->getOperands();
    }
    if (!kind || !value.getType().isInteger())
      return refuse(user, value, "is no signed integer arithmetic on sizes");
    if (auto compare = dyn_cast<arith::CmpIOp>(op))
      if (compare.getPredicate() == arith::CmpIPredicate::sgt ||
          compare.getPredicate() == arith::CmpIPredicate::sge)
        std::swap(operands[0], operands[1]);
    Expr expr{*kind, 0, {}};
    for (Value operand : operands)
      expr.operands.push_back(read(operand, user, depth + 1));
    return expr;
  }

  /// Describes an argument or a workspace, whose open sizes are `open`.
  plan::Argument describe(StringRef name, Type type, ArrayRef<Expr> open) {
    plan::Argument result;
    result.name = name;
    auto tensor = dyn_cast<GlobalTensorType>(type);
    result.isTensor = tensor != nullptr;
    result.dtype = *getDataType(tensor ? tensor.getElementType() : type);
    if (!tensor)
      return result;
    result.access = tensor.getAccess();
    result.strided = tensor.getStrided();
    result.alignment = tensor.getAlignment();
    for (Attribute dimension : tensor.getShape()) {
      if (auto size = dyn_cast<StringAttr>(dimension))
        result.shape.push_back({Kind::Size, addSize(size), {}});
      else if (auto extent = dyn_cast<IntegerAttr>(dimension))
        result.shape.push_back(constant(extent.getInt()));
      else
        result.shape.push_back(open.consume_front());
    }
    return result;
  }

  bool good = true;

private:
  StringRef getName(BlockArgument argument) {
    return cast<StringAttr>(names[argument.getArgNumber()]);
  }

  unsigned addSize(StringRef name) {
    if (std::optional<unsigned> known = findSize(signature, name))
      return *known;
    signature.sizes.push_back({name.str(), 1, SizeOp::kDefaultMax, 1});
    return signature.sizes.size() - 1;
  }

  void readPrecondition(PreconditionOp op) {
    plan::Precondition &known =
        signature.arguments[cast<BlockArgument>(op.getTensor()).getArgNumber()]
            .precondition;
    auto tighten = [&](std::optional<Expr> &bound, Value value, Kind kind) {
      if (!value)
        return;
      Expr stated = read(value, op);
      bound = !bound || *bound == stated ? stated : apply(kind, *bound, stated);
    };
    tighten(known.min, op.getMin(), Kind::Max);
    tighten(known.max, op.getMax(), Kind::Min);
    known.sorted |= op.getSorted();
    known.distinct |= op.getDistinct();
  }

  Expr refuse(Operation *user, Value value, StringRef reason) {
    if (std::exchange(good, false))
      (report(user->getLoc(), Rule::Misplaced)
       << "the host must evaluate the operands of `"
       << user->getName().stripDialect() << "`, but one " << reason)
          .note(value.getLoc(), "it is computed here")
          .help("use constants and sizes; an i32 argument becomes a size when "
                "it is declared as one");
    return {};
  }

  Block &body;
  ArrayAttr names;
  plan::Signature signature;
  unsigned terms = 0;
};

class StepReader {
public:
  StepReader(HostReader &host, plan::Program &program)
      : host(host), program(program) {}

  void readBlock(Block &block, const std::optional<Expr> &guard) {
    for (Operation &op : block) {
      if (auto workspace = dyn_cast<WorkspaceOp>(op)) {
        readWorkspace(workspace);
      } else if (auto way = dyn_cast<RouteOp>(op)) {
        route = program.routes.size();
        program.routes.push_back(host.readRoute(way));
        readBlock(*way.getBody(), guard);
        route.reset();
      } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
        Expr taken = host.read(branch.getCondition(), branch);
        // A select, so that an inner guard is evaluated only where it applies.
        auto within = [&](const Expr &arm) {
          return guard ? Expr{Kind::Select, 0, {*guard, arm, constant(0)}}
                       : arm;
        };
        readBlock(*branch.thenBlock(), within(taken));
        if (branch.elseBlock())
          readBlock(*branch.elseBlock(),
                    within(apply(Kind::Equal, taken, constant(0))));
      } else if (isa<LaunchOp, FillOp>(op)) {
        plan::Step &step = program.steps.emplace_back();
        step.guard = guard.value_or(step.guard);
        step.route = route;
        if (auto launch = dyn_cast<LaunchOp>(op))
          step.kernel = launch.getKernel();
        else
          step.kind = plan::Step::Kind::Fill;
        for (Value operand : op.getOperands())
          step.operands.push_back(readOperand(operand, &op));
      }
    }
  }

private:
  void readWorkspace(WorkspaceOp op) {
    SmallVector<Expr> open;
    for (Value size : op.getSizes())
      open.push_back(host.read(size, op));
    workspaces[op] = program.workspaces.size();
    program.workspaces.push_back(
        host.describe(op.getName(), op.getType(), open));
    program.workspaces.back().route = route;
  }

  plan::Operand readOperand(Value value, Operation *user) {
    plan::Operand operand;
    Attribute known;
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      operand.index = argument.getArgNumber();
    } else if (auto workspace = value.getDefiningOp<WorkspaceOp>()) {
      operand.kind = plan::Operand::Kind::Workspace;
      operand.index = workspaces.lookup(workspace);
    } else if (matchPattern(value, m_Constant(&known))) {
      operand.kind = plan::Operand::Kind::Bits;
      auto real = dyn_cast<FloatAttr>(known);
      operand.bits = (real ? real.getValue().bitcastToAPInt()
                           : cast<IntegerAttr>(known).getValue())
                         .getZExtValue();
    } else {
      operand.kind = plan::Operand::Kind::Integer;
      operand.value = host.read(value, user);
    }
    return operand;
  }

  HostReader &host;
  plan::Program &program;
  DenseMap<Operation *, unsigned> workspaces;
  std::optional<unsigned> route;
};
} // namespace

static LogicalResult checkGrid(Location loc, const plan::Kernel &kernel) {
  for (auto [axis, size, cluster, limit] :
       llvm::zip(StringRef("xyz"), kernel.grid, kernel.cluster, kMaxGrid)) {
    if (size.kind != Kind::Constant)
      continue;
    if (size.value < 0 || size.value > limit)
      return report(loc, Rule::LaunchLimit)
             << "a grid has 0 to " << limit << " CTAs along " << Twine(axis)
             << ", but got " << size.value;
    if (size.value % cluster != 0)
      return report(loc, Rule::LaunchLimit)
             << "the grid needs whole clusters of " << cluster << " CTAs along "
             << Twine(axis) << ", but got " << size.value;
  }
  return success();
}

FailureOr<plan::Kernel> cake::buildPlan(KernelOp kernel) {
  HostReader host(*kernel.getBody(), kernel.getNames());
  FailureOr<plan::Signature> signature = host.readSignature();
  if (failed(signature))
    return failure();
  plan::Kernel result;
  result.name = kernel.getSymName();
  result.target = kernel.getTarget();
  result.signature = std::move(*signature);
  result.cluster = kernel.getClusterShape();
  result.cooperative = kernel.getCooperative();
  kernel.walk([&](bar::DependencyWaitOp) { result.dependent = true; });
  result.threads = allocated::get(kernel, allocated::kThreads);
  result.sharedBytes = allocated::get(kernel, allocated::kSharedBytes);
  result.registers = allocated::get(kernel, allocated::kEntryRegisters);
  for (auto [size, cluster] : llvm::zip(result.grid, result.cluster))
    size = constant(cluster);
  for (GridOp grid : kernel.getOps<GridOp>()) {
    for (auto [size, value] : llvm::zip(result.grid, grid.getSizes()))
      size = host.read(value, grid);
    if (!host.good || failed(checkGrid(grid.getLoc(), result)))
      return failure();
  }
  return result;
}

FailureOr<plan::Program> cake::buildPlan(ProgramOp program) {
  HostReader host(*program.getBody(), program.getNames());
  FailureOr<plan::Signature> signature = host.readSignature();
  if (failed(signature))
    return failure();
  plan::Program result;
  result.name = program.getSymName();
  result.signature = std::move(*signature);
  StepReader(host, result).readBlock(*program.getBody(), std::nullopt);
  if (!host.good)
    return failure();
  return result;
}
