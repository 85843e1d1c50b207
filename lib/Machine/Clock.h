//===- Clock.h - What threads know to have happened -----------------------===//
//
// Each warp counts its own time, which goes up whenever it passes knowledge on.
// A clock is a vector of such times for the warps of one cluster. Where only
// some lanes of a warp are known, it has a partial entry besides, so order is
// per thread at the price of a vector per warp.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_LIB_MACHINE_CLOCK_H
#define CAKE_LIB_MACHINE_CLOCK_H

#include "Value.h"
#include "llvm/ADT/SmallVector.h"

#include <vector>

namespace cake::machine {

/// Starts at 1.
using Time = int32_t;

/// What is known of a warp's steps up to some time.
enum class Plane : uint8_t {
  /// They have been run.
  Done,
  /// Their writes can be seen.
  Visible,
  /// A proxy fence for that space followed them.
  FencedShared,
  FencedGlobal,
};

class Clock {
public:
  Clock() = default;
  Clock(unsigned warps, unsigned mbarriers)
      : warps(warps), times(kPlanes * warps + mbarriers) {}

  /// The lanes of `warp` whose steps up to `time` are known.
  Lanes getKnown(Plane plane, unsigned warp, Time time) const {
    unsigned at = getIndex(plane, warp);
    if (times[at] >= time)
      return kAllLanes;
    Lanes lanes = 0;
    for (const Partial &partial : partials)
      if (partial.index == at && partial.time >= time)
        lanes |= partial.lanes;
    return lanes;
  }
  void learn(Plane plane, unsigned warp, Lanes lanes, Time time) {
    learn({getIndex(plane, warp), lanes, time});
  }

  /// How many phases of an mbarrier are known to have completed.
  int32_t getPhases(unsigned mbarrier) const {
    return times[kPlanes * warps + mbarrier];
  }
  void setPhases(unsigned mbarrier, int32_t phases) {
    times[kPlanes * warps + mbarrier] = phases;
  }

  /// How many of a counter's first signals are known, and how many of them a
  /// proxy fence for global memory has followed.
  struct Heard {
    uint32_t counter;
    int32_t signals, fenced;
  };
  Heard getHeard(uint32_t counter) const;
  void hear(Heard entry);
  void joinHeard(const Clock &other);

  /// Learns all that `other` knows; what is visible, and the signals, only if
  /// `withWrites`.
  void join(const Clock &other, bool withWrites = true);
  /// All that is done becomes fenced in `plane`.
  void fence(Plane plane);

private:
  static constexpr unsigned kPlanes = 4;
  struct Partial {
    unsigned index;
    Lanes lanes;
    Time time;
  };

  /// `Visible` comes first, so that a join can leave it out.
  unsigned getIndex(Plane plane, unsigned warp) const {
    constexpr unsigned kOrder[] = {1, 0, 2, 3};
    return kOrder[static_cast<unsigned>(plane)] * warps + warp;
  }
  void learn(Partial entry);

  unsigned warps = 0;
  std::vector<Time> times;
  llvm::SmallVector<Partial, 2> partials;
  /// In the order of the counters.
  llvm::SmallVector<Heard, 0> heard;
};

/// What the lanes of one warp know. Lanes that know the same share a clock.
class Knowledge {
public:
  struct View {
    Lanes lanes;
    Clock clock;
  };

  Knowledge(unsigned warp, Lanes live, const Clock &empty)
      : warp(warp), views{{live, empty}} {}

  Time now() const { return time; }
  /// The time up to which each lane knows the steps of the others.
  Time getSynced() const { return synced; }
  llvm::ArrayRef<View> getViews() const { return {views.data(), used}; }

  /// Notes that `lanes` did something to memory now.
  void touch(Lanes lanes) { touched |= lanes; }
  /// Adds to `into` what `lanes` know and have done.
  void release(Lanes lanes, Clock &into, bool withWrites = true);
  void acquire(Lanes lanes, const Clock &from);
  /// Every lane learns what the others know and have done.
  void syncLanes();
  void fence(Lanes lanes, Plane plane);

private:
  /// Makes each view lie either inside `lanes` or outside.
  void split(Lanes lanes);
  /// Lanes that did nothing since the last sync add nothing to know.
  Lanes widen(Lanes lanes) const {
    return (touched & ~lanes) == 0 ? kAllLanes : lanes;
  }

  unsigned warp;
  Time time = 1, synced = 0;
  Lanes touched = 0;
  /// Those beyond `used` only keep their storage.
  std::vector<View> views;
  size_t used = 1;
};

} // namespace cake::machine

#endif // CAKE_LIB_MACHINE_CLOCK_H
