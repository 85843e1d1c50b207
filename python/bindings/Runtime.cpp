//===- Runtime.cpp - Programs, device memory and recordings ---------------===//

#include "DLPack.h"

#include <pybind11/stl.h>

using namespace cake;
using namespace cake::python;

namespace {
class Program {
public:
  Program(std::string name, std::string_view plan, std::string_view cubin,
          bool watchdog)
      : name(std::move(name)) {
    check(cakeProgramCreate(ref(plan), ref(cubin), watchdog, &handle));
  }
  Program(const Program &) = delete;
  Program &operator=(const Program &) = delete;
  ~Program() { cakeProgramDestroy(handle); }

  void load(int device) {
    check(withoutGil([&] { return cakeProgramLoad(handle, device); }));
  }

  void launch(const py::tuple &arguments, std::optional<uintptr_t> stream,
              py::handle workspace) {
    Borrower borrower(stream ? std::optional(toPointer(*stream))
                             : std::nullopt);
    std::vector<CakeOperand> operands = read(arguments, borrower);
    CakeOperand scratch = {};
    if (!workspace.is_none())
      read(workspace, "workspace", borrower, scratch);
    const CakeOperand *lent = workspace.is_none() ? nullptr : &scratch;
    // A launch blocks while the driver's queue is full.
    check(withoutGil([&] {
      return cakeProgramLaunch(handle, operands.data(), operands.size(),
                               borrower.getStream(), lent);
    }));
  }

  uint64_t workspaceBytes(const py::tuple &arguments) {
    Borrower borrower(std::nullopt);
    std::vector<CakeOperand> operands = read(arguments, borrower);
    uint64_t bytes = 0;
    check(cakeProgramWorkspaceBytes(handle, operands.data(), operands.size(),
                                    &bytes));
    return bytes;
  }

  std::optional<std::tuple<uint32_t, uint32_t, uint32_t>> timeout() {
    uint32_t site = 0, cta = 0, thread = 0;
    if (!cakeProgramTimedOut(handle, &site, &cta, &thread))
      return std::nullopt;
    return std::tuple(site, cta, thread);
  }

private:
  std::vector<CakeOperand> read(const py::tuple &arguments,
                                Borrower &borrower) const {
    std::vector<CakeOperand> operands(arguments.size());
    size_t index = 0;
    for (py::handle argument : arguments) {
      // The launch refuses surplus arguments by their number.
      if (const char *parameter = cakeProgramArgumentName(handle, index))
        read(argument, parameter, borrower, operands[index]);
      ++index;
    }
    return operands;
  }

  void read(py::handle object, const char *parameter, Borrower &borrower,
            CakeOperand &operand) const {
    auto refuse = [&](const std::string &cause) {
      raise(CakeStatusUsage, name + ": `" + parameter + "` " + cause);
    };
    PyObject *raw = object.ptr();
    try {
      if (!PyLong_Check(raw) && !PyFloat_Check(raw) &&
          borrower.borrow(object, operand))
        return;
    } catch (py::error_already_set &error) {
      if (!error.matches(PyExc_Exception))
        throw;
      std::string cause = py::str(error.value());
      refuse("cannot be passed by DLPack: " +
             cause.substr(0, cause.find('\n')));
    }
    if (PyIndex_Check(raw) != 0) {
      operand.kind = CakeOperandInteger;
      operand.integer = PyLong_AsLongLong(raw);
    } else {
      operand.kind = CakeOperandReal;
      operand.real = PyFloat_AsDouble(raw);
    }
    if (!PyErr_Occurred())
      return;
    bool overflows = PyErr_ExceptionMatches(PyExc_OverflowError) != 0;
    PyErr_Clear();
    refuse(overflows ? "needs a number that fits in 64 bits"
                     : std::string("needs a DLPack tensor or a number, but "
                                   "got ") +
                           Py_TYPE(raw)->tp_name);
  }

  std::string name;
  CakeProgram *handle = nullptr;
};

class Memory {
public:
  Memory(int device, size_t bytes) {
    check(cakeMemoryCreate(device, bytes, &handle));
  }
  Memory(const Memory &) = delete;
  Memory &operator=(const Memory &) = delete;
  ~Memory() { cakeMemoryDestroy(handle); }

  uint64_t address() const { return cakeMemoryAddress(handle); }

  void upload(size_t offset, const py::buffer &source) {
    py::buffer_info bytes = request(source, /*writable=*/false);
    check(withoutGil([&] {
      return cakeMemoryUpload(handle, offset, bytes.ptr, bytes.size);
    }));
  }

  void download(size_t offset, const py::buffer &destination) {
    py::buffer_info bytes = request(destination, /*writable=*/true);
    check(withoutGil([&] {
      return cakeMemoryDownload(handle, offset, bytes.ptr, bytes.size);
    }));
  }

private:
  static py::buffer_info request(const py::buffer &buffer, bool writable) {
    py::buffer_info info = buffer.request(writable);
    if (info.ndim != 1 || info.itemsize != 1 ||
        (info.size > 1 && info.strides[0] != 1))
      raise(CakeStatusUsage, "a copy needs a contiguous buffer of bytes");
    return info;
  }

  CakeMemory *handle = nullptr;
};
} // namespace

/// Runs a call that gives a string.
template <typename Call> static std::string fetch(Call call) {
  CakeString text = {};
  check(withoutGil([&] { return call(&text); }));
  return take(text);
}

static unsigned loadCupti(const std::vector<std::string> &paths) {
  std::vector<CakeStringRef> references;
  references.reserve(paths.size());
  for (const std::string &path : paths)
    references.push_back(python::ref(path));
  unsigned version = 0;
  check(cakeCuptiLoad(references.data(), references.size(), &version));
  return version;
}

void python::bindRuntime(py::module_ &module) {
  py::class_<Program>(module, "Program")
      .def(py::init<std::string, std::string_view, std::string_view, bool>())
      .def("load", &Program::load)
      .def("launch", &Program::launch)
      .def("workspace_bytes", &Program::workspaceBytes)
      .def("timeout", &Program::timeout);
  py::class_<Memory>(module, "Memory")
      .def(py::init<int, size_t>())
      .def("address", &Memory::address)
      .def("upload", &Memory::upload)
      .def("download", &Memory::download);
  module.def("export_tensor", exportTensor);
  module.def("normalize_plan", [](std::string_view plan) {
    return fetch(
        [&](CakeString *json) { return cakePlanNormalize(ref(plan), json); });
  });
  module.def("devices", [] { return fetch(cakeDevices); });
  module.def("synchronize", [] { check(withoutGil(cakeSynchronize)); });
  module.def("reset_persisting_l2",
             [] { check(withoutGil(cakeResetPersistingL2)); });
  module.def("load_cupti", loadCupti);
  module.def("start_recording", [] { check(withoutGil(cakeRecordingStart)); });
  module.def("drain_recording", [] { return fetch(cakeRecordingDrain); });
  module.def("stop_recording", [] { withoutGil(cakeRecordingStop); });
}
