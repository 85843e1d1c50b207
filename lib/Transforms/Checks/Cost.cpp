//===- Cost.cpp - The pass --cake-cost ------------------------------------===//

#include "CheckPass.h"

#include "cake/Analysis/Cost.h"
#include "cake/Dialect/Base/Diagnostics.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;
using namespace cake;

static llvm::Expected<cost::Calibration> readCalibration(StringRef path) {
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    return llvm::createStringError("cannot read the calibration " + path +
                                   ": " + file.getError().message());
  llvm::Expected<llvm::json::Value> json =
      llvm::json::parse((*file)->getBuffer());
  if (!json)
    return llvm::createStringError(
        "the calibration " + path +
        " is not JSON: " + toString(json.takeError()));
  return cost::parseCalibration(*json);
}

static void emitEstimate(ModuleOp module, const cost::Estimate &estimate) {
  Location loc = module.getBody()->back().getLoc();
  StringRef limit = getName(estimate.bottleneck);
  if (!estimate.uncalibrated.empty()) {
    emitRemark(loc) << llvm::formatv("`{0}` is not calibrated, as {1}; its "
                                     "roofline is {2:f2} us, limited "
                                     "by {3}",
                                     estimate.name, estimate.uncalibrated,
                                     estimate.timeUs, limit)
                           .str();
    return;
  }
  emitRemark(loc)
      << llvm::formatv(
             "`{0}` takes {1:f2} us, limited by {2}; its roofline is {3:f2} us",
             estimate.name, estimate.timeUs, limit,
             estimate.roofline.getTimeUs())
             .str();
  for (cost::Hint hint : estimate.hints) {
    hint.finding.message +=
        llvm::formatv(" (saves {0:P0})", hint.savedUs / estimate.timeUs).str();
    emitFinding(module.getContext(), hint.finding);
  }
}

namespace {
struct CostPass : PassWrapper<CostPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CostPass)

  CostPass() = default;
  CostPass(const CostPass &other) : PassWrapper(other) {}

  StringRef getArgument() const override { return "cake-cost"; }
  StringRef getDescription() const override {
    return "Estimate the time at one shape, and leave the input as it is";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    addDeriveDialects(registry);
  }

  /// Returns false if the module's own faults have been reported.
  llvm::Expected<bool> estimate() {
    cost::Options options;
    if (llvm::Error error = parseShape(shape).moveInto(options.shape))
      return error;
    if (!calibration.empty())
      if (llvm::Error error =
              readCalibration(calibration).moveInto(options.calibration))
        return error;
    OwningOpRef<ModuleOp> derived = deriveCopy(getOperation());
    if (!derived)
      return false;
    auto found = cost::estimate(getOperation(), *derived, options);
    if (!found)
      return found.takeError();
    if (*found)
      emitEstimate(getOperation(), **found);
    return found->has_value();
  }

  void runOnOperation() override {
    llvm::Expected<bool> estimated = estimate();
    if (!estimated) {
      emitError(getOperation().getLoc()) << toString(estimated.takeError());
      return signalPassFailure();
    }
    markAllAnalysesPreserved();
    if (!*estimated)
      signalPassFailure();
  }

  ListOption<std::string> shape{
      *this, "shape", llvm::cl::desc("Every size, such as M=128,N=256")};
  Option<std::string> calibration{
      *this, "calibration", llvm::cl::desc("A file from `cake calibrate`")};
};
} // namespace

std::unique_ptr<Pass> cake::createCostPass() {
  return std::make_unique<CostPass>();
}
