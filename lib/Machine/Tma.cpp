//===- Tma.cpp - Bulk copies between tensors and shared memory ------------===//
//
// A copy is judged when it is issued, as an access that lasts until a wait sees
// it complete. In the simulator its bytes move at any time in between.
//
//===----------------------------------------------------------------------===//

#include "BufferUse.h"
#include "Report.h"
#include "Unknown.h"

#include "llvm/ADT/STLExtras.h"

using namespace cake;
using namespace cake::machine;

namespace {

/// One row of a box.
struct Row {
  /// In shared memory, before the swizzle.
  uint32_t shared;
  /// In the tensor, of its first byte, which may lie outside.
  int64_t global;
  /// The bytes of the row that lie inside the tensor.
  uint32_t begin, end;
};

/// A box together with its tensor map.
struct Geometry {
  Geometry(const Run &run, const Box &box)
      : box(box), map(run.code.kernel.parameters[box.op->second]),
        tensor(*run.tensors[map.index]), buffer(*box.buffer),
        rowBytes(map.box.back() * tensor.elementBytes) {}

  template <typename Visit> void forEachRow(Visit visit) const;
  uint32_t locate(const Row &row, uint32_t byte) const {
    return swizzleAddress(row.shared + byte, map.swizzle);
  }
  uint8_t *getData(const Row &row, uint32_t byte) const {
    return static_cast<uint8_t *>(tensor.value.data) + (row.global + byte);
  }
  Footprint getFootprint() const {
    return {box.address, box.address + box.bytes};
  }
  /// Whether all of the box is known to lie inside the tensor.
  bool isInside() const {
    for (auto [n, extent] : llvm::enumerate(map.box))
      if (box.coordinates[n] < 0 ||
          box.coordinates[n] + extent > tensor.value.shape[n])
        return false;
    return !box.blurred;
  }

  const Box &box;
  const plan::Parameter &map;
  Tensor &tensor;
  const Buffer &buffer;
  uint32_t rowBytes;
};

} // namespace

template <typename Visit> void Geometry::forEachRow(Visit visit) const {
  const plan::Value &value = tensor.value;
  size_t inner = map.box.size() - 1;
  int64_t column = box.coordinates[inner], width = map.box[inner];
  uint32_t begin = std::clamp<int64_t>(-column, 0, width) * tensor.elementBytes;
  uint32_t end = std::clamp<int64_t>(value.shape[inner] - column, 0, width) *
                 tensor.elementBytes;
  std::array<unsigned, kMaxTmaRank> at = {};
  for (uint32_t offset = 0; offset < box.bytes; offset += rowBytes) {
    int64_t element = column;
    bool inside = begin < end;
    for (size_t n = 0; n < inner && inside; ++n) {
      int64_t index = box.coordinates[n] + at[n];
      inside = index >= 0 && index < value.shape[n];
      element += inside ? index * value.strides[n] : 0;
    }
    visit(Row{box.address + offset, element * tensor.elementBytes,
              inside ? begin : 0, inside ? end : 0});
    for (size_t n = inner; n-- > 0 && ++at[n] == map.box[n];)
      at[n] = 0;
  }
}

