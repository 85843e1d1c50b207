//===- AsyncCopyOps.cpp - What threads can copy asynchronously ------------===//

#include "Verifiers.h"
#include "cake/Target/Target.h"

using namespace mlir;
using namespace cake;

/// Checks that no piece straddles the end of a row, on either side.
static LogicalResult verifyPieces(AsyncLoadOp op) {
  Location loc = op.getLoc();
  res::BufferType view = op.getView().getType();
  GlobalTensorType tensor = op.getTensor().getType();
  StringRef name = getTensorName(op.getTensor());
  int64_t bytes = op.getBytes(), element = view.getElementBytes();
  if (!llvm::is_contained({4, 8, 16}, bytes) || bytes < element)
    return report(loc, Rule::InstructionForm)
           << "a piece has 4, 8 or 16 bytes of whole elements, but got "
           << bytes;
  if (view.getShape().back() * element % bytes != 0 ||
      view.getStorage().back() * element % bytes != 0)
    return report(loc, Rule::Misaligned)
           << "pieces of " << bytes << " bytes do not fill the rows of "
           << view;
  int64_t divisor = getKnownDivisor(op.getTensor(), tensor.getRank() - 1);
  if (tensor.getAlignment() < bytes || divisor * element % bytes != 0)
    return (report(loc, Rule::Misaligned)
            << "pieces of " << bytes << " bytes need `" << name
            << "` to have that alignment, and rows of a multiple of "
            << bytes / element << " elements")
        .resource(name)
        .help(
            "declare the last size with `multiple_of`, or copy smaller pieces");
  return success();
}

LogicalResult AsyncLoadOp::verify() {
  if (failed(verifyLeadingOperands(*this, 2)))
    return failure();
  Location loc = getLoc();
  res::BufferType view = getView().getType();
  if (view.getRank() > 2 || view.getTransposed())
    return report(loc, Rule::InstructionForm)
           << "needs a vector or a matrix that is not transposed, but got "
           << view;
  if (failed(verifyIndices(loc, getTensor(), getOrigin())) ||
      failed(verifyElement(loc, view.getElementType(), getTensor())) ||
      failed(verifyDims(loc, getTensor(), getDims(), view.getRank())) ||
      (getBarrier() && failed(bar::verifySingle(loc, getBarrier()))))
    return failure();
  unsigned rank = getOrigin().size();
  if (getSpannedDims(getDims(), rank, view.getRank()).back() != rank - 1)
    return report(loc, Rule::InstructionForm)
           << "the tile must span the tensor's last dimension";
  if (getTensor().getType().getAccess() != plan::Access::In)
    return (report(loc, Rule::InstructionForm)
            << "needs an `in` tensor, but the kernel may write `"
            << getTensorName(getTensor()) << "`")
        .help("copy it with loads and stores");
  return verifyPieces(*this);
}
