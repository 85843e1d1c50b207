//===- Control.cpp - Branches, loops and the values that they merge -------===//
//
// The lanes of a warp run the arms of a branch in turn, and meet again at its
// end. A lane whose condition is unknown runs both arms.
//
//===----------------------------------------------------------------------===//

#include "Elementwise.h"
#include "Report.h"

using namespace cake;
using namespace cake::machine;

/// After so many trips on an unknown condition, a loop's values lose their
/// ranges, and one more trip stands for all the rest.
constexpr uint32_t kMaxGuesses = 256;
/// A `while` that has made this many trips without repeating itself is left
/// undecided.
constexpr uint64_t kMaxTrips = uint64_t(1) << 21;

Lanes Warp::getTrueLanes(Register reg) const {
  if (!values[reg].varying)
    return values[reg].bits != 0 ? kAllLanes : 0;
  const int64_t *bits = getBits(reg).bits;
  Lanes lanes = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    lanes |= Lanes(bits[lane] != 0) << lane;
  return lanes;
}

bool machine::requireKnown(Warp &warp, const Instruction &op, Register reg,
                           const char *what) {
  if (!requireClean(warp, op, reg, warp.active, what))
    return false;
  if ((warp[reg].unknown & warp.active) == 0)
    return true;
  giveUp(warp, op,
         llvm::Twine(what) + " depends on data that the checker cannot follow");
  warp.run.stop();
  return false;
}

/// Describes the lanes `unknown` of a merge.
static Unknown describeMerge(Warp &warp, const Instruction &op, Register to,
                             Register from, Lanes keep, Lanes take,
                             const Unknown &condition) {
  auto describe = [&](Register reg, Lanes lanes) {
    const Value &value = warp[reg];
    if (op.isTracked())
      return summarise(warp, reg, lanes);
    if ((lanes & ~value.unknown) == 0)
      return value.data;
    bool uniform = !value.varying && value.unknown == 0;
    return Unknown::any(0, 64, uniform ? Unknown::kUniform : 0,
                        value.unknown != 0 ? value.data.traits : 0);
  };
  if (keep == 0 || take == 0)
    return keep == 0 ? describe(from, take) : describe(to, keep);
  Unknown a = describe(to, keep), b = describe(from, take);
  if (a.identity == b.identity && op.isTracked())
    return a;
  Unknown result = hull(a, b);
  result.identity = mix(mix(a.identity, b.identity) + keep, take);
  if ((keep & take) != 0) {
    result.identity += condition.identity;
    result.traits |= condition.traits & ~Unknown::Free;
  }
  result.symmetry &= keep == take ? condition.symmetry : 0;
  return result;
}

void machine::merge(Warp &warp, const Instruction &op, Register to,
                    Register from, Lanes keep, Lanes take,
                    const Unknown &condition) {
  if (keep == 0)
    return warp.copy(to, from);
  if (take == 0)
    return;
  Value &result = warp[to];
  const Value &source = warp[from];
  Poison taken = source.poison & poisonIn(take);
  result.poison = (result.poison & poisonIn(keep)) | taken;
  if (taken != 0)
    result.poisonSource = source.poisonSource;

  LaneBits old = warp.getBits(to), bits = warp.getBits(from);
  Lanes unknown = (result.unknown & keep) | (source.unknown & take);
  for (unsigned lane : EachLane{keep & take & ~unknown})
    unknown |= old[lane] != bits[lane] ? laneBit(lane) : 0;
  if (unknown != 0)
    result.data = describeMerge(warp, op, to, from, keep & unknown,
                                take & unknown, condition);
  result.unknown = unknown;
  if ((take & ~unknown) == 0) {
    result.varying &= (keep & ~unknown) != 0;
  } else if (result.varying || source.varying || result.bits != source.bits) {
    int64_t *out = warp.getStorage(to);
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      out[lane] = hasLane(take, lane) ? bits[lane] : old[lane];
    result.varying = true;
  }
}

void machine::executeCopy(Warp &warp, const Instruction &op) {
  for (unsigned n = 0; n < op.numResults; ++n)
    warp.copy(op.results[n], op.operands[n]);
}

void machine::executeSet(Warp &warp, const Instruction &op) {
  Lanes maybe = warp.maybe & warp.active;
  Value &variable = warp[op.results[0]];
  merge(warp, op, op.results[0], op.operands[0],
        (warp.live & ~warp.active) | maybe, warp.active, Unknown{});
  if (maybe != 0)
    variable.data =
        Unknown::any(warp.run.freshIdentity(), 32, 0, Unknown::Opaque);
}

