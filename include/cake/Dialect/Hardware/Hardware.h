//===- Hardware.h - The cake_hw dialect -----------------------------------===//

#ifndef CAKE_DIALECT_HARDWARE_HARDWARE_H
#define CAKE_DIALECT_HARDWARE_HARDWARE_H

#include "cake/Dialect/Base/Base.h"
#include "cake/Plan/Plan.h"
#include "mlir/IR/BuiltinOps.h"

#include "cake/Dialect/Hardware/Dialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "cake/Dialect/Hardware/Types.h.inc"
#define GET_ATTRDEF_CLASSES
#include "cake/Dialect/Hardware/Attrs.h.inc"
#define GET_OP_CLASSES
#include "cake/Dialect/Hardware/Ops.h.inc"

namespace cake::hw {

/// The plan of a derived module: that of its one program, or else of its one
/// kernel. Reports a finding when it has no single entry.
mlir::FailureOr<plan::Plan> getPlan(mlir::ModuleOp module);

} // namespace cake::hw

#endif // CAKE_DIALECT_HARDWARE_HARDWARE_H
