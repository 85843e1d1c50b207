//===- CheckBounds.cpp - Indices and their arithmetic, at all sizes -------===//
//
// Each index must be proved inside its extent. Where it is not, a launch and a
// thread that leave the extent are searched for. Such a witness is certain if
// its terms are exact; otherwise the machine has to confirm it.
//
//===----------------------------------------------------------------------===//

#include "AuthoredReader.h"
#include "Entries.h"
#include "cake/Dialect/Base/Diagnostics.h"
#include "cake/Dialect/Cake/Cake.h"
#include "cake/Dialect/Role/Role.h"
#include "cake/Machine/Decode.h"
#include "cake/Target/Target.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace cake;
using namespace cake::analysis;

static constexpr unsigned kMaxConfirmations = 8;
static constexpr uint64_t kConfirmationBudget = 200'000;

namespace {
/// An index that must leave room for `width` elements inside `extent`.
struct Subscript {
  Value index;
  Term extent;
  int64_t width;
  unsigned dimension;
};

class BoundsChecker {
public:
  BoundsChecker(KernelOp kernel, hw::KernelOp derived, const plan::Kernel &plan,
                const Shape &shape, Report &report)
      : kernel(kernel), derived(derived),
        domain(plan.signature, &plan, getProgressions(plan.signature, shape),
               kLargestDevice),
        terms(domain.terms), reader(domain, derived), report(report) {}

  void check();

private:
  enum class Result : uint8_t { Proved, Open, Refuted };
  using Wording = function_ref<Finding(const Point &)>;

  void visit(Operation *op);
  void checkAccess(Operation *op, Value memory, ValueRange indices, Value mask,
                   Type accessed);
  void checkSubscripts(Operation *op, Term path, Value indexed,
                       ArrayRef<Subscript> subscripts);
  void checkOverflows(Operation *user, Term path, ValueRange values,
                      StringRef use);
  void checkLoop(scf::ForOp loop);
  void checkLoop(scf::WhileOp loop);
  void checkDivisor(Operation *op);

  Result decide(Operation *op, Term goal, Wording word);
  bool isCertain(Operation *op, Term goal);
  bool confirm(const Case &witness);
  void conclude(Operation *op, Result result, Term subject, StringRef name,
                const Twine &claim);
  Finding begin(Operation *op, Rule rule, const Twine &message);
  std::string describeThread(Term goal, const Point &point);

  KernelOp kernel;
  hw::KernelOp derived;
  Domain domain;
  Terms &terms;
  AuthoredReader reader;
  Report &report;
  SmallVector<AssumeOp> assumes;
  std::shared_ptr<const machine::Code> code;
  std::vector<Case> tried;
  /// What has been reported: values that overflow, and indices with extents.
  DenseSet<Term> blamed;
  DenseSet<std::pair<Term, Term>> outside;
};
} // namespace

/// The name of the declaration behind a tensor, a view or a barrier.
static std::string getNameOf(Value value) {
  if (isa<GlobalTensorType>(value.getType()))
    return getTensorName(value).str();
  for (Operation *op = value.getDefiningOp(); op;
       op = op->getNumOperands() == 0 ? nullptr
                                      : op->getOperand(0).getDefiningOp())
    if (auto name = op->getAttrOfType<StringAttr>("name"))
      return name.str();
  return "";
}

Finding BoundsChecker::begin(Operation *op, Rule rule, const Twine &message) {
  Finding finding;
  finding.rule = rule;
  finding.message = message.str();
  finding.location = getSourceLocation(op->getLoc());
  finding.notes = getCallNotes(op->getLoc());
  if (StringRef name = role::getRoleName(op); name != role::kCta)
    finding.role = name.str();
  return finding;
}

std::string BoundsChecker::describeThread(Term goal, const Point &point) {
  auto at = [&](Term term) { return domain.evaluate(term, point); };
  std::string text =
      llvm::formatv(", in thread {0} of CTA ({1}, {2}, {3})",
                    at(domain.warp) * kWarpSize + at(domain.lane),
                    at(domain.cta[0]), at(domain.cta[1]), at(domain.cta[2]));
  if (terms.dependsOn(goal, setOf(Source::Multiprocessors)))
    text +=
        llvm::formatv(" on {0} multiprocessors", at(domain.multiprocessors));
  llvm::ListSeparator separator(" and ");
  for (Term term : terms.cone(goal)) {
    const Node &node = terms[term];
    if (node.kind != Node::Kind::Variable || node.source != Source::Element)
      continue;
    StringRef joint = separator;
    auto position =
        llvm::map_to_vector(ArrayRef(node.operands).drop_front(2), at);
    text += llvm::formatv(
        "{0}`{1}[{2}]` holds {3}", joint.empty() ? ", when " : joint,
        domain.signature.arguments[node.constant].name,
        llvm::make_range(position.begin(), position.end()), at(term));
  }
  return text;
}

