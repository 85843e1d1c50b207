//===- Prune.h - Drops what a front end computed but never used -----------===//

#ifndef CAKE_LIB_CAPI_PRUNE_H
#define CAKE_LIB_CAPI_PRUNE_H

namespace mlir {
class Operation;
} // namespace mlir

namespace cake {

/// Erases the pure ops under `root`, and the values carried by loops and
/// branches, that nothing else depends on. Everything else stays in its place.
void pruneUnused(mlir::Operation *root);

} // namespace cake

#endif // CAKE_LIB_CAPI_PRUNE_H
