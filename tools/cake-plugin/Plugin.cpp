//===- Plugin.cpp - CAKE's dialects and passes for a stock mlir-opt -------===//

#include "cake/Registration/Registration.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

#include <mutex>

using namespace mlir;

/// Either flag brings the passes, and the two may be given together.
static void registerPassesOnce() {
  static std::once_flag registered;
  std::call_once(registered, cake::registerPasses);
}

extern "C" DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "CAKE", CAKE_VERSION,
          [](DialectRegistry *registry) {
            cake::registerDialects(*registry);
            registerPassesOnce();
          }};
}

extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "CAKE", CAKE_VERSION, registerPassesOnce};
}
