//===- Mutation.h - Small faults to try the verifier on -------------------===//

#ifndef CAKE_MUTATION_MUTATION_H
#define CAKE_MUTATION_MUTATION_H

#include "mlir/IR/BuiltinOps.h"

#include <functional>
#include <vector>

namespace cake::mutation {

/// One edit to the schedule of a module.
struct Mutation {
  enum class Kind : uint8_t { Delete, Duplicate, Move, Alter };

  Kind kind;
  mlir::Operation *op;
  /// Such as "move `release` before `wgmma_wait`".
  std::string description;
  /// Edits the module, after which none of its other mutations may be used.
  std::function<void()> apply;
};

llvm::StringRef getName(Mutation::Kind kind);

/// The mutations of an authored or a derived module, in an order that depends
/// only on the module.
std::vector<Mutation> enumerate(mlir::ModuleOp module);

/// Registers `--cake-mutate`.
void registerPass();

} // namespace cake::mutation

#endif // CAKE_MUTATION_MUTATION_H
