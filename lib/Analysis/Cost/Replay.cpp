//===- Replay.cpp - The steps of warps, and the order of events -----------===//

#include "Replay.h"

using namespace cake;
using namespace cake::cost;
using timed::kNoLatch;
using timed::Latch;
using timed::Step;

/// How many cycles a warp may be ahead when it takes a step.
constexpr double kMostAhead = 32;

Replay::Replay(const ReplaySetup &setup)
    : setup(setup), card(setup.model.card), change(setup.change),
      listing(setup.model.listing), trace(setup.model.trace), memory(setup),
      slots(std::min<size_t>(setup.occupancy, setup.weights.size())),
      schedulers(size_t(kSchedulers) * setup.model.getClusterCtas()),
      accessPaths(setup.model.getClusterCtas()),
      fetched(listing.actions.size()) {
  const std::vector<std::vector<double>> &counts = setup.model.survey.counts;
  size_t ctaWarps = counts.size();
  for (size_t slot = 0; slot < slots.size(); ++slot)
    for (auto [n, steps] : llvm::enumerate(trace.warps)) {
      Warp &warp = warps.emplace_back();
      unsigned local = n % ctaWarps;
      warp.steps = &steps;
      warp.slot = slot;
      warp.rank = n / ctaWarps;
      warp.scheduler =
          warp.rank * kSchedulers + (slot * ctaWarps + local) % kSchedulers;
      warp.loads.resize(listing.actions.size());
      warp.allSteps = double(steps.size());
      double counted = 0;
      for (double count : counts[local])
        counted += count;
      if (!trace.exited[n])
        warp.allSteps = std::max(warp.allSteps, counted);
      for (auto [index, team] : llvm::enumerate(listing.teams)) {
        if (slot == 0 && n == team.first)
          warp.team = index;
        warp.widened |= change.type == Change::Type::Widen &&
                        team.role == listing.teams[change.target].role &&
                        local - team.first < team.warps;
      }
    }
  std::vector<double> zeros(listing.actions.size());
  result.teams.assign(
      listing.teams.size(),
      {zeros, zeros, zeros, std::vector<uint32_t>(zeros.size(), kNoLatch)});
  result.ends.resize(setup.weights.size());
}

void Replay::record(const Warp &warp, uint32_t action, double start,
                    double end) {
  if (warp.team == kNobody)
    return;
  TeamRecord &team = result.teams[warp.team];
  if (team.visits[action] == 0)
    team.firstCycles[action] = end - start;
  team.cycles[action] += end - start;
  team.end = end;
  addSpan(warp, action, start, end, /*async=*/false);
  // A wait for a barrier and a copy each take several steps.
  Kind kind = (*warp.steps)[warp.next - 1].kind;
  if (kind == listing.actions[action].kind)
    ++team.visits[action];
}

void Replay::startRun(uint32_t slot, double time) {
  if (runs == setup.weights.size())
    return;
  // The CTAs of the whole device are started one after the other.
  double earlier = double(runs) * setup.weights.front() + setup.weights[runs];
  time = std::max(time, (earlier * setup.model.getClusterCtas() - 1) *
                            card.ctaDispatchNs * setup.ghz);
  slots[slot].run = runs++;
  slots[slot].live = trace.warps.size();
  slots[slot].latches.assign(trace.latches.size(), {});
  for (size_t n = 0; n < trace.warps.size(); ++n) {
    size_t index = slot * trace.warps.size() + n;
    Warp &warp = warps[index];
    warp.next = 0;
    warp.time = time;
    for (std::vector<double> *ends :
         {&warp.productEnds, &warp.asyncEnds, &warp.readEnds, &warp.writeEnds})
      ends->clear();
    wake(index, time);
  }
}

void Replay::exit(Warp &warp) {
  releaseDeferred(warp);
  warp.team = kNobody;
  Slot &slot = slots[warp.slot];
  slot.end = std::max(slot.end, warp.time);
  if (--slot.live != 0)
    return;
  result.ends[slot.run] = slot.end;
  startRun(warp.slot, slot.end + setup.model.getTurnaround());
}

double Replay::getWeight(const Warp &warp) const {
  double weight = setup.weights[slots[warp.slot].run];
  if (setup.shares.empty())
    return weight;
  double progress = std::min(double(warp.next - 1) / warp.allSteps, 1.0);
  auto going = setup.shares.end() - llvm::lower_bound(setup.shares, progress);
  return std::max(weight * double(going) / double(setup.shares.size()), 1.0);
}

//===----------------------------------------------------------------------===//
// Barriers
//===----------------------------------------------------------------------===//

