//===- Search.cpp - Tries every interleaving of a small schedule ----------===//
//
// A second opinion on the verifier, with which it shares no code and no method:
// there are no clocks, only threads that take steps on literal barriers.
//
// It reads schedules from its input and prints a verdict for each. A schedule
// is a count of threads. A thread is whether it is asynchronous and a count of
// steps, and a step is a word and three numbers (see `Kind`).
//
// The first search interleaves the steps on barriers. If it finds no fault,
// each arrival has one phase, and the second search interleaves the accesses.
// They differ in one point: lanes that converge wait for each other in the
// first, but not in the second, since converging orders no memory.
//
//===----------------------------------------------------------------------===//

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <map>
#include <string>
#include <unordered_set>
#include <vector>

namespace {

enum class Kind : uint8_t {
  /// Access the pieces in the mask `a`. Those of shared memory are the low 32.
  Read,
  Write,
  Fence,
  /// Start a copy that reads, or writes, the pieces `a` of shared memory.
  IssueRead,
  IssueWrite,
  /// Block until thread `a` has taken `b` steps.
  After,
  Converge,
  /// Arrive `b` times on the mbarrier `a`, whose phases take `c` arrivals.
  Arrive,
  /// Announce a copy's bytes on the mbarrier `a`, and deliver them.
  Expect,
  Land,
  /// Block until the parity of mbarrier `a` says that `b` phases are complete.
  Wait,
  /// As `Arrive`, on a named barrier.
  Enter,
  /// Block until the round of this thread's step `b` on barrier `a` has ended.
  Leave,
};

struct Step {
  Kind kind;
  uint64_t a, b, c;
  /// The phase that it was seen to count in.
  int phase = -1;

  bool isAccess() const { return kind == Kind::Read || kind == Kind::Write; }
  bool counts() const {
    return kind == Kind::Arrive || kind == Kind::Enter ||
           kind == Kind::Expect || kind == Kind::Land;
  }
};

struct Thread {
  bool isAsync = false;
  std::vector<Step> steps;
};

using Schedule = std::vector<Thread>;
/// How many steps each thread has taken.
using Places = std::string;
/// Null if there is none.
using Fault = const char *;

constexpr uint64_t kSharedPieces = 0xffffffff;

Step *getNext(Schedule &threads, const Places &places, size_t thread) {
  std::vector<Step> &steps = threads[thread].steps;
  auto place = static_cast<size_t>(static_cast<uint8_t>(places[thread]));
  return place < steps.size() ? &steps[place] : nullptr;
}

bool hasTaken(const Places &places, uint64_t thread, uint64_t steps) {
  return static_cast<uint8_t>(places[thread]) >= steps;
}

/// Takes the steps that `isFree` allows, which no other thread can tell apart
/// from taking them later.
template <typename IsFree>
void runFreeSteps(Schedule &threads, Places &places, IsFree isFree) {
  for (bool moved = true; moved;) {
    moved = false;
    for (size_t thread = 0; thread < threads.size(); ++thread) {
      for (Step *step = getNext(threads, places, thread);
           step && isFree(thread, *step);
           step = getNext(threads, places, thread)) {
        ++places[thread];
        moved = true;
      }
    }
  }
}

class BarrierSearch {
public:
  explicit BarrierSearch(Schedule &threads) : threads(threads) {}

  Fault run() {
    size_t count = 0;
    for (const Thread &thread : threads)
      for (const Step &step : thread.steps)
        if (step.counts() || step.kind == Kind::Wait)
          count = std::max<size_t>(count, step.a + 1);
    if (Fault fault = visit(Places(threads.size(), 0), Barriers(count)))
      return fault;
    return entersTwice() ? "twice-in-a-round" : nullptr;
  }

private:
  struct Barrier {
    int phase = 0, copies = 0;
    uint64_t arrived = 0, needed = 0;

    void settle() {
      if (arrived != 0 && arrived == needed && copies == 0) {
        ++phase;
        arrived = 0;
      }
    }
  };
  using Barriers = std::vector<Barrier>;

