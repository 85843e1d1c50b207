//===- TmemOps.td - Buffers in tensor memory ------------------------------===//

#ifndef CAKE_DIALECT_RESOURCE_TMEMOPS_TD
#define CAKE_DIALECT_RESOURCE_TMEMOPS_TD

def Resource_Tmem : TypeDef<Resource_Dialect, "Tmem"> {
  let mnemonic = "tmem";
  let summary = "a buffer in tensor memory, or a view of one";
  let description = [{
    `!cake_res.tmem<2x128x256xf32>`

    A matrix of 128 rows, or several as stages. Each row lies in one *lane* of
    tensor memory, which has 512 *cells* of 32 bits. Narrower elements are packed
    into cells, the first in the low bits. Stages lie side by side.
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape,
                        "::mlir::Type":$elementType);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    bool isStaged() const { return getShape().size() == 3; }
    int64_t getStages() const { return isStaged() ? getShape().front() : 1; }
    int64_t getColumns() const { return getShape().back(); }
    /// The elements in one cell.
    int64_t getPacking() const;
    /// The cells of one row of one stage.
    int64_t getCells() const { return getColumns() / getPacking(); }
  }];
}

def Resource_TmemOp : Resource_Op<"tmem"> {
  let summary = "Declares a buffer in tensor memory";
  let description = [{
    Its first cell is derived, and it starts out unwritten. The kernel's first
    warp allocates all buffers at once, ahead of the first barrier over the CTA,
    and frees them after one more such barrier at the kernel's end. For a pair,
    both are over the cluster, and a third comes before the allocation.

    In a role that uses tensor memory, `tcgen05.fence::before_thread_sync` comes
    before each arrival, and `tcgen05.fence::after_thread_sync` after each wait.

    With `pair`, which all buffers or none must have, the CTAs of ranks 2i and
    2i + 1 share their products. An arrival `by mma` then reaches both.
  }];
  let arguments = (ins StrAttr:$name, UnitAttr:$pair);
  let results = (outs Resource_Tmem:$result);
  let assemblyFormat = [{
    $name (`pair` $pair^)? attr-dict `:` qualified(type($result))
  }];
}

def Resource_TmemStageOp : Resource_Op<"tmem_stage", [InferTypeOpAdaptor]> {
  let summary = "One stage of a buffer in tensor memory";
  let arguments = (ins Resource_Tmem:$source, I32:$index);
  let results = (outs Resource_Tmem:$result);
  let assemblyFormat = [{
    $source `[` $index `]` attr-dict `:` qualified(type($source))
  }];
}

def Resource_TmemColumnsOp : Resource_Op<"tmem_columns", [InferTypeOpAdaptor]> {
  let summary = "Some columns of a matrix in tensor memory, in whole cells";
  let arguments = (ins Resource_Tmem:$source, I32:$first, Cake_Positive:$size);
  let results = (outs Resource_Tmem:$result);
  let assemblyFormat = [{
    $source `[` $first `size` $size `]` attr-dict `:` qualified(type($source))
  }];
}

def Resource_TmemBitcastOp : Resource_Op<"tmem_bitcast",
                                         [Pure, InferTypeOpAdaptor]> {
  let summary = "The same cells as another element type";
  let arguments = (ins Resource_Tmem:$source, TypeAttrOf<Cake_Element>:$element);
  let results = (outs Resource_Tmem:$result);
  let assemblyFormat = [{
    $source `to` $element attr-dict `:` qualified(type($source))
  }];
}

#endif // CAKE_DIALECT_RESOURCE_TMEMOPS_TD
