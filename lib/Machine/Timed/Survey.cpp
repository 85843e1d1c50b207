//===- Survey.cpp - Counting what a grid does, at any size ----------------===//
//
// Each warp walks alone. A counted loop runs its first trip, its last, and a
// few that stand for those between. Any other loop is cut short once its test
// has moved far enough to say when it would end.
//
//===----------------------------------------------------------------------===//

#include "Walker.h"

#include <numeric>

using namespace cake;
using namespace cake::timed;
using Kind = Action::Kind;

/// The trips that stand for a loop's middle: without and with loops inside.
constexpr unsigned kInnerSamples = 2, kOuterSamples = 6;
/// An outer loop that carries what it reads from a tensor into its next trip
/// would be misled by a gap, so it runs in full up to so many trips.
constexpr int64_t kMostChainedTrips = 256;
/// Another loop is cut once it has made so many trips, and its test has moved
/// by so much.
constexpr uint64_t kLeastTrips = 32, kLeastProgress = 24, kMostTrips = 1024;
/// A warp that hands out numbers goes on for longer than those that read them.
constexpr uint64_t kLead = 4;
/// In instructions: for the sample of CTAs, and for one warp.
constexpr uint64_t kBudget = 150'000, kWarpBudget = 400'000;
/// For the sample of CTAs where all their warps are walked. Such CTAs work out
/// their share from data, so few of them say little about the others.
constexpr uint64_t kWideBudget = 16 * kBudget;
constexpr uint64_t kLeastCtas = 4, kMostCtas = 264, kAdjacentCtas = 8;
/// Roughly what a multiprocessor's share of L2 moves in a cycle.
constexpr double kBytesPerCycle = 16;
/// Roughly the cycles of a trip to memory, and from one CTA to the next.
constexpr double kLatency = 500;

namespace {
/// What one warp does.
struct Census {
  std::vector<double> counts;
  double work = 0, longestPiece = 0, lastPiece = 0;
};

class Surveyor : public Walker {
public:
  Surveyor(const Listing &listing, const plan::Launch &launch,
           unsigned multiprocessors);
  Survey survey(uint64_t resident);

private:
  struct Loop {
    double outerWeight = 1;
    bool counted = false, nests = false;
    /// It carries more than its counter; it reads numbers that steer; a loop
    /// inside it has made a trip.
    bool carries = false, readsSteering = false, entered = false;
    /// The trip that runs, counted from the second, and the last of them.
    int64_t position = -1, last = 0;
    unsigned sample = 0;
    int64_t limit = 0;
    /// For each of its comparisons: how far the two sides were apart at first,
    /// and are now.
    llvm::SmallDenseMap<const Instruction *, std::pair<int64_t, int64_t>, 2>
        gaps;
    double tripStart = 0;
    Census before;
  };

  /// Walks these warps of a CTA. Those that write numbers for others go first.
  std::vector<Census> walkCta(uint64_t cta, std::vector<unsigned> &warps);
  void widenBounds(const Warp &warp, const Instruction &copy, uint32_t action);
  void sampleTrip(Warp &warp, const Instruction &advance);
  void testLoop(Warp &warp, const Instruction &test);
  void findSharing(uint64_t resident, std::vector<unsigned> &leaders,
                   Survey &found);
  void count(uint32_t action) {
    census.counts[action] += weight;
    census.work += weight * works[action];
  }

  void perform(Warp &, llvm::ArrayRef<uint32_t> script) override {
    for (uint32_t action : script)
      count(action);
  }
  void act(Warp &warp, const Instruction &op, int32_t action) override;
  void steer(Warp &warp, const Instruction &op, const Duty &duty) override;
  int64_t readShared(Warp &warp, int64_t address) override;
  void writeShared(Warp &warp, int64_t address, int64_t value) override;

  std::vector<double> works;
  Census census;
  double weight = 1;
  std::vector<Loop> loops;
  /// Outer loops make one trip, and `firstAddresses` and `bounds` are filled
  /// in.
  bool glancing = false;
  std::vector<uint64_t> firstAddresses;
  /// By bulk copy and dimension: the range of the elements.
  std::vector<llvm::SmallVector<std::pair<int64_t, int64_t>, 0>> bounds;
  bool dynamic = false;

  /// By address in shared memory: each value that was written there. After
  /// each wait, a reader finds the next.
  llvm::DenseMap<int64_t, std::vector<int64_t>> written;
  struct Reader {
    size_t position = 0;
    uint64_t waits = 0;
  };
  llvm::DenseMap<int64_t, Reader> readers;
  uint64_t waits = 0;
  bool mayStarve = false, follows = false;
  /// A warp of the last CTA read a number that no walked warp wrote.
  bool starved = false;
};
} // namespace

