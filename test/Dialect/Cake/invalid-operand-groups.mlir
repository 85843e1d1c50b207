// RUN: cake-opt %s --split-input-file --verify-diagnostics

// In generic form, `operandSegmentSizes` can leave a required operand out.

cake.kernel @k(%i: i32) target "sm_90a" warps 1 {
  // expected-error @below {{needs one operand in group 0, but got 0}}
  "cake.precondition"(%i) <{operandSegmentSizes = array<i32: 0, 1, 0>}> : (i32) -> ()
}

// -----

cake.kernel @k(%i: i32) target "sm_90a" warps 1 {
  // expected-error @below {{needs one operand in group 0, but got 0}}
  %0 = "cake.load"(%i) <{operandSegmentSizes = array<i32: 0, 1, 0, 0>}> : (i32) -> i32
}

// -----

cake.kernel @k(%i: i32) target "sm_90a" warps 1 {
  // expected-error @below {{needs one operand in group 1, but got 0}}
  "cake.store"(%i, %i) <{operandSegmentSizes = array<i32: 1, 0, 1, 0, 0>}> : (i32, i32) -> ()
}

// -----

cake.kernel @k(%i: i32) target "sm_90a" warps 1 {
  // expected-error @below {{needs one operand in group 0, but got 0}}
  "cake.async_load"(%i, %i) <{operandSegmentSizes = array<i32: 0, 0, 2, 0>}> : (i32, i32) -> ()
}

// -----

cake.kernel @k(%i: i32) target "sm_90a" warps 4 {
  // expected-error @below {{needs one operand in group 0, but got 0}}
  "cake.store_fragment"(%i, %i) <{operandSegmentSizes = array<i32: 0, 0, 2, 0>}> : (i32, i32) -> ()
}

// -----

cake.kernel @k(%i: i32) target "sm_90a" warps 4 {
  // expected-error @below {{needs one operand in group 0, but got 0}}
  %0 = "cake.load_fragment"(%i) <{operandSegmentSizes = array<i32: 0, 1, 0>}> : (i32) -> !cake.fragment<64x64xf32, wgmma_acc>
}

// -----

cake_hw.kernel @k plan "{'name':'k','threads':32}" roles [] buffers [] mbarriers [] named [] {
  %0 = arith.constant 0 : i32
  // expected-error @below {{needs one operand in group 2, but got 0}}
  "cake_hw.tma_load"(%0, %0, %0, %0) <{operandSegmentSizes = array<i32: 1, 1, 0, 1, 1, 0>}> : (i32, i32, i32, i32) -> ()
}
