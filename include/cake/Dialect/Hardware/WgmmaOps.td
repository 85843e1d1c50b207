//===- WgmmaOps.td - Warpgroup matrix products ----------------------------===//

#ifndef CAKE_DIALECT_HARDWARE_WGMMAOPS_TD
#define CAKE_DIALECT_HARDWARE_WGMMAOPS_TD

include "cake/Dialect/Hardware/Hardware.td"

def Hardware_Accumulator : FixedVectorOfRankAndType<[1], [F32]>;

def Hardware_WgmmaHoldOp : Hardware_Op<"wgmma_hold"> {
  let summary = "Hands registers to the tensor core, pinned before the fence";
  let description = [{ Without a `value` their contents are undefined. }];
  let arguments = (ins Optional<Hardware_Accumulator>:$value);
  let results = (outs Hardware_InFlight:$result);
  let assemblyFormat = [{
    ($value^ `:` type($value))? attr-dict `->` qualified(type($result))
  }];
}

def Hardware_WgmmaFenceOp : Hardware_Op<"wgmma_fence"> {
  let summary = "`wgmma.fence`";
  let assemblyFormat = "attr-dict";
}

def Hardware_WgmmaOp : Hardware_Op<"wgmma",
    [AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "One `wgmma.mma_async`, 64 rows by 32 bytes deep, into f32";
  let description = [{
    N is twice the number of registers. `a` is four registers or a matrix
    descriptor, and `b` is a descriptor. A descriptor's start address is
    relative to the kernel's allocation, like every other shared address. An
    operand in shared memory is K-major unless it is marked `transposed`, which
    8-bit operands cannot be. The
    ghosts `a_buffer` (-1 for registers) and `b_buffer` name the declarations.

    With `metadata` it is `wgmma.mma_async.sp`, and `b` is 64 bytes deep. For
    16-bit operands, two of each four lanes supply the metadata: the first two,
    or with `second_pair` the others.
  }];
  let arguments = (ins
    Hardware_InFlight:$accumulator,
    AnyTypeOf<[I64, FixedVectorOfLengthAndType<[4], [I32]>]>:$a, I32:$a_buffer,
    I64:$b, I32:$b_buffer, I1:$accumulate, Optional<I32>:$metadata,
    TypeAttrOf<AnyTypeOf<[F16, BF16, F8E4M3FN, F8E5M2]>>:$element,
    UnitAttr:$a_transposed, UnitAttr:$b_transposed, UnitAttr:$second_pair);
  let results = (outs Hardware_InFlight:$result);
  let assemblyFormat = [{
    $element $accumulator `,` $a `in` $a_buffer `,` $b `in` $b_buffer
    `accumulate` $accumulate (`sparse` $metadata^)? attr-dict `:` type($a) `->`
    qualified(type($result))
  }];
}

def Hardware_WgmmaCommitOp : Hardware_Op<"wgmma_commit"> {
  let summary = "`wgmma.commit_group`";
  let assemblyFormat = "attr-dict";
}

def Hardware_WgmmaWaitOp : Hardware_Op<"wgmma_wait"> {
  let summary = "`wgmma.wait_group`: the warp's own share of older groups is done";
  let arguments = (ins Cake_NonNegative:$pending);
  let assemblyFormat = "`pending` $pending attr-dict";
}

def Hardware_WgmmaTakeOp : Hardware_Op<"wgmma_take"> {
  let summary = "Takes registers back, pinned after the wait";
  let description = [{
    Every `wgmma` that writes them, or was chained on them, must have completed.
  }];
  let arguments = (ins Hardware_InFlight:$value);
  let results = (outs Hardware_Accumulator:$result);
  let assemblyFormat = [{
    $value attr-dict `:` qualified(type($value)) `->` type($result)
  }];
}

#endif // CAKE_DIALECT_HARDWARE_WGMMAOPS_TD
