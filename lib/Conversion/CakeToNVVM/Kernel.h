//===- Kernel.h - The conversion of one kernel ----------------------------===//

#ifndef CAKE_LIB_CONVERSION_CAKETONVVM_KERNEL_H
#define CAKE_LIB_CONVERSION_CAKETONVVM_KERNEL_H

#include "Emitter.h"
#include "Profiler.h"
#include "Watchdog.h"

namespace cake::nvvm {

/// Reports whatever in `kernel` has no instruction on its target. LLVM would
/// abort on it.
llvm::LogicalResult checkLegality(hw::KernelOp kernel, const plan::Kernel &plan,
                                  const Lowerings &lowerings);

/// Builds the entry point of a legal kernel, just before it. Both tables are
/// null in an ordinary build. With `watchdog` the plan's shared memory may
/// grow, and with `profile` it gains an argument.
mlir::LLVM::LLVMFuncOp convertKernel(hw::KernelOp kernel, plan::Kernel &plan,
                                     const Lowerings &lowerings,
                                     WatchdogTable *watchdog,
                                     ProfileTable *profile);

} // namespace cake::nvvm

#endif // CAKE_LIB_CONVERSION_CAKETONVVM_KERNEL_H
