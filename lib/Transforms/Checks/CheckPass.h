//===- CheckPass.h - What the passes that check have in common ------------===//

#ifndef CAKE_LIB_TRANSFORMS_CHECKS_CHECKPASS_H
#define CAKE_LIB_TRANSFORMS_CHECKS_CHECKPASS_H

#include "cake/Transforms/Checks.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace cake {

/// Reads entries such as `M=128`.
llvm::Expected<analysis::Shape> parseShape(llvm::ArrayRef<std::string> entries);

/// Emits the findings, each with its shape in its text.
void emitReport(mlir::MLIRContext *context, const analysis::Report &report);

/// Adds what `deriveCopy` needs.
void addDeriveDialects(mlir::DialectRegistry &registry);

/// A pass that emits what `Derived::check(options, report)` reports.
template <typename Derived>
class CheckPass
    : public mlir::PassWrapper<Derived, mlir::OperationPass<mlir::ModuleOp>> {
public:
  CheckPass() = default;
  CheckPass(const CheckPass &other) : CheckPass::PassWrapper(other) {}

  void runOnOperation() override {
    analysis::Report report;
    llvm::Expected<analysis::Shape> sizes = parseShape(shape);
    llvm::Error error =
        sizes ? static_cast<Derived *>(this)->check({*sizes, budget}, report)
              : sizes.takeError();
    if (error) {
      mlir::emitError(this->getOperation().getLoc())
          << llvm::toString(std::move(error));
      return this->signalPassFailure();
    }
    emitReport(&this->getContext(), report);
    this->markAllAnalysesPreserved();
    if (report.getVerdict() == analysis::Verdict::Fail)
      this->signalPassFailure();
  }

private:
  mlir::Pass::ListOption<std::string> shape{
      *this, "shape", llvm::cl::desc("The sizes to fix, such as M=128,N=256")};
  mlir::Pass::Option<uint64_t> budget{
      *this, "budget",
      llvm::cl::desc("The most warp instructions that one case may run"),
      llvm::cl::init(analysis::CheckOptions().budget)};
};

} // namespace cake

#endif // CAKE_LIB_TRANSFORMS_CHECKS_CHECKPASS_H
