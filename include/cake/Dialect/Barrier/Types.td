//===- Types.td - Types and attributes of the cake_bar dialect ------------===//

#ifndef CAKE_DIALECT_BARRIER_TYPES_TD
#define CAKE_DIALECT_BARRIER_TYPES_TD

include "cake/Dialect/Base/Base.td"

def Barrier_Dialect : Dialect {
  let name = "cake_bar";
  let cppNamespace = "::cake::bar";
  let summary = "Barriers, fences and global counters";
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
}

def Barrier_Mbarrier : TypeDef<Barrier_Dialect, "Mbarrier"> {
  let mnemonic = "mbarrier";
  let summary = "an mbarrier, or an array of them";
}

def Barrier_Named : TypeDef<Barrier_Dialect, "Named"> {
  let mnemonic = "named";
  let summary = "a named barrier, or an array of them";
}

def Barrier_Counter : TypeDef<Barrier_Dialect, "Counter"> {
  let mnemonic = "counter";
  let summary = "a counter that the whole grid shares, or an array of them";
}

def Barrier_GroupAttr : Cake_EnumAttr<Barrier_Dialect, Cake_Group, "group">;
def Barrier_SpaceAttr : Cake_EnumAttr<Barrier_Dialect, Cake_Space, "space">;

def Barrier_Party : AttrDef<Barrier_Dialect, "Party"> {
  let mnemonic = "party";
  let summary = "a role that arrives in each phase of a barrier";
  let description = [{
    `#cake_bar.party<"math" instances 1 by warp from cluster>`

    - The role `"cta"` is the whole CTA, in code outside the roles.
    - `instances`: how many of the role's instances arrive in one phase. The
      default, 0, is all of them.
    - `by warp` (the default): a warp sync, then one arrival for each warp.
      `by thread`: every thread arrives. `by elected`: the team's elected thread
      arrives, which orders only its own accesses and copies. `by mma`: that
      thread's `tcgen05.commit` arrives, once all its products so far are done.
    - `from local` (the default): the barrier's own CTA. `from peer`: one CTA of
      the cluster. `from cluster`: every CTA of the cluster.
  }];
  let parameters = (ins "::mlir::StringAttr":$role, "unsigned":$instances,
                        "::cake::By":$by, "::cake::From":$from);
  let hasCustomAssemblyFormat = 1;
}

def Barrier_Parties : ConfinedAttr<TypedArrayAttrBase<Barrier_Party, "parties">,
                                   [ArrayMinCount<1>]>;
def Barrier_Count : ConfinedAttr<Cake_Positive, [IntMaxValue<1024>]>;

#endif // CAKE_DIALECT_BARRIER_TYPES_TD
