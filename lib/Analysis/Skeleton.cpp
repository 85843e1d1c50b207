//===- Skeleton.cpp - What steers a derived kernel, as terms --------------===//

#include "Skeleton.h"

#include "Symbolic/Reader.h"
#include "cake/Dialect/Base/Diagnostics.h"
#include "cake/Dialect/Hardware/Hardware.h"
#include "cake/Target/Target.h"
#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;
using namespace cake;
using namespace cake::analysis;

/// Far more than any device has. It keeps a persistent loop short at any size.
static constexpr unsigned kMaxMultiprocessors = 1 << 16;
static constexpr int64_t kMaxPeriod = 1 << 20;

namespace {
class DerivedReader : public Reader {
public:
  using Reader::Reader;

private:
  std::optional<Term> readOwn(Value value, unsigned element) override;
  std::optional<Term> readParameter(const plan::Parameter &parameter);
  const plan::Parameter *getParameter(Value value) const;

  Value getAssumed(Operation *op) override {
    auto assume = dyn_cast<hw::AssumeOp>(op);
    return assume ? assume.getCondition() : Value();
  }
};
} // namespace

const plan::Parameter *DerivedReader::getParameter(Value value) const {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || !isa<hw::KernelOp>(argument.getOwner()->getParentOp()))
    return nullptr;
  return &domain.kernel->parameters[argument.getArgNumber()];
}

std::optional<Term>
DerivedReader::readParameter(const plan::Parameter &parameter) {
  if (parameter.kind == plan::Parameter::Kind::Size)
    return domain.sizes[parameter.index];
  if (parameter.kind == plan::Parameter::Kind::Scalar)
    return domain.getScalar(parameter.index);
  const plan::Argument &tensor = domain.signature.arguments[parameter.index];
  if (tensor.strided)
    return terms.fresh(Source::Untracked, {0, kMaxTensorBytes});
  Term stride = Terms::kTrue;
  for (const plan::Expr &extent :
       ArrayRef(tensor.shape).drop_front(parameter.dimension + 1))
    stride = terms.multiply(stride, domain.translate(extent));
  return stride;
}

std::optional<Term> DerivedReader::readOwn(Value value, unsigned element) {
  if (const plan::Parameter *parameter = getParameter(value))
    return readParameter(*parameter);
  Operation *op = value.getDefiningOp();
  if (!op)
    return std::nullopt;
  if (isa<hw::ThreadIdOp>(op))
    return terms.add(terms.scale(domain.warp, kWarpSize), domain.lane);
  if (auto id = dyn_cast<hw::CtaIdOp>(op))
    return domain.cta[static_cast<unsigned>(id.getAxis())];
  if (auto size = dyn_cast<hw::GridSizeOp>(op))
    return domain.grid[static_cast<unsigned>(size.getAxis())];
  if (isa<hw::ClusterRankOp>(op))
    return domain.getClusterRank();
  if (isa<hw::ElectOp>(op))
    return terms.equal(domain.lane,
                       terms.variable(Source::Lane, 1, Terms::kFalse,
                                      terms.constant(kWarpSize - 1)));
  if (auto shuffle = dyn_cast<hw::ShuffleOp>(op))
    return fromOtherLane(shuffle.getValue(), element);
  if (auto pin = dyn_cast<hw::PinOp>(op))
    return termOf(pin.getValue(), element);
  if (auto ticket = dyn_cast<hw::TicketOp>(op))
    return anyUpTo(ticket.getLimit());
  if (unsigned number = cast<OpResult>(value).getResultNumber();
      isa<hw::ClusterQueryOp>(op) && number != 0)
    return anyCluster(number - 1);
  if (isa<hw::GetOp>(op))
    return opaque(value, Source::Cursor);
  auto load = dyn_cast<hw::LoadGlobalOp>(op);
  const plan::Parameter *base = load ? getParameter(load.getBase()) : nullptr;
  if (!base || getDataType(getElementTypeOrSelf(value)) !=
                   domain.signature.arguments[base->index].dtype)
    return std::nullopt;
  Term offset = terms.offset(termOf(load.getOffset()), element);
  return terms.select(termOf(load.getMask()),
                      domain.getElement(base->index, offset),
                      termOf(load.getOther(), element));
}

static Skeleton::Fork readFork(Operation *op, machine::Site::Kind kind,
                               Reader &reader, Terms &terms) {
  using Kind = machine::Site::Kind;
  Term path = reader.pathTo(op), condition = 0;
  if (kind == Kind::Branch)
    condition = reader.termOf(op->getOperand(0));
  else if (kind == Kind::Loop)
    condition = reader.pathInto(&op->getRegions().back().front());
  else if (isa<VectorType>(op->getOperand(0).getType()))
    condition = terms.nonNegative(terms.fresh(Source::Untracked, {-1, 0}));
  else if (kind == Kind::Comparison)
    condition = reader.compare(op, 0);
  else
    condition = terms.equal(reader.termOf(op->getResult(0)), Terms::kFalse);
  Skeleton::Fork fork{path, condition, std::nullopt};
  // A loop's first test only says whether it makes no trip.
  fork.chooses = op->getNumRegions() != 0 ||
                 (isa<arith::CmpIOp>(op) &&
                  !llvm::all_of(op->getUsers(), llvm::IsaPred<scf::WhileOp>));
  if (!isa<arith::CmpIOp>(op) || isa<VectorType>(op->getResult(0).getType()))
    return fork;
  for (Value flag = op->getResult(0); flag.hasOneUse();) {
    OpOperand &use = *flag.use_begin();
    Operation *user = use.getOwner();
    if (!isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(user))
      break;
    if (!isa<arith::XOrIOp>(user)) {
      Term other = reader.termOf(user->getOperand(1 - use.getOperandNumber()));
      fork.matters =
          terms.all({fork.matters,
                     isa<arith::AndIOp>(user) ? other : terms.negate(other)});
    }
    flag = user->getResult(0);
  }
  return fork;
}

