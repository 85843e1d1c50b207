//===- OverlapProducts.cpp - Keep one product in flight -------------------===//
//
// A loop that starts a product, waits for it and releases its operands leaves
// the tensor cores idle between trips. This peels the first trip, so that each
// later one starts its own product before it waits for the one before.
//
//===----------------------------------------------------------------------===//

#include "cake/Dialect/Cake/Cake.h"
#include "cake/Dialect/Pipeline/Pipeline.h"
#include "cake/Dialect/Role/Role.h"
#include "cake/Transforms/Tactics.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Pass/Pass.h"

using namespace mlir;
using namespace cake;

namespace {
/// A loop that carries only an accumulator, and whose body ends with a product
/// into it, the wait for that product, and releases.
struct BlockingLoop {
  scf::ForOp loop;
  WgmmaOp product;
  WgmmaWaitOp wait;
  SmallVector<pipe::ReleaseOp> releases;
};
} // namespace

/// Whether the producer can fill one slot while the consumer holds another.
static bool hasSpareStage(pipe::ReleaseOp release) {
  auto wait = release.getSlot().getDefiningOp<pipe::WaitOp>();
  if (!wait || wait->getBlock() != release->getBlock())
    return false;
  return llvm::any_of(
      release->getParentOfType<KernelOp>().getOps<pipe::RingOp>(),
      [&](pipe::RingOp ring) {
        return ring.getName() == wait.getRing() && ring.getStages() > 1;
      });
}

/// Whether `op` may run while the trip before still holds its slots.
static bool isPreparation(Operation &op) {
  return isa<pipe::WaitOp, pipe::WaitPartOp, res::ViewOp, role::InstanceOp,
             role::WarpOp>(op) ||
         isMemoryEffectFree(&op);
}

static std::optional<BlockingLoop> match(scf::ForOp loop) {
  if (loop.getNumRegionIterArgs() != 1 || loop.getUnsignedCmp())
    return std::nullopt;
  Value carried = loop.getRegionIterArg(0);
  BlockingLoop found{loop, {}, {}, {}};
  unsigned slots = 0;
  for (Operation &op : loop.getBody()->without_terminator()) {
    if (found.wait) {
      auto release = dyn_cast<pipe::ReleaseOp>(op);
      if (!release || !hasSpareStage(release))
        return std::nullopt;
      found.releases.push_back(release);
    } else if (found.product) {
      if (!(found.wait = dyn_cast<WgmmaWaitOp>(op)))
        return std::nullopt;
    } else if (!(found.product = dyn_cast<WgmmaOp>(op))) {
      if (!isPreparation(op))
        return std::nullopt;
      slots += isa<pipe::WaitOp>(op) ? 1 : 0;
    }
  }
  if (!found.wait || found.wait.getPending() ||
      found.wait->getNumOperands() != 1 ||
      found.wait->getOperand(0) != found.product.getToken() ||
      found.product.getAccumulator() != carried || !carried.hasOneUse() ||
      !isa<res::BufferType>(found.product.getA().getType()) ||
      found.product.getMetadata() ||
      loop.getYieldedValues()[0] != found.wait->getResult(0) ||
      slots != found.releases.size())
    return std::nullopt;
  return found;
}

/// Starts one trip's product. Returns its token, and then its slots.
static SmallVector<Value> start(OpBuilder &builder, BlockingLoop &old,
                                Value index, Value into) {
  IRMapping values;
  values.map(old.loop.getInductionVar(), index);
  values.map(old.loop.getRegionIterArg(0), into);
  for (Operation &op :
       llvm::make_range(old.loop.getBody()->begin(), old.wait->getIterator()))
    builder.clone(op, values);
  SmallVector<Value> held{values.lookup(old.product.getToken())};
  for (pipe::ReleaseOp release : old.releases)
    held.push_back(values.lookup(release.getSlot()));
  return held;
}

/// Waits for what `start` returned, releases it, and returns the accumulator.
static Value finish(OpBuilder &builder, BlockingLoop &old, ValueRange held) {
  Operation *wait = builder.clone(*old.wait);
  wait->setOperand(0, held.front());
  for (auto [release, slot] : llvm::zip_equal(old.releases, held.drop_front()))
    builder.clone(*release)->setOperand(0, slot);
  return wait->getResult(0);
}

static void overlap(BlockingLoop old) {
  scf::ForOp loop = old.loop;
  OpBuilder builder(loop);
  Location loc = loop.getLoc();
  Value first = loop.getLowerBound(), initial = loop.getInitArgs()[0];
  Value runs = arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::slt,
                                     first, loop.getUpperBound());
  auto guard = scf::IfOp::create(builder, loc, loop.getResultTypes(), runs,
                                 /*withElseRegion=*/true);
  builder.setInsertionPointToStart(guard.elseBlock());
  scf::YieldOp::create(builder, loc, initial);

  builder.setInsertionPointToStart(guard.thenBlock());
  SmallVector<Value> held = start(builder, old, first, initial);
  Value second = arith::AddIOp::create(builder, loc, first, loop.getStep());
  auto rest = scf::ForOp::create(
      builder, loc, second, loop.getUpperBound(), loop.getStep(), held,
      [&](OpBuilder &body, Location, Value index, ValueRange earlier) {
        SmallVector<Value> next = start(body, old, index, earlier.front());
        finish(body, old, earlier);
        scf::YieldOp::create(body, loc, next);
      });
  scf::YieldOp::create(builder, loc, finish(builder, old, rest.getResults()));
  loop->replaceAllUsesWith(guard);
  loop.erase();
}

namespace {
struct OverlapProductsPass
    : PassWrapper<OverlapProductsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(OverlapProductsPass)

  StringRef getArgument() const override { return "cake-overlap-products"; }
  StringRef getDescription() const override {
    return "Start a loop's next wgmma before waiting for the last";
  }

  void runOnOperation() override {
    getOperation().walk([](scf::ForOp loop) {
      if (std::optional<BlockingLoop> found = match(loop))
        overlap(*found);
    });
  }
};
} // namespace

std::unique_ptr<Pass> cake::createOverlapProductsPass() {
  return std::make_unique<OverlapProductsPass>();
}
