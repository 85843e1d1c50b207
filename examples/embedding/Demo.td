//===- Demo.td - A dialect of one op --------------------------------------===//

include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"

def Demo_Dialect : Dialect {
  let name = "demo";
  let cppNamespace = "::demo";
}

def Demo_RowSumOp : Op<Demo_Dialect, "row_sum", [Symbol]> {
  let summary = "A kernel that sums each row of a matrix, in f32";
  let description = [{ Example: `demo.row_sum @totals of f16 on "sm_90a"` }];
  let arguments = (ins SymbolNameAttr:$sym_name,
                       TypeAttrOf<AnyTypeOf<[F16, BF16, F32]>>:$element,
                       StrAttr:$target);
  let assemblyFormat = "$sym_name `of` $element `on` $target attr-dict";
}
