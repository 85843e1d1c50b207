//===- Mbarriers.cpp - Phases of arrivals and bytes -----------------------===//
//
// One run stands for all only if each step on an mbarrier belongs to the same
// phase in all of them. So each arrival and each copy must follow the end of
// the phase before, each announcement of bytes must precede an arrival, and a
// wait for phase k must follow the end of phase k - 1 and precede that of k
// + 1.
//
// Bytes are counted when their copy is issued. A phase ends for its waiters
// when they have also landed.
//
//===----------------------------------------------------------------------===//

#include "Report.h"

#include "llvm/ADT/STLExtras.h"

using namespace cake;
using namespace cake::machine;

bool Warp::knows(Lanes lanes, const Event &event) const {
  return (event.warp == index && (!event.byLanes || event.time < converged)) ||
         llvm::all_of(knowledge.getViews(), [&](const Knowledge::View &view) {
           return (view.lanes & lanes) == 0 ||
                  view.clock.getKnown(Plane::Done, event.warp, event.time) != 0;
         });
}

Time Warp::getLastStageWait(unsigned mbarrier) const {
  const std::vector<MbarrierName> &names = run.code.mbarriers;
  Time last = 0;
  for (unsigned n = 0; n < names.size(); ++n)
    if (n != mbarrier && names[n].index == names[mbarrier].index &&
        names[n].name == names[mbarrier].name)
      last = std::max(last, lastWaits[n].time);
  return last;
}

/// Calls `visit(lanes, first, second)` for each set of active lanes that agree
/// on the first two operands of `op`. Without a second, it is the CTA's rank.
template <typename Visit>
static void forEachGroup(Warp &warp, const Instruction &op, Visit visit) {
  int64_t rank = warp.cta.rank;
  LaneBits first = warp.getBits(op.operands[0]);
  LaneBits second =
      op.numOperands > 1 ? warp.getBits(op.operands[1]) : LaneBits{&rank, 0};
  for (Lanes rest = warp.active, lanes; rest != 0; rest &= ~lanes) {
    unsigned lead = firstLane(lanes = rest);
    for (unsigned lane :
         EachLane{(first.stride | second.stride) != 0 ? rest : 0})
      if (first[lane] != first[lead] || second[lane] != second[lead])
        lanes &= ~laneBit(lane);
    visit(lanes, first[lead], second[lead]);
  }
}

static bool requireOperands(Warp &warp, const Instruction &op) {
  return llvm::all_of(
      llvm::ArrayRef(op.operands, op.numOperands), [&](Register reg) {
        return requireKnown(warp, op, reg, "the choice of a barrier");
      });
}

static std::optional<unsigned> locate(Warp &warp, const Instruction &op,
                                      int64_t rank, int64_t address) {
  Run &run = warp.run;
  const std::vector<MbarrierName> &names = run.code.mbarriers;
  auto found = llvm::partition_point(
      names, [&](const MbarrierName &name) { return name.address < address; });
  if (rank < 0 || rank >= run.clusterCtas)
    Fault(warp, op, Rule::OutOfBounds,
          formatv("{0} signals CTA {1}, but the cluster has {2}",
                  nameRole(warp), rank, count(run.clusterCtas, "CTA")));
  else if (found == names.end() || found->address != address)
    Fault(warp, op, Rule::OutOfBounds,
          formatv("{0} uses address {1} as a barrier, but no barrier is there",
                  nameRole(warp), address));
  else
    return rank * names.size() + (found - names.begin());
  run.stop();
  return std::nullopt;
}

static bool seesInitialisation(const Warp &warp, Lanes lanes,
                               const Mbarrier &barrier) {
  const Event &event = barrier.initialisation;
  Lanes lane = laneBit(barrier.initialisingLane);
  return barrier.count != 0 &&
         llvm::all_of(warp.knowledge.getViews(),
                      [&](const Knowledge::View &view) {
                        Lanes others = view.lanes & lanes &
                                       ~(event.warp == warp.index ? lane : 0);
                        return others == 0 ||
                               (view.clock.getKnown(Plane::Visible, event.warp,
                                                    event.time) &
                                lane) != 0;
                      });
}

