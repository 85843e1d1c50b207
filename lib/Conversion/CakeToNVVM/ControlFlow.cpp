//===- ControlFlow.cpp - Branches and loops -------------------------------===//

#include "Emitter.h"
#include "Watchdog.h"

using namespace mlir;
using namespace cake::nvvm;

static Block *addBlockFor(Emitter &e, ValueRange sources) {
  return e.addBlock(Emitter::getRegisterTypes(sources.getTypes()));
}

/// Goes on in `block`, whose arguments carry `sources`.
static void enter(Emitter &e, Block *block, ValueRange sources) {
  // Blocks stay in the order in which they are filled.
  block->moveBefore(block->getParent(), block->getParent()->end());
  e.setInsertionPointToEnd(block);
  e.bindRegisters(sources, block->getArguments());
}

/// Lowers `block` and returns the registers that it yields.
static Values lowerBody(Emitter &e, Block &block) {
  e.lower(block);
  return e.getRegisters(block.getTerminator()->getOperands());
}

static void lowerIf(Emitter &e, scf::IfOp op) {
  Block *yes = e.addBlock();
  Block *join = addBlockFor(e, op.getResults());
  Block *no = op.elseBlock() ? e.addBlock() : join;
  LLVM::CondBrOp::create(e, e.get(op.getCondition()), yes, no);
  enter(e, yes, {});
  LLVM::BrOp::create(e, lowerBody(e, *op.thenBlock()), join);
  if (op.elseBlock()) {
    enter(e, no, {});
    LLVM::BrOp::create(e, lowerBody(e, *op.elseBlock()), join);
  }
  enter(e, join, op.getResults());
}

static Value startLoop(Emitter &e) {
  return e.getWatchdog() ? e.getWatchdog()->now() : Value();
}

/// Ends an iteration. Only the author unrolls: neither LLVM nor ptxas may.
static void repeat(Emitter &e, Block *header, ValueRange registers,
                   Value start) {
  if (Watchdog *watchdog = e.getWatchdog())
    watchdog->check(SiteKind::Loop, start);
  MLIRContext *context = e.getContext();
  auto unroll = LLVM::LoopUnrollAttr::get(
      context, /*disable=*/e.getBoolAttr(true), {}, {}, {}, {}, {}, {});
  LLVM::BrOp::create(e, registers, header)
      .setLoopAnnotationAttr(
          LLVM::LoopAnnotationAttr::get(context, {}, {}, {}, unroll, {}, {}, {},
                                        {}, {}, {}, {}, {}, {}, {}, {}));
}

static void lowerFor(Emitter &e, scf::ForOp op) {
  Value start = startLoop(e);
  Block *header = addBlockFor(e, op.getBody()->getArguments());
  Block *body = e.addBlock();
  Block *exit = addBlockFor(e, op.getResults());
  Values registers = e.getRegisters(op.getInitArgs());
  registers.insert(registers.begin(), e.get(op.getLowerBound()));
  LLVM::BrOp::create(e, registers, header);

  enter(e, header, op.getBody()->getArguments());
  Value index = header->getArgument(0);
  Value more = e.compare(op.getUnsignedCmp() ? LLVM::ICmpPredicate::ult
                                             : LLVM::ICmpPredicate::slt,
                         index, e.get(op.getUpperBound()));
  LLVM::CondBrOp::create(e, more, body, ValueRange(), exit,
                         header->getArguments().drop_front());

  enter(e, body, {});
  registers = lowerBody(e, *op.getBody());
  // A counter that overflows is a fault, which the gates report.
  registers.insert(registers.begin(),
                   LLVM::AddOp::create(e, index, e.get(op.getStep()),
                                       op.getUnsignedCmp()
                                           ? LLVM::IntegerOverflowFlags::nuw
                                           : LLVM::IntegerOverflowFlags::nsw));
  repeat(e, header, registers, start);
  enter(e, exit, op.getResults());
}

static void lowerWhile(Emitter &e, scf::WhileOp op) {
  Value start = startLoop(e);
  Block *header = addBlockFor(e, op.getBeforeArguments());
  Block *body = addBlockFor(e, op.getAfterArguments());
  Block *exit = addBlockFor(e, op.getResults());
  LLVM::BrOp::create(e, e.getRegisters(op.getInits()), header);

  enter(e, header, op.getBeforeArguments());
  e.lower(*op.getBeforeBody());
  scf::ConditionOp condition = op.getConditionOp();
  Values registers = e.getRegisters(condition.getArgs());
  LLVM::CondBrOp::create(e, e.get(condition.getCondition()), body, registers,
                         exit, registers);

  enter(e, body, op.getAfterArguments());
  repeat(e, header, lowerBody(e, *op.getAfterBody()), start);
  enter(e, exit, op.getResults());
}

void cake::nvvm::addControlFlowLowerings(Lowerings &table) {
  table.add<scf::IfOp>(lowerIf);
  table.add<scf::ForOp>(lowerFor);
  table.add<scf::WhileOp>(lowerWhile);
  table.ignore<scf::YieldOp, scf::ConditionOp>();
}
