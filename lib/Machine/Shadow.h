//===- Shadow.h - Who accessed which bytes, and when ----------------------===//
//
// Accesses by threads are kept by line of 128 bytes, one record for the part of
// a warp's instruction that falls in the line. Bulk copies and matrix operands
// in shared memory are kept whole, as ranges.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_LIB_MACHINE_SHADOW_H
#define CAKE_LIB_MACHINE_SHADOW_H

#include "Clock.h"
#include "llvm/ADT/BitVector.h"

namespace cake::machine {

struct Warp;
struct Cta;
struct Tensor;

constexpr unsigned kLineBytes = 128;
constexpr unsigned kChunkBytes = 16;
constexpr unsigned kLineChunks = kLineBytes / kChunkBytes;

/// A set of the bytes of a line.
using Bytes = unsigned __int128;
constexpr Bytes kAllBytes = ~Bytes(0);

constexpr Bytes getByteRange(unsigned first, unsigned count) {
  return count == 0 ? 0 : kAllBytes >> (kLineBytes - count) << first;
}

/// The part of the bytes from `begin` up to `end` that lies in `line`.
constexpr Bytes clipToLine(int64_t begin, int64_t end, int64_t line) {
  int64_t first = std::max<int64_t>(begin - line * kLineBytes, 0);
  int64_t last = std::min<int64_t>(end - line * kLineBytes, kLineBytes);
  return first < last ? getByteRange(first, last - first) : 0;
}

inline unsigned firstByte(Bytes bytes) {
  auto low = static_cast<uint64_t>(bytes);
  return low != 0 ? llvm::countr_zero(low)
                  : 64 + llvm::countr_zero(static_cast<uint64_t>(bytes >> 64));
}

struct Access {
  enum Kind : uint8_t { Read, Write, Update };
  /// Who accesses, which says how others learn that it is over.
  enum Agent : uint8_t {
    /// Each of `lanes`, at `time`.
    Threads,
    /// The warp as one, at `time`.
    WholeWarp,
    /// A `cp.async` of each of `lanes`; `time` is the number of its completion.
    /// It stays in the generic proxy, and so does not count for `isAsync`.
    ThreadCopy,
    /// A wgmma; `time` is the number of its completion.
    Product,
    /// A bulk store of the one of `lanes`; `time` is as for a product.
    BulkStore,
    /// A bulk load, which is over when mbarrier `mbarrier` has completed `time`
    /// phases.
    BulkLoad,
    /// A `tcgen05` product or copy, issued at `time`.
    TensorCore,
  };

  uint32_t instruction;
  Time time;
  Lanes lanes;
  /// Which of the launch's clusters, in the order in which they started.
  uint32_t cluster;
  uint16_t warp;
  uint16_t mbarrier;
  Kind kind;
  Agent agent;
  /// Unknown data decides whether it happens.
  bool conditional;
  /// It touches only some of its bytes, and which is not known.
  bool blurred;

  bool isAsync() const { return agent >= Product; }
  bool isCertain() const { return !conditional && !blurred; }
};

/// An access, as far as it lies in one line.
struct Record {
  Bytes bytes;
  Access access;
  /// Of `Threads`: the bytes of each lane. Otherwise 0.
  uint8_t size;
  /// Of `Threads`: where each lane's bytes start; 0 for other lanes.
  uint8_t offsets[kWarpSize];

  /// The bytes that these of its lanes access.
  Bytes getBytes(Lanes lanes) const;
};

struct Line {
  llvm::SmallVector<Record, 1> writes;
  /// Reads, and atomic updates.
  llvm::SmallVector<Record, 0> others;
};

/// Bytes of shared memory between two addresses.
struct Footprint {
  uint32_t begin, end;
  /// For each line from that of `begin`, the set of its chunks that belong.
  /// Null where all bytes do.
  const uint8_t *chunks = nullptr;

  uint32_t getFirstLine() const { return begin / kLineBytes; }
  uint32_t getEndLine() const { return (end + kLineBytes - 1) / kLineBytes; }
  Bytes getBytes(uint32_t line) const;
};

struct RangeRecord {
  Footprint footprint;
  Access access;
};

/// The addresses of one instruction's lanes, `size` bytes at each.
struct LaneAddresses {
  Lanes lanes;
  unsigned size;
  int64_t at[kWarpSize];
};

/// The shadow of one CTA's shared memory.
struct SharedShadow {
  SharedShadow(unsigned bytes, unsigned warps);

  /// Made when a thread first accesses them.
  std::vector<std::unique_ptr<Line>> lines;
  /// The lines that may have a write or an update, and that may have a read.
  llvm::BitVector written, read;
  std::vector<RangeRecord> rangeWrites;
  /// For each warp of the CTA.
  std::vector<std::vector<RangeRecord>> rangeReads;
};

/// An access that `warp` makes now, by the instruction that it is at.
Access makeAccess(Warp &warp, Access::Kind kind, Access::Agent agent,
                  Lanes lanes);

/// Each reports the races of `access` with earlier ones, and records it. Those
/// for lanes return whether two of the lanes write to the same address.
bool accessShared(Warp &warp, const Access &access, Cta &cta,
                  const LaneAddresses &addresses);
void accessShared(Warp &warp, const Access &access, Cta &cta,
                  const Footprint &footprint);
bool accessGlobal(Warp &warp, const Access &access, Tensor &tensor,
                  const LaneAddresses &addresses);
void accessGlobal(Warp &warp, const Access &access, Tensor &tensor,
                  int64_t begin, int64_t end);

/// Two accesses that need more order than they have.
struct Conflict {
  const Access &earlier, &later;
  /// They are ordered, but no proxy fence lies between them.
  bool unfenced;
  /// Where they meet: in a CTA's shared memory or else in a tensor.
  const Cta *cta;
  const Tensor *tensor;
  int64_t address;
};

/// `warp` makes the later access.
void reportConflict(Warp &warp, const Conflict &conflict);

} // namespace cake::machine

#endif // CAKE_LIB_MACHINE_SHADOW_H
