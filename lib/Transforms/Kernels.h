//===- Kernels.h - What the derivation's passes share ---------------------===//

#ifndef CAKE_LIB_TRANSFORMS_KERNELS_H
#define CAKE_LIB_TRANSFORMS_KERNELS_H

#include "cake/Dialect/Base/Diagnostics.h"
#include "cake/Dialect/Cake/Cake.h"
#include "cake/Dialect/Pipeline/Pipeline.h"
#include "cake/Dialect/Role/Role.h"
#include "cake/Target/Target.h"

namespace cake {

/// What `--cake-allocate` records, each as an i32 attribute.
namespace allocated {
/// Of a kernel.
constexpr llvm::StringLiteral kThreads = "threads";
constexpr llvm::StringLiteral kEntryRegisters = "entry_registers";
constexpr llvm::StringLiteral kSharedBytes = "shared_bytes";
/// Of a kernel with tensor memory: the cells of a lane that it takes, and where
/// in shared memory their address is kept.
constexpr llvm::StringLiteral kTmemCells = "tmem_cells";
constexpr llvm::StringLiteral kTmemSlot = "tmem_slot";
/// Of a role.
constexpr llvm::StringLiteral kFirstWarp = "first_warp";
/// Of a named barrier, and of a role that syncs its teams.
constexpr llvm::StringLiteral kFirstId = "first_id";
/// Of a buffer, an alias and an mbarrier.
constexpr llvm::StringLiteral kAddress = "address";
/// Of a barrier: the arrivals, or the threads, of one phase.
constexpr llvm::StringLiteral kArrivals = "arrivals";

inline unsigned get(mlir::Operation *op, llvm::StringRef name) {
  auto value = op->getAttrOfType<mlir::IntegerAttr>(name);
  return value ? value.getInt() : 0;
}

inline void set(mlir::Operation *op, llvm::StringRef name, unsigned value) {
  op->setAttr(name, mlir::Builder(op).getI32IntegerAttr(int32_t(value)));
}
} // namespace allocated

/// Whether its instances fill whole warpgroups. Other roles share the last
/// ones.
inline bool hasOwnWarpgroups(role::RoleOp role) {
  return role.getWarps() * role.getInstances() % kWarpgroupWarps == 0;
}

inline bool hasTmem(KernelOp kernel) {
  return !kernel.getOps<res::TmemOp>().empty();
}

/// Whether pairs of CTAs share their products in tensor memory.
inline bool isPaired(KernelOp kernel) {
  return hasTmem(kernel) && (*kernel.getOps<res::TmemOp>().begin()).getPair();
}

/// The role of `kernel` with this name, or null.
role::RoleOp findRole(KernelOp kernel, llvm::StringRef name);

/// The warps of a CTA, with those that only fill up the last warpgroup.
unsigned getCtaWarps(KernelOp kernel);

/// The warps that run `op` together.
unsigned getTeamWarps(mlir::Operation *op);

/// Runs `step` on every kernel of `module`, even after it has failed on one.
llvm::LogicalResult
forEachKernel(mlir::ModuleOp module,
              llvm::function_ref<llvm::LogicalResult(KernelOp)> step);

/// What `--cake-check-vocabulary` checks. `expanded` also admits the cursors
/// that `--cake-expand-pipelines` leaves.
llvm::LogicalResult checkVocabulary(mlir::ModuleOp module, bool expanded);

/// What `--cake-check-schedule` checks.
llvm::LogicalResult checkSchedule(mlir::ModuleOp module);

/// Reports that `op` was met by a pass that needs `earlier` to have run.
llvm::LogicalResult reportSkippedPass(mlir::Operation *op,
                                      llvm::StringRef earlier);

} // namespace cake

#endif // CAKE_LIB_TRANSFORMS_KERNELS_H
