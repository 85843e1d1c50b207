// RUN: cake-opt %s --split-input-file --verify-diagnostics --cake-derive | FileCheck %s

// The bytes are announced once, and each panel is a box.
// CHECK-LABEL: cake_hw.kernel @panels
// CHECK: cake_hw.prefetch_map %[[MAP:.+]] {
// CHECK: cake_hw.mbarrier_expect %[[FULL:.+]] bytes 8192
// CHECK: cake_hw.tma_load %c0_i32 in %c0_i32, %[[MAP]][%c0_i32, %c0_i32] signal %[[FULL]]
// CHECK: cake_hw.tma_load %c4096_i32 in %c0_i32, %[[MAP]][%c0_i32, %c32_i32] signal %[[FULL]]
!X = !cake.tensor<in [M, 64] bf16>
!Panels = !cake_res.buffer<64x64xbf16, swizzle 64>
cake.kernel @panels(%x: !X) target "sm_90a" {
  %zero = arith.constant 0 : i32
  %b = cake_res.shared "b" : !Panels
  %full = cake_bar.mbarrier "full" parties ["cta"]
  cake.tma_load %b, %x[%zero, %zero] signal %full : !Panels, !X
}

// -----

// Along y the sharers are two ranks apart. Each expects the whole tile, and fetches half.
// CHECK-LABEL: cake_hw.kernel @multicast
// CHECK: %[[RANKS:.+]] = arith.shli %c5_i32
// CHECK: cake_hw.mbarrier_expect %{{.+}} bytes 8192
// CHECK: arith.muli %{{.+}}, %c32_i32
// CHECK: cake_hw.tma_load {{.*}} multicast %[[RANKS]]
!X = !cake.tensor<in [M, 64] bf16>
!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
cake.kernel @multicast(%x: !X, %i: i32) target "sm_90a" cluster [2, 2] {
  %b = cake_res.shared "b" : !Tile
  %full = cake_bar.mbarrier "full" parties ["cta"]
  cake.tma_load %b, %x[%i, %i] signal %full multicast y : !Tile, !X
}

// -----

// CHECK-LABEL: cake_hw.kernel @store
// CHECK: cake_hw.elect {origin = "cake.tma_store"}
// CHECK: cake_hw.tma_store
// CHECK: cake_hw.elect
// CHECK: cake_hw.bulk_commit
// CHECK: cake_hw.elect
// CHECK: cake_hw.bulk_wait pending 1 {{.*}}read
!Y = !cake.tensor<out [M, 64] bf16>
!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
cake.kernel @store(%y: !Y, %i: i32) target "sm_90a" {
  %b = cake_res.shared "b" : !Tile
  cake.tma_store %b, %y[%i, %i] : !Tile, !Y
  cake.tma_commit
  cake.tma_wait read pending 1
}
