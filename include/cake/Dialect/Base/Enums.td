//===- Enums.td - Enumerations that several dialects share -----------------===//

#ifndef CAKE_DIALECT_BASE_ENUMS_TD
#define CAKE_DIALECT_BASE_ENUMS_TD

include "mlir/IR/EnumAttr.td"

// An enumeration whose cases are given as [C++ name, spelling].
class Cake_Enum<string name, string summary, list<list<string>> cases>
    : I32Enum<name, summary,
              !foreach(i, !range(cases),
                       I32EnumCase<cases[i][0], i, cases[i][1]>)> {
  let cppNamespace = "::cake";
}

def Cake_Axis : Cake_Enum<"Axis", "an axis of the grid",
    [["X", "x"], ["Y", "y"], ["Z", "z"]]>;

def Cake_Scope : Cake_Enum<"Scope", "the threads that an ordering reaches",
    [["Cta", "cta"], ["Cluster", "cluster"], ["Gpu", "gpu"]]>;

def Cake_Space : Cake_Enum<"Space", "a memory space",
    [["Shared", "shared"], ["Global", "global"]]>;

def Cake_CacheHint : Cake_Enum<"CacheHint", "how long caches should keep data",
    [["Normal", "normal"], ["EvictFirst", "evict_first"],
     ["EvictLast", "evict_last"], ["NoAllocate", "no_allocate"]]>;

def Cake_ShuffleKind : Cake_Enum<"ShuffleKind", "which lane a shuffle reads",
    [["Index", "index"], ["Up", "up"], ["Down", "down"], ["Xor", "xor"]]>;

def Cake_AtomicKind : Cake_Enum<"AtomicKind", "a read-modify-write operation",
    [["Add", "add"], ["Min", "min"], ["Max", "max"], ["And", "and"],
     ["Or", "or"], ["Xor", "xor"], ["Exchange", "exchange"]]>;

#endif // CAKE_DIALECT_BASE_ENUMS_TD
