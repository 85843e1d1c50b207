//===- TmaOps.td - Bulk tensor copies -------------------------------------===//

#ifndef CAKE_DIALECT_CAKE_TMAOPS_TD
#define CAKE_DIALECT_CAKE_TMAOPS_TD

include "cake/Dialect/Cake/Types.td"

def Cake_TmaLoadOp : Cake_Op<"tma_load"> {
  let summary = "Starts a copy of a tile from a tensor to shared memory";
  let description = [{
    The tile has the view's shape and starts at `origin`. It spans the tensor's
    last dimensions, or those in `dims`. What lies outside the tensor reads as
    zero.

    The whole team runs the op and its elected thread issues the copy; inside
    `elect`, that thread does. The thread announces the view's bytes on
    `barrier`, then issues one `cp.async.bulk.tensor` for each panel. It must
    still arrive on the barrier afterwards. The tensor map is derived.

    With `multicast`, every CTA along that axis of the cluster, or in all of it,
    runs the op with the same view and origin. Each fetches an equal share of
    the rows, and delivers it to all of them.

    With `pair`, both CTAs of a pair run the op, on views of one size, and the
    bytes of both count on the barrier of the CTA of even rank, which announces
    them. That CTA can then multiply both tiles. Lowers to `.cta_group::2`.
  }];
  let arguments = (ins Cake_Buffer:$view, Cake_Tensor:$tensor,
                       Variadic<I32>:$origin, Barrier_Mbarrier:$barrier,
                       OptionalAttr<DenseI64ArrayAttr>:$dims,
                       OptionalAttr<Cake_MulticastAttr>:$multicast,
                       Cake_Cache:$cache, UnitAttr:$pair);
  let assemblyFormat = [{
    $view `,` $tensor `[` $origin `]` (`dims` $dims^)? `signal` $barrier
    (`multicast` $multicast^)? (`cache` $cache^)? (`pair` $pair^)? attr-dict `:`
    qualified(type($view)) `,` qualified(type($tensor))
  }];
  let extraClassDeclaration = [{
    /// How many CTAs share the copy.
    unsigned getShares();
  }];
  let hasVerifier = 1;
}

def Cake_TmaStoreOp : Cake_Op<"tma_store"> {
  let summary = "Starts a copy of a tile from shared memory to a tensor";
  let description = [{
    Issued like `tma_load`. What lies outside the tensor is dropped, which needs
    rows of a multiple of 16 bytes. The copy joins the issuing thread's open
    group. With `reduce`, each element is combined atomically with the one in
    the tensor: `add`, or for `i32` and 16-bit floats also `min` and `max`.
  }];
  let arguments = (ins Cake_Buffer:$view, Cake_Tensor:$tensor,
                       Variadic<I32>:$origin,
                       OptionalAttr<DenseI64ArrayAttr>:$dims,
                       OptionalAttr<Cake_AtomicKindAttr>:$reduce,
                       Cake_Cache:$cache);
  let assemblyFormat = [{
    $view `,` $tensor `[` $origin `]` (`dims` $dims^)? (`reduce` $reduce^)?
    (`cache` $cache^)? attr-dict `:` qualified(type($view)) `,` qualified(type($tensor))
  }];
  let hasVerifier = 1;
}

def Cake_TmaCommitOp : Cake_Op<"tma_commit"> {
  let summary = "Closes the open group of TMA stores";
  let description = [{
    Run, like `tma_store`, by the elected thread. Lowers to
    `cp.async.bulk.commit_group`.
  }];
  let assemblyFormat = "attr-dict";
}

def Cake_TmaWaitOp : Cake_Op<"tma_wait"> {
  let summary = "Waits until at most `pending` groups of TMA stores are in flight";
  let description = [{
    With `read`, it waits only until their sources have been read. Only the
    elected thread waits: a barrier must pass that on to the others. Lowers to
    `cp.async.bulk.wait_group`.
  }];
  let arguments = (ins ConfinedAttr<Cake_NonNegative, [IntMaxValue<63>]>:$pending,
                       UnitAttr:$read);
  let assemblyFormat = "(`read` $read^)? `pending` $pending attr-dict";
}

#endif // CAKE_DIALECT_CAKE_TMAOPS_TD