std::optional<unsigned> machine::findMbarrier(Warp &warp, const Instruction &op,
                                              Lanes lanes, int64_t rank,
                                              int64_t address) {
  std::optional<unsigned> position = locate(warp, op, rank, address);
  if (!position)
    return std::nullopt;
  const Mbarrier &barrier = warp.cluster.mbarriers[*position];
  if (seesInitialisation(warp, lanes, barrier))
    return position;
  {
    Fault fault(warp, op, Rule::UninitializedBarrier,
                formatv("{0} can use {1} before it is initialised",
                        nameRole(warp), nameMbarrier(warp, *position)));
    fault.mbarrier(*position).help(
        rank == warp.cta.rank
            ? "put a CTA barrier after the initialisation"
            : "put a cluster barrier after the initialisation");
    if (barrier.count != 0)
      fault.note(barrier.initialisation.instruction, "it is initialised here");
  }
  if (barrier.count != 0)
    return position;
  warp.run.stop();
  return std::nullopt;
}

void machine::executeMbarrierInit(Warp &warp, const Instruction &op) {
  if (!requireOperands(warp, op))
    return;
  forEachGroup(warp, op, [&](Lanes lanes, int64_t address, int64_t rank) {
    std::optional<unsigned> position = locate(warp, op, rank, address);
    if (!position)
      return;
    Mbarrier &barrier = warp.cluster.mbarriers[*position];
    if (barrier.count != 0) {
      giveUp(warp, op, nameMbarrier(warp, *position) + " is initialised twice");
      return warp.run.stop();
    }
    barrier.count = op.count;
    barrier.initialisation = warp.makeEvent();
    barrier.initialisingLane = firstLane(lanes);
    barrier.gathered = barrier.published = warp.cluster.makeClock();
    warp.knowledge.touch(lanes);
  });
}

//===----------------------------------------------------------------------===//
// Phases
//===----------------------------------------------------------------------===//

/// Whether `lanes` know that so many phases have ended: from a wait, or because
/// they know of every arrival and no copy was counted.
static bool knowsPhases(const Warp &warp, Lanes lanes, unsigned position,
                        int32_t phases) {
  const Mbarrier &barrier = warp.cluster.mbarriers[position];
  if (llvm::all_of(warp.knowledge.getViews(), [&](const Knowledge::View &view) {
        return (view.lanes & lanes) == 0 ||
               view.clock.getPhases(position) >= phases;
      }))
    return true;
  const Mbarrier::Phase *phase = phases == barrier.completed ? &barrier.last
                                 : phases == barrier.completed - 1
                                     ? &barrier.beforeLast
                                     : nullptr;
  return phase && phase->delivered == 0 && !phase->deferred &&
         llvm::all_of(phase->arrivals, [&](const Event &arrival) {
           return warp.knows(lanes, arrival);
         });
}

bool machine::reportRepeatedRelease(const Cluster &cluster, unsigned position) {
  const std::vector<MbarrierName> &names = cluster.run.code.mbarriers;
  for (size_t n = 0; n < cluster.mbarriers.size(); ++n) {
    const MbarrierName &slot = names[n % names.size()];
    const auto &releases = cluster.mbarriers[n].repeatedRelease;
    if (!releases || slot.name != names[position % names.size()].name)
      continue;
    const Warp &warp = cluster.warps[releases->first.warp];

    Fault(warp, releases->first.instruction, Rule::BarrierOverrun,
          formatv("{0} releases stage {1} of `{2}` twice for one wait",
                  nameRole(warp), slot.index, slot.name))
        .note(releases->second.instruction, "it is first released here")
        .mbarrier(n)
        .help("release each slot exactly once");
    return true;
  }
  return false;
}

/// `what` joins the open phase, and must not be able to join the one before.
static void checkPhase(Warp &warp, const Instruction &op, Lanes lanes,
                       unsigned position, const char *what) {
  const Mbarrier &barrier = warp.cluster.mbarriers[position];
  if (knowsPhases(warp, lanes, position, barrier.completed) ||
      reportRepeatedRelease(warp.cluster, position))
    return;
  const auto *unseen =
      llvm::find_if(barrier.last.arrivals,
                    [&](const Event &e) { return !warp.knows(lanes, e); });
  Fault fault(
      warp, op, Rule::BarrierOverrun,
      formatv("{0} of {1} on {2} can count in phase {3} or in phase {4}", what,
              nameRole(warp), nameMbarrier(warp, position),
              barrier.completed - 1, barrier.completed));
  if (unseen != barrier.last.arrivals.end())
    fault.note(unseen->instruction,
               formatv("nothing orders it after this arrival of {0}",
                       nameWarp(warp.cluster.warps[unseen->warp])));
  else if (barrier.last.deferred)
    fault.note(barrier.last.arrivals.back().instruction,
               "nothing orders it after the products that this phase awaits");
  else
    fault.note(barrier.last.copy.instruction,
               "nothing orders it after the bytes of this copy");
  fault.mbarrier(position).help(
      "wait until the earlier phase has been consumed before signalling again");
}

