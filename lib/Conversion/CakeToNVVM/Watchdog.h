//===- Watchdog.h - A build of a kernel that cannot wait for ever ---------===//
//
// Each loop and each wait reads `%globaltimer`. The first thread to run out of
// time writes three words where the global `cake_watchdog` points, if it is not
// null: its site, its CTA's linear index and its own. Then it traps, which ends
// the grid.
//
// The hardware's named barriers have no time limit, so counters in shared
// memory stand in for them. A cluster barrier stays as it is. It waits for
// threads that are running, and so bounded themselves, unless a thread waits
// without having arrived; that is reported at once.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_LIB_CONVERSION_CAKETONVVM_WATCHDOG_H
#define CAKE_LIB_CONVERSION_CAKETONVVM_WATCHDOG_H

#include "Emitter.h"

namespace cake::nvvm {

constexpr llvm::StringLiteral kReportSymbol = "cake_watchdog";
constexpr llvm::StringLiteral kClaimSymbol = "cake_watchdog_claim";

/// From the likeliest cause of a hang to its likeliest victim. Each kind is
/// given a little longer than the one before, so that the cause is reported.
enum class SiteKind : uint8_t {
  Loop,
  MbarrierWait,
  Barrier,
  ClusterBarrier,
  CounterWait
};

/// What the kernels of one module share.
struct WatchdogTable {
  unsigned milliseconds = 0;
  llvm::SmallVector<mlir::Attribute> sites;
};

class Watchdog {
public:
  /// Emits the set-up, and adds the counters to the plan's shared memory.
  Watchdog(Emitter &emitter, WatchdogTable &table, hw::KernelOp kernel,
           plan::Kernel &plan);

  /// In nanoseconds.
  mlir::Value now();
  /// Goes on only if the time since `start` is within the limit.
  void check(SiteKind kind, mlir::Value start);
  /// Repeats `attempt` until it gives true, within the limit.
  void poll(SiteKind kind, llvm::function_ref<mlir::Value()> attempt);

  void emulateBarrier(hw::BarrierOp op);
  /// Makes sure that a thread arrives and waits by turns.
  void checkClusterTurn(bool arrives);

private:
  /// Adds a site, which is reported if `condition` is false.
  void require(SiteKind kind, mlir::Value condition);
  mlir::Block *getReportBlock();
  mlir::Value getCounter(mlir::Value id);

  Emitter &e;
  WatchdogTable &table;
  mlir::StringAttr kernelName;
  unsigned countersAddress = 0;
  /// Whether the thread has arrived at the cluster barrier and not yet waited.
  mlir::Value arrived;
  mlir::Block *reportBlock = nullptr;
};

} // namespace cake::nvvm

#endif // CAKE_LIB_CONVERSION_CAKETONVVM_WATCHDOG_H
