//===- Ops.td - The cake_bar dialect --------------------------------------===//

#ifndef CAKE_DIALECT_BARRIER_OPS_TD
#define CAKE_DIALECT_BARRIER_OPS_TD

include "cake/Dialect/Barrier/Types.td"

class Barrier_Op<string mnemonic, list<Trait> traits = []>
    : Op<Barrier_Dialect, mnemonic, traits>;

def Barrier_Any : AnyTypeOf<[Barrier_Mbarrier, Barrier_Named]>;

def Barrier_MbarrierOp : Barrier_Op<"mbarrier"> {
  let summary = "Declares `count` mbarriers";
  let description = [{
    A phase, or *use*, completes when all `parties` have arrived and all copies
    that signal it have landed. The declaration includes the initialisation, and
    after the last one a barrier over the CTA, or over the cluster if there is
    one. `part` marks the barriers that a pipeline expands to.

    Example: `%ready = cake_bar.mbarrier "ready" parties ["load" by elected]`
  }];
  let arguments = (ins StrAttr:$name,
                       DefaultValuedAttr<Barrier_Count, "1">:$count,
                       Barrier_Parties:$parties, OptionalAttr<StrAttr>:$part);
  let results = (outs Barrier_Mbarrier:$result);
  let assemblyFormat = [{
    $name (`count` $count^)? `parties` custom<Parties>($parties) attr-dict
  }];
}

def Barrier_NamedOp : Barrier_Op<"named"> {
  let summary = "Declares `count` of the CTA's named barriers";
  let description = [{
    A round ends when every thread of the `parties` has arrived or met, so those
    who wait are parties too. Ids and thread counts are derived.

    Example: `%turn = cake_bar.named "turn" count 2 parties ["math"]`
  }];
  let arguments = (ins StrAttr:$name,
                       DefaultValuedAttr<Barrier_Count, "1">:$count,
                       Barrier_Parties:$parties);
  let results = (outs Barrier_Named:$result);
  let assemblyFormat = [{
    $name (`count` $count^)? `parties` custom<Parties>($parties) attr-dict
  }];
  let hasVerifier = 1;
}

def Barrier_ElementOp : Barrier_Op<"element",
    [AllTypesMatch<["array", "result"]>]> {
  let summary = "One barrier of a declared array";
  let arguments = (ins Barrier_Any:$array, I32:$index);
  let results = (outs Barrier_Any:$result);
  let assemblyFormat = "$array `[` $index `]` attr-dict `:` type($array)";
  let hasVerifier = 1;
}

def Barrier_ArriveOp : Barrier_Op<"arrive"> {
  let summary = "Arrives on a barrier without waiting";
  let description = [{
    On an mbarrier, the team arrives as its party declares. A party from the
    cluster arrives in every CTA unless `rank` names one; a peer always names
    one. Lowers to `mbarrier.arrive` or `barrier.arrive`.
  }];
  let arguments = (ins Barrier_Any:$barrier, Optional<I32>:$rank);
  let assemblyFormat = "$barrier (`to` $rank^)? attr-dict `:` type($barrier)";
  let hasVerifier = 1;
}

def Barrier_WaitOp : Barrier_Op<"wait"> {
  let summary = "Waits for one use of an mbarrier to complete";
  let description = [{
    Uses count from 0, and use -1 passes at once. Without `use`, it is the one
    after the last that this thread waited for on this barrier. Each thread that
    runs the op waits, in a loop on `mbarrier.try_wait.parity`.
  }];
  let arguments = (ins Barrier_Mbarrier:$barrier, Optional<I32>:$use);
  let assemblyFormat = "$barrier (`use` $use^)? attr-dict";
  let hasVerifier = 1;
}

def Barrier_MeetOp : Barrier_Op<"meet"> {
  let summary = "Arrives on a named barrier and waits for the round to end";
  let description = [{
    Lowers to the unaligned `barrier.sync`, so roles may meet from different code.
  }];
  let arguments = (ins Barrier_Named:$barrier);
  let assemblyFormat = "$barrier attr-dict";
  let hasVerifier = 1;
}

def Barrier_SyncOp : Barrier_Op<"sync"> {
  let summary = "A barrier over the warp, the team, the CTA or the cluster";
  let description = [{
    Orders the ordinary memory accesses of those threads. Each instance of a
    role that syncs its team takes one named barrier, unless it is a single
    warp. The CTA and the cluster can sync only outside the roles.

    Example: `cake_bar.sync team`
  }];
  let arguments = (ins Barrier_GroupAttr:$group);
  let assemblyFormat = "$group attr-dict";
}

def Barrier_FenceProxyOp : Barrier_Op<"fence_proxy"> {
  let summary = "Orders ordinary accesses with those of TMA and `wgmma`";
  let description = [{
    Each thread that wrote fences before the barrier that hands the data over.
    Lowers to `fence.proxy.async`.
  }];
  let arguments = (ins Barrier_SpaceAttr:$space);
  let assemblyFormat = "$space attr-dict";
}

def Barrier_CounterOp : Barrier_Op<"counter"> {
  let summary = "Declares a counter in global memory, which starts each launch at 0";
  let description = [{
    Its memory is derived: a workspace that the plan fills before the launch,
    and passes as the kernel's extra `argument`.
  }];
  let arguments = (ins StrAttr:$name, OptionalAttr<Cake_NonNegative>:$argument);
  let results = (outs Barrier_Counter:$result);
  let assemblyFormat = "$name attr-dict";
}

def Barrier_TicketOp : Barrier_Op<"ticket"> {
  let summary = "Takes the next number of a counter, for a whole warp";
  let description = [{
    The grid's tickets are 0, 1, 2 and so on, each given out once, until `limit`,
    which all later ones are. A ticket orders no memory. Lowers to one lane's
    `atom.add` and a shuffle.
  }];
  let arguments = (ins Barrier_Counter:$counter, I32:$limit);
  let results = (outs I32:$result);
  let assemblyFormat = "$counter `limit` $limit attr-dict";
}

#endif // CAKE_DIALECT_BARRIER_OPS_TD