static void reportUnheldBytes(Warp &warp, unsigned position,
                              const Event &event) {
  const Warp &announcer = warp.cluster.warps[event.warp];
  const Mbarrier &barrier = warp.cluster.mbarriers[position];
  Fault(announcer, event.instruction, Rule::BarrierOverrun,
        formatv("phase {0} of {1} can end before {2} announces these bytes",
                barrier.completed, nameMbarrier(announcer, position),
                nameRole(announcer)))
      .note(barrier.open.arrivals.back().instruction,
            "the phase gets its last arrival here")
      .mbarrier(position)
      .help("start the copy before the arrival of the warp that issues it");
}

static void reportLapped(const Warp &waiter, uint32_t wait, unsigned position,
                         int64_t phase, const Event &arrival) {
  if (reportRepeatedRelease(waiter.cluster, position))
    return;
  Fault(waiter, wait, Rule::BarrierOverrun,
        formatv("{0} can miss phase {1} of {2}: the next phase can end before "
                "it looks",
                nameWarp(waiter), phase, nameMbarrier(waiter, position)))
      .note(arrival.instruction,
            formatv("{0} can end the next phase here",
                    nameRole(waiter.cluster.warps[arrival.warp])))
      .mbarrier(position)
      .help("let every warp that waits also signal back before the barrier is "
            "used again");
}

/// Ends the open phase if nothing is missing.
static void advance(Warp &warp, unsigned position) {
  Cluster &cluster = warp.cluster;
  Mbarrier &barrier = cluster.mbarriers[position];
  Mbarrier::Phase &open = barrier.open;
  if (open.arrived < barrier.count)
    return;
  for (const Event &event : barrier.announcements)
    reportUnheldBytes(warp, position, event);
  barrier.announcements.clear();
  if (open.delivered > open.expected)
    Fault(cluster.warps[open.copy.warp], open.copy.instruction,
          Rule::IncompletePhase,
          formatv("phase {0} of {1} expects {2}, but its copies deliver {3}",
                  barrier.completed,
                  nameMbarrier(cluster.warps[open.copy.warp], position),
                  count(open.expected, "byte"), open.delivered))
        .note(open.arrivals.back().instruction,
              "the phase gets its last arrival here")
        .mbarrier(position)
        .help("start every copy of a phase before its last arrival; a box "
              "counts in full, also outside the tensor");
  if (open.delivered != open.expected)
    return;

  for (const Event &wait : barrier.waits)
    if (barrier.gathered.getKnown(Plane::Done, wait.warp, wait.time) == 0)
      reportLapped(cluster.warps[wait.warp], wait.instruction, position,
                   barrier.completed - 1, open.arrivals.back());
  barrier.waits.clear();
  barrier.shares.clear();
  barrier.gathered.setPhases(position, ++barrier.completed);
  barrier.published = barrier.gathered;
  if (barrier.hasFar)
    barrier.farPublished = barrier.farGathered;
  barrier.beforeLast = barrier.last;
  barrier.last = open;
  open.arrivals.clear();
  open.arrived = open.expected = open.delivered = 0;
  open.deferred = false;
  cluster.wake(&barrier);
}

void machine::executeMbarrierExpect(Warp &warp, const Instruction &op) {
  if (!requireOperands(warp, op))
    return;
  forEachGroup(warp, op, [&](Lanes lanes, int64_t address, int64_t rank) {
    std::optional<unsigned> position =
        findMbarrier(warp, op, lanes, rank, address);
    if (!position)
      return;
    checkPhase(warp, op, lanes, *position, "a copy");
    Mbarrier &barrier = warp.cluster.mbarriers[*position];
    barrier.open.expected += int64_t(op.count) * llvm::popcount(lanes);
    if (barrier.open.expected > kMaxMbarrierCount)
      Fault(warp, op, Rule::IncompletePhase,
            formatv("a phase of {0} can count {1} bytes, but gets {2}",
                    nameMbarrier(warp, *position), kMaxMbarrierCount,
                    barrier.open.expected))
          .mbarrier(*position);
    barrier.announcements.push_back(warp.makeEvent());
    advance(warp, *position);
  });
}

/// A signal to a CTA that has gone is lost, or faults.
static void checkPresent(Warp &warp, const Instruction &op, unsigned position) {
  const Cta &target =
      warp.cluster.ctas[position / warp.run.code.mbarriers.size()];
  if (target.liveWarps == 0)
    Fault(warp, op, Rule::InFlightAtExit,
          formatv("{0} signals {1}, but that CTA can have exited",
                  nameRole(warp), nameMbarrier(warp, position)))
        .mbarrier(position)
        .help("drain the pipeline, or end the kernel with a cluster barrier");
}

