//===- Tmem.h - Tensor memory, and what its users know --------------------===//

#ifndef CAKE_LIB_MACHINE_TMEM_H
#define CAKE_LIB_MACHINE_TMEM_H

#include "Code.h"
#include "Shadow.h"

namespace cake::machine {

/// A warp reaches one quarter of the lanes, so a quarter is the unit of order.
constexpr unsigned kQuarters = kTmemLanes / kWarpSize;
constexpr uint8_t kAllQuarters = (1U << kQuarters) - 1;

/// Some columns of a set of quarters.
struct TmemRange {
  uint8_t quarters;
  unsigned begin, end;
};

/// The tensor memory of one CTA.
struct TensorMemory {
  /// A column of one quarter.
  struct Cell {
    Poison poison = poisonIn(kAllLanes);
    /// Nothing while it is unwritten, since its reader is then the source.
    std::optional<uint32_t> source;
    /// Of the result of a product, or else 0: stored data is not followed.
    uint64_t identity = 0;
  };
  /// An access by a warp has the agent `WholeWarp`. Its `time` is the number of
  /// the completion for its wait; the next is that for the fence after it.
  struct Use {
    TmemRange range;
    Access access;
  };

  Cell &getCell(unsigned quarter, unsigned column) {
    return cells[quarter * columns + column];
  }
  /// Simulate use: the bits of a lane's columns.
  uint32_t *getLane(unsigned lane) { return &data[size_t(lane) * columns]; }

  unsigned columns = 0;
  bool pair = false;
  int64_t slot = 0;
  Access allocation = {};
  std::optional<uint32_t> deallocation;
  std::vector<Cell> cells;
  std::vector<uint32_t> data;
  std::vector<Use> uses;
};

/// A warp's part in tensor memory.
struct TmemUser {
  /// What its lanes knew at their last fence after a synchronisation.
  Knowledge fenced;
  /// The completions of its loads and of its stores with no wait yet, or 0.
  std::array<Time, 2> open = {};
  /// The completions that await a fence.
  llvm::SmallVector<Time, 2> unfenced = {};
  /// The lane that issues its products, once one has.
  Lanes issuer = 0;
};

// Each of these returns false or nothing after a finding that ends the run.

/// `warp` may use the tensor memory of `cta` with `op`.
bool checkAllocated(Warp &warp, const Instruction &op, const Cta &cta);
/// The allocation is for a pair exactly if `op` is.
bool checkGroup(Warp &warp, const Instruction &op);
/// The `columns` of `quarters` from `address`, which must name the first lane.
std::optional<TmemRange> locateTmem(Warp &warp, const Instruction &op,
                                    int64_t address, uint8_t quarters,
                                    unsigned columns);

/// Reports the races of `access` with earlier ones, and records it.
void accessTmem(Warp &warp, const Access &access, Cta &cta, TmemRange range);

} // namespace cake::machine

#endif // CAKE_LIB_MACHINE_TMEM_H
