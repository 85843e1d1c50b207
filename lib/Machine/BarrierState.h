//===- BarrierState.h - What barriers remember of their phases ------------===//

#ifndef CAKE_LIB_MACHINE_BARRIERSTATE_H
#define CAKE_LIB_MACHINE_BARRIERSTATE_H

#include "InFlight.h"

namespace cake::machine {

/// A step that a warp took on a barrier.
struct Event {
  uint32_t instruction = 0;
  /// 0 for a step that never was.
  Time time = 0;
  unsigned warp = 0;
  /// Several lanes took it, each in its own time.
  bool byLanes = false;
};

struct Mbarrier {
  struct Phase {
    llvm::SmallVector<Event, 8> arrivals;
    int64_t arrived = 0, expected = 0, delivered = 0;
    /// The last copy that counts on it.
    Event copy;
    /// An arrival is a commit, which comes some time after it is issued.
    bool deferred = false;
  };

  /// 0 until it is initialised.
  int64_t count = 0;
  Event initialisation;
  unsigned initialisingLane = 0;
  /// The phases whose arrivals and copies have all been issued.
  int32_t completed = 0;
  Phase open, last, beforeLast;
  /// The announcements of bytes that no arrival is yet known to follow.
  llvm::SmallVector<Event, 2> announcements;
  /// The multicast boxes of the open phase, and who issued them.
  llvm::SmallVector<std::pair<const Warp *, Box>, 0> shares;
  /// The waits that have passed on the last phase.
  llvm::SmallVector<Event, 8> waits;
  /// The phase of each copy whose bytes have yet to land.
  llvm::SmallVector<int32_t, 4> landing;
  /// What the open phase has gathered, and what the last one hands over. The
  /// far clocks hold the writes of other CTAs, for waits of cluster scope.
  Clock gathered, published, farGathered, farPublished;
  bool hasFar = false;
  /// A release of this CTA's warps with no wait since their last, and that one.
  std::optional<std::pair<Event, Event>> repeatedRelease;
  /// The last copy of any phase, and the phases that complete with it.
  Event lastCopy;
  int32_t lastCopyPhases = 0;
};

/// A named barrier, or the cluster's.
struct RoundBarrier {
  uint32_t round = 0;
  llvm::SmallVector<Event, 0> arrivals, lastArrivals;
  Clock gathered, published;
};

} // namespace cake::machine

#endif // CAKE_LIB_MACHINE_BARRIERSTATE_H
