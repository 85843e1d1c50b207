//===- Target.cpp - The target table --------------------------------------===//

#include "cake/Target/Target.h"

#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>

using namespace cake;

template <typename... Features>
static constexpr unsigned setOf(Features... features) {
  return (0U | ... | (1U << static_cast<unsigned>(features)));
}

/// The first is that of a plan that names none.
static constexpr Target kTargets[] = {
    {"sm_90a", /*capability=*/90, /*ptxVersion=*/87,
     /*sharedBytes=*/227 * 1024, /*maxResidentThreads=*/2048,
     /*maxResidentCtas=*/32, /*maxClusterSize=*/8,
     setOf(Feature::Clusters, Feature::Tma, Feature::Wgmma, Feature::Stmatrix,
           Feature::RegisterBudgets, Feature::DependentLaunch)},
    {"sm_80", /*capability=*/80, /*ptxVersion=*/87,
     /*sharedBytes=*/163 * 1024, /*maxResidentThreads=*/2048,
     /*maxResidentCtas=*/32, /*maxClusterSize=*/1, setOf()},
    {"sm_86", /*capability=*/86, /*ptxVersion=*/87,
     /*sharedBytes=*/99 * 1024, /*maxResidentThreads=*/1536,
     /*maxResidentCtas=*/16, /*maxClusterSize=*/1, setOf()},
    {"sm_89", /*capability=*/89, /*ptxVersion=*/87,
     /*sharedBytes=*/99 * 1024, /*maxResidentThreads=*/1536,
     /*maxResidentCtas=*/24, /*maxClusterSize=*/1, setOf()},
    {"sm_100a", /*capability=*/100, /*ptxVersion=*/87,
     /*sharedBytes=*/227 * 1024, /*maxResidentThreads=*/2048,
     /*maxResidentCtas=*/32, /*maxClusterSize=*/8,
     setOf(Feature::Clusters, Feature::Tma, Feature::Tcgen05,
           Feature::LaunchControl, Feature::Stmatrix, Feature::RegisterBudgets,
           Feature::DependentLaunch)},
    {"sm_120", /*capability=*/120, /*ptxVersion=*/87,
     /*sharedBytes=*/99 * 1024, /*maxResidentThreads=*/1536,
     /*maxResidentCtas=*/24, /*maxClusterSize=*/8,
     setOf(Feature::Clusters, Feature::Tma, Feature::Stmatrix,
           Feature::DependentLaunch)},
};

unsigned Target::getOccupancy(unsigned threads, unsigned registers,
                              unsigned ctaSharedBytes) const {
  // Each of the four schedulers has a quarter of the register file.
  unsigned warpRegisters =
      llvm::alignTo(std::max(registers, 1U), kRegisterStep) * kWarpSize;
  unsigned residentWarps = std::min(kRegisterFile / kWarpgroupWarps /
                                        warpRegisters * kWarpgroupWarps,
                                    maxResidentThreads / kWarpSize);
  return std::min({maxResidentCtas,
                   residentWarps / llvm::divideCeil(threads, kWarpSize),
                   (sharedBytes + kReservedSharedBytes) /
                       (ctaSharedBytes + kReservedSharedBytes)});
}

llvm::ArrayRef<Target> cake::getTargets() { return kTargets; }

const Target *cake::findTarget(llvm::StringRef name) {
  for (const Target &target : kTargets)
    if (target.name == name)
      return &target;
  return nullptr;
}

llvm::StringRef cake::getAlternative(Feature feature) {
  switch (feature) {
  case Feature::Clusters:
    return "use independent CTAs";
  case Feature::Tma:
    return "copy with `async_load`, or with loads and stores; neither needs a "
           "proxy fence";
  case Feature::Wgmma:
    return "multiply with `mma`, on operands from `ldmatrix`, or on sm_100a "
           "with `tmem_mma`";
  case Feature::Tcgen05:
    return "keep the accumulator in registers, with `wgmma` on sm_90a";
  case Feature::LaunchControl:
    return "take tiles from a counter, with `DynamicTiles`";
  case Feature::Stmatrix:
    return "use `store_fragment`";
  case Feature::RegisterBudgets:
    return "drop the roles' register budgets";
  case Feature::DependentLaunch:
    return "drop it: launches there do not overlap";
  }
  llvm_unreachable("unknown feature");
}
