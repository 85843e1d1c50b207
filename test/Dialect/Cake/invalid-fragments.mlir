// RUN: cake-opt %s --split-input-file --verify-diagnostics

%i = cake.lane
// expected-error @below {{[type-mismatch] cannot fill '!cake.fragment<64x64xf32, wgmma_acc>' with}}
%f = cake.splat %i : i32 -> !cake.fragment<64x64xf32, wgmma_acc>

// -----

// expected-error @below {{[type-mismatch] coordinates are a vector of i32, but got}}
%f = cake.coordinates : !cake.fragment<64x8xi32, wgmma_acc>

// -----

!Acc = !cake.fragment<64x64xf32, wgmma_acc>
%a = builtin.unrealized_conversion_cast to !Acc
%b = builtin.unrealized_conversion_cast to !cake.fragment<1x32xf32, wgmma_acc>
// expected-error @below {{[type-mismatch] cannot broadcast '!cake.fragment<1x32xf32, wgmma_acc>' to}}
%c = cake.map %a, %b : !Acc, !cake.fragment<1x32xf32, wgmma_acc> {
^bb0(%x: f32, %y: f32):
  cake.yield %x : f32
}

// -----

!Acc = !cake.fragment<64x64xf32, wgmma_acc>
%a = builtin.unrealized_conversion_cast to !Acc
// expected-error @below {{[type-mismatch] the body must take ('f32')}}
%c = cake.map %a : !Acc {
^bb0(%x: i32):
  cake.yield %x : i32
}

// -----

!Acc = !cake.fragment<64x64xf32, wgmma_acc>
%a = builtin.unrealized_conversion_cast to !Acc
// expected-error @below {{[invalid-ir] the body must end in `cake.yield`}}
%c = cake.map %a : !Acc {}

// -----

!Acc = !cake.fragment<64x64xf32, wgmma_acc>
%a = builtin.unrealized_conversion_cast to !Acc
// expected-error @below {{[invalid-ir] the body must yield a value}}
// expected-error @below {{'cake.map' op failed to infer returned types}}
"cake.map"(%a) ({
^bb0(%x: f32):
  "cake.yield"() : () -> ()
}) : (!Acc) -> ()

// -----

!Acc = !cake.fragment<64x64xf32, wgmma_acc>
%a = builtin.unrealized_conversion_cast to !Acc
%c = cake.map %a : !Acc {
^bb0(%x: f32):
  // expected-error @below {{[misplaced] only arithmetic can run on each element, but got `cake_bar.sync`}}
  // expected-note @below {{help: compute it beforehand, and}}
  cake_bar.sync warp
  cake.yield %x : f32
}

// -----

!Acc = !cake.fragment<64x64xf32, wgmma_acc>
%a = builtin.unrealized_conversion_cast to !Acc
// expected-error @below {{[instruction-form] a column of '!cake.fragment<64x64xf32, wgmma_acc>' is}}
// expected-note @below {{help: reduce each `warp_slice`, and}}
%c = cake.reduce %a axis 0 : !Acc {
^bb0(%x: f32, %y: f32):
  cake.yield %x : f32
}

// -----

!Part = !cake.fragment<64x1xf32, wgmma_acc, partial>
%a = builtin.unrealized_conversion_cast to !Part
// expected-error @below {{[type-mismatch] needs a tile, or a partial vector to finish along this axis,}}
%c = cake.reduce %a axis 1 partial : !Part {
^bb0(%x: f32, %y: f32):
  cake.yield %x : f32
}

// -----

!Acc = !cake.fragment<64x64xf32, wgmma_acc>
!Part = !cake.fragment<64x1xf32, wgmma_acc, partial>
%a = builtin.unrealized_conversion_cast to !Acc
%b = builtin.unrealized_conversion_cast to !Part
// expected-error @below {{[type-mismatch] cannot reduce '!cake.fragment<64x64xf32, wgmma_acc>'}}
%c:2 = cake.reduce %a, %b axis 1 : !Acc, !Part {
^bb0(%x: f32, %i: f32, %y: f32, %j: f32):
  cake.yield %x, %i : f32, f32
}

// -----

!Acc = !cake.fragment<64x64xf32, wgmma_acc>
%a = builtin.unrealized_conversion_cast to !Acc
// expected-error @below {{[type-mismatch] the combiner must return ('f32')}}
%c = cake.reduce %a axis 1 : !Acc {
^bb0(%x: f32, %y: f32):
  cake.yield %x, %y : f32, f32
}

// -----

!Acc = !cake.fragment<64x64xf32, wgmma_acc>
%a = builtin.unrealized_conversion_cast to !Acc
// expected-error @below {{[type-mismatch] needs 2 offsets and 2 sizes}}
%s = cake.slice %a at [0] size [64] : !Acc

// -----

!Acc = !cake.fragment<64x64xf32, wgmma_acc>
%a = builtin.unrealized_conversion_cast to !Acc
// expected-error @below {{[out-of-bounds] cannot take 32 from 48 of a dimension of 64}}
%s = cake.slice %a at [0, 48] size [64, 32] : !Acc

// -----

