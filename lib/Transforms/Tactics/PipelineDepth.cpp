//===- PipelineDepth.cpp - Change the stages of a ring --------------------===//
//
// A ring owns no memory, so its buffers are found by their use: they are those
// whose first dimension its slots index.
//
//===----------------------------------------------------------------------===//

#include "cake/Dialect/Cake/Cake.h"
#include "cake/Dialect/Pipeline/Pipeline.h"
#include "cake/Transforms/Tactics.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "mlir/Pass/Pass.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace cake;

static constexpr unsigned kMaxStages = 1024;

/// The most loops that stand round an acquire of `ring`.
static unsigned getLoopDepth(pipe::RingOp ring) {
  unsigned deepest = 0;
  ring->getParentOp()->walk([&](pipe::AcquireOp acquire) {
    unsigned depth = 0;
    for (Operation *op = acquire; op; op = op->getParentOp())
      depth += isa<LoopLikeOpInterface>(op) ? 1 : 0;
    if (acquire.getRing() == ring.getName())
      deepest = std::max(deepest, depth);
  });
  return deepest;
}

static bool isStageOf(Value index, pipe::RingOp ring) {
  auto stage = index ? index.getDefiningOp<pipe::StageOp>() : nullptr;
  return stage && stage.getSlot().getType().getRing() == ring.getName();
}

/// The buffer of which `op` picks one stage of `ring`, if that is what it does.
static res::SharedOp getStagedBuffer(Operation *op, pipe::RingOp ring) {
  auto view = dyn_cast<res::ViewOp>(op);
  if (!view || view.getSizes().front() != res::ViewOp::kIndexed ||
      !isStageOf(view.getSubscripts().front(), ring) ||
      llvm::any_of(view.getOffsets().drop_front(),
                   [&](Value index) { return isStageOf(index, ring); }))
    return nullptr;
  return view.getSource().getDefiningOp<res::SharedOp>();
}

/// Does nothing if a stage serves another purpose than to pick from a buffer,
/// or if such a buffer is also used without one.
static void restage(pipe::RingOp ring, unsigned stages) {
  SetVector<res::SharedOp> buffers;
  WalkResult uses = ring->getParentOp()->walk([&](pipe::StageOp stage) {
    if (!isStageOf(stage, ring))
      return WalkResult::advance();
    for (Operation *user : stage->getUsers()) {
      res::SharedOp buffer = getStagedBuffer(user, ring);
      if (!buffer)
        return WalkResult::interrupt();
      buffers.insert(buffer);
    }
    return WalkResult::advance();
  });
  if (uses.wasInterrupted() || buffers.empty())
    return;
  for (res::SharedOp buffer : buffers)
    for (Operation *user : buffer->getUsers())
      if (!getStagedBuffer(user, ring))
        return;

  ring.setStages(stages);
  for (res::SharedOp buffer : buffers) {
    res::BufferType type = buffer.getType();
    SmallVector<int64_t> shape(type.getShape()), storage(type.getStorage());
    shape.front() = storage.front() = stages;
    buffer.getResult().setType(
        res::BufferType::get(type.getContext(), shape, type.getElementType(),
                             type.getSwizzle(), storage, type.getTransposed()));
  }
}

namespace {
struct PipelineDepthPass
    : PassWrapper<PipelineDepthPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(PipelineDepthPass)

  PipelineDepthPass() = default;
  PipelineDepthPass(const PipelineDepthPass &other) : PassWrapper(other) {}

  StringRef getArgument() const override { return "cake-pipeline-depth"; }
  StringRef getDescription() const override {
    return "Give a ring, and the buffers that it stages, another depth";
  }

  void runOnOperation() override {
    if (stages < 1 || stages > kMaxStages) {
      emitError(getOperation().getLoc())
          << "needs from 1 to " << kMaxStages << " stages, but got "
          << stages.getValue();
      return signalPassFailure();
    }
    for (KernelOp kernel : getOperation().getOps<KernelOp>()) {
      unsigned deepest = 0;
      for (pipe::RingOp each : kernel.getOps<pipe::RingOp>())
        deepest = std::max(deepest, getLoopDepth(each));
      for (pipe::RingOp each : kernel.getOps<pipe::RingOp>())
        if (ring.empty() ? getLoopDepth(each) == deepest
                         : each.getName() == ring.getValue())
          restage(each, stages);
    }
  }

  Option<unsigned> stages{*this, "stages", llvm::cl::desc("The new depth"),
                          llvm::cl::init(4)};
  Option<std::string> ring{
      *this, "ring",
      llvm::cl::desc("Its name; by default, those in the innermost loops")};
};
} // namespace

std::unique_ptr<Pass> cake::createPipelineDepthPass() {
  return std::make_unique<PipelineDepthPass>();
}
