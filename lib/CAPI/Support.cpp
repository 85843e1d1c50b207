//===- Support.cpp - Strings and the version of the C API -----------------===//

#include "Support.h"

#include "llvm/Config/llvm-config.h"
#include "llvm/Support/MemAlloc.h"

#include <algorithm>
#include <dlfcn.h>
#include <string>
#include <sys/stat.h>

CakeString cakeStringCreate(const char *data, size_t size) {
  auto *copy = static_cast<char *>(llvm::safe_malloc(size + 1));
  std::copy_n(data, size, copy);
  copy[size] = '\0';
  return {copy, size};
}

void cakeStringDestroy(CakeString string) { std::free(string.data); }

unsigned cakeApiVersionMajor(void) { return CAKE_API_VERSION_MAJOR; }

unsigned cakeApiVersionMinor(void) { return CAKE_API_VERSION_MINOR; }

const char *cakeVersion(void) { return CAKE_VERSION; }

const char *cakeLlvmVersion(void) { return LLVM_VERSION_STRING; }

/// The size and the time of the file that holds this code.
static std::string describeOwnFile() {
  Dl_info info;
  struct stat file;
  if (dladdr(reinterpret_cast<void *>(&describeOwnFile), &info) == 0 ||
      stat(info.dli_fname, &file) != 0)
    return "";
  return std::to_string(file.st_size) + "-" +
         std::to_string(file.st_mtim.tv_sec) + "." +
         std::to_string(file.st_mtim.tv_nsec);
}

// Taken when the library loads: a rebuild may replace the file later.
static const std::string kBuildId = describeOwnFile();

const char *cakeBuildId(void) { return kBuildId.c_str(); }
