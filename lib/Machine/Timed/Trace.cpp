//===- Trace.cpp - Recording what one cluster does ------------------------===//
//
// The warps run in an order that their barriers allow. Each phase and round of
// a barrier becomes a latch, so that a replay needs to know no barrier's rules.
//
//===----------------------------------------------------------------------===//

#include "Walker.h"

using namespace cake;
using namespace cake::timed;
using machine::EachLane;
using Kind = Action::Kind;

/// In instructions: one turn of a warp, and the most for each step of a budget.
constexpr uint64_t kTurn = 256, kInstructionsPerStep = 12;
constexpr unsigned kBanks = 32, kBankBytes = 4;

namespace {
class Tracer : public Walker {
public:
  Tracer(const Listing &listing, const plan::Launch &launch,
         unsigned multiprocessors, unsigned cacheBytes);
  Trace trace(uint64_t number, size_t budget);

private:
  struct Barrier {
    /// For each phase so far; the one after `completed` is open.
    std::vector<uint32_t> latches;
    size_t completed = 0;
    int64_t count = 0, arrived = 0, pendingBytes = 0;
  };
  struct CacheLine {
    int64_t tag = -1;
    unsigned sectors = 0;
    /// The action that last filled it, and which of a warp's visits that was.
    std::pair<uint32_t, uint32_t> filler;
  };

  /// Mbarriers come first, then named barriers, then the cluster's.
  size_t getMbarrier(int64_t rank, int64_t address) const;
  size_t getNamed(unsigned rank, int64_t id) const {
    return mbarriers + size_t(rank) * kNamedBarriers + id % kNamedBarriers;
  }
  uint32_t getLatch(size_t barrier, size_t phase);
  void record(Warp &warp, Kind kind, uint32_t action, uint32_t value = 0) {
    found.warps[warp.index].push_back({kind, action, value});
    ++found.steps;
  }
  /// Returns the latch that it counts for.
  uint32_t signal(Warp &warp, Kind kind, uint32_t action, size_t barrier,
                  int64_t arrivals, int64_t bytes = 0);
  void wait(Warp &warp, uint32_t action, uint32_t latch);
  void copy(Warp &warp, const Instruction &op, uint32_t action);
  void measureGlobal(Warp &warp, const Instruction &op, uint32_t action);
  void measureShared(Warp &warp, const Instruction &op, uint32_t action);
  void linkSlots();

  void perform(Warp &warp, llvm::ArrayRef<uint32_t> script) override {
    for (uint32_t action : script)
      record(warp, listing.actions[action].kind, action,
             moved[warp.index][action]);
  }
  void act(Warp &warp, const Instruction &op, int32_t action) override;
  int64_t readShared(Warp &warp, int64_t address) override {
    return shared.lookup({warp.cta.rank, address});
  }
  void writeShared(Warp &warp, int64_t address, int64_t value) override {
    shared[{warp.cta.rank, address}] = value;
  }

  Trace found;
  const size_t mbarriers;
  std::vector<Barrier> barriers;
  /// By warp: the latch that it waits at, and that of its arrival in the
  /// cluster.
  std::vector<uint32_t> blockers, clusterLatches;
  /// By warp and action: the bytes that it moved last, and how often it did.
  std::vector<std::vector<uint32_t>> moved, visits;
  /// By CTA: a direct-mapped L1.
  std::vector<std::vector<CacheLine>> caches;
  llvm::DenseMap<std::pair<unsigned, int64_t>, int64_t> shared;
};
} // namespace

Tracer::Tracer(const Listing &listing, const plan::Launch &launch,
               unsigned multiprocessors, unsigned cacheBytes)
    : Walker(listing, launch, multiprocessors),
      mbarriers(run.clusterCtas * slice.mbarriers.size()),
      barriers(getNamed(run.clusterCtas, 0) + 1),
      blockers(cluster.warps.size(), kNoLatch), clusterLatches(blockers),
      caches(run.clusterCtas,
             std::vector<CacheLine>(cacheBytes / kWavefrontBytes | 1)) {
  found.warps.resize(cluster.warps.size());
  found.footprints.resize(listing.actions.size());
  std::vector<uint32_t> nominal;
  for (const Action &action : listing.actions)
    nominal.push_back(action.bytes);
  moved.assign(cluster.warps.size(), nominal);
  visits.assign(cluster.warps.size(), std::vector<uint32_t>(nominal.size()));
  barriers.back().count = static_cast<int64_t>(cluster.warps.size());
}