static bool checkBox(Warp &warp, const Instruction &op, const Geometry &copy,
                     int64_t address, const Unknown &column) {
  const Buffer &buffer = copy.buffer;
  unsigned alignment =
      std::max(kTmaSharedAlignment, copy.map.swizzle * kSwizzleRows);
  unsigned columnZeros =
      llvm::countr_zero(kTmaGlobalAlignment / copy.tensor.elementBytes);
  if (address < buffer.address ||
      address + copy.box.bytes > buffer.address + buffer.bytes) {
    Fault(warp, op, Rule::OutOfBounds,
          formatv("the box covers bytes {0} to {1} of `{2}`, which has {3}",
                  address - buffer.address,
                  address - buffer.address + copy.box.bytes, buffer.name,
                  buffer.bytes))
        .resource(buffer.name);
  } else if (address % alignment != 0) {
    Fault(warp, op, Rule::Misaligned,
          formatv("a box with swizzle {0} needs a shared address that is a "
                  "multiple of {1}, but has {2}",
                  copy.map.swizzle, alignment, address))
        .buffer(buffer, address);
  } else if (copy.rowBytes % kTmaGlobalAlignment != 0 ||
             (copy.map.swizzle != 0 && copy.rowBytes != copy.map.swizzle)) {
    Fault(
        warp, op, Rule::InstructionForm,
        formatv("a box's rows must fill its swizzle of {0} bytes, in steps of "
                "{1}, but have {2}",
                copy.map.swizzle, kTmaGlobalAlignment, copy.rowBytes))
        .buffer(buffer, address);
  } else if (column.zeros < columnZeros) {
    bool known = column.min == column.max;
    Fault(warp, op, Rule::Misaligned,
          formatv("a box must start at a multiple of {0} bytes in a row of "
                  "`{1}`, but starts at {2}",
                  kTmaGlobalAlignment, copy.tensor.name,
                  known ? "byte " + std::to_string(column.min *
                                                   copy.tensor.elementBytes)
                        : "another"))
        .resource(copy.tensor.name)
        .doubt(!known);
    if (!known)
      return true;
  } else {
    return true;
  }
  warp.run.stop();
  return false;
}

/// The box that `lane` copies. Returns nothing after a fault.
static std::optional<Box> makeBox(Warp &warp, const Instruction &op,
                                  unsigned lane) {
  if (!requireKnown(warp, op, op.operands[0], "the place of a copy") ||
      !checkBuffers(warp, op, laneBit(lane)))
    return std::nullopt;
  Box box = {&op, &getBuffer(warp, op, lane), 0, 0, {}, false};
  Geometry copy(warp.run, box);
  uint64_t bytes = copy.tensor.elementBytes;
  Unknown coordinate = {};
  for (auto [n, extent] : llvm::enumerate(copy.map.box)) {
    if (!requireClean(warp, op, op.operands[1 + n], laneBit(lane),
                      "a coordinate"))
      return std::nullopt;
    coordinate = summarise(warp, op.operands[1 + n], laneBit(lane));
    box.coordinates[n] = coordinate.min;
    box.blurred |= coordinate.min != coordinate.max;
    bytes *= extent;
  }
  int64_t address = warp.getBits(op.operands[0])[lane];
  box.address = address;
  box.bytes = std::min<uint64_t>(bytes, INT32_MAX);
  if (!checkBox(warp, op, copy, address, coordinate))
    return std::nullopt;
  return box;
}

/// Judges the tensor's side of a copy.
static void accessTensor(Warp &warp, const Geometry &copy,
                         const Access &access) {
  Tensor &tensor = copy.tensor;
  checkEarlierLaunches(warp, copy.map.index, access.kind, access.lanes);
  if (!copy.box.blurred) {
    if (tensor.writable)
      copy.forEachRow([&](const Row &row) {
        if (row.begin < row.end)
          accessGlobal(warp, access, tensor, row.global + row.begin,
                       row.global + row.end);
      });
  } else if (tensor.writable || tensor.mayBeUndefined) {
    tensor.blurred |= access.kind != Access::Read;
    giveUp(warp, *copy.box.op,
           "which part of `" + tensor.name +
               "` this copies depends on data that the checker cannot follow");
  }
}

//===----------------------------------------------------------------------===//
// Loads
//===----------------------------------------------------------------------===//

static void fillBox(Warp &issuer, const Box &box, SharedMemory &memory) {
  Run &run = issuer.run;
  Geometry copy(run, box);
  const Tensor &tensor = copy.tensor;
  bool known = tensor.value.data && !box.blurred;
  bool followed = !known && !box.blurred &&
                  (box.op->isTracked() || (isSampled(run, box.op->steers) &&
                                           !isFloat(tensor.value.dtype)));
  memory.fill(box.address, box.address + box.bytes,
              known ? 0 : SharedMemory::kUnknown);
  ++run.changes;
  if (box.blurred || !(known || followed || tensor.mayBeUndefined))
    return;
  copy.forEachRow([&](const Row &row) {
    for (uint32_t at = 0; known && at < copy.rowBytes; at += kChunkBytes) {
      uint8_t *to = &memory.data[copy.locate(row, at)];
      std::memset(to, 0, kChunkBytes);
      if (at >= row.begin && at < row.end)
        std::memcpy(to, copy.getData(row, at),
                    std::min(kChunkBytes, row.end - at));
    }
    if (!followed &&
        (row.begin == row.end ||
         tensor.isDefined(row.global + row.begin, row.end - row.begin)))
      return;
    for (uint32_t at = 0; at < copy.rowBytes; at += tensor.elementBytes)
      memory.write(copy.locate(row, at), tensor.elementBytes,
                   at >= row.begin && at < row.end
                       ? readTensor(issuer, *box.op, copy.map.index,
                                    row.global + at, tensor.elementBytes)
                       : Element(),
                   followed);
  });
}

