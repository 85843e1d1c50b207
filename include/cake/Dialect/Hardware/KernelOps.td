//===- KernelOps.td - Derived kernels and ghost ops -----------------------===//

#ifndef CAKE_DIALECT_HARDWARE_KERNELOPS_TD
#define CAKE_DIALECT_HARDWARE_KERNELOPS_TD

include "cake/Dialect/Hardware/Hardware.td"

def Hardware_KernelOp : Hardware_Op<"kernel",
    [Symbol, IsolatedFromAbove, SingleBlock, NoTerminator]> {
  let summary = "A derived kernel";
  let description = [{
    Every thread of the grid runs the body, and exits at its end. `plan` is the
    JSON of a `plan::Kernel`, whose parameters are the block's arguments. The
    tables name warps, addresses and barrier ids in findings. Lowers to an entry
    point of exactly the plan's thread count, within the plan's registers.
  }];
  let arguments = (ins
    SymbolNameAttr:$sym_name, StrAttr:$plan,
    TypedArrayAttrBase<Hardware_RoleAttr, "roles">:$roles,
    TypedArrayAttrBase<Hardware_BufferAttr, "buffers">:$buffers,
    TypedArrayAttrBase<Hardware_MbarrierAttr, "mbarriers">:$mbarriers,
    TypedArrayAttrBase<Hardware_NamedAttr, "named barriers">:$named);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = [{
    $sym_name `plan` $plan `roles` $roles `buffers` $buffers
    `mbarriers` $mbarriers `named` $named attr-dict-with-keyword $bodyRegion
  }];
  let extraClassDeclaration = [{
    /// The plan of a verified kernel.
    ::cake::plan::Kernel parsePlan();
  }];
  let hasVerifier = 1;
}

def Hardware_ProgramOp : Hardware_Op<"program", [Symbol]> {
  let summary = "A derived program, as the JSON of a `plan::Program`";
  let arguments = (ins SymbolNameAttr:$sym_name, StrAttr:$plan);
  let assemblyFormat = "$sym_name `plan` $plan attr-dict";
  let hasVerifier = 1;
}

def Hardware_ExpectOp : Hardware_Op<"expect"> {
  let summary = "Ghost: report `rule` for a thread where the condition is false";
  let description = [{
    In `message`, `{0}`, `{1}` and so on stand for the thread's `values`.
  }];
  let arguments = (ins I1:$condition, Variadic<I32>:$values, StrAttr:$rule,
                       StrAttr:$message, OptionalAttr<StrAttr>:$help,
                       OptionalAttr<StrAttr>:$resource);
  let assemblyFormat = [{
    $condition $rule $message (`(` $values^ `)`)? attr-dict
  }];
  let hasVerifier = 1;
}

def Hardware_AssumeOp : Hardware_Op<"assume"> {
  let summary = "Ghost: the checker relies on the condition, the simulator tests it";
  let arguments = (ins I1:$condition, StrAttr:$message);
  let assemblyFormat = "$condition $message attr-dict";
}

def Hardware_ConvergeOp : Hardware_Op<"expect_converged"> {
  let summary = "Ghost: `warps` warps run this together, with equal `values`";
  let description = [{
    All 32 lanes must be active and hold the same `values`. With `warps` above
    1, the warps of the thread's role instance (of its warpgroup if `warps` is
    4, of its CTA outside a role) must each come here equally often, with the
    same values. It orders nothing.
  }];
  let arguments = (ins Cake_Positive:$warps, Variadic<I32>:$values);
  let assemblyFormat = "$warps (`(` $values^ `)`)? attr-dict";
}

#endif // CAKE_DIALECT_HARDWARE_KERNELOPS_TD
