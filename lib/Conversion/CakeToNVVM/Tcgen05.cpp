//===- Tcgen05.cpp - Tensor memory, its products, and launch control ------===//

#include "Emitter.h"

using namespace mlir;
using namespace cake;
using namespace cake::nvvm;
using llvm::formatv;

template <typename Op> static unsigned getGroup(Op op) {
  return op.getPair() ? 2 : 1;
}

static Value getTmemBase(Emitter &e) {
  return LLVM::LoadOp::create(e, e.getI32Type(), e.getTmemVariable());
}

static std::string readTmem(Emitter &e, Assembly &ptx, Value address) {
  Value sum = LLVM::AddOp::create(e, e.get(address), getTmemBase(e));
  return "[" + ptx.read(sum) + "]";
}

static std::string readShared(Emitter &e, Assembly &ptx, Value address) {
  return "[" + ptx.read(e.getSharedAddress(e.get(address))) + "]";
}

/// Declares the register `name`, and puts a descriptor in it.
static std::string describe(Emitter &e, Assembly &ptx, StringRef name,
                            Value descriptor) {
  return formatv(".reg .b64 {0};\n\tmov.b64 {0}, {{{1}};\n\t", name,
                 ptx.read(rebase(e, e.get(descriptor))));
}

static void lowerAlloc(Emitter &e, hw::TmemAllocOp op) {
  Assembly ptx(e);
  ptx.emit(formatv(
      "tcgen05.alloc.cta_group::{0}.sync.aligned.shared::cta.b32 {1}, {2};",
      getGroup(op), readShared(e, ptx, op.getSlot()), op.getColumns()));
}

static void lowerRelinquish(Emitter &e, hw::TmemRelinquishOp op) {
  Assembly(e).emit(
      formatv("tcgen05.relinquish_alloc_permit.cta_group::{0}.sync.aligned;",
              getGroup(op)));
}

static void lowerAttach(Emitter &e, hw::TmemAttachOp op) {
  Value base = LLVM::LoadOp::create(e, e.getI32Type(),
                                    e.getSharedPointer(e.get(op.getSlot())));
  LLVM::StoreOp::create(e, base, e.getTmemVariable());
}

static void lowerDealloc(Emitter &e, hw::TmemDeallocOp op) {
  Assembly ptx(e);
  ptx.emit(formatv("tcgen05.dealloc.cta_group::{0}.sync.aligned.b32 {1}, {2};",
                   getGroup(op), ptx.read(getTmemBase(e)), op.getColumns()));
}

static void lowerLoad(Emitter &e, hw::TmemLoadOp op) {
  Assembly ptx(e);
  unsigned count = op.getType().getNumElements();
  std::string registers = ptx.write(op.getType().getElementType(), count);
  e.bind(op, ptx.emit(
                 formatv("tcgen05.ld.sync.aligned.32x32b.x{0}.b32 {{{1}}, {2};",
                         count, registers, readTmem(e, ptx, op.getAddress()))));
}

static void lowerWaitLoad(Emitter &e, hw::TmemWaitLoadOp op) {
  Assembly(e).emit("tcgen05.wait::ld.sync.aligned;");
  for (auto [value, loaded] : llvm::zip_equal(op.getValues(), op.getLoaded()))
    e.bind(loaded, e.pin(e.getElements(value)));
}

static void lowerStore(Emitter &e, hw::TmemStoreOp op) {
  Assembly ptx(e);
  Values values = e.getElements(op.getValue());
  std::string address = readTmem(e, ptx, op.getAddress());
  ptx.emit(formatv("tcgen05.st.sync.aligned.32x32b.x{0}.b32 {1}, {{{2}};",
                   values.size(), address, ptx.read(values)));
}

static void lowerWaitStore(Emitter &e, hw::TmemWaitStoreOp) {
  Assembly(e).emit("tcgen05.wait::st.sync.aligned;");
}

static void lowerFence(Emitter &e, hw::TmemFenceOp op) {
  Assembly(e).emit(formatv("tcgen05.fence::{0}_thread_sync;",
                           op.getAfter() ? "after" : "before"));
}

