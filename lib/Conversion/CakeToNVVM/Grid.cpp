//===- Grid.cpp - Order between CTAs, and between launches ----------------===//

#include "Emitter.h"
#include "Watchdog.h"

using namespace mlir;
using namespace cake;
using namespace cake::nvvm;

template <typename Op> static Value getCounter(Emitter &e, Op op) {
  Value base = e.get(op.getCounters());
  return LLVM::GEPOp::create(e, base.getType(), e.getI32Type(), base,
                             e.get(op.getIndex()));
}

static void lowerSignal(Emitter &e, hw::CounterSignalOp op) {
  Assembly ptx(e);
  ptx.emit("red.release.gpu.global.add.u32 [" + ptx.read(getCounter(e, op)) +
           "], 1;");
}

static void lowerWait(Emitter &e, hw::CounterWaitOp op) {
  Value counter = getCounter(e, op), target = e.get(op.getTarget());
  auto test = [&](Assembly &ptx, const std::string &done) {
    std::string at = ptx.read(counter);
    return "ld.acquire.gpu.global.b32 count, [" + at + "]; setp.ge.s32 " +
           done + ", count, " + ptx.read(target) + ";";
  };
  Assembly ptx(e);
  if (Watchdog *watchdog = e.getWatchdog()) {
    watchdog->poll(SiteKind::CounterWait, [&] {
      return ptx
          .emit("{ .reg .b32 count; " + test(ptx, ptx.write(e.getI1Type())) +
                " }")
          .front();
    });
    return;
  }
  ptx.emit("{ .reg .pred done; .reg .b32 count; retry: " + test(ptx, "done") +
           " @!done bra retry; }");
}

void cake::nvvm::addGridLowerings(Lowerings &table) {
  table.add<hw::CounterSignalOp>(lowerSignal);
  table.add<hw::CounterWaitOp>(lowerWait);
  table.add<hw::DependencyWaitOp>([](Emitter &e, hw::DependencyWaitOp) {
    Assembly(e).emit("griddepcontrol.wait;");
  });
  table.add<hw::LaunchDependentsOp>([](Emitter &e, hw::LaunchDependentsOp) {
    Assembly(e).emit("griddepcontrol.launch_dependents;");
  });
}
