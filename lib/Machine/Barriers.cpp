//===- Barriers.cpp - Named barriers, the cluster's barrier and fences ----===//

#include "Report.h"

#include "llvm/ADT/STLExtras.h"

using namespace cake;
using namespace cake::machine;

static void join(Warp &warp, RoundBarrier &barrier) {
  if (barrier.round == 0 && barrier.arrivals.empty())
    barrier.gathered = warp.cluster.makeClock();
  barrier.arrivals.push_back(warp.makeEvent());
  warp.knowledge.release(warp.live, barrier.gathered);
}

static void endRound(Cluster &cluster, RoundBarrier &barrier) {
  ++barrier.round;
  barrier.published = barrier.gathered;
  barrier.lastArrivals.swap(barrier.arrivals);
  barrier.arrivals.clear();
  cluster.wake(&barrier);
}

/// A warp belongs to one round in every interleaving only if it comes after
/// all of the round before.
static void checkRound(Warp &warp, const Instruction &op, unsigned id) {
  const Code &code = warp.run.code;
  const RoundBarrier &barrier = warp.cta.named[id];
  for (const Event &other : barrier.arrivals) {
    const Instruction &otherOp = code.instructions[other.instruction];
    const Warp &party = warp.cluster.warps[other.warp];
    if (other.warp == warp.index)
      Fault(warp, op, Rule::BarrierOverrun,
            formatv("{0} can come to {1} twice in one round", nameRole(warp),
                    nameBarrier(code, id)))
          .note(other.instruction, "it first arrives here")
          .resource(getBarrierName(code, id))
          .help("wait for the other party on every path before arriving again");
    else if (otherOp.count != op.count)
      Fault(warp, op, Rule::IncompletePhase,
            formatv("{0} counts {1} threads at {2}, but {3} counts {4}",
                    nameRole(warp), op.count, nameBarrier(code, id),
                    nameRole(party), otherOp.count))
          .note(other.instruction, nameRole(party) + " comes here")
          .resource(getBarrierName(code, id));
    else if (&otherOp != &op &&
             ((op.variant | otherOp.variant) & kAligned) != 0)
      Fault(warp, op, Rule::Divergence,
            formatv("{0} and {1} meet at {2} from different places, but its "
                    "aligned form needs the same one",
                    nameWarp(warp), nameWarp(party), nameBarrier(code, id)))
          .note(other.instruction, nameWarp(party) + " comes here")
          .resource(getBarrierName(code, id))
          .help("let all warps reach the same barrier, or declare a named one");
    else
      continue;
    return;
  }
  for (const Event &other : barrier.lastArrivals) {
    if (warp.knows(warp.live, other))
      continue;
    Fault(warp, op, Rule::BarrierOverrun,
          formatv("{0} can come to {1} a round early", nameRole(warp),
                  nameBarrier(code, id)))
        .note(other.instruction,
              formatv("nothing orders it after {0} has come here",
                      nameWarp(warp.cluster.warps[other.warp])))
        .resource(getBarrierName(code, id))
        .help("wait for the other party on every path before arriving again");
    return;
  }
}

void machine::executeBarrier(Warp &warp, const Instruction &op) {
  if (!requireKnown(warp, op, op.operands[0], "the choice of a barrier"))
    return;
  LaneBits ids = warp.getBits(op.operands[0]);
  bool uniform = true;
  for (unsigned lane : EachLane{ids.stride != 0 ? warp.active : 0})
    uniform &= ids[lane] == ids[0];
  if (!uniform || ids[0] < 0 || ids[0] >= kNamedBarriers) {
    Fault(warp, op, uniform ? Rule::OutOfBounds : Rule::Divergence,
          uniform
              ? formatv("{0} uses named barrier {1}, but a CTA has {2}",
                        nameRole(warp), ids[0], kNamedBarriers)
                    .str()
              : "the lanes of " + nameRole(warp) + " name different barriers");
    return warp.run.stop();
  }
  RoundBarrier &barrier = warp.cta.named[ids[0]];
  if (!std::exchange(warp.resumed, false)) {
    warp.converged = warp.knowledge.now();
    checkRound(warp, op, ids[0]);
    warp.round = barrier.round;
    join(warp, barrier);
    if (barrier.arrivals.size() * kWarpSize >= static_cast<size_t>(op.count))
      endRound(warp.cluster, barrier);
  }
  if ((op.variant & kArriveOnly) == 0) {
    if (barrier.round == warp.round)
      return warp.suspend(Warp::Status::Blocked, &barrier);
    warp.knowledge.syncLanes();
    warp.knowledge.acquire(warp.live, barrier.published);
  }
  warp.run.offerTurn(warp);
}

void machine::executeWarpSync(Warp &warp, const Instruction &) {
  warp.knowledge.syncLanes();
}

/// Warps that have exited count as having arrived.
static void advanceCluster(Cluster &cluster) {
  RoundBarrier &barrier = cluster.barrier;
  if (!barrier.arrivals.empty() &&
      llvm::all_of(cluster.warps, [&](const Warp &warp) {
        return warp.status == Warp::Status::Exited ||
               warp.clusterArrivals > barrier.round;
      }))
    endRound(cluster, barrier);
}

void machine::executeClusterArrive(Warp &warp, const Instruction &op) {
  if (warp.clusterArrivals != warp.clusterWaits) {
    Fault(warp, op, Rule::BarrierOverrun,
          nameRole(warp) +
              " arrives at the cluster's barrier twice without a wait")
        .help("wait for the cluster between two arrivals");
    return warp.run.stop();
  }
  ++warp.clusterArrivals;
  join(warp, warp.cluster.barrier);
  advanceCluster(warp.cluster);
  warp.run.offerTurn(warp);
}

void machine::executeClusterWait(Warp &warp, const Instruction &) {
  RoundBarrier &barrier = warp.cluster.barrier;
  warp.resumed = false;
  if (barrier.round <= warp.clusterWaits)
    return warp.suspend(Warp::Status::Blocked, &barrier);
  ++warp.clusterWaits;
  warp.knowledge.acquire(warp.live, barrier.published);
}

void machine::exitClusterBarrier(Warp &warp) { advanceCluster(warp.cluster); }

void machine::executeFenceProxy(Warp &warp, const Instruction &op) {
  if ((warp.maybe & warp.active) != 0)
    giveUp(warp, op, "whether this proxy fence runs depends on unknown data");
  warp.knowledge.fence(warp.active, op.variant != 0 ? Plane::FencedGlobal
                                                    : Plane::FencedShared);
}
