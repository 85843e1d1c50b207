//===- InFlight.h - Copies and products that have yet to complete ---------===//

#ifndef CAKE_LIB_MACHINE_INFLIGHT_H
#define CAKE_LIB_MACHINE_INFLIGHT_H

#include "Memory.h"

namespace cake::machine {

/// One box of a bulk copy, between a CTA's shared memory and a tensor.
struct Box {
  const Instruction *op;
  const Buffer *buffer;
  uint32_t address, bytes;
  std::array<int64_t, kMaxTmaRank> coordinates;
  /// Some coordinate is unknown.
  bool blurred;
};

struct BulkLoad {
  Box box;
  Warp *issuer;
  Cta *destination;
  unsigned mbarrier;
  int32_t phase;
};

struct BulkStore {
  Box box;
  unsigned lane;
  /// How many groups its thread had committed before it.
  uint32_t group;
  /// The completion of its read; the next is that of its write.
  Time completion;
  /// How far the simulator has taken it, and the bytes in between.
  bool read = false, written = false;
  std::vector<uint8_t> staged;
};

/// The `cp.async` of one warp. Each has a completion, and later ones have
/// greater numbers.
struct ThreadCopies {
  /// Copies up to `last` are over when `mbarrier` has completed `phases`.
  struct Signal {
    Time last;
    unsigned mbarrier;
    int32_t phases;
  };
  /// Simulate use: one thread's bytes, and their states, that have yet to land.
  struct Piece {
    Time completion;
    uint32_t address, size;
    std::array<uint8_t, kMaxAccessBytes> data, states;
  };

  /// Whether a phase that `clock` knows of has seen the copy land.
  bool isSignalled(Time completion, const Clock &clock) const;

  /// The last copy, and its instruction.
  Time last = 0;
  uint32_t instruction = 0;
  /// The copies that no wait has covered, and the last of each such group.
  std::vector<Time> unwaited, groups;
  std::vector<Signal> signals;
  std::vector<Piece> late;
};

constexpr unsigned kWarpRows = kWgmmaRows / kWarpgroupWarps;
constexpr unsigned kProductDepth = 16;

/// A warp's 16 rows of an accumulator, while the tensor core has them.
struct Accumulator {
  unsigned registers = 0;
  /// Goes up with each wgmma, so that an old handle shows.
  uint32_t version = 0;
  /// The fences that the warp had run when it was handed over.
  uint32_t fences = 0;
  /// The last wgmma on it, and its completion, or 0.
  uint32_t writer = 0;
  Time completion = 0;
  /// Simulate use: row by row.
  std::vector<float> values;
  /// For each register; empty where there is none.
  std::vector<Lanes> poison;
  uint32_t poisonSource = 0;
};

/// A warp's share of a wgmma that has yet to take effect.
struct Product {
  const Instruction *op;
  unsigned accumulator;
  Time completion;
  bool accumulate;
  uint64_t a, b;
  /// Whether an operand in shared memory may hold poison.
  bool suspect = false;
  /// An operand A from registers, and its poisoned rows.
  std::array<uint16_t, size_t(kWarpRows) * kProductDepth> elements;
  uint32_t poisonedRows = 0, poisonSource = 0;
  /// For each row of a sparse A, two bits for the place of each element.
  std::array<uint64_t, kWarpRows> places;
};

/// The chunks that a matrix descriptor covers, from a multiple of 1024 bytes.
struct OperandShape {
  uint32_t begin, end;
  std::vector<uint8_t> chunks;
};

} // namespace cake::machine

#endif // CAKE_LIB_MACHINE_INFLIGHT_H
