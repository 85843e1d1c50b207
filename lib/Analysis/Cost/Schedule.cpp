//===- Schedule.cpp - The time that a warp takes for a stretch ------------===//
//
// Each operation goes into the first cycle in which its inputs, the scheduler
// and its pipe are free. That is the best order that the assembler could find.
//
//===----------------------------------------------------------------------===//

#include "Model.h"

using namespace cake;
using namespace cake::cost;
using timed::Operation;
using timed::Unit;

/// A loop's counter and its comparison are operations of their own, which
/// `branch_cycles` includes.
constexpr double kLoopOperations = 2;

/// Of a pipe, what a running `wgmma` can take.
constexpr double kMostShare = 0.95;

namespace {
/// The turns of a pipe that takes one instruction every `period` cycles.
class Turns {
public:
  explicit Turns(double period) : period(period) {}

  /// Takes the first free turn that has not ended by `time`.
  double take(double time) {
    auto turn = static_cast<size_t>(std::min(time / period, kMostTurns));
    size_t free = turn;
    while (free < next.size() && next[free] != 0)
      free = next[free];
    next.resize(std::max(next.size(), free + 1));
    while (turn != free)
      turn = std::exchange(next[turn], free + 1);
    next[free] = free + 1;
    return std::max(time, double(free) * period);
  }

private:
  static constexpr double kMostTurns = 1 << 20;

  double period;
  /// For a turn that is taken, a later one to try; otherwise 0.
  std::vector<size_t> next;
};

struct UnitCost {
  /// The cycles that it holds its pipe, and until its result can be used.
  double cycles, latency;
  std::optional<Limit> pipe;
};

class Scheduler {
public:
  Scheduler(const Model &model, const Change &change)
      : model(model), card(model.card), change(change),
        ready(model.listing.numValues) {}

  Stretch schedule(const Action &work);

private:
  UnitCost getCost(Unit unit) const;
  /// The cycles that an access holds the path to shared memory and L1.
  double getPassCycles(const Operation &operation) const;
  bool reachesPeers(const Operation &operation) const {
    return operation.unit == Unit::Shared &&
           model.listing.actions[operation.access].far;
  }

  const Model &model;
  const Calibration &card;
  const Change &change;
  /// By value, as if the stretches ran one after the other and never waited.
  std::vector<double> ready;
  double clock = 0;
};
} // namespace

UnitCost Scheduler::getCost(Unit unit) const {
  switch (unit) {
  case Unit::Fma:
    return {card.fmaCycles, card.aluLatencyCycles, Limit::Fma};
  case Unit::Imad:
    return {card.imadCycles, card.aluLatencyCycles, Limit::Fma};
  case Unit::Alu:
    return {card.aluCycles, card.aluLatencyCycles, Limit::Alu};
  case Unit::Pack:
    return {card.packCycles, card.aluLatencyCycles, Limit::Alu};
  case Unit::Mufu:
    return {card.mufuCycles, card.mufuLatencyCycles, Limit::Mufu};
  case Unit::Convert:
    return {card.convertCycles, card.mufuLatencyCycles, Limit::Mufu};
  case Unit::Mma:
    return {card.mmaCycles, card.mmaLatencyCycles, Limit::Tensor};
  case Unit::Shuffle:
    return {card.shuffleCycles, card.shuffleLatencyCycles, {}};
  case Unit::Shared:
    return {0, card.sharedLatencyCycles, {}};
  case Unit::Scalar:
    return {0, card.aluLatencyCycles, {}};
  default:
    return {0, 0, {}};
  }
}

double Scheduler::getPassCycles(const Operation &operation) const {
  const timed::Footprint &footprint = model.trace.footprints[operation.access];
  bool ideal =
      change.type == (operation.unit == Unit::Shared ? Change::Type::Spread
                                                     : Change::Type::Coalesce);
  double passes = footprint.samples == 0
                      ? double(model.listing.actions[operation.access].bytes) /
                            timed::kWavefrontBytes
                      : footprint.mean(ideal ? footprint.idealWavefronts
                                             : footprint.wavefronts);
  // The bytes of a `cp.async` pass once, as they are stored.
  if (model.listing.actions[operation.access].kind == Kind::AsyncLoad)
    passes = std::max(passes - footprint.mean(footprint.idealWavefronts), 0.0);
  // A peer's memory lies beyond the multiprocessor's narrow way out.
  return passes * timed::kWavefrontBytes /
         (reachesPeers(operation) ? card.smWriteBytesPerCycle
                                  : card.sharedBytesPerCycle);
}

