//===- Sources.h - Where a value comes from -------------------------------===//

#ifndef CAKE_DIALECT_BASE_SOURCES_H
#define CAKE_DIALECT_BASE_SOURCES_H

#include "cake/Dialect/Base/Diagnostics.h"
#include "mlir/IR/ValueRange.h"

namespace cake {

/// The values that `value` may be, seen through loops, branches and selects.
llvm::SmallVector<mlir::Value> getSources(mlir::Value value);

/// The type of an op's first operand. Types are inferred before operands are
/// verified, so this reports a finding and returns null if it is no `T`.
template <typename T, typename Adaptor>
T getFirstOperandType(mlir::Location loc, Adaptor &adaptor,
                      llvm::StringRef expected) {
  mlir::ValueRange operands = adaptor.getOperands();
  if (operands.empty()) {
    report(loc, Rule::TypeMismatch) << "needs " << expected;
    return {};
  }
  auto type = llvm::dyn_cast<T>(operands.front().getType());
  if (!type)
    report(loc, Rule::TypeMismatch)
        << "needs " << expected << ", but got " << operands.front().getType();
  return type;
}

} // namespace cake

#endif // CAKE_DIALECT_BASE_SOURCES_H
