//===- Bindings.h - What the files of the Python module share -------------===//

#ifndef CAKE_PYTHON_BINDINGS_H
#define CAKE_PYTHON_BINDINGS_H

#include "cake-c/Support.h"

#include <pybind11/pybind11.h>

#include <string>
#include <string_view>

namespace py = pybind11;

namespace cake::python {

inline CakeStringRef ref(std::string_view text) {
  return {text.data(), text.size()};
}

/// Copies `string` and frees it.
std::string take(CakeString string);

/// Raises the exception of `cake.errors` that goes with `code`. Like `check`,
/// it needs the GIL.
[[noreturn]] void raise(CakeStatusCode code, const std::string &message);

inline void check(CakeStatus status) {
  if (status.code != CakeStatusOk)
    raise(status.code, take(status.message));
}

/// Runs `call` while other Python threads run.
template <typename Call> auto withoutGil(Call call) {
  py::gil_scoped_release release;
  return call();
}

// One for each topic of the C API.
void bindMutation(py::module_ &module);
void bindRuntime(py::module_ &module);
void bindBuilder(py::module_ &module);
void bindSupport(py::module_ &module);
void bindCompiler(py::module_ &module);
void bindCheck(py::module_ &module);

} // namespace cake::python

#endif // CAKE_PYTHON_BINDINGS_H