size_t Tracer::getMbarrier(int64_t rank, int64_t address) const {
  size_t position =
      llvm::partition_point(slice.mbarriers,
                            [&](const machine::MbarrierName &name) {
                              return name.address < address;
                            }) -
      slice.mbarriers.begin();
  return std::min(size_t(rank) * slice.mbarriers.size() + position,
                  barriers.size() - 1);
}

uint32_t Tracer::getLatch(size_t barrier, size_t phase) {
  std::vector<uint32_t> &latches = barriers[barrier].latches;
  // A wait that runs further ahead than this never ends anyway.
  phase = std::min(phase, barriers[barrier].completed + 2);
  while (latches.size() <= phase) {
    latches.push_back(found.latches.size());
    Latch &latch = found.latches.emplace_back();
    latch.kind = barrier < mbarriers             ? Latch::Kind::Mbarrier
                 : barrier + 1 < barriers.size() ? Latch::Kind::Named
                                                 : Latch::Kind::Cluster;
    latch.rank = barrier < mbarriers ? barrier / slice.mbarriers.size()
                 : latch.kind == Latch::Kind::Named
                     ? (barrier - mbarriers) / kNamedBarriers
                     : 0;
  }
  return latches[phase];
}

uint32_t Tracer::signal(Warp &warp, Kind kind, uint32_t action, size_t barrier,
                        int64_t arrivals, int64_t bytes) {
  Barrier &state = barriers[barrier];
  uint32_t latch = getLatch(barrier, state.completed);
  record(warp, kind, action, latch);
  ++found.latches[latch].signals;
  found.latches[latch].bytes += bytes;
  state.arrived += arrivals;
  state.pendingBytes -= bytes;
  if (state.arrived >= state.count && state.pendingBytes == 0) {
    found.latches[latch].complete = true;
    state.arrived = 0;
    ++state.completed;
  }
  return latch;
}

void Tracer::wait(Warp &warp, uint32_t action, uint32_t latch) {
  record(warp, Kind::Wait, action, latch);
  if (latch == kNoLatch || found.latches[latch].complete)
    return;
  blockers[warp.index] = latch;
  warp.status = Warp::Status::Blocked;
}

void Tracer::copy(Warp &warp, const Instruction &op, uint32_t action) {
  const Action &taken = listing.actions[action];
  const plan::Parameter &map = listing.kernel.parameters[op.second];
  const plan::Value &tensor = launch.arguments[map.index];
  unsigned rank = map.box.size();
  for (unsigned lane : EachLane{warp.active}) {
    auto get = [&](unsigned n) { return warp.getBits(op.operands[n])[lane]; };
    int64_t rows = 1, columns = 1;
    for (unsigned n = 0; n < rank; ++n) {
      int64_t begin = std::max<int64_t>(get(n + 1), 0);
      int64_t end = std::min(get(n + 1) + map.box[n], tensor.shape[n]);
      rows *= std::exchange(columns, std::max<int64_t>(end - begin, 0));
    }
    int64_t rowBytes = columns * getByteWidth(tensor.dtype);
    uint32_t bytes = rows * llvm::alignTo(rowBytes, kSectorBytes);
    record(warp, taken.kind, action, bytes);
    Footprint &footprint = found.footprints[action];
    ++footprint.samples;
    footprint.usefulBytes += double(rows * rowBytes);
    footprint.movedBytes += bytes;
    footprint.burstBytes += bytes;
    footprint.requests += double(bytes) / kWavefrontBytes;
    if (op.opcode == Opcode::TmaStore)
      continue;
    Lanes ranks = rank + 2 < op.numOperands ? get(rank + 2)
                                            : machine::laneBit(warp.cta.rank);
    for (unsigned to : EachLane{ranks})
      signal(warp, Kind::Land, action, getMbarrier(to, get(rank + 1)), 0,
             taken.bytes);
  }
}

