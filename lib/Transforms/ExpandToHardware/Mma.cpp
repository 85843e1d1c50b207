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