/// An assumption off the path to `op` may rule the witness out.
bool BoundsChecker::isCertain(Operation *op, Term goal) {
  return !terms.dependsOn(goal, kOpaque) &&
         llvm::all_of(assumes, [&](AssumeOp assume) {
           return assume->getBlock()->findAncestorOpInBlock(*op) != nullptr;
         });
}

/// Reports what the machine finds at `witness`.
bool BoundsChecker::confirm(const Case &witness) {
  if (tried.size() == kMaxConfirmations ||
      llvm::any_of(tried,
                   [&](const Case &old) { return old.key() == witness.key(); }))
    return false;
  tried.push_back(witness);
  if (!code)
    code = machine::decode(derived);
  std::optional<Outcome> outcome =
      code ? runCase(*code, witness, kConfirmationBudget) : std::nullopt;
  if (!outcome)
    return false;
  bool confirmed = false;
  for (Finding &finding : outcome->result.findings) {
    if (llvm::is_contained({Rule::OutOfBounds, Rule::DivisionByZero},
                           finding.rule)) {
      report.add(std::move(finding));
      confirmed = true;
    }
  }
  return confirmed;
}

BoundsChecker::Result BoundsChecker::decide(Operation *op, Term goal,
                                            Wording word) {
  Solution solution = domain.solve(goal, /*likely=*/false);
  if (!solution.point)
    return solution.impossible ? Result::Proved : Result::Open;
  Case witness = domain.toCase(*solution.point, goal);
  if (!isCertain(op, goal))
    return confirm(witness) ? Result::Refuted : Result::Open;
  if (llvm::errorToBool(makeLaunch(*domain.kernel, witness).takeError()))
    return Result::Open;
  Finding finding = word(*solution.point);
  finding.message += describeThread(goal, *solution.point);
  finding.shape = getShape(domain.signature, witness);
  report.add(std::move(finding));
  return Result::Refuted;
}

/// Small cases cover a claim about sizes, but samples do not cover one about
/// data.
void BoundsChecker::conclude(Operation *op, Result result, Term subject,
                             StringRef name, const Twine &claim) {
  report.coverage.claim(
      {name.str(), claim.str(), getSourceLocation(op->getLoc())},
      result == Result::Proved);
  // Only large sizes let data with declared bounds overflow.
  Sources sampled = name == "no-overflow"
                        ? setOf(Source::Data)
                        : setOf(Source::Element, Source::Data);
  if (result != Result::Open || !terms.dependsOn(subject, sampled))
    return;
  Finding finding =
      begin(op, Rule::Undecided, "could not show for all data that " + claim);
  finding.help = "declare a precondition on the data, clamp or mask the index, "
                 "or state its range with `assume`";
  report.add(std::move(finding));
}

void BoundsChecker::checkOverflows(Operation *user, Term path,
                                   ValueRange values, StringRef use) {
  for (Value value : values) {
    Reading reading = reader.read(value);
    Result worst = Result::Proved;
    for (const Overflow &overflow : reading.overflows) {
      auto word = [&](const Point &point) {
        Finding finding = begin(
            overflow.op, Rule::IndexOverflow,
            llvm::formatv("this arithmetic needs the value {0}, which does not "
                          "fit in 32 bits",
                          domain.evaluate(overflow.exact, point)));
        finding.notes.push_back({getSourceLocation(user->getLoc()),
                                 ("it reaches " + use + " here").str()});
        finding.help = "declare smaller bounds for the sizes, or give the "
                       "tensor a dimension for each part of the offset";
        return finding;
      };
      Result result = Result::Refuted;
      if (overflow.isDoubt)
        result = Result::Open;
      else if (!blamed.contains(overflow.exact))
        result = decide(user, terms.all({path, overflow.happens}), word);
      if (result == Result::Refuted)
        blamed.insert(overflow.exact);
      worst = std::max(worst, result);
    }
    if (!terms.asConstant(reading.term))
      conclude(user, worst, reading.term, "no-overflow",
               "the arithmetic behind " + use + " fits in 32 bits");
  }
}

