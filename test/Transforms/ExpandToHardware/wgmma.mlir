// RUN: cake-opt %s --split-input-file --verify-diagnostics --cake-derive | FileCheck %s

// A is K-major: 0x4000004000010000, and on by 32 bytes along its rows.
// B is MN-major: 0x4000004002000000, and on by 16 rows.
// CHECK-LABEL: cake_hw.kernel @descriptors
// CHECK: %[[HELD:.+]] = cake_hw.wgmma_hold {{.*}} -> !cake_hw.in_flight<32>
// CHECK-NEXT: cake_hw.wgmma_fence
// CHECK: %[[SUM:.+]] = cake_hw.wgmma bf16 %[[HELD]], %c4611686293305360384_i64 in {{.*}}, %c4611686293338849280_i64 in {{.*}} accumulate %false {b_transposed
// CHECK: cake_hw.wgmma bf16 %[[SUM]], %c4611686293305360386_i64 in {{.*}}, %c4611686293338849408_i64 in {{.*}} accumulate %true
// CHECK-COUNT-2: cake_hw.wgmma bf16
// CHECK: cake_hw.wgmma_commit
// CHECK: cake_hw.wgmma_wait pending 0
// CHECK-NEXT: cake_hw.wgmma_take
!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
cake.kernel @descriptors() target "sm_90a" {
  %a = cake_res.shared "a" : !Tile
  %product = cake.wgmma %a, %a : !Tile, !Tile
  %sum = cake.wgmma_wait %product : !cake.token<64x64>
  %used = cake.pin %sum : !cake.fragment<64x64xf32, wgmma_acc>
}

// -----

// A chained product takes no new hold, and registers are pinned where they are defined.
// CHECK-LABEL: cake_hw.kernel @chained_with_a_in_registers
// CHECK: cake_hw.pin {{.*}} : vector<16xi32>
// CHECK: cake_hw.wgmma_hold
// CHECK-NOT: cake_hw.wgmma_hold
// CHECK-COUNT-4: cake_hw.wgmma bf16 {{.*}} : vector<4xi32>
!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
cake.kernel @chained_with_a_in_registers() target "sm_90a" {
  %b = cake_res.shared "b" : !Tile
  %a = cake.ldmatrix %b as wgmma_a : !Tile
  %first = cake.wgmma %b, %b : !Tile, !Tile
  %second = cake.wgmma %a, %b into %first : !cake.fragment<64x64xbf16, wgmma_a>, !Tile, !cake.token<64x64>
}

// -----

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
cake.kernel @operand_starts_inside_an_atom() target "sm_90a" {
  %row = arith.constant 4 : i32
  %a = cake_res.shared "a" : !cake_res.buffer<128x64xbf16, swizzle 128>
  %b = cake_res.shared "b" : !Tile
  %rows = cake_res.view %a[%row size 64, :] : !cake_res.buffer<128x64xbf16, swizzle 128>
  // expected-error @below {{[misaligned] a matrix operand must start on the first row of a swizzle atom}}
  %product = cake.wgmma %rows, %b : !cake_res.buffer<64x64xbf16, swizzle 128, of 128x64>, !Tile
}

// -----

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
cake.kernel @select_between_tokens(%i: i32) target "sm_90a" {
  %a = cake_res.shared "a" : !Tile
  %flag = arith.cmpi eq, %i, %i : i32
  %first = cake.wgmma %a, %a : !Tile, !Tile
  // expected-error @below {{[accumulator-in-flight] a select would copy registers that a wgmma may still}}
  // expected-note @below {{help: wait for the products}}
  %either = arith.select %flag, %first, %first : !cake.token<64x64>
}
