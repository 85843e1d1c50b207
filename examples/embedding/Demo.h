//===- Demo.h - The demo dialect and its lowering -------------------------===//

#ifndef DEMO_H
#define DEMO_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Pass/Pass.h"

#include "DemoDialect.h.inc"
#define GET_OP_CLASSES
#include "DemoOps.h.inc"

namespace demo {

/// Replaces each `demo.row_sum` with a `cake.kernel` of the same name.
std::unique_ptr<mlir::Pass> createLowerToCakePass();

} // namespace demo

#endif // DEMO_H
