//===- Edits.h - Gathering the mutations of one op ------------------------===//

#ifndef CAKE_LIB_MUTATION_EDITS_H
#define CAKE_LIB_MUTATION_EDITS_H

#include "cake/Dialect/Cake/Cake.h"
#include "cake/Dialect/Hardware/Hardware.h"
#include "cake/Dialect/Pipeline/Pipeline.h"
#include "cake/Dialect/Role/Role.h"
#include "cake/Mutation/Mutation.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

namespace cake::mutation {

/// Adds mutations of `op` to a list.
struct Edits {
  mlir::Operation *op;
  std::vector<Mutation> &list;

  /// The description is the kind, the op's name and then `detail`.
  void add(Mutation::Kind kind, const llvm::Twine &detail,
           std::function<void()> apply) const;
};

/// The name of `op` without its dialect, in backquotes.
std::string quote(mlir::Operation *op);

/// Whether `op` is an authored wait, arrival, fence or move of a cursor.
bool isSynchronisation(mlir::Operation *op);

void addMoves(const Edits &edits);

/// `pending` holds the count that each `wgmma_wait` has or would be given.
void addAlterations(const Edits &edits,
                    const llvm::DenseMap<mlir::Operation *, unsigned> &pending);

} // namespace cake::mutation

#endif // CAKE_LIB_MUTATION_EDITS_H
