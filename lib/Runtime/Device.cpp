//===- Device.cpp - Contexts and memory -----------------------------------===//

#include "Driver.h"

#include <cstring>

using namespace cake;
using namespace cake::runtime;

llvm::Error Gpu::enter(llvm::function_ref<llvm::Error()> work) {
  abi::Handle primary = context, current = nullptr;
  if (!primary) {
    // Threads that race here get the same context.
    CAKE_TRY(driver.check(driver.retainContext(&primary, handle),
                          "open GPU " + llvm::Twine(index)));
    context = primary;
  }
  if (driver.getContext(&current) == 0 && current == primary)
    return work();
  CAKE_TRY(driver.check(driver.pushContext(primary),
                        "switch to GPU " + llvm::Twine(index)));
  llvm::Error error = work();
  driver.popContext(&primary);
  return error;
}

llvm::Expected<MappedMemory> Gpu::allocateMapped(size_t bytes) {
  MappedMemory memory;
  CAKE_TRY(driver.check(
      driver.allocateHost(&memory.host, bytes, abi::kHostAllocDeviceMap),
      "allocate pinned host memory"));
  std::memset(memory.host, 0, bytes);
  CAKE_TRY(driver.check(driver.mapHost(&memory.device, memory.host, 0),
                        "map host memory"));
  return memory;
}

llvm::Error
Gpu::withStreamBuffer(abi::Handle stream, uint64_t bytes,
                      llvm::function_ref<llvm::Error(void *)> work) {
  int capturing = 0;
  unsigned long long id = 0;
  CAKE_TRY(
      driver.check(driver.isCapturing(stream, &capturing), "query the stream"));
  // A graph may be replayed on any stream, and after the buffer has moved.
  if (capturing != 0)
    return usageError("a launch that a graph captures needs a workspace of its "
                      "own, of {0} bytes",
                      bytes);
  CAKE_TRY(driver.check(driver.getStreamId(stream, &id), "query the stream"));
  std::lock_guard lock(buffersMutex);
  Buffer &buffer = buffers[id];
  if (buffer.bytes < bytes) {
    // In stream order, so that queued work keeps the old buffer.
    OutsideCapture outside(driver);
    if (abi::Address old = std::exchange(buffer, {}).address)
      CAKE_TRY(driver.check(driver.freeAsync(old, stream), "free a workspace"));
    abi::Address address = 0;
    CAKE_TRY(driver.check(driver.allocateAsync(&address, bytes, stream),
                          "allocate a workspace of " + llvm::Twine(bytes) +
                              " bytes"));
    buffer = {address, bytes};
  }
  return work(toPointer(buffer.address));
}

llvm::Expected<int> runtime::getDriverVersion() {
  llvm::Expected<Driver &> driver = Driver::get();
  CAKE_TRY(driver.takeError());
  return driver->version;
}

llvm::Expected<std::vector<DeviceInfo>> runtime::getDevices() {
  llvm::Expected<Driver &> driver = Driver::get();
  CAKE_TRY(driver.takeError());
  std::vector<DeviceInfo> devices;
  for (const Gpu &gpu : driver->gpus)
    devices.push_back(gpu.info);
  return devices;
}

static llvm::Error waitForContext(const Driver &driver) {
  return driver.check(driver.synchronize(), "wait for the GPU");
}

/// Does `work` in the context of each device that this process uses.
static llvm::Error
forActiveGpus(llvm::function_ref<llvm::Error(const Driver &)> work) {
  llvm::Expected<Driver &> driver = Driver::get();
  CAKE_TRY(driver.takeError());
  for (Gpu &gpu : driver->gpus) {
    unsigned flags = 0;
    int active = 0;
    CAKE_TRY(driver->check(driver->getContextState(gpu.handle, &flags, &active),
                           "query a GPU"));
    if (active != 0)
      CAKE_TRY(gpu.enter([&] { return work(*driver); }));
  }
  return llvm::Error::success();
}

llvm::Error runtime::synchronize() { return forActiveGpus(waitForContext); }

llvm::Error runtime::resetPersistingL2() {
  return forActiveGpus([](const Driver &driver) -> llvm::Error {
    CAKE_TRY(waitForContext(driver));
    return driver.check(driver.resetPersistingL2(), "reset the lines of L2");
  });
}

llvm::Expected<std::unique_ptr<Memory>> Memory::allocate(int device,
                                                         size_t bytes) {
  llvm::Expected<Driver &> driver = Driver::get();
  CAKE_TRY(driver.takeError());
  llvm::Expected<Gpu &> gpu = driver->getGpu(device);
  CAKE_TRY(gpu.takeError());
  std::unique_ptr<Memory> memory(new Memory(*gpu, bytes));
  if (bytes != 0)
    CAKE_TRY(gpu->enter([&] {
      return driver->check(driver->allocate(&memory->address, bytes),
                           "allocate " + llvm::Twine(bytes) + " bytes on GPU " +
                               llvm::Twine(gpu->index));
    }));
  return memory;
}

Memory::~Memory() {
  if (address == 0)
    return;
  // This fails only in a lost context, whose memory is gone anyway.
  llvm::consumeError(gpu.enter([&] {
    OutsideCapture outside(gpu.driver);
    return gpu.driver.check(gpu.driver.free(address), "free memory");
  }));
}

llvm::Error Memory::prepareCopy(size_t offset, size_t count) {
  if (offset > bytes || count > bytes - offset)
    return usageError("a copy of {0} bytes at offset {1} does not fit in an "
                      "allocation of {2} bytes",
                      count, offset, bytes);
  return waitForContext(gpu.driver);
}

llvm::Error Memory::upload(size_t offset, const void *source, size_t count) {
  const Driver &driver = gpu.driver;
  return gpu.enter([&]() -> llvm::Error {
    CAKE_TRY(prepareCopy(offset, count));
    if (count == 0)
      return llvm::Error::success();
    CAKE_TRY(
        driver.check(driver.upload(address + offset, source, count, nullptr),
                     "copy to the GPU"));
    return waitForContext(driver);
  });
}

llvm::Error Memory::download(size_t offset, void *destination, size_t count) {
  const Driver &driver = gpu.driver;
  return gpu.enter([&]() -> llvm::Error {
    CAKE_TRY(prepareCopy(offset, count));
    if (count == 0)
      return llvm::Error::success();
    return driver.check(driver.download(destination, address + offset, count),
                        "copy from the GPU");
  });
}
