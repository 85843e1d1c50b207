//===- Passes.h - The steps from authored to derived IR -------------------===//

#ifndef CAKE_TRANSFORMS_PASSES_H
#define CAKE_TRANSFORMS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace cake {

#define GEN_PASS_DECL
#include "cake/Transforms/Passes.h.inc"

/// Adds the checks that need no derivation, to a pipeline on a module.
void buildStaticChecksPipeline(mlir::OpPassManager &pm);

/// Adds those checks, and every step to `cake_hw`. Derived IR stays as it is.
void buildDerivePipeline(mlir::OpPassManager &pm);

/// Registers each step, and all of them as `--cake-derive`.
void registerDerivePasses();

} // namespace cake

#endif // CAKE_TRANSFORMS_PASSES_H
