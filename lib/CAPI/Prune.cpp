//===- Prune.cpp - Drops what a front end computed but never used ---------===//

#include "Prune.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/BitVector.h"

using namespace mlir;

namespace {
/// One variable of a loop or a branch: the operands that set it, and the block
/// arguments and the result that read it.
struct Variable {
  SmallVector<OpOperand *, 3> writes;
  SmallVector<Value, 3> reads;
};
} // namespace

static SmallVector<Variable> getVariables(Operation *op) {
  if (!isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op))
    return {};
  unsigned count = op->getNumResults();
  // A `while` whose regions carry different values is left whole.
  if (isa<scf::WhileOp>(op) && op->getNumOperands() != count)
    return {};
  SmallVector<Variable> variables(count);
  auto addWrites = [&](Operation *writer) {
    for (auto [variable, operand] :
         llvm::zip(variables, writer->getOpOperands().take_back(count)))
      variable.writes.push_back(&operand);
  };
  auto addReads = [&](ValueRange values) {
    for (auto [variable, value] : llvm::zip(variables, values.take_back(count)))
      variable.reads.push_back(value);
  };
  addReads(op->getResults());
  if (!isa<scf::IfOp>(op))
    addWrites(op);
  for (Region &region : op->getRegions())
    for (Block &block : region) {
      addReads(block.getArguments());
      addWrites(block.getTerminator());
    }
  return variables;
}

static bool isRemovable(Operation *op) {
  return op->getNumRegions() == 0 && op->getNumResults() != 0 &&
         isMemoryEffectFree(op);
}

static llvm::DenseSet<Value> findLive(Operation *root) {
  llvm::DenseMap<Value, SmallVector<Value, 4>> needs;
  llvm::DenseSet<OpOperand *> forwarded;
  SmallVector<Value> pending;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    for (const Variable &variable : getVariables(op)) {
      forwarded.insert_range(variable.writes);
      for (Value read : variable.reads) {
        llvm::append_range(needs[read], variable.reads);
        for (OpOperand *write : variable.writes)
          needs[read].push_back(write->get());
      }
    }
    if (isRemovable(op)) {
      for (Value result : op->getResults())
        llvm::append_range(needs[result], op->getOperands());
      return;
    }
    for (OpOperand &operand : op->getOpOperands())
      if (!forwarded.contains(&operand))
        pending.push_back(operand.get());
  });
  llvm::DenseSet<Value> live;
  while (!pending.empty()) {
    Value value = pending.pop_back_val();
    if (live.insert(value).second)
      llvm::append_range(pending, needs.lookup(value));
  }
  return live;
}

/// Only dead ops and variables still use the variables that are dropped.
static void dropVariables(Operation *op, const llvm::DenseSet<Value> &live) {
  SmallVector<Variable> variables = getVariables(op);
  llvm::BitVector dead(op->getNumResults());
  for (unsigned i = variables.size(); i-- > 0;) {
    if (live.contains(op->getResult(i)))
      continue;
    dead.set(i);
    for (OpOperand *write : variables[i].writes)
      write->getOwner()->eraseOperand(write->getOperandNumber());
    for (Value read : variables[i].reads) {
      read.dropAllUses();
      if (auto argument = dyn_cast<BlockArgument>(read))
        argument.getOwner()->eraseArgument(argument.getArgNumber());
    }
  }
  if (dead.none())
    return;
  SmallVector<Value> kept;
  for (OpResult result : op->getResults())
    if (!dead[result.getResultNumber()])
      kept.push_back(result);
  Operation *smaller = OpBuilder(op).insert(Operation::create(
      op->getLoc(), op->getName(), ValueRange(kept).getTypes(),
      op->getOperands(), NamedAttrList(), op->getPropertiesStorage(),
      BlockRange(), op->getNumRegions()));
  for (auto [to, from] : llvm::zip(smaller->getRegions(), op->getRegions()))
    to.takeBody(from);
  for (auto [from, to] : llvm::zip(kept, smaller->getResults()))
    from.replaceAllUsesWith(to);
  op->erase();
}

void cake::pruneUnused(Operation *root) {
  llvm::DenseSet<Value> live = findLive(root);
  root->walk([&](Operation *op) {
    if (isRemovable(op) && llvm::none_of(op->getResults(), [&](Value result) {
          return live.contains(result);
        })) {
      op->dropAllUses();
      op->erase();
      return;
    }
    if (auto branch = dyn_cast<scf::IfOp>(op);
        branch && !branch.getElseRegion().empty() &&
        llvm::hasSingleElement(*branch.elseBlock()) &&
        llvm::none_of(op->getResults(),
                      [&](Value result) { return live.contains(result); }))
      branch.elseBlock()->erase();
    dropVariables(op, live);
  });
}
