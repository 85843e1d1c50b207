//===- MmaOps.cpp - What one warp can multiply ----------------------------===//

#include "Verifiers.h"

using namespace mlir;
using namespace cake;

LogicalResult MmaOp::verify() {
  FragmentType a = getA().getType(), b = getB().getType(), sums = getType();
  if (a.getLayout() != Layout::MmaA || b.getLayout() != Layout::MmaB ||
      sums.getLayout() != Layout::MmaAcc)
    return report(getLoc(), Rule::TypeMismatch)
           << "needs the layouts mma_a, mma_b and mma_acc, but got "
           << stringifyEnum(a.getLayout()) << ", "
           << stringifyEnum(b.getLayout()) << " and "
           << stringifyEnum(sums.getLayout());
  Type element = a.getElementType();
  if (b.getElementType() != element || a.getColumns() != b.getRows() ||
      a.getRows() != sums.getRows() || b.getColumns() != sums.getColumns())
    return report(getLoc(), Rule::TypeMismatch)
           << "cannot multiply " << a << " by " << b << " into " << sums;
  bool floats = element.isF16() || element.isBF16() || element.isF32();
  if (floats ? !sums.getElementType().isF32()
             : !element.isInteger(8) || !sums.getElementType().isInteger(32))
    return report(getLoc(), Rule::InstructionForm)
           << "sums f16, bf16 or f32 into f32, or i8 into i32, but got "
           << element << " into " << sums.getElementType();
  return success();
}
