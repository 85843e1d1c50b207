//===- Passes.td - The steps from authored to derived IR -------------------===//

#ifndef CAKE_TRANSFORMS_PASSES_TD
#define CAKE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

class Cake_BuildingPass<string flag> : Pass<flag, "::mlir::ModuleOp"> {
  let dependentDialects = ["::cake::hw::HardwareDialect",
                           "::mlir::vector::VectorDialect"];
}

def CheckVocabulary : Pass<"cake-check-vocabulary", "::mlir::ModuleOp"> {
  let summary = "Refuse ops and types outside the language or the target";
}

def CheckSchedule : Pass<"cake-check-schedule", "::mlir::ModuleOp"> {
  let summary = "Check where each op stands, and who uses each barrier";
}

def ExpandPipelines : Cake_BuildingPass<"cake-expand-pipelines"> {
  let summary = "Turn pipelines into mbarriers, cursors and fences";
}

def ExpandCounters : Pass<"cake-expand-counters", "::mlir::ModuleOp"> {
  let summary = "Give each global counter a workspace that is reset at launch";
}

def CountPending : Pass<"cake-count-pending", "::mlir::ModuleOp"> {
  let summary = "Derive each wgmma wait's pending count from its tokens' ages";
}

def Allocate : Pass<"cake-allocate", "::mlir::ModuleOp"> {
  let summary = "Assign warps, registers, shared memory and named barriers";
}

def ExpandToHardware : Cake_BuildingPass<"cake-expand-to-hardware"> {
  let summary = "Expand allocated kernels and programs to cake_hw";
}

#endif // CAKE_TRANSFORMS_PASSES_TD
