//===- ReadControl.cpp - Branches and loops, as terms ---------------------===//

#include "Reader.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace cake::analysis;
using Predicate = arith::CmpIPredicate;

/// Whether `value` is the same in every trip of `loop`.
static bool isInvariant(Value value, Operation *loop, unsigned depth = 4) {
  if (!loop->isAncestor(value.getParentBlock()->getParentOp()))
    return true;
  Operation *op = value.getDefiningOp();
  return op && depth > 0 && op->getNumRegions() == 0 &&
         isMemoryEffectFree(op) &&
         llvm::all_of(op->getOperands(), [&](Value operand) {
           return isInvariant(operand, loop, depth - 1);
         });
}

/// Where `loop` carries its own condition, if it does.
static std::optional<unsigned> findFlag(scf::WhileOp loop) {
  auto flag = dyn_cast<BlockArgument>(loop.getConditionOp().getCondition());
  if (!flag || flag.getOwner() != loop.getBeforeBody())
    return std::nullopt;
  return flag.getArgNumber();
}

/// A predicate that is not unsigned, for operands that may have been swapped.
static std::optional<Predicate> orient(Predicate predicate, bool swapped) {
  switch (predicate) {
  case Predicate::eq:
  case Predicate::ne:
    return predicate;
  case Predicate::slt:
    return swapped ? Predicate::sgt : predicate;
  case Predicate::sle:
    return swapped ? Predicate::sge : predicate;
  case Predicate::sgt:
    return swapped ? Predicate::slt : predicate;
  case Predicate::sge:
    return swapped ? Predicate::sle : predicate;
  default:
    return std::nullopt;
  }
}

namespace {
/// A carried value to which each trip adds, or from which it takes, one amount.
struct Induction {
  Value start, amount;
  /// Null if the value never changes.
  Operation *update = nullptr;
};
} // namespace

/// What `loop` carries at `index` into its first trip, and into each later one.
static std::pair<Value, Value> getCarried(Operation *loop, unsigned index) {
  if (auto counted = dyn_cast<scf::ForOp>(loop))
    return {counted.getInitArgs()[index], counted.getYieldedValues()[index]};
  auto open = cast<scf::WhileOp>(loop);
  return {open.getInits()[index], open.getYieldOp().getOperand(index)};
}

static std::optional<Induction> matchInduction(Operation *loop,
                                               unsigned index) {
  auto [start, next] = getCarried(loop, index);
  SmallVector<Value, 2> current;
  if (auto counted = dyn_cast<scf::ForOp>(loop)) {
    current = {counted.getRegionIterArgs()[index]};
  } else {
    auto open = cast<scf::WhileOp>(loop);

    for (auto [passed, argument] :
         llvm::zip(open.getConditionOp().getArgs(), open.getAfterArguments()))
      if (passed == open.getBeforeArguments()[index])
        current.push_back(argument);
  }
  if (llvm::is_contained(current, next))
    return Induction{start, nullptr, nullptr};
  Operation *update = next.getDefiningOp();
  if (!isa_and_nonnull<arith::AddIOp, arith::SubIOp>(update) ||
      !next.getType().isSignlessInteger() || next.getType().isInteger(1))
    return std::nullopt;
  Value a = update->getOperand(0), b = update->getOperand(1);
  if (isa<arith::AddIOp>(update) && llvm::is_contained(current, b))
    std::swap(a, b);
  if (!llvm::is_contained(current, a) || !isInvariant(b, loop))
    return std::nullopt;
  return Induction{start, b, update};
}

