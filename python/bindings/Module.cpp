//===- Module.cpp - The private module `cake._cake` -----------------------===//

#include "Bindings.h"

PYBIND11_MODULE(_cake, module) {
  using namespace cake::python;
  module.doc() = "A thin layer over CAKE's C API.";
  bindSupport(module);
  bindCheck(module);
  bindCompiler(module);
  bindRuntime(module);
  bindMutation(module);
  bindBuilder(module);
}
