//===- Profiler.h - A build of a kernel that times its own warps ----------===//
//
// One lane of each chosen warp keeps a *track* in a tensor of 32-bit words,
// which is one more argument of the kernel and must start as zeros. Track
// `t` of the `c`-th recorded CTA has the number `c * tracks + t`. The tensor
// holds a summary for each track, and then the events of each. All are made of
// records of four words:
//
//   summary   the CTA's index, the CTAs in the grid, the SM, the first clock
//             the first `%globaltimer`, the last, the last clock, the position
//             0, 0, the clock where the work after the last event began, 0
//             for each site: cycles of work, visits, cycles of waiting, 0
//   event     the clock where the work began, and where it ended, the site, 0
//
// An event's wait lasts until the next event begins, so its store comes before
// the wait, where it costs nothing if the wait is real. The sums in the summary
// cover only what comes after the room for events is used up. They are kept off
// the usual path because ptxas puts a branch round every atomic.
//
// A track's position counts its events. Past the room, it is `room + 1 + site`
// for the last site. A thread keeps two registers and a predicate, and no
// shared memory is used.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_LIB_CONVERSION_CAKETONVVM_PROFILER_H
#define CAKE_LIB_CONVERSION_CAKETONVVM_PROFILER_H

#include "Emitter.h"
#include "ProfileSites.h"
#include "cake/Conversion/Passes.h"

namespace cake::nvvm {

/// What the kernels of one module share.
struct ProfileTable {
  ProfileOptions options;
  /// How to read the records of each kernel, by name.
  llvm::json::Object layouts;
};

class Profiler {
public:
  /// Emits the set-up. Adds the tensor to the plan; `records` is its address.
  Profiler(Emitter &emitter, ProfileTable &table, hw::KernelOp kernel,
           plan::Kernel &plan, mlir::Value records);

  /// Runs `lowerOp`, after the site of `op` if it has one.
  void surround(mlir::Operation *op, llvm::function_ref<void()> lowerOp);
  /// Emits the last site.
  void finish();

private:
  llvm::json::Array chooseWarps(hw::KernelOp kernel, unsigned warps,
                                bool everyWarp);
  void begin(unsigned ctas);
  /// Records that the work which leads to `site` ended at the clock `now`.
  void endWork(unsigned site, mlir::Value now);
  mlir::Value readClock();
  mlir::Value load(mlir::Value variable);
  mlir::Value getAddress(mlir::Value index, int64_t bytes);
  mlir::Value getPosition();
  mlir::Value getSummary();
  void storeIf(mlir::Value condition, mlir::Value address, int64_t offset,
               mlir::ValueRange words);

  Emitter &e;
  ProfileSites sites;
  mlir::Value records;
  /// A bit for each warp that has a track.
  uint32_t chosenWarps = 0;
  /// A track has `2^positionBits` slots, of which events may fill `room`.
  unsigned positionBits;
  int64_t room;
  int64_t summaryBytes, eventsOffset = 0;
  /// Whether this thread records.
  mlir::Value leads;
  /// Variables: the track's number above its position, and the clock
  /// where the current work began.
  mlir::Value cursor, workStart;
};

/// Gives each launch of `program` a tensor of its own, as a further argument.
/// `kernels` are the plans that `Profiler` has changed.
void passProfileRecords(plan::Program &program,
                        llvm::ArrayRef<plan::Kernel> kernels);

} // namespace cake::nvvm

#endif // CAKE_LIB_CONVERSION_CAKETONVVM_PROFILER_H