static void land(Cluster &cluster, const BulkLoad &load) {
  fillBox(*load.issuer, load.box, load.destination->shared);
  landBytes(cluster, load.mbarrier, load.phase);
}

void machine::landLoad(Cluster &cluster, size_t position) {
  land(cluster, cluster.loads[position]);
  cluster.loads.erase(cluster.loads.begin() + static_cast<ptrdiff_t>(position));
}

/// The CTAs of a multicast load consecutive boxes of one tile, in the order of
/// their ranks. Reports a box that does not line up with a peer's.
static void checkShare(Warp &warp, const Box &box, Lanes ranks,
                       Mbarrier &barrier) {
  Geometry copy(warp.run, box);
  auto getShare = [&](const Warp &issuer) {
    return llvm::popcount(ranks & (laneBit(issuer.cta.rank) - 1));
  };
  // How many boxes of this instruction each CTA has issued in the phase.
  std::array<unsigned, kWarpSize> turns = {};
  unsigned turn = llvm::count_if(barrier.shares, [&](const auto &share) {
    return share.first == &warp && share.second.op == box.op;
  });
  for (const auto &[peer, other] : barrier.shares) {
    if (other.op != box.op || peer->local != warp.local ||
        !hasLane(ranks, peer->cta.rank) || turns[peer->cta.rank]++ != turn ||
        box.blurred || other.blurred)
      continue;
    bool linesUp = false;
    for (auto [dimension, extent] : llvm::enumerate(copy.map.box)) {
      auto expected = other.coordinates;
      expected[dimension] +=
          int64_t(extent) * (getShare(warp) - getShare(*peer));
      linesUp |= expected == box.coordinates;
    }
    if (!linesUp)
      Fault(warp, *box.op, Rule::Divergence,
            formatv("CTAs {0} and {1} of the cluster share this load, but name "
                    "different tiles of `{2}`",
                    peer->cta.rank, warp.cta.rank, copy.tensor.name))
          .resource(copy.tensor.name)
          .help("give every CTA of a multicast the same origin, or drop the "
                "multicast");
  }
  barrier.shares.emplace_back(&warp, box);
}

static void issueLoad(Warp &warp, const Box &box, unsigned lane, Lanes ranks,
                      unsigned rank, int64_t barrierAddress) {
  const Instruction &op = *box.op;
  Cluster &cluster = warp.cluster;
  std::optional<unsigned> mbarrier =
      findMbarrier(warp, op, laneBit(lane), op.variant != 0 ? rank & ~1U : rank,
                   barrierAddress);
  if (!mbarrier)
    return;
  Geometry copy(warp.run, box);
  Cta &destination = cluster.ctas[rank];
  Access access =
      makeAccess(warp, Access::Write, Access::BulkLoad, laneBit(lane));
  access.mbarrier = *mbarrier;
  access.time = cluster.mbarriers[*mbarrier].completed + 1;
  accessShared(warp, access, destination, copy.getFootprint());
  if (BufferUse *use = warp.run.result.buffers.get())
    use->load(op, copy.buffer, destination, copy.getFootprint(),
              copy.isInside());
  if (copy.buffer.reinterpreted)
    destination.shared.setWriter(box.address, box.address + box.bytes,
                                 warp.here(), copy.buffer);
  access.kind = Access::Read;
  accessTensor(warp, copy, access);
  if (rank == firstLane(ranks) && !llvm::has_single_bit(ranks) &&
      warp.run.code.places[op.place].splits)
    checkShare(warp, box, ranks, cluster.mbarriers[*mbarrier]);

  BulkLoad load = {box, &warp, &destination, *mbarrier,
                   countBytes(warp, op, lane, *mbarrier, box.bytes)};
  if (warp.run.isLate(warp.run.options.copies))
    cluster.loads.push_back(load);
  else
    land(cluster, load);
}

