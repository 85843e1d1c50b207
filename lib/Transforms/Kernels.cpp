//===- Kernels.cpp - What the derivation's passes share -------------------===//

#include "Kernels.h"

using namespace mlir;
using namespace cake;

role::RoleOp cake::findRole(KernelOp kernel, StringRef name) {
  for (role::RoleOp role : kernel.getOps<role::RoleOp>())
    if (role.getName() == name)
      return role;
  return {};
}

unsigned cake::getCtaWarps(KernelOp kernel) {
  unsigned warps = 0;
  bool budgets = false;
  for (role::RoleOp role : kernel.getOps<role::RoleOp>()) {
    warps += role.getWarps() * role.getInstances();
    budgets |= role.getRegisters().has_value();
  }
  if (warps == 0)
    return kernel.getWarps().value_or(kWarpgroupWarps);
  return budgets ? llvm::alignTo(warps, kWarpgroupWarps) : warps;
}

unsigned cake::getTeamWarps(Operation *op) {
  if (auto role = op->getParentOfType<role::RoleOp>())
    return role.getWarps();
  return getCtaWarps(op->getParentOfType<KernelOp>());
}

LogicalResult cake::forEachKernel(ModuleOp module,
                                  function_ref<LogicalResult(KernelOp)> step) {
  bool good = true;
  for (KernelOp kernel : llvm::make_early_inc_range(module.getOps<KernelOp>()))
    good &= succeeded(step(kernel));
  return success(good);
}

LogicalResult cake::reportSkippedPass(Operation *op, StringRef earlier) {
  return report(op->getLoc(), Rule::InvalidIr)
         << "`" << op->getName() << "` needs " << earlier << " to run first";
}
