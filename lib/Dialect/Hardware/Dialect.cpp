//===- Dialect.cpp - Generated code of the cake_hw dialect ----------------===//

#include "cake/Dialect/Hardware/Hardware.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "cake/Dialect/Hardware/Dialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "cake/Dialect/Hardware/Types.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "cake/Dialect/Hardware/Attrs.cpp.inc"
#define GET_OP_CLASSES
#include "cake/Dialect/Hardware/Ops.cpp.inc"

void cake::hw::HardwareDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "cake/Dialect/Hardware/Types.cpp.inc"
      >();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "cake/Dialect/Hardware/Attrs.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "cake/Dialect/Hardware/Ops.cpp.inc"
      >();
}
