//===- Verifiers.h - Checks that several ops share ------------------------===//

#ifndef CAKE_LIB_DIALECT_CAKE_VERIFIERS_H
#define CAKE_LIB_DIALECT_CAKE_VERIFIERS_H

#include "cake/Dialect/Base/Operands.h"
#include "cake/Dialect/Base/Sources.h"
#include "cake/Dialect/Cake/Cake.h"
#include "llvm/ADT/Sequence.h"

namespace cake {

/// `verifySingleOperands` for the first `count` groups.
template <typename Op>
llvm::LogicalResult verifyLeadingOperands(Op op, unsigned count) {
  return verifySingleOperands(op, llvm::seq(count));
}

/// The element type of a tensor or a buffer.
mlir::Type getMemoryElement(mlir::Type memory);

/// Checks that `memory` holds elements of type `element`.
llvm::LogicalResult verifyElement(mlir::Location loc, mlir::Type element,
                                  mlir::Value memory);

/// Checks that `memory` is no `in` tensor.
llvm::LogicalResult verifyWritable(mlir::Location loc, mlir::Value memory);

/// Checks that `indices` has one value for each dimension of `memory`.
llvm::LogicalResult verifyIndices(mlir::Location loc, mlir::Value memory,
                                  mlir::ValueRange indices);

/// Checks that a tile of `tileRank` can span `dims` of `tensor`.
llvm::LogicalResult verifyDims(mlir::Location loc, mlir::Value tensor,
                               std::optional<llvm::ArrayRef<int64_t>> dims,
                               unsigned tileRank);

} // namespace cake

#endif // CAKE_LIB_DIALECT_CAKE_VERIFIERS_H
