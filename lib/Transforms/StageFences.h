//===- StageFences.h - Which commits and releases need a proxy fence ------===//

#ifndef CAKE_LIB_TRANSFORMS_STAGEFENCES_H
#define CAKE_LIB_TRANSFORMS_STAGEFENCES_H

#include "Kernels.h"
#include "llvm/ADT/StringSet.h"

namespace cake {

/// A buffer belongs to a pipeline if a slot's stage indexes it somewhere, or a
/// copy into it signals a slot. The machine reports any fence that this misses.
class StageFences {
public:
  explicit StageFences(KernelOp kernel);

  /// Whether `role` stores to a buffer of `ring` that TMA or `wgmma` reads.
  bool beforeCommit(llvm::StringRef ring, llvm::StringRef role) const;
  /// Whether `role` loads from or stores to a buffer of `ring` that TMA writes.
  bool beforeRelease(llvm::StringRef ring, llvm::StringRef role) const;

private:
  struct Uses {
    llvm::StringSet<> rings, loadedBy, storedBy;
    bool readAsync = false, writtenAsync = false;
  };
  void record(mlir::Operation *op, mlir::Value view);

  /// By the buffer that owns the memory.
  llvm::DenseMap<mlir::Operation *, Uses> buffers;
};

} // namespace cake

#endif // CAKE_LIB_TRANSFORMS_STAGEFENCES_H
