//===- ConvertCakeToNVVM.cpp - Derived kernels as LLVM functions ----------===//

#include "Kernel.h"

#include "cake/Conversion/Passes.h"
#include "cake/Dialect/Base/Diagnostics.h"

using namespace mlir;
using namespace cake;
using namespace cake::nvvm;

namespace {

class ConvertCakeToNVVMPass
    : public PassWrapper<ConvertCakeToNVVMPass, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ConvertCakeToNVVMPass)

  explicit ConvertCakeToNVVMPass(const NVVMOptions &options) {
    watchdog = options.watchdog;
    milliseconds = options.watchdogMilliseconds;
    profile = options.profile.has_value();
    profileOptions = options.profile.value_or(ProfileOptions());
  }
  ConvertCakeToNVVMPass(const ConvertCakeToNVVMPass &other)
      : PassWrapper(other), profileOptions(other.profileOptions) {}

  StringRef getName() const override { return "ConvertCakeToNVVM"; }
  StringRef getArgument() const override { return "convert-cake-to-nvvm"; }
  StringRef getDescription() const override {
    return "Translate derived kernels to the LLVM and NVVM dialects";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<LLVM::LLVMDialect, NVVM::NVVMDialect>();
  }
  void runOnOperation() override {
    if (failed(convert(getOperation())))
      signalPassFailure();
  }

private:
  LogicalResult convert(ModuleOp module);

  Option<bool> watchdog{*this, "watchdog",
                        llvm::cl::desc("Bound every wait and every loop")};
  Option<unsigned> milliseconds{*this, "watchdog-ms",
                                llvm::cl::desc("The watchdog's time limit")};
  Option<bool> profile{*this, "profile",
                       llvm::cl::desc("Record the times of waits and work")};
  ProfileOptions profileOptions;
};

} // namespace

static void addGlobals(ModuleOp module, StringAttr target, bool watchdog) {
  auto b =
      ImplicitLocOpBuilder::atBlockBegin(module.getLoc(), module.getBody());
  auto add = [&](StringRef name, Type type, Attribute value, unsigned alignment,
                 NVVM::NVVMMemorySpace space) {
    LLVM::GlobalOp::create(b, type, /*isConstant=*/false,
                           LLVM::Linkage::External, name, value, alignment,
                           static_cast<unsigned>(space))
        ->setAttr(kTargetAttr, target);
  };
  add(kSharedSymbol, LLVM::LLVMArrayType::get(b.getI8Type(), 0), {},
      kSharedAlignment, NVVM::NVVMMemorySpace::Shared);
  if (!watchdog)
    return;
  add(kReportSymbol, b.getI64Type(), b.getI64IntegerAttr(0), sizeof(uint64_t),
      NVVM::NVVMMemorySpace::Global);
  add(kClaimSymbol, b.getI32Type(), b.getI32IntegerAttr(0), sizeof(uint32_t),
      NVVM::NVVMMemorySpace::Global);
}

static LogicalResult checkWatchdogFits(hw::KernelOp kernel,
                                       const plan::Kernel &plan) {
  unsigned limit = findTarget(plan.target)->sharedBytes;
  if (plan.sharedBytes <= limit)
    return success();
  return report(kernel.getLoc(), Rule::SmemOverflow)
         << "with the watchdog's counters, `" << plan.name << "` needs "
         << plan.sharedBytes << " bytes of shared memory, but " << plan.target
         << " has " << limit;
}

LogicalResult ConvertCakeToNVVMPass::convert(ModuleOp module) {
  auto kernels = llvm::to_vector(module.getOps<hw::KernelOp>());
  if (kernels.empty())
    return success();
  if (module->hasAttr(kKernelPlansAttr))
    return (report(kernels.front().getLoc(), Rule::InvalidIr)
            << "this kernel would replace the results of those that the "
               "module has already had lowered")
        .help("lower all kernels of a module at once");
  Lowerings lowerings;
  std::vector<plan::Kernel> plans;
  bool legal = true;
  for (hw::KernelOp kernel : kernels) {
    plans.push_back(kernel.parsePlan());
    legal &= succeeded(checkLegality(kernel, plans.back(), lowerings));
  }
  if (!legal)
    return failure();

  Builder b(module.getContext());
  WatchdogTable table{milliseconds, {}};
  ProfileTable layouts{profileOptions, {}};
  SmallVector<Attribute> kernelPlans, programPlans;
  for (auto [kernel, plan] : llvm::zip_equal(kernels, plans)) {
    convertKernel(kernel, plan, lowerings, watchdog ? &table : nullptr,
                  profile ? &layouts : nullptr)
        ->setAttr(kTargetAttr, b.getStringAttr(plan.target));
    if (watchdog && failed(checkWatchdogFits(kernel, plan)))
      return failure();
    kernelPlans.push_back(b.getStringAttr(plan::toJson(plan)));
    kernel.erase();
  }
  for (hw::ProgramOp program :
       llvm::make_early_inc_range(module.getOps<hw::ProgramOp>())) {
    if (profile) {
      plan::Program plan =
          llvm::cantFail(plan::parseProgram(program.getPlan()));
      passProfileRecords(plan, plans);
      program.setPlan(plan::toJson(plan));
    }
    programPlans.push_back(program.getPlanAttr());
    program.erase();
  }
  addGlobals(module, b.getStringAttr(plans.front().target), watchdog);
  module->setAttr(kKernelPlansAttr, b.getArrayAttr(kernelPlans));
  if (!programPlans.empty())
    module->setAttr(kProgramPlansAttr, b.getArrayAttr(programPlans));
  if (watchdog)
    module->setAttr(kWatchdogSitesAttr, b.getArrayAttr(table.sites));
  if (profile) {
    llvm::json::Value value = llvm::json::Object{
        {"version", 1}, {"kernels", std::move(layouts.layouts)}};
    module->setAttr(kProfileAttr,
                    b.getStringAttr(llvm::formatv("{0}", value).str()));
  }
  return success();
}

std::unique_ptr<Pass>
cake::createConvertCakeToNVVMPass(const NVVMOptions &options) {
  return std::make_unique<ConvertCakeToNVVMPass>(options);
}
