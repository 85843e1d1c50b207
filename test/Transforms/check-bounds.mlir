// RUN: cake-opt %s --split-input-file --verify-diagnostics --cake-check-bounds

cake.kernel @past_the_end(%x: !cake.tensor<in [N] f32>) target "sm_90a" warps 1 {
  %n = cake.size "N" from 1000
  %lane = cake.lane
  %i = arith.subi %n, %lane : i32
  // expected-error @+2 {{[out-of-bounds] dimension 0 of `x` has 1000 elements, but this reaches index 1000, in thread 0 of CTA (0, 0, 0) (with N=1000)}}
  // expected-note @+1 {{help: guard the access}}
  %v = cake.load %x[%i] : !cake.tensor<in [N] f32>
}

// -----

cake.kernel @inside(%x: !cake.tensor<in [N] f32>) target "sm_90a" warps 1 {
  %n = cake.size "N" from 1000
  %lane = cake.lane
  %i = arith.subi %n, %lane : i32
  %mask = arith.cmpi slt, %i, %n : i32
  %v = cake.load %x[%i] if %mask : !cake.tensor<in [N] f32>
}

// -----

cake.kernel @wraps(%x: !cake.tensor<in [N] f32>) target "sm_90a" warps 1 {
  %n = cake.size "N"
  // expected-error @+2 {{[index-overflow] this arithmetic needs the value 2147488281}}
  // expected-note @+1 {{help: declare smaller bounds}}
  %square = arith.muli %n, %n : i32
  %i = arith.remsi %square, %n : i32
  // expected-note @+1 {{it reaches an index here}}
  %v = cake.load %x[%i] : !cake.tensor<in [N] f32>
}
