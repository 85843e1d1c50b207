//===- CheckMachine.cpp - Running each kernel's cases ---------------------===//

#include "cake/Analysis/Check.h"
#include "cake/Machine/Decode.h"

using namespace mlir;
using namespace cake;

llvm::Error analysis::checkMachine(ModuleOp derived,
                                   const CheckOptions &options,
                                   Report &report) {
  for (hw::KernelOp op : derived.getOps<hw::KernelOp>()) {
    std::shared_ptr<const machine::Code> code = machine::decode(op);
    if (!code)
      continue;
    const plan::Kernel &kernel = machine::getKernel(*code);
    machine::Options run;
    run.budget = options.budget;
    SmallVector<int64_t> sizes;
    for (const plan::Size &size : kernel.signature.sizes) {
      sizes.push_back(llvm::alignTo(size.min, size.multipleOf));
      for (const auto &[name, value] : options.shape)
        if (name == size.name)
          sizes.back() = value;
    }
    auto resident = [&](const plan::Kernel &launched) {
      return machine::getResidentCtas(launched, run.multiprocessors);
    };
    plan::Device device{run.multiprocessors, resident};
    auto values = plan::valuesForSizes(kernel.signature, sizes, device);
    if (!values)
      return values.takeError();
    auto launch = plan::resolveLaunch(kernel, *values, device);
    if (!launch)
      return launch.takeError();
    for (Finding &finding : machine::run(*code, *launch, run).findings)
      report.add(std::move(finding));
    report.coverage.bounded = true;
  }
  return llvm::Error::success();
}