Skeleton::Skeleton(hw::KernelOp kernel, const machine::Code &code,
                   ArrayRef<Progression> progressions)
    : domain(machine::getKernel(code).signature, &machine::getKernel(code),
             progressions,
             machine::waitsOnCounters(code) ? kLargestDevice
                                            : kMaxMultiprocessors) {
  Terms &terms = domain.terms;
  DerivedReader reader(domain);
  std::vector<Operation *> ops;
  DenseMap<Operation *, unsigned> loopIndices;
  auto enclosing = [&](Operation *op) -> std::optional<unsigned> {
    while ((op = op->getParentOp()))
      if (auto found = loopIndices.find(op); found != loopIndices.end())
        return found->second;
    return std::nullopt;
  };
  kernel->walk<WalkOrder::PreOrder>([&](Operation *op) {
    ops.push_back(op);
    if (isa<scf::ForOp, scf::WhileOp>(op)) {
      analysis::Loop loop = reader.loopOf(op);
      loopIndices[op] = loops.size();
      loops.push_back({reader.pathTo(op),
                       loop.trips,
                       loop.counter,
                       enclosing(op),
                       {},
                       getSourceLocation(op->getLoc())});
    } else if (auto assume = dyn_cast<hw::AssumeOp>(op)) {
      Term condition = reader.termOf(assume.getCondition());
      constexpr Sources kOfLaunch =
          setOf(Source::Size, Source::Scalar, Source::Multiprocessors);
      bool always = true;
      for (Operation *parent = op->getParentOp(); parent != kernel;
           parent = parent->getParentOp())
        if (auto branch = dyn_cast<scf::IfOp>(parent))
          always &= !terms.dependsOn(reader.termOf(branch.getCondition()),
                                     ~setOf(Source::Warp, Source::Lane));
      Term narrowed = terms.all({assumed, condition});
      if (always && !terms.dependsOn(condition, ~kOfLaunch) &&
          narrowed != assumed) {
        assumed = narrowed;
        lastAssumption = getSourceLocation(op->getLoc());
      }
    }
  });
  for (const machine::Site &site : machine::getSites(code)) {
    Operation *op = ops[site.position];
    forks.push_back(readFork(op, site.kind, reader, terms));
    forks.back().loop = enclosing(op);
    if (site.kind == machine::Site::Kind::Loop) {
      Loop &loop = loops[loopIndices.at(op)];
      loop.influence = site.influence;
      loop.site = forks.size() - 1;
    }
  }
}

DenseMap<Term, int64_t> Skeleton::findPeriods() const {
  const Terms &terms = domain.terms;
  DenseMap<Term, int64_t> periods;
  auto add = [&](Term variable, int64_t coefficient, int64_t divisor) {
    if (terms[variable].kind != Node::Kind::Variable)
      return;
    int64_t &period = periods.try_emplace(variable, 1).first->second;
    int64_t common = std::lcm(period, divisor / std::gcd(coefficient, divisor));
    if (common <= kMaxPeriod)
      period = common;
  };
  for (Term term = 0; term < terms.size(); ++term) {
    const Node &node = terms[term];
    if (node.kind != Node::Kind::Quotient && node.kind != Node::Kind::Remainder)
      continue;
    std::optional<int64_t> divisor = terms.asConstant(node.operands[1]);
    if (!divisor || *divisor > kMaxPeriod)
      continue;
    const Node &dividend = terms[node.operands[0]];
    add(node.operands[0], 1, *divisor);
    for (auto [atom, by] : llvm::zip(dividend.operands, dividend.coefficients))
      add(atom, by, *divisor);
  }
  return periods;
}

static bool isUncounted(const Terms &terms, const Skeleton::Loop &loop) {
  return (loop.influence.synchronisation || loop.influence.addresses) &&
         terms.dependsOn(loop.trips, kOpaque);
}

bool Skeleton::hasUncountedLoop() const {
  return llvm::any_of(
      loops, [&](const Loop &loop) { return isUncounted(domain.terms, loop); });
}

double Skeleton::estimateWork(const Point &point) const {
  SmallVector<Term> counts;
  for (const Loop &loop : loops)
    counts.push_back(loop.trips);
  Evaluator values(domain.terms, counts);
  values.evaluate(point);
  SmallVector<double> totals;
  double most = 1;
  for (const Loop &loop : loops) {
    totals.push_back(
        (loop.parent ? totals[*loop.parent] : 1) *
        static_cast<double>(std::max<int64_t>(values[loop.trips], 1)));
    most = std::max(most, totals.back());
  }
  if (!hasUncountedLoop())
    return most;
  // A persistent grid shares out the CTAs that a larger device would launch.
  Point roomy = point;
  roomy[domain.multiprocessors] = kHuge;
  for (Term count : domain.grid)
    if (domain.evaluate(count, roomy) <
        domain.terms.range(domain.multiprocessors).max / 2)
      most *= static_cast<double>(domain.evaluate(count, roomy)) /
              static_cast<double>(domain.evaluate(count, point));
  return most;
}