Surveyor::Surveyor(const Listing &listing, const plan::Launch &launch,
                   unsigned multiprocessors)
    : Walker(listing, launch, multiprocessors) {
  for (const Action &action : listing.actions)
    works.push_back(
        action.kind == Kind::Work      ? action.end - action.begin
        : action.kind == Kind::Product ? action.count * action.columns
        : action.kind == Kind::Await   ? kLatency
        : action.kind == Kind::Shared  ? 0
                                       : action.bytes / kBytesPerCycle);
}

void Surveyor::widenBounds(const Warp &warp, const Instruction &copy,
                           uint32_t action) {
  const std::vector<unsigned> &box = listing.kernel.parameters[copy.second].box;
  bounds[action].resize(box.size(), {INT64_MAX, INT64_MIN});
  for (auto [n, range] : llvm::enumerate(bounds[action])) {
    int64_t at =
        warp.getBits(copy.operands[n + 1])[machine::firstLane(warp.active)];
    range = {std::min(range.first, at), std::max(range.second, at + box[n])};
  }
}

void Surveyor::act(Warp &warp, const Instruction &op, int32_t action) {
  if (action < 0)
    return;
  const Action &taken = listing.actions[action];
  waits += taken.kind == Kind::Wait ? 1 : 0;
  bool bulk = taken.kind == Kind::BulkLoad || taken.kind == Kind::BulkStore;
  bool load = op.opcode == Opcode::LoadGlobal ||
              op.opcode == Opcode::AtomicGlobal || op.opcode == Opcode::Ticket;
  dynamic |= taken.atomic && op.numResults != 0 && !loops.empty();
  if (load && !loops.empty() && op.opcode == Opcode::LoadGlobal)
    loops.back().readsSteering |= slice.steers[op.resource];
  // The others are counted with their stretch, or not at all.
  if (!load && op.opcode != Opcode::StoreGlobal && taken.kind != Kind::Shared)
    count(action);
  if (glancing && bulk)
    widenBounds(warp, op, action);
  if (!glancing || !(bulk || load) || firstAddresses[action] != 0)
    return;
  uint64_t address = 1;
  size_t rank = bulk ? listing.kernel.parameters[op.second].box.size() : 1;
  for (size_t n = 0; n < rank; ++n)
    address = machine::mix(
        address,
        warp.getBits(
            op.operands[n + (bulk ? 1 : 0)])[machine::firstLane(warp.active)]);
  firstAddresses[action] = address;
}

int64_t Surveyor::readShared(Warp &warp, int64_t address) {
  auto values = written.find(address);
  if (values == written.end()) {
    if (mayStarve)
      warp.status = Warp::Status::Blocked;
    starved |= !mayStarve;
    return 0;
  }
  follows = true;
  Reader &reader = readers.try_emplace(address, Reader{0, waits}).first->second;
  if (std::exchange(reader.waits, waits) != waits)
    reader.position = std::min(reader.position + 1, values->second.size() - 1);
  return values->second[reader.position];
}

void Surveyor::writeShared(Warp &, int64_t address, int64_t value) {
  std::vector<int64_t> &values = written[address];
  values.push_back(value);
  readers[address] = {values.size() - 1, waits};
}

void Surveyor::sampleTrip(Warp &warp, const Instruction &advance) {
  Loop &loop = loops.back();
  unsigned lane = machine::firstLane(warp.active);
  Register counter = advance.results[0];
  machine::LaneBits step = warp.getBits(advance.operands[1]);
  if (!loop.counted || step[lane] <= 0)
    return;
  if (loop.position < 0)
    loop.last = (loop.limit - warp.getBits(counter)[lane] - 1) / step[lane];
  unsigned samples = loop.nests ? kOuterSamples : kInnerSamples;
  if (loop.nests && loop.carries && loop.readsSteering &&
      loop.last <= kMostChainedTrips)
    samples = kMostChainedTrips;
  int64_t next = loop.position + 1;
  weight = loop.outerWeight;
  if (loop.last > samples && loop.sample < samples) {
    next = loop.last * (2 * loop.sample + 1) / (int64_t(2) * samples);
    weight *= double(loop.last) / samples;
    ++loop.sample;
  } else if (loop.last > samples) {
    next = std::max(next, loop.last);
  }
  int64_t skipped = next - std::exchange(loop.position, next) - 1;
  if (!warp[counter].varying)
    warp[counter].bits += skipped * step[lane];
  for (unsigned n = 0; warp[counter].varying && n < kWarpSize; ++n)
    warp.getStorage(counter)[n] += skipped * step[n];
}

