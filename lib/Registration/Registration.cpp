//===- Registration.cpp - All of CAKE's dialects and passes ---------------===//

#include "cake/Registration/Registration.h"

#include "Upstream.h"
#include "cake/Dialect/Hardware/Hardware.h"

using namespace mlir;

void cake::registerKernelDialects(DialectRegistry &registry) {
  registerUpstreamKernelDialects(registry);
  registry.insert<hw::HardwareDialect>();
}

void cake::registerDialects(DialectRegistry &registry) {
  registerKernelDialects(registry);
  registerBackEndDialects(registry);
}

void cake::registerPasses() {}