static void lowerProduct(Emitter &e, hw::Tcgen05MmaOp op) {
  Assembly ptx(e);
  std::string setup = describe(e, ptx, "b", op.getB());
  SmallVector<std::string> operands = {readTmem(e, ptx, op.getAccumulator()),
                                       "a", "b"};
  if (op.getA().getType().isInteger(64))
    setup += describe(e, ptx, "a", op.getA());
  else
    operands[1] = readTmem(e, ptx, op.getA());
  operands.push_back(ptx.read(e.get(op.getInstruction())));
  for (Value scale : op.getScales())
    operands.push_back(readTmem(e, ptx, scale));
  operands.push_back(ptx.read(e.get(op.getAccumulate())));
  StringRef kind = !op.getScales().empty()
                       ? "mxf8f6f4.block_scale.scale_vec::1X"
                   : op.getF8() ? "f8f6f4"
                                : "f16";
  ptx.emit(formatv("{{ {0}tcgen05.mma.cta_group::{1}.kind::{2} {3}; }", setup,
                   getGroup(op), kind, llvm::join(operands, ", ")));
}

static void lowerCopy(Emitter &e, hw::Tcgen05CopyOp op) {
  Assembly ptx(e);
  std::string setup = describe(e, ptx, "source", op.getSource());
  ptx.emit(
      formatv("{{ {0}tcgen05.cp.cta_group::{1}.32x128b.warpx4 {2}, source; }",
              setup, getGroup(op), readTmem(e, ptx, op.getAddress())));
}

static void lowerCommit(Emitter &e, hw::Tcgen05CommitOp op) {
  Assembly ptx(e);
  std::string operands = readShared(e, ptx, op.getBarrier());
  if (op.getMulticast()) {
    Value mask =
        LLVM::TruncOp::create(e, e.getI16Type(), e.get(op.getMulticast()));
    operands += ", " + ptx.read(mask);
  }
  ptx.emit(formatv("tcgen05.commit.cta_group::{0}.mbarrier::arrive::one."
                   "shared::cluster{1}.b64 {2};",
                   getGroup(op), op.getMulticast() ? ".multicast::cluster" : "",
                   operands));
}

static void lowerCancel(Emitter &e, hw::ClusterCancelOp op) {
  Assembly ptx(e);
  std::string address = readShared(e, ptx, op.getAddress());
  ptx.emit(formatv("clusterlaunchcontrol.try_cancel.async.shared::cta."
                   "mbarrier::complete_tx::bytes{0}.b128 {1}, {2};",
                   op.getMulticast() ? ".multicast::cluster::all" : "", address,
                   readShared(e, ptx, op.getBarrier())));
}

/// The id of a response that cancelled nothing may not be asked for.
static void lowerQuery(Emitter &e, hw::ClusterQueryOp op) {
  Assembly ptx(e);
  std::string cancelled = ptx.write(e.getI1Type());
  std::string id = ptx.update({e.i32(0), e.i32(0), e.i32(0)});
  std::string halves =
      ptx.read(e.regroup(e.getElements(op.getResponse()), e.getI64Type()));
  e.bindRegisters(
      op.getResults(),
      ptx.emit(formatv(
          "{{ .reg .b128 response;\n\tmov.b128 response, {{{0}};\n\t"
          "clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 {1}, "
          "response;\n\t@{1} clusterlaunchcontrol.query_cancel."
          "get_first_ctaid.v4.b32.b128 {{{2}, _}, response; }",
          halves, cancelled, id)));
}

void cake::nvvm::addTcgen05Lowerings(Lowerings &table) {
  table.add<hw::TmemAllocOp>(lowerAlloc);
  table.add<hw::TmemRelinquishOp>(lowerRelinquish);
  table.add<hw::TmemAttachOp>(lowerAttach);
  table.add<hw::TmemDeallocOp>(lowerDealloc);
  table.add<hw::TmemLoadOp>(lowerLoad);
  table.add<hw::TmemWaitLoadOp>(lowerWaitLoad);
  table.add<hw::TmemStoreOp>(lowerStore);
  table.add<hw::TmemWaitStoreOp>(lowerWaitStore);
  table.add<hw::TmemFenceOp>(lowerFence);
  table.add<hw::Tcgen05MmaOp>(lowerProduct);
  table.add<hw::Tcgen05CopyOp>(lowerCopy);
  table.add<hw::Tcgen05CommitOp>(lowerCommit);
  table.add<hw::ClusterCancelOp>(lowerCancel);
  table.add<hw::ClusterQueryOp>(lowerQuery);
}