void Replay::signal(Warp &warp, uint32_t latch, double time, bool isCopy) {
  const Latch &fixed = trace.latches[latch];
  double latency = card.clusterBarrierCycles;
  if (fixed.kind == Latch::Kind::Named)
    latency = card.barrierCycles +
              card.barrierWarpCycles *
                  (std::max(fixed.signals, kSchedulers) - kSchedulers);
  else if (fixed.kind == Latch::Kind::Mbarrier)
    latency = isCopy || fixed.rank == warp.rank ? card.mbarrierReadyCycles
              : listing.actions[(*warp.steps)[warp.next - 1].action].far
                  ? card.remoteMbarrierCycles
                  : card.l2LatencyCycles;
  LatchState &state = slots[warp.slot].latches[latch];
  state.opens = std::max(state.opens, time + latency);
  if (++state.signals != fixed.signals || !fixed.complete)
    return;
  for (uint32_t waiter = std::exchange(state.firstWaiter, kNobody);
       waiter != kNobody; waiter = warps[waiter].nextWaiter)
    wake(waiter, std::max(state.opens, now));
}

void Replay::releaseDeferred(Warp &warp) {
  for (uint32_t latch : warp.deferred)
    signal(warp, latch, warp.time);
  warp.deferred.clear();
}

bool Replay::wait(uint32_t index, const Step &step) {
  Warp &warp = warps[index];
  uint32_t latch = step.value;
  bool isMbarrier =
      latch == kNoLatch || trace.latches[latch].kind == Latch::Kind::Mbarrier;
  if (warp.team != kNobody && latch != kNoLatch)
    result.teams[warp.team].latches[step.action] = latch;
  if (change.type == Change::Type::Stages && isMbarrier && latch != kNoLatch &&
      trace.latches[latch].ring == change.target)
    for (unsigned n = 0; n < change.stages && latch != kNoLatch; ++n)
      latch = trace.latches[latch].previous;
  double opens = 0;
  if (latch != kNoLatch) {
    LatchState &state = slots[warp.slot].latches[latch];
    if (state.signals != trace.latches[latch].signals ||
        !trace.latches[latch].complete) {
      warp.nextWaiter = std::exchange(state.firstWaiter, index);
      return false;
    }
    opens = state.opens;
  }
  warp.defers = false;
  warp.time =
      std::max(warp.time + (isMbarrier ? card.mbarrierReadyCycles : 0), opens);
  return true;
}

//===----------------------------------------------------------------------===//
// Steps
//===----------------------------------------------------------------------===//

void Replay::access(Warp &warp, const Step &step) {
  const Route &route = setup.traffic.routes[step.action];
  bool held = route.common && slots[warp.slot].run != 0;
  MemorySystem::Request request = {warp.time, step.action,
                                   held ? 0 : step.value * route.scale,
                                   getWeight(warp), warp.rank};
  if (step.kind == Kind::Store) {
    // A warp goes on while its stores are on their way.
    warp.time =
        std::max(warp.time, memory.write(request) - card.l2LatencyCycles);
  } else if (step.kind == Kind::Load || step.kind == Kind::AsyncLoad) {
    double end = memory.deliver(memory.read(request), request.bytes, warp.rank);
    if (step.kind == Kind::AsyncLoad)
      warp.asyncEnd = std::max(warp.asyncEnd, end);
    warp.loads[step.action] = {end, warp.loads[step.action][0]};
  } else {
    MemorySystem::Answer issued =
        memory.issueBox(warp.time, step.action, warp.rank);
    request.time = issued.first;
    warp.time += card.tmaIssueCycles;
    if (step.kind == Kind::BulkStore) {
      double taken = std::max(memory.write(request), issued.last);
      warp.readEnd = std::max(issued.last + card.tmaStoreCycles -
                                  card.tmaIssueCycles - card.branchCycles,
                              taken - card.l2LatencyCycles);
      warp.writeEnd = std::max(taken, warp.readEnd);
      return addSpan(warp, step.action, request.time, warp.writeEnd, true);
    }
    // The calibration's trip includes a ring's two hand-offs.
    double unit = std::max(card.tmaLatencyCycles - card.l2LatencyCycles -
                               2 * card.mbarrierCycles,
                           0.0);
    warp.box = memory.read(request);
    warp.box.last =
        std::max(warp.box.last, warp.box.first + unit + issued.last -
                                    issued.first - card.tmaIssueCycles);
    warp.box.first += unit;
    warp.boxBytes = request.bytes;
  }
}

/// When all but the last `pending` groups are over.
static double getGroupEnd(const std::vector<double> &ends, size_t pending) {
  return ends.size() > pending ? ends[ends.size() - pending - 1] : 0;
}

