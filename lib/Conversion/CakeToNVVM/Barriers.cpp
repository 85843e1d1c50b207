//===- Barriers.cpp - Barriers and fences ---------------------------------===//

#include "Emitter.h"
#include "Watchdog.h"

using namespace mlir;
using namespace cake;
using namespace cake::nvvm;

static void lowerInit(Emitter &e, hw::MbarrierInitOp op) {
  NVVM::MBarrierInitOp::create(e, e.getSharedPointer(e.get(op.getAddress())),
                               e.i32(op.getArrivals()), Value());
}

static void lowerExpect(Emitter &e, hw::MbarrierExpectOp op) {
  NVVM::MBarrierExpectTxOp::create(
      e, e.getSharedPointer(e.get(op.getAddress())), e.i32(op.getBytes()));
}

static void lowerArrive(Emitter &e, hw::MbarrierArriveOp op) {
  if (e.precedesHopper()) {
    Assembly ptx(e);
    ptx.emit("{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [" +
             ptx.read(e.getSharedAddress(e.get(op.getAddress()))) + "]; }");
    return;
  }
  Value barrier = e.getSharedPointer(e.get(op.getAddress()));
  if (op.getRank())
    barrier = NVVM::MapaOp::create(
        e, e.getPointerType(NVVM::NVVMMemorySpace::SharedCluster), barrier,
        e.get(op.getRank()));
  NVVM::MBarrierArriveOp::create(e, Type(), barrier, Value(),
                                 op.getScope() == Scope::Cta
                                     ? NVVM::MemScopeKind::CTA
                                     : NVVM::MemScopeKind::CLUSTER);
}

static void lowerWait(Emitter &e, hw::MbarrierWaitOp op) {
  Value address = e.getSharedAddress(e.get(op.getAddress()));
  Value parity = LLVM::AndOp::create(e, e.get(op.getPhase()), e.i32(1));
  auto tryWait = [&](Assembly &ptx, const std::string &done) {
    std::string at = ptx.read(address);
    if (e.precedesHopper())
      return "mbarrier.test_wait.parity.shared.b64 " + done + ", [" + at +
             "], " + ptx.read(parity) + ";";
    return ("mbarrier.try_wait.parity.acquire." +
            stringifyScope(op.getScope()) + ".shared::cta.b64 " + done + ", [" +
            at + "], " + ptx.read(parity) + ";")
        .str();
  };
  Assembly ptx(e);
  if (Watchdog *watchdog = e.getWatchdog()) {
    watchdog->poll(SiteKind::MbarrierWait, [&] {
      return ptx.emit(tryWait(ptx, ptx.write(e.getI1Type()))).front();
    });
    return;
  }
  // As assembly, the loop leaves LLVM's blocks whole.
  ptx.emit("{ .reg .pred done; retry: " + tryWait(ptx, "done") +
           " @!done bra retry; }");
}

static void lowerBarrier(Emitter &e, hw::BarrierOp op) {
  if (Watchdog *watchdog = e.getWatchdog()) {
    watchdog->emulateBarrier(op);
    return;
  }
  // `nvvm.barrier` has only the aligned form.
  e.call(Twine("llvm.nvvm.barrier.cta.") +
             (op.getArriveOnly() ? "arrive" : "sync") +
             (op.getAligned() ? ".aligned" : "") + ".count",
         Type(), {e.get(op.getId()), e.i32(op.getThreads())});
}

static void lowerWarpSync(Emitter &e, hw::WarpSyncOp) {
  NVVM::SyncWarpOp::create(e, e.i32(kAllLanes));
}

template <typename Op, typename Instruction>
static void lowerClusterBarrier(Emitter &e, Op) {
  if (Watchdog *watchdog = e.getWatchdog())
    watchdog->checkClusterTurn(std::is_same_v<Op, hw::ClusterArriveOp>);
  Instruction::create(e, /*aligned=*/UnitAttr());
}

static bool accessesPeers(hw::KernelOp kernel) {
  bool found = false;
  kernel.walk([&](hw::LoadSharedOp op) { found = found || op.getPeer(); });
  kernel.walk([&](hw::StoreSharedOp op) { found = found || op.getPeer(); });
  return found;
}

static void lowerFenceProxy(Emitter &e, hw::FenceProxyOp op) {
  if (op.getSpace() == Space::Global)
    NVVM::FenceProxyOp::create(e, NVVM::ProxyKind::async_global,
                               NVVM::SharedSpaceAttr());
  else
    NVVM::FenceProxyOp::create(
        e, NVVM::ProxyKind::async_shared,
        e.getAttr<NVVM::SharedSpaceAttr>(
            accessesPeers(op->getParentOfType<hw::KernelOp>())
                ? NVVM::SharedSpace::shared_cluster
                : NVVM::SharedSpace::shared_cta));
}

static void lowerFenceInit(Emitter &e, hw::FenceInitOp) {
  NVVM::FenceMbarrierInitOp::create(e);
}

void cake::nvvm::addBarrierLowerings(Lowerings &table) {
  table.add<hw::MbarrierInitOp>(lowerInit);
  table.add<hw::MbarrierExpectOp>(lowerExpect);
  table.add<hw::MbarrierArriveOp>(lowerArrive);
  table.add<hw::MbarrierWaitOp>(lowerWait);
  table.add<hw::BarrierOp>(lowerBarrier);
  table.add<hw::WarpSyncOp>(lowerWarpSync);
  table.add<hw::ClusterArriveOp>(
      lowerClusterBarrier<hw::ClusterArriveOp, NVVM::ClusterArriveOp>);
  table.add<hw::ClusterWaitOp>(
      lowerClusterBarrier<hw::ClusterWaitOp, NVVM::ClusterWaitOp>);
  table.add<hw::FenceProxyOp>(lowerFenceProxy);
  table.add<hw::FenceInitOp>(lowerFenceInit);
}
