//===- Wgmma.cpp - Warpgroup matrix products ------------------------------===//
//
// The product is assembly, because NVVM's op takes neither A in registers nor a
// run-time choice to accumulate.
//
//===----------------------------------------------------------------------===//

#include "Emitter.h"

using namespace mlir;
using namespace cake;
using namespace cake::nvvm;

/// A descriptor starts with bits 4 to 17 of an address.
static constexpr int64_t kAddressShift = 4;
static constexpr int64_t kAddressMask = 0x3FFF;

/// Adds the allocation's base. The sum stays within the address field, so the
/// upper word is left alone, and is usually a constant.
Values nvvm::rebase(Emitter &e, Value descriptor) {
  Value base =
      LLVM::AndOp::create(e,
                          LLVM::LShrOp::create(e, e.getSharedAddress(e.i32(0)),
                                               e.i32(kAddressShift)),
                          e.i32(kAddressMask));
  Value low = LLVM::TruncOp::create(e, e.getI32Type(), descriptor);
  Value high = LLVM::TruncOp::create(
      e, e.getI32Type(),
      LLVM::LShrOp::create(e, descriptor,
                           e.constant(e.getI64Type(), kWordBits)));
  return {LLVM::AddOp::create(e, low, base), high};
}

static std::string spellProduct(Emitter &e, Assembly &ptx, hw::WgmmaOp op,
                                StringRef accumulator) {
  std::string setup;
  auto describe = [&](const std::string &name, Value descriptor) {
    setup += "mov.b64 " + name + ", {" +
             ptx.read(rebase(e, e.get(descriptor))) + "};\n\t";
    return name;
  };
  bool inRegisters = isa<VectorType>(op.getA().getType());
  std::string a = inRegisters ? "{" + ptx.read(e.getElements(op.getA())) + "}"
                              : describe("a", op.getA());
  std::string b = describe("b", op.getB());
  Value metadata = op.getMetadata();
  if (metadata)
    b +=
        ", " + ptx.read(e.get(metadata)) + (op.getSecondPair() ? ", 1" : ", 0");
  Value flag = e.get(op.getAccumulate());
  std::string accumulate = matchPattern(flag, m_One())    ? "1"
                           : matchPattern(flag, m_Zero()) ? "0"
                                                          : ptx.read(flag);
  unsigned bytes = getByteWidth(op.getElement());
  std::string transposed;
  if (bytes == 2 && !inRegisters)
    transposed = op.getATransposed() ? ", 1" : ", 0";
  if (bytes == 2)
    transposed += op.getBTransposed() ? ", 1" : ", 0";
  // PTX calls `f8e4m3` just `e4m3`.
  StringRef element = getName(*getDataType(op.getElement()));
  element.consume_front("f8");
  return llvm::formatv(
      "{0}wgmma.mma_async{9}.sync.aligned.m64n{1}k{2}.f32.{3}.{3} "
      "{{{4}}, {5}, {6}, {7}, 1, 1{8};\n\t",
      setup, 2 * op.getType().getRegisters(),
      (metadata ? 2 : 1) * kWgmmaDepthBytes / bytes, element, accumulator, a, b,
      accumulate, transposed, metadata ? ".sp" : "");
}

static bool isPassive(Operation *op) {
  return op->getNumRegions() == 0 &&
         llvm::none_of(op->getOperandTypes(),
                       llvm::IsaPred<hw::InFlightType>) &&
         (isMemoryEffectFree(op) ||
          isa<hw::ExpectOp, hw::AssumeOp, hw::ConvergeOp>(op));
}

/// The product before or after `op`, if only arithmetic lies between them and
/// the later one is alone in using its accumulator.
static hw::WgmmaOp getNeighbour(hw::WgmmaOp op, bool after) {
  Operation *other = op;
  do
    other = after ? other->getNextNode() : other->getPrevNode();
  while (other && isPassive(other));
  auto product = dyn_cast_if_present<hw::WgmmaOp>(other);
  if (product && (after ? product : op).getAccumulator().hasOneUse())
    return product;
  return nullptr;
}

/// A run of products is one piece of assembly, emitted at the last of them,
/// because LLVM takes milliseconds over each list of an accumulator's
/// registers.
static void lowerProduct(Emitter &e, hw::WgmmaOp op) {
  if (getNeighbour(op, /*after=*/true))
    return;
  SmallVector<hw::WgmmaOp> run;
  for (; op; op = getNeighbour(op, /*after=*/false))
    run.insert(run.begin(), op);

  Assembly ptx(e);
  DenseMap<Value, std::string> spellings;
  // The newest value of each accumulator, in the order of the outputs.
  Values newest;
  for (hw::WgmmaOp product : run) {
    Value before = product.getAccumulator();
    std::string registers = spellings.lookup(before);
    if (registers.empty()) {
      registers = ptx.update(e.getElements(before));
      newest.push_back(before);
    }
    spellings[product] = registers;
    *llvm::find(newest, before) = product;
  }
  std::string text = "{ .reg .b64 a, b;\n\t";
  for (hw::WgmmaOp product : run)
    text += spellProduct(e, ptx, product, spellings.at(product));
  e.bindRegisters(newest, ptx.emit(text + "}"));
}

static void lowerHold(Emitter &e, hw::WgmmaHoldOp op) {
  if (op.getValue()) {
    e.bind(op, e.pin(e.getElements(op.getValue())));
    return;
  }
  Assembly ptx(e);
  ptx.write(e.getF32Type(), op.getType().getRegisters());
  e.bind(op, ptx.emit(""));
}

static void lowerTake(Emitter &e, hw::WgmmaTakeOp op) {
  e.bind(op, e.pin(e.getElements(op.getValue())));
}

static void lowerFence(Emitter &e, hw::WgmmaFenceOp) {
  NVVM::WgmmaFenceAlignedOp::create(e);
}

static void lowerCommit(Emitter &e, hw::WgmmaCommitOp) {
  NVVM::WgmmaGroupSyncAlignedOp::create(e);
}

static void lowerWait(Emitter &e, hw::WgmmaWaitOp op) {
  NVVM::WgmmaWaitGroupSyncOp::create(e, op.getPending());
}

void cake::nvvm::addWgmmaLowerings(Lowerings &table) {
  table.add<hw::WgmmaHoldOp>(lowerHold);
  table.add<hw::WgmmaFenceOp>(lowerFence);
  table.add<hw::WgmmaOp>(lowerProduct);
  table.add<hw::WgmmaCommitOp>(lowerCommit);
  table.add<hw::WgmmaWaitOp>(lowerWait);
  table.add<hw::WgmmaTakeOp>(lowerTake);
}
