//===- Counters.h - What clusters learn from each other's signals ---------===//
//
// Clocks describe one cluster. Of the others a thread knows only how many
// signals of each counter have come, and each signal keeps its sender's clock.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_LIB_MACHINE_COUNTERS_H
#define CAKE_LIB_MACHINE_COUNTERS_H

#include "Clock.h"
#include "llvm/ADT/STLFunctionalExtras.h"

#include <map>

namespace cake::machine {

/// The end of the launches before this one counts as the one signal of this
/// counter.
constexpr uint32_t kEarlierLaunches = 0;

/// One thread's signal.
struct Signal {
  uint32_t instruction, cluster;
  unsigned warp, lane;
  Time time;
  /// What the thread knew and had done.
  Clock clock;
  /// The signals, of all counters, that come with those up to this one.
  Clock heard;
  /// How many of the counter's first signals it is ordered after.
  int32_t follows;
};

/// One element of a declared array.
struct Counter {
  /// Its number in clocks.
  uint32_t id;
  unsigned argument;
  int64_t index;
  std::vector<Signal> signals;
  /// The most that a wait has passed on, and that wait.
  int32_t waited = 0;
  uint32_t waiter = 0;
  /// The least that a blocked warp waits for.
  int64_t awaited = INT64_MAX;
};

/// A cluster that has signalled.
struct Sender {
  /// Its signals, as positions in their counters.
  std::vector<std::pair<const Counter *, int32_t>> sent;
  /// Its `Cluster::completions`, which are `kept` here once it has ended.
  const std::vector<Time> *completions = nullptr;
  std::vector<Time> kept;
};

struct Counters {
  /// Calls `visit` with the clock of each signal of `cluster` that `clock`
  /// knows of, and with whether a proxy fence has followed it. Stops, and
  /// returns true, once `visit` does.
  bool anyHeard(const Clock &clock, uint32_t cluster,
                llvm::function_ref<bool(const Clock &, bool)> visit) const;

  /// By argument and index.
  std::map<std::pair<unsigned, int64_t>, Counter> all;
  /// By the cluster's serial number.
  std::map<uint32_t, Sender> senders;
};

} // namespace cake::machine

#endif // CAKE_LIB_MACHINE_COUNTERS_H
