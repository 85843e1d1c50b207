//===- Stall.cpp - Explaining why no warp can go on -----------------------===//

#include "Report.h"

#include "llvm/ADT/STLExtras.h"

using namespace cake;
using namespace cake::machine;

static const Instruction &getBlockedOp(const Warp &warp) {
  return warp.run.code.instructions[warp.next];
}

static unsigned getMbarrier(const Warp &warp) {
  return static_cast<const Mbarrier *>(warp.blockedOn) -
         warp.cluster.mbarriers.data();
}

static unsigned getNamedId(const Warp &warp) {
  return static_cast<const RoundBarrier *>(warp.blockedOn) -
         warp.cta.named.data();
}

static std::string describeWait(const Warp &warp) {
  const Instruction &op = getBlockedOp(warp);
  switch (op.opcode) {
  case Opcode::MbarrierWait: {
    const Mbarrier &barrier = warp.cluster.mbarriers[getMbarrier(warp)];
    std::string text =
        formatv("for phase {0} of {1}, which has {2} of {3}", barrier.completed,
                nameMbarrier(warp, getMbarrier(warp)), barrier.open.arrived,
                count(barrier.count, "arrival"));
    if (barrier.open.expected != barrier.open.delivered)
      text += formatv(" and {0} of {1}", barrier.open.delivered,
                      count(barrier.open.expected, "byte"));
    return text;
  }
  case Opcode::Barrier:
    return formatv("at {0}, which has {1} of {2} threads",
                   nameBarrier(warp.run.code, getNamedId(warp)),
                   warp.cta.named[getNamedId(warp)].arrivals.size() * kWarpSize,
                   op.count);
  case Opcode::CounterWait:
    return describeCounterWait(warp);
  case Opcode::SetRegisters:
    return formatv("to grow from {0} registers to {1}, but only {2} more are "
                   "free for one warp",
                   warp.registerBudget, op.count, warp.cta.freeRegisters);
  default:
    return warp.clusterArrivals == warp.clusterWaits
               ? "at the cluster's barrier, without having arrived"
               : "at the cluster's barrier";
  }
}

/// How likely the wait of `warp` is to be the cause, and not a consequence.
static int getSuspicion(const Warp &warp) {
  switch (getBlockedOp(warp).opcode) {
  case Opcode::SetRegisters:
  case Opcode::CounterWait:
    return 6;
  case Opcode::MbarrierWait: {
    const Mbarrier &barrier = warp.cluster.mbarriers[getMbarrier(warp)];
    if (barrier.open.arrived >= barrier.count)
      return 5;
    if (barrier.open.arrived > 0 || barrier.open.delivered > 0)
      return 4;
    // A full ring is a consumer's fault, and starves the consumer in turn.
    const auto &names = warp.run.code.mbarriers;
    return names[getMbarrier(warp) % names.size()].part == "empty" ? 3 : 2;
  }
  case Opcode::Barrier:
    return getNamedId(warp) == 0 ? 1 : 2;
  default:
    return warp.clusterArrivals == warp.clusterWaits ? 5 : 0;
  }
}

/// One note for each place where other warps stand, and for each role that has
/// gone.
static void noteOthers(Fault &fault, const Warp &culprit) {
  const Code &code = culprit.run.code;
  llvm::SmallDenseSet<std::pair<const Role *, uint32_t>> seen;
  seen.insert({culprit.role, culprit.next});
  for (bool ownCta : {true, false}) {
    for (const Warp &warp : culprit.cluster.warps) {
      if ((&warp.cta == &culprit.cta) != ownCta ||
          !seen.insert({warp.role, warp.next}).second)
        continue;
      std::string name = warp.role == culprit.role
                             ? nameWarp(warp)
                             : nameRole(warp) + nameCta(warp.cta, culprit);
      if (warp.status == Warp::Status::Blocked)
        fault.note(warp.next, name + " waits here " + describeWait(warp));
      else if (warp.status == Warp::Status::Exited)
        fault.note(code.instructions.size() - 1, name + " has already exited");
    }
  }
}

void machine::reportStall(Cluster &cluster) {
  const Warp *culprit = nullptr;
  for (const Warp &warp : cluster.warps) {
    if (warp.status == Warp::Status::Spinning) {
      Fault(warp, warp.frames.back().test, Rule::EndlessLoop,
            nameRole(warp) + " never leaves this loop: it polls memory that "
                             "nothing is left to change")
          .help("wait on a barrier instead; CTAs may not be resident together");
      return;
    }
    if (warp.status == Warp::Status::Blocked &&
        (!culprit || getSuspicion(warp) > getSuspicion(*culprit)))
      culprit = &warp;
  }
  if (!culprit)
    return;

  const Instruction &op = getBlockedOp(*culprit);
  bool onMbarrier = op.opcode == Opcode::MbarrierWait;
  Rule rule = op.opcode == Opcode::SetRegisters ? Rule::RegisterBudget
              : onMbarrier && getSuspicion(*culprit) == 5
                  ? Rule::IncompletePhase
                  : Rule::Deadlock;
  Fault fault(*culprit, op, rule,
              nameRole(*culprit) + " waits forever " + describeWait(*culprit));
  if (onMbarrier)
    fault.mbarrier(getMbarrier(*culprit));
  else if (op.opcode == Opcode::Barrier)
    fault.resource(getBarrierName(cluster.run.code, getNamedId(*culprit)));
  if (rule == Rule::RegisterBudget) {
    fault.help("the budgets of all warpgroups must sum to no more than the "
               "registers that the CTA starts with");
    return;
  }
  noteOthers(fault, *culprit);
  if (op.opcode == Opcode::CounterWait) {
    fault.resource(getCounterName(cluster.run, op.resource));
    if (uint64_t unstarted = cluster.run.countUnstarted()) {
      fault
          .note(culprit->next,
                formatv("{0} of the grid may not start until this one has "
                        "exited",
                        count(unstarted, cluster.run.clusterCtas > 1
                                             ? "other cluster"
                                             : "other CTA")))
          .help("wait only for work with an earlier ticket, or make the kernel "
                "`cooperative`");
      return;
    }
  }
  fault.help(
      rule == Rule::IncompletePhase
          ? "issue a copy for all the bytes that are announced, in every "
            "CTA that a multicast needs"
          : "give every wait its signal on every path, and let all "
            "parties make the same number of trips");
}
