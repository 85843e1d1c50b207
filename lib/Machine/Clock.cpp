//===- Clock.cpp - What threads know to have happened ---------------------===//

#include "Clock.h"

#include "llvm/ADT/STLExtras.h"

using namespace cake::machine;

static void raise(Time *__restrict to, const Time *__restrict from,
                  size_t count) {
  for (size_t n = 0; n < count; ++n)
    to[n] = std::max(to[n], from[n]);
}

void Clock::learn(Partial entry) {
  if (times[entry.index] >= entry.time)
    return;
  if (entry.lanes == kAllLanes)
    times[entry.index] = entry.time;
  // Each lane is in at most one partial entry for an index: its latest.
  for (Partial &partial : partials) {
    if (partial.index != entry.index)
      continue;
    if (partial.time <= entry.time) {
      if (partial.time == entry.time)
        entry.lanes |= partial.lanes;
      partial.lanes &= ~entry.lanes;
    } else if (entry.lanes != kAllLanes) {
      entry.lanes &= ~partial.lanes;
    }
  }
  if (entry.lanes != 0)
    partials.push_back(entry);
  llvm::erase_if(partials, [&](const Partial &partial) {
    return partial.lanes == 0 || partial.time <= times[partial.index];
  });
}

static bool precedes(const Clock::Heard &entry, uint32_t counter) {
  return entry.counter < counter;
}

Clock::Heard Clock::getHeard(uint32_t counter) const {
  const Heard *at = llvm::lower_bound(heard, counter, precedes);
  return at != heard.end() && at->counter == counter ? *at
                                                     : Heard{counter, 0, 0};
}

void Clock::hear(Heard entry) {
  Heard *at = llvm::lower_bound(heard, entry.counter, precedes);
  if (at == heard.end() || at->counter != entry.counter)
    at = heard.insert(at, entry);
  at->signals = std::max(at->signals, entry.signals);
  at->fenced = std::max(at->fenced, entry.fenced);
}

void Clock::joinHeard(const Clock &other) {
  for (Heard entry : other.heard)
    hear(entry);
}

void Clock::join(const Clock &other, bool withWrites) {
  if (withWrites)
    joinHeard(other);
  unsigned begin = withWrites ? 0 : warps;
  raise(times.data() + begin, other.times.data() + begin, times.size() - begin);
  llvm::erase_if(partials, [&](const Partial &partial) {
    return partial.time <= times[partial.index];
  });
  for (const Partial &partial : other.partials)
    if (partial.index >= begin)
      learn(partial);
}

void Clock::fence(Plane plane) {
  if (plane == Plane::FencedGlobal)
    for (Heard &entry : heard)
      entry.fenced = entry.signals;
  unsigned done = getIndex(Plane::Done, 0), fenced = getIndex(plane, 0);
  raise(times.data() + fenced, times.data() + done, warps);
  for (const Partial &partial : llvm::to_vector<8>(partials))
    if (partial.index >= done && partial.index < done + warps)
      learn({partial.index - done + fenced, partial.lanes, partial.time});
}

void Knowledge::split(Lanes lanes) {
  for (size_t n = 0, count = used; n < count; ++n) {
    Lanes inside = views[n].lanes & lanes;
    if (inside == 0 || inside == views[n].lanes)
      continue;
    if (used == views.size())
      views.emplace_back();
    views[n].lanes &= ~inside;
    views[used].lanes = inside;
    views[used++].clock = views[n].clock;
  }
}

void Knowledge::release(Lanes lanes, Clock &into, bool withWrites) {
  for (const View &view : getViews())
    if ((view.lanes & lanes) != 0)
      into.join(view.clock, withWrites);
  into.learn(Plane::Done, warp, widen(lanes), time);
  if (withWrites)
    into.learn(Plane::Visible, warp, widen(lanes), time);
  ++time;
}

void Knowledge::acquire(Lanes lanes, const Clock &from) {
  split(lanes);
  for (size_t n = 0; n < used; ++n)
    if ((views[n].lanes & lanes) != 0)
      views[n].clock.join(from);
}

void Knowledge::syncLanes() {
  View &all = views.front();
  for (; used > 1; --used) {
    all.lanes |= views[used - 1].lanes;
    all.clock.join(views[used - 1].clock);
  }
  all.clock.learn(Plane::Done, warp, kAllLanes, time);
  all.clock.learn(Plane::Visible, warp, kAllLanes, time);
  synced = time++;
  touched = 0;
}

void Knowledge::fence(Lanes lanes, Plane plane) {
  split(lanes);
  for (size_t n = 0; n < used; ++n) {
    if ((views[n].lanes & lanes) == 0)
      continue;
    views[n].clock.fence(plane);
    views[n].clock.learn(plane, warp, widen(lanes), time);
  }
  ++time;
}
