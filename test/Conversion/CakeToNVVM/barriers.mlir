// RUN: %{ptx} %s > %t.ptx
// RUN: FileCheck %s --implicit-check-not=__local_depot < %t.ptx
// RUN: %if ptxas %{ %{ptxas} %t.ptx %}

// CHECK-LABEL: .entry barriers(
cake_hw.kernel @barriers
    plan "{'name':'barriers','arguments':[{'name':'n','dtype':'i32'}],'grid':[1],'threads':128,'shared':65536,'parameters':['n']}"
    roles [] buffers [] mbarriers [] named [] {
^bb0(%n: i32):
  %at = arith.constant 64 : i32
  %id = arith.constant 3 : i32
  %fresh = arith.constant -1 : i32
  // CHECK: mbarrier.init.shared.b64
  cake_hw.mbarrier_init %at arrivals 2
  // CHECK: fence.mbarrier_init.release.cluster
  cake_hw.fence_init
  // CHECK: barrier.cluster.arrive;
  cake_hw.cluster_arrive
  // CHECK: barrier.cluster.wait;
  cake_hw.cluster_wait
  // CHECK: mbarrier.expect_tx.relaxed.cta.shared.b64
  cake_hw.mbarrier_expect %at bytes 128
  // CHECK: mbarrier.arrive.shared.b64
  cake_hw.mbarrier_arrive cta %at
  // CHECK: mbarrier.arrive.release.cluster.shared.b64
  cake_hw.mbarrier_arrive cluster %at
  // CHECK: mapa.shared::cluster.u32
  // CHECK: mbarrier.arrive.shared::cluster.b64
  cake_hw.mbarrier_arrive cta %at to %n
  // CHECK: mbarrier.arrive.release.cluster.shared::cluster.b64
  cake_hw.mbarrier_arrive cluster %at to %n
  // CHECK: and.b32 %[[PARITY:.+]], %{{.+}}, 1;
  // CHECK: retry: mbarrier.try_wait.parity.acquire.cta.shared::cta.b64 done, {{.*}}, %[[PARITY]]; @!done bra retry;
  cake_hw.mbarrier_wait cta %at phase %n
  // CHECK: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64
  cake_hw.mbarrier_wait cluster %at phase %fresh
  // CHECK: barrier.sync 3, 64;
  cake_hw.barrier %id threads 64
  // CHECK: barrier.arrive %r{{[0-9]+}}, 64;
  cake_hw.barrier %n threads 64 {arrive_only}
  // CHECK: bar.sync 3, 128;
  cake_hw.barrier %id threads 128 {aligned}
  // CHECK: bar.warp.sync -1;
  cake_hw.warp_sync
  // CHECK: fence.proxy.async.shared::cta;
  cake_hw.fence_proxy shared
  // CHECK: fence.proxy.async.global;
  cake_hw.fence_proxy global
}

// LLVM carries no value of shared memory across an op that orders accesses.
// CHECK-LABEL: .entry ordering(
// CHECK-COUNT-11: ld.shared
cake_hw.kernel @ordering
    plan "{'name':'ordering','grid':[1],'threads':128,'shared':1024}"
    roles [] buffers [] mbarriers [] named [] {
  %true = arith.constant true
  %zero = arith.constant 0 : i32
  %bar = arith.constant 64 : i32
  %copy = arith.constant 128 : i32
  %0 = cake_hw.load_shared %zero in %zero if %true else %zero : i32
  cake_hw.store_shared %0, %copy in %zero if %true : i32
  cake_hw.warp_sync
  %1 = cake_hw.load_shared %zero in %zero if %true else %zero : i32
  cake_hw.store_shared %1, %copy in %zero if %true : i32
  cake_hw.barrier %zero threads 32
  %2 = cake_hw.load_shared %zero in %zero if %true else %zero : i32
  cake_hw.store_shared %2, %copy in %zero if %true : i32
  cake_hw.mbarrier_arrive cta %bar
  %3 = cake_hw.load_shared %zero in %zero if %true else %zero : i32
  cake_hw.store_shared %3, %copy in %zero if %true : i32
  cake_hw.mbarrier_arrive cluster %bar to %zero
  %4 = cake_hw.load_shared %zero in %zero if %true else %zero : i32
  cake_hw.store_shared %4, %copy in %zero if %true : i32
  cake_hw.mbarrier_wait cta %bar phase %zero
  %5 = cake_hw.load_shared %zero in %zero if %true else %zero : i32
  cake_hw.store_shared %5, %copy in %zero if %true : i32
  cake_hw.cluster_arrive
  %6 = cake_hw.load_shared %zero in %zero if %true else %zero : i32
  cake_hw.store_shared %6, %copy in %zero if %true : i32
  cake_hw.cluster_wait
  %7 = cake_hw.load_shared %zero in %zero if %true else %zero : i32
  cake_hw.store_shared %7, %copy in %zero if %true : i32
  cake_hw.fence_proxy shared
  %8 = cake_hw.load_shared %zero in %zero if %true else %zero : i32
  cake_hw.store_shared %8, %copy in %zero if %true : i32
  cake_hw.bulk_wait pending 0 {read}
  %9 = cake_hw.load_shared %zero in %zero if %true else %zero : i32
  cake_hw.store_shared %9, %copy in %zero if %true : i32
  cake_hw.wgmma_wait pending 0
  %10 = cake_hw.load_shared %zero in %zero if %true else %zero : i32
  cake_hw.store_shared %10, %copy in %zero if %true : i32
}
