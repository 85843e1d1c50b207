//===- Mma.cpp - Matrix products of one warp ------------------------------===//

#include "Expander.h"

using namespace mlir;
using namespace cake;

void Expander::expand(MmaOp op) {
  FragmentType type = op.getA().getType();
  Type element = type.getElementType();
  size_t rows = type.getRows() / FragmentLayout::kWarpRows;
  size_t columns = op.getType().getColumns() / FragmentLayout::kMmaColumns;
  size_t steps = type.getColumns() * getByteWidth(element) /
                 FragmentLayout::kMmaDepthBytes;
  Values left = getAll(op.getA()), right = getAll(op.getB());
  Values sums = getAll(op.getAccumulator());
  auto block = [&](ValueRange registers, size_t index, size_t size) {
    return b.fromElements(registers.slice(index * size, size));
  };
  // Depth comes outermost, so that neighbouring instructions are independent.
  for (size_t step = 0; step < steps; ++step) {
    for (size_t index = 0; index < rows * columns; ++index) {
      Value before = block(sums, index, 4);
      Value a = block(left, index / columns * steps + step, 4);
      Value other = block(right, step * columns + index % columns, 2);
      Value after =
          emit<hw::MmaOp>(before.getType(), before, a, other, element);
      llvm::copy(b.toElements(after), &sums[4 * index]);
    }
  }
  set(op, sums);
}

/// Which register of an `mma_acc` or `mma_a` tile holds a block of 8 rows and
/// 16 bytes.
static size_t findBlock(FragmentType type, size_t row, size_t column) {
  size_t across =
      type.getColumns() * getByteWidth(type.getElementType()) / kMaxAccessBytes;
  return (row / 2 * across + column) * 2 + row % 2;
}

void Expander::expand(AsOperandBOp op) {
  FragmentType type = op.getSource().getType();
  size_t columns = op.getType().getColumns() / FragmentLayout::kMmaColumns;
  Values source = getAll(op.getSource()), registers;
  for (size_t index = 0; index < source.size(); ++index) {
    size_t depth = index / (2 * columns) * 2 + index % 2;
    size_t column = index / 2 % columns;
    if (op.getTransposed())
      registers.push_back(source[findBlock(type, column, depth)]);
    else
      registers.push_back(
          emit<hw::MovmatrixOp>(source[findBlock(type, depth, column)]));
  }
  set(op, registers);
}

void Expander::expand(MovmatrixOp op) {
  constexpr int64_t kSide = FragmentLayout::kMmaColumns;
  FragmentType type = op.getSource().getType();
  Values source = getAll(op.getSource()), registers(source.size());
  for (int64_t down = 0; down < type.getRows() / kSide; ++down)
    for (int64_t across = 0; across < type.getColumns() / kSide; ++across)
      registers[findBlock(op.getType(), across, down)] =
          emit<hw::MovmatrixOp>(source[findBlock(type, down, across)]);
  set(op, registers);
}