void machine::executeTmaLoad(Warp &warp, const Instruction &op) {
  unsigned barrier = warp.run.code.kernel.parameters[op.second].box.size() + 1;
  for (unsigned n = barrier; n < op.numOperands; ++n)
    if (!requireKnown(warp, op, op.operands[n], "the barrier of a copy"))
      return;
  for (unsigned lane : EachLane{warp.active}) {
    std::optional<Box> box = makeBox(warp, op, lane);
    if (!box)
      return;
    Lanes ranks = barrier + 1 < op.numOperands
                      ? warp.getBits(op.operands[barrier + 1])[lane]
                      : laneBit(warp.cta.rank);
    for (unsigned rank : EachLane{ranks})
      issueLoad(warp, *box, lane, ranks, rank,
                warp.getBits(op.operands[barrier])[lane]);
  }
  warp.run.offerTurn(warp);
}

//===----------------------------------------------------------------------===//
// Stores
//===----------------------------------------------------------------------===//

static void readSource(Warp &warp, BulkStore &store) {
  if (!warp.run.simulate || std::exchange(store.read, true))
    return;
  const uint8_t *source = &warp.cta.shared.data[store.box.address];
  store.staged.assign(source, source + store.box.bytes);
}

static void writeTensor(Warp &warp, BulkStore &store) {
  readSource(warp, store);
  if (!warp.run.simulate || std::exchange(store.written, true))
    return;
  Geometry copy(warp.run, store.box);
  const Instruction &op = *store.box.op;
  unsigned size = op.count != 0 ? copy.tensor.elementBytes : kChunkBytes;
  copy.forEachRow([&](const Row &row) {
    for (uint32_t at = row.begin; at < row.end; at += size) {
      const uint8_t *from =
          &store.staged[copy.locate(row, at) - store.box.address];
      uint8_t *to = copy.getData(row, at);
      if (op.count != 0)
        storeScalar(
            to, size,
            applyAtomic(op, loadScalar(to, size), loadScalar(from, size)));
      else
        std::memcpy(to, from, std::min(size, row.end - at));
    }
  });
  ++warp.run.changes;
}

/// Marks the rows of a store as written; only workspace may take poison.
static void markWritten(Warp &warp, const Geometry &copy) {
  Tensor &tensor = copy.tensor;
  const Instruction &op = *copy.box.op;
  bool suspect = warp.cta.shared.mayHoldPoison(copy.getFootprint());
  copy.forEachRow([&](const Row &row) {
    int64_t begin = row.global + row.begin, end = row.global + row.end;
    if (op.count != 0 && begin < end && !tensor.isDefined(begin, end - begin) &&
        warp.run.isFirst(warp.here(), Rule::UninitializedRead, 1))
      Fault(warp, op, Rule::UninitializedRead,
            formatv(
                "{0} reduces into the row from {1}, which nothing has written",
                nameRole(warp), tensor.describe(begin)))
          .resource(tensor.name)
          .help("fill the tensor first, or declare it as `inout`");
    for (int64_t line = begin / kLineBytes;
         begin < end && line * kLineBytes < end; ++line)
      tensor.setWritten(line, clipToLine(begin, end, line));
    if (row.end % kChunkBytes != 0 && !warp.run.stopped)
      Fault(warp, op, Rule::OutOfBounds,
            formatv("the rows of `{0}` have {1} bytes, but a TMA store is "
                    "clipped only to a multiple of {2}",
                    tensor.name, tensor.getRowLength() * tensor.elementBytes,
                    kChunkBytes))
          .resource(tensor.name)
          .help("declare a row length that is a multiple of 16 bytes");
    for (uint32_t at = row.begin; suspect && at < row.end;
         at += tensor.elementBytes) {
      Element element = warp.cta.shared.read(copy.locate(row, at),
                                             tensor.elementBytes, warp.here());
      int64_t address = row.global + at;
      if (element.poison != 0 && tensor.scratch) {
        tensor.setWritten(
            address / kLineBytes, 0,
            getByteRange(address % kLineBytes, tensor.elementBytes));
      } else if (element.poison != 0) {
        reportPoison(warp, op, element.poisonSource, tensor.describe(address));
        suspect = false;
      }
    }
  });
}

