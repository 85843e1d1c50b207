//===- DLPack.h - Tensors to and from other libraries ---------------------===//

#ifndef CAKE_PYTHON_DLPACK_H
#define CAKE_PYTHON_DLPACK_H

#include "Bindings.h"
#include "cake-c/Runtime.h"

#include <optional>
#include <vector>

namespace cake::python {

/// Borrows the tensors of one launch, for as long as it lives.
class Borrower {
public:
  /// Without a `stream`, the first tensor's framework is asked for its own.
  explicit Borrower(std::optional<void *> stream) : stream(stream) {}

  /// Returns false if `object` is not a tensor, and throws what its library
  /// raises.
  bool borrow(py::handle object, CakeOperand &operand);

  void *getStream() const { return stream.value_or(nullptr); }

private:
  bool borrowFromTable(py::handle object, CakeOperand &operand);
  void borrowFromCapsule(py::handle object, CakeOperand &operand);

  std::optional<void *> stream;
  std::vector<py::object> capsules;
};

/// A DLPack capsule for memory on GPU `device` that `owner` keeps alive.
py::object exportTensor(py::object owner, uintptr_t address, int device,
                        uint8_t typeCode, uint8_t typeBits,
                        std::vector<int64_t> shape,
                        std::vector<int64_t> strides, bool versioned);

inline void *toPointer(uintptr_t address) {
  return reinterpret_cast<void *>(address); // NOLINT(performance-no-int-to-ptr)
}

} // namespace cake::python

#endif // CAKE_PYTHON_DLPACK_H
