// Loads NVIDIA's driver at run time, and the package's code onto each GPU.
//
// The declarations restate part of cuda.h, so that building needs no toolkit.
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef CAKE_EXPORT_DRIVER_H
#define CAKE_EXPORT_DRIVER_H

#include "call.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

#ifndef CAKE_DRIVER_LIBRARY
#define CAKE_DRIVER_LIBRARY "libcuda.so.1"
#endif
#ifndef CAKE_MAX_GPUS
#define CAKE_MAX_GPUS 64
#endif

enum {
  CAKE_CU_MULTIPROCESSORS = 16,
  CAKE_CU_MAJOR = 75,
  CAKE_CU_MINOR = 76,
  CAKE_CU_MAX_DYNAMIC_SHARED = 8,
  CAKE_CU_HOST_DEVICE_MAP = 2,
  CAKE_CU_CAPTURE_RELAXED = 2,
  CAKE_CU_L2_PROMOTION_128 = 2,
  CAKE_CU_COOPERATIVE = 2,
  CAKE_CU_CLUSTER = 4,
  CAKE_CU_PROGRAMMATIC_ORDER = 6,
};

typedef struct {
  _Alignas(128) uint64_t words[16];
} cake_map;

typedef struct {
  int id;
  _Alignas(8) unsigned value[16];
} cake_attribute;

typedef struct {
  unsigned grid[3], block[3], shared_bytes;
  void *stream;
  cake_attribute *attributes;
  unsigned attribute_count;
} cake_config;

// clang-format off
#define CAKE_DRIVER_FUNCTIONS(F)                                                  \
  F(cuInit, unsigned)                                                             \
  F(cuGetErrorString, int, const char **)                                         \
  F(cuDeviceGetCount, int *)                                                      \
  F(cuDeviceGet, int *, int)                                                      \
  F(cuDeviceGetAttribute, int *, int, int)                                        \
  F(cuDevicePrimaryCtxRetain, void **, int)                                       \
  F(cuCtxGetCurrent, void **)                                                     \
  F(cuCtxGetDevice, int *)                                                        \
  F(cuCtxPushCurrent_v2, void *)                                                  \
  F(cuCtxPopCurrent_v2, void **)                                                  \
  F(cuThreadExchangeStreamCaptureMode, int *)                                     \
  F(cuMemHostAlloc, void **, size_t, unsigned)                                    \
  F(cuMemHostGetDevicePointer_v2, uint64_t *, void *, unsigned)                   \
  F(cuMemsetD8Async, uint64_t, uint8_t, size_t, void *)                           \
  F(cuMemsetD16Async, uint64_t, uint16_t, size_t, void *)                         \
  F(cuMemsetD32Async, uint64_t, uint32_t, size_t, void *)                         \
  F(cuMemsetD2D8Async, uint64_t, size_t, uint8_t, size_t, size_t, void *)         \
  F(cuMemsetD2D16Async, uint64_t, size_t, uint16_t, size_t, size_t, void *)       \
  F(cuMemsetD2D32Async, uint64_t, size_t, uint32_t, size_t, size_t, void *)       \
  F(cuModuleLoadData, void **, const void *)                                      \
  F(cuModuleGetFunction, void **, void *, const char *)                           \
  F(cuFuncSetAttribute, void *, int, int)                                         \
  F(cuOccupancyMaxActiveBlocksPerMultiprocessor, int *, void *, int, size_t)      \
  F(cuOccupancyMaxActiveClusters, int *, void *, const cake_config *)             \
  F(cuLaunchKernelEx, const cake_config *, void *, void **, void **)              \
  F(cuTensorMapEncodeTiled, cake_map *, int, uint32_t, void *, const uint64_t *,  \
    const uint64_t *, const uint32_t *, const uint32_t *, int, int, int, int)
// clang-format on

static struct {
#define F(name, ...) int (*name)(__VA_ARGS__);
  CAKE_DRIVER_FUNCTIONS(F)
#undef F
} cake_driver;

typedef struct {
  const char *name;
  unsigned threads, shared_bytes, cluster[3];
  // All its CTAs are resident at once; it may overlap the kernel before it.
  bool cooperative, dependent;
} cake_kernel;

