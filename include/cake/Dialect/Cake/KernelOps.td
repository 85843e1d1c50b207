//===- KernelOps.td - Kernels, programs and their declarations ------------===//

#ifndef CAKE_DIALECT_CAKE_KERNELOPS_TD
#define CAKE_DIALECT_CAKE_KERNELOPS_TD

include "cake/Dialect/Cake/Types.td"

class Cake_EntryOp<string mnemonic> : Cake_Op<mnemonic,
    [Symbol, IsolatedFromAbove, SingleBlock, NoTerminator,
     DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>]> {
  let regions = (region SizedRegion<1>:$bodyRegion);
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
}

def Cake_KernelOp : Cake_EntryOp<"kernel"> {
  let summary = "A GPU kernel";
  let description = [{
    The arguments are tensors and `i32`, `i64` or `f32` scalars; `names` are
    their names in messages. The body holds declarations, code that all warps
    run, the roles, and closing code that all warps run. A kernel without roles
    is ordinary SIMT code on `warps` warps. `occupancy` is how many CTAs should
    fit on one multiprocessor, and so limits the registers. All CTAs of a
    `cooperative` kernel are resident at once, and a launch whose grid does not
    fit is refused. One thread prefetches the kernel's tensor maps at its start.

    Example: `cake.kernel @scale(%x: !cake.tensor<inout [N] f32>) target "sm_90a" warps 4 { ... }`
  }];
  let arguments = (ins
    SymbolNameAttr:$sym_name, StrArrayAttr:$names, StrAttr:$target,
    OptionalAttr<ConfinedAttr<Cake_Positive, [IntMaxValue<1024>]>>:$warps,
    OptionalAttr<DenseI64ArrayAttr>:$cluster,
    OptionalAttr<ConfinedAttr<Cake_Positive, [IntMaxValue<1024>]>>:$occupancy,
    UnitAttr:$cooperative);
  let extraClassDeclaration = [{
    std::array<unsigned, 3> getClusterShape();
    unsigned getClusterSize();
  }];
}