/// Finds ranges for `index`, and for the carried values that it is computed
/// from, that hold at the start and that each trip keeps.
void Reader::settleCarried(Operation *loop, unsigned index) {
  constexpr unsigned kMaxRounds = 4;
  constexpr size_t kMaxNesting = 2;
  const Range whole = Range::ofWidth(32);
  std::map<unsigned, Invariant> &guess = guesses[loop];
  boundCarried(loop, index);
  bool isStable = false;
  for (unsigned round = 0;
       round < kMaxRounds && !isStable && guesses.size() <= kMaxNesting;
       ++round) {
    Memo before = memo;
    for (Region &region : loop->getRegions())
      memo.entries.erase(&region.front());
    std::map<unsigned, Term> results;
    // Reading one result may add guesses.
    while (results.size() < guess.size())
      for (unsigned each : llvm::to_vector(llvm::make_first_range(guess)))
        results[each] = termOf(getCarried(loop, each).second);
    isStable = true;
    for (auto [each, result] : results) {
      Invariant &invariant = guess[each];
      Range &range = invariant.range;
      Range next = {std::max(terms.range(result).min, whole.min),
                    std::min(terms.range(result).max, whole.max)};
      invariant.isCursor |= terms.dependsOn(result, setOf(Source::Cursor));
      isStable &= range.contains(next);
      if (next.min < range.min)
        range.min = round == 0 ? next.min : whole.min;
      if (next.max > range.max)
        range.max = round == 0 ? next.max : whole.max;
    }
    memo = std::move(before);
  }
  for (auto [each, invariant] : guess)
    memo.invariants[{loop, each}] = {isStable ? invariant.range : whole,
                                     invariant.isCursor};
  guesses.erase(loop);
}

/// An opaque stand-in for a carried `i32`, within its invariant range.
Term Reader::boundCarried(Operation *loop, unsigned index) {
  if (!memo.invariants.contains({loop, index}) && guesses.count(loop) == 0)
    settleCarried(loop, index);
  Invariant invariant;
  if (auto known = memo.invariants.find({loop, index});
      known != memo.invariants.end()) {
    invariant = known->second;
  } else {
    Term start = termOf(getCarried(loop, index).first);
    Range whole = Range::ofWidth(32), range = terms.range(start);
    Invariant first = {{std::clamp(range.min, whole.min, whole.max),
                        std::clamp(range.max, whole.min, whole.max)},
                       terms.dependsOn(start, setOf(Source::Cursor))};
    invariant = guesses[loop].try_emplace(index, first).first->second;
  }
  return terms.fresh(invariant.isCursor ? Source::Cursor : Source::Untracked,
                     invariant.range);
}

/// The value that `loop` carries at `index` after so many trips.
std::optional<Reading> Reader::readCarried(Operation *loop, unsigned index,
                                           Term trips) {
  std::optional<Induction> induction = matchInduction(loop, index);
  Type type = getCarried(loop, index).first.getType();
  if (!induction && type.isInteger(32))
    return Reading{boundCarried(loop, index), {}};
  if (!induction || isa<VectorType>(type))
    return std::nullopt;
  Reading start = read(induction->start);
  if (!induction->update)
    return start;
  Reading amount = read(induction->amount);
  Term total = terms.multiply(amount.term, trips);
  Term exact = isa<arith::AddIOp>(induction->update)
                   ? terms.add(start.term, total)
                   : terms.subtract(start.term, total);
  Loop model = loopOf(loop);
  // The test of a `while` runs once more than its body.
  Term path = trips == model.counter && isa<scf::ForOp>(loop) ? model.inside
              : trips == model.counter ? terms.lessEqual(trips, model.trips)
                                       : Terms::kTrue;
  return fit(induction->update, exact, {start, amount},
             terms.all({pathTo(loop), path}));
}

std::optional<Reading> Reader::readControl(Value value, unsigned element) {
  auto argument = dyn_cast<BlockArgument>(value);
  Operation *op =
      argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
  unsigned index = argument ? argument.getArgNumber()
                            : cast<OpResult>(value).getResultNumber();
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    Term condition = termOf(branch.getCondition());
    Reading a = read(branch.thenYield().getOperand(index), element);
    Reading b = read(branch.elseYield().getOperand(index), element);
    if (!getElementTypeOrSelf(value).isInteger(1))
      return choose(condition, a, b);
    return Reading{terms.any({terms.all({condition, a.term}),
                              terms.all({terms.negate(condition), b.term})}),
                   {}};
  }
  if (isa<scf::ForOp>(op)) {
    Loop loop = loopOf(op);
    if (!argument)
      return readCarried(op, index, loop.trips);
    if (index == 0)
      return Reading{loop.induction, {}};
    return readCarried(op, index - 1, loop.counter);
  }
  auto open = dyn_cast<scf::WhileOp>(op);
  if (!open)
    return std::nullopt;
  if (argument && argument.getOwner() == open.getBeforeBody())
    return index == findFlag(open) ? Reading{readFlag(open), {}}
                                   : readCarried(op, index, loopOf(op).counter);
  Value passed = open.getConditionOp().getArgs()[index];
  if (argument)
    return read(passed, element);
  auto last = dyn_cast<BlockArgument>(passed);
  if (!last || last.getOwner() != open.getBeforeBody())
    return std::nullopt;
  return readCarried(op, last.getArgNumber(), loopOf(op).trips);
}

