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
