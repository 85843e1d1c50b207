//===- Pipelines.cpp - From authored kernels to NVVM and PTX --------------===//

#include "cake/Conversion/Passes.h"

#include "cake/Transforms/Checks.h"
#include "cake/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;
using namespace cake;

void cake::buildLowerToNVVMPipeline(OpPassManager &passes,
                                    const NVVMOptions &options) {
  passes.addPass(createVerifyPass());
  buildDerivePipeline(passes);
  passes.addPass(createConvertCakeToNVVMPass(options));
}

void cake::buildLowerToPTXPipeline(OpPassManager &passes,
                                   const NVVMOptions &nvvm,
                                   const PTXOptions &ptx) {
  buildLowerToNVVMPipeline(passes, nvvm);
  passes.addPass(createConvertNVVMToPTXPass(ptx));
}

namespace {

template <typename Flags> struct BuildFlags : PassPipelineOptions<Flags> {
  detail::PassOptions::Option<bool> watchdog{
      *this, "watchdog", llvm::cl::desc("Bound every wait and every loop")};
  detail::PassOptions::Option<unsigned> milliseconds{
      *this, "watchdog-ms", llvm::cl::desc("The watchdog's time limit"),
      llvm::cl::init(NVVMOptions().watchdogMilliseconds)};
  detail::PassOptions::Option<bool> profile{
      *this, "profile", llvm::cl::desc("Record the times of waits and work")};

  NVVMOptions getNVVMOptions() const {
    NVVMOptions options{watchdog, milliseconds, std::nullopt};
    if (profile)
      options.profile.emplace();
    return options;
  }
};

struct NVVMFlags : BuildFlags<NVVMFlags> {};

struct PTXFlags : BuildFlags<PTXFlags> {
  Option<bool> lineInfo{*this, "line-info",
                        llvm::cl::desc("Add .loc directives")};
  Option<std::string> file{
      *this, "file", llvm::cl::desc("Write the PTX here too; - is stdout")};
};

} // namespace

void cake::registerConversionPasses() {
  registerPass([] { return createConvertCakeToNVVMPass(); });
  registerPass([] { return createConvertNVVMToPTXPass(); });
  PassPipelineRegistration<NVVMFlags>(
      "cake-lower-to-nvvm", "Derive and check kernels, and lower them to NVVM",
      [](OpPassManager &passes, const NVVMFlags &flags) {
        buildLowerToNVVMPipeline(passes, flags.getNVVMOptions());
      });
  PassPipelineRegistration<PTXFlags>(
      "cake-lower-to-ptx", "Derive and check kernels, and lower them to PTX",
      [](OpPassManager &passes, const PTXFlags &flags) {
        buildLowerToPTXPipeline(passes, flags.getNVVMOptions(),
                                {flags.lineInfo, /*llvmIr=*/false, flags.file});
      });
}