static void issueStore(Warp &warp, const Box &box, unsigned lane) {
  Geometry copy(warp.run, box);
  for (size_t n = 0; n < copy.map.box.size() && !box.blurred; ++n) {
    if (box.coordinates[n] >= 0)
      continue;
    Fault(
        warp, *box.op, Rule::OutOfBounds,
        formatv("a TMA store needs coordinates that are not negative, but has "
                "{0}",
                box.coordinates[n]))
        .resource(copy.tensor.name);
    return;
  }
  BulkStore &store = warp.stores.emplace_back();
  store.box = box;
  store.lane = lane;
  store.group = warp.bulkGroups[lane];
  store.completion = warp.cluster.addCompletion();

  Access access =
      makeAccess(warp, Access::Read, Access::BulkStore, laneBit(lane));
  access.time = store.completion;
  accessShared(warp, access, warp.cta, copy.getFootprint());
  if (BufferUse *use = warp.run.result.buffers.get())
    use->read(*box.op, warp.cta, copy.getFootprint());
  if (copy.buffer.reinterpreted)
    warp.cta.shared.checkLayout(warp, copy.buffer, box.address,
                                box.address + box.bytes);
  access.kind = box.op->count != 0 ? Access::Update : Access::Write;
  access.time = warp.cluster.addCompletion();
  accessTensor(warp, copy, access);
  if (!box.blurred)
    markWritten(warp, copy);
  if (!warp.run.isLate(warp.run.options.copies))
    writeTensor(warp, store);
}

void machine::executeTmaStore(Warp &warp, const Instruction &op) {
  if (!checkWritable(warp, op,
                     warp.run.code.kernel.parameters[op.second].index))
    return;
  for (unsigned lane : EachLane{warp.active})
    if (std::optional<Box> box = makeBox(warp, op, lane))
      issueStore(warp, *box, lane);
}

void machine::executeBulkCommit(Warp &warp, const Instruction &) {
  for (unsigned lane : EachLane{warp.active})
    ++warp.bulkGroups[lane];
}

void machine::executeBulkWait(Warp &warp, const Instruction &op) {
  auto isCovered = [&](const BulkStore &store) {
    return hasLane(warp.active, store.lane) &&
           store.group + op.count < warp.bulkGroups[store.lane];
  };
  if (!std::exchange(warp.resumed, false) && warp.run.simulate &&
      llvm::any_of(warp.stores, [&](const BulkStore &store) {
        return isCovered(store) && !store.read;
      }))
    return warp.suspend(Warp::Status::Lagging);

  bool sourceOnly = op.variant != 0;
  for (BulkStore &store : warp.stores) {
    if (!isCovered(store))
      continue;
    for (Time n = 0; n < (sourceOnly ? 1 : 2); ++n) {
      Time &seen = warp.cluster.completions[store.completion + n];
      if (seen != 0)
        continue;
      seen = warp.knowledge.now();
      warp.knowledge.touch(laneBit(store.lane));
    }
    if (sourceOnly)
      readSource(warp, store);
    else
      writeTensor(warp, store);
  }
  if (!sourceOnly)
    llvm::erase_if(warp.stores, isCovered);
}

void machine::exitStores(Warp &warp) {
  for (const BulkStore &store : warp.stores) {
    if (warp.cluster.completions[store.completion] != 0)
      continue;
    Geometry copy(warp.run, store.box);
    Fault(warp, *store.box.op, Rule::InFlightAtExit,
          formatv("{0} can exit while this store still reads `{1}`",
                  nameRole(warp), copy.buffer.name))
        .buffer(copy.buffer, store.box.address)
        .help(store.group == warp.bulkGroups[store.lane]
                  ? "commit the store, and wait for it, in the thread that "
                    "issued it"
                  : "wait for the store in the thread that issued it");
    return;
  }
}

void machine::finishStores(Warp &warp) {
  for (BulkStore &store : warp.stores)
    writeTensor(warp, store);
  warp.stores.clear();
}
