//===- Compiler.cpp - From IR text to PTX and a plan ----------------------===//

#include "cake-c/Compiler.h"
#include "Bindings.h"

void cake::python::bindCompiler(py::module_ &module) {
  module.def(
      "lower",
      [](std::string_view ir, std::string_view name, std::string_view options) {
        CakeString result{};
        check(withoutGil([&] {
          return cakeLower(ref(ir), ref(name), ref(options), &result);
        }));
        return take(result);
      },
      py::arg("ir"), py::arg("name"), py::arg("options"),
      "Lower IR text. The options and the result are JSON; see cakeLower.");
}
