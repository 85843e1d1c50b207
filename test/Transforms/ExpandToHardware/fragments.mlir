// RUN: cake-opt %s --split-input-file --verify-diagnostics --cake-derive | FileCheck %s

// A thread holds two rows of four columns: three steps each, then two shuffles each.
// CHECK-LABEL: cake_hw.kernel @row_sums
// CHECK-COUNT-4: cake_hw.load_shared {{.*}} : vector<2xf32>
// CHECK-COUNT-3: arith.addf
// CHECK: cake_hw.shuffle xor %{{.+}}, %c1_i32
// CHECK: cake_hw.shuffle xor %{{.+}}, %c2_i32
// CHECK-COUNT-2: cake_hw.shuffle xor
// CHECK-NOT: cake_hw.shuffle
// CHECK-COUNT-2: cake_hw.store_global
!F = !cake.tensor<inout [N] f32>
!Small = !cake.fragment<16x16xf32, mma_acc>
cake.kernel @row_sums(%y: !F, %i: i32) target "sm_90a" warps 1 {
  %b = cake_res.shared "b" : !cake_res.buffer<16x16xf32>
  %tile = cake.load_fragment %b : !cake_res.buffer<16x16xf32> -> !Small
  %sums = cake.reduce %tile axis 1 : !Small {
  ^bb0(%left: f32, %right: f32):
    %sum = arith.addf %left, %right : f32
    cake.yield %sum : f32
  }
  cake.store_fragment %sums, %y[%i] : !cake.fragment<16x1xf32, mma_acc>, !F
}

// -----

// Rows of unknown length may start at odd elements, so nothing moves in pairs.
// CHECK-LABEL: cake_hw.kernel @unpaired
// CHECK-COUNT-4: cake_hw.load_global {{.*}} : f32
!Ragged = !cake.tensor<in [M, N] f32>
cake.kernel @unpaired(%x: !Ragged, %i: i32) target "sm_90a" warps 1 {
  %tile = cake.load_fragment %x[%i, %i] : !Ragged -> !cake.fragment<16x8xf32, mma_acc>
}

// -----

// A loop carries a 16-bit tile as packed registers.
// CHECK-LABEL: cake_hw.kernel @matrices
// CHECK: cake_hw.ldmatrix {{.*}} transposed} : vector<4xi32>
// CHECK: scf.for {{.*}} -> (i32, i32, i32, i32)
// CHECK: cake_hw.stmatrix {{.*}} {origin = "cake.stmatrix"}
!Square = !cake_res.buffer<16x16xf16>
!Small = !cake.fragment<16x16xf16, mma_acc>
cake.kernel @matrices(%n: i32) target "sm_90a" warps 1 {
  %b = cake_res.shared "b" : !Square
  %turned = cake_res.transpose %b : !Square
  %first = cake.ldmatrix %turned as mma_acc : !cake_res.buffer<16x16xf16, transposed>
  %last = scf.for %k = %n to %n step %n iter_args(%tile = %first) -> !Small : i32 {
    %next = cake.pin %tile : !Small
    scf.yield %next : !Small
  }
  cake.stmatrix %last, %b : !Small, !Square
}
