//===- Barrier.h - The cake_bar dialect -----------------------------------===//

#ifndef CAKE_DIALECT_BARRIER_BARRIER_H
#define CAKE_DIALECT_BARRIER_BARRIER_H

#include "cake/Dialect/Base/Base.h"

#include "cake/Dialect/Barrier/Dialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "cake/Dialect/Barrier/Types.h.inc"
#define GET_ATTRDEF_CLASSES
#include "cake/Dialect/Barrier/Attrs.h.inc"
#define GET_OP_CLASSES
#include "cake/Dialect/Barrier/Ops.h.inc"

namespace cake::bar {

/// The declaration of `barrier`, or of the array that it is an element of.
/// Returns null for a pipeline's barrier that has yet to be expanded.
mlir::Operation *getDeclaration(mlir::Value barrier);

/// Checks that `barrier` is one barrier, and not a whole array.
llvm::LogicalResult verifySingle(mlir::Location loc, mlir::Value barrier);

/// The party of `parties` that is the role `name`, or null.
PartyAttr findParty(mlir::ArrayAttr parties, llvm::StringRef name);

/// The syntax of a list of parties: `["load" by elected, "math"]`.
llvm::ParseResult parseParties(mlir::OpAsmParser &parser,
                               mlir::ArrayAttr &parties);
void printParties(mlir::OpAsmPrinter &printer, mlir::Operation *,
                  mlir::ArrayAttr parties);

} // namespace cake::bar

#endif // CAKE_DIALECT_BARRIER_BARRIER_H