void Tracer::measureGlobal(Warp &warp, const Instruction &op, uint32_t action) {
  struct Line {
    int64_t tag;
    unsigned sectors;
  };
  llvm::SmallVector<Line, kWarpSize> lines;
  machine::LaneBits offsets = warp.getBits(op.operands[0]);
  int64_t previous = -1, useful = 0;
  for (unsigned lane : EachLane{getLanes(warp, op)}) {
    uint64_t address = offsets[lane] * machine::getBytes(op.type);
    useful += std::exchange(previous, offsets[lane]) != offsets[lane] ? 1 : 0;
    auto tag = static_cast<int64_t>(address / kWavefrontBytes);
    auto line = llvm::find_if(llvm::reverse(lines),
                              [&](Line other) { return other.tag == tag; });
    (line == lines.rend() ? lines.emplace_back(Line{tag, 0}) : *line).sectors |=
        1U << (address % kWavefrontBytes / kSectorBytes);
  }
  unsigned touched = 0, requests = 0, sectors = 0, bursts = 0;
  std::vector<CacheLine> &cache = caches[warp.cta.rank];
  std::pair visit(action, ++visits[warp.index][action]);
  bool inFlight = false;
  for (Line line : lines) {
    touched += llvm::popcount(line.sectors);
    if (listing.actions[action].cached) {
      int64_t tag = line.tag << 8 | op.resource;
      CacheLine &held =
          cache[(line.tag + machine::mix(op.resource, 0) / 2) % cache.size()];
      if (held.tag != tag)
        held = {tag, 0};
      line.sectors &= ~std::exchange(held.sectors, held.sectors | line.sectors);
      if (line.sectors != 0)
        held.filler = visit;
      inFlight |= held.filler == visit;
    }
    requests += line.sectors != 0 ? 1 : 0;
    sectors += llvm::popcount(line.sectors);
    bursts += llvm::popcount((line.sectors | line.sectors >> 1) & 0b0101);
  }
  useful =
      std::min<int64_t>(useful * op.count, int64_t(touched) * kSectorBytes);
  // Warps that ask for a line in the same trip all wait for it.
  moved[warp.index][action] =
      std::max(sectors * kSectorBytes, inFlight ? 1U : 0U);
  Footprint &footprint = found.footprints[action];
  ++footprint.samples;
  footprint.usefulBytes += double(useful);
  footprint.movedBytes += sectors * kSectorBytes;
  footprint.requests += requests;
  footprint.burstBytes += bursts * 2 * kSectorBytes;
  footprint.wavefronts += double(lines.size());
  footprint.idealWavefronts +=
      double(llvm::divideCeil(useful, kWavefrontBytes));
}

/// The most different words that one bank serves for `lanes`.
static unsigned countPasses(machine::LaneBits addresses, Lanes lanes,
                            unsigned size, bool merges) {
  std::array<llvm::SmallVector<uint32_t, 4>, kBanks> banks;
  size_t passes = 0;
  for (unsigned lane : EachLane{lanes}) {
    // The other words of a wide access follow in the next banks.
    uint32_t word = addresses[lane] / kBankBytes;
    auto &bank = banks[word % kBanks / std::max(size / kBankBytes, 1U)];
    if (!merges || !llvm::is_contained(bank, word))
      bank.push_back(word);
    passes = std::max(passes, bank.size());
  }
  return passes;
}

void Tracer::measureShared(Warp &warp, const Instruction &op, uint32_t action) {
  Lanes lanes = getLanes(warp, op);
  unsigned size = op.count;
  bool matrix = op.opcode == Opcode::Ldmatrix || op.opcode == Opcode::Stmatrix;
  if (matrix)
    lanes &= llvm::maskTrailingOnes<Lanes>(
        std::min(listing.actions[action].bytes / size, kWarpSize));
  machine::LaneBits addresses = warp.getBits(op.operands[0]);
  bool merges = op.opcode != Opcode::AtomicShared;
  // Wide accesses go in groups of lanes, two at once if they share enough.
  unsigned group = kWavefrontBytes / std::max(size, kBankBytes);
  if (!matrix && group < kWarpSize &&
      countPasses(addresses, lanes, size, merges) <= 1)
    group *= 2;
  Footprint &footprint = found.footprints[action];
  ++footprint.samples;
  for (unsigned first = 0; first < kWarpSize; first += group) {
    Lanes part = lanes & llvm::maskTrailingOnes<Lanes>(group) << first;
    footprint.wavefronts += countPasses(addresses, part, size, merges);
    footprint.idealWavefronts += part != 0 ? 1 : 0;
  }
}