  static Fault count(Step &step, Barrier &barrier) {
    if (step.phase >= 0 && step.phase != barrier.phase)
      return "wandering-arrival";
    step.phase = barrier.phase;
    if (step.kind == Kind::Expect || step.kind == Kind::Land) {
      barrier.copies += step.kind == Kind::Expect ? 1 : -1;
    } else {
      barrier.needed = step.c;
      barrier.arrived += step.b;
      // The step stands for lanes in no order, so none may be left over.
      if (barrier.arrived > barrier.needed)
        return "excess-arrival";
    }
    barrier.settle();
    return nullptr;
  }

  /// While each arrival keeps its phase, the places determine the barriers.
  Fault visit(Places places, const Barriers &barriers) {
    runFreeSteps(threads, places, [&](size_t thread, const Step &step) {
      if (step.kind == Kind::After || step.kind == Kind::Converge)
        return hasTaken(places, step.a, step.b);
      if (step.kind == Kind::Leave)
        return barriers[step.a].phase > threads[thread].steps[step.b].phase;
      return !step.counts() && step.kind != Kind::Wait;
    });
    if (!seen.insert(places).second)
      return nullptr;
    bool finished = true, stuck = true;
    for (size_t thread = 0; thread < threads.size(); ++thread) {
      Step *step = getNext(threads, places, thread);
      finished &= step == nullptr;
      if (!step || !(step->counts() || step->kind == Kind::Wait))
        continue;
      Barriers next = barriers;
      if (step->kind == Kind::Wait) {
        auto phase = static_cast<uint64_t>(barriers[step->a].phase);
        if (phase > step->b)
          return "lapped-wait";
        if (phase % 2 != step->b % 2)
          continue;
        if (phase < step->b)
          return "early-wait";
      } else if (Fault fault = count(*step, next[step->a])) {
        return fault;
      }
      stuck = false;
      Places moved = places;
      ++moved[thread];
      if (Fault fault = visit(moved, next))
        return fault;
    }
    return stuck && !finished ? "hang" : nullptr;
  }

  bool entersTwice() const {
    for (const Thread &thread : threads) {
      std::map<std::pair<uint64_t, int>, int> entries;
      for (const Step &step : thread.steps)
        if (step.kind == Kind::Enter && ++entries[{step.a, step.phase}] > 1)
          return true;
    }
    return false;
  }

  Schedule &threads;
  std::unordered_set<Places> seen;
};

/// Accesses to different pieces never conflict, so each piece has its own
/// search.
class MemorySearch {
public:
  explicit MemorySearch(Schedule &threads) : threads(threads) {}

  Fault run() {
    uint64_t accessed = 0;
    for (size_t thread = 0; thread < threads.size(); ++thread) {
      size_t taken = 0;
      for (const Step &step : threads[thread].steps) {
        ++taken;
        if (step.counts() && step.kind != Kind::Expect)
          arrivals[step.a].push_back({thread, taken, step.phase});
        if (step.isAccess())
          accessed |= step.a;
      }
    }
    for (piece = 1; piece != 0; piece <<= 1) {
      if ((accessed & piece) == 0)
        continue;
      seen.clear();
      if (Fault fault = visit({Places(threads.size(), 0)}))
        return fault;
    }
    return unfencedRead ? "unfenced-read" : nullptr;
  }

private:
  struct State {
    Places places;
    /// What lanes have done to the piece since the last proxy fence.
    bool written = false, read = false;
  };
  struct Arrival {
    size_t thread, steps;
    int phase;
  };

  bool haveArrived(const Places &places, uint64_t barrier, int first, int end) {
    const std::vector<Arrival> &all = arrivals[barrier];
    return std::all_of(all.begin(), all.end(), [&](const Arrival &arrival) {
      return arrival.phase < first || arrival.phase >= end ||
             hasTaken(places, arrival.thread, arrival.steps);
    });
  }

