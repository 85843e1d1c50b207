//===- Target.h - Limits and instruction sets of each architecture --------===//

#ifndef CAKE_TARGET_TARGET_H
#define CAKE_TARGET_TARGET_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <array>
#include <cstdint>

namespace cake {

// What every architecture has in common.
constexpr unsigned kWarpSize = 32;
constexpr unsigned kWarpgroupWarps = 4;
constexpr unsigned kMaxThreads = 1024;
constexpr unsigned kRegisterFile = 65536;
constexpr unsigned kMaxThreadRegisters = 255;
/// Registers are allocated to a thread in steps of this many.
constexpr unsigned kRegisterStep = 8;
/// The range of `setmaxnreg`.
constexpr unsigned kMinRegisterBudget = 24;
constexpr unsigned kMaxRegisterBudget = 256;
/// Hardware barriers of one CTA. The CTA-wide barrier is one of them.
constexpr unsigned kNamedBarriers = 16;
constexpr unsigned kMbarrierBytes = 8;
/// The limit of an mbarrier's arrival count and of its byte count.
constexpr unsigned kMaxMbarrierCount = (1U << 20) - 1;
/// Shared memory that the system keeps for each resident CTA.
constexpr unsigned kReservedSharedBytes = 1024;
constexpr std::array<int64_t, 3> kMaxGrid = {INT32_MAX, 65535, 65535};
/// The widest access of one thread.
constexpr unsigned kMaxAccessBytes = 16;
/// A swizzle permutes chunks of this many bytes, over this many rows.
constexpr unsigned kSwizzleChunkBytes = 16;
constexpr unsigned kSwizzleRows = 8;
constexpr unsigned kMaxTmaRank = 5;
constexpr unsigned kMaxTmaBox = 256;
/// Of a tensor's address and strides, and of a box's row.
constexpr unsigned kTmaGlobalAlignment = 16;
constexpr unsigned kTmaSharedAlignment = 128;
/// One `wgmma` multiplies 64 rows by 32 bytes of depth, into 8 to 256 columns.
constexpr unsigned kWgmmaRows = 64;
constexpr unsigned kWgmmaDepthBytes = 32;
constexpr unsigned kWgmmaColumnStep = 8;
constexpr unsigned kWgmmaMaxColumns = 256;
/// Tensor memory, in columns of 32 bits. An address is `lane << 16 | column`.
constexpr unsigned kTmemLanes = 128;
constexpr unsigned kTmemColumns = 512;
constexpr unsigned kMinTmemColumns = 32;
constexpr unsigned kTmemLaneShift = 16;
/// The most columns of one `tcgen05.ld` or `tcgen05.st`.
constexpr unsigned kMaxTmemRegisters = 128;

/// A group of instructions that only some architectures have.
enum class Feature : uint8_t {
  Clusters,
  Tma,
  Wgmma,
  Tcgen05,
  LaunchControl,
  Stmatrix,
  RegisterBudgets,
  DependentLaunch,
};

/// One row of the target table.
struct Target {
  llvm::StringLiteral name;
  /// The compute capability, as 10 * major + minor.
  unsigned capability;
  /// The PTX ISA version to emit, as 10 * major + minor.
  unsigned ptxVersion;
  /// The most that one CTA can ask for.
  unsigned sharedBytes;
  unsigned maxResidentThreads;
  unsigned maxResidentCtas;
  unsigned maxClusterSize;
  /// A set of `1 << Feature`.
  unsigned features;

  bool has(Feature feature) const {
    return (features >> static_cast<unsigned>(feature) & 1) != 0;
  }

  /// How many CTAs with these needs one multiprocessor holds at once.
  unsigned getOccupancy(unsigned threads, unsigned registers,
                        unsigned ctaSharedBytes) const;
};

llvm::ArrayRef<Target> getTargets();

/// Returns null for a name that is not in the table.
const Target *findTarget(llvm::StringRef name);

/// What to write on a target that lacks `feature`.
llvm::StringRef getAlternative(Feature feature);

/// Where a swizzle of `span` bytes (0, 32, 64 or 128) puts byte `address`.
constexpr uint32_t swizzleAddress(uint32_t address, uint32_t span) {
  return span == 0 ? address
                   : address ^ ((address >> 3) & (span - kSwizzleChunkBytes));
}

} // namespace cake

#endif // CAKE_TARGET_TARGET_H