void Tracer::act(Warp &warp, const Instruction &op, int32_t action) {
  unsigned rank = warp.cta.rank, first = machine::firstLane(warp.active);
  auto get = [&](unsigned n, unsigned lane) {
    return warp.getBits(op.operands[n])[lane];
  };
  switch (op.opcode) {
  case Opcode::LoadGlobal:
  case Opcode::StoreGlobal:
  case Opcode::AtomicGlobal:
    return measureGlobal(warp, op, action);
  case Opcode::TmaLoad:
  case Opcode::TmaStore:
    return copy(warp, op, action);
  case Opcode::MbarrierInit:
    for (unsigned lane : EachLane{warp.active})
      barriers[getMbarrier(rank, get(0, lane))].count = op.count;
    return;
  case Opcode::MbarrierExpect:
    for (unsigned lane : EachLane{warp.active})
      barriers[getMbarrier(rank, get(0, lane))].pendingBytes += op.count;
    return;
  case Opcode::MbarrierArrive:
    for (Lanes left = warp.active; left != 0;) {
      auto getBarrier = [&](unsigned lane) {
        return getMbarrier(op.numOperands > 1 ? get(1, lane) : rank,
                           get(0, lane));
      };
      size_t barrier = getBarrier(machine::firstLane(left));
      Lanes same = 0;
      for (unsigned lane : EachLane{left})
        same |= getBarrier(lane) == barrier ? machine::laneBit(lane) : 0;
      signal(warp, Kind::Signal, action, barrier, llvm::popcount(same));
      left &= ~same;
    }
    return;
  case Opcode::AsyncSignal:
    signal(warp, Kind::AsyncSignal, action, getMbarrier(rank, get(0, first)),
           0);
    return;
  case Opcode::MbarrierWait:
    return wait(warp, action,
                get(1, first) < 0 ? kNoLatch
                                  : getLatch(getMbarrier(rank, get(0, first)),
                                             get(1, first)));
  case Opcode::Barrier: {
    size_t barrier = getNamed(rank, get(0, first) & INT32_MAX);
    barriers[barrier].count = op.count;
    uint32_t latch = signal(warp, Kind::Signal, action, barrier, kWarpSize);
    if ((op.variant & machine::kArriveOnly) == 0)
      wait(warp, action, latch);
    return;
  }
  case Opcode::ClusterArrive:
    clusterLatches[warp.index] =
        signal(warp, Kind::Signal, action, barriers.size() - 1, 1);
    return;
  case Opcode::ClusterWait:
    return wait(warp, action, clusterLatches[warp.index]);
  default:
    break;
  }
  if (action < 0 || op.opcode == Opcode::Ticket)
    return;
  Kind kind = listing.actions[action].kind;
  if (kind == Kind::Shared && details[warp.index] == Detail::Addresses)
    measureShared(warp, op, action);
  else if (kind != Kind::Shared && kind != Kind::Other)
    record(warp, kind, action);
}

void Tracer::linkSlots() {
  uint32_t ring = 0;
  for (size_t barrier = 0; barrier < mbarriers; ++barrier) {
    size_t position = barrier % slice.mbarriers.size();
    const machine::MbarrierName &name = slice.mbarriers[position];
    ring = position == 0 ? 0 : ring + (name.index == 0 ? 1 : 0);
    size_t wraps = name.index == 0 ? 1 : 0;
    const std::vector<uint32_t> &before =
        barriers[barrier + wraps * name.count - 1].latches;
    for (auto [phase, latch] : llvm::enumerate(barriers[barrier].latches)) {
      found.latches[latch].ring = ring;
      if (phase - wraps < before.size())
        found.latches[latch].previous = before[phase - wraps];
    }
  }
}

Trace Tracer::trace(uint64_t number, size_t budget) {
  for (Warp &warp : cluster.warps)
    start(warp, number);
  bool moves = true;
  while (found.steps < budget && instructions < budget * kInstructionsPerStep &&
         std::exchange(moves, false))
    for (Warp &warp : cluster.warps) {
      if (warp.status == Warp::Status::Blocked &&
          found.latches[blockers[warp.index]].complete)
        warp.status = Warp::Status::Running;
      moves |= warp.status == Warp::Status::Running;
      walk(warp, kTurn);
    }
  for (Warp &warp : cluster.warps) {
    found.exited.push_back(warp.status == Warp::Status::Exited);
    if (!moves && warp.status == Warp::Status::Blocked && !found.stuck)
      found.stuck = found.warps[warp.index].back().action;
  }
  found.complete = !llvm::is_contained(found.exited, false);
  linkSlots();
  return std::move(found);
}

Trace timed::trace(const Listing &listing, const plan::Launch &launch,
                   unsigned multiprocessors, uint64_t cluster, size_t budget,
                   unsigned cacheBytes) {
  return Tracer(listing, launch, multiprocessors, cacheBytes)
      .trace(cluster, budget);
}