!Acc = !cake.fragment<64x64xf32, wgmma_acc>
%a = builtin.unrealized_conversion_cast to !Acc
// expected-error @below {{[instruction-form] a slice of '!cake.fragment<64x64xf32, wgmma_acc>' takes}}
%s = cake.slice %a at [0, 4] size [64, 8] : !Acc

// -----

!Acc = !cake.fragment<64x64xf32, wgmma_acc>
%a = builtin.unrealized_conversion_cast to !Acc
// expected-error @below {{[type-mismatch] needs an accumulator tile of 16-bit elements, but got}}
%s = cake.as_operand %a : !Acc

// -----

%a = builtin.unrealized_conversion_cast to !cake.fragment<128x8xf32, wgmma_acc>
// expected-error @below {{[type-mismatch] needs a wgmma_acc fragment of 64 rows, but got}}
%s = cake.warp_slice %a : !cake.fragment<128x8xf32, wgmma_acc>

// -----

%v = arith.constant dense<0.0> : vector<16xf32>
// expected-error @below {{[type-mismatch] a thread holds 'vector<32xf32>' of}}
%f = cake.pack %v : vector<16xf32> -> !cake.fragment<64x64xf32, wgmma_acc>

// -----

!F = !cake.tensor<inout [N] f32>
cake.kernel @k(%x: !F, %i: i32) target "sm_90a" {
  // expected-error @below {{[type-mismatch] a partial vector has no place in memory}}
  // expected-note @below {{help: finish the reduction first}}
  %f = cake.load_fragment %x[%i] : !F -> !cake.fragment<64x1xf32, wgmma_acc, partial>
}

// -----

!F = !cake.tensor<inout [N] f32>
cake.kernel @k(%x: !F, %i: i32) target "sm_90a" {
  // expected-error @below {{[type-mismatch] a tile of 2 dimensions does not fit `x`, which has 1}}
  %f = cake.load_fragment %x[%i] : !F -> !cake.fragment<64x64xf32, wgmma_acc>
}

// -----

!X = !cake.tensor<in [M, 64] bf16>
cake.kernel @k(%x: !X, %i: i32) target "sm_90a" {
  // expected-error @below {{[type-mismatch] the memory holds 'bf16', but the data is 'f32'}}
  %f = cake.load_fragment %x[%i, %i] : !X -> !cake.fragment<64x64xf32, wgmma_acc>
}

// -----

!X = !cake.tensor<in [M, 64] bf16>
!Half = !cake.fragment<64x64xbf16, wgmma_acc>
cake.kernel @k(%x: !X, %i: i32) target "sm_90a" {
  %f = cake.load_fragment %x[%i, %i] : !X -> !Half
  // expected-error @below {{[wrong-access] `x` is an input, but is written}}
  // expected-note @below {{help: declare it as `out`}}
  cake.store_fragment %f, %x[%i, %i] : !Half, !X
}

// -----

!X = !cake.tensor<in [M, 64] bf16>
cake.kernel @k(%x: !X, %i: i32) target "sm_90a" {
  %mask = builtin.unrealized_conversion_cast to !cake.fragment<1x32xi1, wgmma_acc>
  // expected-error @below {{[type-mismatch] '!cake.fragment<1x32xi1, wgmma_acc>' cannot mask}}
  %f = cake.load_fragment %x[%i, %i] if (%mask : !cake.fragment<1x32xi1, wgmma_acc>) : !X -> !cake.fragment<64x64xbf16, wgmma_acc>
}

// -----

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
%i = cake.lane
%b = cake_res.shared "b" : !Tile
// expected-error @below {{[type-mismatch] a buffer takes no origin}}
// expected-note @below {{help: pass a view of}}
%f = cake.load_fragment %b[%i, %i] : !Tile -> !cake.fragment<64x64xbf16, wgmma_acc>

// -----

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
%b = cake_res.shared "b" : !Tile
// expected-error @below {{[type-mismatch] '!cake.fragment<64x32xbf16, wgmma_acc>' needs a view of [64,}}
%f = cake.load_fragment %b : !Tile -> !cake.fragment<64x32xbf16, wgmma_acc>

// -----

%b = cake_res.shared "b" : !cake_res.buffer<64x64xf32>
// expected-error @below {{[instruction-form] needs a tile of 16-bit elements and a multiple of 16}}
%f = cake.ldmatrix %b as wgmma_acc : !cake_res.buffer<64x64xf32>

// -----

%b = cake_res.shared "b" : !cake_res.buffer<64xf16>
// expected-error @below {{[type-mismatch] needs a view of 2 dimensions, but got}}
%f = cake.ldmatrix %b as wgmma_acc : !cake_res.buffer<64xf16>

// -----

%f = builtin.unrealized_conversion_cast to !cake.fragment<16x8xf16, mma_acc>
%b = cake_res.shared "b" : !cake_res.buffer<16x8xf16>
// expected-error @below {{[instruction-form] needs a tile of 16-bit elements and a multiple of 16}}
cake.stmatrix %f, %b : !cake.fragment<16x8xf16, mma_acc>, !cake_res.buffer<16x8xf16>
