//===- Watchdog.cpp - A build of a kernel that cannot wait for ever -------===//

#include "Watchdog.h"

using namespace mlir;
using namespace cake;
using namespace cake::nvvm;
using LLVM::ICmpPredicate;

/// A barrier's counter has the threads that have come in its lower half, and
/// the number of the round in its upper half.
static constexpr int64_t kCounterBytes = 4;
static constexpr int64_t kRoundShift = 16;
static constexpr int64_t kNanosecondsPerMillisecond = 1000000;
/// Each kind of site is given this fraction more time than the one before.
static constexpr int64_t kGraceDivisor = 8;

static StringRef describe(SiteKind kind) {
  switch (kind) {
  case SiteKind::Loop:
    return "loop";
  case SiteKind::MbarrierWait:
    return "mbarrier wait";
  case SiteKind::Barrier:
    return "barrier";
  case SiteKind::ClusterBarrier:
    return "cluster barrier";
  case SiteKind::CounterWait:
    return "counter wait";
  }
  llvm_unreachable("unknown site kind");
}

Watchdog::Watchdog(Emitter &emitter, WatchdogTable &table, hw::KernelOp kernel,
                   plan::Kernel &plan)
    : e(emitter), table(table), kernelName(e.getStringAttr(plan.name)),
      arrived(e.addVariable()) {
  auto stop = [](hw::BarrierOp) { return WalkResult::interrupt(); };
  if (!kernel.walk(stop).wasInterrupted())
    return;
  countersAddress = llvm::alignTo(plan.sharedBytes, kCounterBytes);
  plan.sharedBytes = countersAddress + kNamedBarriers * kCounterBytes;
  Value thread = NVVM::ThreadIdXOp::create(e, e.getI32Type());
  Assembly ptx(e);
  std::string clears =
      ptx.read(e.compare(ICmpPredicate::ult, thread, e.i32(kNamedBarriers)));
  std::string counter = ptx.read(getCounter(thread));
  ptx.emit("@" + clears + " st.shared.b32 [" + counter + "], 0; bar.sync 0;");
}

Value Watchdog::getCounter(Value id) {
  Value offset =
      LLVM::MulOp::create(e, LLVM::URemOp::create(e, id, e.i32(kNamedBarriers)),
                          e.i32(kCounterBytes));
  return e.getSharedAddress(
      LLVM::AddOp::create(e, offset, e.i32(countersAddress)));
}

Value Watchdog::now() { return NVVM::GlobalTimerOp::create(e, e.getI64Type()); }

Block *Watchdog::getReportBlock() {
  if (reportBlock)
    return reportBlock;
  OpBuilder::InsertionGuard guard(e);
  reportBlock = e.addBlock(e.getI32Type());
  e.setInsertionPointToEnd(reportBlock);
  Type pointer = e.getPointerType(NVVM::NVVMMemorySpace::Global);
  Value claim = LLVM::AddressOfOp::create(e, pointer, kClaimSymbol);
  Value report = LLVM::AddressOfOp::create(e, pointer, kReportSymbol);
  Assembly ptx(e);
  ptx.read({reportBlock->getArgument(0), claim, report});
  // All sleep for some milliseconds, or the trap of a thread that comes later
  // could cut the report short.
  ptx.emit(R"({
    .reg .pred skip; .reg .b32 word, index, size; .reg .b64 report;
    atom.relaxed.gpu.global.exch.b32 word, [$1], 1;
    ld.global.b64 report, [$2];
    setp.ne.b32 skip, word, 0;
    setp.eq.or.b64 skip, report, 0, skip;
    @skip bra done;
    mov.b32 word, %ctaid.z;
    mov.b32 size, %nctaid.y; mov.b32 index, %ctaid.y;
    mad.lo.u32 word, word, size, index;
    mov.b32 size, %nctaid.x; mov.b32 index, %ctaid.x;
    mad.lo.u32 word, word, size, index;
    st.relaxed.sys.global.b32 [report + 4], word;
    mov.b32 word, %tid.x;
    st.relaxed.sys.global.b32 [report + 8], word;
    st.release.sys.global.b32 [report], $0;
    fence.sc.sys;
  done:
    mov.b32 index, 0;
  rest:
    nanosleep.u32 1000000;
    add.u32 index, index, 1;
    setp.lt.u32 skip, index, 16;
    @skip bra rest;
    trap;
  })");
  LLVM::UnreachableOp::create(e);
  return reportBlock;
}

