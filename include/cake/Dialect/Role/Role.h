//===- Role.h - The cake_role dialect -------------------------------------===//

#ifndef CAKE_DIALECT_ROLE_ROLE_H
#define CAKE_DIALECT_ROLE_ROLE_H

#include "cake/Dialect/Base/Base.h"

#include "cake/Dialect/Role/Dialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "cake/Dialect/Role/Types.h.inc"
#define GET_ATTRDEF_CLASSES
#include "cake/Dialect/Role/Attrs.h.inc"
#define GET_OP_CLASSES
#include "cake/Dialect/Role/Ops.h.inc"

namespace cake::role {

/// The name that stands for the whole CTA, in code outside the roles.
constexpr llvm::StringLiteral kCta = "cta";

/// The name of the role that runs `op`, or `kCta`.
llvm::StringRef getRoleName(mlir::Operation *op);

} // namespace cake::role

#endif // CAKE_DIALECT_ROLE_ROLE_H
