//===- Check.cpp - Checking, simulating and estimating kernels ------------===//

#include "cake-c/Check.h"
#include "Bindings.h"
#include "cake-c/Cost.h"

#include <pybind11/stl.h>

using namespace cake::python;

namespace {
/// The dtype, address, writability, shape and element strides of an array.
using Array = std::tuple<std::string, uintptr_t, bool, std::vector<int64_t>,
                         std::vector<int64_t>>;
using Argument = std::variant<int64_t, double, Array>;
} // namespace

static CakeHostValue toHostValue(const Argument &argument) {
  CakeHostValue value{};
  if (const auto *integer = std::get_if<int64_t>(&argument)) {
    value.kind = CakeHostInteger;
    value.integer = *integer;
  } else if (const auto *real = std::get_if<double>(&argument)) {
    value.kind = CakeHostReal;
    value.real = *real;
  } else {
    const auto &[dtype, address, writable, shape, strides] =
        std::get<Array>(argument);
    if (shape.size() != strides.size())
      raise(CakeStatusUsage, "an array needs one stride for each dimension");
    value.kind = CakeHostTensor;
    value.dtype = cake::python::ref(dtype);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    value.data = reinterpret_cast<void *>(address);
    value.writable = writable;
    value.rank = shape.size();
    value.shape = shape.data();
    value.strides = strides.data();
  }
  return value;
}

static std::string checkIr(const std::string &ir, const std::string &name,
                           const std::string &options) {
  CakeString report{};
  check(withoutGil([&] {
    return cakeCheck(cake::python::ref(ir), cake::python::ref(name),
                     cake::python::ref(options), &report);
  }));
  return take(report);
}

static std::string splitKernels(const std::string &ir,
                                const std::string &name) {
  CakeString modules{};
  check(withoutGil([&] {
    return cakeSplitKernels(cake::python::ref(ir), cake::python::ref(name),
                            &modules);
  }));
  return take(modules);
}

static std::string checkPrograms(const std::string &ir, const std::string &name,
                                 const std::string &options) {
  CakeString report{};
  check(withoutGil([&] {
    return cakeCheckPrograms(cake::python::ref(ir), cake::python::ref(name),
                             cake::python::ref(options), &report);
  }));
  return take(report);
}

static std::string simulateIr(const std::string &ir, const std::string &name,
                              const std::vector<Argument> &arguments,
                              const std::string &options) {
  std::vector<CakeHostValue> values;
  values.reserve(arguments.size());
  for (const Argument &argument : arguments)
    values.push_back(toHostValue(argument));
  CakeString report{};
  check(withoutGil([&] {
    return cakeSimulate(cake::python::ref(ir), cake::python::ref(name),
                        values.data(), values.size(),
                        cake::python::ref(options), &report);
  }));
  return take(report);
}

static std::string costIr(const std::string &ir, const std::string &name,
                          const std::map<std::string, Argument> &data,
                          const std::string &options) {
  std::vector<CakeStringRef> names;
  std::vector<CakeHostValue> values;
  for (const auto &[argument, value] : data) {
    names.push_back(cake::python::ref(argument));
    values.push_back(toHostValue(value));
  }
  CakeString result{};
  check(withoutGil([&] {
    return cakeCost(cake::python::ref(ir), cake::python::ref(name),
                    names.data(), values.data(), values.size(),
                    cake::python::ref(options), &result);
  }));
  return take(result);
}

void cake::python::bindCheck(py::module_ &module) {
  module.def("cost", &costIr, py::arg("ir"), py::arg("name"), py::arg("data"),
             py::arg("options"), "Estimates a module's time; returns JSON.");
  module.def("check", &checkIr, py::arg("ir"), py::arg("name"),
             py::arg("options"), "Runs all gates; returns a report's JSON.");
  module.def("split_kernels", &splitKernels, py::arg("ir"), py::arg("name"),
             "Returns the JSON of a module for each kernel of a program.");
  module.def("check_programs", &checkPrograms, py::arg("ir"), py::arg("name"),
             py::arg("options"),
             "Runs the gates that concern no kernel alone.");
  module.def("simulate", &simulateIr, py::arg("ir"), py::arg("name"),
             py::arg("arguments"), py::arg("options"),
             "Runs a module on host memory; returns a report's JSON.");
  module.def("rules", [] { return take(cakeRules()); }, "The rules, as JSON.");
}