void machine::executeSelect(Warp &warp, const Instruction &op) {
  const Value &condition = warp[op.operands[0]];
  Lanes unknown = condition.unknown & warp.active;
  Lanes truth = warp.getTrueLanes(op.operands[0]);
  Lanes first = (truth | unknown) & warp.active;
  Lanes second = (~truth | unknown) & warp.active;
  Register result = op.results[0];
  const Value &a = warp[op.operands[1]], &b = warp[op.operands[2]];
  // Data that chooses among data is most of what the check use runs.
  if (!op.isTracked() && (unknown & (a.unknown | b.unknown)) == warp.active &&
      (a.poison | b.poison | condition.poison) == 0) {
    warp[result].setUnknown({});
    return deriveUnknown(warp, op);
  }
  warp.copy(result, op.operands[second == 0 ? 1 : 2]);
  if (first != 0 && second != 0)
    merge(warp, op, result, op.operands[1], second, first, condition.data);
  if (condition.poison != 0) {
    warp[result].poison |= condition.poison;
    warp[result].poisonSource = condition.poisonSource;
  }
}

//===----------------------------------------------------------------------===//
// Branches
//===----------------------------------------------------------------------===//

namespace {
/// The active lanes for which a condition holds, and for which it is unknown.
struct Outcome {
  Lanes taken = 0, unknown = 0;
};
} // namespace

/// Returns nothing if the warp cannot go on.
static std::optional<Outcome> test(Warp &warp, const Instruction &op,
                                   Frame &frame) {
  Register reg = op.operands[op.numOperands - 1];
  if (!requireClean(warp, op, reg, warp.active,
                    op.opcode == Opcode::If ? "a branch"
                                            : "a loop's condition"))
    return std::nullopt;
  Outcome outcome;
  outcome.unknown = warp[reg].unknown & warp.active;
  outcome.taken = warp.getTrueLanes(reg) & warp.active & ~outcome.unknown;
  if (outcome.unknown != 0) {
    Unknown data = frame.condition = summarise(warp, reg, outcome.unknown);
    bool steers = (op.steers & kSteersSync) != 0;
    if (op.isTracked() &&
        (data.min == data.max || (steers && data.isUniform()))) {
      if ((data.min == data.max
               ? data.min
               : choose(warp, op, Question::Kind::Condition, data)) != 0)
        outcome.taken |= outcome.unknown;
      outcome.unknown = 0;
    } else if (op.guardsSync && !data.isUniform()) {
      Fault(warp, op, Rule::Divergence,
            "the lanes of " + nameRole(warp) +
                " can disagree on this condition, but it guards "
                "synchronisation")
          .help("make the condition uniform with a vote or a shuffle")
          .doubt((data.traits & (Unknown::Shuffled | Unknown::Opaque)) != 0);
      warp.run.stop();
      return std::nullopt;
    }
  }
  if (op.site >= 0 && !warp.run.simulate) {
    SiteCoverage &site = warp.run.result.sites[op.site];
    site.reached = true;
    site.sawTrue |= outcome.taken != 0;
    site.sawFalse |= (outcome.taken | outcome.unknown) != warp.active;
    site.sawUnknown |= outcome.unknown != 0;
  }
  return outcome;
}

static Frame &pushFrame(Warp &warp) {
  Frame &frame = warp.frames.emplace_back();
  frame.entry = warp.active;
  frame.maybe = warp.maybe;
  frame.doubtful = warp.doubtful;
  frame.facts = warp.facts.size();
  return frame;
}

static void popFrame(Warp &warp) {
  const Frame &frame = warp.frames.back();
  warp.active = frame.entry;
  warp.maybe = frame.maybe;
  warp.doubtful = frame.doubtful;
  warp.facts.truncate(frame.facts);
  warp.frames.pop_back();
}

/// Lets `lanes` run on, those of `frame.undecided` as if the condition were
/// `truth`.
static void enter(Warp &warp, const Frame &frame, Lanes lanes, bool truth) {
  warp.active = lanes;
  if (frame.undecided == 0)
    return;
  warp.maybe |= frame.undecided;
  if ((frame.condition.traits & Unknown::Free) == 0)
    warp.doubtful |= frame.undecided;
  warp.facts.truncate(frame.facts);
  if (lanes == frame.undecided)
    llvm::append_range(warp.facts,
                       getImplied(warp.run, frame.condition, truth));
}

