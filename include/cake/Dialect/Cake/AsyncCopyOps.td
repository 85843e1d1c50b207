//===- AsyncCopyOps.td - Copies that threads start ------------------------===//

#ifndef CAKE_DIALECT_CAKE_ASYNCCOPYOPS_TD
#define CAKE_DIALECT_CAKE_ASYNCCOPYOPS_TD

include "cake/Dialect/Cake/Types.td"

def Cake_AsyncLoadOp : Cake_Op<"async_load", [AttrSizedOperandSegments]> {
  let summary = "Starts a copy of a tile to shared memory, shared out over the team";
  let description = [{
    The tile has the shape of the view, a vector or a matrix, and starts at
    `origin` of an `in` tensor. It spans the tensor's last dimensions, or those
    in `dims`. Along them, what lies outside the tensor reads as zero.

    The tile is cut into pieces of `bytes` (4, 8 or 16), row by row, and thread t
    of a team of T issues one `cp.async` for each of the pieces t, t + T and so
    on. Pieces are aligned to their size on both sides. They join the thread's
    open group.

    With a `barrier`, each thread then runs `cp.async.mbarrier.arrive`, which
    holds the barrier's phase open until all its copies so far have landed. Each
    warp must still arrive on the barrier afterwards.
  }];
  let arguments = (ins Cake_Buffer:$view, Cake_Tensor:$tensor,
                       Variadic<I32>:$origin, Optional<Barrier_Mbarrier>:$barrier,
                       OptionalAttr<DenseI64ArrayAttr>:$dims,
                       DefaultValuedAttr<Cake_Positive, "16">:$bytes);
  let assemblyFormat = [{
    $view `,` $tensor `[` $origin `]` (`dims` $dims^)? (`bytes` $bytes^)?
    (`signal` $barrier^)? attr-dict `:` qualified(type($view)) `,`
    qualified(type($tensor))
  }];
  let hasVerifier = 1;
}

def Cake_AsyncCommitOp : Cake_Op<"async_commit"> {
  let summary = "Closes each thread's open group of copies, which may be empty";
  let description = [{ Run by full warps. Lowers to `cp.async.commit_group`. }];
  let assemblyFormat = "attr-dict";
}

def Cake_AsyncWaitOp : Cake_Op<"async_wait"> {
  let summary = "Waits until at most `pending` groups of copies are in flight";
  let description = [{
    Run by full warps. Each thread waits for its own committed pieces only: a
    barrier must pass that on to the others. Lowers to `cp.async.wait_group`.
  }];
  let arguments = (ins ConfinedAttr<Cake_NonNegative, [IntMaxValue<63>]>:$pending);
  let assemblyFormat = "`pending` $pending attr-dict";
}

#endif // CAKE_DIALECT_CAKE_ASYNCCOPYOPS_TD
