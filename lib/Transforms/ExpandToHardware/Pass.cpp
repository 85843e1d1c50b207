//===- Pass.cpp - The --cake-expand-to-hardware pass ----------------------===//

#include "Expander.h"
#include "HostPlan.h"
#include "cake/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Transforms/CSE.h"

namespace cake {
#define GEN_PASS_DEF_EXPANDTOHARDWARE
#include "cake/Transforms/Passes.h.inc"
} // namespace cake

using namespace mlir;
using namespace cake;

/// Drops unused arithmetic, then merges what is computed twice.
static void tidy(hw::KernelOp kernel) {
  kernel.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumRegions() == 0 && isOpTriviallyDead(op))
      op->erase();
  });
  IRRewriter rewriter(kernel.getContext());
  DominanceInfo dominance(kernel);
  eliminateCommonSubExpressions(rewriter, dominance, kernel);
}

static LogicalResult expandKernel(KernelOp kernel) {
  for (pipe::RingOp ring : kernel.getOps<pipe::RingOp>())
    return reportSkippedPass(ring, "--cake-expand-pipelines");
  if (allocated::get(kernel, allocated::kThreads) == 0)
    return reportSkippedPass(kernel, "--cake-allocate");
  FailureOr<plan::Kernel> plan = buildPlan(kernel);
  if (failed(plan))
    return failure();
  FailureOr<hw::KernelOp> derived = Expander(kernel, std::move(*plan)).run();
  if (failed(derived))
    return failure();
  tidy(*derived);
  kernel.erase();
  return success();
}

static LogicalResult expandProgram(ProgramOp program) {
  FailureOr<plan::Program> plan = buildPlan(program);
  if (failed(plan))
    return failure();
  OpBuilder builder(program);
  hw::ProgramOp::create(builder, program.getLoc(), program.getSymName(),
                        plan::toJson(*plan));
  program.erase();
  return success();
}

namespace {
struct ExpandToHardwarePass
    : cake::impl::ExpandToHardwareBase<ExpandToHardwarePass> {
  void runOnOperation() override {
    // The expansion relies on these, and can be run without the other passes.
    if (failed(checkVocabulary(getOperation(), /*expanded=*/true)) ||
        failed(checkSchedule(getOperation())))
      return signalPassFailure();
    for (ProgramOp program :
         llvm::make_early_inc_range(getOperation().getOps<ProgramOp>()))
      if (failed(expandProgram(program)))
        return signalPassFailure();
    if (failed(forEachKernel(getOperation(), expandKernel)))
      signalPassFailure();
  }
};
} // namespace