/// Hands the operands of `op` to its results, for `lanes`.
static void giveResults(Warp &warp, const Instruction &op, Frame &frame,
                        Lanes lanes) {
  for (unsigned n = 0; n < op.numResults; ++n) {
    merge(warp, op, op.results[n], op.operands[n], frame.done, lanes,
          frame.condition);
    // The facts of an arm end with it, but still bound what it gives.
    Value &result = warp[op.results[n]];
    if (frame.done == 0 && !warp.facts.empty() && (result.unknown & lanes) != 0)
      result.data = summarise(warp, op.results[n], result.unknown & lanes);
  }
  frame.done |= lanes;
}

void machine::executeIf(Warp &warp, const Instruction &op) {
  Frame &frame = pushFrame(warp);
  std::optional<Outcome> outcome = test(warp, op, frame);
  if (!outcome)
    return;
  frame.undecided = outcome->unknown;
  frame.pending = warp.active & ~outcome->taken;
  if (Lanes lanes = outcome->taken | outcome->unknown)
    enter(warp, frame, lanes, true);
  else
    warp.next = op.target + 1;
}

void machine::executeElse(Warp &warp, const Instruction &op) {
  Frame &frame = warp.frames.back();
  giveResults(warp, op, frame, warp.active);
  if (frame.pending != 0)
    return enter(warp, frame, frame.pending, false);
  popFrame(warp);
  warp.next = op.target + 1;
}

