//===- Resource.h - The cake_res dialect ----------------------------------===//

#ifndef CAKE_DIALECT_RESOURCE_RESOURCE_H
#define CAKE_DIALECT_RESOURCE_RESOURCE_H

#include "cake/Dialect/Base/Base.h"

#include "cake/Dialect/Resource/Dialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "cake/Dialect/Resource/Types.h.inc"
#define GET_ATTRDEF_CLASSES
#include "cake/Dialect/Resource/Attrs.h.inc"
#define GET_OP_CLASSES
#include "cake/Dialect/Resource/Ops.h.inc"

namespace cake::res {

/// The buffers and aliases that `view` may lie in, and the offsets of the views
/// on the way there.
struct ViewOrigins {
  llvm::SmallVector<mlir::Operation *, 1> declarations;
  llvm::SmallVector<mlir::Value> offsets;
};
ViewOrigins getViewOrigins(mlir::Value view);

} // namespace cake::res

#endif // CAKE_DIALECT_RESOURCE_RESOURCE_H
