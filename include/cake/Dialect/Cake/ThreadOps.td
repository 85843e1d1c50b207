//===- ThreadOps.td - Per-thread code -------------------------------------===//

#ifndef CAKE_DIALECT_CAKE_THREADOPS_TD
#define CAKE_DIALECT_CAKE_THREADOPS_TD

include "cake/Dialect/Cake/Types.td"

def Cake_LaneOp : Cake_Op<"lane", [Pure]> {
  let summary = "The thread's index in its warp";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def Cake_CtaIdOp : Cake_Op<"cta_id", [Pure]> {
  let summary = "The CTA's index in the grid";
  let arguments = (ins Cake_AxisAttr:$axis);
  let results = (outs I32:$result);
  let assemblyFormat = "$axis attr-dict";
}

def Cake_GridSizeOp : Cake_Op<"grid_size", [Pure]> {
  let summary = "How many CTAs the grid has along an axis";
  let arguments = (ins Cake_AxisAttr:$axis);
  let results = (outs I32:$result);
  let assemblyFormat = "$axis attr-dict";
}

def Cake_ClusterRankOp : Cake_Op<"cluster_rank", [Pure]> {
  let summary = "The CTA's index in its cluster, counted along x first";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def Cake_ShuffleOp : Cake_Op<"shuffle", [AllTypesMatch<["value", "result"]>]> {
  let summary = "Reads a value from another lane";
  let description = [{
    Run by a full warp; it orders no memory. A lane whose `up` or `down` source
    lies outside the warp keeps its own value. Lowers to one `shfl.sync` for
    each 32 bits.
  }];
  let arguments = (ins Cake_ShuffleKindAttr:$kind, Cake_Data:$value, I32:$lane);
  let results = (outs Cake_Data:$result);
  let assemblyFormat = "$kind $value `,` $lane attr-dict `:` type($value)";
}

def Cake_BallotOp : Cake_Op<"ballot"> {
  let summary = "The lanes of a full warp in which `value` is true, as bits";
  let arguments = (ins I1:$value);
  let results = (outs I32:$result);
  let assemblyFormat = "$value attr-dict";
}

def Cake_AssumeOp : Cake_Op<"assume"> {
  let summary = "An assumption that the checker relies on and the simulator tests";
  let arguments = (ins I1:$condition, StrAttr:$message);
  let assemblyFormat = "$condition $message attr-dict";
}

def Cake_LoadOp : Cake_Op<"load", [AttrSizedOperandSegments,
                                   InferTypeOpAdaptor]> {
  let summary = "Each thread loads one element, or `width` consecutive ones";
  let description = [{
    One instruction of at most 16 bytes, aligned to its size. Where `mask` is
    false, nothing is read and the result is zero. Offsets into a tensor are
    computed in 64 bits. An `in` tensor is read through the non-coherent cache.

    With a `peer`, the buffer is that of the CTA with this rank in the cluster,
    which may be the thread's own. A barrier must order the access after that
    CTA's start, and before its exit.

    Example: `cake.load %x[%row, %column] width 8 if %inside : !cake.tensor<...>`
  }];
  let arguments = (ins Cake_Memory:$memory, Variadic<I32>:$indices,
                       Optional<I1>:$mask, Optional<I32>:$peer,
                       OptionalAttr<Cake_Positive>:$width, Cake_Cache:$cache);
  let results = (outs Cake_Data:$result);
  let assemblyFormat = [{
    $memory `[` $indices `]` (`width` $width^)? (`if` $mask^)?
    (`peer` $peer^)? (`cache` $cache^)? attr-dict `:` type($memory)
  }];
  let hasVerifier = 1;
}

def Cake_StoreOp : Cake_Op<"store", [AttrSizedOperandSegments]> {
  let summary = "Each thread stores a scalar or a vector, as `load` reads one";
  let arguments = (ins Cake_Data:$value, Cake_Memory:$memory,
                       Variadic<I32>:$indices, Optional<I1>:$mask,
                       Optional<I32>:$peer, Cake_Cache:$cache);
  let assemblyFormat = [{
    $value `,` $memory `[` $indices `]` (`if` $mask^)? (`peer` $peer^)?
    (`cache` $cache^)? attr-dict `:` type($value) `,` type($memory)
  }];
  let hasVerifier = 1;
}

def Cake_AtomicOp : Cake_Op<"atomic", [AllTypesMatch<["value", "result"]>]> {
  let summary = "A relaxed read-modify-write that returns the old value";
  let description = [{
    It orders no other access. Integers are signed; `f32` can add and exchange.
  }];
  let arguments = (ins Cake_AtomicKindAttr:$kind,
                       AnyTypeOf<[I32, I64, F32]>:$value, Cake_Memory:$memory,
                       Variadic<I32>:$indices);
  let results = (outs AnyTypeOf<[I32, I64, F32]>:$result);
  let assemblyFormat = [{
    $kind $value `,` $memory `[` $indices `]` attr-dict `:` type($value) `,`
    type($memory)
  }];
  let hasVerifier = 1;
}

#endif // CAKE_DIALECT_CAKE_THREADOPS_TD
