//===- Module.cpp - Loading cubins ----------------------------------------===//

#include "Driver.h"

#include <cstring>
#include <elf.h>

using namespace cake::runtime;

constexpr size_t kWatchdogBytes = 64;

/// The driver is given no size, and reads wherever the tables point.
static bool isWholeElf(const std::string &cubin) {
  auto holds = [&](uint64_t offset, uint64_t bytes) {
    return offset <= cubin.size() && bytes <= cubin.size() - offset;
  };
  Elf64_Ehdr header;
  if (!holds(0, sizeof(header)) || cubin.compare(0, SELFMAG, ELFMAG) != 0)
    return false;
  std::memcpy(&header, cubin.data(), sizeof(header));
  return holds(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)) &&
         holds(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
}

/// Points the module's `cake_watchdog` at `report`. The copy has a stream of
/// its own, since the caller's may be under capture.
static llvm::Error armWatchdog(const Driver &driver, abi::Handle module,
                               abi::Address report) {
  const char *action = "set up the watchdog";
  abi::Address global = 0;
  size_t bytes = 0;
  abi::Handle stream = nullptr;
  CAKE_TRY(driver.check(
      driver.getGlobal(&global, &bytes, module, "cake_watchdog"), action));
  CAKE_TRY(driver.check(driver.createStream(&stream, abi::kStreamNonBlocking),
                        action));
  abi::Result result = driver.upload(global, &report, sizeof(report), stream);
  if (result == 0)
    result = driver.waitForStream(stream);
  driver.destroyStream(stream);
  return driver.check(result, action);
}

llvm::Expected<Module> Gpu::loadModule(const std::string &cubin,
                                       bool watchdog) {
  if (!isWholeElf(cubin))
    return usageError("needs a cubin, but its {0} bytes are not a whole ELF "
                      "file",
                      cubin.size());
  std::lock_guard lock(modulesMutex);
  // The driver may read the image again when it first runs a kernel.
  auto entry = modules.try_emplace(cubin).first;
  Module &module = entry->second;
  if (!module.handle) {
    abi::Handle loaded = nullptr;
    CAKE_TRY(driver.check(driver.loadModule(&loaded, entry->first.data()),
                          "load the cubin with a driver for CUDA " +
                              llvm::Twine(driver.version / 1000) + "." +
                              llvm::Twine(driver.version % 1000 / 10)));
    module.handle = loaded;
  }
  if (watchdog && !module.watchdog.host) {
    llvm::Expected<MappedMemory> report = allocateMapped(kWatchdogBytes);
    CAKE_TRY(report.takeError());
    CAKE_TRY(armWatchdog(driver, module.handle, report->device));
    module.watchdog = *report;
  }
  return module;
}
