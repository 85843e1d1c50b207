//===- MockDriver.cpp - A CUDA driver and a CUPTI that need no GPU --------===//
//
// Device memory is host memory, and a launch calls back into the test. The mock
// refuses what the real driver would: work without a context, bad tensor maps,
// and unsafe calls during a capture.
//
//===----------------------------------------------------------------------===//

#include "../../../lib/Runtime/Abi.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

using namespace cake::runtime::abi;

// NOLINTBEGIN: the names and the addresses are the driver's.
constexpr Result kInvalidValue = 1, kOutOfMemory = 2, kInvalidContext = 201,
                 kNotFound = 500, kCaptureUnsupported = 900;

extern "C" {

/// What a test sets and reads. `conftest.py` has the same fields.
struct {
  int initResult = 0, devices = 2, major = 9, ctasPerMultiprocessor = 2;
  int fault = 0, capturing = 0, dropped = 0;
  int loads = 0, encodes = 0, allocations = 0, frees = 0, memsets = 0;
  int waits = 0, resets = 0;
  Address watchdog = 0;
  void (*onLaunch)(const char *, int, const LaunchConfig *, void **) = nullptr;
  size_t mostBytes = 1ULL << 33;
} mock;

static thread_local std::vector<Handle> contexts;
static thread_local int captureMode = 0;
static int active[2];

static Result working() {
  return contexts.empty() ? kInvalidContext : mock.fault;
}
static Result unsafeInCapture() {
  return mock.capturing && captureMode != kCaptureModeRelaxed
             ? kCaptureUnsupported
             : working();
}

// Activity records: each operation takes 1000 ns, after a gap of 500 ns.

static void (*request)(uint8_t **, size_t *, size_t *);
static void (*complete)(Handle, uint32_t, uint8_t *, size_t, size_t);
static std::vector<uint8_t> records;
static uint64_t enabled, now = 1;
static uint32_t calls;
constexpr size_t kRecordBytes = 256;

static void record(RecordLayout layout, const char *name = nullptr) {
  if (!(enabled >> layout.kind & 1))
    return;
  records.resize(records.size() + kRecordBytes);
  auto put = [](size_t offset, auto value) {
    std::memcpy(&*(records.end() - kRecordBytes) + offset, &value,
                sizeof value);
  };
  put(0, layout.kind);
  put(kRecordStart, now += 500);
  put(kRecordEnd, now += 1000);
  put(layout.correlation, ++calls);
  put(kKernelRecordName, name);
}

Result cuptiGetVersion(uint32_t *version) { return *version = 130001, 0; }
Result cuptiGetResultString(Result, const char **) { return kInvalidValue; }
Result cuptiActivityRegisterCallbacks(decltype(request) a,
                                      decltype(complete) b) {
  return request = a, complete = b, 0;
}
Result cuptiActivityRegisterTimestampCallback(uint64_t (*)()) { return 0; }
Result cuptiActivityEnable(int kind) { return enabled |= 1ULL << kind, 0; }
Result cuptiActivityDisable(int kind) { return enabled &= ~(1ULL << kind), 0; }
Result cuptiActivityFlushAll(uint32_t) {
  // The last comes first, in a buffer of its own.
  for (; !records.empty(); records.resize(records.size() - kRecordBytes)) {
    uint8_t *buffer;
    size_t bytes, limit;
    request(&buffer, &bytes, &limit);
    std::copy(records.end() - kRecordBytes, records.end(), buffer);
    complete(nullptr, 0, buffer, bytes, kRecordBytes);
  }
  return 0;
}
Result cuptiActivityGetNextRecord(uint8_t *buffer, size_t, uint8_t **next) {
  return *next ? kInvalidValue : (*next = buffer, 0);
}
Result cuptiActivityGetNumDroppedRecords(Handle, uint32_t, size_t *count) {
  return *count = mock.dropped, mock.dropped = 0;
}

// Devices, contexts and streams.

Result cuInit(unsigned) { return mock.initResult; }
Result cuDriverGetVersion(int *version) { return *version = 13010, 0; }
Result cuGetErrorName(Result result, const char **name) {
  return *name = result == kOutOfMemory ? "CUDA_ERROR_OUT_OF_MEMORY" : nullptr,
         0;
}
Result cuGetErrorString(Result result, const char **text) {
  return *text = result == kOutOfMemory ? "out of memory" : nullptr, 0;
}
Result cuDeviceGetCount(int *count) { return *count = mock.devices, 0; }
Result cuDeviceGet(int *device, int index) { return *device = index, 0; }
Result cuDeviceGetName(char *name, int, int) {
  return std::strcpy(name, "Mock GPU"), 0;
}
Result cuDeviceGetAttribute(int *value, int attribute, int) {
  *value = attribute == kCapabilityMajor       ? mock.major
           : attribute == kMultiprocessorCount ? 10
           : attribute == kL2Size              ? 1 << 20
                                               : 0;
  return 0;
}
Result cuDeviceTotalMem_v2(size_t *bytes, int) {
  return *bytes = 1ULL << 33, 0;
}
Result cuDevicePrimaryCtxRetain(Handle *context, int device) {
  return *context = &active[device], active[device] = 1, 0;
}
Result cuDevicePrimaryCtxGetState(int device, unsigned *, int *state) {
  return *state = active[device], 0;
}
Result cuCtxGetCurrent(Handle *context) {
  return *context = contexts.empty() ? nullptr : contexts.back(), 0;
}
Result cuCtxGetDevice(int *device) {
  return *device = static_cast<int *>(contexts.back()) - active, 0;
}
Result cuCtxPushCurrent_v2(Handle context) {
  return contexts.push_back(context), 0;
}
Result cuCtxPopCurrent_v2(Handle *) { return contexts.pop_back(), 0; }
Result cuCtxSynchronize() { return ++mock.waits, unsafeInCapture(); }
Result cuCtxResetPersistingL2Cache() { return ++mock.resets, working(); }
Result cuStreamCreate(Handle *stream, unsigned) {
  return *stream = &mock, working();
}
Result cuStreamDestroy_v2(Handle) { return working(); }
Result cuStreamSynchronize(Handle) { return ++mock.waits, unsafeInCapture(); }
Result cuStreamGetId(Handle stream, unsigned long long *id) {
  return *id = reinterpret_cast<uintptr_t>(stream), working();
}
Result cuStreamIsCapturing(Handle, int *status) {
  return *status = mock.capturing, working();
}
Result cuThreadExchangeStreamCaptureMode(int *mode) {
  return std::swap(*mode, captureMode), 0;
}

// Memory.

Result cuMemAlloc_v2(Address *address, size_t bytes) {
  if (bytes > mock.mostBytes)
    return kOutOfMemory;
  ++mock.allocations;
  *address = reinterpret_cast<Address>(
      std::aligned_alloc(256, (bytes + 255) & ~255ULL));
  return unsafeInCapture();
}
Result cuMemFree_v2(Address address) {
  return ++mock.frees, std::free(reinterpret_cast<void *>(address)),
         unsafeInCapture();
}
Result cuMemAllocAsync(Address *address, size_t bytes, Handle) {
  return cuMemAlloc_v2(address, bytes);
}
Result cuMemFreeAsync(Address address, Handle) { return cuMemFree_v2(address); }
Result cuMemHostAlloc(void **host, size_t, unsigned) {
  return *host = std::aligned_alloc(4096, 4096), unsafeInCapture();
}
Result cuMemHostGetDevicePointer_v2(Address *address, void *host, unsigned) {
  return *address = reinterpret_cast<Address>(host), working();
}
Result cuMemcpyHtoDAsync_v2(Address to, const void *from, size_t bytes,
                            Handle) {
  std::memcpy(reinterpret_cast<void *>(to), from, bytes);
  return record(kCopyRecord), working();
}
Result cuMemcpyDtoH_v2(void *to, Address from, size_t bytes) {
  std::memcpy(to, reinterpret_cast<void *>(from), bytes);
  return record(kCopyRecord), working();
}

#define MEMSETS(BITS)                                                          \
  Result cuMemsetD2D##BITS##Async(Address start, size_t pitch,                 \
                                  uint##BITS##_t word, size_t count,           \
                                  size_t rows, Handle) {                       \
    if (rows > 1 && pitch < count * sizeof word)                               \
      return kInvalidValue;                                                    \
    for (size_t row = 0; row < rows; ++row)                                    \
      std::fill_n(reinterpret_cast<uint##BITS##_t *>(start + row * pitch),     \
                  count, word);                                                \
    return ++mock.memsets, record(kFillRecord), working();                     \
  }                                                                            \
  Result cuMemsetD##BITS##Async(Address start, uint##BITS##_t word,            \
                                size_t count, Handle stream) {                 \
    return cuMemsetD2D##BITS##Async(start, 0, word, count, 1, stream);         \
  }
