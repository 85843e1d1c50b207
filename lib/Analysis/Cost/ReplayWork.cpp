//===- ReplayWork.cpp - Stretches and products on the schedulers ----------===//

#include "Replay.h"

using namespace cake;
using namespace cake::cost;
using timed::Step;

void Replay::startWork(uint32_t index) {
  Warp &warp = warps[index];
  Stretch sum;
  double fetch = warp.time;
  const std::vector<Step> &steps = *warp.steps;
  for (warp.workBegin = warp.next;
       warp.next < steps.size() && steps[warp.next].kind == Kind::Work;
       ++warp.next) {
    uint32_t action = steps[warp.next].action;
    const Stretch &stretch = setup.stretches[action];
    sum.cycles += stretch.cycles;
    sum.shared += stretch.shared;
    for (auto [total, cycles] : llvm::zip(sum.pipes, stretch.pipes))
      total += cycles;
    if (fetched[action] == 0)
      fetched[action] = fetch + stretch.pipes[indexOf(Limit::Issue)] *
                                    card.coldFetchNs * setup.ghz;
    fetch = std::max(fetch, fetched[action]);
  }
  if (warp.widened) {
    // More warps hide each other's latency, or spread over more schedulers.
    bool spreads = listing.teams[change.target].warps < kSchedulers;
    for (double &cycles : sum.pipes)
      cycles /= spreads ? 2 : 1;
    sum.cycles = std::max(sum.cycles / 2, *llvm::max_element(sum.pipes));
  }
  warp.passesEnd = fetch;
  if (sum.shared != 0) {
    Queue &path = accessPaths[warp.rank];
    double lost =
        getStarvation(warp, std::max(path.free, warp.time), sum.shared);
    warp.passesEnd =
        std::max({fetch, path.serve(warp.time, sum.shared + lost)});
    // A stretch needs its first access before it can go on.
    sum.cycles += getStarvation(warp, warp.time, 1);
  }
  sum.cycles = std::max(sum.cycles + warp.time - now, 1.0);
  Scheduler &scheduler = schedulers[warp.scheduler];
  scheduler.pipes.start(now, index, /*isProduct=*/false, sum);
  scheduler.next = scheduler.pipes.share();
}

void Replay::endWork(uint32_t index) {
  Warp &warp = warps[index];
  double end = std::max({now, warp.passesEnd, warp.time});
  if (warp.team != kNobody) {
    auto steps = llvm::ArrayRef(*warp.steps)
                     .slice(warp.workBegin, warp.next - warp.workBegin);
    auto getCycles = [&](const Step &step) {
      const Stretch &stretch = setup.stretches[step.action];
      return std::max({stretch.cycles, stretch.shared, 1e-3});
    };
    double all = 0, time = warp.time;
    for (const Step &step : steps)
      all += getCycles(step);
    for (const Step &step : steps) {
      double start = time;
      time += (end - warp.time) * getCycles(step) / all;
      record(warp, step.action, start, time);
    }
  }
  warp.time = end;
  resume(index);
}

/// Nothing slows a product, so its end is known as soon as it is queued.
void Replay::queueProduct(Warp &warp, uint32_t action) {
  Scheduler &scheduler = schedulers[warp.scheduler];
  std::deque<Product> &products = scheduler.products;
  unsigned count = listing.actions[action].count;
  double start = products.empty() ? now : products.back().end;
  products.push_back({action, start, start + setup.stretches[action].cycles});
  addSpan(warp, action, start, products.back().end, /*async=*/true);
  if (products.size() == 1)
    startProduct(scheduler);
  // The calibration's loop has a branch in each trip.
  double latency = std::max(card.wgmmaLatencyCycles - card.branchCycles, 0.0);
  warp.productEnds.push_back(products.back().end + warp.time - now +
                             latency *
                                 (setup.model.assembly.serialized ? count : 1));

  // The warp goes on when its last instruction has found room in the queue.
  double room = card.wgmmaQueueLength;
  for (const Product &product : llvm::reverse(products)) {
    double length = listing.actions[product.action].count;
    if (length > room) {
      warp.time =
          std::max(warp.time,
                   product.end - (product.end - product.start) * room / length);
      break;
    }
    room -= length;
  }
}

void Replay::startProduct(Scheduler &scheduler) {
  const Product &product = scheduler.products.front();
  scheduler.pipes.start(now, kNobody, /*isProduct=*/true,
                        setup.stretches[product.action]);
  scheduler.next = scheduler.pipes.share();
}

/// Ordinary accesses get what the running product, and those in the tensor
/// core's queue, leave of shared memory. The rest have yet to be issued.
double Replay::getStarvation(const Warp &warp, double time,
                             double cycles) const {
  double lost = 0, room = card.wgmmaQueueLength, start = time;
  for (const Product &product : schedulers[warp.scheduler].products) {
    if (room <= 0)
      break;
    if (product.start > start)
      room -= listing.actions[product.action].count;
    const Stretch &stretch = setup.stretches[product.action];
    double use = stretch.shared * kWarpgroupWarps / stretch.cycles;
    double span =
        std::min(product.end - time, cycles / std::max(1 - use, 1e-6));
    if (span <= 0)
      continue;
    lost += span * use;
    cycles -= span * (1 - use);
    time += span;
  }
  return lost;
}
