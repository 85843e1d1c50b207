//===- HostPlan.h - From host code to plans -------------------------------===//

#ifndef CAKE_LIB_TRANSFORMS_EXPANDTOHARDWARE_HOSTPLAN_H
#define CAKE_LIB_TRANSFORMS_EXPANDTOHARDWARE_HOSTPLAN_H

#include "cake/Dialect/Cake/Cake.h"

namespace cake {

/// The plan of an allocated kernel, as yet without parameters.
mlir::FailureOr<plan::Kernel> buildPlan(KernelOp kernel);

mlir::FailureOr<plan::Program> buildPlan(ProgramOp program);

/// The position of the size `name` in `signature`, if it has one.
std::optional<unsigned> findSize(const plan::Signature &signature,
                                 llvm::StringRef name);

} // namespace cake

#endif // CAKE_LIB_TRANSFORMS_EXPANDTOHARDWARE_HOSTPLAN_H
