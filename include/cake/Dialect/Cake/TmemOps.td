//===- TmemOps.td - Tensor memory and its matrix products -----------------===//

#ifndef CAKE_DIALECT_CAKE_TMEMOPS_TD
#define CAKE_DIALECT_CAKE_TMEMOPS_TD

include "cake/Dialect/Cake/Types.td"

def Cake_Tmem : Type<CPred<"::llvm::isa<::cake::res::TmemType>($_self)">,
                     "tensor memory", "::cake::res::TmemType">;

def Cake_Loading : TypeDef<Cake_Dialect, "Loading"> {
  let mnemonic = "loading";
  let summary = "a load from tensor memory in flight, which holds its fragment";
  let description = [{
    `!cake.loading<!cake.fragment<128x64xf32, tmem>>`

    No loop or branch can carry it.
  }];
  let parameters = (ins "::cake::FragmentType":$fragment);
  let assemblyFormat = "`<` qualified($fragment) `>`";
}

def Cake_TmemLoadOp : Cake_Op<"tmem_load", [InferTypeOpAdaptor]> {
  let summary = "Starts to load a matrix from tensor memory, a row for each thread";
  let description = [{
    Each full warp of a warpgroup loads its own 32 rows, with or without the
    others. The cells must stay as they are until `tmem_wait`.
    Expands to one `tcgen05.ld.32x32b` for each power of two of cells.
  }];
  let arguments = (ins Cake_Tmem:$view);
  let results = (outs Cake_Loading:$result);
  let assemblyFormat = "$view attr-dict `:` qualified(type($view))";
}

def Cake_TmemWaitOp : Cake_Op<"tmem_wait", [InferTypeOpAdaptor]> {
  let summary = "Waits for the warp's loads, and returns the fragment of one";
  let description = [{ Lowers to `tcgen05.wait::ld`. }];
  let arguments = (ins Cake_Loading:$load);
  let results = (outs Cake_Fragment:$result);
  let assemblyFormat = "$load attr-dict `:` qualified(type($load))";
}

def Cake_TmemStoreOp : Cake_Op<"tmem_store"> {
  let summary = "Starts to store a fragment as `tmem_load` reads one";
  let description = [{
    Run like `tmem_load`. It is done after `tmem_wait_stores`. Expands to one
    `tcgen05.st.32x32b` for each power of two of cells.
  }];
  let arguments = (ins Cake_Fragment:$value, Cake_Tmem:$view);
  let assemblyFormat = [{
    $value `,` $view attr-dict `:` qualified(type($value)) `,`
    qualified(type($view))
  }];
  let hasVerifier = 1;
}

def Cake_TmemWaitStoresOp : Cake_Op<"tmem_wait_stores"> {
  let summary = "Waits for the warp's stores to tensor memory";
  let description = [{ Lowers to `tcgen05.wait::st`. }];
  let assemblyFormat = "attr-dict";
}

def Cake_TmemCopyOp : Cake_Op<"tmem_copy"> {
  let summary = "Starts to copy block scales from shared memory to tensor memory";
  let description = [{
    The team's elected thread issues it, in order with its products. `source` has
    plain rows of 16 bytes. Each 32 of them go to the next four cells, in each
    quarter of the lanes, with one `tcgen05.cp.32x128b.warpx4`.
  }];
  let arguments = (ins Cake_Buffer:$source, Cake_Tmem:$view);
  let assemblyFormat = [{
    $source `,` $view attr-dict `:` qualified(type($source)) `,`
    qualified(type($view))
  }];
  let hasVerifier = 1;
}

def Cake_TmemMmaOp : Cake_Op<"tmem_mma"> {
  let summary = "Starts the product of a 128xK and a KxN tile, into tensor memory";
  let description = [{
    The team's elected thread issues it, and its products run in order. They are
    done when its next arrival `by mma` lands, and the operands must stay as they
    are until then. `a` is a swizzled view or lies in tensor memory, and `b` is a
    swizzled view; a buffer stored as NxK is given transposed. The product is
    added to `accumulator`, or overwrites it where `accumulate` is false.

    Operands are `f16`, `bf16`, or 8-bit floats stored as MxK and NxK. Those may
    have `scales`, of A and of B, for a K up to 128. Row r then has its scales in
    lane `r % 32` of each quarter and in cell `r / 32`: byte j, an exponent with a
    bias of 127, scales the depths from 32j.

    Where the buffers are declared `pair`, the CTA of even rank issues for both.
    Each has its own 128 rows of A and of the result, and `b` is its half of the
    columns.

    Expands to one `tcgen05.mma` for each 32 bytes of depth.
  }];
  let arguments = (ins AnyTypeOf<[Cake_Buffer, Cake_Tmem]>:$a, Cake_Buffer:$b,
                       Cake_Tmem:$accumulator, I1:$accumulate,
                       Variadic<Cake_Tmem>:$scales);
  let assemblyFormat = [{
    $a `,` $b `into` $accumulator `accumulate` $accumulate
    (`scales` `(` $scales^ `:` qualified(type($scales)) `)`)? attr-dict `:`
    type($a) `,` qualified(type($b)) `,` qualified(type($accumulator))
  }];
  let hasVerifier = 1;
}

#endif // CAKE_DIALECT_CAKE_TMEMOPS_TD
