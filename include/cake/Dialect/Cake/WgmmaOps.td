//===- WgmmaOps.td - Warpgroup matrix products ----------------------------===//

#ifndef CAKE_DIALECT_CAKE_WGMMAOPS_TD
#define CAKE_DIALECT_CAKE_WGMMAOPS_TD

include "cake/Dialect/Cake/Types.td"

def Cake_WgmmaOp : Cake_Op<"wgmma", [AttrSizedOperandSegments,
                                     InferTypeOpAdaptor]> {
  let summary = "Starts the product of an MxK and a KxN tile, as one group";
  let description = [{
    Run by a whole warpgroup. `a` is a swizzled view or a `wgmma_a` fragment and
    `b` a swizzled view, of one type: `f16`, `bf16` or an 8-bit float. A buffer
    stored as NxK is given transposed, and 8-bit operands are always stored as
    MxK and NxK. The product is added to `accumulator`: a fragment, or
    the token of an earlier product, which hands its registers on without a
    wait. With no accumulator, or where `accumulate` is false, the product
    overwrites.

    With `metadata`, A is 2:4 sparse: `a` is Mx(K/2), and holds two of every four
    elements of a row. Four bits give their two places, the first in the low
    two. Each thread has one word for each 64 of K, and then for each further 64
    rows. Among its warp's 16 rows, lane 4q+t describes columns 16t to 16t+15 of
    rows q and, in the high half, q+8. For 8-bit operands it describes 32
    columns from 32(t/2) of row q+8(t%2).

    Expands to `wgmma.fence`, one `wgmma.mma_async` for each 64 rows and 32
    bytes of the depth of `a`, and `wgmma.commit_group`. The operands must stay
    as they are until the token is waited for.
  }];
  let arguments = (ins AnyTypeOf<[Cake_Buffer, Cake_Fragment]>:$a, Cake_Buffer:$b,
                       Optional<AnyTypeOf<[Cake_Fragment, Cake_Token]>>:$accumulator,
                       Optional<I1>:$accumulate,
                       Optional<FixedVectorOfRankAndType<[1], [I32]>>:$metadata);
  let results = (outs Cake_Token:$token);
  let assemblyFormat = [{
    $a `,` $b (`sparse` `(` $metadata^ `:` type($metadata) `)`)?
    (`into` $accumulator^)? (`accumulate` $accumulate^)? attr-dict `:`
    type($a) `,` qualified(type($b)) (`,` type($accumulator)^)?
  }];
  let hasVerifier = 1;
}

def Cake_WgmmaWaitOp : Cake_Op<"wgmma_wait", [InferTypeOpAdaptor]> {
  let summary = "Waits for products, and returns their accumulators";
  let description = [{
    Run by the whole warpgroup. Groups finish in order, so older ones are done
    too. `pending`, the number of newer groups that may stay in flight, is
    derived from the tokens' ages unless it is given. A token that handed its
    registers on can be waited for, but its result cannot be used. Lowers to
    `wgmma.wait_group`.
  }];
  let arguments = (ins Variadic<Cake_Token>:$tokens,
                       OptionalAttr<ConfinedAttr<Cake_NonNegative,
                                                 [IntMaxValue<7>]>>:$pending);
  let results = (outs Variadic<Cake_Fragment>:$results);
  let assemblyFormat = [{
    $tokens (`pending` $pending^)? attr-dict `:` qualified(type($tokens))
  }];
}

#endif // CAKE_DIALECT_CAKE_WGMMAOPS_TD
