//===- MmaOps.td - Matrix products of one warp ----------------------------===//

#ifndef CAKE_DIALECT_HARDWARE_MMAOPS_TD
#define CAKE_DIALECT_HARDWARE_MMAOPS_TD

include "cake/Dialect/Hardware/Hardware.td"

def Hardware_MmaSums : FixedVectorOfLengthAndType<[4], [F32, I32]>;

def Hardware_MmaOp : Hardware_Op<"mma",
    [AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "One `mma.sync.m16n8.row.col`, 32 bytes deep, run by a full warp";
  let description = [{
    An `element` of f32 stands for tf32. Sums are i32 for i8, and else f32.
  }];
  let arguments = (ins Hardware_MmaSums:$accumulator,
                       FixedVectorOfLengthAndType<[4], [I32]>:$a,
                       FixedVectorOfLengthAndType<[2], [I32]>:$b,
                       TypeAttrOf<AnyTypeOf<[F16, BF16, F32, I8]>>:$element);
  let results = (outs Hardware_MmaSums:$result);
  let assemblyFormat = [{
    $element $accumulator `,` $a `,` $b attr-dict `:` type($a) `,` type($b) `->`
    type($result)
  }];
}

def Hardware_MovmatrixOp : Hardware_Op<"movmatrix"> {
  let summary = "`movmatrix.m8n8.trans.b16`, run by a full warp";
  let description = [{
    Transposes the 8x8 matrix of which lane l holds row l / 4, in the columns
    2(l % 4) and 2(l % 4) + 1.
  }];
  let arguments = (ins I32:$value);
  let results = (outs I32:$result);
  let assemblyFormat = "$value attr-dict";
}

#endif // CAKE_DIALECT_HARDWARE_MMAOPS_TD