Stretch Scheduler::schedule(const Action &work) {
  Stretch stretch;
  Turns issue(1);
  std::map<unsigned, Turns> pipes;
  double accessesEnd = 0;
  for (const Operation &operation :
       llvm::ArrayRef(model.listing.operations)
           .slice(work.begin, work.end - work.begin)) {
    double time = 0;
    for (uint32_t value : operation.inputs)
      time = std::max(time, ready[value] - clock);
    UnitCost cost = getCost(operation.unit);
    if (operation.unit == Unit::Branch) {
      time = std::max(time,
                      stretch.cycles + card.branchCycles - kLoopOperations - 1);
    } else if (operation.unit == Unit::Control) {
      time = std::max(time, stretch.cycles);
    } else if (operation.access >= 0) {
      // Accesses may alias, so they keep their order.
      double passes = getPassCycles(operation);
      time = std::max(time, accessesEnd);
      // One warp alone gets half the rate.
      accessesEnd =
          time + std::max({passes, card.accessCycles,
                           std::min(2 * passes, 2 * card.accessCycles)});
      stretch.shared += passes;
      if (reachesPeers(operation))
        cost.latency = card.l2LatencyCycles;
      cost.latency += std::max(passes - 1, 0.0);
    } else if (cost.cycles != 0) {
      // Units of one pipe and one rate compete for the same turns.
      unsigned key =
          (cost.pipe ? indexOf(*cost.pipe) : kPipes) +
          (kPipes + 1) * static_cast<unsigned>(std::lround(cost.cycles));
      time = pipes.try_emplace(key, cost.pipe ? cost.cycles : card.accessCycles)
                 .first->second.take(time);
      if (operation.unit == Unit::Imad)
        cost.cycles = card.fmaCycles;
      (cost.pipe ? stretch.pipes[indexOf(*cost.pipe)] : stretch.shared) +=
          cost.cycles;
    }
    if (operation.unit != Unit::None) {
      // An `mma` holds the register file as a `wgmma` does.
      double turns = operation.unit == Unit::Mma
                         ? std::max(card.mmaCycles * card.wgmmaIssueShare, 1.0)
                         : operation.turns;
      time = issue.take(time);
      for (unsigned turn = 2; turn <= turns; ++turn)
        issue.take(time);
      stretch.pipes[indexOf(Limit::Issue)] += turns - (operation.turns - 1);
      stretch.pipes[kBanks] += turns;
      stretch.cycles = std::max(stretch.cycles, time + 1);
    }
    for (uint32_t value : operation.outputs)
      ready[value] = clock + time + cost.latency;
  }
  stretch.cycles = std::max(stretch.cycles, *llvm::max_element(stretch.pipes));
  clock += stretch.cycles;
  return stretch;
}

static Stretch timeProduct(const Calibration &card, const Action &product) {
  Stretch stretch;
  double operands = product.bytes / card.sharedBytesPerCycle;
  double sums = product.columns * card.wgmmaColumnCycles;
  stretch.cycles =
      product.count * std::max({sums, operands, card.wgmmaMinCycles});
  stretch.pipes[indexOf(Limit::Tensor)] = stretch.cycles;
  // The accumulators pass through the register file, which others then lack.
  double summing = product.count * sums;
  stretch.pipes[indexOf(Limit::Issue)] =
      summing * std::min(card.wgmmaIssueShare, kMostShare);
  stretch.pipes[indexOf(Limit::Mufu)] =
      summing * std::min(card.wgmmaMufuShare, kMostShare);
  stretch.shared = product.count * operands / kWarpgroupWarps;
  return stretch;
}

/// The report does not say where the spills are. Each stretch gets a share by
/// its length, and more in a loop, where values are read again and again. Each
/// moves one register, and every other one is a load that is needed at once.
static void addSpills(const Model &model, std::vector<Stretch> &stretches) {
  constexpr unsigned kIssue = indexOf(Limit::Issue), kRegisterBytes = 4;
  constexpr double kLoopWeight = 4;
  auto getWeight = [](const Action &action) {
    return (action.end - action.begin) * (action.inLoop ? kLoopWeight : 1);
  };
  double all = 0;
  for (const Action &action : model.listing.actions)
    all += getWeight(action);
  for (auto [stretch, action] : llvm::zip(stretches, model.listing.actions)) {
    double spills =
        getWeight(action) / all * model.assembly.spillBytes / kRegisterBytes;
    stretch.pipes[kIssue] += spills;
    stretch.cycles += spills * model.card.l1LatencyCycles / 2;
    stretch.shared +=
        spills * timed::kWavefrontBytes / model.card.sharedBytesPerCycle;
  }
}

std::vector<Stretch> cost::schedule(const Model &model, const Change &change) {
  Scheduler scheduler(model, change);
  std::vector<Stretch> stretches;
  for (const Action &action : model.listing.actions)
    stretches.push_back(action.kind == Kind::Work ? scheduler.schedule(action)
                        : action.kind == Kind::Product
                            ? timeProduct(model.card, action)
                            : Stretch());
  if (model.assembly.spillBytes != 0 && change.type != Change::Type::Unspill)
    addSpills(model, stretches);
  return stretches;
}
