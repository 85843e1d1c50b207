// RUN: cake-opt %s --split-input-file --verify-diagnostics

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
!Half = !cake.fragment<64x64xbf16, wgmma_acc>
%a = builtin.unrealized_conversion_cast to !Half
%b = cake_res.shared "b" : !Tile
// expected-error @below {{[type-mismatch] operand A in registers must be a wgmma_a tile, but got}}
// expected-note @below {{help: change an accumulator's layout}}
%t = cake.wgmma %a, %b : !Half, !Tile

// -----

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
%a = cake_res.shared "a" : !cake_res.buffer<2x64x64xbf16, swizzle 128>
%b = cake_res.shared "b" : !Tile
// expected-error @below {{[type-mismatch] operand A must be a view of 2 dimensions, but got}}
%t = cake.wgmma %a, %b : !cake_res.buffer<2x64x64xbf16, swizzle 128>, !Tile

// -----

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
%a = cake_res.shared "a" : !Tile
%b = cake_res.shared "b" : !cake_res.buffer<64x64xbf16>
// expected-error @below {{[layout-mismatch] wgmma reads operand B as swizzled, but it is stored in}}
// expected-note @below {{help: declare the buffer with}}
%t = cake.wgmma %a, %b : !Tile, !cake_res.buffer<64x64xbf16>

// -----

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
%a = cake_res.shared "a" : !Tile
%b = cake_res.shared "b" : !cake_res.buffer<128x64xbf16, swizzle 128>
// expected-error @below {{[type-mismatch] cannot multiply 64x64 of 'bf16' by 128x64 of 'bf16'}}
// expected-note @below {{help: A is MxK and}}
%t = cake.wgmma %a, %b : !Tile, !cake_res.buffer<128x64xbf16, swizzle 128>

// -----

!Wide = !cake_res.buffer<64x64xf32, swizzle 128>
%a = cake_res.shared "a" : !Wide
// expected-error @below {{[instruction-form] needs operands of 16-bit or 8-bit floats, but got 'f32'}}
%t = cake.wgmma %a, %a : !Wide, !Wide

// -----

!Bytes = !cake_res.buffer<64x64xf8E4M3FN, swizzle 64>
%a = cake_res.shared "a" : !Bytes
// expected-error @below {{[instruction-form] 8-bit operands must lie in shared memory, stored as MxK}}
%t = cake.wgmma %a, %a : !Bytes, !Bytes

// -----

!Small = !cake_res.buffer<32x32xf16, swizzle 64>
%a = cake_res.shared "a" : !Small
// expected-error @below {{[instruction-form] needs M a multiple of 64, N a multiple of 8 up to 256 and}}
%t = cake.wgmma %a, %a : !Small, !Small

// -----

!Large = !cake_res.buffer<256x256xf16, swizzle 128>
%a = cake_res.shared "a" : !Large
// expected-error @below {{[register-budget] the accumulator alone needs 512 registers, but a thread}}
%t = cake.wgmma %a, %a : !Large, !Large

// -----

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
%flag = arith.constant true
%a = cake_res.shared "a" : !Tile
// expected-error @below {{[type-mismatch] `accumulate` needs an accumulator}}
%t = cake.wgmma %a, %a accumulate %flag : !Tile, !Tile

// -----

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
!Half = !cake.fragment<64x64xbf16, wgmma_acc>
%sum = builtin.unrealized_conversion_cast to !Half
%a = cake_res.shared "a" : !Tile
// expected-error @below {{[type-mismatch] needs an accumulator '!cake.fragment<64x64xf32, wgmma_acc>'}}
%t = cake.wgmma %a, %a into %sum : !Tile, !Tile, !Half

// -----

// expected-error @below {{[type-mismatch] needs the tokens of products}}
// expected-error @below {{'cake.wgmma_wait' op failed to infer returned types}}
"cake.wgmma_wait"() : () -> ()

// -----

!Token = !cake.token<64x64>
%t = builtin.unrealized_conversion_cast to !Token
// expected-error @below {{'cake.wgmma_wait' op attribute 'pending' failed to satisfy constraint:}}
%sum = cake.wgmma_wait %t pending 8 : !Token
