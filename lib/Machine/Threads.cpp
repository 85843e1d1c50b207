//===- Threads.cpp - Ids, warp collectives, register budgets and ghosts ---===//

#include "Elementwise.h"
#include "Report.h"

using namespace cake;
using namespace cake::machine;

/// The lane that the check use elects. PTX does not say which it is, so a
/// kernel must not take it for lane 0.
constexpr unsigned kCheckedLeader = 13;

template <typename Function>
static void setLanes(Warp &warp, Register reg, Function compute) {
  int64_t *out = warp.getStorage(reg);
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    out[lane] = compute(lane);
  warp[reg].setUniform(0);
  warp[reg].varying = true;
}

void machine::executeThreadId(Warp &warp, const Instruction &op) {
  setLanes(warp, op.results[0],
           [&](unsigned lane) { return warp.local * kWarpSize + lane; });
}

void machine::executeCtaId(Warp &warp, const Instruction &op) {
  warp[op.results[0]].setUniform(warp.cta.id[op.variant]);
}

void machine::executeGridSize(Warp &warp, const Instruction &op) {
  warp[op.results[0]].setUniform(warp.run.launch.grid[op.variant]);
}

void machine::executeClusterRank(Warp &warp, const Instruction &op) {
  warp[op.results[0]].setUniform(warp.cta.rank);
}

void machine::executeElect(Warp &warp, const Instruction &op) {
  warp.converged = warp.knowledge.now();
  unsigned leader = warp.run.simulate || !hasLane(warp.live, kCheckedLeader)
                        ? 0
                        : kCheckedLeader;
  setLanes(warp, op.results[0],
           [&](unsigned lane) { return lane == leader ? -1 : 0; });
}

static unsigned getSourceLane(ShuffleMode mode, unsigned lane, int64_t bits) {
  unsigned operand = bits & (kWarpSize - 1);
  switch (mode) {
  case ShuffleMode::Index:
    return operand;
  case ShuffleMode::Up:
    return lane >= operand ? lane - operand : lane;
  case ShuffleMode::Down:
    return lane + operand < kWarpSize ? lane + operand : lane;
  case ShuffleMode::Xor:
    return lane ^ operand;
  }
  llvm_unreachable("unknown shuffle");
}

/// What is known of `data` after a shuffle by the lanes `selector`.
static Unknown shuffleUnknown(Unknown data, ShuffleMode mode,
                              const Unknown &selector) {
  if (data.isUniform())
    return data;
  bool fixed = selector.min == selector.max;
  data.identity =
      getShuffled(data.identity, mode,
                  fixed ? selector.min & (kWarpSize - 1) : selector.identity);
  if (mode == ShuffleMode::Index)
    data.symmetry = selector.symmetry;
  else if (mode != ShuffleMode::Xor || !fixed)
    data.symmetry = 0;
  data.traits |= Unknown::Shuffled;
  return data;
}

void machine::executeShuffle(Warp &warp, const Instruction &op) {
  auto mode = static_cast<ShuffleMode>(op.variant);
  Register from = op.operands[0], by = op.operands[1], to = op.results[0];
  const Value &source = warp[from], &selector = warp[by];
  Value &result = warp[to] = source;
  if ((selector.unknown & warp.active) != 0) {
    result.data = shuffleUnknown(summarise(warp, from, warp.active), mode,
                                 summarise(warp, by, warp.active));
    result.unknown = kAllLanes;
    result.varying = false;
    result.poison =
        (source.poison & poisonIn(warp.active)) != 0 ? ~Poison(0) : 0;
  } else if (source.varying || source.poison != 0 || source.unknown != 0) {
    LaneBits bits = warp.getBits(from), lanes = warp.getBits(by);
    result.unknown = 0;
    result.poison = 0;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      unsigned other = getSourceLane(mode, lane, lanes[lane]);
      result.unknown |= (source.unknown >> other & 1) << lane;
      result.poison |= (source.poison >> other & poisonIn(1)) << lane;
      if (source.varying)
        warp.getStorage(to)[lane] = bits[other];
    }
    if (result.unknown != 0)
      result.data =
          shuffleUnknown(source.data, mode, summarise(warp, by, warp.active));
    compress(warp, to);
  }
  if (selector.poison != 0) {
    result.poison |= poisonIn(poisonedLanes(selector.poison));
    result.poisonSource = selector.poisonSource;
  }
}

void machine::executeBallot(Warp &warp, const Instruction &op) {
  const Value &vote = warp[op.operands[0]];
  Value &result = warp[op.results[0]];
  result.setUniform(wrap(warp.getTrueLanes(op.operands[0]) & warp.active, 32));
  if ((vote.unknown & warp.active) != 0) {
    Unknown data = summarise(warp, op.operands[0], warp.active);
    result.setUnknown(Unknown::any(mix(data.identity, kWarpSize), 32,
                                   Unknown::kUniform,
                                   data.traits & Unknown::Opaque));
  }
  if ((vote.poison & poisonIn(warp.active)) != 0) {
    result.poison = ~Poison(0);
    result.poisonSource = vote.poisonSource;
  }
}

void machine::executeSetRegisters(Warp &warp, const Instruction &op) {
  unsigned wanted = op.count, &pool = warp.cta.freeRegisters;
  warp.resumed = false;
  if (op.variant != 0 ? wanted < warp.registerBudget
                      : wanted > warp.registerBudget) {
    Fault(warp, op, Rule::RegisterBudget,
          formatv("{0} cannot {1} from {2} registers to {3}", nameRole(warp),
                  op.variant != 0 ? "grow" : "shrink", warp.registerBudget,
                  wanted));
    return;
  }
  if (wanted > warp.registerBudget + pool)
    return warp.suspend(Warp::Status::Blocked, &pool);
  pool = pool + warp.registerBudget - wanted;
  warp.registerBudget = wanted;
  warp.cluster.wake(&pool);
}

