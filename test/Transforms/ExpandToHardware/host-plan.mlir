// RUN: cake-opt %s --split-input-file --verify-diagnostics --cake-derive | FileCheck %s

// CHECK-LABEL: cake_hw.kernel @step plan
// CHECK-SAME: resident_ctas
// CHECK-NOT: arith.minsi
// CHECK-LABEL: cake_hw.program @steps
// CHECK-SAME: scratch
// CHECK-SAME: fill
// CHECK-SAME: guard
!F = !cake.tensor<inout [N] f32>
!Scratch = !cake.tensor<inout [?] f32>
cake.kernel @step(%x: !F) target "sm_90a" {
  %n = cake.size "N"
  %resident = cake.resident_ctas
  %ctas = arith.minsi %n, %resident : i32
  cake.grid %ctas
}
cake.program @steps(%x: !F) {
  %n = cake.size "N"
  %twice = arith.addi %n, %n : i32
  %scratch = cake.workspace "scratch"(%twice) : !Scratch
  %zero = arith.constant 0.0 : f32
  cake.fill %scratch with %zero : !Scratch, f32
  %large = arith.cmpi sgt, %twice, %n : i32
  scf.if %large {
    cake.launch @step(%scratch) : !Scratch
  }
}

// -----

cake.kernel @grid_of_device_values() target "sm_90a" {
  // expected-note @below {{it is computed here}}
  %lane = cake.lane
  // expected-error @below {{[misplaced] the host must evaluate the operands of `grid`, but one is no}}
  // expected-note @below {{help: use constants and sizes;}}
  cake.grid %lane
}

// -----

// expected-note @below {{it is computed here}}
cake.kernel @grid_of_an_argument_that_is_no_size(%n: i32) target "sm_90a" {
  // expected-error @below {{[misplaced] the host must evaluate the operands of `grid`, but one is no}}
  // expected-note @below {{help: use constants and sizes;}}
  cake.grid %n
}

// -----

cake.kernel @grid_too_tall() target "sm_90a" {
  %one = arith.constant 1 : i32
  %many = arith.constant 65536 : i32
  // expected-error @below {{[launch-limit] a grid has 0 to 65535 CTAs along y, but got 65536}}
  cake.grid %one, %many
}

// -----

cake.kernel @grid_of_part_clusters() target "sm_90a" cluster [2] {
  %three = arith.constant 3 : i32
  // expected-error @below {{[launch-limit] the grid needs whole clusters of 2 CTAs along x, but got 3}}
  cake.grid %three
}
