//===- FragmentOps.td - Tiles in registers --------------------------------===//

#ifndef CAKE_DIALECT_CAKE_FRAGMENTOPS_TD
#define CAKE_DIALECT_CAKE_FRAGMENTOPS_TD

include "cake/Dialect/Cake/Types.td"

def Cake_SplatOp : Cake_Op<"splat"> {
  let summary = "A fragment with the thread's `value` in each of its elements";
  let arguments = (ins AnyTypeOf<[Cake_Element, I1]>:$value);
  let results = (outs Cake_Fragment:$result);
  let assemblyFormat = [{
    $value attr-dict `:` type($value) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Cake_CoordinatesOp : Cake_Op<"coordinates"> {
  let summary = "The index of each row, as an Mx1 vector, or of each column, as 1xN";
  let results = (outs Cake_Fragment:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
  let hasVerifier = 1;
}

def Cake_YieldOp : Cake_Op<"yield", [Pure, Terminator,
                                     ParentOneOf<["MapOp", "ReduceOp"]>]> {
  let summary = "Ends the body of a map or a reduction";
  let arguments = (ins Variadic<AnyTypeOf<[Cake_Element, I1]>>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}

def Cake_MapOp : Cake_Op<"map", [SingleBlock, InferTypeOpAdaptor]> {
  let summary = "Applies scalar arithmetic to each element";
  let description = [{
    The inputs share a layout, and vectors are broadcast. The body takes one
    element of each input and yields one of each result. It holds `arith` and
    `math` ops, and may use the thread's values from outside. A vector
    result is partial if an input is; over a tile, each thread broadcasts its
    own part. Expands to one copy of the body for each element, except that
    arithmetic on 16-bit floats takes two neighbours at once where PTX can.
  }];
  let arguments = (ins Variadic<Cake_Fragment>:$inputs);
  let results = (outs Variadic<Cake_Fragment>:$results);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = [{
    $inputs attr-dict `:` qualified(type($inputs)) $bodyRegion
  }];
  let hasRegionVerifier = 1;
}

def Cake_ReduceOp : Cake_Op<"reduce", [SingleBlock, InferTypeOpAdaptor]> {
  let summary = "Combines the elements along an axis";
  let description = [{
    Axis 1 gives a value for each row, and axis 0 for each column, which one warp
    must hold whole. The body takes one element of each input, then a second of
    each, and yields their combination; it must be associative and commutative.

    Each thread combines its own elements as a balanced tree. A `partial`
    reduction stops there. Otherwise full warps finish it with shuffles, which
    is all that is left to do for inputs that are partial.
  }];
  let arguments = (ins Variadic<Cake_Fragment>:$inputs,
                       ConfinedAttr<Cake_NonNegative, [IntMaxValue<1>]>:$axis,
                       UnitAttr:$partial);
  let results = (outs Variadic<Cake_Fragment>:$results);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = [{
    $inputs `axis` $axis (`partial` $partial^)? attr-dict `:`
    qualified(type($inputs)) $bodyRegion
  }];
  let hasRegionVerifier = 1;
}

def Cake_SliceOp : Cake_Op<"slice", [InferTypeOpAdaptor]> {
  let summary = "Some of a fragment's registers: whole blocks of rows and columns";
  let description = [{
    Example: `cake.slice %f at [0, 64] size [64, 32] : !cake.fragment<...>`
  }];
  let arguments = (ins Cake_Fragment:$source, DenseI64ArrayAttr:$offsets,
                       DenseI64ArrayAttr:$sizes);
  let results = (outs Cake_Fragment:$result);
  let assemblyFormat = [{
    $source `at` $offsets `size` $sizes attr-dict `:` qualified(type($source))
  }];
}

class Cake_RelayoutOp<string mnemonic>
    : Cake_Op<mnemonic, [InferTypeOpAdaptor]> {
  let arguments = (ins Cake_Fragment:$source);
  let results = (outs Cake_Fragment:$result);
  let assemblyFormat = "$source attr-dict `:` qualified(type($source))";
}

def Cake_AsOperandOp : Cake_RelayoutOp<"as_operand"> {
  let summary = "A 16-bit accumulator tile as operand A, which moves no data";
}

def Cake_AsOperandBOp : Cake_Op<"as_operand_b", [InferTypeOpAdaptor]> {
  let summary = "A warp's tile, or its transpose, as operand B of `mma`";
  let description = [{
    `source` is an `mma_acc` or `mma_a` tile of 16-bit elements. As it stands, a
    KxN tile takes one `movmatrix` for each register, run by a full warp. With
    `transposed` it is NxK and no data moves, so an `mma_a` tile may then have
    elements of any width.
  }];
  let arguments = (ins Cake_Fragment:$source, UnitAttr:$transposed);
  let results = (outs Cake_Fragment:$result);
  let assemblyFormat = [{
    $source (`transposed` $transposed^)? attr-dict `:` qualified(type($source))
  }];
}

def Cake_MovmatrixOp : Cake_RelayoutOp<"movmatrix"> {
  let summary = "The transpose of a warp's tile, in the same layout";
  let description = [{
    Run by a full warp, on an `mma_acc` or `mma_a` tile of 16-bit elements and a
    multiple of 16 columns. Expands to one `movmatrix` for each register.
  }];
}

def Cake_WarpSliceOp : Cake_RelayoutOp<"warp_slice"> {
  let summary = "The warp's own 16 rows of a 64-row `wgmma_acc`, as `mma_acc`";
}

def Cake_PinOp : Cake_Op<"pin", [AllTypesMatch<["source", "result"]>]> {
  let summary = "Keeps the arithmetic behind a fragment on this side of barriers";
  let arguments = (ins Cake_Fragment:$source);
  let results = (outs Cake_Fragment:$result);
  let assemblyFormat = "$source attr-dict `:` qualified(type($source))";
}

def Cake_UnpackOp : Cake_Op<"unpack", [InferTypeOpAdaptor]> {
  let summary = "The thread's own elements, in register order, at no cost";
  let description = [{
    Register 4j + 2r + u of a block of rows holds, in lane l, row 8r + l / 4 of
    the warp's 16 and column 8j + 2(l % 4) + u. Blocks follow each other, and a
    vector keeps that order. `mma_a` and `mma_b` have the order of the operands of
    `mma.sync`: A by block of rows and then by depth, and B by depth and then by
    block of columns. In the layout `tmem`, register j holds column j.
  }];
  let arguments = (ins Cake_Fragment:$source);
  let results = (outs AnyFixedVectorOfNonZeroRank:$result);
  let assemblyFormat = "$source attr-dict `:` qualified(type($source))";
}

def Cake_PackOp : Cake_Op<"pack"> {
  let summary = "The inverse of `unpack`";
  let arguments = (ins AnyFixedVectorOfNonZeroRank:$source);
  let results = (outs Cake_Fragment:$result);
  let assemblyFormat = [{
    $source attr-dict `:` type($source) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Cake_LoadFragmentOp : Cake_Op<"load_fragment", [AttrSizedOperandSegments]> {
  let summary = "Loads a fragment with ordinary loads";
  let description = [{
    From a view of the fragment's shape, or from a tensor at `origin`, along its
    last dimensions or those in `dims`. A vector takes one dimension. Elements
    outside the tensor, or where the `i1` fragment `mask` is false, are zero.
    Two neighbours in a row move in one instruction where the types and the
    declared sizes allow it, and must then start at an even column. In the
    layout `tmem` this goes for up to 8 neighbours and 16 bytes.
  }];
  let arguments = (ins Cake_Memory:$memory, Variadic<I32>:$origin,
                       Optional<Cake_Fragment>:$mask,
                       OptionalAttr<DenseI64ArrayAttr>:$dims, Cake_Cache:$cache);
  let results = (outs Cake_Fragment:$result);
  let assemblyFormat = [{
    $memory (`[` $origin^ `]`)? (`dims` $dims^)?
    (`if` `(` $mask^ `:` qualified(type($mask)) `)`)? (`cache` $cache^)?
    attr-dict `:` type($memory) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Cake_StoreFragmentOp : Cake_Op<"store_fragment",
                                   [AttrSizedOperandSegments]> {
  let summary = "Stores a fragment as `load_fragment` reads one";
  let description = [{
    Of the threads that hold an element of a vector, the first stores it.
  }];
  let arguments = (ins Cake_Fragment:$value, Cake_Memory:$memory,
                       Variadic<I32>:$origin, Optional<Cake_Fragment>:$mask,
                       OptionalAttr<DenseI64ArrayAttr>:$dims, Cake_Cache:$cache);
  let assemblyFormat = [{
    $value `,` $memory (`[` $origin^ `]`)? (`dims` $dims^)?
    (`if` `(` $mask^ `:` qualified(type($mask)) `)`)? (`cache` $cache^)?
    attr-dict `:` qualified(type($value)) `,` type($memory)
  }];
  let hasVerifier = 1;
}

def Cake_LdmatrixOp : Cake_Op<"ldmatrix", [InferTypeOpAdaptor]> {
  let summary = "Loads a tile from a view of its shape";
  let description = [{
    Run by full warps. One `ldmatrix.x4` for each 16x16 of a warp's share, with
    `.trans` for a transposed view. Stored rows are aligned to 16 bytes.

    Elements have 16 bits. Those of `mma_a` and `mma_b` may have 8 or 32 if they
    are stored along K. For `mma_b`, a view that is *not* transposed takes
    `.trans`.
  }];
  let arguments = (ins Cake_Buffer:$view, Cake_LayoutAttr:$layout);
  let results = (outs Cake_Fragment:$result);
  let assemblyFormat = "$view `as` $layout attr-dict `:` qualified(type($view))";
  let hasVerifier = 1;
}

def Cake_StmatrixOp : Cake_Op<"stmatrix"> {
  let summary = "Stores a 16-bit tile as `ldmatrix` reads one";
  let arguments = (ins Cake_Fragment:$value, Cake_Buffer:$view);
  let assemblyFormat = [{
    $value `,` $view attr-dict `:` qualified(type($value)) `,`
    qualified(type($view))
  }];
  let hasVerifier = 1;
}

#endif // CAKE_DIALECT_CAKE_FRAGMENTOPS_TD
