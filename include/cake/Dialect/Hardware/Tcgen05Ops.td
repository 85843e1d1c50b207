//===- Tcgen05Ops.td - Tensor memory and its matrix products --------------===//

#ifndef CAKE_DIALECT_HARDWARE_TCGEN05OPS_TD
#define CAKE_DIALECT_HARDWARE_TCGEN05OPS_TD

include "cake/Dialect/Hardware/Hardware.td"

// Tensor memory has 128 lanes of 32-bit columns. An address in it is
// `lane << 16 | column`, from the start of the kernel's one allocation. With
// `pair`, an op is `cta_group::2`: it acts on the CTAs whose ranks differ in the
// lowest bit. The ops of a kernel must agree on `pair`.

def Hardware_TmemBufferAttr : Hardware_Attr<"TmemBuffer", "tmem_buffer"> {
  let summary = "declared columns of tensor memory";
  let description = [{
    A kernel's attribute `tmem` may list these, to name columns in findings.
  }];
  let parameters = (ins "::mlir::StringAttr":$name, "unsigned":$column,
                        "unsigned":$columns);
}

def Hardware_TmemRegisters : FixedVectorOfRankAndType<[1], [I32, F32]>;

def Hardware_TmemAllocOp : Hardware_Op<"tmem_alloc"> {
  let summary = "`tcgen05.alloc`, run by one full warp of each CTA";
  let description = [{
    Takes a power of two of `columns`, from 32 to 512, and writes their address
    to `slot`: four bytes of shared memory outside every buffer.
  }];
  let arguments = (ins I32:$slot, Cake_Positive:$columns, UnitAttr:$pair);
  let assemblyFormat = "$slot `columns` $columns attr-dict";
  let hasVerifier = 1;
}

def Hardware_TmemRelinquishOp : Hardware_Op<"tmem_relinquish"> {
  let summary = "`tcgen05.relinquish_alloc_permit`, run by a full warp";
  let arguments = (ins UnitAttr:$pair);
  let assemblyFormat = "attr-dict";
}

def Hardware_TmemAttachOp : Hardware_Op<"tmem_attach"> {
  let summary = "Reads the allocation's address from `slot`, in a full warp";
  let description = [{
    Must be ordered after the allocation, and come before every other use of
    tensor memory by the warp. Lowering adds this address to all others.
  }];
  let arguments = (ins I32:$slot);
  let assemblyFormat = "$slot attr-dict";
}

def Hardware_TmemDeallocOp : Hardware_Op<"tmem_dealloc"> {
  let summary = "`tcgen05.dealloc`, run by one full warp of each CTA";
  let description = [{
    Counts as a write of all the columns. A CTA must run it before it exits.
  }];
  let arguments = (ins Cake_Positive:$columns, UnitAttr:$pair);
  let assemblyFormat = "`columns` $columns attr-dict";
  let hasVerifier = 1;
}

def Hardware_TmemLoadOp : Hardware_Op<"tmem_load"> {
  let summary = "`tcgen05.ld.32x32b`: a lane for each thread, a column for each register";
  let description = [{
    Run by a full warp, on one address. Warp `w` of a CTA reaches only the 32
    lanes from `32 * (w % 4)`. The registers are a power of two up to 128, and
    only `tmem_wait_load` may use them.
  }];
  let arguments = (ins I32:$address);
  let results = (outs Hardware_TmemRegisters:$result);
  let assemblyFormat = "$address attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Hardware_TmemWaitLoadOp : Hardware_Op<"tmem_wait_load"> {
  let summary = "`tcgen05.wait::ld`: all the warp's loads are done";
  let description = [{ The results are `values`, pinned after the wait. }];
  let arguments = (ins Variadic<Hardware_TmemRegisters>:$values);
  let results = (outs Variadic<Hardware_TmemRegisters>:$loaded);
  let assemblyFormat = [{
    attr-dict (`(` $values^ `:` type($values) `)` `->` type($loaded))?
  }];
  let hasVerifier = 1;
}

def Hardware_TmemStoreOp : Hardware_Op<"tmem_store"> {
  let summary = "`tcgen05.st.32x32b`, the reverse of `tmem_load`";
  let arguments = (ins I32:$address, Hardware_TmemRegisters:$value);
  let assemblyFormat = "$address `,` $value attr-dict `:` type($value)";
  let hasVerifier = 1;
}

def Hardware_TmemWaitStoreOp : Hardware_Op<"tmem_wait_store"> {
  let summary = "`tcgen05.wait::st`: all the warp's stores are done";
  let assemblyFormat = "attr-dict";
}

