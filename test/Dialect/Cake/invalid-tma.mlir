// RUN: cake-opt %s --split-input-file --verify-diagnostics

!X = !cake.tensor<in [M, 64] bf16>
!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
cake.kernel @k(%x: !X, %i: i32) target "sm_90a" {
  %b = cake_res.shared "b" : !Tile
  // expected-error @below {{[wrong-access] `x` is an input, but is written}}
  // expected-note @below {{help: declare it as `out`}}
  cake.tma_store %b, %x[%i, %i] : !Tile, !X
}

// -----

!Y = !cake.tensor<out [M, 64] bf16>
cake.kernel @k(%y: !Y, %i: i32) target "sm_90a" {
  %b = cake_res.shared "b" : !cake_res.buffer<8x64xf16>
  // expected-error @below {{[type-mismatch] the memory holds 'bf16', but the data is 'f16'}}
  cake.tma_store %b, %y[%i, %i] : !cake_res.buffer<8x64xf16>, !Y
}

// -----

!Y = !cake.tensor<out [M, 64] bf16>
cake.kernel @k(%y: !Y, %i: i32) target "sm_90a" {
  %b = cake_res.shared "b" : !cake_res.buffer<2x8x64xbf16>
  // expected-error @below {{[type-mismatch] a tile of 3 dimensions does not fit `y`, which has 2}}
  cake.tma_store %b, %y[%i, %i] : !cake_res.buffer<2x8x64xbf16>, !Y
}

// -----

!Y = !cake.tensor<out [M, 64] bf16>
!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
cake.kernel @k(%y: !Y, %i: i32) target "sm_90a" {
  %b = cake_res.shared "b" : !Tile
  // expected-error @below {{[type-mismatch] needs 2 increasing dimensions below 2, but got [1, 0]}}
  cake.tma_store %b, %y[%i, %i] dims [1, 0] : !Tile, !Y
}

// -----

!Y = !cake.tensor<out [M, 64] bf16>
!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
cake.kernel @k(%y: !Y, %i: i32) target "sm_90a" {
  %b = cake_res.shared "b" : !Tile
  // expected-error @below {{[type-mismatch] needs 2 increasing dimensions below 2, but got []}}
  cake.tma_store %b, %y[%i, %i] dims [] : !Tile, !Y
}

// -----

!Y = !cake.tensor<out [M, 64] bf16>
cake.kernel @k(%y: !Y, %i: i32) target "sm_90a" {
  %b = cake_res.shared "b" : !cake_res.buffer<64xbf16>
  // expected-error @below {{[instruction-form] a TMA box must span the tensor's last dimension}}
  cake.tma_store %b, %y[%i, %i] dims [0] : !cake_res.buffer<64xbf16>, !Y
}

// -----

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
!Deep = !cake.tensor<out [2, 2, 2, 2, 64, 64] bf16>
cake.kernel @k(%y: !Deep, %i: i32) target "sm_90a" {
  %b = cake_res.shared "b" : !Tile
  // expected-error @below {{[instruction-form] TMA takes at most 5 dimensions, but `y` has 6}}
  cake.tma_store %b, %y[%i, %i, %i, %i, %i, %i] : !Tile, !Deep
}

// -----

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
!Loose = !cake.tensor<out [64, 64] bf16, align 8>
cake.kernel @k(%y: !Loose, %i: i32) target "sm_90a" {
  %b = cake_res.shared "b" : !Tile
  // expected-error @below {{[misaligned] TMA needs an alignment of 16 bytes, but `y` declares 8}}
  cake.tma_store %b, %y[%i, %i] : !Tile, !Loose
}

// -----

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
!Odd = !cake.tensor<in [64, 511] bf16>
cake.kernel @k(%x: !Odd, %i: i32) target "sm_90a" {
  %b = cake_res.shared "b" : !Tile
  %full = cake_bar.mbarrier "full" parties ["cta"]
  // expected-error @below {{[misaligned] TMA needs strides in multiples of 16 bytes, but a row of `x`}}
  // expected-note @below {{help: pad the rows, or}}
  cake.tma_load %b, %x[%i, %i] signal %full : !Tile, !Odd
}

// -----

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
!Columns = !cake.tensor<out [64, 233] bf16, strided>
cake.kernel @k(%y: !Columns, %i: i32) target "sm_90a" {
  %b = cake_res.shared "b" : !Tile
  // expected-error @below {{[misaligned] TMA stores rows in multiples of 16 bytes, but a row of `y` has}}
  // expected-note @below {{help: pad the rows, or}}
  cake.tma_store %b, %y[%i, %i] : !Tile, !Columns
}

// -----

!Y = !cake.tensor<out [M, 64] bf16>
cake.kernel @k(%y: !Y, %i: i32) target "sm_90a" {
  %b = cake_res.shared "b" : !cake_res.buffer<8x64xbf16, of 8x72>
  // expected-error @below {{[layout-mismatch] TMA moves dense boxes, of whole panels if swizzled, but}}
  // expected-note @below {{help: copy a view that}}
  cake.tma_store %b, %y[%i, %i] : !cake_res.buffer<8x64xbf16, of 8x72>, !Y
}

// -----

!Y = !cake.tensor<out [M, 64] bf16>
cake.kernel @k(%y: !Y, %i: i32) target "sm_90a" {
  %b = cake_res.shared "b" : !cake_res.buffer<264x64xbf16>
  // expected-error @below {{[instruction-form] a TMA box has at most 256 elements along each dimension,}}
  // expected-note @below {{help: split the copy}}
  cake.tma_store %b, %y[%i, %i] : !cake_res.buffer<264x64xbf16>, !Y
}

// -----

!Y = !cake.tensor<out [M, 64] bf16>
cake.kernel @k(%y: !Y, %i: i32) target "sm_90a" {
  %b = cake_res.shared "b" : !cake_res.buffer<8x4xbf16>
  // expected-error @below {{[misaligned] a TMA box needs rows of a multiple of 16 bytes, but got 8}}
  cake.tma_store %b, %y[%i, %i] : !cake_res.buffer<8x4xbf16>, !Y
}

// -----

!X = !cake.tensor<in [M, 64] bf16>
!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
cake.kernel @k(%x: !X, %i: i32) target "sm_90a" cluster [3] {
  %b = cake_res.shared "b" : !Tile
  %full = cake_bar.mbarrier "full" parties ["cta"]
  // expected-error @below {{[instruction-form] cannot share 64 rows among 3 CTAs}}
  cake.tma_load %b, %x[%i, %i] signal %full multicast x : !Tile, !X
}

// -----

!X = !cake.tensor<in [M, 64] bf16>
!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
cake.kernel @k(%x: !X, %i: i32) target "sm_90a" {
  %b = cake_res.shared "b" : !Tile
  %full = cake_bar.mbarrier "full" count 2 parties ["cta"]
  // expected-error @below {{[type-mismatch] needs one barrier, but `full` is an array of 2}}
  // expected-note @below {{help: index it}}
  cake.tma_load %b, %x[%i, %i] signal %full : !Tile, !X
}

// -----

!F = !cake.tensor<inout [N] f32>
cake.kernel @k(%y: !F, %i: i32) target "sm_90a" {
  %b = cake_res.shared "b" : !cake_res.buffer<64xf32>
  // expected-error @below {{[instruction-form] TMA cannot reduce 'f32' by max}}
  cake.tma_store %b, %y[%i] reduce max : !cake_res.buffer<64xf32>, !F
}

// -----

// expected-error @below {{'cake.tma_wait' op attribute 'pending' failed to satisfy constraint: 32-bit}}
cake.tma_wait pending 64