void Watchdog::require(SiteKind kind, Value condition) {
  table.sites.push_back(
      e.getDictionaryAttr({{"kind", e.getStringAttr(describe(kind))},
                           {"kernel", kernelName},
                           {"location", LocationAttr(e.getLoc())}}));
  Value site = e.i32(static_cast<int64_t>(table.sites.size()));
  Block *report = getReportBlock();
  Block *next = e.addBlock();
  LLVM::CondBrOp::create(e, condition, next, ValueRange(), report, site);
  e.setInsertionPointToEnd(next);
}

void Watchdog::check(SiteKind kind, Value start) {
  int64_t limit = table.milliseconds * kNanosecondsPerMillisecond;
  limit += limit / kGraceDivisor * static_cast<int64_t>(kind);
  Value elapsed = LLVM::SubOp::create(e, now(), start);
  require(kind, e.compare(ICmpPredicate::slt, elapsed,
                          e.constant(e.getI64Type(), limit)));
}

void Watchdog::poll(SiteKind kind, function_ref<Value()> attempt) {
  Value start = now();
  Block *header = e.addBlock();
  LLVM::BrOp::create(e, header);
  e.setInsertionPointToEnd(header);
  Value done = attempt();
  Block *retry = e.addBlock();
  e.setInsertionPointToEnd(retry);
  check(kind, start);
  LLVM::BrOp::create(e, header);
  Block *exit = e.addBlock();
  e.setInsertionPointToEnd(header);
  LLVM::CondBrOp::create(e, done, exit, retry);
  e.setInsertionPointToEnd(exit);
}

void Watchdog::emulateBarrier(hw::BarrierOp op) {
  Value counter = getCounter(e.get(op.getId()));
  constexpr int64_t kRound = 1 << kRoundShift;
  // One lane counts the warp, and the last warp to come starts the next round.
  Assembly arrive(e);
  arrive.write(e.getI32Type());
  arrive.read({counter, e.i32(op.getThreads() - kWarpSize),
               e.i32(kRound - op.getThreads())});
  Value found = arrive
                    .emit(R"({
    .reg .pred leads, ends; .reg .b32 lane, old, count;
    bar.warp.sync -1;
    mov.b32 lane, %laneid;
    mov.b32 old, 0;
    setp.eq.b32 leads, lane, 0;
    @leads atom.acq_rel.cta.shared.add.u32 old, [$1], 32;
    and.b32 count, old, 0xFFFF;
    setp.eq.and.b32 ends, count, $2, leads;
    @ends red.release.cta.shared.add.u32 [$1], $3;
    shfl.sync.idx.b32 $0, old, 0, 31, -1;
  })")
                    .front();
  if (op.getArriveOnly())
    return;
  poll(SiteKind::Barrier, [&] {
    Assembly ptx(e);
    ptx.write(e.getI32Type());
    ptx.read(counter);
    Value current =
        ptx.emit("nanosleep.u32 20; ld.acquire.cta.shared.b32 $0, [$1];")
            .front();
    return e.compare(ICmpPredicate::uge, LLVM::XOrOp::create(e, current, found),
                     e.i32(kRound));
  });
  NVVM::SyncWarpOp::create(e, e.i32(kAllLanes));
}

void Watchdog::checkClusterTurn(bool arrives) {
  Value state = LLVM::LoadOp::create(e, e.getI32Type(), arrived);
  Value next = e.i32(arrives ? 1 : 0);
  require(SiteKind::ClusterBarrier, e.compare(ICmpPredicate::ne, state, next));
  LLVM::StoreOp::create(e, next, arrived);
}
