//===- Device.h - GPUs and their memory -----------------------------------===//
//
// The driver is loaded at first use, from $CAKE_CUDA_DRIVER if that is set.
// Work runs in each device's primary context, which frameworks use too. Any
// thread may call anything here.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_RUNTIME_DEVICE_H
#define CAKE_RUNTIME_DEVICE_H

#include "llvm/Support/Error.h"

#include <memory>
#include <string>
#include <vector>

namespace cake::runtime {

class Gpu;

/// The driver or the device is to blame. Any other error of the runtime blames
/// the caller's input.
class DeviceError : public llvm::ErrorInfo<DeviceError> {
public:
  static char ID; // NOLINT(readability-identifier-naming): LLVM fixes the name.

  DeviceError(std::string text, bool isFault)
      : text(std::move(text)), isFault(isFault) {}
  void log(llvm::raw_ostream &stream) const override { stream << text; }
  std::error_code convertToErrorCode() const override {
    return llvm::inconvertibleErrorCode();
  }

  std::string text;
  /// Whether a kernel faulted or trapped.
  bool isFault;
};

struct DeviceInfo {
  std::string name;
  /// The compute capability, as 10 * major + minor.
  int capability = 0;
  int multiprocessors = 0;
  int clockKhz = 0;
  int l2Bytes = 0;
  size_t memoryBytes = 0;
  int memoryClockKhz = 0;
  int memoryBusBits = 0;
};

/// The newest CUDA that the driver supports, as 1000 * major + 10 * minor.
llvm::Expected<int> getDriverVersion();

/// There is at least one.
llvm::Expected<std::vector<DeviceInfo>> getDevices();

/// Waits for all work on every device that this process uses.
llvm::Error synchronize();

/// Waits likewise, then makes the lines of L2 that `evict_last` marked ordinary
/// again. Until then, no amount of other traffic pushes them out.
llvm::Error resetPersistingL2();

/// An allocation on a device. Copies wait for the device's earlier work, and
/// are complete when they return.
class Memory {
public:
  static llvm::Expected<std::unique_ptr<Memory>> allocate(int device,
                                                          size_t bytes);
  Memory(const Memory &) = delete;
  Memory &operator=(const Memory &) = delete;
  ~Memory();

  uint64_t getAddress() const { return address; }
  llvm::Error upload(size_t offset, const void *source, size_t count);
  llvm::Error download(size_t offset, void *destination, size_t count);

private:
  Memory(Gpu &gpu, size_t bytes) : gpu(gpu), bytes(bytes) {}
  llvm::Error prepareCopy(size_t offset, size_t count);

  Gpu &gpu;
  size_t bytes;
  uint64_t address = 0;
};

} // namespace cake::runtime

#endif // CAKE_RUNTIME_DEVICE_H
