//===- StageFences.cpp - Which commits and releases need a proxy fence ----===//

#include "StageFences.h"

#include "cake/Dialect/Base/Sources.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace cake;

/// Adds the pipelines whose slots `values` are computed from.
static void addRings(ValueRange values, llvm::StringSet<> &rings) {
  SetVector<Value> seen;
  seen.insert_range(values);
  for (unsigned i = 0; i < seen.size(); ++i) {
    for (Value source : getSources(seen[i])) {
      Operation *op = source.getDefiningOp();
      if (isa_and_nonnull<pipe::StageOp, pipe::SignalOp>(op))
        rings.insert(cast<pipe::SlotType>(op->getOperand(0).getType())
                         .getRing()
                         .strref());
      else if (op && isa<arith::ArithDialect>(op->getDialect()))
        seen.insert_range(op->getOperands());
    }
  }
}

void StageFences::record(Operation *op, Value view) {
  SmallVector<Value> subscripts =
      llvm::filter_to_vector(op->getOperands(), [&](Value value) {
        return isa<bar::MbarrierType>(value.getType()) ||
               (value.getType().isInteger(32) &&
                isa<LoadOp, StoreOp, AtomicOp>(op));
      });
  res::ViewOrigins origins = res::getViewOrigins(view);
  llvm::append_range(subscripts, origins.offsets);
  SmallVector<Operation *, 1> &owners = origins.declarations;
  while (!owners.empty()) {
    Operation *owner = owners.pop_back_val();
    if (auto alias = dyn_cast<res::AliasOp>(owner)) {
      owners.append(res::getViewOrigins(alias.getSource()).declarations);
      continue;
    }
    Uses &uses = buffers[owner];
    addRings(subscripts, uses.rings);
    uses.writtenAsync |= isa<TmaLoadOp, ClusterCancelOp>(op);
    uses.readAsync |= isa<TmaStoreOp, WgmmaOp, TmemMmaOp, TmemCopyOp>(op);
    if (isa<LoadOp, LoadFragmentOp, LdmatrixOp, ClusterQueryOp>(op))
      uses.loadedBy.insert(role::getRoleName(op));
    if (isa<StoreOp, AtomicOp, StoreFragmentOp, StmatrixOp, AsyncLoadOp>(op))
      uses.storedBy.insert(role::getRoleName(op));
  }
}

StageFences::StageFences(KernelOp kernel) {
  kernel.walk([&](Operation *op) {
    if (!isa<CakeDialect>(op->getDialect()))
      return;
    for (Value operand : op->getOperands())
      if (isa<res::BufferType>(operand.getType()))
        record(op, operand);
  });
}

bool StageFences::beforeCommit(StringRef ring, StringRef role) const {
  return llvm::any_of(buffers.values(), [&](const Uses &uses) {
    return uses.rings.contains(ring) && uses.readAsync &&
           uses.storedBy.contains(role);
  });
}

bool StageFences::beforeRelease(StringRef ring, StringRef role) const {
  return llvm::any_of(buffers.values(), [&](const Uses &uses) {
    return uses.rings.contains(ring) && uses.writtenAsync &&
           (uses.loadedBy.contains(role) || uses.storedBy.contains(role));
  });
}
