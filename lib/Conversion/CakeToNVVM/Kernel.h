//===- Kernel.h - The conversion of one kernel ----------------------------===//

#ifndef CAKE_LIB_CONVERSION_CAKETONVVM_KERNEL_H
#define CAKE_LIB_CONVERSION_CAKETONVVM_KERNEL_H

#include "Emitter.h"
#include "Watchdog.h"

namespace cake::nvvm {

/// Reports whatever in `kernel` has no instruction on its target. LLVM would
/// abort on it.
llvm::LogicalResult checkLegality(hw::KernelOp kernel, const plan::Kernel &plan,
                                  const Lowerings &lowerings);

/// Builds the entry point of a legal kernel, just before it. `watchdog` is null
/// in an ordinary build; otherwise the plan's shared memory may grow.
mlir::LLVM::LLVMFuncOp convertKernel(hw::KernelOp kernel, plan::Kernel &plan,
                                     const Lowerings &lowerings,
                                     WatchdogTable *watchdog);

} // namespace cake::nvvm

#endif // CAKE_LIB_CONVERSION_CAKETONVVM_KERNEL_H
