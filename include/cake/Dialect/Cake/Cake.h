//===- Cake.h - The cake dialect ------------------------------------------===//

#ifndef CAKE_DIALECT_CAKE_CAKE_H
#define CAKE_DIALECT_CAKE_CAKE_H

#include "cake/Dialect/Barrier/Barrier.h"
#include "cake/Dialect/Resource/Resource.h"
#include "cake/Plan/Plan.h"

#include "cake/Dialect/Cake/Dialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "cake/Dialect/Cake/Types.h.inc"
#define GET_ATTRDEF_CLASSES
#include "cake/Dialect/Cake/Attrs.h.inc"
#define GET_OP_CLASSES
#include "cake/Dialect/Cake/Ops.h.inc"

namespace cake {

/// The name of a tensor argument or a workspace.
llvm::StringRef getTensorName(mlir::Value tensor);

/// The dimensions of a tensor of `rank` that a tile of `tileRank` spans: those
/// in `dims`, or else the last ones.
llvm::SmallVector<int64_t>
getSpannedDims(std::optional<llvm::ArrayRef<int64_t>> dims, unsigned rank,
               unsigned tileRank);

/// The largest number that is known to divide a dimension of `tensor`.
int64_t getKnownDivisor(mlir::Value tensor, unsigned dimension);

} // namespace cake

#endif // CAKE_DIALECT_CAKE_CAKE_H
