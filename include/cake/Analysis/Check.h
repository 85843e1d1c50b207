//===- Check.h - Checks over a kernel's whole domain ----------------------===//
//
// These change no IR, and add what they find to a report. They return an
// error only when the options do not fit the module.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_ANALYSIS_CHECK_H
#define CAKE_ANALYSIS_CHECK_H

#include "cake/Analysis/Report.h"
#include "llvm/Support/LogicalResult.h"

namespace mlir {
class ModuleOp;
} // namespace mlir

namespace cake::analysis {

struct CheckOptions {
  /// The sizes to fix. The others range over their declared domains.
  Shape shape;
  /// The most warp instructions that one case may run.
  uint64_t budget = 20'000'000;
};

/// Proves or refutes the bounds and the 32-bit arithmetic of each index in
/// `authored`. `derived` is its derived form.
llvm::Error checkBounds(mlir::ModuleOp authored, mlir::ModuleOp derived,
                        const CheckOptions &options, Report &report);

/// Reports the products of `authored` that a later trip of their loop replaces
/// unread.
void checkProducts(mlir::ModuleOp authored, Report &report);

/// Reports each ticket whose number nothing reads, and fails if there is one.
llvm::LogicalResult checkTickets(mlir::ModuleOp authored, Report &report);

/// Picks cases for each kernel and program of `derived`, and runs them on the
/// machine.
llvm::Error checkMachine(mlir::ModuleOp derived, const CheckOptions &options,
                         Report &report);

/// The part of `checkMachine` that concerns no kernel alone.
llvm::Error checkPrograms(mlir::ModuleOp derived, const CheckOptions &options,
                          Report &report);

/// Proves, over the whole domain of each dispatcher, that every shape has a
/// route, that every route has a shape, and that its kernels accept its shapes.
void checkDispatch(mlir::ModuleOp authored, mlir::ModuleOp derived,
                   Report &report);

/// Runs `plan`, the plan of `derived`, on `values`, which hold real data.
llvm::Error simulate(mlir::ModuleOp derived, const plan::Plan &plan,
                     llvm::ArrayRef<plan::Value> values,
                     machine::Options options, Report &report);

} // namespace cake::analysis

#endif // CAKE_ANALYSIS_CHECK_H
