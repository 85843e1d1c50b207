//===- CheckBounds.cpp - The pass --cake-check-bounds ---------------------===//

#include "CheckPass.h"

using namespace mlir;
using namespace cake;

namespace {
struct CheckBoundsPass : CheckPass<CheckBoundsPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CheckBoundsPass)

  StringRef getArgument() const override { return "cake-check-bounds"; }
  StringRef getDescription() const override {
    return "Report indices that leave their extents or overflow, at any size";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    addDeriveDialects(registry);
  }

  llvm::Error check(const analysis::CheckOptions &options,
                    analysis::Report &report) {
    OwningOpRef<ModuleOp> derived = deriveCopy(getOperation());
    if (derived)
      return analysis::checkBounds(getOperation(), *derived, options, report);
    report.failed = true;
    return llvm::Error::success();
  }
};
} // namespace

std::unique_ptr<Pass> cake::createCheckBoundsPass() {
  return std::make_unique<CheckBoundsPass>();
}