// The package on one GPU. Nothing changes once `ready` is set.
typedef struct cake_gpu {
  atomic_bool ready;
  void *context, *module;
  int multiprocessors;
  // Zeros, which the tensor map of an empty tensor covers.
  uint64_t zeros;
  void *functions[CAKE_KERNEL_COUNT];
  int64_t resident_ctas[CAKE_KERNEL_COUNT];
} cake_gpu;

// The generated source defines these.
static const cake_kernel cake_kernels[CAKE_KERNEL_COUNT];
static const void *cake_code(void);

// Embeds a cubin or PTX, which the assembler finds on the include path.
#define CAKE_EMBED(symbol, file)                                               \
  __asm__(".pushsection .rodata\n.balign 64\n.globl " #symbol                  \
          "\n.hidden " #symbol "\n" #symbol ":\n.incbin \"" file               \
          "\"\n.byte 0\n.popsection");                                         \
  extern const char symbol[] __attribute__((visibility("hidden")));            \
  static const void *cake_code(void) { return symbol; }

static cake_gpu cake_gpus[CAKE_MAX_GPUS];
static atomic_int cake_gpu_count;
static pthread_mutex_t cake_loading = PTHREAD_MUTEX_INITIALIZER;

// True if the driver's `result` is success.
static inline bool cake_succeeds(cake_call *call, int result,
                                 const char *action) {
  if (result == 0)
    return true;
  const char *text = NULL;
  cake_driver.cuGetErrorString(result, &text);
  cake_fail(call, CAKE_DRIVER_ERROR, "could not %s: %s (CUresult %d)", action,
            text ? text : "unknown error", result);
  return false;
}

#define CAKE_CU(call, action, name, ...)                                       \
  cake_succeeds(call, cake_driver.name(__VA_ARGS__), action)