void BoundsChecker::checkSubscripts(Operation *op, Term path, Value indexed,
                                    ArrayRef<Subscript> subscripts) {
  std::string name = getNameOf(indexed);
  for (const Subscript &subscript : subscripts) {
    Reading reading = reader.read(subscript.index);
    // What an overflow leads to is no fault of its own.
    Term exact = path;
    for (const Overflow &overflow : reading.overflows)
      if (!overflow.isDoubt)
        exact = terms.all({exact, terms.negate(overflow.happens)});
    auto word = [&](const Point &point) {
      int64_t index = domain.evaluate(reading.term, point);
      Finding finding = begin(
          op, Rule::OutOfBounds,
          llvm::formatv("dimension {0} of `{1}` has {2} elements, but this "
                        "reaches index {3}",
                        subscript.dimension, name,
                        domain.evaluate(subscript.extent, point),
                        index < 0 ? index : index + subscript.width - 1));
      finding.resource = name;
      finding.help =
          terms.dependsOn(reading.term, setOf(Source::Element, Source::Scalar))
              ? "declare the range of the data, or guard the access"
              : "guard the access, or declare the sizes for which it is right";
      return finding;
    };
    Term end = terms.offset(reading.term, subscript.width);
    Result result = outside.contains({reading.term, subscript.extent})
                        ? Result::Refuted
                        : Result::Proved;
    for (Term beyond : {terms.less(subscript.extent, end),
                        terms.less(reading.term, Terms::kFalse)})
      if (result != Result::Refuted)
        result = std::max(result, decide(op, terms.all({exact, beyond}), word));
    conclude(op, result, reading.term, "in-bounds",
             "the access stays inside `" + name + "`");
    if (result == Result::Refuted) {
      outside.insert({reading.term, subscript.extent});
      return;
    }
    if (!reading.overflows.empty())
      checkOverflows(op, path, subscript.index, "an index");
  }
}

void BoundsChecker::checkAccess(Operation *op, Value memory, ValueRange indices,
                                Value mask, Type accessed) {
  std::optional<unsigned> tensor = getArgumentIndex(memory);
  auto buffer = dyn_cast<res::BufferType>(memory.getType());
  if (!tensor && !buffer)
    return;
  SmallVector<Subscript> subscripts;
  for (auto [dimension, index] : llvm::enumerate(indices)) {
    Term extent =
        tensor ? domain.translate(
                     domain.signature.arguments[*tensor].shape[dimension])
               : terms.constant(buffer.getShape()[dimension]);
    subscripts.push_back({index, extent, 1, static_cast<unsigned>(dimension)});
  }
  if (auto vector = dyn_cast<VectorType>(accessed);
      vector && !subscripts.empty())
    subscripts.back().width = vector.getNumElements();
  Term path =
      terms.all({reader.pathTo(op), mask ? reader.termOf(mask) : Terms::kTrue});
  checkSubscripts(op, path, memory, subscripts);
}

void BoundsChecker::checkLoop(scf::ForOp loop) {
  checkOverflows(loop, reader.pathTo(loop),
                 {loop.getLowerBound(), loop.getUpperBound(), loop.getStep()},
                 "a loop's bounds");
  Reading end = reader.read(loop.getUpperBound());
  if (!loop.getStep().getType().isInteger(32) || blamed.contains(end.term) ||
      llvm::any_of(end.overflows, [&](const Overflow &overflow) {
        return blamed.contains(overflow.exact);
      }))
    return;
  Term next = terms.add(reader.termOf(loop.getInductionVar()),
                        reader.termOf(loop.getStep()));
  Term goal = terms.all({reader.pathInto(loop.getBody()),
                         terms.less(terms.constant(INT32_MAX), next)});
  Result result = decide(loop, goal, [&](const Point &point) {
    Finding finding =
        begin(loop, Rule::IndexOverflow,
              llvm::formatv("the loop's last step needs the value {0}, which "
                            "does not fit in 32 bits",
                            domain.evaluate(next, point)));
    finding.help = "declare a smaller bound for the loop's end";
    return finding;
  });
  if (result == Result::Refuted)
    blamed.insert(end.term);
  conclude(loop, result, next, "no-overflow",
           "the arithmetic behind a loop's bounds fits in 32 bits");
}

/// A loop tests its condition before each trip, or carries it from the last.
void BoundsChecker::checkLoop(scf::WhileOp loop) {
  SmallVector<Value, 2> conditions = {loop.getConditionOp().getCondition()};
  auto flag = dyn_cast<BlockArgument>(conditions.front());
  if (flag && flag.getOwner() == loop.getBeforeBody())
    conditions = {loop.getInits()[flag.getArgNumber()],
                  loop.getYieldOp().getOperand(flag.getArgNumber())};
  for (Value condition : conditions)
    if (auto test = condition.getDefiningOp<arith::CmpIOp>();
        test && test.getPredicate() != arith::CmpIPredicate::eq &&
        test.getPredicate() != arith::CmpIPredicate::ne &&
        test.getLhs().getType().isInteger(32))
      checkOverflows(loop, reader.pathTo(test), test->getOperands(),
                     "a loop's bounds");
}

