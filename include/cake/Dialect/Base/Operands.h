//===- Operands.h - Checks on groups of operands --------------------------===//

#ifndef CAKE_DIALECT_BASE_OPERANDS_H
#define CAKE_DIALECT_BASE_OPERANDS_H

#include "llvm/Support/LogicalResult.h"

namespace cake {

/// Checks that each of these `groups` of operands has one value. ODS trusts
/// `operandSegmentSizes` on that, so this comes before any accessor.
template <typename Op, typename Groups>
llvm::LogicalResult verifySingleOperands(Op op, const Groups &groups) {
  for (unsigned group : groups)
    if (int size = op.getProperties().operandSegmentSizes[group]; size != 1)
      return op.emitOpError()
             << "needs one operand in group " << group << ", but got " << size;
  return llvm::success();
}

} // namespace cake

#endif // CAKE_DIALECT_BASE_OPERANDS_H
