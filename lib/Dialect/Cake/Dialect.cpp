//===- Dialect.cpp - Generated code of the cake dialect -------------------===//

#include "cake/Dialect/Cake/Cake.h"

#include "cake/Dialect/Pipeline/Pipeline.h"
#include "cake/Dialect/Role/Role.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "cake/Dialect/Cake/Dialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "cake/Dialect/Cake/Types.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "cake/Dialect/Cake/Attrs.cpp.inc"
#define GET_OP_CLASSES
#include "cake/Dialect/Cake/Ops.cpp.inc"

void cake::CakeDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "cake/Dialect/Cake/Types.cpp.inc"
      >();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "cake/Dialect/Cake/Attrs.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "cake/Dialect/Cake/Ops.cpp.inc"
      >();
}
