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

static constexpr Target kTargets[] = {
    {"sm_90a", /*capability=*/90, /*ptxVersion=*/87,
     /*sharedBytes=*/227 * 1024, /*maxResidentThreads=*/2048,
     /*maxResidentCtas=*/32, /*maxClusterSize=*/8,
     setOf(Feature::Clusters, Feature::Tma, Feature::Wgmma, Feature::Stmatrix,
           Feature::RegisterBudgets)},
};

unsigned Target::getOccupancy(unsigned threads, unsigned registers,
                              unsigned ctaSharedBytes) const {
  // Each of the four schedulers has a quarter of the register file.
  unsigned warpRegisters =
      llvm::alignTo(std::max(registers, 1U), kRegisterStep) * kWarpSize;
  unsigned residentWarps =
      std::min(kRegisterFile / kWarpgroupWarps / warpRegisters * kWarpgroupWarps,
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
    return "copy with loads and stores";
  case Feature::Wgmma:
    return "multiply with per-thread arithmetic";
  case Feature::Stmatrix:
    return "use `store_fragment`";
  case Feature::RegisterBudgets:
    return "drop the roles' register budgets";
  }
  llvm_unreachable("unknown feature");
}
