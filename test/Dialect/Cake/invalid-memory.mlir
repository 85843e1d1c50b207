// RUN: cake-opt %s --split-input-file --verify-diagnostics

!X = !cake.tensor<in [M, 64] bf16>
cake.kernel @k(%x: !X, %i: i32) target "sm_90a" {
  // expected-error @below {{[type-mismatch] needs 2 indices, but got 1}}
  %v = cake.load %x[%i] : !X
}

// -----

cake.kernel @k(%i: i32) target "sm_90a" {
  // expected-error @below {{[type-mismatch] needs a tensor or a buffer, but got 'i32'}}
  %v = cake.load %i[%i] : i32
}

// -----

!F = !cake.tensor<inout [N] f32>
cake.kernel @k(%x: !F, %i: i32) target "sm_90a" {
  // expected-error @below {{[instruction-form] one access moves 1, 2, 4, 8 or 16 bytes, but got 32}}
  %v = cake.load %x[%i] width 8 : !F
}

// -----

!F = !cake.tensor<inout [N] f32>
cake.kernel @k(%x: !F, %i: i32) target "sm_90a" {
  // expected-error @below {{[instruction-form] one access moves 1, 2, 4, 8 or 16 bytes, but got 12}}
  %v = cake.load %x[%i] width 3 : !F
}

// -----

!F = !cake.tensor<inout [N] f32>
cake.kernel @k(%x: !F, %i: i32) target "sm_90a" {
  // expected-error @below {{[instruction-form] needs a positive width, but got 0}}
  %v = cake.load %x[%i] width 0 : !F
}

// -----

cake.kernel @k(%x: !cake.tensor<in [N] f32, align 4>, %i: i32) target "sm_90a" {
  // expected-error @below {{[misaligned] an access of 8 bytes needs that alignment, but `x` declares 4}}
  %v = cake.load %x[%i] width 2 : !cake.tensor<in [N] f32, align 4>
}

// -----

%i = cake.lane
%b = builtin.unrealized_conversion_cast to !cake_res.buffer<8x8xf32, transposed>
// expected-error @below {{[instruction-form] a vector needs consecutive elements, but the view is}}
%v = cake.load %b[%i, %i] width 2 : !cake_res.buffer<8x8xf32, transposed>

// -----

!F = !cake.tensor<inout [N] f32>
cake.kernel @k(%x: !F, %i: i32) target "sm_90a" {
  // expected-error @below {{[type-mismatch] the memory holds 'f32', but the data is 'i32'}}
  cake.store %i, %x[%i] : i32, !F
}

// -----

!I = !cake.tensor<in [N] i32>
cake.kernel @k(%x: !I, %i: i32) target "sm_90a" {
  // expected-error @below {{[wrong-access] `x` is an input, but is written}}
  // expected-note @below {{help: declare it as `out`}}
  cake.store %i, %x[%i] : i32, !I
}

// -----

!I = !cake.tensor<in [N] i32>
cake.kernel @k(%x: !I, %i: i32) target "sm_90a" {
  // expected-error @below {{[wrong-access] `x` is an input, but is written}}
  // expected-note @below {{help: declare it as `out`}}
  %old = cake.atomic add %i, %x[%i] : i32, !I
}

// -----

!F = !cake.tensor<inout [N] f32>
cake.kernel @k(%x: !F, %i: i32, %v: f32) target "sm_90a" {
  // expected-error @below {{[instruction-form] there is no atomic max on f32}}
  %old = cake.atomic max %v, %x[%i] : f32, !F
}