MEMSETS(8)
MEMSETS(16)
MEMSETS(32)

// Kernels.

struct Function {
  std::string name;
  unsigned sharedBytes = 48 * 1024;
};

Result cuModuleLoadData(Handle *module, const void *image) {
  return ++mock.loads, *module = const_cast<void *>(image), unsafeInCapture();
}
Result cuModuleGetFunction(Handle *function, Handle, const char *name) {
  *function = new Function{name};
  return std::strcmp(name, "absent") == 0 ? kNotFound : working();
}
Result cuModuleGetGlobal_v2(Address *address, size_t *, Handle, const char *) {
  return *address = reinterpret_cast<Address>(&mock.watchdog), working();
}
Result cuFuncSetAttribute(Function *function, int attribute, int value) {
  if (attribute == kMaxDynamicSharedBytes)
    function->sharedBytes = value;
  return working();
}
Result cuOccupancyMaxActiveBlocksPerMultiprocessor(int *count, Handle, int,
                                                   size_t) {
  return *count = mock.ctasPerMultiprocessor, working();
}
Result cuOccupancyMaxActiveClusters(int *count, Handle, const LaunchConfig *) {
  return *count = 4, working();
}
Result cuLaunchKernelEx(const LaunchConfig *config, Function *function,
                        void **parameters, void **) {
  if (Result result = working())
    return result;
  if (config->sharedBytes > function->sharedBytes ||
      std::count(config->grid, config->grid + 3, 0U))
    return kInvalidValue;
  int device;
  cuCtxGetDevice(&device);
  if (mock.onLaunch)
    mock.onLaunch(function->name.c_str(), device, config, parameters);
  return record(kKernelRecord, function->name.c_str()), 0;
}

/// The map holds the address, the type, the swizzle and the rank, then each
/// dimension's extent and box, and its stride.
Result cuTensorMapEncodeTiled(TensorMap *map, int type, uint32_t rank,
                              void *data, const uint64_t *extents,
                              const uint64_t *strides, const uint32_t *box,
                              const uint32_t *, int, int swizzle, int, int) {
  auto address = reinterpret_cast<uint64_t>(data);
  if (!data || address % 16 != 0 || reinterpret_cast<uintptr_t>(map) % 64 != 0)
    return kInvalidValue;
  *map = {{address, uint64_t(type), uint64_t(swizzle), rank}};
  for (unsigned i = 0; i < rank; ++i) {
    uint64_t stride = i == 0 ? 0 : strides[i - 1];
    if (extents[i] == 0 || stride % 16 != 0)
      return kInvalidValue;
    map->words[4 + 2 * i] = extents[i] << 16 | box[i];
    map->words[5 + 2 * i] = stride;
  }
  return ++mock.encodes, working();
}
}
// NOLINTEND
