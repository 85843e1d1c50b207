//===- Driver.cpp - The CUDA driver, loaded at run time -------------------===//

#include "Driver.h"

#include "llvm/ADT/STLExtras.h"

#include <dlfcn.h>

using namespace cake::runtime;

char DeviceError::ID = 0;

llvm::Expected<Driver &> Driver::get() {
  static std::mutex mutex;
  // Never destroyed: threads and finalisers may call in during exit.
  static auto &drivers = *new std::map<std::string, std::unique_ptr<Driver>>;
  const char *chosen = std::getenv("CAKE_CUDA_DRIVER");
  std::string path = chosen && *chosen ? chosen : "libcuda.so.1";
  std::lock_guard lock(mutex);
  std::unique_ptr<Driver> &slot = drivers[path];
  if (!slot) {
    auto driver = std::make_unique<Driver>();
    CAKE_TRY(driver->open(path));
    slot = std::move(driver);
  }
  return *slot;
}

llvm::Error Driver::open(const std::string &path) {
  void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return deviceError("needs NVIDIA's driver, but could not load it: {0}",
                       dlerror());
#define CAKE_DRIVER(MEMBER, SYMBOL, ...)                                       \
  (MEMBER) = reinterpret_cast<decltype(MEMBER)>(dlsym(library, #SYMBOL));      \
  if (!(MEMBER))                                                               \
    return deviceError("needs a driver for CUDA 12 or later, but {0} has no "  \
                       "`" #SYMBOL "`",                                        \
                       path);
#include "Driver.def"
#undef CAKE_DRIVER
  int count = 0;
  if (abi::Result result = init(0); result != abi::kNoDevice) {
    CAKE_TRY(check(result, "start NVIDIA's driver"));
    CAKE_TRY(check(countDevices(&count), "count the GPUs"));
  }
  if (count == 0)
    return deviceError("needs a GPU, but NVIDIA's driver finds none");
  CAKE_TRY(check(getVersion(&version), "read the driver's version"));
  for (int index = 0; index < count; ++index)
    CAKE_TRY(describe(gpus.emplace_back(*this, index)));
  return llvm::Error::success();
}

llvm::Error Driver::describe(Gpu &gpu) const {
  const char *action = "query a GPU";
  DeviceInfo &info = gpu.info;
  char name[256] = {};
  CAKE_TRY(check(getDevice(&gpu.handle, gpu.index), action));
  CAKE_TRY(check(getDeviceName(name, sizeof(name) - 1, gpu.handle), action));
  CAKE_TRY(check(getTotalMemory(&info.memoryBytes, gpu.handle), action));
  int major = 0, minor = 0;
  for (auto [field, attribute] :
       {std::pair{&major, abi::kCapabilityMajor},
        {&minor, abi::kCapabilityMinor},
        {&info.multiprocessors, abi::kMultiprocessorCount},
        {&info.clockKhz, abi::kClockRate},
        {&info.l2Bytes, abi::kL2Size},
        {&info.memoryClockKhz, abi::kMemoryClockRate},
        {&info.memoryBusBits, abi::kMemoryBusWidth}})
    CAKE_TRY(check(getAttribute(field, attribute, gpu.handle), action));
  info.name = name;
  info.capability = 10 * major + minor;
  return llvm::Error::success();
}

llvm::Expected<Gpu &> Driver::getGpu(int index) {
  if (index == -1) {
    abi::Handle current = nullptr;
    int handle = 0;
    if (getContext(&current) == 0 && current && getContextDevice(&handle) == 0)
      for (Gpu &gpu : gpus)
        if (gpu.handle == handle)
          return gpu;
    return gpus.front();
  }
  if (static_cast<size_t>(index) >= gpus.size())
    return deviceError("needs GPU {0}, but the driver finds only {1}", index,
                       gpus.size());
  return gpus[index];
}

llvm::Error Driver::explain(abi::Result result,
                            const llvm::Twine &action) const {
  const char *name = nullptr, *text = nullptr;
  getErrorName(result, &name);
  getErrorString(result, &text);
  std::string cause = name && text ? llvm::formatv("{0} ({1})", text, name)
                                   : "error " + std::to_string(result);
  bool isFault = llvm::is_contained(abi::kFaults, result);
  return llvm::make_error<DeviceError>(
      isFault ? "a kernel faulted on the GPU: " + cause
              : ("could not " + action + ": " + cause).str(),
      isFault);
}
