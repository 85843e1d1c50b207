//===- Base.td - What every CAKE dialect builds on -------------------------===//

#ifndef CAKE_DIALECT_BASE_BASE_TD
#define CAKE_DIALECT_BASE_BASE_TD

include "cake/Dialect/Base/Enums.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// An enumeration as a dialect's attribute, printed as a bare keyword.
class Cake_EnumAttr<Dialect dialect, EnumInfo enum, string mnemonic>
    : EnumAttr<dialect, enum, mnemonic> {
  let constBuilderCall = dialect.cppNamespace # "::" # enum.className #
                         "Attr::get($_builder.getContext(), $0)";
}

def Cake_Element : AnyTypeOf<[I8, I16, I32, I64, F8E4M3FN, F8E5M2, F16, BF16,
                              F32], "an element type">;
def Cake_Data : AnyTypeOf<[Cake_Element,
                           FixedVectorOfRankAndType<[1], [Cake_Element]>],
                          "a scalar or a vector">;
def Cake_Positive : ConfinedAttr<I32Attr, [IntPositive]>;
def Cake_NonNegative : ConfinedAttr<I32Attr, [IntNonNegative]>;

#endif // CAKE_DIALECT_BASE_BASE_TD
