//===- AsyncCopies.cpp - Tiles that a team copies piece by piece ----------===//

#include "Expander.h"

using namespace mlir;
using namespace cake;

void Expander::expand(AsyncLoadOp op) {
  View view = getView(op.getView());
  Value tensor = op.getTensor();
  Values start = getAll(op.getOrigin());
  SmallVector<int64_t> dims =
      getSpannedDims(op.getDims(), start.size(), view.type.getRank());
  for (auto [dimension, index] : llvm::enumerate(start))
    if (!llvm::is_contained(dims, int64_t(dimension)))
      expectInside(index, 1, getExtent(tensor, dimension), b.i1(true),
                   getTensorName(tensor), dimension);

  int64_t width = op.getBytes() / view.type.getElementBytes();
  auto piece = VectorType::get(width, view.type.getElementType());
  int64_t rowPieces = view.type.getShape().back() / width;
  int64_t pieces = llvm::product_of(view.type.getShape()) / width;
  int64_t threads = int64_t(team.warps) * kWarpSize;
  Value thread =
      team.role ? b.bitOr(b.mul(team.warp, kWarpSize), lane) : threadId;
  // Where the team takes whole swizzle atoms in each round, a thread's pieces
  // lie a constant distance apart.
  bool strides = dims.size() == 2 &&
                 threads % (rowPieces *
                            (view.type.getSwizzle() != 0 ? kSwizzleRows : 1)) ==
                     0;

  Values indices;
  Value address, offset;
  for (int64_t first = 0; first < pieces; first += threads) {
    if (first == 0 || !strides) {
      Value number = b.add(thread, first);
      Values place = {b.mul(b.rem(number, rowPieces), width)};
      if (dims.size() == 2)
        place.insert(place.begin(), b.div(number, rowPieces));
      address = swizzle(b.add(view.address, getByteOffset(view.type, place)),
                        view.type);
      indices = start;
      for (auto [dimension, index] : llvm::zip(dims, place))
        indices[dimension] = b.add(indices[dimension], index);
      offset = getElementOffset(tensor, indices);
    } else {
      int64_t rows = threads / rowPieces;
      address = b.add(address, view.type.getByteOffset({rows, 0}));
      indices[dims[0]] = b.add(indices[dims[0]], rows);
      offset = b.add(offset, b.mul(getStride(tensor, dims[0]), rows));
    }
    Value mask = first + threads <= pieces ? b.i1(true)
                                           : b.below(thread, pieces - first);
    Value inside = mask;
    for (int64_t dimension : dims)
      inside = b.bitAnd(
          b.below(indices[dimension], getExtent(tensor, dimension)), inside);
    emit<hw::AsyncCopyOp>(address, view.buffer, mask, getPointer(tensor),
                          offset, inside, piece);
  }
  if (!op.getBarrier())
    return;
  Value barrier = get(op.getBarrier());
  emit<hw::ConvergeOp>(1, ValueRange(barrier));
  emit<hw::AsyncSignalOp>(barrier);
}

void Expander::expand(AsyncCommitOp) { emit<hw::AsyncCommitOp>(); }

void Expander::expand(AsyncWaitOp op) {
  emit<hw::AsyncWaitOp>(op.getPending());
}
