//===- ExpandPipelines.cpp - From pipelines to barriers -------------------===//
//
// A cursor is a stage and a lap, and a slot is a copy of both. The slot of lap
// n is use n of its full barrier, and needs use n - 1 of its empty barrier.
//
//===----------------------------------------------------------------------===//

#include "Emitter.h"
#include "StageFences.h"
#include "cake/Dialect/Hardware/Hardware.h"
#include "cake/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace cake {
#define GEN_PASS_DEF_EXPANDPIPELINES
#include "cake/Transforms/Passes.h.inc"
} // namespace cake

using namespace mlir;
using namespace cake;

namespace {
/// A stage and a lap: their values, or the variables that hold them.
struct Position {
  Value stage, lap;
};

struct Ring {
  unsigned stages = 0;
  SmallVector<Value> full;
  Value empty;
  Position producer, consumer;
};

class PipelineExpander {
public:
  explicit PipelineExpander(KernelOp kernel)
      : kernel(kernel), fences(kernel),
        b(kernel.getLoc(), kernel.getContext()) {}

  LogicalResult run() {
    SmallVector<Operation *> uses;
    b.setInsertionPointToStart(kernel.getBody());
    kernel.walk([&](Operation *op) {
      if (isa<pipe::PipelineDialect>(op->getDialect()))
        uses.push_back(op);
    });
    for (pipe::RingOp ring : kernel.getOps<pipe::RingOp>())
      declare(ring);
    // Slots name their pipeline only until they change type.
    SmallVector<StringRef> names = llvm::map_to_vector(uses, getRingName);
    retypeSlots();
    for (auto [op, name] : llvm::zip(uses, names)) {
      b.setInsertionPoint(op);
      b.setLoc(op->getLoc());
      origin = b.getStringAttr(op->getName().getStringRef());
      if (Value result = expand(op, name))
        op->getResult(0).replaceAllUsesWith(result);
    }
    for (Operation *op : uses)
      op->erase();
    return success();
  }

private:
  static StringRef getRingName(Operation *op) {
    return llvm::TypeSwitch<Operation *, StringRef>(op)
        .Case([](pipe::RingOp ring) { return ring.getName(); })
        .Case<pipe::AcquireOp, pipe::WaitOp, pipe::TakeOp, pipe::SkipOp,
              pipe::DrainOp>([](auto use) { return use.getRing(); })
        .Default([](Operation *use) {
          return cast<pipe::SlotType>(use->getOperand(0).getType())
              .getRing()
              .getValue();
        });
  }

  void declare(pipe::RingOp op) {
    b.setLoc(op.getLoc());
    auto barriers = [&](ArrayAttr parties, StringRef part) {
      return bar::MbarrierOp::create(b, op.getName(), op.getStages(), parties,
                                     b.getStringAttr(part));
    };
    Ring &ring = rings[op.getName()];
    ring.stages = op.getStages();
    for (unsigned part = 0; part < op.getParts(); ++part)
      ring.full.push_back(barriers(op.getProducers(), "full"));
    ring.empty = barriers(op.getConsumers(), "empty");
    for (Position *cursor : {&ring.producer, &ring.consumer})
      *cursor = {hw::VariableOp::create(b), hw::VariableOp::create(b)};
  }

  void retypeSlots() {
    auto retype = [&](ValueRange values) {
      for (Value value : values)
        if (isa<pipe::SlotType>(value.getType()))
          value.setType(VectorType::get(2, b.getI32Type()));
    };
    kernel.walk([&](Operation *op) {
      retype(op->getResults());
      for (Region &region : op->getRegions())
        retype(region.getArguments());
    });
  }

