//===- Types.td - Types and attributes of the cake dialect ----------------===//

#ifndef CAKE_DIALECT_CAKE_TYPES_TD
#define CAKE_DIALECT_CAKE_TYPES_TD

include "cake/Dialect/Barrier/Types.td"

def Cake_Dialect : Dialect {
  let name = "cake";
  let cppNamespace = "::cake";
  let summary = "Kernels, programs, copies, fragments and matrix instructions";
  let dependentDialects = [
    "::cake::bar::BarrierDialect", "::cake::pipe::PipelineDialect",
    "::cake::res::ResourceDialect", "::cake::role::RoleDialect",
    "::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect"];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
}

class Cake_Op<string mnemonic, list<Trait> traits = []>
    : Op<Cake_Dialect, mnemonic, traits>;

def Cake_AxisAttr : Cake_EnumAttr<Cake_Dialect, Cake_Axis, "axis">;
def Cake_CacheHintAttr : Cake_EnumAttr<Cake_Dialect, Cake_CacheHint, "cache">;
def Cake_ShuffleKindAttr
    : Cake_EnumAttr<Cake_Dialect, Cake_ShuffleKind, "shuffle">;
def Cake_AtomicKindAttr
    : Cake_EnumAttr<Cake_Dialect, Cake_AtomicKind, "atomic">;
defvar Cake_Cache =
    DefaultValuedAttr<Cake_CacheHintAttr, "::cake::CacheHint::Normal">;

def Cake_MulticastAttr
    : Cake_EnumAttr<Cake_Dialect, Cake_Multicast, "multicast">;

def Cake_LayoutAttr : Cake_EnumAttr<Cake_Dialect, Cake_Layout, "layout">;

def Cake_Buffer : Type<CPred<"::llvm::isa<::cake::res::BufferType>($_self)">,
                       "a buffer", "::cake::res::BufferType">;

def Cake_Tensor : TypeDef<Cake_Dialect, "GlobalTensor"> {
  let mnemonic = "tensor";
  let summary = "a tensor in global memory";
  let description = [{
    `!cake.tensor<in [B, N, 128] bf16, strided, align 4>`

    The access is `in`, `out` or `inout`. Every element of an `out` tensor must
    be written. A dimension is a constant or the name of a size; in a workspace
    it may be `?`. The tensor is dense unless it is `strided`, which frees all
    strides but the last. Its address and free strides are multiples of `align`
    bytes, 16 by default.
  }];
  let parameters = (ins "::cake::plan::Access":$access,
                        ArrayRefParameter<"::mlir::Attribute">:$shape,
                        "::mlir::Type":$elementType, "bool":$strided,
                        "unsigned":$alignment);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// A dimension is an IntegerAttr, a StringAttr, or a UnitAttr for `?`.
    unsigned getRank() const { return getShape().size(); }
  }];
}

def Cake_Fragment : TypeDef<Cake_Dialect, "Fragment"> {
  let mnemonic = "fragment";
  let summary = "a tile, a row vector or a column vector held in registers";
  let description = [{
    `!cake.fragment<64x128xf32, wgmma_acc>`

    `wgmma_acc` and `wgmma_a` (16-bit operands) spread each 64 rows over a
    warpgroup, and `mma_acc` spreads each 16 rows over a warp. A shape `Mx1`
    holds one value for each row and `1xN` one for each column, in the threads
    that hold that row or column of a tile. In a `partial` vector, each of those
    threads has reduced only its own elements.

    `mma_a` (MxK) and `mma_b` (KxN) are a warp's operands of `mma`. They are tiles
    with a depth K of a multiple of 16, or of 32 for 8-bit elements. Where an
    element lies depends on its width, so they come from `ldmatrix`,
    `as_operand` or `as_operand_b`, and a map over them keeps the width.

    `tmem` gives each thread of a warpgroup one whole row of each 128.
  }];
  let parameters = (ins "int64_t":$rows, "int64_t":$columns,
                        "::mlir::Type":$elementType, "::cake::Layout":$layout,
                        "bool":$partial);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    bool isTile() const { return getRows() > 1 && getColumns() > 1; }
    /// The elements that one thread holds.
    ::mlir::VectorType getRegisterType() const;
    FragmentType withElement(::mlir::Type element) const;
  }];
}

def Cake_Token : TypeDef<Cake_Dialect, "Token"> {
  let mnemonic = "token";
  let summary = "a group of `wgmma` in flight, which holds its accumulator";
  let description = [{ `!cake.token<64x128>` }];
  let parameters = (ins "int64_t":$rows, "int64_t":$columns);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{ FragmentType getAccumulator() const; }];
}

def Cake_Memory : AnyTypeOf<[Cake_Tensor, Cake_Buffer]>;

#endif // CAKE_DIALECT_CAKE_TYPES_TD
