//===- Base.h - What every CAKE dialect builds on -------------------------===//

#ifndef CAKE_DIALECT_BASE_BASE_H
#define CAKE_DIALECT_BASE_BASE_H

#include "cake/Target/DataType.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "cake/Dialect/Base/Enums.h.inc"

namespace cake {

/// The attribute that names the authored op that a derived op came from.
constexpr llvm::StringLiteral kOriginAttr = "origin";

/// Returns nothing for a type that memory cannot hold.
std::optional<DataType> getDataType(mlir::Type type);

/// The bytes that a scalar or a vector takes in memory.
unsigned getByteWidth(mlir::Type type);

} // namespace cake

#endif // CAKE_DIALECT_BASE_BASE_H