  Value expand(Operation *op, StringRef name) {
    Ring &ring = rings[name];
    StringRef who = role::getRoleName(op);
    auto slot = [&] {
      Emitter::Values parts = b.toElements(op->getOperand(0));
      return Position{parts[0], parts[1]};
    };
    Value result;
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](pipe::AcquireOp) {
          Position at = read(ring.producer);
          waitEmpty(ring, at);
          result = take(ring, ring.producer, at);
        })
        .Case<pipe::WaitOp, pipe::TakeOp>([&](auto) {
          Position at = read(ring.consumer);
          if (isa<pipe::WaitOp>(op))
            emit<bar::WaitOp>(element(ring.full[0], at), at.lap);
          result = take(ring, ring.consumer, at);
        })
        .Case([&](pipe::WaitPartOp wait) {
          Position at = slot();
          emit<bar::WaitOp>(element(ring.full[wait.getPart()], at), at.lap);
        })
        .Case([&](pipe::StageOp) { result = slot().stage; })
        .Case([&](pipe::SignalOp signal) {
          result = element(ring.full[signal.getPart()], slot());
        })
        .Case([&](pipe::CommitOp commit) {
          arrive(ring.full[commit.getPart()], slot(),
                 fences.beforeCommit(name, who));
        })
        .Case([&](pipe::ReleaseOp release) {
          arrive(ring.empty, slot(),
                 !release.getUnfenced() && fences.beforeRelease(name, who));
        })
        .Case([&](pipe::SkipOp skip) {
          advanceBy(ring,
                    skip.getSide() == Side::Producer ? ring.producer
                                                     : ring.consumer,
                    skip.getCount());
        })
        .Case([&](pipe::DrainOp) {
          Position at = read(ring.producer);
          for (unsigned i = 0; i < ring.stages; ++i, at = next(ring, at))
            waitEmpty(ring, at);
        });
    return result;
  }

  template <typename Op, typename... Args> Op emit(Args... args) {
    Op op = Op::create(b, args...);
    op->setAttr(kOriginAttr, origin);
    return op;
  }

  Position read(Position cursor) {
    return {hw::GetOp::create(b, cursor.stage),
            hw::GetOp::create(b, cursor.lap)};
  }

  void write(Position cursor, Position at) {
    hw::SetOp::create(b, cursor.stage, at.stage);
    hw::SetOp::create(b, cursor.lap, at.lap);
  }

  Position next(const Ring &ring, Position at) {
    Value stage = b.add(at.stage, 1);
    Value wraps = b.equal(stage, ring.stages);
    return {b.choose(wraps, b.i32(0), stage),
            b.add(at.lap, b.zeroExtend(wraps, b.getI32Type()))};
  }

  /// Moves `cursor` past `at`, and returns the slot there.
  Value take(const Ring &ring, Position cursor, Position at) {
    write(cursor, next(ring, at));
    return b.fromElements({at.stage, at.lap});
  }

  void advanceBy(const Ring &ring, Position cursor, Value count) {
    emit<hw::ExpectOp>(
        b.compare(arith::CmpIPredicate::sge, count, int64_t(0)),
        ValueRange(count), b.getStringAttr(getInfo(Rule::OutOfBounds).name),
        b.getStringAttr("a cursor only moves forward, but skips {0} slots"),
        StringAttr(), StringAttr());
    Position at = read(cursor);
    Value total = b.add(at.stage, count);
    write(cursor, {b.rem(total, ring.stages),
                   b.add(at.lap, b.div(total, ring.stages))});
  }

  Value element(Value barriers, Position at) {
    return emit<bar::ElementOp>(barriers, at.stage);
  }

  void waitEmpty(const Ring &ring, Position at) {
    emit<bar::WaitOp>(element(ring.empty, at), b.sub(at.lap, 1));
  }

  void arrive(Value barriers, Position at, bool fenced) {
    if (fenced)
      emit<bar::FenceProxyOp>(Space::Shared);
    emit<bar::ArriveOp>(element(barriers, at), Value());
  }

  KernelOp kernel;
  StageFences fences;
  Emitter b;
  StringAttr origin;
  llvm::StringMap<Ring> rings;
};

struct ExpandPipelinesPass
    : cake::impl::ExpandPipelinesBase<ExpandPipelinesPass> {
  void runOnOperation() override {
    // The expansion relies on these, and can be run without the other passes.
    if (failed(checkVocabulary(getOperation(), /*expanded=*/true)) ||
        failed(checkSchedule(getOperation())) ||
        failed(forEachKernel(getOperation(), [](KernelOp kernel) {
          return PipelineExpander(kernel).run();
        })))
      signalPassFailure();
  }
};
} // namespace
