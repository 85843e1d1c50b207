// RUN: cake-opt %s --split-input-file --verify-diagnostics --cake-check-vocabulary | FileCheck %s

// CHECK-LABEL: cake.kernel @inside
cake.kernel @inside(%i: i32) target "sm_90a" {
  %v = vector.broadcast %i : i32 to vector<4xi32>
  %one = vector.extract %v[1] : i32 from vector<4xi32>
  %byte = arith.trunci %one : i32 to i8
  %stored = arith.bitcast %byte : i8 to f8E4M3FN
}

// -----

cake.kernel @unlisted_op(%x: f32) target "sm_90a" {
  // expected-error @below {{[unsupported-op] `math.erf` is not part of the language}}
  %y = math.erf %x : f32
}

// -----

cake.kernel @derived_op() target "sm_90a" {
  // expected-error @below {{[unsupported-op] `cake_hw.variable` is not part of the language}}
  %cursor = cake_hw.variable
}

// -----

cake.kernel @double(%x: f32) target "sm_90a" {
  // expected-error @below {{[unsupported-op] `arith.extf` cannot work on 'f64'}}
  %y = arith.extf %x : f32 to f64
}

// -----

cake.kernel @matrix_vector(%x: f32) target "sm_90a" {
  // expected-error @below {{[unsupported-op] `vector.broadcast` cannot work on 'vector<2x2xf32>'}}
  %y = vector.broadcast %x : f32 to vector<2x2xf32>
}

// -----

!F = !cake.tensor<inout [N] f32>
cake.kernel @tensor_chosen_at_run_time(%a: !F, %b: !F) target "sm_90a" {
  %flag = arith.constant true
  // expected-error @below {{[unsupported-op] `arith.select` cannot work on '!cake.tensor<inout [N] f32>'}}
  %x = arith.select %flag, %a, %b : !F
}

// -----

cake.kernel @narrow_loop(%i: i32) target "sm_90a" {
  %n = arith.trunci %i : i32 to i16
  // expected-error @below {{[unsupported-op] `scf.for` needs signed i32 or i64 bounds}}
  scf.for %k = %n to %n step %n : i16 {}
}

// -----

cake.kernel @arithmetic_on_fp8(%x: f32) target "sm_90a" {
  %y = arith.truncf %x : f32 to f8E4M3FN
  // expected-error @below {{[unsupported-op] `arith.addf` cannot compute on 8-bit floats}}
  %z = arith.addf %y, %y : f8E4M3FN
}

// -----

cake.program @host(%x: f32) {
  // expected-error @below {{[unsupported-op] `arith.extf` cannot work on 'f64'}}
  %y = arith.extf %x : f32 to f64
}
