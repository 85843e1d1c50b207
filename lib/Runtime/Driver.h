//===- Driver.h - The CUDA driver, loaded at run time ---------------------===//

#ifndef CAKE_LIB_RUNTIME_DRIVER_H
#define CAKE_LIB_RUNTIME_DRIVER_H

#include "Abi.h"
#include "cake/Runtime/Device.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <atomic>
#include <deque>
#include <map>
#include <mutex>

/// Returns from the enclosing function if `expression` is an error.
#define CAKE_TRY(expression)                                                   \
  do {                                                                         \
    if (llvm::Error tried = (expression))                                      \
      return tried;                                                            \
  } while (false)

namespace cake::runtime {

template <typename... Ts>
llvm::Error usageError(const char *format, const Ts &...values) {
  return llvm::createStringError(llvm::formatv(format, values...).str());
}

template <typename... Ts>
llvm::Error deviceError(const char *format, const Ts &...values) {
  return llvm::make_error<DeviceError>(llvm::formatv(format, values...).str(),
                                       /*isFault=*/false);
}

namespace abi {
struct DriverFunctions {
#define CAKE_DRIVER(MEMBER, SYMBOL, ...) Result (*MEMBER)(__VA_ARGS__);
#include "Driver.def"
#undef CAKE_DRIVER
};
} // namespace abi

/// Host memory that kernels can reach, and that outlives a lost context.
struct MappedMemory {
  void *host = nullptr;
  abi::Address device = 0;
};

/// A cubin on a device.
struct Module {
  abi::Handle handle = nullptr;
  /// Where the watchdog reports, if there is one.
  MappedMemory watchdog;
};

class Driver;

/// One device. What it holds lasts as long as the process, since a graph that
/// captured a launch can be replayed at any later time.
class Gpu {
public:
  Gpu(Driver &driver, int index) : driver(driver), index(index) {}

  /// Runs `work` with the primary context current, and then restores the
  /// thread's own.
  llvm::Error enter(llvm::function_ref<llvm::Error()> work);

  // These need the context to be current.

  /// Loads each distinct cubin once.
  llvm::Expected<Module> loadModule(const std::string &cubin, bool watchdog);
  /// Zeroed memory, aligned to a page.
  llvm::Expected<MappedMemory> allocateMapped(size_t bytes);
  /// Runs `work` on a buffer of at least `bytes` that only work on `stream`
  /// uses. Calls do not interleave.
  llvm::Error withStreamBuffer(abi::Handle stream, uint64_t bytes,
                               llvm::function_ref<llvm::Error(void *)> work);

  Driver &driver;
  int index;
  int handle = 0;
  DeviceInfo info;

private:
  struct Buffer {
    abi::Address address = 0;
    uint64_t bytes = 0;
  };

  std::atomic<abi::Handle> context = nullptr;
  std::mutex modulesMutex, buffersMutex;
  std::map<std::string, Module> modules;
  /// By the stream's id: a handle can be reused while its work is pending.
  std::map<unsigned long long, Buffer> buffers;
};

class Driver : public abi::DriverFunctions {
public:
  /// The driver that the environment names, with at least one device.
  static llvm::Expected<Driver &> get();

  /// An `index` of -1 is the thread's current device, or else the first.
  llvm::Expected<Gpu &> getGpu(int index);

  /// `action` completes the words "could not".
  llvm::Error check(abi::Result result, const llvm::Twine &action) const {
    return result == 0 ? llvm::Error::success() : explain(result, action);
  }

  int version = 0;
  std::deque<Gpu> gpus;

private:
  llvm::Error open(const std::string &path);
  llvm::Error describe(Gpu &gpu) const;
  llvm::Error explain(abi::Result result, const llvm::Twine &action) const;
};

/// Lets this thread make calls that a capture in progress would forbid. They
/// must not touch the captured stream.
class OutsideCapture {
public:
  explicit OutsideCapture(const Driver &driver) : driver(driver) {
    driver.swapCaptureMode(&mode);
  }
  OutsideCapture(const OutsideCapture &) = delete;
  OutsideCapture &operator=(const OutsideCapture &) = delete;
  ~OutsideCapture() { driver.swapCaptureMode(&mode); }

private:
  const Driver &driver;
  int mode = abi::kCaptureModeRelaxed;
};

/// A device address in the form that plans and DLPack hold it.
inline void *toPointer(abi::Address address) {
  return reinterpret_cast<void *>(address); // NOLINT(performance-no-int-to-ptr)
}

} // namespace cake::runtime

#endif // CAKE_LIB_RUNTIME_DRIVER_H
