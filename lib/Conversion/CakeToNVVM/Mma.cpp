//===- Mma.cpp - Matrix products of one warp ------------------------------===//

#include "Emitter.h"

using namespace mlir;
using namespace cake;
using namespace cake::nvvm;

static StringRef spellForm(Type element) {
  if (element.isInteger())
    return "k32.row.col.s32.s8.s8.s32";
  if (element.isF32())
    return "k8.row.col.f32.tf32.tf32.f32";
  return element.isF16() ? "k16.row.col.f32.f16.f16.f32"
                         : "k16.row.col.f32.bf16.bf16.f32";
}

static void lowerMma(Emitter &e, hw::MmaOp op) {
  Values before = e.getElements(op.getAccumulator());
  Assembly ptx(e);
  std::string d = ptx.write(before.front().getType(), before.size());
  std::string a = ptx.read(e.getElements(op.getA()));
  std::string b = ptx.read(e.getElements(op.getB()));
  std::string c = ptx.read(before);
  e.bind(op, ptx.emit("mma.sync.aligned.m16n8" + spellForm(op.getElement()) +
                      " {" + d + "}, {" + a + "}, {" + b + "}, {" + c + "};"));
}

static void lowerMovmatrix(Emitter &e, hw::MovmatrixOp op) {
  Assembly ptx(e);
  std::string to = ptx.write(e.getI32Type());
  std::string from = ptx.read(e.get(op.getValue()));
  e.bind(op, ptx.emit("movmatrix.sync.aligned.m8n8.trans.b16 " + to + ", " +
                      from + ";"));
}

void cake::nvvm::addMmaLowerings(Lowerings &table) {
  table.add<hw::MmaOp>(lowerMma);
  table.add<hw::MovmatrixOp>(lowerMovmatrix);
}
