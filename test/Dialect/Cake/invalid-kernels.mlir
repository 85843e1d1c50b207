// RUN: cake-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{[unsupported-op] unknown target `sm_75`; the targets are sm_90a}}
cake.kernel @k() target "sm_75" {}

// -----

// expected-error @below {{[invalid-ir] a kernel's name must be an ASCII identifier, but got `my}}
cake.kernel @"my kernel"() target "sm_90a" {}

// -----

// expected-error @below {{[launch-limit] needs a cluster of at most 3 dimensions and 1 to 8 CTAs, but}}
cake.kernel @k() target "sm_90a" cluster [4, 8] {}

// -----

// expected-error @below {{[launch-limit] needs a cluster of at most 3 dimensions and 1 to 8 CTAs, but}}
cake.kernel @k() target "sm_90a" cluster [0] {}

// -----

// expected-error @below {{'cake.kernel' op attribute 'warps' failed to satisfy constraint: 32-bit}}
cake.kernel @k() target "sm_90a" warps 0 {}

// -----

// expected-error @below {{[invalid-ir] each argument needs a name of its own, but got `a`}}
cake.kernel @k(%a: i32, %b: i32 as "a") target "sm_90a" {}

// -----

// expected-error @below {{[unsupported-op] `a` must be an i32, an i64, an f32, or a tensor of constant}}
cake.kernel @k(%a: f16) target "sm_90a" {}

// -----

// expected-error @below {{[unsupported-op] `x` must be an i32, an i64, an f32, or a tensor of constant}}
cake.kernel @k(%x: !cake.tensor<in [?] f32>) target "sm_90a" {}

// -----

// expected-error @below {{'cake.kernel' op needs one name for each argument}}
"cake.kernel"() <{sym_name = "k", names = [], target = "sm_90a"}> ({
^bb0(%a: i32):
}) : () -> ()

// -----

cake.kernel @k() target "sm_90a" {
  // expected-error @below {{[invalid-ir] no argument sets the size `N`}}
  // expected-note @below {{help: name it in a}}
  %n = cake.size "N"
}

// -----

cake.kernel @k(%N: i32) target "sm_90a" {
  %n = cake.size "N"
  // expected-error @below {{[invalid-ir] the size `N` is declared twice}}
  %again = cake.size "N"
}

// -----

cake.kernel @k(%N: i32) target "sm_90a" {
  // expected-error @below {{[invalid-ir] the size `N` has no multiple of 8 from 9 to 15}}
  %n = cake.size "N" from 9 to 15 multiple_of 8
}

// -----

cake.kernel @k(%N: i32) target "sm_90a" {
  // expected-error @below {{[launch-limit] a grid has 1 to 3 dimensions, but got 4}}
  cake.grid %N, %N, %N, %N
}

// -----

!F = !cake.tensor<inout [N] f32>
cake.kernel @k(%x: !F) target "sm_90a" {
  // expected-error @below {{[type-mismatch] a precondition needs an integer input, but got}}
  cake.precondition %x sorted : !F
}

// -----

cake.program @p() {
  // expected-error @below {{[type-mismatch] needs 1 sizes, but got 0}}
  %w = cake.workspace "w" : !cake.tensor<inout [?] f32>
}

// -----

cake.program @p() {
  // expected-error @below {{[type-mismatch] a workspace is dense and `inout`, but got '!cake.tensor<out}}
  %w = cake.workspace "w" : !cake.tensor<out [8] f32>
}

// -----

cake.program @p() {
  // expected-error @below {{[invalid-ir] no argument sets the size `N`}}
  // expected-note @below {{help: name it in a}}
  %w = cake.workspace "w" : !cake.tensor<inout [N] f32>
}

// -----

!F = !cake.tensor<inout [N] f32>
cake.program @p(%x: !F, %value: f32) {
  // expected-error @below {{[instruction-form] a fill needs a dense tensor and a constant}}
  cake.fill %x with %value : !F, f32
}

// -----

!F = !cake.tensor<inout [N] f32>
cake.program @p(%x: !F) {
  %zero = arith.constant 0 : i32
  // expected-error @below {{[type-mismatch] the memory holds 'f32', but the data is 'i32'}}
  cake.fill %x with %zero : !F, i32
}

// -----

!I = !cake.tensor<in [N] i32>
cake.program @p(%x: !I) {
  %zero = arith.constant 0 : i32
  // expected-error @below {{[wrong-access] `x` is an input, but is written}}
  // expected-note @below {{help: declare it as `out`}}
  cake.fill %x with %zero : !I, i32
}

// -----

cake.program @p() {
  // expected-error @below {{[invalid-ir] there is no kernel `missing`}}
  cake.launch @missing()
}

// -----

cake.kernel @k(%n: i32) target "sm_90a" {}
cake.program @p() {
  // expected-error @below {{[type-mismatch] `k` takes 1 arguments, but got 0}}
  cake.launch @k()
}

// -----

// expected-note @below {{the kernel is declared here}}
cake.kernel @k(%x: !cake.tensor<in [8] f32>) target "sm_90a" {}
cake.program @p(%x: !cake.tensor<in [16] f32>) {
  // expected-error @below {{[type-mismatch] `x` needs '!cake.tensor<in [8] f32>', but got}}
  cake.launch @k(%x) : !cake.tensor<in [16] f32>
}

// -----

!X = !cake.tensor<in [M, 64] bf16>
cake.kernel @k(%x: !cake.tensor<out [M, 64] bf16>) target "sm_90a" {}
cake.program @p(%x: !X) {
  // expected-error @below {{[wrong-access] `x` is an input, but is written}}
  // expected-note @below {{help: declare it as `out`}}
  cake.launch @k(%x) : !X
}

// -----

// expected-error @below {{needs a name}}
"cake.program"() <{sym_name = "", names = []}> ({
^bb0:
}) : () -> ()
