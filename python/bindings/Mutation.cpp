//===- Mutation.cpp - Listing and applying mutations ----------------------===//

#include "cake-c/Mutation.h"
#include "Bindings.h"

void cake::python::bindMutation(py::module_ &module) {
  module.def(
      "list_mutations",
      [](std::string_view ir, std::string_view name) {
        CakeString result{};
        check(cakeListMutations(ref(ir), ref(name), &result));
        return take(result);
      },
      py::arg("ir"), py::arg("name"),
      "The roles and the mutations of IR text, as JSON.");
  module.def(
      "mutate",
      [](std::string_view ir, std::string_view name, size_t index) {
        CakeString result{};
        check(cakeMutate(ref(ir), ref(name), index, &result));
        return take(result);
      },
      py::arg("ir"), py::arg("name"), py::arg("index"),
      "IR text after one of its mutations.");
}
