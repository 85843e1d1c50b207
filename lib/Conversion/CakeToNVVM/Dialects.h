//===- Dialects.h - The slow headers of the conversion, precompiled -------===//

#ifndef CAKE_LIB_CONVERSION_CAKETONVVM_DIALECTS_H
#define CAKE_LIB_CONVERSION_CAKETONVVM_DIALECTS_H

// IWYU pragma: begin_exports
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Pass/Pass.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"
// IWYU pragma: end_exports

#endif // CAKE_LIB_CONVERSION_CAKETONVVM_DIALECTS_H
