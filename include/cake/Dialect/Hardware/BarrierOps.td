//===- BarrierOps.td - Barriers and fences --------------------------------===//

#ifndef CAKE_DIALECT_HARDWARE_BARRIEROPS_TD
#define CAKE_DIALECT_HARDWARE_BARRIEROPS_TD

include "cake/Dialect/Hardware/Hardware.td"

def Hardware_MbarrierInitOp : Hardware_Op<"mbarrier_init"> {
  let summary = "`mbarrier.init`; phase 0 begins";
  let arguments = (ins I32:$address, Cake_Positive:$arrivals);
  let assemblyFormat = "$address `arrivals` $arrivals attr-dict";
}

def Hardware_MbarrierExpectOp : Hardware_Op<"mbarrier_expect"> {
  let summary = "`mbarrier.expect_tx.relaxed.cta`; it is no arrival";
  let arguments = (ins I32:$address, Cake_Positive:$bytes);
  let assemblyFormat = "$address `bytes` $bytes attr-dict";
}

def Hardware_MbarrierArriveOp : Hardware_Op<"mbarrier_arrive"> {
  let summary = "`mbarrier.arrive.release`, once for each active thread";
  let description = [{
    With a `rank`, the barrier is the one at this address in that CTA of the
    cluster, which may be the thread's own. At `cta` scope, an arrival in
    another CTA orders the thread's earlier reads of shared memory before what
    follows the wait, and nothing else; it hands no data over. That is the named
    assumption `remote-release`.
  }];
  let arguments = (ins I32:$address, Optional<I32>:$rank,
                       Hardware_ScopeAttr:$scope);
  let assemblyFormat = "$scope $address (`to` $rank^)? attr-dict";
}

def Hardware_MbarrierWaitOp : Hardware_Op<"mbarrier_wait"> {
  let summary = "A loop on `mbarrier.try_wait.parity.acquire`";
  let description = [{
    Waits until phase number `phase` has completed. The hardware sees only its
    lowest bit. Phase -1 has completed on a fresh barrier.
  }];
  let arguments = (ins I32:$address, I32:$phase, Hardware_ScopeAttr:$scope);
  let assemblyFormat = "$scope $address `phase` $phase attr-dict";
}

def Hardware_BarrierOp : Hardware_Op<"barrier"> {
  let summary = "`barrier.sync`, or `barrier.arrive` with `arrive_only`";
  let description = [{
    Run by full warps. A round ends when `threads` threads have come. The
    `aligned` form needs every warp of the round to run this very op.
  }];
  let arguments = (ins I32:$id, Cake_Positive:$threads, UnitAttr:$arrive_only,
                       UnitAttr:$aligned);
  let assemblyFormat = "$id `threads` $threads attr-dict";
}

def Hardware_WarpSyncOp : Hardware_Op<"warp_sync"> {
  let summary = "`bar.warp.sync` over a full warp; orders its lanes' accesses";
  let assemblyFormat = "attr-dict";
}

def Hardware_ClusterArriveOp : Hardware_Op<"cluster_arrive"> {
  let summary = "`barrier.cluster.arrive.release`, run by full warps";
  let assemblyFormat = "attr-dict";
}

def Hardware_ClusterWaitOp : Hardware_Op<"cluster_wait"> {
  let summary = "`barrier.cluster.wait.acquire`, for all threads yet to exit";
  let assemblyFormat = "attr-dict";
}

def Hardware_FenceProxyOp : Hardware_Op<"fence_proxy"> {
  let summary = "`fence.proxy.async` for `shared::cta` or for `global`";
  let description = [{
    In a kernel that accesses a peer's buffers, it is for `shared::cluster`.
  }];
  let arguments = (ins Hardware_SpaceAttr:$space);
  let assemblyFormat = "$space attr-dict";
}

def Hardware_FenceInitOp : Hardware_Op<"fence_init"> {
  let summary = "`fence.mbarrier_init.release.cluster`";
  let assemblyFormat = "attr-dict";
}

def Hardware_CounterSignalOp : Hardware_Op<"counter_signal"> {
  let summary = "`red.release.gpu.global.add` of 1, once for each active thread";
  let description = [{
    `counters` are i32 that are zero at the launch, and that only signals change.
  }];
  let arguments = (ins Hardware_Pointer:$counters, I32:$index);
  let assemblyFormat = "$counters `[` $index `]` attr-dict";
}

def Hardware_CounterWaitOp : Hardware_Op<"counter_wait"> {
  let summary = "A loop on `ld.acquire.gpu.global`, until it gives `target` or more";
  let arguments = (ins Hardware_Pointer:$counters, I32:$index, I32:$target);
  let assemblyFormat = "$counters `[` $index `]` `reaches` $target attr-dict";
}

def Hardware_DependencyWaitOp : Hardware_Op<"dependency_wait"> {
  let summary = "`griddepcontrol.wait`";
  let assemblyFormat = "attr-dict";
}

def Hardware_LaunchDependentsOp : Hardware_Op<"launch_dependents"> {
  let summary = "`griddepcontrol.launch_dependents`";
  let assemblyFormat = "attr-dict";
}

#endif // CAKE_DIALECT_HARDWARE_BARRIEROPS_TD
