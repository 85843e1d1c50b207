//===- AsyncCopies.cpp - Copies that threads start ------------------------===//

#include "Emitter.h"

using namespace mlir;
using namespace cake;
using namespace cake::nvvm;

static void lowerCopy(Emitter &e, hw::AsyncCopyOp op) {
  unsigned bytes = getByteWidth(op.getPiece());
  Value base = e.get(op.getBase());
  Value source = LLVM::GEPOp::create(e, base.getType(),
                                     Emitter::getElementType(op.getPiece()),
                                     base, e.get(op.getOffset()));
  // What is not read is filled with zeros.
  Value read =
      LLVM::SelectOp::create(e, e.get(op.getInside()), e.i32(bytes), e.i32(0));
  Assembly ptx(e);
  std::string to = ptx.read(e.getSharedAddress(e.get(op.getAddress())));
  std::string from = ptx.read(source);
  std::string size = ptx.read(read);
  std::string guard = matchPattern(op.getMask(), m_One())
                          ? ""
                          : "@" + ptx.read(e.get(op.getMask())) + " ";
  ptx.emit(llvm::formatv(
      "{0}cp.async.{1}.shared.global [{2}], [{3}], {4}, {5};", guard,
      bytes == kMaxAccessBytes ? "cg" : "ca", to, from, bytes, size));
}

static void lowerCommit(Emitter &e, hw::AsyncCommitOp) {
  Assembly(e).emit("cp.async.commit_group;");
}

static void lowerWait(Emitter &e, hw::AsyncWaitOp op) {
  Assembly(e).emit("cp.async.wait_group " + Twine(op.getPending()) + ";");
}

static void lowerSignal(Emitter &e, hw::AsyncSignalOp op) {
  Assembly ptx(e);
  ptx.emit("cp.async.mbarrier.arrive.shared.b64 [" +
           ptx.read(e.getSharedAddress(e.get(op.getAddress()))) + "];");
}

void cake::nvvm::addAsyncCopyLowerings(Lowerings &table) {
  table.add<hw::AsyncCopyOp>(lowerCopy);
  table.add<hw::AsyncCommitOp>(lowerCommit);
  table.add<hw::AsyncWaitOp>(lowerWait);
  table.add<hw::AsyncSignalOp>(lowerSignal);
}
