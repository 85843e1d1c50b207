//===- ToolDialects.cpp - The dialects that the tools read ----------------===//

#include "ToolDialects.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

void cake::registerToolDialects(DialectRegistry &registry) {
  registerDialects(registry);
  registry.insert<cf::ControlFlowDialect, func::FuncDialect,
                  memref::MemRefDialect>();
}