/// The loop over `first`, `first + step` and so on, while below `end`.
Loop Reader::count(Operation *op, Term first, Term end, Term step) {
  Loop loop;
  step = terms.max(step, Terms::kTrue);
  loop.trips = terms.max(terms.ceilDivide(terms.subtract(end, first), step),
                         Terms::kFalse);
  loop.counter = terms.fresh(Source::Counter, Terms::kFalse,
                             isa<scf::ForOp>(op) ? terms.offset(loop.trips, -1)
                                                 : loop.trips);
  loop.induction = terms.add(first, terms.multiply(step, loop.counter));
  loop.inside = terms.less(loop.induction, end);
  // The range of that product is far wider than the loop's.
  if (!terms.asConstant(step))
    loop.induction = terms.min(loop.induction, terms.offset(end, -1));
  return loop;
}

/// The comparisons that hold whenever the body runs. A loop either makes them
/// before each trip, or makes them after each and carries their result.
Reader::Tests Reader::findTests(scf::WhileOp op) {
  Value condition = op.getConditionOp().getCondition();
  ValueRange carried = op.getBeforeArguments();
  std::optional<unsigned> flag = findFlag(op);
  if (flag) {
    carried = op.getYieldOp().getOperands();
    condition = carried[*flag];
  }
  Tests tests;
  for (SmallVector<Value> parts = {condition}; !parts.empty();) {
    Value part = parts.pop_back_val();
    if (auto both = part.getDefiningOp<arith::AndIOp>()) {
      parts.append({both.getLhs(), both.getRhs()});
      continue;
    }
    size_t before = tests.all.size();
    auto compared = part.getDefiningOp<arith::CmpIOp>();
    for (unsigned side = 0; compared && side < 2 && tests.all.size() == before;
         ++side) {
      auto moving = llvm::find(carried, compared->getOperand(side));
      Value limit = compared->getOperand(1 - side);
      std::optional<Predicate> predicate =
          orient(compared.getPredicate(), side == 1);
      if (moving != carried.end() && predicate &&
          limit.getType().isSignlessInteger() &&
          !limit.getType().isInteger(1) && isInvariant(limit, op))
        tests.all.push_back({*predicate,
                             static_cast<unsigned>(moving - carried.begin()),
                             termOf(limit)});
    }
    tests.areComplete &= tests.all.size() > before;
  }
  if (!flag)
    return tests;
  // The first trip has a condition of its own.
  Term first = termOf(op.getInits()[*flag]), expected = Terms::kTrue;
  for (const Test &test : tests.all)
    expected = terms.all(
        {expected, relate(test.predicate, termOf(op.getInits()[test.carried]),
                          test.limit)});
  if (first != expected && !holds(terms.implies(first, expected), op))
    return {{}, false};
  tests.areComplete &= first == expected;
  return tests;
}

/// The carried result of a loop's tests, in terms of the values that they test.
Term Reader::readFlag(scf::WhileOp op) {
  Tests tests = findTests(op);
  Term flag = tests.areComplete ? Terms::kTrue
                                : opaque(op.getConditionOp().getCondition(),
                                         Source::Untracked);
  for (const Test &test : tests.all)
    flag =
        terms.all({flag, relate(test.predicate,
                                termOf(op.getBeforeArguments()[test.carried]),
                                test.limit)});
  return flag;
}

