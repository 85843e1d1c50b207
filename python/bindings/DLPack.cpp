//===- DLPack.cpp - Tensors to and from other libraries -------------------===//
//
// The structures here have the layouts of version 1 of DLPack's ABI.
//
//===----------------------------------------------------------------------===//

#include "DLPack.h"

using namespace cake;
using namespace cake::python;

namespace {
constexpr uint32_t kMajorVersion = 1, kMinorVersion = 1;
/// Writes are forbidden, or would go to a copy.
constexpr uint64_t kReadOnlyFlag = 1, kCopiedFlag = 2;

struct LegacyTensor {
  static constexpr const char *kCapsule = "dltensor";
  CakeTensor tensor;
  void *context;
  void (*release)(LegacyTensor *);
};

struct VersionedTensor {
  static constexpr const char *kCapsule = "dltensor_versioned";
  uint32_t major, minor;
  void *context;
  void (*release)(VersionedTensor *);
  uint64_t flags;
  CakeTensor tensor;
};

/// What a type offers as `__dlpack_c_exchange_api__`. Its functions return
/// zero, or set a Python exception.
struct ExchangeTable {
  static constexpr const char *kCapsule = "dlpack_exchange_api";
  uint32_t major, minor;
  const ExchangeTable *older;
  void *allocate, *exportOwned, *importOwned;
  /// May be null. The view is valid until control returns to Python.
  int (*view)(PyObject *object, CakeTensor *tensor);
  int (*getStream)(int32_t deviceType, int32_t device, void **stream);
};

template <typename T> T *open(py::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), T::kCapsule) == 0)
    return nullptr;
  return static_cast<T *>(PyCapsule_GetPointer(capsule.ptr(), T::kCapsule));
}

/// A tensor that CAKE lends out, with what keeps it valid.
template <typename Managed> struct Loan {
  Managed managed{};
  py::object owner;
  std::vector<int64_t> shape, strides;
};
} // namespace

static const ExchangeTable *findTable(py::handle object) {
  static py::handle name =
      PyUnicode_InternFromString("__dlpack_c_exchange_api__");
  py::object capsule =
      py::getattr(py::type::handle_of(object), name, py::none());
  const ExchangeTable *table = open<ExchangeTable>(capsule);
  while (table && table->major != kMajorVersion)
    table = table->older;
  return table;
}

static bool isOnGpu(const CakeTensor &tensor) {
  return tensor.deviceType == CakeDeviceCuda ||
         tensor.deviceType == CakeDeviceCudaManaged;
}

bool Borrower::borrowFromTable(py::handle object, CakeOperand &operand) {
  const ExchangeTable *table = findTable(object);
  if (!table || !table->view)
    return false;
  CakeTensor &tensor = operand.tensor;
  if (table->view(object.ptr(), &tensor) != 0)
    throw py::error_already_set();
  if (!stream && isOnGpu(tensor) &&
      table->getStream(tensor.deviceType, tensor.device, &stream.emplace()) !=
          0)
    throw py::error_already_set();
  return true;
}

void Borrower::borrowFromCapsule(py::handle object, CakeOperand &operand) {
  py::module_ helpers = py::module_::import("cake.runtime.interop");
  CakeTensor &tensor = operand.tensor;
  std::tie(tensor.deviceType, tensor.device) =
      helpers.attr("device_of")(object).cast<std::pair<int32_t, int32_t>>();
  // The launch refuses it for its device, before it looks further.
  if (!isOnGpu(tensor))
    return;
  if (!stream)
    stream = toPointer(helpers.attr("current_stream")(object, tensor.device)
                           .cast<uintptr_t>());
  // An unclaimed capsule releases its tensor when it dies.
  py::object capsule = capsules.emplace_back(helpers.attr("capsule_of")(
      object, reinterpret_cast<uintptr_t>(getStream())));
  const auto *versioned = open<VersionedTensor>(capsule);
  if (versioned && versioned->major == kMajorVersion) {
    tensor = versioned->tensor;
    if ((versioned->flags & (kReadOnlyFlag | kCopiedFlag)) != 0)
      operand.kind = CakeOperandReadOnlyTensor;
  } else if (const auto *legacy = open<LegacyTensor>(capsule)) {
    tensor = legacy->tensor;
  } else {
    py::set_error(PyExc_BufferError,
                  "`__dlpack__` gave no capsule of DLPack 1");
    throw py::error_already_set();
  }
}

bool Borrower::borrow(py::handle object, CakeOperand &operand) {
  operand.kind = CakeOperandTensor;
  if (borrowFromTable(object, operand))
    return true;
  if (!py::hasattr(object, "__dlpack__"))
    return false;
  borrowFromCapsule(object, operand);
  return true;
}

template <typename Managed>
static py::object lend(py::object owner, CakeTensor tensor,
                       std::vector<int64_t> shape,
                       std::vector<int64_t> strides) {
  auto *loan = new Loan<Managed>{
      {}, std::move(owner), std::move(shape), std::move(strides)};
  tensor.shape = loan->shape.data();
  tensor.strides = loan->strides.data();
  Managed &managed = loan->managed;
  if constexpr (std::is_same_v<Managed, VersionedTensor>) {
    managed.major = kMajorVersion;
    managed.minor = kMinorVersion;
  }
  managed.tensor = tensor;
  managed.context = loan;
  // A borrower may let go on any thread, even after Python has shut down.
  managed.release = [](Managed *self) {
    if (Py_IsInitialized() == 0)
      return;
    py::gil_scoped_acquire gil;
    delete static_cast<Loan<Managed> *>(self->context);
  };
  // A borrower that takes the tensor over renames the capsule.
  PyCapsule_Destructor releaseUnclaimed = [](PyObject *capsule) {
    if (auto *unclaimed = open<Managed>(capsule))
      unclaimed->release(unclaimed);
  };
  return py::capsule(&managed, Managed::kCapsule, releaseUnclaimed);
}

py::object python::exportTensor(py::object owner, uintptr_t address, int device,
                                uint8_t typeCode, uint8_t typeBits,
                                std::vector<int64_t> shape,
                                std::vector<int64_t> strides, bool versioned) {
  if (shape.size() != strides.size())
    raise(CakeStatusUsage, "a tensor needs one stride for each dimension");
  CakeTensor tensor = {};
  tensor.data = toPointer(address);
  tensor.deviceType = CakeDeviceCuda;
  tensor.device = device;
  tensor.rank = static_cast<int32_t>(shape.size());
  tensor.typeCode = typeCode;
  tensor.typeBits = typeBits;
  tensor.typeLanes = 1;
  return (versioned ? lend<VersionedTensor>
                    : lend<LegacyTensor>)(std::move(owner), tensor,
                                          std::move(shape), std::move(strides));
}