void BoundsChecker::checkDivisor(Operation *op) {
  if (isa<VectorType>(op->getResult(0).getType()) ||
      op->getResult(0).getType().isInteger(1) || op->getParentOfType<MapOp>() ||
      op->getParentOfType<ReduceOp>())
    return;
  Term divisor = reader.termOf(op->getOperand(1));
  Term isZero = terms.equal(divisor, Terms::kFalse);
  if (isZero == Terms::kFalse)
    return;
  Result result =
      decide(op, terms.all({reader.pathTo(op), isZero}), [&](const Point &) {
        Finding finding =
            begin(op, Rule::DivisionByZero, "this divides by zero");
        finding.help =
            "guard the division, or declare a least value for the divisor";
        return finding;
      });
  conclude(op, result, divisor, "nonzero-divisor", "the divisor is not zero");
}

void BoundsChecker::visit(Operation *op) {
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](LoadOp load) {
        checkAccess(op, load.getMemory(), load.getIndices(), load.getMask(),
                    load.getType());
      })
      .Case([&](StoreOp store) {
        checkAccess(op, store.getMemory(), store.getIndices(), store.getMask(),
                    store.getValue().getType());
      })
      .Case([&](AtomicOp atomic) {
        checkAccess(op, atomic.getMemory(), atomic.getIndices(), nullptr,
                    atomic.getType());
      })
      .Case([&](res::ViewOp view) {
        SmallVector<Subscript> subscripts;
        ArrayRef<int64_t> extents = view.getSource().getType().getShape();
        for (auto [dimension, size] : llvm::enumerate(view.getSizes()))
          if (size != res::ViewOp::kWhole)
            subscripts.push_back({view.getOffsets()[subscripts.size()],
                                  terms.constant(extents[dimension]),
                                  std::max<int64_t>(size, 1),
                                  static_cast<unsigned>(dimension)});
        checkSubscripts(op, reader.pathTo(op), view.getSource(), subscripts);
      })
      .Case([&](res::TmemStageOp view) {
        Term stages = terms.constant(view.getSource().getType().getStages());
        checkSubscripts(op, reader.pathTo(op), view.getSource(),
                        Subscript{view.getIndex(), stages, 1, 0});
      })
      .Case([&](res::TmemColumnsOp view) {
        Term columns = terms.constant(view.getSource().getType().getColumns());
        checkSubscripts(op, reader.pathTo(op), view.getSource(),
                        Subscript{view.getFirst(), columns, view.getSize(), 1});
      })
      .Case([&](bar::ElementOp element) {
        Operation *array = bar::getDeclaration(element.getArray());
        if (!array)
          return;
        auto declared = array->getAttrOfType<IntegerAttr>("count");
        Term count = terms.constant(declared ? declared.getInt() : 1);
        checkSubscripts(op, reader.pathTo(op), element.getArray(),
                        Subscript{element.getIndex(), count, 1, 0});
      })
      .Case<AsyncLoadOp, TmaLoadOp, TmaStoreOp, LoadFragmentOp,
            StoreFragmentOp>([&](auto tile) {
        checkOverflows(op, reader.pathTo(op), tile.getOrigin(),
                       "a tile's origin");
      })
      .Case([&](scf::ForOp loop) { checkLoop(loop); })
      .Case([&](scf::WhileOp loop) { checkLoop(loop); })
      .Case<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
            arith::FloorDivSIOp, arith::CeilDivSIOp>(
          [&](auto) { checkDivisor(op); });
}

void BoundsChecker::check() {
  kernel.walk([&](AssumeOp assume) { assumes.push_back(assume); });
  kernel.walk<WalkOrder::PreOrder>([&](Operation *op) { visit(op); });
  if (domain.limitsTensors)
    report.coverage.assume({"tensor-size",
                            llvm::formatv("no tensor is larger than {0} GiB",
                                          kMaxTensorBytes >> 30),
                            getSourceLocation(kernel.getLoc())});
}

llvm::Error analysis::checkBounds(ModuleOp authored, ModuleOp derived,
                                  const CheckOptions &options, Report &report) {
  Entries entries(derived);
  if (llvm::Error error = entries.checkShape(options.shape))
    return error;
  for (auto [op, plan] :
       llvm::zip(derived.getOps<hw::KernelOp>(), entries.kernels))
    if (auto kernel = authored.lookupSymbol<KernelOp>(op.getSymName()))
      for (const Shape &shape : entries.getShapes(plan, options.shape))
        BoundsChecker(kernel, op, plan, shape, report).check();
  return llvm::Error::success();
}
