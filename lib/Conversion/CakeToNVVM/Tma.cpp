//===- Tma.cpp - Bulk tensor copies ---------------------------------------===//

#include "Emitter.h"

using namespace mlir;
using namespace cake;
using namespace cake::nvvm;

/// PTX lists the innermost coordinate first.
static Values getCoordinates(Emitter &e, ValueRange coordinates) {
  return llvm::map_to_vector(llvm::reverse(coordinates),
                             [&](Value value) { return e.get(value); });
}

/// A copy passes only through L2, which cannot be told not to allocate.
static Value getPolicy(Emitter &e, CacheHint hint) {
  return e.getCachePolicy(hint == CacheHint::NoAllocate ? CacheHint::EvictFirst
                                                        : hint);
}

static void lowerLoad(Emitter &e, hw::TmaLoadOp op) {
  // An address in the CTA's window is valid in the cluster's as it stands,
  // where LLVM's cast would go through a generic address.
  Value destination = LLVM::IntToPtrOp::create(
      e, e.getPointerType(NVVM::NVVMMemorySpace::SharedCluster),
      e.getSharedAddress(e.get(op.getAddress())));
  Value barrier = e.getSharedPointer(e.get(op.getBarrier()));
  Value multicast;
  if (op.getMulticast())
    multicast =
        LLVM::TruncOp::create(e, e.getI16Type(), e.get(op.getMulticast()));
  NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
      e, destination, e.get(op.getMap()),
      getCoordinates(e, op.getCoordinates()), barrier,
      /*im2colOffsets=*/ValueRange(), multicast, getPolicy(e, op.getCache()),
      NVVM::TMALoadMode::TILE, /*isCTAOnly=*/false, NVVM::CTAGroupKindAttr(),
      /*predicate=*/Value());
}

static void lowerStore(Emitter &e, hw::TmaStoreOp op) {
  NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
      e, e.get(op.getMap()), e.getSharedPointer(e.get(op.getAddress())),
      getCoordinates(e, op.getCoordinates()), getPolicy(e, op.getCache()),
      NVVM::TMAStoreMode::TILE, /*predicate=*/Value());
}

static void lowerCommit(Emitter &e, hw::BulkCommitOp) {
  NVVM::CpAsyncBulkCommitGroupOp::create(e);
}

static void lowerWait(Emitter &e, hw::BulkWaitOp op) {
  NVVM::CpAsyncBulkWaitGroupOp::create(e, op.getPending(), op.getReadAttr());
}

static void lowerPrefetch(Emitter &e, hw::PrefetchMapOp op) {
  Assembly ptx(e);
  ptx.emit("prefetch.tensormap [" + ptx.read(e.get(op.getMap())) + "];");
}

void cake::nvvm::addTmaLowerings(Lowerings &table) {
  table.add<hw::TmaLoadOp>(lowerLoad);
  table.add<hw::TmaStoreOp>(lowerStore);
  table.add<hw::BulkCommitOp>(lowerCommit);
  table.add<hw::BulkWaitOp>(lowerWait);
  table.add<hw::PrefetchMapOp>(lowerPrefetch);
}