void Surveyor::testLoop(Warp &warp, const Instruction &test) {
  Loop &loop = loops.back();
  Register condition = test.operands[test.numOperands - 1];
  uint64_t trips = warp.frames.back().trips;
  // A glance goes on until this CTA has had something to do.
  bool ends = glancing && trips != 0 && (loop.entered || !loop.counted);
  if (!loop.counted && loops.size() == 1 && trips != 0) {
    census.lastPiece = census.work - std::exchange(loop.tripStart, census.work);
    census.longestPiece = std::max(census.longestPiece, census.lastPiece);
  }
  // The trips to come, for each one so far.
  double more = INFINITY;
  for (const auto &[comparison, gaps] : loop.gaps) {
    int64_t progress = gaps.first - gaps.second;
    if (trips >= (follows ? kLeastTrips : kLeastTrips + kLead) &&
        progress >= (trips < kMostTrips ? int64_t(kLeastProgress) : 1))
      more = std::min(more, std::ceil(double(gaps.second) * double(trips - 1) /
                                      double(progress)) /
                                double(trips));
  }
  if (!loop.counted && (warp.getTrueLanes(condition) & warp.active) != 0 &&
      (trips >= kMostTrips || !std::isinf(more))) {
    ends = true;
    if (std::isinf(more))
      assume("long-loop",
             "a loop whose end cannot be foreseen makes " + llvm::Twine(trips) +
                 " trips",
             test.place);
    more = std::isinf(more) ? 0 : more;
    for (auto [now, before] : llvm::zip(census.counts, loop.before.counts))
      now += more * (now - before);
    census.work += more * (census.work - loop.before.work);
  }
  if (ends)
    warp[condition].setUniform(0);
  if ((warp.getTrueLanes(condition) & warp.active) == 0) {
    weight = loop.outerWeight;
    loops.pop_back();
  } else if (loops.size() > 1) {
    loops[loops.size() - 2].entered = true;
  }
}

void Surveyor::steer(Warp &warp, const Instruction &op, const Duty &) {
  if (op.opcode == Opcode::Loop) {
    if (!loops.empty())
      loops.back().nests = true;
    Loop &loop = loops.emplace_back();
    loop.outerWeight = weight;
    loop.carries = op.numResults > 1;
    loop.tripStart = census.work;
    loop.before = census;
  } else if (op.opcode == Opcode::Advance) {
    sampleTrip(warp, op);
  } else if (op.opcode == Opcode::While) {
    testLoop(warp, op);
  } else {
    Loop &loop = loops.back();
    unsigned lane = machine::firstLane(warp.active);
    loop.counted = op.count != 0;
    loop.limit = warp.getBits(op.operands[1])[lane];
    int64_t gap = std::abs(loop.limit - warp.getBits(op.operands[0])[lane]);
    loop.gaps.try_emplace(&op, gap, gap).first->second.second = gap;
  }
}

std::vector<Census> Surveyor::walkCta(uint64_t cta,
                                      std::vector<unsigned> &warps) {
  std::vector<Census> found(run.ctaWarps);
  written.clear();
  starved = false;
  size_t retries = warps.size();
  for (size_t n = 0; n < warps.size();) {
    Warp &warp = cluster.warps[cta % run.clusterCtas * run.ctaWarps + warps[n]];
    census = {std::vector<double>(listing.actions.size()), kLatency};
    weight = 1;
    tickets = 0;
    loops.clear();
    readers.clear();
    follows = false;
    mayStarve = retries != 0;
    size_t known = written.size();
    start(warp, cta / run.clusterCtas);
    walk(warp, kWarpBudget);
    // A new number may be the one that the blocked warps lack.
    if (written.size() > known)
      retries = warps.size();
    if (warp.status == Warp::Status::Blocked) {
      std::rotate(&warps[n], &warps[n] + 1, warps.data() + warps.size());
      --retries;
      continue;
    }
    if (warp.status != Warp::Status::Exited)
      assume("long-walk", "loops that nest this deeply are not all counted", 0);
    found[warps[n++]] = std::move(census);
  }
  return found;
}

/// How many of each `window` of addresses are the same, on average.
static double countSharers(std::vector<uint64_t> addresses, size_t window) {
  double distinct = 0;
  for (auto first = addresses.begin(); first != addresses.end();) {
    auto last =
        first + std::min<ptrdiff_t>(ptrdiff_t(window), addresses.end() - first);
    std::sort(first, last);
    distinct += double(std::unique(first, last) - first);
    first = last;
  }
  return addresses.empty() ? 1 : double(addresses.size()) / distinct;
}