int32_t machine::countBytes(Warp &warp, const Instruction &op, unsigned lane,
                            unsigned position, uint32_t bytes) {
  Mbarrier &barrier = warp.cluster.mbarriers[position];
  checkPresent(warp, op, position);
  checkPhase(warp, op, laneBit(lane), position, "a copy");
  int32_t phase = barrier.completed;
  barrier.open.delivered += bytes;
  barrier.open.copy = barrier.lastCopy = warp.makeEvent();
  barrier.lastCopyPhases = phase + 1;
  barrier.landing.push_back(phase);
  // The bytes come after the issue, but publish none of the thread's writes.
  warp.knowledge.release(laneBit(lane), barrier.gathered, /*withWrites=*/false);
  advance(warp, position);
  return phase;
}

void machine::landBytes(Cluster &cluster, unsigned position, int32_t phase) {
  Mbarrier &barrier = cluster.mbarriers[position];
  barrier.landing.erase(llvm::find(barrier.landing, phase));
  if (phase < barrier.completed)
    cluster.wake(&barrier);
}

/// `local` is the position of the slot's empty barrier in a CTA.
static void noteRelease(Warp &warp, unsigned local) {
  Event &last = warp.lastReleases[local];
  Time wait = warp.getLastStageWait(local);
  auto &repeated =
      warp.cluster.mbarriers[warp.cta.rank * warp.lastReleases.size() + local]
          .repeatedRelease;
  if (wait != 0 && wait <= last.time && !repeated)
    repeated = {warp.makeEvent(), last};
  last = warp.makeEvent();
}

void machine::arrive(Warp &warp, const Instruction &op, Lanes lanes,
                     unsigned position) {
  Run &run = warp.run;
  Mbarrier &barrier = warp.cluster.mbarriers[position];
  size_t perCta = run.code.mbarriers.size();
  Cta &target = warp.cluster.ctas[position / perCta];
  bool remote = &target != &warp.cta;
  bool commits = op.opcode == Opcode::Tcgen05Commit;
  // One release can be an arrival in each CTA. All who see one know the first.
  if (run.code.places[op.place].releases && !(commits && remote) &&
      hasLane(lanes, firstLane(warp.active)))
    noteRelease(warp, position % perCta);
  checkPresent(warp, op, position);
  checkPhase(warp, op, lanes, position, "an arrival");
  int64_t arrived = barrier.open.arrived + llvm::popcount(lanes);
  if (arrived > barrier.count)
    Fault(warp, op, Rule::BarrierOverrun,
          formatv("phase {0} of {1} takes {2}, but gets {3}", barrier.completed,
                  nameMbarrier(warp, position), count(barrier.count, "arrival"),
                  arrived))
        .mbarrier(position)
        .help("arrive once for each party and phase");
  barrier.open.arrived = arrived;
  Event event = warp.makeEvent();
  event.byLanes = !llvm::has_single_bit(lanes);
  barrier.open.arrivals.push_back(event);
  llvm::erase_if(barrier.announcements,
                 [&](const Event &other) { return warp.knows(lanes, other); });

  warp.knowledge.release(lanes, barrier.gathered,
                         /*withWrites=*/!remote && !commits);
  if (remote)
    target.visits[warp.index] = {event, position};
  if (commits) {
    barrier.open.deferred = true;
    barrier.gathered.setPhases(warp.cluster.getRetirement(warp.index),
                               event.time);
    return advance(warp, position);
  }
  if (remote && op.variant != 0) {
    if (!std::exchange(barrier.hasFar, true))
      barrier.farGathered = barrier.farPublished = warp.cluster.makeClock();
    warp.knowledge.release(lanes, barrier.farGathered);
  } else if (remote && run.isFirstAssumption(warp.here())) {
    run.assume(
        "remote-release",
        "an arrival of CTA scope in another CTA orders the earlier reads "
        "of shared memory",
        op.place);
  }
  advance(warp, position);
}

void machine::executeMbarrierArrive(Warp &warp, const Instruction &op) {
  if (!requireOperands(warp, op))
    return;
  forEachGroup(warp, op, [&](Lanes lanes, int64_t address, int64_t rank) {
    if (std::optional<unsigned> position =
            findMbarrier(warp, op, lanes, rank, address))
      arrive(warp, op, lanes, *position);
  });
  warp.run.offerTurn(warp);
}

//===----------------------------------------------------------------------===//
// Waits
//===----------------------------------------------------------------------===//