bool Replay::take(uint32_t index, const Step &step) {
  Warp &warp = warps[index];
  const Action &action = listing.actions[step.action];
  unsigned lag = getLag(step.action);
  double until = 0;
  switch (step.kind) {
  case Kind::Wait:
    return wait(index, step);
  case Kind::Signal:
    if (warp.defers && trace.latches[step.value].kind == Latch::Kind::Mbarrier)
      warp.deferred.push_back(step.value);
    else
      signal(warp, step.value, warp.time);
    break;
  case Kind::AsyncSignal:
    signal(warp, step.value, std::max(warp.time, warp.asyncEnd));
    break;
  case Kind::Land: {
    unsigned rank = trace.latches[step.value].rank;
    double end =
        std::max(memory.deliver(warp.box, warp.boxBytes, rank), warp.box.last);

    if (rank == warp.rank)
      addSpan(warp, step.action, warp.time, end, /*async=*/true);
    signal(warp, step.value, end, /*isCopy=*/true);
    break;
  }
  case Kind::Await:
    for (uint32_t load : action.loads)
      until = std::max(until, warp.loads[load][lag]);
    if (warp.widened)
      until = (warp.time + until) / 2;
    break;
  case Kind::AsyncCommit:
    warp.asyncEnds.push_back(warp.asyncEnd);
    break;
  case Kind::AsyncWait:
    until = getGroupEnd(warp.asyncEnds, action.count + lag);
    break;
  case Kind::BulkCommit:
    warp.readEnds.push_back(warp.readEnd);
    warp.writeEnds.push_back(warp.writeEnd);
    break;
  case Kind::BulkWait:
    until = getGroupEnd(action.sourceOnly ? warp.readEnds : warp.writeEnds,
                        action.count + lag);
    break;
  case Kind::Product:
    queueProduct(warp, step.action);
    break;
  case Kind::ProductWait: {
    size_t pending = setup.model.assembly.serialized ? 0 : action.count + lag;
    warp.time = std::max(warp.time, getGroupEnd(warp.productEnds, pending));
    releaseDeferred(warp);
    warp.defers = lag != 0;
    break;
  }
  case Kind::Counter:
    until = warp.time + card.atomicLatencyCycles;
    break;
  case Kind::Fence:
    until = warp.time + card.fenceCycles;
    break;
  default:
    access(warp, step);
  }
  warp.time = std::max(warp.time, until);
  return true;
}

void Replay::resume(uint32_t index) {
  Warp &warp = warps[index];
  while (warp.next < warp.steps->size()) {
    if (warp.time > now + kMostAhead)
      return wake(index, warp.time);
    const Step &step = (*warp.steps)[warp.next];
    if (step.kind == Kind::Work)
      return startWork(index);
    double start = warp.time;
    ++warp.next;
    if (!take(index, step)) {
      --warp.next;
      return;
    }
    record(warp, step.action, start, warp.time);
  }
  result.end = std::max(result.end, warp.time);
  if (trace.exited[index % trace.warps.size()])
    exit(warp);
}

Replayed Replay::run() {
  for (uint32_t slot = 0; slot < slots.size(); ++slot)
    startRun(slot, 0);
  llvm::SmallVector<Pipes::Job, 4> ended;
  for (;;) {
    auto scheduler = llvm::min_element(
        schedulers,
        [](const Scheduler &a, const Scheduler &b) { return a.next < b.next; });
    if (!events.empty() && events.top().first <= scheduler->next) {
      auto [time, warp] = events.top();
      events.pop();
      now = std::max(now, time);
      resume(warp);
      continue;
    }
    if (std::isinf(scheduler->next))
      break;
    now = std::max(now, scheduler->next);
    ended.clear();
    scheduler->pipes.finish(now, ended);
    scheduler->next = scheduler->pipes.share();
    for (const Pipes::Job &job : ended) {
      if (!job.isProduct)
        continue;
      scheduler->products.pop_front();
      if (!scheduler->products.empty())
        startProduct(*scheduler);
    }
    for (const Pipes::Job &job : ended)
      if (!job.isProduct)
        endWork(job.warp);
  }
  result.finished = llvm::all_of(warps, [&](const Warp &warp) {
    // A cut trace ends in waits for what it does not hold.
    return warp.next == warp.steps->size() ||
           (!trace.complete && 2 * warp.next + 2 >= warp.steps->size());
  });
  result.end = std::max(result.end, memory.getEnd());
  return std::move(result);
}

Replayed cost::replay(const ReplaySetup &setup) { return Replay(setup).run(); }
