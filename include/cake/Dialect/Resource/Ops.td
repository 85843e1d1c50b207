//===- Ops.td - The cake_res dialect --------------------------------------===//

#ifndef CAKE_DIALECT_RESOURCE_OPS_TD
#define CAKE_DIALECT_RESOURCE_OPS_TD

include "cake/Dialect/Base/Base.td"

def Resource_Dialect : Dialect {
  let name = "cake_res";
  let cppNamespace = "::cake::res";
  let summary = "Buffers in shared and tensor memory, and views of them";
  let useDefaultTypePrinterParser = 1;
}

class Resource_Op<string mnemonic, list<Trait> traits = []>
    : Op<Resource_Dialect, mnemonic, traits>;

def Resource_Buffer : TypeDef<Resource_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "a buffer in shared memory, or a view of one";
  let description = [{
    `!cake_res.buffer<4x64x128xbf16, swizzle 128>`

    Without a swizzle, elements lie in row-major order. With a swizzle of 32, 64
    or 128 bytes, each matrix (the last two dimensions) is cut into *panels* of
    that width, which lie one after the other, swizzled as TMA and `wgmma`
    expect. Eight rows of a panel are a swizzle *atom*.

    `of 64x72` gives the extents of the storage round a view, or round a padded
    buffer. `transposed` swaps the last two dimensions of the shape, but not of
    the storage.
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape,
                        "::mlir::Type":$elementType, "unsigned":$swizzle,
                        ArrayRefParameter<"int64_t">:$storage,
                        "bool":$transposed);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    unsigned getRank() const { return getShape().size(); }
    unsigned getElementBytes() const;
    /// The shape in the order of the storage.
    ::llvm::SmallVector<int64_t> getStoredShape() const;
    /// Where a dimension of the shape stands in the storage.
    unsigned getStoredDimension(unsigned dimension) const;
    /// Elements across one panel; the whole row without a swizzle.
    int64_t getPanelWidth() const;
    /// Bytes from one panel to the next.
    int64_t getPanelStride() const;
    /// Bytes from one index of a stored dimension to the next, within a panel.
    int64_t getStride(unsigned dimension) const;
    /// Bytes from the first element to the one at `indices`, before the swizzle.
    int64_t getByteOffset(::llvm::ArrayRef<int64_t> indices) const;
    /// Bytes of the whole storage.
    int64_t getStorageBytes() const;
    /// Whether the view covers one run of bytes without gaps.
    bool isContiguous() const;
    /// Bytes that the first element of a buffer of this type is aligned to.
    unsigned getAlignment() const;
  }];
}

def Resource_SharedOp : Resource_Op<"shared"> {
  let summary = "Declares a buffer in shared memory";
  let description = [{
    Its address and alignment are derived. It starts out unwritten.

    Example: `%a = cake_res.shared "a" : !cake_res.buffer<4x128x64xbf16, swizzle 128>`
  }];
  let arguments = (ins StrAttr:$name);
  let results = (outs Resource_Buffer:$result);
  let assemblyFormat = "$name attr-dict `:` qualified(type($result))";
  let hasVerifier = 1;
}

def Resource_AliasOp : Resource_Op<"alias"> {
  let summary = "Declares a buffer that reuses the memory of another";
  let description = [{
    `source` is a buffer, or a contiguous view with constant offsets, that is
    large enough and aligned for the result. The two lifetimes must be ordered,
    and data cannot pass from one layout to the other.
  }];
  let arguments = (ins StrAttr:$name, Resource_Buffer:$source);
  let results = (outs Resource_Buffer:$result);
  let assemblyFormat = [{
    $name `over` $source attr-dict `:` qualified(type($source)) `->`
    qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Resource_ViewOp : Resource_Op<"view", [InferTypeOpAdaptor]> {
  let summary = "A part of a buffer";
  let description = [{
    Each dimension is indexed away (`%i`, size 0), sliced (`%first size 64`) or
    kept whole (`:`, size -1, with no offset). The last dimension stays, and with
    a swizzle the last two. A slice of swizzled columns starts on a panel's edge
    or stays inside one panel.

    Example: `cake_res.view %a[%stage, %row size 64, :] : !cake_res.buffer<...>`
  }];
  let arguments = (ins Resource_Buffer:$source, Variadic<I32>:$offsets,
                       DenseI64ArrayAttr:$sizes);
  let results = (outs Resource_Buffer:$result);
  let assemblyFormat = [{
    $source `` custom<Subscripts>($offsets, $sizes) attr-dict `:`
    qualified(type($source))
  }];
  let extraClassDeclaration = [{
    static constexpr int64_t kIndexed = 0;
    static constexpr int64_t kWhole = -1;
    /// The offset along each dimension; null where it is kept whole.
    ::llvm::SmallVector<::mlir::Value> getSubscripts();
  }];
}

def Resource_TransposeOp : Resource_Op<"transpose", [Pure, InferTypeOpAdaptor]> {
  let summary = "The same memory with its last two dimensions swapped";
  let arguments = (ins Resource_Buffer:$source);
  let results = (outs Resource_Buffer:$result);
  let assemblyFormat = "$source attr-dict `:` qualified(type($source))";
}

def Resource_ReshapeOp : Resource_Op<"reshape", [Pure, InferTypeOpAdaptor]> {
  let summary = "The same contiguous elements in another shape";
  let description = [{
    A swizzled buffer keeps its columns; one of several panels keeps its rows too.
  }];
  let arguments = (ins Resource_Buffer:$source, DenseI64ArrayAttr:$shape);
  let results = (outs Resource_Buffer:$result);
  let assemblyFormat = [{
    $source `to` $shape attr-dict `:` qualified(type($source))
  }];
}

def Resource_BitcastOp : Resource_Op<"bitcast", [Pure, InferTypeOpAdaptor]> {
  let summary = "The same bytes as another element type; rows keep their bytes";
  let arguments = (ins Resource_Buffer:$source,
                       TypeAttrOf<Cake_Element>:$element);
  let results = (outs Resource_Buffer:$result);
  let assemblyFormat = [{
    $source `to` $element attr-dict `:` qualified(type($source))
  }];
}

include "cake/Dialect/Resource/TmemOps.td"

#endif // CAKE_DIALECT_RESOURCE_OPS_TD
