// RUN: cake-opt %s --split-input-file --verify-diagnostics --cake-derive | FileCheck %s

// CHECK-LABEL: cake_hw.kernel @global
// CHECK: "out-of-bounds" "index {0} lies outside dimension 0 of `x`
// CHECK: "out-of-bounds" "8 from index {0} lie outside dimension 1 of `x`
// CHECK: arith.muli %{{.+}}, %c64_i64 : i64
// CHECK: cake_hw.load_global {{.*}} read_only} : vector<8xbf16>
// CHECK: cake_hw.store_global
!X = !cake.tensor<in [M, 64] bf16>
!Y = !cake.tensor<out [M, 64] bf16>
cake.kernel @global(%x: !X, %y: !Y, %i: i32) target "sm_90a" {
  %values = cake.load %x[%i, %i] width 8 : !X
  cake.store %values, %y[%i, %i] : vector<8xbf16>, !Y
}

// -----

// Row 3, column 72 is in the second panel: 8192 + 3 x 128 + (16 xor 3 x 16).
// CHECK-LABEL: cake_hw.kernel @swizzled
// CHECK-SAME: layout = "rows of 128 bf16, swizzle 128 in panels of 64 rows"
// CHECK: cake_hw.load_shared %c8608_i32
!Panels = !cake_res.buffer<64x128xbf16, swizzle 128>
cake.kernel @swizzled() target "sm_90a" {
  %row = arith.constant 3 : i32
  %column = arith.constant 72 : i32
  %b = cake_res.shared "b" : !Panels
  %value = cake.load %b[%row, %column] : !Panels
}

// -----

// CHECK-LABEL: cake_hw.kernel @padded_and_transposed
// CHECK: cake_hw.atomic_shared add %c2_i32, %c188_i32
cake.kernel @padded_and_transposed() target "sm_90a" {
  %two = arith.constant 2 : i32
  %five = arith.constant 5 : i32
  %b = cake_res.shared "b" : !cake_res.buffer<8x8xi32, of 8x9>
  %turned = cake_res.transpose %b : !cake_res.buffer<8x8xi32, of 8x9>
  %old = cake.atomic add %two, %turned[%two, %five] : i32, !cake_res.buffer<8x8xi32, of 8x9, transposed>
}

// -----

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
cake.kernel @view_past_the_end() target "sm_90a" {
  %row = arith.constant 40 : i32
  %b = cake_res.shared "b" : !Tile
  // expected-error @below {{[out-of-bounds] 32 from index 40 lie outside dimension 0 of `b`, which has}}
  %v = cake_res.view %b[%row size 32, :] : !Tile
}

// -----

cake.kernel @view_across_an_atom() target "sm_90a" {
  %column = arith.constant 96 : i32
  %b = cake_res.shared "b" : !cake_res.buffer<64x192xbf16, swizzle 128>
  // expected-error @below {{[split-swizzle-atom] a view of 96 columns from column 96 starts inside a}}
  // expected-note @below {{help: start on an atom's}}
  %v = cake_res.view %b[:, %column size 96] : !cake_res.buffer<64x192xbf16, swizzle 128>
}
