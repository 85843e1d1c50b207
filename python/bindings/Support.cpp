//===- Support.cpp - Strings, errors and versions -------------------------===//

#include "Bindings.h"
#include "cake-c/Target.h"

using namespace cake;

std::string python::take(CakeString string) {
  std::string text(string.data, string.size);
  cakeStringDestroy(string);
  return text;
}

void python::raise(CakeStatusCode code, const std::string &message) {
  const char *name = code == CakeStatusUsage   ? "UsageError"
                     : code == CakeStatusFault ? "KernelFaultError"
                                               : "DeviceError";
  py::object type = py::module_::import("cake.errors").attr(name);
  // A message may quote a path or a plan that is not UTF-8.
  py::object text = py::bytes(message).attr("decode")("utf-8", "replace");
  PyErr_SetObject(type.ptr(), text.ptr());
  throw py::error_already_set();
}

void python::bindSupport(py::module_ &module) {
  module.attr("version") = cakeVersion();
  module.attr("llvm_version") = cakeLlvmVersion();
  module.attr("build_id") = cakeBuildId();
  module.def("targets", [] { return take(cakeTargets()); });
}