static void checkEntry(Warp &warp, const Instruction &op, Lanes lanes,
                       unsigned position, int64_t phase) {
  const Mbarrier &barrier = warp.cluster.mbarriers[position];
  if (phase < -1)
    Fault(warp, op, Rule::BarrierOverrun,
          formatv("{0} waits for phase {1} of {2}, which no barrier has",
                  nameRole(warp), phase, nameMbarrier(warp, position)))
        .mbarrier(position);
  else if (phase >= barrier.completed - 1 &&
           !knowsPhases(warp, lanes, position, static_cast<int32_t>(phase)))
    Fault(warp, op, Rule::EarlyWait,
          formatv("{0} waits for phase {1} of {2} before phase {3} is known to "
                  "have ended, so the wait can pass at once",
                  nameRole(warp), phase, nameMbarrier(warp, position),
                  phase - 1))
        .mbarrier(position)
        .help("the hardware sees only a phase's parity: wait for every phase, "
              "or order this wait after one that did");
}

/// As the hardware does, this looks only at the parity.
static bool canPass(const Mbarrier &barrier, int64_t phase) {
  int32_t ended = barrier.completed;
  for (int32_t landing : barrier.landing)
    ended = std::min(ended, landing);
  return (ended - phase) % 2 != 0;
}

void machine::executeMbarrierWait(Warp &warp, const Instruction &op) {
  bool resumed = std::exchange(warp.resumed, false);
  if (!requireOperands(warp, op))
    return;
  Run &run = warp.run;
  struct Wait {
    Lanes lanes;
    unsigned position;
  };
  llvm::SmallVector<Wait, 2> waits;
  const Mbarrier *blocker = nullptr;
  forEachGroup(warp, op, [&](Lanes lanes, int64_t address, int64_t phase) {
    std::optional<unsigned> position =
        findMbarrier(warp, op, lanes, warp.cta.rank, address);
    if (!position)
      return;
    const Mbarrier &barrier = warp.cluster.mbarriers[*position];
    if (!resumed)
      checkEntry(warp, op, lanes, *position, phase);
    if (barrier.completed > 0 && phase < barrier.completed - 1)
      reportLapped(warp, warp.here(), *position, phase,
                   barrier.last.arrivals.back());
    if (!canPass(barrier, phase))
      blocker = &barrier;
    waits.push_back({lanes, *position});
  });
  if (blocker)
    return warp.suspend(Warp::Status::Blocked, blocker);
  for (auto [lanes, position] : waits) {
    Mbarrier &barrier = warp.cluster.mbarriers[position];
    landSignalledCopies(warp.cluster, position);
    warp.knowledge.acquire(lanes, barrier.published);
    if (barrier.hasFar && op.variant != 0)
      warp.knowledge.acquire(lanes, barrier.farPublished);
    Event &last = warp.lastWaits[position % run.code.mbarriers.size()];
    if (last.time == 0 && !llvm::has_single_bit(lanes) &&
        run.isFirstAssumption(warp.here()))
      run.assume("warp-order",
                 "the steps of a warp on mbarriers take effect in program "
                 "order, whichever of its lanes take them",
                 op.place);
    last = warp.makeEvent();
    barrier.waits.push_back(last);
  }
}

void machine::exitMbarriers(Cluster &cluster, Cta &cta) {
  size_t perCta = cluster.run.code.mbarriers.size();
  for (const auto &[arrival, position] : cta.visits) {
    const Warp &visitor = cluster.warps[arrival.warp];
    if (cta.exits.getKnown(Plane::Done, arrival.warp, arrival.time) == 0)
      Fault(visitor, arrival.instruction, Rule::InFlightAtExit,
            formatv("{0} signals {1}, but that CTA can have exited",
                    nameRole(visitor), nameMbarrier(visitor, position)))
          .mbarrier(position)
          .help("drain the pipeline, or end the kernel with a cluster barrier");
  }
  for (unsigned n = cta.rank * perCta; n < (cta.rank + 1) * perCta; ++n) {
    const Mbarrier &barrier = cluster.mbarriers[n];
    const Warp &issuer = cluster.warps[barrier.lastCopy.warp];
    if (cta.exits.getPhases(n) < barrier.lastCopyPhases)
      Fault(issuer, barrier.lastCopy.instruction, Rule::InFlightAtExit,
            formatv("a CTA can exit while this load still writes its shared "
                    "memory: nothing waits for phase {0} of {1}",
                    barrier.lastCopyPhases - 1, nameMbarrier(issuer, n)))
          .mbarrier(n)
          .help("wait for every load, or issue none that nobody consumes");
  }
}
