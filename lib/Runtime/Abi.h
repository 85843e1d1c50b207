//===- Abi.h - The parts of NVIDIA's binary interfaces that CAKE uses -----===//
//
// CAKE builds without a CUDA toolkit, so it declares these itself. Where the
// toolkit's headers exist, a test compares the two.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_LIB_RUNTIME_ABI_H
#define CAKE_LIB_RUNTIME_ABI_H

#include <cstddef>
#include <cstdint>

namespace cake::runtime::abi {

/// Zero is success, in the driver and in CUPTI.
using Result = int;
/// A context, a module, a function or a stream.
using Handle = void *;
using Address = uint64_t;

constexpr Result kNoDevice = 100;
/// What a kernel that faults, traps or runs too long leaves behind.
constexpr Result kFaults[] = {700, 702, 710, 714, 715, 716, 717, 718, 719};

// Attributes of a device.
constexpr int kClockRate = 13;
constexpr int kMultiprocessorCount = 16;
constexpr int kMemoryClockRate = 36;
constexpr int kMemoryBusWidth = 37;
constexpr int kL2Size = 38;
constexpr int kCapabilityMajor = 75;
constexpr int kCapabilityMinor = 76;

constexpr int kMaxDynamicSharedBytes = 8;
constexpr unsigned kHostAllocDeviceMap = 2;
constexpr unsigned kStreamNonBlocking = 1;
constexpr int kCaptureModeRelaxed = 2;

// Options of a tensor map.
constexpr int kMapU8 = 0, kMapU16 = 1, kMapI32 = 3, kMapI64 = 5, kMapF16 = 6,
              kMapF32 = 7, kMapBF16 = 9;
constexpr int kSwizzle32 = 1, kSwizzle64 = 2, kSwizzle128 = 3;
constexpr int kL2Promotion128 = 2;

struct alignas(128) TensorMap {
  uint64_t words[16];
};

// Attributes of a launch.
constexpr int kCooperative = 2, kClusterDimension = 4, kProgrammaticOrder = 6;

struct LaunchAttribute {
  int id;
  alignas(8) unsigned value[16];
};

struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned sharedBytes;
  Handle stream;
  LaunchAttribute *attributes;
  unsigned attributeCount;
};

constexpr unsigned kFlushForced = 1;

/// Where one kind of CUPTI record keeps its fields. Newer versions of a record
/// only add to its end.
struct RecordLayout {
  int kind;
  size_t stream, correlation, graph;
};

constexpr size_t kRecordStart = 16, kRecordEnd = 24, kKernelRecordName = 104;
constexpr RecordLayout kKernelRecord = {10, 48, 92, 156};
constexpr RecordLayout kCopyRecord = {1, 40, 44, 72};
constexpr RecordLayout kPeerCopyRecord = {22, 40, 60, 80};
constexpr RecordLayout kFillRecord = {2, 40, 44, 72};

} // namespace cake::runtime::abi

#endif // CAKE_LIB_RUNTIME_ABI_H
