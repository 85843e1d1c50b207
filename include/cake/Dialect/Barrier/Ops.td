//===- Ops.td - The cake_bar dialect --------------------------------------===//

#ifndef CAKE_DIALECT_BARRIER_OPS_TD
#define CAKE_DIALECT_BARRIER_OPS_TD

include "cake/Dialect/Barrier/Types.td"

class Barrier_Op<string mnemonic, list<Trait> traits = []>
    : Op<Barrier_Dialect, mnemonic, traits>;

def Barrier_Any : AnyTypeOf<[Barrier_Mbarrier, Barrier_Named]>;
def Barrier_Array : AnyTypeOf<[Barrier_Mbarrier, Barrier_Named, Barrier_Counter]>;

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
  let summary = "One barrier or counter of a declared array";
  let arguments = (ins Barrier_Array:$array, I32:$index);
  let results = (outs Barrier_Array:$result);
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
  let summary = "Declares `count` counters in global memory, which start each launch at 0";
  let description = [{
    Their memory is derived: a workspace that the plan fills before the launch,
    and passes as the kernel's extra `argument`. A declaration serves either
    tickets, or signals and waits.
  }];
  let arguments = (ins StrAttr:$name,
                       DefaultValuedAttr<Cake_Positive, "1">:$count,
                       OptionalAttr<Cake_NonNegative>:$argument);
  let results = (outs Barrier_Counter:$result);
  let assemblyFormat = "$name (`count` $count^)? attr-dict";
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
  let hasVerifier = 1;
}

def Barrier_SignalOp : Barrier_Op<"signal"> {
  let summary = "Adds 1 to a counter, for each thread that runs it";
  let description = [{
    Whoever waits for the signal sees all that the thread has done, and all that
    a barrier has ordered before it. A TMA store counts only once a wait has
    covered its write. Lowers to `red.release.gpu`.
  }];
  let arguments = (ins Barrier_Counter:$counter);
  let assemblyFormat = "$counter attr-dict";
  let hasVerifier = 1;
}

def Barrier_WaitUntilOp : Barrier_Op<"wait_until"> {
  let summary = "Waits until a counter has had `target` signals";
  let description = [{
    Each thread that runs it waits, in a loop on `ld.acquire.gpu`. Every further
    signal must be ordered after the first `target`, so that they are always the
    same ones. The senders must be known to have started: because they took an
    earlier ticket, or because the kernel is `cooperative`.

    Example: `cake_bar.wait_until %done reaches %splits`
  }];
  let arguments = (ins Barrier_Counter:$counter, I32:$target);
  let assemblyFormat = "$counter `reaches` $target attr-dict";
  let hasVerifier = 1;
}

def Barrier_DependencyWaitOp : Barrier_Op<"dependency_wait"> {
  let summary = "Waits until the launch before has ended, and its writes can be seen";
  let description = [{
    A kernel that has this op may start while the kernel before it in its stream
    still runs. Every access to a tensor must then come after the wait, in the
    same thread or through a barrier, unless the tensor is `constant`. Loads of
    the other inputs are not `.nc`. Lowers to `griddepcontrol.wait`.
  }];
  let assemblyFormat = "attr-dict";
}

def Barrier_LaunchDependentsOp : Barrier_Op<"launch_dependents"> {
  let summary = "Lets a next kernel that has a `dependency_wait` start";
  let description = [{
    That kernel can start once each CTA of this one has run the op or has exited.
    It orders no memory. Lowers to `griddepcontrol.launch_dependents`.
  }];
  let assemblyFormat = "attr-dict";
}

#endif // CAKE_DIALECT_BARRIER_OPS_TD
