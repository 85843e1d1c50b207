//===- Enums.td - The enumerations of all dialects -------------------------===//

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

def Cake_By : Cake_Enum<"By", "who arrives for a team",
    [["Warp", "warp"], ["Thread", "thread"], ["Elected", "elected"],
     ["Mma", "mma"]]>;

def Cake_From : Cake_Enum<"From", "the CTAs that arrivals come from",
    [["Local", "local"], ["Peer", "peer"], ["Cluster", "cluster"]]>;

def Cake_Group : Cake_Enum<"Group", "the threads that synchronise",
    [["Warp", "warp"], ["Team", "team"], ["Cta", "cta"],
     ["Cluster", "cluster"]]>;

def Cake_Layout : Cake_Enum<"Layout", "which thread holds which element",
    [["WgmmaAcc", "wgmma_acc"], ["WgmmaA", "wgmma_a"], ["MmaAcc", "mma_acc"],
     ["MmaA", "mma_a"], ["MmaB", "mma_b"], ["Tmem", "tmem"]]>;

def Cake_Multicast : Cake_Enum<"Multicast", "the CTAs that share a copy",
    [["X", "x"], ["Y", "y"], ["Z", "z"], ["Cluster", "cluster"]]>;

def Cake_Side : Cake_Enum<"Side", "a side of a pipeline",
    [["Producer", "producer"], ["Consumer", "consumer"]]>;

def Cake_Among : Cake_Enum<"Among", "the threads that hold an election",
    [["Team", "team"], ["Warp", "warp"]]>;

#endif // CAKE_DIALECT_BASE_ENUMS_TD