void Surveyor::findSharing(uint64_t resident, std::vector<unsigned> &leaders,
                           Survey &found) {
  glancing = true;
  freshDetail = laterDetail = Detail::Loads;
  uint64_t most = std::min({resident, clusters * run.clusterCtas, kMostCtas});
  std::vector<std::vector<uint64_t>> addresses(listing.actions.size());
  bounds.resize(addresses.size());
  found.reachVisits.resize(addresses.size());
  uint64_t end = instructions + kBudget, cta = 0;
  for (; cta < most && instructions < end; ++cta) {
    firstAddresses.assign(listing.actions.size(), 0);
    for (const Census &warp : walkCta(cta, leaders))
      for (auto [visits, count] : llvm::zip(found.reachVisits, warp.counts))
        visits += count;
    for (auto [list, address] : llvm::zip(addresses, firstAddresses))
      if (address != 0)
        list.push_back(address);
  }
  found.neighbours = cta;
  for (auto [action, ranges] : llvm::zip(listing.actions, bounds)) {
    double &bytes = found.reach.emplace_back(
        ranges.empty() ? 0
                       : getByteWidth(launch.arguments[action.resource].dtype));
    for (auto [begin, beyond] : ranges)
      bytes *= double(beyond - begin);
  }
  for (std::vector<uint64_t> &list : addresses) {
    found.adjacency.push_back(countSharers(list, kAdjacentCtas));
    found.sharing.push_back(countSharers(list, kMostCtas));
  }
}

Survey Surveyor::survey(uint64_t resident) {
  Survey found;
  freshDetail = laterDetail = Detail::Control;
  std::vector<unsigned> leaders, all(run.ctaWarps);
  std::iota(all.begin(), all.end(), 0);
  for (const Team &team : listing.teams)
    if (team.instance == 0)
      leaders.push_back(team.first);

  // Steps of the golden ratio spread any number of samples evenly.
  uint64_t ctas = clusters * run.clusterCtas;
  auto stride = static_cast<uint64_t>(double(ctas) * 0.618);
  while (std::gcd(stride, ctas) != 1)
    ++stride;
  std::vector<double> means(listing.actions.size());
  double most = -1;
  uint64_t budget = kBudget;
  for (uint64_t n = 0, cta = 0; n < std::min(ctas, kMostCtas) &&
                                (n < kLeastCtas || instructions < budget);
       ++n, cta = (cta + stride) % ctas) {
    std::vector<Census> warps = walkCta(cta, leaders);
    // Leaders cannot stand for their teams if they need the others' numbers.
    if (n == 0 && starved) {
      std::vector<unsigned> everyone = all;
      std::vector<Census> together = walkCta(cta, everyone);
      if (!starved) {
        leaders = std::move(everyone);
        warps = std::move(together);
        budget = kWideBudget;
      }
    }
    const Census &busiest =
        *llvm::max_element(warps, [](const Census &a, const Census &b) {
          return a.work < b.work;
        });
    found.works.push_back(busiest.work);
    found.longestPiece = std::max(found.longestPiece, busiest.longestPiece);
    found.lastPiece += busiest.lastPiece;
    if (busiest.work > most) {
      most = busiest.work;
      found.heaviest = cta / run.clusterCtas;
    }
    for (const Census &warp : warps)
      for (auto [mean, count] : llvm::zip(means, warp.counts))
        mean += count;
  }
  found.dynamic = dynamic;
  found.lastPiece /= double(found.works.size());

  // The other warps follow their leaders as they do in the heaviest CTA.
  for (Census &warp : walkCta(found.heaviest * run.clusterCtas, all))
    found.counts.push_back(std::move(warp.counts));
  for (auto [action, mean] : llvm::enumerate(means)) {
    double ofAll = 0, ofLeaders = 0;
    for (auto [warp, counts] : llvm::enumerate(found.counts)) {
      ofAll += counts[action];
      ofLeaders += llvm::is_contained(leaders, warp) ? counts[action] : 0;
    }
    mean /= double(found.works.size());
    found.executions.push_back(ofLeaders != 0 ? mean * ofAll / ofLeaders
                                              : std::max(mean, ofAll));
  }
  findSharing(resident, leaders, found);
  found.assumptions = std::move(result.assumptions);
  return found;
}

Survey timed::survey(const Listing &listing, const plan::Launch &launch,
                     unsigned multiprocessors, uint64_t resident) {
  return Surveyor(listing, launch, multiprocessors).survey(resident);
}
