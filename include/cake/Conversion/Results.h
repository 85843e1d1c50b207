//===- Results.h - What the back end leaves on a module -------------------===//

#ifndef CAKE_CONVERSION_RESULTS_H
#define CAKE_CONVERSION_RESULTS_H

#include "cake/Plan/Plan.h"
#include "mlir/IR/BuiltinOps.h"

namespace cake {

/// The PTX of all of the module's kernels; empty if none has been lowered.
llvm::StringRef getPtx(mlir::ModuleOp module);

/// The launch plan of the program or the kernel `entry`, once the module has
/// been converted. `plan::toJson` gives the text for `cakeProgramCreate`.
llvm::Expected<plan::Plan> getLoweredPlan(mlir::ModuleOp module,
                                          llvm::StringRef entry);

} // namespace cake

#endif // CAKE_CONVERSION_RESULTS_H
