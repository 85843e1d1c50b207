//===- Ops.td - The cake_role dialect -------------------------------------===//

#ifndef CAKE_DIALECT_ROLE_OPS_TD
#define CAKE_DIALECT_ROLE_OPS_TD

include "cake/Dialect/Base/Base.td"

def Role_Dialect : Dialect {
  let name = "cake_role";
  let cppNamespace = "::cake::role";
  let summary = "Which warps do what";
  let description = [{
    A *team* is the warps that run a piece of code together: one instance of a
    role, or the whole CTA outside the roles.
  }];
  let useDefaultAttributePrinterParser = 1;
}

class Role_Op<string mnemonic, list<Trait> traits = []>
    : Op<Role_Dialect, mnemonic, traits>;

def Role_AmongAttr : Cake_EnumAttr<Role_Dialect, Cake_Among, "among">;

def Role_RoleOp : Role_Op<"role", [SingleBlock, NoTerminator,
                                   NoRegionArguments]> {
  let summary = "Code that only some warps run";
  let description = [{
    The roles of a kernel stand next to each other at its top level, and run
    side by side. Each of the `instances` runs the body on `warps` warps of its
    own. A role of whole warpgroups starts on a warpgroup's edge; smaller roles
    follow, packed together. A budget of `registers` for each thread becomes a
    `setmaxnreg`, and belongs to the whole warpgroup.

    Example: `cake_role.role "math" warps 4 instances 2 registers 232 { ... }`
  }];
  let arguments = (ins
    StrAttr:$name, ConfinedAttr<Cake_Positive, [IntMaxValue<1024>]>:$warps,
    DefaultValuedAttr<ConfinedAttr<Cake_Positive, [IntMaxValue<1024>]>,
                      "1">:$instances,
    OptionalAttr<Cake_Positive>:$registers);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = [{
    $name `warps` $warps (`instances` $instances^)? (`registers` $registers^)?
    attr-dict-with-keyword $bodyRegion
  }];
  let hasVerifier = 1;
}

def Role_InstanceOp : Role_Op<"instance"> {
  let summary = "Which instance of its role the thread is in; 0 outside a role";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def Role_WarpOp : Role_Op<"warp"> {
  let summary = "The warp's index in its team";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def Role_ThreadOp : Role_Op<"thread"> {
  let summary = "The thread's index in its team";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def Role_ElectOp : Role_Op<"elect", [SingleBlock, NoTerminator,
                                     NoRegionArguments]> {
  let summary = "Code that one thread of the team, or of each warp, runs";
  let description = [{
    The same thread wins every election: a lane of the team's first warp, or of
    each warp. It need not be lane 0. An election orders no memory. Lowers to
    `elect.sync`.

    Example: `cake_role.elect warp { ... }`
  }];
  let arguments = (ins Role_AmongAttr:$among);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "$among attr-dict-with-keyword $bodyRegion";
}

#endif // CAKE_DIALECT_ROLE_OPS_TD
