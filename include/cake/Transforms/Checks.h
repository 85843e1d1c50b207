//===- Checks.h - The passes that check and change nothing ----------------===//

#ifndef CAKE_TRANSFORMS_CHECKS_H
#define CAKE_TRANSFORMS_CHECKS_H

#include "cake/Analysis/Check.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace mlir {
class Pass;
} // namespace mlir

namespace cake {

/// `--cake-check-machine`: runs picked cases of derived IR on the machine.
std::unique_ptr<mlir::Pass> createCheckMachinePass();

/// `--cake-check-bounds`: proves or refutes the bounds of authored IR.
std::unique_ptr<mlir::Pass> createCheckBoundsPass();

/// `--cake-check-dispatch`: proves or refutes that the guards of a dispatcher
/// leave no gap, are all live, and imply what their kernels need.
std::unique_ptr<mlir::Pass> createCheckDispatchPass();

/// `--cake-verify`: runs all gates, on authored or derived IR.
std::unique_ptr<mlir::Pass> createVerifyPass();

/// `--cake-cost`: remarks on the time at one shape, and emits the hints.
std::unique_ptr<mlir::Pass> createCostPass();

/// A derived copy of `module`. Returns null, with diagnostics, if a static gate
/// refuses it.
mlir::OwningOpRef<mlir::ModuleOp> deriveCopy(mlir::ModuleOp module);

/// Runs all gates. The static ones emit diagnostics, and the others add to
/// `report`. Returns an error only when the options do not fit the module.
llvm::Error runGates(mlir::ModuleOp module,
                     const analysis::CheckOptions &options,
                     analysis::Report &report);

void registerCheckPasses();

} // namespace cake

#endif // CAKE_TRANSFORMS_CHECKS_H
