//===- Tactics.h - Passes that change an authored schedule ----------------===//
//
// A tactic rewrites authored IR where its precondition holds, and leaves the
// rest alone. Its result is a new candidate, which the gates judge afresh.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_TRANSFORMS_TACTICS_H
#define CAKE_TRANSFORMS_TACTICS_H

#include <memory>

namespace mlir {
class Pass;
} // namespace mlir

namespace cake {

/// `--cake-overlap-products`: keeps one `wgmma` in flight behind the next.
std::unique_ptr<mlir::Pass> createOverlapProductsPass();

/// `--cake-pipeline-depth`: changes the stages of a ring and of its buffers.
std::unique_ptr<mlir::Pass> createPipelineDepthPass();

/// `--cake-take-turns`: makes a role's instances start their products in turn.
std::unique_ptr<mlir::Pass> createTakeTurnsPass();

/// `--cake-unroll-loads`: unrolls the innermost loops that load from tensors.
std::unique_ptr<mlir::Pass> createUnrollLoadsPass();

} // namespace cake

#endif // CAKE_TRANSFORMS_TACTICS_H
