//===- CheckAbi.cpp - The runtime's declarations against NVIDIA's ---------===//

#include "../../../lib/Runtime/Abi.h"

// Linters read this file without the toolkit.
#ifdef CAKE_HAS_TOOLKIT
#include <cuda.h>
#include <cupti.h>
#include <type_traits>

using namespace cake::runtime::abi;

template <typename... A, typename... B>
constexpr bool agree(Result (*)(A...), CUresult (*)(B...)) {
  return ((sizeof(A) == sizeof(B) &&
           std::is_pointer_v<A> == std::is_pointer_v<B>) &&
          ...);
}

#define CAKE_DRIVER(MEMBER, SYMBOL, ...)                                       \
  static_assert(agree(static_cast<Result (*)(__VA_ARGS__)>(nullptr), SYMBOL));
#include "../../../lib/Runtime/Driver.def"

#define SAME(OURS, THEIRS) static_assert((OURS) == (THEIRS))
SAME(kNoDevice, CUDA_ERROR_NO_DEVICE);
SAME(kFaults[0], CUDA_ERROR_ILLEGAL_ADDRESS);
SAME(kFaults[8], CUDA_ERROR_LAUNCH_FAILED);
SAME(kClockRate, CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
SAME(kMultiprocessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
SAME(kMemoryClockRate, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
SAME(kMemoryBusWidth, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
SAME(kL2Size, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
SAME(kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
SAME(kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
SAME(kMaxDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
SAME(kHostAllocDeviceMap, CU_MEMHOSTALLOC_DEVICEMAP);
SAME(kStreamNonBlocking, CU_STREAM_NON_BLOCKING);
SAME(kCaptureModeRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED);

SAME(kMapU8, CU_TENSOR_MAP_DATA_TYPE_UINT8);
SAME(kMapU16, CU_TENSOR_MAP_DATA_TYPE_UINT16);
SAME(kMapI32, CU_TENSOR_MAP_DATA_TYPE_INT32);
SAME(kMapI64, CU_TENSOR_MAP_DATA_TYPE_INT64);
SAME(kMapF16, CU_TENSOR_MAP_DATA_TYPE_FLOAT16);
SAME(kMapF32, CU_TENSOR_MAP_DATA_TYPE_FLOAT32);
SAME(kMapBF16, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16);
SAME(kSwizzle32, CU_TENSOR_MAP_SWIZZLE_32B);
SAME(kSwizzle64, CU_TENSOR_MAP_SWIZZLE_64B);
SAME(kSwizzle128, CU_TENSOR_MAP_SWIZZLE_128B);
SAME(kL2Promotion128, CU_TENSOR_MAP_L2_PROMOTION_L2_128B);
SAME(sizeof(TensorMap), sizeof(CUtensorMap));
SAME(alignof(TensorMap) % alignof(CUtensorMap), 0);

SAME(kCooperative, CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
SAME(kProgrammaticOrder, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
SAME(kClusterDimension, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
SAME(sizeof(LaunchAttribute), sizeof(CUlaunchAttribute));
SAME(offsetof(LaunchAttribute, value), offsetof(CUlaunchAttribute, value));
SAME(sizeof(LaunchConfig), sizeof(CUlaunchConfig));
SAME(offsetof(LaunchConfig, sharedBytes),
     offsetof(CUlaunchConfig, sharedMemBytes));
SAME(offsetof(LaunchConfig, stream), offsetof(CUlaunchConfig, hStream));
SAME(offsetof(LaunchConfig, attributes), offsetof(CUlaunchConfig, attrs));

template <typename Record>
constexpr bool describes(RecordLayout layout, int kind) {
  return layout.kind == kind && kRecordStart == offsetof(Record, start) &&
         kRecordEnd == offsetof(Record, end) &&
         layout.stream == offsetof(Record, streamId) &&
         layout.correlation == offsetof(Record, correlationId) &&
         layout.graph == offsetof(Record, graphId);
}

#if CUDA_VERSION >= 13000
using KernelRecord = CUpti_ActivityKernel10;
#else
using KernelRecord = CUpti_ActivityKernel9;
#endif
static_assert(describes<KernelRecord>(kKernelRecord,
                                      CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
static_assert(describes<CUpti_ActivityMemcpy6>(kCopyRecord,
                                               CUPTI_ACTIVITY_KIND_MEMCPY));
static_assert(describes<CUpti_ActivityMemcpyPtoP4>(
    kPeerCopyRecord, CUPTI_ACTIVITY_KIND_MEMCPY2));
static_assert(describes<CUpti_ActivityMemset4>(kFillRecord,
                                               CUPTI_ACTIVITY_KIND_MEMSET));
SAME(kKernelRecordName, offsetof(KernelRecord, name));
SAME(kFlushForced, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
#endif