/// Counts a loop of the form `while i < end: ...; i += step`.
std::optional<Loop> Reader::readWhile(scf::WhileOp op) {
  Tests tests = findTests(op);
  if (!tests.areComplete || tests.all.size() != 1)
    return std::nullopt;
  auto [predicate, carried, limit] = tests.all.front();
  bool rises = predicate == Predicate::slt || predicate == Predicate::sle;
  bool includes = predicate == Predicate::sle || predicate == Predicate::sge;
  if (!rises && !includes && predicate != Predicate::sgt)
    return std::nullopt;
  std::optional<Induction> induction = matchInduction(op, carried);
  if (!induction || !induction->update)
    return std::nullopt;
  int64_t sign = rises ? 1 : -1;
  Term step = terms.scale(termOf(induction->amount),
                          isa<arith::AddIOp>(induction->update) ? sign : -sign);
  if (!holds(terms.less(Terms::kFalse, step), op))
    return std::nullopt;
  return count(op, terms.scale(termOf(induction->start), sign),
               terms.offset(terms.scale(limit, sign), includes), step);
}

std::optional<Loop> Reader::readFor(scf::ForOp op) {
  Term first = termOf(op.getLowerBound()), end = termOf(op.getUpperBound());
  Term step = termOf(op.getStep());
  Term isPlain = terms.less(Terms::kFalse, step);
  if (op.getUnsignedCmp())
    isPlain =
        terms.all({isPlain, terms.nonNegative(first), terms.nonNegative(end)});
  if (!holds(isPlain, op))
    return std::nullopt;
  return count(op, first, end, step);
}

Loop Reader::loopOf(Operation *op) {
  if (auto found = memo.loops.find(op); found != memo.loops.end())
    return found->second;
  // An invariant in the body is read before it is known when the body runs.
  SmallVector<Block *, 2> unread;
  for (Region &region : op->getRegions())
    if (memo.entries.try_emplace(&region.front(), Terms::kTrue).second)
      unread.push_back(&region.front());
  auto counted = dyn_cast<scf::ForOp>(op);
  std::optional<Loop> loop =
      counted ? readFor(counted) : readWhile(cast<scf::WhileOp>(op));
  for (Block *block : unread)
    memo.entries.erase(block);
  if (!loop) {
    loop.emplace();
    loop->trips = terms.fresh(Source::Untracked, {0, INT32_MAX});
    loop->counter = terms.fresh(Source::Counter, Terms::kFalse, loop->trips);
    if (counted)
      loop->induction = opaque(counted.getInductionVar(), Source::Untracked);
  }
  return memo.loops.try_emplace(op, *loop).first->second;
}

/// When `block` runs, given that its parent does.
Term Reader::enter(Block *block) {
  Operation *op = block->getParentOp();
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    Term condition = termOf(branch.getCondition());
    return block == branch.thenBlock() ? condition : terms.negate(condition);
  }
  if (isa<scf::ForOp>(op))
    return loopOf(op).inside;
  auto open = dyn_cast<scf::WhileOp>(op);
  if (!open)
    return enterOwn(op);
  Loop loop = loopOf(op);
  if (block == open.getBeforeBody())
    return terms.lessEqual(loop.counter, loop.trips);
  return terms.all({loop.inside, pathInto(open.getBeforeBody()),
                    termOf(open.getConditionOp().getCondition())});
}

// Reading a block's conditions may ask for the path into it. That gets what is
// known so far, which is weaker, and so still true.
Term Reader::pathInto(Block *block) {
  Operation *parent = block->getParentOp();
  Term outer = Terms::kTrue;
  if (!parent->hasTrait<OpTrait::IsIsolatedFromAbove>())
    outer = pathTo(parent);
  if (memo.entries.try_emplace(block, Terms::kTrue).second) {
    Term entry = enter(block);
    memo.entries[block] = entry;
    for (Operation &op : *block) {
      if (Value assumed = getAssumed(&op)) {
        entry = terms.all({entry, termOf(assumed)});
        memo.entries[block] = entry;
      }
    }
  }
  return terms.all({outer, memo.entries[block]});
}
