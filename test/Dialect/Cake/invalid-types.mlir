// RUN: cake-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{expected 'in', 'out' or 'inout'}}
cake.kernel @k(%x: !cake.tensor<read [8] f32>) target "sm_90a" {}

// -----

// expected-error @below {{a tensor cannot hold 'f64'}}
cake.kernel @k(%x: !cake.tensor<in [8] f64>) target "sm_90a" {}

// -----

// expected-error @below {{needs 1 to 8 dimensions, but got 0}}
cake.kernel @k(%x: !cake.tensor<in [] f32>) target "sm_90a" {}

// -----

// expected-error @below {{needs dimensions from 1 to 2147483647, but got 0}}
cake.kernel @k(%x: !cake.tensor<in [0] f32>) target "sm_90a" {}

// -----

// expected-error @below {{a size needs a name}}
cake.kernel @k(%x: !cake.tensor<in [""] f32>) target "sm_90a" {}

// -----

// expected-error @below {{needs an alignment that is a power of two and at least one element, but got}}
cake.kernel @k(%x: !cake.tensor<in [8] f32, align 2>) target "sm_90a" {}

// -----

// expected-error @below {{expected 'align' or 'strided'}}
cake.kernel @k(%x: !cake.tensor<in [8] f32, dense>) target "sm_90a" {}

// -----

// expected-error @below {{expected rows and columns}}
%f = cake.coordinates : !cake.fragment<64xi32, wgmma_acc>

// -----

// expected-error @below {{expected one of [wgmma_acc, wgmma_a, mma_acc, mma_a, mma_b, tmem] for which thread holds which}}
%f = cake.coordinates : !cake.fragment<64x1xi32, row_major>

// -----

// expected-error @below {{a fragment cannot hold 'index'}}
%f = cake.coordinates : !cake.fragment<64x1xindex, wgmma_acc>

// -----

// expected-error @below {{a wgmma_acc fragment needs whole blocks of 64x8, or one row or column of}}
%f = cake.coordinates : !cake.fragment<32x1xi32, wgmma_acc>

// -----

// expected-error @below {{a mma_acc fragment needs whole blocks of 16x8, or one row or column of them,}}
%f = cake.coordinates : !cake.fragment<1x1xi32, mma_acc>

// -----

// expected-error @below {{a wgmma_a fragment needs whole blocks of 64x16, or one row or column of}}
%f = builtin.unrealized_conversion_cast to !cake.fragment<64x8xf16, wgmma_a>

// -----

// expected-error @below {{a fragment of 1024x1024 cannot fit in registers}}
%f = builtin.unrealized_conversion_cast to !cake.fragment<1024x1024xf32, mma_acc>

// -----

// expected-error @below {{only a vector can be partial}}
%f = builtin.unrealized_conversion_cast to !cake.fragment<64x8xf32, wgmma_acc, partial>

// -----

// expected-error @below {{a wgmma_acc fragment needs whole blocks of 64x8, or one row or column of}}
%t = builtin.unrealized_conversion_cast to !cake.token<48x8>