void machine::executeEndIf(Warp &warp, const Instruction &op) {
  giveResults(warp, op, warp.frames.back(), warp.active);
  popFrame(warp);
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

void machine::executeBound(Warp &warp, const Instruction &op) {
  Register bound = op.results[0];
  warp.copy(bound, op.operands[0]);
  Lanes unknown = warp[bound].unknown & warp.active;
  if (unknown == 0 || (op.steers & kSteersSync) == 0 || warp[bound].poison != 0)
    return;
  Unknown data = summarise(warp, bound, unknown);
  if (data.isUniform())
    settle(warp, bound, choose(warp, op, Question::Kind::Bound, data));
}

void machine::executeLoop(Warp &warp, const Instruction &op) {
  executeCopy(warp, op);
  pushFrame(warp);
}

static uint32_t getGuessLimit(const Instruction &test) {
  // Shuffles and votes, which are all that such a loop can guard, keep no
  // range.
  if (test.guardsSync)
    return 1;
  return test.isTracked() ? kMaxGuesses : 3;
}

static void reportPolling(Warp &warp, const Instruction &op) {
  if (warp.run.isFirst(warp.run.code.getPosition(op), Rule::Undecided))
    Fault(warp, op, Rule::Undecided,
          nameRole(warp) + " polls memory here, and the checker cannot tell "
                           "whether another thread will change it")
        .help("wait on a barrier, or split the kernel into two launches: CTAs "
              "need not be resident together");
}

void machine::executeWhile(Warp &warp, const Instruction &op) {
  Frame &frame = warp.frames.back();
  uint64_t previous = frame.condition.identity;
  std::optional<Outcome> outcome = test(warp, op, frame);
  if (!outcome)
    return;
  const Code &code = warp.run.code;
  const LoopInfo &loop =
      code.loops[code.instructions[code.instructions[op.target].target]
                     .resource];
  if (loop.waits && !warp.run.simulate && frame.trips == 0)
    reportPolling(warp, op);
  // Two trips on widened values let poison reach all that it can.
  if (frame.guesses > getGuessLimit(op) + 1) {
    outcome = Outcome();
    if (!loop.counted && warp.run.isFirstAssumption(warp.here()))
      warp.run.assume("loop-ends",
                      "a loop whose condition depends on data ends", op.place);
  }
  if (Lanes leaving = warp.active & ~outcome->taken) {
    giveResults(warp, op, frame, leaving);
    if (op.site >= 0 && !warp.run.simulate)
      warp.run.result.sites[op.site].tripCounts |=
          uint64_t(1) << std::min<uint64_t>(frame.trips, 63);
  }
  Lanes staying = outcome->taken | outcome->unknown;
  if (staying == 0) {
    popFrame(warp);
    warp.next = op.target + 1;
    return;
  }
  frame.undecided = outcome->unknown;
  frame.test = warp.here();
  // Unless the condition stays the same, perhaps no data gives this many trips.
  if (frame.guesses > 0 && frame.condition.identity != previous)
    frame.condition.traits &= ~Unknown::Free;
  frame.guesses += outcome->unknown == staying ? 1 : 0;
  enter(warp, frame, staying, true);
}

void machine::executeAdvance(Warp &warp, const Instruction &op) {
  unsigned bits = getBits(op.type);
  elementwise<2>(warp, op, [=](uint64_t counter, uint64_t step, int64_t) {
    return wrap(counter + step, bits);
  });
  const Value &next = warp[op.results[0]];
  LaneBits before = warp.getBits(op.operands[0]),
           step = warp.getBits(op.operands[1]),
           after = warp.getBits(op.results[0]);
  Lanes lanes = warp.active & ~next.unknown & ~poisonedLanes(next.poison);
  int64_t bias = op.variant != 0 ? INT64_MIN : 0;
  for (unsigned lane : EachLane{next.varying ? lanes : lanes & -lanes}) {
    if ((after[lane] ^ bias) > (before[lane] ^ bias) && step[lane] > 0)
      continue;
    if (step[lane] <= 0)
      Fault(warp, op, Rule::EndlessLoop,
            formatv("the loop needs a positive step, but has {0}", step[lane]));
    else
      Fault(warp, op, Rule::IndexOverflow,
            formatv("the loop's counter overflows {0} bits from {1} + {2}",
                    bits, before[lane], step[lane]))
          .help("declare a lower bound on the size, or count tiles");
    return warp.run.stop();
  }
}

static uint64_t hashState(const Warp &warp, const LoopInfo &loop) {
  uint64_t state = warp.active;
  for (Register reg : loop.state)
    state = mix(state, summarise(warp, reg, warp.active).identity);
  return state;
}

/// Compares the loop's state with that at the last power of two of trips, which
/// finds any cycle.
static void watchLoop(Warp &warp, const Instruction &op, const LoopInfo &loop,
                      Frame &frame) {
  Run &run = warp.run;
  uint64_t state = hashState(warp, loop);
  bool repeats = frame.trips > 1 && state == frame.state;
  if (repeats && !loop.polls) {
    Fault(warp, op, Rule::EndlessLoop,
          nameRole(warp) + " never leaves this loop: the values that its "
                           "condition depends on repeat")
        .help("change a value that the condition tests on every path");
    return run.stop();
  }
  if (repeats && frame.undecided != 0)
    return reportPolling(warp, op);
  if (frame.trips >= kMaxTrips) {
    giveUp(warp, op,
           formatv("the loop has not ended after {0} trips", kMaxTrips));
    return run.stop();
  }
  if (repeats && frame.changes == run.changes &&
      !run.code.instructions[frame.test].guardsSync) {
    warp.status = Warp::Status::Spinning;
  } else if (repeats || llvm::has_single_bit(frame.trips)) {
    frame.state = state;
    frame.changes = run.changes;
  }
}

void machine::executeRepeat(Warp &warp, const Instruction &op) {
  const Code &code = warp.run.code;
  Frame &frame = warp.frames.back();
  bool widens = frame.guesses >= getGuessLimit(code.instructions[frame.test]);
  executeCopy(warp, op);
  for (unsigned n = 0; widens && n < op.numResults; ++n) {
    // Lanes that have made the same trips still agree where they did.
    bool agrees = warp.active == frame.entry &&
                  summarise(warp, op.results[n], warp.active).isUniform();
    Value &carried = warp[op.results[n]];
    carried.unknown = kAllLanes;
    carried.data =
        Unknown::any(warp.run.freshIdentity(), 64,
                     agrees ? Unknown::kUniform : 0, Unknown::Opaque);
  }
  ++frame.trips;
  warp.next = op.target + 1;
  const LoopInfo &loop = code.loops[code.instructions[op.target].resource];
  if (!loop.counted && !widens)
    watchLoop(warp, op, loop, frame);
}

void machine::executeExit(Warp &warp, const Instruction &) {
  exitProducts(warp);
  exitStores(warp);
  warp.knowledge.release(warp.live, warp.cta.exits);
  warp.status = Warp::Status::Exited;
  --warp.cluster.liveWarps;
  exitClusterBarrier(warp);
  if (--warp.cta.liveWarps != 0)
    return;
  exitConvergence(warp.cluster, warp.cta);
  exitTmem(warp.cluster, warp.cta);
  exitMbarriers(warp.cluster, warp.cta);
  exitPeerAccesses(warp.cluster, warp.cta);
  exitCopies(warp.cluster, warp.cta);
}