static inline void cake_open_driver(cake_call *call) {
  void *library = dlopen(CAKE_DRIVER_LIBRARY, RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    cake_fail(call, CAKE_BAD_DEVICE,
              "needs NVIDIA's driver, but could not load it: %s", dlerror());
    return;
  }
#define F(name, ...)                                                           \
  if (!(*(void **)&cake_driver.name = dlsym(library, #name)))                  \
    cake_fail(call, CAKE_BAD_DEVICE,                                           \
              "needs a driver for CUDA 12 or later, but it has no `%s`",       \
              #name);
  CAKE_DRIVER_FUNCTIONS(F)
#undef F
  if (call->status)
    return;
  int count = 0, result = cake_driver.cuInit(0);
  if (result == 0)
    result = cake_driver.cuDeviceGetCount(&count);
  if (result != 0 || count == 0)
    cake_fail(call, CAKE_BAD_DEVICE,
              "needs a GPU, but NVIDIA's driver finds none (CUresult %d)",
              result);
  else
    cake_gpu_count = (int)cake_min(count, CAKE_MAX_GPUS);
}

static inline unsigned cake_cluster_size(const cake_kernel *kernel) {
  return kernel->cluster[0] * kernel->cluster[1] * kernel->cluster[2];
}

// `attributes` has room for the cluster's and one more.
static inline cake_config cake_configure(const cake_kernel *kernel,
                                         cake_attribute attributes[2]) {
  const unsigned *cluster = kernel->cluster;
  attributes[0] =
      (cake_attribute){CAKE_CU_CLUSTER, {cluster[0], cluster[1], cluster[2]}};
  return (cake_config){.grid = {cluster[0], cluster[1], cluster[2]},
                       .block = {kernel->threads, 1, 1},
                       .shared_bytes = kernel->shared_bytes,
                       .attributes = attributes,
                       .attribute_count = cake_cluster_size(kernel) > 1};
}

static inline void cake_load_kernel(cake_call *call, cake_gpu *gpu, int index) {
  const cake_kernel *kernel = &cake_kernels[index];
  void **function = &gpu->functions[index];
  if (!CAKE_CU(call, "find a kernel", cuModuleGetFunction, function,
               gpu->module, kernel->name) ||
      !CAKE_CU(call, "reserve shared memory", cuFuncSetAttribute, *function,
               CAKE_CU_MAX_DYNAMIC_SHARED, kernel->shared_bytes))
    return;
  cake_attribute attributes[2];
  cake_config config = cake_configure(kernel, attributes);
  int count = 0, size = cake_cluster_size(kernel);
  if (size > 1)
    CAKE_CU(call, "work out the occupancy", cuOccupancyMaxActiveClusters,
            &count, *function, &config);
  else
    CAKE_CU(call, "work out the occupancy",
            cuOccupancyMaxActiveBlocksPerMultiprocessor, &count, *function,
            kernel->threads, kernel->shared_bytes);
  if (count == 0)
    cake_fail(call, CAKE_BAD_DEVICE, "GPU %d has no room for one %s of `%s`",
              call->device, size > 1 ? "cluster" : "CTA", kernel->name);
  gpu->resident_ctas[index] =
      (int64_t)count * (size > 1 ? size : gpu->multiprocessors);
}

// What succeeds is kept, so that another attempt after a failure leaks nothing.
static inline void cake_load_code(cake_call *call, cake_gpu *gpu) {
  void *host;
  if (!gpu->module && !CAKE_CU(call, "load the code", cuModuleLoadData,
                               &gpu->module, cake_code()))
    gpu->module = NULL;
  if (!call->status && !gpu->zeros &&
      CAKE_CU(call, "allocate pinned memory", cuMemHostAlloc, &host, 16,
              CAKE_CU_HOST_DEVICE_MAP))
    CAKE_CU(call, "map host memory", cuMemHostGetDevicePointer_v2, &gpu->zeros,
            memset(host, 0, 16), 0);
  for (int index = 0; index < CAKE_KERNEL_COUNT && !call->status; ++index)
    cake_load_kernel(call, gpu, index);
}

static inline void cake_load_gpu(cake_call *call, cake_gpu *gpu) {
  const char *query = "query the GPU";
  int handle, major, minor;
  if (!CAKE_CU(call, query, cuDeviceGet, &handle, call->device) ||
      !CAKE_CU(call, query, cuDeviceGetAttribute, &major, CAKE_CU_MAJOR,
               handle) ||
      !CAKE_CU(call, query, cuDeviceGetAttribute, &minor, CAKE_CU_MINOR,
               handle) ||
      !CAKE_CU(call, query, cuDeviceGetAttribute, &gpu->multiprocessors,
               CAKE_CU_MULTIPROCESSORS, handle))
    return;
  if (10 * major + minor != CAKE_CAPABILITY) {
    cake_fail(call, CAKE_BAD_DEVICE,
              "the code is compiled for sm_%d, but GPU %d is sm_%d",
              CAKE_CAPABILITY, call->device, 10 * major + minor);
    return;
  }
  // In this mode a graph that is being captured does not forbid loading.
  int mode = CAKE_CU_CAPTURE_RELAXED;
  void *popped;
  cake_driver.cuThreadExchangeStreamCaptureMode(&mode);
  if ((gpu->context || CAKE_CU(call, "open the GPU", cuDevicePrimaryCtxRetain,
                               &gpu->context, handle)) &&
      CAKE_CU(call, "switch to the GPU", cuCtxPushCurrent_v2, gpu->context)) {
    cake_load_code(call, gpu);
    cake_driver.cuCtxPopCurrent_v2(&popped);
  }
  cake_driver.cuThreadExchangeStreamCaptureMode(&mode);
  gpu->ready = !call->status;
}

// Finds the call's GPU. Only the first call there locks or allocates.
static inline bool cake_load(cake_call *call) {
  if (!call->status && cake_gpu_count == 0) {
    pthread_mutex_lock(&cake_loading);
    if (cake_gpu_count == 0)
      cake_open_driver(call);
    pthread_mutex_unlock(&cake_loading);
  }
  if (call->status)
    return false;
  if (call->device == -1) {
    void *current = NULL;
    if (cake_driver.cuCtxGetCurrent(&current) != 0 || !current ||
        cake_driver.cuCtxGetDevice(&call->device) != 0)
      call->device = 0;
  }
  if (call->device < 0 || call->device >= cake_gpu_count) {
    cake_fail(call, CAKE_BAD_DEVICE,
              "needs GPU %d, but the driver finds only %d", call->device,
              (int)cake_gpu_count);
    return false;
  }
  cake_gpu *gpu = call->gpu = &cake_gpus[call->device];
  if (!gpu->ready) {
    pthread_mutex_lock(&cake_loading);
    if (!gpu->ready)
      cake_load_gpu(call, gpu);
    pthread_mutex_unlock(&cake_loading);
  }
  if (!call->status)
    call->multiprocessors = gpu->multiprocessors;
  return !call->status;
}

#endif
