//===- Threads.cpp - Registers, lanes and warps ---------------------------===//

#include "Emitter.h"

using namespace mlir;
using namespace cake;
using namespace cake::nvvm;

template <typename Register> static Value read(Emitter &e) {
  return Register::create(e, e.getI32Type());
}

template <typename Op, typename Register>
static void lowerRegister(Emitter &e, Op op) {
  e.bind(op, read<Register>(e));
}

template <typename Op, typename X, typename Y, typename Z>
static void lowerAxis(Emitter &e, Op op) {
  constexpr std::array kReaders = {read<X>, read<Y>, read<Z>};
  e.bind(op, kReaders[static_cast<unsigned>(op.getAxis())](e));
}

static void lowerElect(Emitter &e, hw::ElectOp op) {
  if (e.precedesHopper()) {
    // As in `elect.sync`, the lanes wait for each other.
    NVVM::SyncWarpOp::create(e, e.i32(kAllLanes));
    return e.bind(op, e.compare(LLVM::ICmpPredicate::eq,
                                read<NVVM::LaneIdOp>(e), e.i32(0)));
  }
  e.bind(op, NVVM::ElectSyncOp::create(e, e.getI1Type(), Value()).getPred());
}

static NVVM::ShflKind convert(ShuffleKind kind) {
  switch (kind) {
  case ShuffleKind::Index:
    return NVVM::ShflKind::idx;
  case ShuffleKind::Up:
    return NVVM::ShflKind::up;
  case ShuffleKind::Down:
    return NVVM::ShflKind::down;
  case ShuffleKind::Xor:
    return NVVM::ShflKind::bfly;
  }
  llvm_unreachable("unknown shuffle");
}

static void lowerShuffle(Emitter &e, hw::ShuffleOp op) {
  unsigned lastLane = op.getKind() == ShuffleKind::Up ? 0 : kWarpSize - 1;
  e.bind(op, NVVM::ShflOp::create(e, e.getI32Type(), e.i32(kAllLanes),
                                  e.get(op.getValue()), e.get(op.getLane()),
                                  e.i32(lastLane), convert(op.getKind()),
                                  UnitAttr())
                 .getRes());
}

static void lowerBallot(Emitter &e, hw::BallotOp op) {
  e.bind(op, NVVM::VoteSyncOp::create(e, e.getI32Type(), e.i32(kAllLanes),
                                      e.get(op.getValue()),
                                      NVVM::VoteSyncKind::ballot)
                 .getRes());
}

/// Pinned registers bind LLVM alone: ptxas would still lift a `wgmma` wait over
/// the arithmetic before it. It moves nothing across a profiling event, which
/// costs one issue slot, so that is where a strict pin ends.
static void lowerPin(Emitter &e, hw::PinOp op) {
  e.bind(op, e.pin(e.getElements(op.getValue())));
  if (op.getStrict())
    Assembly(e).emit("pmevent 0;");
}

static void lowerSetRegisters(Emitter &e, hw::SetRegistersOp op) {
  NVVM::SetMaxRegisterOp::create(e, op.getCount(),
                                 op.getGrow()
                                     ? NVVM::SetMaxRegisterAction::increase
                                     : NVVM::SetMaxRegisterAction::decrease);
}

static void lowerVariable(Emitter &e, hw::VariableOp op) {
  e.bind(op, e.addVariable());
}

static void lowerGet(Emitter &e, hw::GetOp op) {
  e.bind(op, LLVM::LoadOp::create(e, e.getI32Type(), e.get(op.getVariable()))
                 .getRes());
}

static void lowerSet(Emitter &e, hw::SetOp op) {
  LLVM::StoreOp::create(e, e.get(op.getValue()), e.get(op.getVariable()));
}

void cake::nvvm::addThreadLowerings(Lowerings &table) {
  table.add<hw::ThreadIdOp>(lowerRegister<hw::ThreadIdOp, NVVM::ThreadIdXOp>);
  table.add<hw::ClusterRankOp>(
      lowerRegister<hw::ClusterRankOp, NVVM::ClusterId>);
  table.add<hw::CtaIdOp>(lowerAxis<hw::CtaIdOp, NVVM::BlockIdXOp,
                                   NVVM::BlockIdYOp, NVVM::BlockIdZOp>);
  table.add<hw::GridSizeOp>(lowerAxis<hw::GridSizeOp, NVVM::GridDimXOp,
                                      NVVM::GridDimYOp, NVVM::GridDimZOp>);
  table.add<hw::ElectOp>(lowerElect);
  table.add<hw::ShuffleOp>(lowerShuffle);
  table.add<hw::BallotOp>(lowerBallot);
  table.add<hw::PinOp>(lowerPin);
  table.add<hw::SetRegistersOp>(lowerSetRegisters);
  table.add<hw::VariableOp>(lowerVariable);
  table.add<hw::GetOp>(lowerGet);
  table.add<hw::SetOp>(lowerSet);
}
