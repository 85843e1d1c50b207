//===- AsyncCopyOps.td - Copies that threads start ------------------------===//

#ifndef CAKE_DIALECT_HARDWARE_ASYNCCOPYOPS_TD
#define CAKE_DIALECT_HARDWARE_ASYNCCOPYOPS_TD

include "cake/Dialect/Hardware/Hardware.td"

// Full warps run each of these, so a warp's threads have the same groups.

def Hardware_AsyncCopyOp : Hardware_Op<"async_copy"> {
  let summary = "`cp.async` of 4, 8 or 16 bytes; `.cg` for 16, else `.ca`";
  let description = [{
    Each thread whose `mask` is true copies one `piece` from a tensor that the
    kernel does not write, or zeros where `inside` is false. `offset` counts the
    piece's elements. The copy joins the thread's open group.
  }];
  let arguments = (ins I32:$address, I32:$buffer, I1:$mask,
                       Hardware_Pointer:$base, I64:$offset, I1:$inside,
                       TypeAttrOf<FixedVectorOfRankAndType<[1], [Cake_Element]>>:$piece);
  let assemblyFormat = [{
    $address `in` $buffer `if` $mask `,` $base `[` $offset `]` `if` $inside
    attr-dict `:` $piece
  }];
}

def Hardware_AsyncCommitOp : Hardware_Op<"async_commit"> {
  let summary = "`cp.async.commit_group`";
  let assemblyFormat = "attr-dict";
}

def Hardware_AsyncWaitOp : Hardware_Op<"async_wait"> {
  let summary = "`cp.async.wait_group`: the thread's own older groups are done";
  let arguments = (ins Cake_NonNegative:$pending);
  let assemblyFormat = "`pending` $pending attr-dict";
}

def Hardware_AsyncSignalOp : Hardware_Op<"async_signal"> {
  let summary = "`cp.async.mbarrier.arrive`, without `.noinc`";
  let description = [{
    Adds one to the arrivals that the open phase needs, and gives that arrival
    when all the thread's earlier copies have landed.
  }];
  let arguments = (ins I32:$address);
  let assemblyFormat = "$address attr-dict";
}

#endif // CAKE_DIALECT_HARDWARE_ASYNCCOPYOPS_TD
