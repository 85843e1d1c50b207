//===- Derive.cpp - The pipeline from authored to derived IR --------------===//

#include "cake/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace cake::generated {
#define GEN_PASS_REGISTRATION
#include "cake/Transforms/Passes.h.inc"
} // namespace cake::generated

void cake::buildStaticChecksPipeline(OpPassManager &pm) {
  pm.addPass(createCheckVocabulary());
  pm.addPass(createCheckSchedule());
}

void cake::buildDerivePipeline(OpPassManager &pm) {
  buildStaticChecksPipeline(pm);
  pm.addPass(createExpandPipelines());
  pm.addPass(createExpandCounters());
  pm.addPass(createCountPending());
  pm.addPass(createAllocate());
  pm.addPass(createExpandToHardware());
}

void cake::registerDerivePasses() {
  generated::registerDerivePasses();
  PassPipelineRegistration<>("cake-derive",
                             "Check authored IR and expand it to cake_hw",
                             buildDerivePipeline);
}
