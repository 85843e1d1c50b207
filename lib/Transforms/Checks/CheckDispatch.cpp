//===- CheckDispatch.cpp - The pass --cake-check-dispatch -----------------===//

#include "CheckPass.h"

using namespace mlir;
using namespace cake;

namespace {
struct CheckDispatchPass : CheckPass<CheckDispatchPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CheckDispatchPass)

  StringRef getArgument() const override { return "cake-check-dispatch"; }
  StringRef getDescription() const override {
    return "Report gaps, dead routes and weak guards of a dispatcher";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    addDeriveDialects(registry);
  }

  llvm::Error check(const analysis::CheckOptions &, analysis::Report &report) {
    OwningOpRef<ModuleOp> derived = deriveCopy(getOperation());
    if (derived)
      analysis::checkDispatch(getOperation(), *derived, report);
    report.failed = !derived;
    return llvm::Error::success();
  }
};
} // namespace

std::unique_ptr<Pass> cake::createCheckDispatchPass() {
  return std::make_unique<CheckDispatchPass>();
}
