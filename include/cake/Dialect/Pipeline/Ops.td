//===- Ops.td - The cake_pipe dialect -------------------------------------===//

#ifndef CAKE_DIALECT_PIPELINE_OPS_TD
#define CAKE_DIALECT_PIPELINE_OPS_TD

include "cake/Dialect/Barrier/Types.td"

def Pipeline_Dialect : Dialect {
  let name = "cake_pipe";
  let cppNamespace = "::cake::pipe";
  let summary = "Staged rings of hand-offs";
  let description = [{
    A pipeline owns barriers, not memory: a slot's stage indexes buffers that
    are declared apart. Each thread has one cursor as a producer and one as a
    consumer, which run on for the whole kernel.
  }];
  let dependentDialects = ["::cake::bar::BarrierDialect"];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
}

class Pipeline_Op<string mnemonic, list<Trait> traits = []>
    : Op<Pipeline_Dialect, mnemonic, traits>;

def Pipeline_SideAttr : Cake_EnumAttr<Pipeline_Dialect, Cake_Side, "side">;

def Pipeline_Slot : TypeDef<Pipeline_Dialect, "Slot"> {
  let mnemonic = "slot";
  let summary = "one turn of one stage, held by a producer or a consumer";
  let parameters = (ins "::mlir::StringAttr":$ring,
                        EnumParameter<Cake_Side>:$side);
  let assemblyFormat = "`<` $ring `,` $side `>`";
}

defvar Pipeline_Part = DefaultValuedAttr<Cake_NonNegative, "0">;

def Pipeline_RingOp : Pipeline_Op<"ring"> {
  let summary = "Declares a pipeline";
  let description = [{
    Each stage has `parts` full barriers, on which the producers arrive, and one
    empty barrier, on which the consumers do. Where copies are multicast, the
    consumers are `from cluster`.

    Example: `cake_pipe.ring "tiles" stages 4 producers ["load"] consumers ["math"]`
  }];
  let arguments = (ins StrAttr:$name, Barrier_Count:$stages,
                       DefaultValuedAttr<Barrier_Count, "1">:$parts,
                       Barrier_Parties:$producers, Barrier_Parties:$consumers);
  let assemblyFormat = [{
    $name `stages` $stages (`parts` $parts^)?
    `producers` custom<Parties>($producers)
    `consumers` custom<Parties>($consumers) attr-dict
  }];
}

class Pipeline_NextOp<string mnemonic>
    : Pipeline_Op<mnemonic, [InferTypeOpAdaptor]> {
  let arguments = (ins StrAttr:$ring);
  let results = (outs Pipeline_Slot:$slot);
  let assemblyFormat = "$ring attr-dict";
}

def Pipeline_AcquireOp : Pipeline_NextOp<"acquire"> {
  let summary = "Waits until the producer's next slot is empty, and returns it";
}

def Pipeline_WaitOp : Pipeline_NextOp<"wait"> {
  let summary = "Waits until part 0 of the consumer's next slot is full";
}

def Pipeline_TakeOp : Pipeline_NextOp<"take"> {
  let summary = "Returns the consumer's next slot without waiting";
  let description = [{ For a slot that another barrier has already ordered. }];
}

class Pipeline_PartOp<string mnemonic> : Pipeline_Op<mnemonic> {
  let arguments = (ins Pipeline_Slot:$slot, Pipeline_Part:$part);
  let assemblyFormat = "$slot (`part` $part^)? attr-dict `:` type($slot)";
  let hasVerifier = 1;
}

def Pipeline_SignalOp : Pipeline_PartOp<"signal"> {
  let summary = "The full barrier of an acquired slot, for copies to signal";
  let results = (outs Barrier_Mbarrier:$barrier);
}

def Pipeline_CommitOp : Pipeline_PartOp<"commit"> {
  let summary = "Hands one part of an acquired slot to the consumers";
  let description = [{
    An arrival on the full barrier, which completes once the slot's copies have
    landed too. A proxy fence comes first if this role stores to a buffer of the
    stage that TMA or `wgmma` reads.
  }];
}

def Pipeline_WaitPartOp : Pipeline_PartOp<"wait_part"> {
  let summary = "Waits until one part of a consumer's slot is full";
}

def Pipeline_ReleaseOp : Pipeline_Op<"release"> {
  let summary = "Lets the producers refill a slot";
  let description = [{
    An arrival on the empty barrier: by default a warp sync, then one arrival
    for each warp. A proxy fence comes first if this role loads from or stores
    to a buffer of the stage that TMA writes, unless the release is `unfenced`.
  }];
  let arguments = (ins Pipeline_Slot:$slot, UnitAttr:$unfenced);
  let assemblyFormat = [{
    $slot (`unfenced` $unfenced^)? attr-dict `:` type($slot)
  }];
  let hasVerifier = 1;
}

def Pipeline_StageOp : Pipeline_Op<"stage", [Pure]> {
  let summary = "The stage of a slot, which indexes staged buffers";
  let arguments = (ins Pipeline_Slot:$slot);
  let results = (outs I32:$result);
  let assemblyFormat = "$slot attr-dict `:` type($slot)";
}

def Pipeline_SkipOp : Pipeline_Op<"skip"> {
  let summary = "Moves a cursor past `count` slots that other warps serve";
  let arguments = (ins StrAttr:$ring, Pipeline_SideAttr:$side, I32:$count);
  let assemblyFormat = "$ring $side $count attr-dict";
}

def Pipeline_DrainOp : Pipeline_Op<"drain"> {
  let summary = "A producer waits until every slot before its cursor is released";
  let description = [{
    In a cluster, this keeps the CTA alive for its peers' last releases.
  }];
  let arguments = (ins StrAttr:$ring);
  let assemblyFormat = "$ring attr-dict";
}

#endif // CAKE_DIALECT_PIPELINE_OPS_TD
