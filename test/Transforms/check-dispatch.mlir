// RUN: cake-opt %s --split-input-file --verify-diagnostics --cake-check-dispatch
// RUN: cake-opt %s --split-input-file --verify-diagnostics --cake-verify

cake.kernel @narrow(%x: !cake.tensor<in [M, N] f32>) target "sm_90a" warps 1 {
  %n = cake.size "N" to 64 multiple_of 8
}
cake.kernel @any(%x: !cake.tensor<in [M, N] f32>) target "sm_90a" warps 1 {}

cake.program @sound(%x: !cake.tensor<in [M, N] f32>) {
  %n = cake.size "N" from 8 to 256 multiple_of 8
  %c72 = arith.constant 72 : i32
  %few = arith.cmpi slt, %n, %c72 : i32
  cake.route "narrow" when %few {
    cake.launch @narrow(%x) : !cake.tensor<in [M, N] f32>
  }
  cake.route "fallback" {
    cake.launch @any(%x) : !cake.tensor<in [M, N] f32>
  }
}

// -----

cake.kernel @narrow(%x: !cake.tensor<in [M, N] f32>) target "sm_90a" warps 1 {
  %n = cake.size "N" to 64 multiple_of 8
}

// expected-error @below {{[uncovered-shape] `unsound` accepts a shape for which no guard holds (with M=1, N=72)}}
cake.program @unsound(%x: !cake.tensor<in [M, N] f32>) {
  %n = cake.size "N" from 8 to 256 multiple_of 4
  %c72 = arith.constant 72 : i32
  %few = arith.cmpi slt, %n, %c72 : i32
  // expected-note @-4 {{help: widen a guard}}
  // expected-error @+3 {{[weak-guard] the route `narrow` takes a shape that it cannot run}}
  // expected-note @+2 {{help: narrow its guard}}
  // expected-note @+1 {{the route `narrow` takes this shape first}}
  cake.route "narrow" when %few {
    cake.launch @narrow(%x) : !cake.tensor<in [M, N] f32>
  }
  // expected-error @+2 {{[dead-route] no shape takes the route `again`}}
  // expected-note @+1 {{help: move the route up}}
  cake.route "again" when %few {
  }
}
