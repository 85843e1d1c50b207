//===- Hardware.td - The cake_hw dialect -----------------------------------===//

#ifndef CAKE_DIALECT_HARDWARE_HARDWARE_TD
#define CAKE_DIALECT_HARDWARE_HARDWARE_TD

include "cake/Dialect/Base/Base.td"

def Hardware_Dialect : Dialect {
  let name = "cake_hw";
  let cppNamespace = "::cake::hw";
  let summary = "The derived form of a kernel: one op for each instruction";
  let description = [{
    The five authored dialects expand to this one, with every address, count,
    phase and descriptor worked out. The machine runs it and the NVVM lowering
    translates it one for one, so what is checked is what ships. Authors never
    write it.

    Code runs per thread. A shared-memory address is an `i32` byte offset from
    the start of the kernel's allocation, which is aligned to 1024 bytes. A
    *ghost* operand or op tells the checker what the author meant, and generates
    no code. Any op may carry the attribute `origin`, the name of the authored
    op that it came from, such as `"cake_pipe.release"`.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect",
                           "::mlir::scf::SCFDialect"];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
}

class Hardware_Op<string mnemonic, list<Trait> traits = []>
    : Op<Hardware_Dialect, mnemonic, traits>;

//===----------------------------------------------------------------------===//
// Types
//===----------------------------------------------------------------------===//

class Hardware_Type<string name, string typeMnemonic>
    : TypeDef<Hardware_Dialect, name> {
  let mnemonic = typeMnemonic;
}

def Hardware_Pointer : Hardware_Type<"Pointer", "pointer"> {
  let summary = "the address of a tensor argument";
}

def Hardware_TensorMap : Hardware_Type<"TensorMap", "tensor_map"> {
  let summary = "a tensor map that the launch encodes";
}

def Hardware_Variable : Hardware_Type<"Variable", "variable"> {
  let summary = "a mutable i32 register";
}

def Hardware_InFlight : Hardware_Type<"InFlight", "in_flight"> {
  let summary = "f32 accumulator registers that belong to the tensor core";
  let parameters = (ins "unsigned":$registers);
  let assemblyFormat = "`<` $registers `>`";
}

//===----------------------------------------------------------------------===//
// Attributes
//===----------------------------------------------------------------------===//

def Hardware_AxisAttr : Cake_EnumAttr<Hardware_Dialect, Cake_Axis, "axis">;
def Hardware_ScopeAttr : Cake_EnumAttr<Hardware_Dialect, Cake_Scope, "scope">;
def Hardware_SpaceAttr : Cake_EnumAttr<Hardware_Dialect, Cake_Space, "space">;
def Hardware_CacheHintAttr
    : Cake_EnumAttr<Hardware_Dialect, Cake_CacheHint, "cache">;
def Hardware_ShuffleKindAttr
    : Cake_EnumAttr<Hardware_Dialect, Cake_ShuffleKind, "shuffle">;
def Hardware_AtomicKindAttr
    : Cake_EnumAttr<Hardware_Dialect, Cake_AtomicKind, "atomic">;
defvar Hardware_Cache =
    DefaultValuedAttr<Hardware_CacheHintAttr, "::cake::CacheHint::Normal">;

class Hardware_Attr<string name, string attrMnemonic>
    : AttrDef<Hardware_Dialect, name> {
  let mnemonic = attrMnemonic;
  let assemblyFormat = "`<` struct(params) `>`";
}

def Hardware_RoleAttr : Hardware_Attr<"Role", "role"> {
  let summary = "the consecutive warps of a role, `warps` to an instance";
  let parameters = (ins "::mlir::StringAttr":$name, "unsigned":$first,
                        "unsigned":$warps, "unsigned":$instances);
}

def Hardware_BufferAttr : Hardware_Attr<"Buffer", "buffer"> {
  let summary = "a declared buffer or alias";
  let description = [{
    Two declarations agree in layout when their `layout` strings are equal. The
    string is fit to print, such as `"64x64 bf16, swizzle 128"`. `stage_bytes`
    is the stride of the first dimension of a buffer of rank 3 or more, else 0.
  }];
  let parameters = (ins "::mlir::StringAttr":$name, "unsigned":$address,
                        "unsigned":$bytes, "unsigned":$stage_bytes,
                        "::mlir::StringAttr":$layout);
}

def Hardware_MbarrierAttr : Hardware_Attr<"Mbarrier", "mbarrier"> {
  let summary = "an array of `count` mbarriers";
  let description = [{
    The barriers of a pipeline have its name, one element for each stage, and
    the `part` `"full"` or `"empty"`. A bare barrier has no part.
  }];
  let parameters = (ins "::mlir::StringAttr":$name, "unsigned":$address,
                        "unsigned":$count,
                        OptionalParameter<"::mlir::StringAttr">:$part);
}

def Hardware_NamedAttr : Hardware_Attr<"Named", "named"> {
  let summary = "an array of `count` named barriers, from id `first`";
  let parameters = (ins "::mlir::StringAttr":$name, "unsigned":$first,
                        "unsigned":$count);
}

#endif // CAKE_DIALECT_HARDWARE_HARDWARE_TD
