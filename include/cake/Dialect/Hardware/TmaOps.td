//===- TmaOps.td - Bulk tensor copies -------------------------------------===//

#ifndef CAKE_DIALECT_HARDWARE_TMAOPS_TD
#define CAKE_DIALECT_HARDWARE_TMAOPS_TD

include "cake/Dialect/Hardware/Hardware.td"

// Each active thread issues one copy of one box. Coordinates are in elements,
// outermost first. In shared memory the box is dense, and swizzled by address.

def Hardware_TmaLoadOp : Hardware_Op<"tma_load", [AttrSizedOperandSegments]> {
  let summary = "`cp.async.bulk.tensor` from a tensor to shared memory";
  let description = [{
    Counts the bytes of the whole box on `barrier`. With `multicast`, a mask of
    cluster ranks, the data and the count go to these same addresses in each of
    those CTAs. With `pair`, the count goes to the CTA of even rank in the pair
    of each destination.
  }];
  let arguments = (ins I32:$address, I32:$buffer, Hardware_TensorMap:$map,
                       Variadic<I32>:$coordinates, I32:$barrier,
                       Optional<I32>:$multicast, Hardware_Cache:$cache,
                       UnitAttr:$pair);
  let assemblyFormat = [{
    $address `in` $buffer `,` $map `[` $coordinates `]` `signal` $barrier
    (`multicast` $multicast^)? attr-dict
  }];
}

def Hardware_TmaStoreOp : Hardware_Op<"tma_store"> {
  let summary = "`cp.async.bulk.tensor` from shared memory to a tensor";
  let description = [{
    Joins the thread's open bulk group. What lies outside the tensor is dropped,
    except that the hardware clips a row only to a multiple of 16 bytes. With
    `reduce`, it is `cp.reduce.async.bulk.tensor`, which is atomic for each
    element.
  }];
  let arguments = (ins I32:$address, I32:$buffer, Hardware_TensorMap:$map,
                       Variadic<I32>:$coordinates, Hardware_Cache:$cache,
                       OptionalAttr<Hardware_AtomicKindAttr>:$reduce);
  let assemblyFormat = [{
    $address `in` $buffer `,` $map `[` $coordinates `]` attr-dict
  }];
}

def Hardware_BulkCommitOp : Hardware_Op<"bulk_commit"> {
  let summary = "`cp.async.bulk.commit_group`, for each active thread";
  let assemblyFormat = "attr-dict";
}

def Hardware_BulkWaitOp : Hardware_Op<"bulk_wait"> {
  let summary = "`cp.async.bulk.wait_group`; `.read` waits for the source only";
  let arguments = (ins Cake_NonNegative:$pending, UnitAttr:$read);
  let assemblyFormat = "`pending` $pending attr-dict";
}

def Hardware_PrefetchMapOp : Hardware_Op<"prefetch_map"> {
  let summary = "`prefetch.tensormap`";
  let arguments = (ins Hardware_TensorMap:$map);
  let assemblyFormat = "$map attr-dict";
}

#endif // CAKE_DIALECT_HARDWARE_TMAOPS_TD
