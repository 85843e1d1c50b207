//===- CheckMachine.cpp - The pass --cake-check-machine -------------------===//

#include "CheckPass.h"

#include "cake/Dialect/Hardware/Hardware.h"

using namespace mlir;
using namespace cake;

namespace {
struct CheckMachinePass : CheckPass<CheckMachinePass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CheckMachinePass)

  StringRef getArgument() const override { return "cake-check-machine"; }
  StringRef getDescription() const override {
    return "Run picked cases of derived kernels, and report hangs and races";
  }

  llvm::Error check(const analysis::CheckOptions &options,
                    analysis::Report &report) {
    if (getOperation().getOps<hw::KernelOp>().empty())
      return llvm::createStringError(
          "needs derived kernels; run --cake-derive first, or --cake-verify");
    return analysis::checkMachine(getOperation(), options, report);
  }
};
} // namespace

std::unique_ptr<Pass> cake::createCheckMachinePass() {
  return std::make_unique<CheckMachinePass>();
}
