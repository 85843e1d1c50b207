// RUN: cake-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{a buffer cannot hold 'f64'}}
%b = cake_res.shared "b" : !cake_res.buffer<8xf64>

// -----

// expected-error @below {{needs a swizzle of 32, 64 or 128 bytes, but got 16}}
%b = cake_res.shared "b" : !cake_res.buffer<8x64xf16, swizzle 16>

// -----

// expected-error @below {{needs a shape of at least 2 dimensions, and storage of as many}}
%b = cake_res.shared "b" : !cake_res.buffer<64xf16, swizzle 128>

// -----

// expected-error @below {{needs sizes from 1 to the storage's 0, but got 0}}
%b = cake_res.shared "b" : !cake_res.buffer<0x8xf32>

// -----

// expected-error @below {{needs sizes from 1 to the storage's 4, but got 8}}
%b = cake_res.shared "b" : !cake_res.buffer<8x8xf32, of 8x4>

// -----

// expected-error @below {{a buffer holds at most 67108864 elements}}
%b = cake_res.shared "b" : !cake_res.buffer<4294967296x4294967296xf32>

// -----

// expected-error @below {{a swizzle of 128 needs whole atoms of 8 rows by 128 bytes, but got 64 rows}}
%b = cake_res.shared "b" : !cake_res.buffer<64x96xf16, swizzle 128>

// -----

// expected-error @below {{a swizzle of 128 needs whole atoms of 8 rows by 128 bytes, but got 4 rows of}}
%b = cake_res.shared "b" : !cake_res.buffer<4x64xf16, swizzle 128>

// -----

// expected-error @below {{expected 'transposed', 'swizzle' or 'of'}}
%b = cake_res.shared "b" : !cake_res.buffer<8x8xf32, padded>

// -----

// expected-error @below {{[invalid-ir] a declared buffer can only pad its rows, but got}}
%b = cake_res.shared "b" : !cake_res.buffer<8x8xf32, transposed>

// -----

// expected-error @below {{[invalid-ir] a declared buffer can only pad its rows, but got}}
%b = cake_res.shared "b" : !cake_res.buffer<8x8xf32, of 16x8>

// -----

%b = cake_res.shared "b" : !cake_res.buffer<64xf32>
// expected-error @below {{[out-of-bounds] `c` needs 260 bytes, but lies over 256}}
// expected-note @below {{help: declare the larger buffer,}}
%c = cake_res.alias "c" over %b : !cake_res.buffer<64xf32> -> !cake_res.buffer<65xi32>

// -----

%b = builtin.unrealized_conversion_cast to !cake_res.buffer<8x8xf32, of 8x16>
// expected-error @below {{[type-mismatch] an alias needs contiguous memory, but got}}
%c = cake_res.alias "c" over %b : !cake_res.buffer<8x8xf32, of 8x16> -> !cake_res.buffer<8xi32>

// -----

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
%b = cake_res.shared "b" : !Tile
// expected-error @below {{[type-mismatch] needs 2 subscripts, but got 1}}
%v = cake_res.view %b[:] : !Tile

// -----

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
%i = cake.lane
%b = cake_res.shared "b" : !Tile
// expected-error @below {{[out-of-bounds] cannot take 72 of a dimension of 64}}
%v = cake_res.view %b[%i size 72, :] : !Tile

// -----

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
%i = cake.lane
%b = cake_res.shared "b" : !Tile
// expected-error @below {{custom op 'cake_res.view' needs a positive size, but got 0}}
%v = cake_res.view %b[%i size 0, :] : !Tile

// -----

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
%i = cake.lane
%b = cake_res.shared "b" : !Tile
// expected-error @below {{[type-mismatch] cannot index away this dimension of}}
// expected-note @below {{help: take a slice of}}
%v = cake_res.view %b[%i, :] : !Tile

// -----

%i = cake.lane
%b = cake_res.shared "b" : !cake_res.buffer<8x8xf32>
// expected-error @below {{[type-mismatch] cannot index away this dimension of}}
// expected-note @below {{help: take a slice of}}
%v = cake_res.view %b[:, %i] : !cake_res.buffer<8x8xf32>

// -----

%b = cake_res.shared "b" : !cake_res.buffer<8xf32>
// expected-error @below {{needs a shape of at least 2 dimensions, and storage of as many}}
%v = cake_res.transpose %b : !cake_res.buffer<8xf32>

// -----

%b = cake_res.shared "b" : !cake_res.buffer<8x8xf32, of 8x9>
// expected-error @below {{[type-mismatch] needs a contiguous view that is not transposed, but got}}
%v = cake_res.reshape %b to [64] : !cake_res.buffer<8x8xf32, of 8x9>

// -----

%b = cake_res.shared "b" : !cake_res.buffer<64xf32>
// expected-error @below {{[type-mismatch] cannot reshape 64 elements to 72}}
%v = cake_res.reshape %b to [8, 9] : !cake_res.buffer<64xf32>

// -----

%b = cake_res.shared "b" : !cake_res.buffer<64xf32>
// expected-error @below {{needs sizes from 1 to the storage's -8, but got -8}}
%v = cake_res.reshape %b to [-8, -8] : !cake_res.buffer<64xf32>

// -----

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
%b = cake_res.shared "b" : !Tile
// expected-error @below {{[layout-mismatch] a reshape of '!cake_res.buffer<64x64xbf16, swizzle 128>'}}
%v = cake_res.reshape %b to [32, 128] : !Tile

// -----

%b = cake_res.shared "b" : !cake_res.buffer<3xf16>
// expected-error @below {{[type-mismatch] a row of 6 bytes is no whole number of 'f32'}}
%v = cake_res.bitcast %b to f32 : !cake_res.buffer<3xf16>

// -----

%b = cake_res.shared "b" : !cake_res.buffer<4xf32>
// expected-error @below {{[type-mismatch] a buffer cannot hold 'f64'}}
%v = cake_res.bitcast %b to f64 : !cake_res.buffer<4xf32>
