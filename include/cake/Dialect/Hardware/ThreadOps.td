//===- ThreadOps.td - Registers, lanes and warps --------------------------===//

#ifndef CAKE_DIALECT_HARDWARE_THREADOPS_TD
#define CAKE_DIALECT_HARDWARE_THREADOPS_TD

include "cake/Dialect/Hardware/Hardware.td"

def Hardware_ThreadIdOp : Hardware_Op<"thread_id", [Pure]> {
  let summary = "`%tid.x`; a CTA has one dimension";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def Hardware_CtaIdOp : Hardware_Op<"cta_id", [Pure]> {
  let summary = "`%ctaid`";
  let arguments = (ins Hardware_AxisAttr:$axis);
  let results = (outs I32:$result);
  let assemblyFormat = "$axis attr-dict";
}

def Hardware_GridSizeOp : Hardware_Op<"grid_size", [Pure]> {
  let summary = "`%nctaid`";
  let arguments = (ins Hardware_AxisAttr:$axis);
  let results = (outs I32:$result);
  let assemblyFormat = "$axis attr-dict";
}

def Hardware_ClusterRankOp : Hardware_Op<"cluster_rank", [Pure]> {
  let summary = "`%cluster_ctarank`, which counts along x first";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def Hardware_ElectOp : Hardware_Op<"elect"> {
  let summary = "`elect.sync` over a full warp: true in one lane, always the same";
  let results = (outs I1:$result);
  let assemblyFormat = "attr-dict";
}

def Hardware_ShuffleOp : Hardware_Op<"shuffle"> {
  let summary = "`shfl.sync` over a full warp; it orders no memory";
  let description = [{
    `index` wraps at 32. A lane whose `up` or `down` source lies outside the
    warp keeps its own value.
  }];
  let arguments = (ins Hardware_ShuffleKindAttr:$kind, I32:$value, I32:$lane);
  let results = (outs I32:$result);
  let assemblyFormat = "$kind $value `,` $lane attr-dict";
}

def Hardware_BallotOp : Hardware_Op<"ballot"> {
  let summary = "`vote.sync.ballot` over a full warp; it orders no memory";
  let arguments = (ins I1:$value);
  let results = (outs I32:$result);
  let assemblyFormat = "$value attr-dict";
}

def Hardware_PinOp : Hardware_Op<"pin", [AllTypesMatch<["value", "result"]>]> {
  let summary = "A copy of 32-bit registers that is neither moved nor dropped";
  let description = [{
    It binds LLVM alone, unless it is `strict`: the assembler then moves nothing
    across it either, which costs one issue slot.
  }];
  let arguments = (ins FixedVectorOfRankAndType<[1], [I32, F32]>:$value,
                       UnitAttr:$strict);
  let results = (outs FixedVectorOfRankAndType<[1], [I32, F32]>:$result);
  let assemblyFormat = "(`strict` $strict^)? $value attr-dict `:` type($value)";
}

def Hardware_SetRegistersOp : Hardware_Op<"set_registers"> {
  let summary = "`setmaxnreg`, run by a whole warpgroup";
  let arguments = (ins Cake_Positive:$count, UnitAttr:$grow);
  let assemblyFormat = "(`grow` $grow^)? $count attr-dict";
}

def Hardware_VariableOp : Hardware_Op<"variable"> {
  let summary = "Declares a register of each thread, which starts at 0";
  let results = (outs Hardware_Variable:$result);
  let assemblyFormat = "attr-dict";
}

def Hardware_GetOp : Hardware_Op<"get"> {
  let summary = "Reads a variable";
  let arguments = (ins Hardware_Variable:$variable);
  let results = (outs I32:$result);
  let assemblyFormat = "$variable attr-dict";
}

def Hardware_SetOp : Hardware_Op<"set"> {
  let summary = "Writes a variable";
  let arguments = (ins Hardware_Variable:$variable, I32:$value);
  let assemblyFormat = "$variable `,` $value attr-dict";
}

#endif // CAKE_DIALECT_HARDWARE_THREADOPS_TD
