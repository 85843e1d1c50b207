//===- FragmentLayout.h - Which register holds which element --------------===//
//
// An element's row is its thread's first row plus an offset that depends on
// the register alone, and so is its column. A thread's rows and columns are
// numbered as slots.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_DIALECT_CAKE_FRAGMENTLAYOUT_H
#define CAKE_DIALECT_CAKE_FRAGMENTLAYOUT_H

#include "cake/Dialect/Cake/Cake.h"
#include "cake/Target/Target.h"

namespace cake {

class FragmentLayout {
public:
  /// The rows of one block that a warp holds.
  static constexpr unsigned kWarpRows = 16;
  /// Consecutive lanes that share a row, each with a run of its columns.
  static constexpr unsigned kRowLanes = 4;
  static constexpr unsigned kRun = 2;
  /// One `mma.sync` multiplies so many bytes of depth into so many columns.
  static constexpr unsigned kMmaDepthBytes = 32;
  static constexpr unsigned kMmaColumns = 8;

  explicit FragmentLayout(FragmentType type)
      : FragmentLayout(type.getRows(), type.getColumns(), type.getLayout()) {}
  FragmentLayout(int64_t rows, int64_t columns, Layout layout)
      : rows(rows), columns(columns), layout(layout) {}

  /// The warps that share one block of rows.
  unsigned getWarps() const {
    return layout == Layout::MmaAcc || isMmaOperand() ? 1 : kWarpgroupWarps;
  }
  /// The slots of these only count registers, and say nothing of positions.
  bool isMmaOperand() const {
    return layout == Layout::MmaA || layout == Layout::MmaB;
  }
  /// Whether each thread holds whole rows, as in tensor memory.
  bool hasWholeRows() const { return layout == Layout::Tmem; }
  unsigned getWarpRows() const {
    return hasWholeRows() ? kWarpSize : kWarpRows;
  }
  unsigned getRowLanes() const { return hasWholeRows() ? 1 : kRowLanes; }
  /// The rows of one block that a thread holds.
  unsigned getBlockSlots() const { return hasWholeRows() ? 1 : 2; }
  int64_t getBlockRows() const { return int64_t(getWarpRows()) * getWarps(); }
  int64_t getBlockColumns() const {
    return layout == Layout::WgmmaA || layout == Layout::MmaA ? 16 : 8;
  }

  unsigned getRowSlots() const {
    return rows == 1 ? 1 : rows / getBlockRows() * getBlockSlots();
  }
  unsigned getColumnSlots() const {
    return columns == 1 ? 1 : columns / getRowLanes();
  }
  unsigned getRegisters() const { return getRowSlots() * getColumnSlots(); }

  int64_t getRowOffset(unsigned slot) const {
    if (hasWholeRows())
      return slot * getBlockRows();
    return slot / 2 * getBlockRows() + int64_t(slot % 2) * (kWarpRows / 2);
  }
  int64_t getColumnOffset(unsigned slot) const {
    return int64_t(slot / kRun) * kRun * getRowLanes() + slot % kRun;
  }

  /// The register at these slots. A vector ignores the slot that it lacks.
  unsigned getRegister(unsigned row, unsigned column) const {
    if (rows == 1)
      return column;
    if (columns == 1)
      return row;
    if (hasWholeRows())
      return row * getColumnSlots() + column;
    return row / 2 * 2 * getColumnSlots() + column / kRun * 2 * kRun +
           row % 2 * kRun + column % kRun;
  }

  /// Calls `visit(row slot, column slot)` for each register, in their order.
  template <typename Visit> void forEach(Visit visit) const {
    for (unsigned block = 0; block < getRowSlots(); block += getBlockSlots())
      for (unsigned run = 0; run < getColumnSlots(); run += kRun)
        for (unsigned row = block;
             row < std::min(block + getBlockSlots(), getRowSlots()); ++row)
          for (unsigned column = run;
               column < std::min(run + kRun, getColumnSlots()); ++column)
            visit(row, column);
  }

private:
  int64_t rows, columns;
  Layout layout;
};

} // namespace cake

#endif // CAKE_DIALECT_CAKE_FRAGMENTLAYOUT_H
