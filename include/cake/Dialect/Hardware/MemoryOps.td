//===- MemoryOps.td - Accesses through the generic proxy ------------------===//

#ifndef CAKE_DIALECT_HARDWARE_MEMORYOPS_TD
#define CAKE_DIALECT_HARDWARE_MEMORYOPS_TD

include "cake/Dialect/Hardware/Hardware.td"

// Each access takes at most 16 bytes, and is aligned to its size. A thread whose
// `mask` is false accesses nothing, and loads `other`. A global `offset` counts
// elements of the accessed type. The ghost `buffer` is the position, in the
// kernel's table, of the declaration that the author went through.

def Hardware_LoadGlobalOp : Hardware_Op<"load_global",
    [AllTypesMatch<["other", "result"]>]> {
  let summary = "`ld.global`; `.nc` where the tensor is `read_only`";
  let arguments = (ins Hardware_Pointer:$base, I64:$offset, I1:$mask,
                       Cake_Data:$other, Hardware_Cache:$cache,
                       UnitAttr:$read_only);
  let results = (outs Cake_Data:$result);
  let assemblyFormat = [{
    $base `[` $offset `]` `if` $mask `else` $other attr-dict `:` type($result)
  }];
}

def Hardware_StoreGlobalOp : Hardware_Op<"store_global"> {
  let summary = "`st.global`";
  let arguments = (ins Cake_Data:$value, Hardware_Pointer:$base, I64:$offset,
                       I1:$mask, Hardware_Cache:$cache);
  let assemblyFormat = [{
    $value `,` $base `[` $offset `]` `if` $mask attr-dict `:` type($value)
  }];
}

def Hardware_AtomicGlobalOp : Hardware_Op<"atomic_global",
    [AllTypesMatch<["value", "result"]>]> {
  let summary = "`atom.relaxed.gpu.global`; signed; f32 only adds and exchanges";
  let arguments = (ins Hardware_AtomicKindAttr:$kind,
                       AnyTypeOf<[I32, I64, F32]>:$value,
                       Hardware_Pointer:$base, I64:$offset);
  let results = (outs AnyTypeOf<[I32, I64, F32]>:$result);
  let assemblyFormat = [{
    $kind $value `,` $base `[` $offset `]` attr-dict `:` type($value)
  }];
}

def Hardware_TicketOp : Hardware_Op<"ticket"> {
  let summary = "One lane of a full warp adds 1 to a counter; all get its old value";
  let description = [{
    `counter` is one i32 that is zero at the launch, and that only tickets touch.
    The result is at most `limit`. It orders no memory.
  }];
  let arguments = (ins Hardware_Pointer:$counter, I32:$limit);
  let results = (outs I32:$result);
  let assemblyFormat = "$counter `limit` $limit attr-dict";
}

def Hardware_LoadSharedOp : Hardware_Op<"load_shared",
    [AllTypesMatch<["other", "result"]>]> {
  let summary = "`ld.shared`; with a `peer`, `mapa` and `ld.shared::cluster`";
  let arguments = (ins I32:$address, I32:$buffer, I1:$mask, Cake_Data:$other,
                       Optional<I32>:$peer);
  let results = (outs Cake_Data:$result);
  let assemblyFormat = [{
    $address `in` $buffer `if` $mask `else` $other (`peer` $peer^)? attr-dict
    `:` type($result)
  }];
}

def Hardware_StoreSharedOp : Hardware_Op<"store_shared"> {
  let summary = "`st.shared`; with a `peer`, `mapa` and `st.shared::cluster`";
  let arguments = (ins Cake_Data:$value, I32:$address, I32:$buffer, I1:$mask,
                       Optional<I32>:$peer);
  let assemblyFormat = [{
    $value `,` $address `in` $buffer `if` $mask (`peer` $peer^)? attr-dict `:`
    type($value)
  }];
}

def Hardware_AtomicSharedOp : Hardware_Op<"atomic_shared",
    [AllTypesMatch<["value", "result"]>]> {
  let summary = "`atom.relaxed.cta.shared`, with the forms of `atomic_global`";
  let arguments = (ins Hardware_AtomicKindAttr:$kind,
                       AnyTypeOf<[I32, I64, F32]>:$value, I32:$address,
                       I32:$buffer);
  let results = (outs AnyTypeOf<[I32, I64, F32]>:$result);
  let assemblyFormat = [{
    $kind $value `,` $address `in` $buffer attr-dict `:` type($value)
  }];
}

def Hardware_Matrices : FixedVectorOfLengthAndType<[1, 2, 4], [I32]>;

def Hardware_LdmatrixOp : Hardware_Op<"ldmatrix"> {
  let summary = "`ldmatrix.m8n8.b16`, run by a full warp";
  let description = [{
    Lane 8i + r gives the address of row r of matrix i, which becomes register
    i. Lanes beyond the last matrix give addresses that are ignored.
  }];
  let arguments = (ins I32:$address, I32:$buffer, UnitAttr:$transposed);
  let results = (outs Hardware_Matrices:$result);
  let assemblyFormat = "$address `in` $buffer attr-dict `:` type($result)";
}

def Hardware_StmatrixOp : Hardware_Op<"stmatrix"> {
  let summary = "`stmatrix.m8n8.b16`, the inverse of `ldmatrix`";
  let arguments = (ins Hardware_Matrices:$value, I32:$address, I32:$buffer,
                       UnitAttr:$transposed);
  let assemblyFormat = [{
    $value `,` $address `in` $buffer attr-dict `:` type($value)
  }];
}

#endif // CAKE_DIALECT_HARDWARE_MEMORYOPS_TD
