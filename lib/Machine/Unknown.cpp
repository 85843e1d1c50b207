//===- Unknown.cpp - Identities, facts and questions ----------------------===//
//
// Unknown data that decides synchronisation is fixed as early as it can be: an
// integer input when it is loaded, anything else when it is compared or becomes
// an integer. All that follows from it is then known, and agrees between the
// warps.
//
//===----------------------------------------------------------------------===//

#include "Unknown.h"

#include "Report.h"

using namespace cake;
using namespace cake::machine;

/// Notes on chosen data beyond this many would bury a finding.
constexpr size_t kMaxChoiceNotes = 4;

/// A key that `DenseMap` does not reserve.
static uint64_t toKey(uint64_t identity) { return identity >> 1; }

static Unknown describeConstant(int64_t bits) {
  return {mix(bits, 0),
          bits,
          bits,
          Unknown::kUniform,
          static_cast<uint8_t>(llvm::countr_zero(static_cast<uint64_t>(bits))),
          0};
}

Unknown machine::hull(const Unknown &a, const Unknown &b) {
  return {0,
          std::min(a.min, b.min),
          std::max(a.max, b.max),
          static_cast<uint8_t>(a.symmetry & b.symmetry),
          std::min(a.zeros, b.zeros),
          static_cast<uint8_t>(a.traits | b.traits)};
}

static Unknown summariseKnown(LaneBits bits, Lanes lanes) {
  Unknown result = describeConstant(bits[firstLane(lanes)]);
  if (bits.stride == 0)
    return result;
  uint64_t identity = lanes, ones = 0;
  for (unsigned lane : EachLane{lanes}) {
    result.min = std::min(result.min, bits[lane]);
    result.max = std::max(result.max, bits[lane]);
    identity = mix(identity, bits[lane]);
    ones |= bits[lane];
  }
  if (result.min != result.max) {
    result.identity = identity;
    result.symmetry = 0;
    result.zeros = llvm::countr_zero(ones);
  }
  return result;
}

Unknown machine::summarise(const Warp &warp, Register reg, Lanes lanes) {
  Lanes unknown = warp[reg].unknown & lanes;
  if (unknown == 0)
    return summariseKnown(warp.getBits(reg), lanes);
  Unknown data = warp[reg].data;
  auto apply = [&](int64_t min, int64_t max) {
    // Facts that leave nothing mark a path that no data takes.
    if (min <= data.max && max >= data.min && min <= max) {
      data.min = std::max(data.min, min);
      data.max = std::min(data.max, max);
    }
  };
  auto applyAll = [&] {
    for (const Fact &fact : warp.facts)
      if (fact.identity == data.identity)
        apply(fact.min, fact.max);
    auto found = warp.run.ranges.find(toKey(data.identity));
    if (found != warp.run.ranges.end())
      apply(found->second.first, found->second.second);
  };
  applyAll();
  if (!data.isUniform() && llvm::has_single_bit(unknown)) {
    data.identity =
        getShuffled(data.identity, ShuffleMode::Index, firstLane(unknown));
    data.symmetry = Unknown::kUniform;
    applyAll();
  }
  if (unknown == lanes)
    return data;
  Unknown known = summariseKnown(warp.getBits(reg), lanes & ~unknown);
  Unknown both = hull(data, known);
  both.identity = mix(mix(data.identity, known.identity), unknown);
  both.symmetry = 0;
  return both;
}

void machine::settle(Warp &warp, Register reg, int64_t bits) {
  Value &value = warp[reg];
  if ((warp.active & ~value.unknown) == 0) {
    value.bits = bits;
    value.varying = false;
  } else {
    LaneBits old = warp.getBits(reg);
    int64_t *storage = warp.getStorage(reg);
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      storage[lane] = hasLane(value.unknown, lane) ? bits : old[lane];
    value.varying = true;
  }
  value.unknown = 0;
}

//===----------------------------------------------------------------------===//
// Facts
//===----------------------------------------------------------------------===//

llvm::ArrayRef<Fact> machine::getImplied(const Run &run,
                                         const Unknown &condition, bool truth) {
  auto found = run.implied.find(toKey(condition.identity));
  if (found == run.implied.end())
    return {};
  return found->second[truth ? 1 : 0];
}

void machine::establish(Run &run, llvm::ArrayRef<Fact> facts) {
  for (const Fact &fact : facts) {
    auto &[min, max] =
        run.ranges.try_emplace(toKey(fact.identity), fact.min, fact.max)
            .first->second;
    min = std::max(min, fact.min);
    max = std::min(max, fact.max);
  }
}