  bool touches(const Step *step) const {
    return step && step->isAccess() && (step->a & piece) != 0;
  }

  Fault visit(State state) {
    Places &places = state.places;
    bool unfencedWrite = false;
    runFreeSteps(threads, places, [&](size_t thread, const Step &step) {
      switch (step.kind) {
      case Kind::After:
        return hasTaken(places, step.a, step.b);
      case Kind::Wait:
        return haveArrived(places, step.a, 0, static_cast<int>(step.b));
      case Kind::Leave: {
        int round = threads[thread].steps[step.b].phase;
        return haveArrived(places, step.a, round, round + 1);
      }
      case Kind::Fence:
        return !state.written && !state.read;
      case Kind::IssueWrite:
        unfencedRead |= state.read && (step.a & piece) != 0;
        [[fallthrough]];
      case Kind::IssueRead:
        unfencedWrite |= state.written && (step.a & piece) != 0;
        return true;
      default:
        return !touches(&step);
      }
    });
    if (unfencedWrite)
      return "unfenced-write";
    if (!seen.insert(places + char(state.written) + char(state.read)).second)
      return nullptr;
    if (Fault fault = inspect(places))
      return fault;
    for (size_t thread = 0; thread < threads.size(); ++thread) {
      const Step *step = getNext(threads, places, thread);
      if (!step || !(touches(step) || step->kind == Kind::Fence))
        continue;
      State next = state;
      ++next.places[thread];
      if (step->kind == Kind::Fence)
        next.written = next.read = false;
      else if (!threads[thread].isAsync)
        (step->kind == Kind::Write ? next.written : next.read) = true;
      if (Fault fault = visit(std::move(next)))
        return fault;
    }
    return nullptr;
  }

  /// Looks at the accesses that could happen next.
  Fault inspect(const Places &places) {
    bool exited = true, writes = false;
    int accesses = 0;
    for (size_t thread = 0; thread < threads.size(); ++thread) {
      const Step *step = getNext(threads, places, thread);
      exited &= !step || threads[thread].isAsync;
      if (touches(step)) {
        ++accesses;
        writes |= step->kind == Kind::Write;
      }
    }
    if (accesses > 1 && writes)
      return "race";
    return exited && accesses > 0 && (piece & kSharedPieces) != 0
               ? "in-flight-at-exit"
               : nullptr;
  }

  Schedule &threads;
  std::map<uint64_t, std::vector<Arrival>> arrivals;
  uint64_t piece = 0;
  /// Whether a copy can overwrite what was read since the last proxy fence.
  bool unfencedRead = false;
  std::unordered_set<Places> seen;
};

bool read(Schedule &threads) {
  static const std::map<std::string, Kind> kinds = {
      {"read", Kind::Read},
      {"write", Kind::Write},
      {"fence", Kind::Fence},
      {"issue-read", Kind::IssueRead},
      {"issue-write", Kind::IssueWrite},
      {"after", Kind::After},
      {"converge", Kind::Converge},
      {"arrive", Kind::Arrive},
      {"expect", Kind::Expect},
      {"land", Kind::Land},
      {"wait", Kind::Wait},
      {"enter", Kind::Enter},
      {"leave", Kind::Leave}};
  size_t count = 0;
  if (!(std::cin >> count))
    return false;
  threads.assign(count, {});
  for (Thread &thread : threads) {
    std::cin >> thread.isAsync >> count;
    thread.steps.resize(count);
    for (Step &step : thread.steps) {
      std::string word;
      std::cin >> word >> step.a >> step.b >> step.c;
      auto kind = kinds.find(word);
      if (kind == kinds.end())
        return false;
      step.kind = kind->second;
    }
  }
  return true;
}

} // namespace

int main() {
  std::ios::sync_with_stdio(false);
  for (Schedule threads; read(threads);) {
    Fault fault = BarrierSearch(threads).run();
    if (!fault)
      fault = MemorySearch(threads).run();
    std::cout << (fault ? fault : "sound") << '\n';
  }
}
