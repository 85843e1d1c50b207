// RUN: cake-opt %s --split-input-file --verify-diagnostics --cake-derive | FileCheck %s

// CHECK-LABEL: cake_hw.kernel @chain
// CHECK: %[[WARP:.+]] = cake_hw.shuffle index
// CHECK: %[[MATH:.+]] = arith.cmpi ult, %[[WARP]], %c8
// CHECK: scf.if %[[MATH]] {
// CHECK-NEXT: cake_hw.set_registers grow 232
// CHECK: } else {
// The small roles and the idle warp shrink together, before they part.
// CHECK-NEXT: cake_hw.set_registers 40
// CHECK: arith.cmpi ult, %[[WARP]], %c9
// CHECK: cake_hw.fence_proxy shared
// CHECK: arith.cmpi ult, %[[WARP]], %c11
// CHECK: cake_hw.fence_proxy global
cake.kernel @chain() target "sm_90a" {
  cake_role.role "load" warps 1 registers 40 {
    cake_bar.fence_proxy shared
  }
  cake_role.role "math" warps 4 instances 2 registers 232 {}
  cake_role.role "store" warps 2 {
    cake_bar.fence_proxy global
  }
}

// -----

// CHECK-LABEL: cake_hw.kernel @elections
cake.kernel @elections() target "sm_90a" {
  // CHECK: cake_hw.expect_converged 4
  // CHECK: scf.if
  // CHECK-NEXT: %[[WON:.+]] = cake_hw.elect
  // CHECK-NEXT: scf.if %[[WON]]
  // CHECK-NEXT: cake_hw.bulk_commit
  cake_role.elect team {
    cake.tma_commit
  }
  // CHECK-NOT: scf.if
  // CHECK: cake_hw.elect
  cake_role.elect warp {
    cake.tma_commit
  }
}

// -----

// CHECK-LABEL: cake_hw.kernel @one_shuffle_for_each_word
// CHECK-COUNT-4: cake_hw.shuffle xor
// CHECK-NOT: cake_hw.shuffle
!X = !cake.tensor<in [M, 64] bf16>
cake.kernel @one_shuffle_for_each_word(%x: !X, %i: i32) target "sm_90a" {
  %values = cake.load %x[%i, %i] width 8 : !X
  %other = cake.shuffle xor %values, %i : vector<8xbf16>
}
