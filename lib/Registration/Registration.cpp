//===- Registration.cpp - All of CAKE's dialects and passes ---------------===//

#include "cake/Registration/Registration.h"

#include "Upstream.h"
#include "cake/Conversion/Passes.h"
#include "cake/Dialect/Cake/Cake.h"
#include "cake/Dialect/Hardware/Hardware.h"
#include "cake/Dialect/Pipeline/Pipeline.h"
#include "cake/Dialect/Role/Role.h"
#include "cake/Mutation/Mutation.h"
#include "cake/Transforms/Checks.h"
#include "cake/Transforms/Passes.h"
#include "cake/Transforms/Tactics.h"
#include "mlir/Pass/Pass.h"

using namespace mlir;

void cake::registerKernelDialects(DialectRegistry &registry) {
  registerUpstreamKernelDialects(registry);
  registry
      .insert<CakeDialect, bar::BarrierDialect, pipe::PipelineDialect,
              res::ResourceDialect, role::RoleDialect, hw::HardwareDialect>();
}

void cake::registerDialects(DialectRegistry &registry) {
  registerKernelDialects(registry);
  registerBackEndDialects(registry);
}

void cake::registerPasses() {
  registerCheckPasses();
  registerDerivePasses();
  registerConversionPasses();
  mutation::registerPass();
  registerPass(createOverlapProductsPass);
  registerPass(createPipelineDepthPass);
  registerPass(createTakeTurnsPass);
  registerPass(createUnrollLoadsPass);
}
