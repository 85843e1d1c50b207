//===- Builder.cpp - The generic builder of ops ---------------------------===//

#include "cake-c/Builder.h"
#include "Bindings.h"

#include <pybind11/stl.h>

#include <memory>
#include <optional>
#include <vector>

using namespace cake::python;

namespace {
using Handles = std::vector<CakeHandle>;
using Types = std::optional<std::string_view>;

/// Calls that fail return None.
class Builder {
public:
  CakeHandle location(std::string_view file, uint32_t line, uint32_t column,
                      CakeHandle caller) {
    return cakeBuilderGetLocation(get(), ref(file), line, column, caller);
  }

  py::object add(std::string_view name, CakeHandle block, CakeHandle location,
                 const Handles &operands, std::string_view attributes,
                 Types types) {
    CakeOpState state{ref(name),       block,           location,
                      operands.data(), operands.size(), ref(attributes)};
    CakeStringRef text = ref(types.value_or(""));
    CakeHandleRange results;
    if (!cakeBuilderAddOp(get(), &state, types ? &text : nullptr, &results))
      return py::none();
    return values(results);
  }

  py::object open(std::string_view name, CakeHandle block, CakeHandle location,
                  const Handles &operands, std::string_view attributes,
                  const std::vector<std::string> &regions) {
    CakeOpState state{ref(name),       block,           location,
                      operands.data(), operands.size(), ref(attributes)};
    std::vector<CakeStringRef> texts;
    texts.reserve(regions.size());
    for (const std::string &region : regions)
      texts.push_back({region.data(), region.size()});
    CakeHandleRange blocks;
    if (!cakeBuilderOpenOp(get(), &state, texts.data(), texts.size(), &blocks))
      return py::none();
    py::list result;
    for (CakeHandle i = blocks.first; i < blocks.first + blocks.count; ++i)
      result.append(
          py::make_tuple(i, values(cakeBuilderGetArguments(get(), i))));
    return result;
  }

  py::object close(Types types) {
    CakeStringRef text = ref(types.value_or(""));
    CakeHandleRange results;
    if (!cakeBuilderCloseOp(get(), types ? &text : nullptr, &results))
      return py::none();
    return values(results);
  }

  void discard() { cakeBuilderDiscardOp(get()); }

  std::optional<std::string> finish() {
    CakeString text;
    if (!cakeBuilderFinish(get(), &text))
      return std::nullopt;
    return take(text);
  }

  std::string takeFindings() { return take(cakeBuilderTakeFindings(get())); }

private:
  CakeBuilder *get() { return builder.get(); }

  /// Pairs of handle and type.
  py::list values(CakeHandleRange range) {
    py::list result;
    for (CakeHandle i = range.first; i < range.first + range.count; ++i) {
      CakeStringRef type = cakeBuilderGetType(get(), i);
      result.append(py::make_tuple(i, py::str(type.data, type.size)));
    }
    return result;
  }

  std::unique_ptr<CakeBuilder, decltype(&cakeBuilderDestroy)> builder{
      cakeBuilderCreate(), cakeBuilderDestroy};
};
} // namespace

void cake::python::bindBuilder(py::module_ &module) {
  py::class_<Builder>(module, "Builder", "Builds a module op by op.")
      .def(py::init<>())
      .def("location", &Builder::location)
      .def("add", &Builder::add)
      .def("open", &Builder::open)
      .def("close", &Builder::close)
      .def("discard", &Builder::discard)
      .def("finish", &Builder::finish)
      .def("take_findings", &Builder::takeFindings);
}
