//===- Tcgen05Ops.cpp - Tensor memory and its matrix products -------------===//

#include "cake/Dialect/Hardware/Hardware.h"
#include "cake/Target/Target.h"

using namespace mlir;
using namespace cake;
using namespace cake::hw;

static LogicalResult verifyCount(Operation *op, StringRef what, int64_t count,
                                 int64_t min, int64_t max) {
  if (count >= min && count <= max && llvm::isPowerOf2_64(count))
    return success();
  return op->emitOpError() << "needs a power of two of " << what << " from "
                           << min << " to " << max << ", but got " << count;
}

LogicalResult TmemAllocOp::verify() {
  return verifyCount(*this, "columns", getColumns(), kMinTmemColumns,
                     kTmemColumns);
}

LogicalResult TmemDeallocOp::verify() {
  return verifyCount(*this, "columns", getColumns(), kMinTmemColumns,
                     kTmemColumns);
}

LogicalResult TmemLoadOp::verify() {
  if (!llvm::all_of((*this)->getUsers(), llvm::IsaPred<TmemWaitLoadOp>))
    return emitOpError() << "has registers that are used before a wait";
  return verifyCount(*this, "registers", getType().getNumElements(), 1,
                     kMaxTmemRegisters);
}

LogicalResult TmemWaitLoadOp::verify() {
  if (!llvm::equal(getValues().getTypes(), getLoaded().getTypes()))
    return emitOpError() << "needs results of the types of its operands";
  return success();
}

LogicalResult TmemStoreOp::verify() {
  return verifyCount(*this, "registers", getValue().getType().getNumElements(),
                     1, kMaxTmemRegisters);
}

LogicalResult Tcgen05MmaOp::verify() {
  if (!getScales().empty() && getScales().size() != 2)
    return emitOpError() << "needs scales for both operands, or for neither";
  if (!getScales().empty() && !getF8())
    return emitOpError() << "needs `f8` operands for its scales";
  return success();
}
