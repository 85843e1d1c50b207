//===- UnrollLoads.cpp - Put several trips' loads in flight ---------------===//
//
// Nothing unrolls a loop unless it is asked to, so a trip waits for its loads
// before the next can start its own. Within one body the assembler lifts them
// all to the top. The trips keep their order, and so the result keeps its bits.
//
//===----------------------------------------------------------------------===//

#include "cake/Dialect/Cake/Cake.h"
#include "cake/Transforms/Tactics.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Pass/Pass.h"

using namespace mlir;
using namespace cake;

static constexpr unsigned kMaxFactor = 64;
/// Leaves a size of up to 2^30 room for one more unrolled step.
static constexpr int64_t kMaxStride = int64_t{1} << 29;

static bool loadsTensor(Operation *op) {
  return isa<LoadOp, LoadFragmentOp>(op) &&
         isa<GlobalTensorType>(op->getOperand(0).getType());
}

/// Whether `loop` loads from a tensor, and holds no loop and no
/// synchronisation.
static bool isPlainStream(scf::ForOp loop) {
  bool loads = false;
  WalkResult walk = loop.getBody()->walk([&](Operation *op) {
    loads |= loadsTensor(op);
    bool plain =
        isa<LoadOp, StoreOp, LoadFragmentOp, StoreFragmentOp, MapOp, scf::IfOp>(
            op) ||
        (isMemoryEffectFree(op) && !isa<scf::ForOp, scf::WhileOp>(op));
    return plain ? WalkResult::advance() : WalkResult::interrupt();
  });
  return loads && !walk.wasInterrupted();
}

/// A new loop does the whole groups of trips, and `loop` is left with the rest.
static void unroll(scf::ForOp loop, int64_t step, int64_t factor) {
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  Value first = loop.getLowerBound(), end = loop.getUpperBound();
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(b, first.getType(), value);
  };
  Value stride = constant(factor * step);
  Value lastStart =
      arith::SubIOp::create(b, end, constant((factor - 1) * step));
  auto repeatBody = [&](OpBuilder &inner, Location loc, Value start,
                        ValueRange initial) {
    SmallVector<Value> carried(initial);
    for (int64_t trip = 0; trip < factor; ++trip) {
      Value offset = arith::ConstantIntOp::create(inner, loc, start.getType(),
                                                  trip * step);
      IRMapping copies;
      copies.map(loop.getInductionVar(),
                 arith::AddIOp::create(inner, loc, start, offset).getResult());
      copies.map(loop.getRegionIterArgs(), carried);
      for (Operation &op : loop.getBody()->without_terminator())
        inner.clone(op, copies);
      carried = llvm::map_to_vector(loop.getYieldedValues(), [&](Value value) {
        return copies.lookupOrDefault(value);
      });
    }
    scf::YieldOp::create(inner, loc, carried);
  };
  auto groups = scf::ForOp::create(b, first, lastStart, stride,
                                   loop.getInitArgs(), repeatBody);

  // Without the clamp, a loop of no trips could get some.
  Value length = arith::MaxSIOp::create(
      b,
      arith::AddIOp::create(b, arith::SubIOp::create(b, end, first),
                            constant(step - 1)),
      constant(0));
  Value done = arith::MulIOp::create(
      b, arith::DivUIOp::create(b, length, stride), stride);
  loop.setLowerBound(arith::AddIOp::create(b, first, done));
  loop.getInitArgsMutable().assign(groups.getResults());
}

namespace {
struct UnrollLoadsPass : PassWrapper<UnrollLoadsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(UnrollLoadsPass)

  UnrollLoadsPass() = default;
  UnrollLoadsPass(const UnrollLoadsPass &other) : PassWrapper(other) {}

  StringRef getArgument() const override { return "cake-unroll-loads"; }
  StringRef getDescription() const override {
    return "Unroll the innermost loops that load from tensors";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<arith::ArithDialect>();
  }

  void runOnOperation() override {
    if (factor < 2 || factor > kMaxFactor) {
      emitError(getOperation().getLoc())
          << "needs a factor from 2 to " << kMaxFactor << ", but got "
          << factor.getValue();
      return signalPassFailure();
    }
    SmallVector<std::pair<scf::ForOp, int64_t>> loops;
    getOperation().walk([&](scf::ForOp loop) {
      APInt step;
      if (matchPattern(loop.getStep(), m_ConstantInt(&step)) &&
          step.getBitWidth() == 32 && step.isStrictlyPositive() &&
          step.getSExtValue() * factor <= kMaxStride &&
          !loop.getUnsignedCmp() && isPlainStream(loop))
        loops.emplace_back(loop, step.getSExtValue());
    });
    for (auto [loop, step] : loops)
      unroll(loop, step, factor);
  }

  Option<unsigned> factor{*this, "factor",
                          llvm::cl::desc("The trips that become one"),
                          llvm::cl::init(4)};
};
} // namespace

std::unique_ptr<Pass> cake::createUnrollLoadsPass() {
  return std::make_unique<UnrollLoadsPass>();
}