def Cake_ProgramOp : Cake_EntryOp<"program"> {
  let summary = "Host code: launches and fills, in order";
  let description = [{
    The body holds sizes, requirements, preconditions, workspaces, integer
    arithmetic on sizes, launches and fills, `scf.if` round those, and routes. It
    becomes the launch plan.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, StrArrayAttr:$names);
}

def Cake_RouteOp : Cake_Op<"route",
    [SingleBlock, NoTerminator, NoRegionArguments]> {
  let summary = "One way through a dispatcher, behind a guard on the sizes";
  let description = [{
    Routes stand at the top level of a program, which they make a dispatcher. A
    call takes the first route whose guard holds, and no other; one without a
    guard takes all that is left. Only that route's requirements are checked, and
    only its workspaces take room. The gates prove that each accepted shape has a
    route, that each route has a shape, and that its kernels accept its shapes.

    Example: `cake.route "short" when %few { ... }`
  }];
  let arguments = (ins StrAttr:$name, Optional<I1>:$guard);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "$name (`when` $guard^)? $bodyRegion attr-dict";
}

def Cake_SizeOp : Cake_Op<"size"> {
  let summary = "Declares the domain of a size, and gives its value";
  let description = [{
    A size is set by a tensor dimension or an `i32` argument of its name. One
    that is not declared runs from 1 to 2^30. Every launch checks the domain.

    Example: `%k = cake.size "K" from 8 to 65536 multiple_of 8`
  }];
  let arguments = (ins StrAttr:$name,
                       DefaultValuedAttr<Cake_NonNegative, "1">:$min,
                       DefaultValuedAttr<Cake_NonNegative, "1 << 30">:$max,
                       DefaultValuedAttr<Cake_Positive, "1">:$multiple_of);
  let results = (outs I32:$result);
  let assemblyFormat = [{
    $name (`from` $min^)? (`to` $max^)? (`multiple_of` $multiple_of^)? attr-dict
  }];
  let extraClassDeclaration = [{
    static constexpr int64_t kDefaultMax = 1 << 30;
  }];
  let hasVerifier = 1;
}

def Cake_MultiprocessorsOp : Cake_Op<"multiprocessors", [Pure]> {
  let summary = "How many multiprocessors the device has; for the host only";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def Cake_ResidentCtasOp : Cake_Op<"resident_ctas", [Pure]> {
  let summary = "How many CTAs of this kernel, in whole clusters, fit the device";
  let description = [{ For the grid only. }];
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def Cake_GridOp : Cake_Op<"grid"> {
  let summary = "Declares the grid, in CTAs; one cluster by default";
  let description = [{
    The host evaluates the operands in 64 bits, so they are integer arithmetic on
    constants, sizes, `multiprocessors` and `resident_ctas`.
  }];
  let arguments = (ins Variadic<I32>:$sizes);
  let assemblyFormat = "$sizes attr-dict";
  let hasVerifier = 1;
}

def Cake_RequireOp : Cake_Op<"require"> {
  let summary = "Declares a condition on the sizes, which every launch checks";
  let arguments = (ins I1:$condition, StrAttr:$message);
  let assemblyFormat = "$condition $message attr-dict";
}

def Cake_PreconditionOp : Cake_Op<"precondition", [AttrSizedOperandSegments]> {
  let summary = "Declares what an integer tensor argument holds";
  let description = [{
    Elements lie between the inclusive bounds, which the host evaluates; never
    decrease along the last dimension if `sorted`; and, if `distinct`, are all
    different but for negative ones, which can mark padding. The checker relies on
    this and the simulator tests it.
  }];
  let arguments = (ins Cake_Tensor:$tensor, Optional<I32>:$min,
                       Optional<I32>:$max, UnitAttr:$sorted, UnitAttr:$distinct);
  let assemblyFormat = [{
    $tensor (`from` $min^)? (`to` $max^)? (`sorted` $sorted^)?
    (`distinct` $distinct^)? attr-dict `:` qualified(type($tensor))
  }];
  let hasVerifier = 1;
}

def Cake_ConstantInputOp : Cake_Op<"constant_input"> {
  let summary = "Declares that no launch that may still be running writes an input";
  let description = [{
    The kernel may then read it before its `dependency_wait`. The checker tests
    this within a program, and otherwise lists it as an assumption.
  }];
  let arguments = (ins Cake_Tensor:$tensor);
  let assemblyFormat = "$tensor attr-dict `:` qualified(type($tensor))";
  let hasVerifier = 1;
}

def Cake_WorkspaceOp : Cake_Op<"workspace"> {
  let summary = "Declares a program's scratch tensor, which starts out unwritten";
  let description = [{ Each `?` in its shape takes one operand. }];
  let arguments = (ins StrAttr:$name, Variadic<I32>:$sizes);
  let results = (outs Cake_Tensor:$result);
  let assemblyFormat = [{
    $name (`(` $sizes^ `)`)? attr-dict `:` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Cake_FillOp : Cake_Op<"fill"> {
  let summary = "Sets every element of a dense tensor to a constant";
  let arguments = (ins Cake_Tensor:$tensor, Cake_Element:$value);
  let assemblyFormat = [{
    $tensor `with` $value attr-dict `:` qualified(type($tensor)) `,` type($value)
  }];
  let hasVerifier = 1;
}

def Cake_LaunchOp : Cake_Op<"launch",
    [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Launches a kernel, after every earlier step has finished";
  let description = [{
    The operands set the kernel's sizes. A scalar is an argument of the program,
    a constant, or integer arithmetic on sizes. A kernel with a `dependency_wait`
    may start sooner.
  }];
  let arguments = (ins FlatSymbolRefAttr:$kernel, Variadic<AnyType>:$arguments);
  let assemblyFormat = [{
    $kernel `(` $arguments `)` attr-dict (`:` type($arguments)^)?
  }];
}

#endif // CAKE_DIALECT_CAKE_KERNELOPS_TD