def Hardware_TmemFenceOp : Hardware_Op<"tmem_fence"> {
  let summary = "`tcgen05.fence::before_thread_sync`, or `after_thread_sync`";
  let description = [{
    A load or a store is handed to another warp by its wait, a fence, a barrier,
    and a fence `after` it in that warp. A commit needs only the second fence.
  }];
  let arguments = (ins UnitAttr:$after);
  let assemblyFormat = "(`after` $after^)? attr-dict";
}

def Hardware_Tcgen05MmaOp : Hardware_Op<"tcgen05_mma"> {
  let summary = "One `tcgen05.mma`, 32 bytes deep, issued by one thread";
  let description = [{
    `instruction` is the instruction descriptor. M is 128, or 256 for a `pair`,
    and the result is f32: row m and column n lie in lane m, n columns after
    `accumulator`. `b` is a shared-memory descriptor, whose start address is
    relative to the kernel's allocation. `a` is one too, or an i32 address in
    tensor memory of 8 columns, with `a_buffer` -1. Each CTA of a pair holds 128
    rows of A and of the result, and half of B's N rows.

    It is `kind::f16`, or with `f8` it is `kind::f8f6f4` on K-major 8-bit floats.
    `scales`, the addresses of A's and B's, make that
    `kind::mxf8f6f4.block_scale`. The scale of row r is
    a `ue8m0` in lane `r % 32` of each quarter and in column `r / 32`, at the
    byte that the descriptor names.
  }];
  let arguments = (ins
    I32:$accumulator, AnyTypeOf<[I64, I32]>:$a, I32:$a_buffer, I64:$b,
    I32:$b_buffer, I32:$instruction, I1:$accumulate, Variadic<I32>:$scales,
    UnitAttr:$pair, UnitAttr:$f8);
  let assemblyFormat = [{
    $accumulator `,` $a `in` $a_buffer `,` $b `in` $b_buffer `as` $instruction
    `accumulate` $accumulate (`scales` $scales^)? attr-dict `:` type($a)
  }];
  let hasVerifier = 1;
}

def Hardware_Tcgen05CopyOp : Hardware_Op<"tcgen05_copy"> {
  let summary = "`tcgen05.cp.32x128b.warpx4`, issued by one thread";
  let description = [{
    Copies 32 rows of 16 bytes, which the shared-memory descriptor `source`
    describes, to four columns of each quarter of the lanes. Each CTA of a pair
    copies from its own shared memory.
  }];
  let arguments = (ins I32:$address, I64:$source, I32:$buffer, UnitAttr:$pair);
  let assemblyFormat = "$address `,` $source `in` $buffer attr-dict";
}

def Hardware_Tcgen05CommitOp : Hardware_Op<"tcgen05_commit"> {
  let summary = "`tcgen05.commit`: one arrival, when the thread's products and copies are done";
  let description = [{
    With `multicast`, a mask of cluster ranks, the barrier at this address in
    each of those CTAs gets an arrival.
  }];
  let arguments = (ins I32:$barrier, Optional<I32>:$multicast, UnitAttr:$pair);
  let assemblyFormat = "$barrier (`multicast` $multicast^)? attr-dict";
}

def Hardware_ClusterCancelOp : Hardware_Op<"cluster_cancel"> {
  let summary = "`clusterlaunchcontrol.try_cancel`, issued by one thread";
  let description = [{
    Tries to take over a cluster that has not started. Writes an opaque response
    of 16 bytes to `address` as a bulk copy does, and counts them on `barrier`;
    with `multicast`, in every CTA of the cluster. A CTA may not try again once
    it has seen a failure.
  }];
  let arguments = (ins I32:$address, I32:$buffer, I32:$barrier,
                       UnitAttr:$multicast);
  let assemblyFormat = "$address `in` $buffer `signal` $barrier attr-dict";
}

def Hardware_ClusterQueryOp : Hardware_Op<"cluster_query"> {
  let summary = "`clusterlaunchcontrol.query_cancel` on a response";
  let description = [{
    If a cluster was `cancelled`, `x`, `y` and `z` are the id of its first CTA.
    Otherwise they are 0.
  }];
  let arguments = (ins FixedVectorOfLengthAndType<[4], [I32]>:$response);
  let results = (outs I1:$cancelled, I32:$x, I32:$y, I32:$z);
  let assemblyFormat = "$response attr-dict `:` type($response)";
}

#endif // CAKE_DIALECT_HARDWARE_TCGEN05OPS_TD
