//===- MmaOps.td - Matrix products of one warp ----------------------------===//

#ifndef CAKE_DIALECT_CAKE_MMAOPS_TD
#define CAKE_DIALECT_CAKE_MMAOPS_TD

include "cake/Dialect/Cake/Types.td"

def Cake_MmaOp : Cake_Op<"mma", [AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "`accumulator + a @ b`, by one full warp, in registers";
  let description = [{
    `a` is an MxK `mma_a` fragment, `b` a KxN `mma_b` fragment and the
    accumulator an MxN `mma_acc` fragment. Operands of f16, bf16 or f32 sum into
    f32, and of i8 into i32, which wraps. An f32 operand counts as tf32: its low
    13 bits are ignored.

    Expands to one `mma.sync.m16n8` for each 16x8 of the result and each 32 bytes
    of depth. The result is ready at once.
  }];
  let arguments = (ins Cake_Fragment:$a, Cake_Fragment:$b,
                       Cake_Fragment:$accumulator);
  let results = (outs Cake_Fragment:$result);
  let assemblyFormat = [{
    $a `,` $b `into` $accumulator attr-dict `:` qualified(type($a)) `,`
    qualified(type($b)) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

#endif // CAKE_DIALECT_CAKE_MMAOPS_TD
