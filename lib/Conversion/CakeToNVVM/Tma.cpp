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

/// NVVM's op cannot name a barrier in another CTA.
static void lowerPairLoad(Emitter &e, hw::TmaLoadOp op) {
  Assembly ptx(e);
  Value even = LLVM::AndOp::create(
      e, NVVM::ClusterId::create(e, e.getI32Type()), e.i32(-2));
  std::string barrier =
      ptx.read({e.getSharedAddress(e.get(op.getBarrier())), even});
  std::string destination =
      ptx.read(e.getSharedAddress(e.get(op.getAddress())));
  std::string map = ptx.read(e.get(op.getMap()));
  std::string at = ptx.read(getCoordinates(e, op.getCoordinates()));
  std::string form, more;
  if (op.getMulticast()) {
    Value mask =
        LLVM::TruncOp::create(e, e.getI16Type(), e.get(op.getMulticast()));
    form = ".multicast::cluster";
    more = ", " + ptx.read(mask);
  }
  form += ".cta_group::2";
  if (Value policy = getPolicy(e, op.getCache())) {
    form += ".L2::cache_hint";
    more += ", " + ptx.read(policy);
  }
  ptx.emit(llvm::formatv(
      "{{ .reg .b32 even;\n\tmapa.shared::cluster.u32 even, {0};\n\t"
      "cp.async.bulk.tensor.{1}d.shared::cluster.global.tile."
      "mbarrier::complete_tx::bytes{2} [{3}], [{4}, {{{5}}], [even]{6}; }",
      barrier, op.getCoordinates().size(), form, destination, map, at, more));
}

static void lowerLoad(Emitter &e, hw::TmaLoadOp op) {
  if (op.getPair())
    return lowerPairLoad(e, op);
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

static void lowerReduction(Emitter &e, hw::TmaStoreOp op, AtomicKind kind) {
  Assembly ptx(e);
  std::string map = ptx.read(e.get(op.getMap()));
  std::string at = ptx.read(getCoordinates(e, op.getCoordinates()));
  std::string source = ptx.read(e.getSharedAddress(e.get(op.getAddress())));
  Value policy = getPolicy(e, op.getCache());
  ptx.emit(llvm::formatv("cp.reduce.async.bulk.tensor.{0}d.global.shared::cta."
                         "{1}.tile.bulk_group{2} [{3}, {{{4}}], [{5}]{6};",
                         op.getCoordinates().size(), stringifyAtomicKind(kind),
                         policy ? ".L2::cache_hint" : "", map, at, source,
                         policy ? ", " + ptx.read(policy) : ""));
}

static void lowerStore(Emitter &e, hw::TmaStoreOp op) {
  if (std::optional<AtomicKind> kind = op.getReduce())
    return lowerReduction(e, op, *kind);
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
