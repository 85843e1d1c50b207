// RUN: cake-opt %s --split-input-file --verify-diagnostics --cake-derive | FileCheck %s

// CHECK-LABEL: cake_hw.kernel @local
// CHECK: cake_hw.mbarrier_init %c0_i32 arrivals 4
// CHECK: cake_hw.mbarrier_init %c8_i32 arrivals 128
// CHECK: cake_hw.fence_init
// CHECK: cake_hw.barrier %c0_i32 threads 128 {aligned
cake.kernel @local() target "sm_90a" {
  %warps = cake_bar.mbarrier "warps" parties ["cta"]
  %threads = cake_bar.mbarrier "threads" parties ["cta" by thread]
  // CHECK: cake_hw.warp_sync
  // CHECK: cake_hw.elect
  // CHECK: cake_hw.mbarrier_arrive cta %c0_i32
  cake_bar.arrive %warps : !cake_bar.mbarrier
  // CHECK-NEXT: {{^ *}}}
  // CHECK-NEXT: cake_hw.mbarrier_arrive cta %c8_i32
  cake_bar.arrive %threads : !cake_bar.mbarrier
  // CHECK: %[[USE:.+]] = cake_hw.get %[[NEXT:.+]]
  // CHECK: cake_hw.set %[[NEXT]]
  // CHECK: cake_hw.mbarrier_wait cta %c0_i32 phase %[[USE]]
  cake_bar.wait %warps
}

// -----

// CHECK-LABEL: cake_hw.kernel @remote
// CHECK: cake_hw.fence_init
// CHECK: cake_hw.cluster_arrive
// CHECK-NEXT: cake_hw.cluster_wait
cake.kernel @remote(%rank: i32) target "sm_90a" cluster [2] {
  %b = cake_bar.mbarrier "b" parties ["cta" by thread from cluster]
  // CHECK-NEXT: cake_hw.mbarrier_arrive cluster %c0_i32 to %c0_i32
  // CHECK-NEXT: cake_hw.mbarrier_arrive cluster %c0_i32 to %c1_i32
  cake_bar.arrive %b : !cake_bar.mbarrier
  // CHECK: cake_hw.expect {{.*}} "there is no CTA {0} in a cluster of 2"
  // CHECK: cake_hw.mbarrier_arrive cluster %c0_i32 to %arg0
  cake_bar.arrive %b to %rank : !cake_bar.mbarrier
  // CHECK: cake_hw.mbarrier_wait cluster %c0_i32 phase %arg0
  cake_bar.wait %b use %rank
}

// -----

// Roles meet from different code, so only a team's own sync is aligned.
// CHECK-LABEL: cake_hw.kernel @named
// CHECK: cake_hw.barrier %c1_i32 threads 160 {origin
// CHECK: cake_hw.barrier %c2_i32 threads 128 {aligned
// CHECK: cake_hw.barrier %c1_i32 threads 160 {arrive_only
// CHECK-NEXT: cake_hw.warp_sync
cake.kernel @named() target "sm_90a" {
  %turn = cake_bar.named "turn" parties ["math", "load"]
  cake_role.role "math" warps 4 {
    cake_bar.meet %turn
    cake_bar.sync team
  }
  cake_role.role "load" warps 1 {
    cake_bar.arrive %turn : !cake_bar.named
    cake_bar.sync team
  }
}

// -----

cake.kernel @index_outside_the_array() target "sm_90a" {
  %two = arith.constant 2 : i32
  %array = cake_bar.mbarrier "array" count 2 parties ["cta"]
  // expected-error @below {{[out-of-bounds] index 2 lies outside dimension 0 of `array`, which has 2}}
  %b = cake_bar.element %array[%two] : !cake_bar.mbarrier
}
