//===- Replay.h - A trace on a cluster's multiprocessors ------------------===//
//
// Events run in the order of their times. A warp runs ahead of that order
// through its steps, until one needs a scheduler or has to wait.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_LIB_ANALYSIS_COST_REPLAY_H
#define CAKE_LIB_ANALYSIS_COST_REPLAY_H

#include "MemorySystem.h"
#include "Pipes.h"

#include <deque>
#include <queue>

namespace cake::cost {

constexpr size_t kMostSpans = 20'000;
constexpr uint32_t kNobody = UINT32_MAX;

struct LatchState {
  uint32_t signals = 0, firstWaiter = kNobody;
  /// When those who wait see the last signal so far.
  double opens = 0;
};

/// The place of one resident cluster.
struct Slot {
  size_t run = 0;
  unsigned live = 0;
  double end = 0;
  std::vector<LatchState> latches;
};

struct Warp {
  const std::vector<timed::Step> *steps = nullptr;
  uint32_t slot = 0, rank = 0, scheduler = 0, nextWaiter = kNobody;
  /// The team that it is the first warp of, while that is recorded.
  uint32_t team = kNobody;
  bool widened = false;
  /// How many steps it would take if its trace were complete.
  double allSteps = 1;

  size_t next = 0, workBegin = 0;
  /// When its last step ended, and before when its work cannot.
  double time = 0, passesEnd = 0;

  /// When each product and each group of copies is over.
  std::vector<double> productEnds, asyncEnds, readEnds, writeEnds;
  double asyncEnd = 0, readEnd = 0, writeEnd = 0;
  MemorySystem::Answer box;
  double boxBytes = 0;
  /// By action: when its last two loads are over.
  std::vector<std::array<double, 2>> loads;
  /// The releases that a later wait for a product has to cover.
  bool defers = false;
  llvm::SmallVector<uint32_t, 2> deferred;
};

struct Product {
  uint32_t action;
  double start, end;
};

struct Scheduler {
  Pipes pipes;
  /// The first is running.
  std::deque<Product> products;
  double next = INFINITY;
};

class Replay {
public:
  explicit Replay(const ReplaySetup &setup);
  Replayed run();

private:
  void startRun(uint32_t slot, double time);
  void resume(uint32_t index);
  /// Returns false if the warp has to wait. Otherwise moves its time on.
  bool take(uint32_t index, const timed::Step &step);
  void startWork(uint32_t index);
  void endWork(uint32_t index);
  void queueProduct(Warp &warp, uint32_t action);
  void startProduct(Scheduler &scheduler);
  double getStarvation(const Warp &warp, double time, double cycles) const;
  void access(Warp &warp, const timed::Step &step);
  void signal(Warp &warp, uint32_t latch, double time, bool isCopy = false);
  bool wait(uint32_t index, const timed::Step &step);
  void releaseDeferred(Warp &warp);
  void exit(Warp &warp);
  double getWeight(const Warp &warp) const;
  /// Whether the change makes this wait one group later.
  unsigned getLag(uint32_t action) const {
    return change.type == Change::Type::Lag && change.target == action ? 1 : 0;
  }
  void record(const Warp &warp, uint32_t action, double start, double end);
  void addSpan(const Warp &warp, uint32_t action, double start, double end,
               bool async) {
    if (setup.records && warp.team != kNobody && end > start &&
        result.spans.size() < kMostSpans)
      result.spans.push_back({async, warp.team, action, start, end});
  }
  void wake(uint32_t warp, double time) { events.emplace(time, warp); }

  const ReplaySetup &setup;
  const Calibration &card;
  const Change &change;
  const timed::Listing &listing;
  const timed::Trace &trace;
  MemorySystem memory;
  Replayed result;

  std::vector<Slot> slots;
  std::vector<Warp> warps;
  std::vector<Scheduler> schedulers;
  /// By multiprocessor: the path to shared memory and L1.
  std::vector<Queue> accessPaths;
  /// By action: when its code has come from memory, or 0.
  std::vector<double> fetched;
  using Event = std::pair<double, uint32_t>;
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events;
  size_t runs = 0;
  double now = 0;
};

} // namespace cake::cost

#endif // CAKE_LIB_ANALYSIS_COST_REPLAY_H