//===----------------------------------------------------------------------===//
// Ghosts
//===----------------------------------------------------------------------===//

/// The message of `op`, with the values of `lane` filled in.
static std::string word(const Warp &warp, const Instruction &op,
                        unsigned lane) {
  std::string text = warp.run.code.claims[op.resource].message;
  for (unsigned n = 1; n < op.numOperands; ++n) {
    Unknown data = summarise(warp, op.operands[n], laneBit(lane));
    std::string value = std::to_string(data.min);
    if (data.min != data.max)
      value = formatv("{0}..{1}", data.min, data.max);
    std::string slot = "{" + std::to_string(n - 1) + "}";
    for (size_t at = 0; (at = text.find(slot, at)) != std::string::npos;)
      text.replace(at, slot.size(), value);
  }
  return text;
}

void machine::executeExpect(Warp &warp, const Instruction &op) {
  Register condition = op.operands[0];
  if (!requireClean(warp, op, condition, warp.active, "an index"))
    return;
  Lanes unknown = warp[condition].unknown & warp.active;
  Lanes failed = warp.active & ~unknown & ~warp.getTrueLanes(condition);
  if ((failed | unknown) == 0 ||
      (failed == 0 && summarise(warp, condition, unknown).max < 0))
    return;
  const Claim &claim = warp.run.code.claims[op.resource];
  Fault(warp, op, claim.rule,
        word(warp, op, firstLane(failed != 0 ? failed : unknown)))
      .help(claim.help)
      .resource(claim.resource)
      .doubt(failed == 0);
}

void machine::executeAssume(Warp &warp, const Instruction &op) {
  Run &run = warp.run;
  Register condition = op.operands[0];
  if (!requireClean(warp, op, condition, warp.active, "an assumption"))
    return;
  const std::string &message = run.code.claims[op.resource].message;
  Lanes unknown = warp[condition].unknown & warp.active;
  Lanes failed = warp.active & ~unknown & ~warp.getTrueLanes(condition);
  if (run.simulate) {
    if (failed != 0)
      Fault(warp, op, Rule::BrokenAssumption,
            formatv("the assumption does not hold in lane {0} of {1}: {2}",
                    firstLane(failed), nameWarp(warp), message));
    return;
  }
  if (run.isFirstAssumption(warp.here()))
    run.assume("assume", message, op.place);
  if ((failed & ~warp.maybe) != 0) {
    run.result.infeasible = true;
    run.stop();
  } else if (unknown == warp.active) {
    Unknown data = summarise(warp, condition, unknown);
    llvm::ArrayRef<Fact> facts = getImplied(run, data, true);
    // Under a branch it holds only for the lanes that took it.
    if (warp.active == warp.live && warp.maybe == 0)
      establish(run, facts);
    else
      llvm::append_range(warp.facts, facts);
  }
}

/// The first of the warps that must run `op` together with `warp`.
static unsigned getGroup(const Warp &warp, const Instruction &op) {
  unsigned size = op.count;
  unsigned first =
      warp.role && size != kWarpgroupWarps && size != warp.run.ctaWarps
          ? warp.role->first
          : 0;
  return first + (warp.local - first) / size * size;
}

void machine::executeConverge(Warp &warp, const Instruction &op) {
  uint64_t values = 0;
  bool unknown = false;
  for (unsigned n = 0; n < op.numOperands; ++n) {
    if (!requireClean(warp, op, op.operands[n], warp.active, "an address"))
      return;
    Unknown data = summarise(warp, op.operands[n], warp.active);
    bool open = data.min != data.max &&
                (warp[op.operands[n]].unknown & warp.active) != 0;
    unknown |= open;
    values = mix(values, open ? data.identity : data.min);
    if (data.isUniform())
      continue;
    Fault(warp, op, Rule::Divergence,
          "the lanes of " + nameRole(warp) +
              " must agree on the operands of this op, but differ")
        .help("compute its indices from values that are the same in all lanes")
        .doubt(open && data.traits != 0);
    return;
  }
  if (op.count == 1)
    return;
  std::vector<uint64_t> &visits =
      warp.cta.convergences[size_t(op.resource) * warp.run.ctaWarps +
                            getGroup(warp, op)];
  uint32_t visit = warp.convergences[op.resource]++;
  if (visit == visits.size())
    visits.push_back(values);
  else if (visits[visit] != values)
    Fault(warp, op, Rule::Divergence,
          formatv("{0} warps must agree on the operands of this op, but {1} "
                  "differs from another",
                  op.count, nameWarp(warp)))
        .help(
            "compute its indices from values that are the same in those warps")
        .doubt(unknown);
}

void machine::exitConvergence(Cluster &cluster, Cta &cta) {
  const Run &run = cluster.run;
  for (uint32_t at : run.code.convergences) {
    const Instruction &op = run.code.instructions[at];
    for (unsigned n = 0; op.count > 1 && n < run.ctaWarps; ++n) {
      const Warp &warp = cluster.warps[cta.rank * run.ctaWarps + n];
      size_t most = cta.convergences[size_t(op.resource) * run.ctaWarps +
                                     getGroup(warp, op)]
                        .size();
      if (warp.convergences[op.resource] != most)
        Fault(warp, op, Rule::Divergence,
              formatv("{0} warps must run this op together, but {1} runs it "
                      "{2} and another {3}",
                      op.count, nameWarp(warp),
                      count(warp.convergences[op.resource], "time"),
                      count(static_cast<int64_t>(most), "time")))
            .help("branch only on values that are the same in those warps");
    }
  }
}