/// The negation of a condition has its identity with every bit flipped.
static void imply(Run &run, uint64_t condition, bool truth,
                  llvm::ArrayRef<Fact> facts) {
  llvm::SmallVector<Fact, 1> copy(facts);
  run.implied[toKey(condition)][truth ? 1 : 0] = copy;
  run.implied[toKey(~condition)][truth ? 0 : 1] = copy;
}

/// One identity for all the ways to write a comparison.
static uint64_t identifyComparison(const Instruction &op, uint64_t a,
                                   uint64_t b) {
  uint8_t relation = op.variant;
  if (a > b) {
    std::swap(a, b);
    relation = mirror(relation);
  }
  // No question makes data a NaN, so unordered forms count as ordered.
  relation &= ~kUnordered;
  if ((relation & kEqual) == 0)
    return mix(mix(a, b), relation);
  return ~mix(mix(a, b), relation ^ (kLess | kEqual | kGreater));
}

static void deriveCondition(Warp &warp, const Instruction &op, const Unknown &a,
                            const Unknown &b, Unknown &result) {
  Run &run = warp.run;
  if (op.opcode == Opcode::CmpI || op.opcode == Opcode::CmpF) {
    result.identity = identifyComparison(op, a.identity, b.identity);
    result.traits &= ~Unknown::Free;
    if (op.opcode == Opcode::CmpF) {
      result.traits |= Unknown::Free;
    } else if (std::optional<bool> truth = compareRanges(op.variant, a, b)) {
      result.min = result.max = *truth ? -1 : 0;
    } else {
      for (bool holds : {false, true}) {
        uint8_t relation = op.variant ^ (holds ? 0 : kLess | kEqual | kGreater);
        imply(run, result.identity, holds,
              {narrow(relation, a, b), narrow(mirror(relation), b, a)});
      }
    }
    return;
  }
  bool isAnd = op.opcode == Opcode::AndI, isXor = op.opcode == Opcode::XOrI;
  if (!isAnd && !isXor && op.opcode != Opcode::OrI)
    return;
  // A known side that left the result unknown passes the other through.
  for (auto [side, other] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    if (side->min != side->max)
      continue;
    result = *other;
    if (isXor && side->min != 0)
      result =
          Unknown::any(~other->identity, 1, other->symmetry, other->traits);
    return;
  }
  if ((a.traits & b.traits & Unknown::Free) == 0)
    result.traits &= ~Unknown::Free;
  if (isXor)
    return;
  llvm::SmallVector<Fact> facts(getImplied(run, a, isAnd));
  llvm::append_range(facts, getImplied(run, b, isAnd));
  imply(run, result.identity, isAnd, facts);
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

static bool isCommutative(Opcode opcode) {
  switch (opcode) {
  case Opcode::AddI:
  case Opcode::MulI:
  case Opcode::MinSI:
  case Opcode::MinUI:
  case Opcode::MaxSI:
  case Opcode::MaxUI:
  case Opcode::AndI:
  case Opcode::OrI:
  case Opcode::XOrI:
  case Opcode::AddF:
  case Opcode::MulF:
  case Opcode::MinNumF:
  case Opcode::MaxNumF:
  case Opcode::MinimumF:
  case Opcode::MaximumF:
    return true;
  default:
    return false;
  }
}

/// The lane bit that a step of a butterfly reduction makes irrelevant, or 0.
static uint8_t findButterfly(const Unknown &a, const Unknown &b) {
  if (((a.traits | b.traits) & Unknown::Shuffled) == 0)
    return 0;
  for (uint8_t bit = 1; bit < kWarpSize; bit *= 2)
    if (getShuffled(a.identity, ShuffleMode::Xor, bit) == b.identity ||
        getShuffled(b.identity, ShuffleMode::Xor, bit) == a.identity)
      return bit;
  return 0;
}

/// Data that steers nothing needs only enough to show which lanes agree.
static void deriveUntracked(Warp &warp, const Instruction &op, Value &result) {
  uint64_t identity = warp.here();
  uint8_t symmetry = Unknown::kUniform, traits = 0;
  for (unsigned n = 0; n < op.numOperands; ++n) {
    const Value &operand = warp[op.operands[n]];
    if (operand.unknown != 0) {
      identity = identity * 31 + operand.data.identity;
      symmetry &= operand.data.symmetry;
      traits |= operand.data.traits;
    }
    if (operand.varying)
      symmetry = 0;
  }
  if ((traits & Unknown::Shuffled) != 0 && isCommutative(op.opcode))
    symmetry |=
        findButterfly(warp[op.operands[0]].data, warp[op.operands[1]].data);
  result.data = Unknown::any(identity, 64, symmetry, traits);
}

void machine::deriveUnknown(Warp &warp, const Instruction &op) {
  Value &result = warp[op.results[0]];
  if (!op.isTracked())
    return deriveUntracked(warp, op, result);

  Lanes lanes = result.unknown & warp.active;
  Unknown a = summarise(warp, op.operands[0], lanes), b = a;
  Unknown data = Unknown::any(mix(static_cast<unsigned>(op.opcode) << 8 |
                                      static_cast<unsigned>(op.type),
                                  op.variant),
                              getBits(op.type), a.symmetry, a.traits);
  uint64_t operands = a.identity;
  for (unsigned n = 1; n < op.numOperands; ++n) {
    b = summarise(warp, op.operands[n], lanes);
    operands = isCommutative(op.opcode) ? mix(operands, 0) + mix(b.identity, 0)
                                        : mix(operands, b.identity);
    data.symmetry &= b.symmetry;
    data.traits |= b.traits;
  }
  data.identity = mix(data.identity, operands);
  if (isCommutative(op.opcode))
    data.symmetry |= findButterfly(a, b);

  if (op.type == Type::I1)
    deriveCondition(warp, op, a, b, data);
  else if (isInteger(op.type) && isInteger(op.from))
    deriveRange(op, a, b, data);
  result.data = data;

  bool compares = op.opcode == Opcode::CmpI || op.opcode == Opcode::CmpF;
  bool converts = op.opcode == Opcode::FPToSI || op.opcode == Opcode::FPToUI;
  if (data.min == data.max)
    settle(warp, op.results[0], data.min);
  else if ((compares || converts) && (op.steers & kSteersSync) != 0 &&
           data.isUniform() && (result.poison & poisonIn(lanes)) == 0)
    settle(warp, op.results[0],
           choose(warp, op,
                  compares ? Question::Kind::Condition : Question::Kind::Bound,
                  data));
}

//===----------------------------------------------------------------------===//
// Questions
//===----------------------------------------------------------------------===//

/// The machine's own answer. Large values are fair for an address, but as a
/// trip count they would only use up the budget.
static int64_t propose(const Run &run, const Question &question,
                       uint64_t identity, bool countsTrips) {
  constexpr uint64_t kShortRange = 2048;
  int64_t base = std::clamp<int64_t>(0, question.min, question.max);
  if (run.options.seed == 0)
    return base;
  uint64_t dice = mix(run.options.seed, identity), roll = mix(dice, 1);
  uint64_t width = uint64_t(question.max) - uint64_t(question.min);
  if (!countsTrips || width <= kShortRange) {
    if (dice % 4 < 2)
      return dice % 4 == 0 ? question.min : question.max;
    if (dice % 4 == 2 && width != UINT64_MAX)
      return wrap(question.min + roll % (width + 1), 64);
  }
  // A few trips, of single elements or of tiles with a ragged end.
  uint64_t step = roll % (2 * getMaxStages(run.code) + 2);
  if (roll >> 32 & 1)
    step = step * 64 + (roll >> 40) % 64;
  return wrap(base + std::min(step, uint64_t(question.max) - base), 64);
}

static int64_t ask(Run &run, Question question, uint64_t identity,
                   bool countsTrips) {
  question.answer = propose(run, question, identity, countsTrips);
  if (run.options.choose)
    question.answer =
        std::clamp(run.options.choose(question), question.min, question.max);
  run.result.questions.push_back(question);
  run.hasChosen = true;
  return question.answer;
}

int64_t machine::choose(Warp &warp, const Instruction &op, Question::Kind kind,
                        const Unknown &data) {
  Run &run = warp.run;
  auto found = run.ranges.find(toKey(data.identity));
  if (found != run.ranges.end() && found->second.first == found->second.second)
    return found->second.first;
  if ((data.traits & Unknown::Opaque) != 0) {
    giveUp(warp, op,
           "synchronisation depends on data that the kernel wrote, and that "
           "the checker cannot follow");
    run.stop();
    return 0;
  }

  bool isCondition = kind == Question::Kind::Condition;
  Question question;
  question.kind = kind;
  question.location = run.code.places[op.place].location;
  question.min = isCondition ? 0 : data.min;
  question.max = isCondition ? 1 : data.max;
  int64_t answer = ask(run, question, data.identity, !isCondition);
  std::string text = std::to_string(answer);
  if (isCondition) {
    text = answer != 0 ? "true" : "false";
    establish(run, getImplied(run, data, answer != 0));
    answer = -answer;
    establish(run, Fact{~data.identity, ~answer, ~answer});
  } else if (data.zeros < 64) {
    answer = answer >> data.zeros << data.zeros;
    text = std::to_string(answer);
  }
  establish(run, Fact{data.identity, answer, answer});
  if (run.choices.size() < kMaxChoiceNotes)
    run.choices.push_back({run.code.places[op.place].location,
                           formatv("with data that makes this {0} for {1}",
                                   text, nameWarp(warp))});
  run.assume("sampled-data",
             "data that steers synchronisation was sampled, not enumerated",
             op.place);
  return answer;
}

bool machine::isSampled(const Run &run, uint8_t steers) {
  return (steers & kSteersSync) != 0 ||
         (steers != 0 && run.options.sampleAddresses);
}

std::pair<int64_t, int64_t> machine::getDeclaredRange(Run &run,
                                                      unsigned argument) {
  const plan::Argument &declared =
      run.code.kernel.signature.arguments[argument];
  unsigned bits = 8 * getByteWidth(declared.dtype);
  auto evaluate = [&](const std::optional<plan::Expr> &bound, int64_t limit) {
    if (!bound)
      return limit;
    plan::Device device;
    device.multiprocessors = run.options.multiprocessors;
    return std::clamp(llvm::expectedToOptional(
                          plan::evaluate(*bound, run.launch.sizes, device))
                          .value_or(limit),
                      getMin(bits), getMax(bits));
  };
  return {evaluate(declared.precondition.min, getMin(bits)),
          evaluate(declared.precondition.max, getMax(bits))};
}

/// Narrows `question` to what the chosen elements of a sorted row leave.
static void keepSorted(const Tensor &tensor, bool distinct,
                       Question &question) {
  int64_t element = question.element;
  int64_t column = tensor.getColumn(element * tensor.elementBytes);
  int64_t first = element - column, last = first + tensor.getRowLength() - 1;
  auto after = tensor.samples.upper_bound(element);
  if (after != tensor.samples.end() && after->first <= last)
    std::tie(last, question.max) = *after;
  if (after != tensor.samples.begin() && std::prev(after)->first >= first)
    std::tie(first, question.min) = *std::prev(after);
  if (distinct && question.min >= 0) {
    question.min += element - first;
    question.max -= last - element;
  }
}

bool machine::spansItsRange(Run &run, unsigned argument) {
  const Tensor *tensor = run.tensors[argument];
  if (!tensor || tensor->getRowLength() < 2 ||
      run.code.arguments[argument].writer ||
      !run.code.kernel.signature.arguments[argument]
           .precondition.describesOffsets())
    return false;
  auto [min, max] = getDeclaredRange(run, argument);
  for (auto [element, value] : tensor->samples) {
    int64_t column = tensor->getColumn(element * tensor->elementBytes);
    if ((column == 0 && value != min) ||
        (column + 1 == tensor->getRowLength() && value != max))
      return false;
  }
  return true;
}

/// Narrows `question` to a bound, if it is about an end of its row.
static void keepSpanning(const Tensor &tensor, Question &question) {
  int64_t column = tensor.getColumn(question.element * tensor.elementBytes);
  if (question.min > question.max)
    return;
  if (column + 1 == tensor.getRowLength())
    question.min = question.max;
  else if (column == 0)
    question.max = question.min;
}

int64_t machine::sample(Run &run, unsigned argument, int64_t element) {
  const plan::Argument &declared =
      run.code.kernel.signature.arguments[argument];
  const plan::Precondition &promise = declared.precondition;
  Tensor *tensor = run.tensors[argument];
  if (tensor)
    if (auto found = tensor->samples.find(element);
        found != tensor->samples.end())
      return found->second;

  Question question;
  question.argument = argument;
  question.element = element;
  question.location =
      run.code
          .places[run.running ? run.code.instructions[run.running->here()].place
                              : 0]
          .location;
  std::tie(question.min, question.max) = getDeclaredRange(run, argument);
  if (tensor && promise.sorted)
    keepSorted(*tensor, promise.distinct, question);
  if (tensor && promise.describesOffsets() && run.options.spanningOffsets)
    keepSpanning(*tensor, question);
  bool possible = question.min <= question.max;
  int64_t answer = 0;
  if (possible)
    answer = ask(run, question, mix(argument, element),
                 (run.code.arguments[argument].steers & kSteersSync) != 0);
  if (tensor && promise.distinct) {
    int64_t start = answer;
    while (possible && answer >= 0 &&
           !tensor->sampleValues.insert(answer).second) {
      answer = answer == question.max ? question.min : answer + 1;
      possible = answer != start;
    }
  }
  if (!possible) {
    run.result.infeasible = true;
    run.stop();
    return 0;
  }
  run.result.questions.back().answer = answer;
  if (tensor)
    tensor->samples[element] = answer;
  if (!tensor || tensor->samples.size() == 1 ||
      run.result.questions.size() == 1)
    run.assume("sampled-data", "values of `" + declared.name +
                                   "` were sampled, not enumerated");
  return answer;
}
