//===- Floats.cpp - Floating-point arithmetic -----------------------------===//
//
// No fast-math flag reaches LLVM, so nothing is contracted or reordered.
//
//===----------------------------------------------------------------------===//

#include "Emitter.h"

#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace cake::nvvm;

static Value widen(Emitter &e, Value value) {
  Type f32 = e.getF32Type();
  if (value.getType() == f32)
    return value;
  // Each half of a word of bf16 takes one instruction this way; `cvt` takes two
  // for the upper half.
  auto half = value.getDefiningOp<LLVM::ExtractElementOp>();
  if (!half || !value.getType().isBF16() ||
      half.getVector().getType().getNumElements() != 2)
    return LLVM::FPExtOp::create(e, f32, value);
  Value word = LLVM::BitcastOp::create(e, e.getI32Type(), half.getVector());
  constexpr int64_t kHalfBits = 16;
  Value bits;
  if (matchPattern(half.getPosition(), m_Zero()))
    bits = LLVM::ShlOp::create(e, word, e.i32(kHalfBits));
  else
    bits = LLVM::AndOp::create(e, word, e.i32(-(1 << kHalfBits)));
  return LLVM::BitcastOp::create(e, f32, bits);
}

/// How PTX spells a pair of 8-bit floats of this type; empty for other types.
static StringRef getBytePair(Value value) {
  Type type = getElementTypeOrSelf(value);
  if (isa<Float8E4M3FNType>(type))
    return "e4m3x2";
  return isa<Float8E5M2Type>(type) ? "e5m2x2" : "";
}

/// Makes an f16. A byte of a vector is converted together with its neighbour,
/// and LLVM then merges the two calls.
static Value widenByte(Emitter &e, Value byte, StringRef format) {
  Value pair;
  int64_t position = 0;
  APInt index;
  auto element = byte.getDefiningOp<LLVM::ExtractElementOp>();
  if (element && element.getVector().getType().getNumElements() % 2 == 0 &&
      matchPattern(element.getPosition(), m_ConstantInt(&index))) {
    position = index.getSExtValue();
    auto pairs = VectorType::get(
        element.getVector().getType().getNumElements() / 2, e.getI16Type());
    pair = LLVM::ExtractElementOp::create(
        e, LLVM::BitcastOp::create(e, pairs, element.getVector()),
        e.i32(position / 2));
  } else {
    pair = LLVM::ZExtOp::create(e, e.getI16Type(), byte);
  }
  Value halves = e.call("llvm.nvvm." + format + ".to.f16x2.rn",
                        VectorType::get(2, e.getF16Type()), pair);
  return e.unpack(halves)[position % 2];
}

static Value lowerExtend(Emitter &e, Operation *op, ValueRange x) {
  StringRef format = getBytePair(op->getOperand(0));
  if (format.empty())
    return widen(e, x[0]);
  Type type = Emitter::getElementType(op->getResult(0).getType());
  Value half = widenByte(e, x[0], format);
  if (type.isF16())
    return half;
  Value wide = widen(e, half);
  if (type.isF32())
    return wide;
  return LLVM::FPTruncOp::create(e, type, wide);
}

/// To 8 bits it saturates. `Emitter::pack` joins two such conversions.
static Value lowerTruncate(Emitter &e, Operation *op, ValueRange x) {
  StringRef format = getBytePair(op->getResult(0));
  if (format.empty())
    return lowerAsCast<LLVM::FPTruncOp>(e, op, x);
  Value pair = e.call("llvm.nvvm.ff.to." + format + ".rn", e.getI16Type(),
                      {e.constant(e.getF32FloatAttr(0)), widen(e, x[0])});
  return LLVM::TruncOp::create(e, e.getI8Type(), pair);
}

/// Computes an op on any float in f32, as `instruction(x * before) * after`.
static Value approximate(Emitter &e, StringRef instruction, ValueRange x,
                         float before = 1, float after = 1) {
  auto scale = [&](Value value, float factor) -> Value {
    if (factor == 1)
      return value;
    return LLVM::FMulOp::create(e, value,
                                e.constant(e.getF32FloatAttr(factor)));
  };
  Values operands = llvm::map_to_vector(
      x, [&](Value value) { return scale(widen(e, value), before); });
  Assembly ptx(e);
  std::string to = ptx.write(e.getF32Type());
  std::string from = ptx.read(operands);
  Value result = scale(
      ptx.emitPure(instruction + ".f32 " + to + ", " + from + ";").front(),
      after);
  if (x[0].getType() == result.getType())
    return result;
  return LLVM::FPTruncOp::create(e, x[0].getType(), result);
}

/// Saturates, and makes zero of a NaN, where LLVM's casts would give poison.
template <bool Signed>
static Value lowerToInteger(Emitter &e, Operation *op, ValueRange x) {
  Type type = Emitter::getElementType(op->getResult(0).getType());
  Value value = widen(e, x[0]);
  if (!type.isInteger(kWordBits))
    return e.call(Signed ? "llvm.fptosi.sat" : "llvm.fptoui.sat", type, value);
  return e.call(Signed ? "llvm.nvvm.f2i.rz" : "llvm.nvvm.f2ui.rz", type, value);
}

static bool allows(Operation *op, arith::FastMathFlags flags) {
  return bitEnumContainsAny(
      cast<arith::ArithFastMathInterface>(op).getFastMathFlagsAttr().getValue(),
      flags);
}

static Value lowerDivide(Emitter &e, Operation *op, ValueRange x) {
  if (!allows(op, arith::FastMathFlags::afn | arith::FastMathFlags::arcp))
    return LLVM::FDivOp::create(e, x[0], x[1]);
  if (matchPattern(x[0], m_OneFloat()))
    return approximate(e, "rcp.approx.ftz", x[1]);
  return approximate(e, "div.approx.ftz", x);
}

static Value lowerSqrt(Emitter &e, Operation *op, ValueRange x) {
  if (allows(op, arith::FastMathFlags::afn))
    return approximate(e, "sqrt.approx.ftz", x);
  return lowerAs<LLVM::SqrtOp>(e, op, x);
}

static Value lowerCompare(Emitter &e, Operation *op, ValueRange x) {
  arith::CmpFPredicate predicate = cast<arith::CmpFOp>(op).getPredicate();
  std::optional<LLVM::FCmpPredicate> same =
      LLVM::symbolizeFCmpPredicate(stringifyEnum(predicate));
  if (!same)
    return e.constant(
        e.getBoolAttr(predicate == arith::CmpFPredicate::AlwaysTrue));
  return LLVM::FCmpOp::create(e, *same, x[0], x[1]);
}

template <typename Op>
static void addApproximation(Lowerings &table, StringRef instruction,
                             float before = 1, float after = 1) {
  table.addElementwise<Op>([=](Emitter &e, Operation *, ValueRange x) {
    return approximate(e, instruction, x, before, after);
  });
}

/// For an op that has forms for two `f16`, and from Hopper on for two `bf16`.
template <typename Op>
static void addPackedApproximation(Lowerings &table, StringRef single,
                                   StringRef twoF16, StringRef twoBf16) {
  table.addPairwise<Op>([=](Emitter &e, Operation *, ValueRange x) -> Value {
    auto pair = dyn_cast<VectorType>(x[0].getType());
    if (!pair)
      return approximate(e, single, x);
    bool isF16 = pair.getElementType().isF16();
    Values halves = e.unpack(x[0]);
    if (!isF16 && e.precedesHopper()) {
      for (Value &half : halves)
        half = approximate(e, single, half);
      return e.pack(halves);
    }
    Assembly ptx(e);
    std::string to = ptx.write(e.getI32Type());
    std::string from = ptx.read(e.regroup(halves, e.getI32Type()));
    Values word =
        ptx.emitPure((isF16 ? twoF16 : twoBf16) + " " + to + ", " + from + ";");
    return LLVM::BitcastOp::create(e, pair, word.front());
  });
}

void cake::nvvm::addFloatLowerings(Lowerings &table) {
  table.addPairwise<arith::AddFOp>(lowerAs<LLVM::FAddOp>);
  table.addPairwise<arith::SubFOp>(lowerAs<LLVM::FSubOp>);
  table.addPairwise<arith::MulFOp>(lowerAs<LLVM::FMulOp>);
  table.addPairwise<arith::NegFOp>(lowerAs<LLVM::FNegOp>);
  table.addPairwise<arith::MinNumFOp>(lowerAs<LLVM::MinNumOp>);
  table.addPairwise<arith::MaxNumFOp>(lowerAs<LLVM::MaxNumOp>);
  table.addPairwise<arith::MinimumFOp>(lowerAs<LLVM::MinimumOp>);
  table.addPairwise<arith::MaximumFOp>(lowerAs<LLVM::MaximumOp>);
  table.addPairwise<math::AbsFOp>(lowerAs<LLVM::FAbsOp>);
  table.addPairwise<math::FmaOp>(lowerAs<LLVM::FMAOp>);
  table.addElementwise<arith::DivFOp>(lowerDivide);
  table.addElementwise<arith::CmpFOp>(lowerCompare);
  table.addElementwise<arith::ExtFOp>(lowerExtend);
  table.addElementwise<arith::TruncFOp>(lowerTruncate);
  table.addElementwise<arith::SIToFPOp>(lowerAsCast<LLVM::SIToFPOp>);
  table.addElementwise<arith::UIToFPOp>(lowerAsCast<LLVM::UIToFPOp>);
  table.addElementwise<arith::FPToSIOp>(lowerToInteger<true>);
  table.addElementwise<arith::FPToUIOp>(lowerToInteger<false>);
  table.addElementwise<math::CopySignOp>(lowerAs<LLVM::CopySignOp>);
  table.addElementwise<math::FloorOp>(lowerAs<LLVM::FFloorOp>);
  table.addElementwise<math::CeilOp>(lowerAs<LLVM::FCeilOp>);
  table.addElementwise<math::RoundEvenOp>(lowerAs<LLVM::RoundEvenOp>);
  table.addElementwise<math::SqrtOp>(lowerSqrt);
  addApproximation<math::RsqrtOp>(table, "rsqrt.approx.ftz");
  addPackedApproximation<math::Exp2Op>(
      table, "ex2.approx.ftz", "ex2.approx.f16x2", "ex2.approx.ftz.bf16x2");
  addApproximation<math::ExpOp>(table, "ex2.approx.ftz", llvm::numbers::log2ef);
  addApproximation<math::Log2Op>(table, "lg2.approx.ftz");
  addApproximation<math::LogOp>(table, "lg2.approx.ftz", 1,
                                llvm::numbers::ln2f);
  addPackedApproximation<math::TanhOp>(
      table, "tanh.approx", "tanh.approx.f16x2", "tanh.approx.bf16x2");
  addApproximation<math::SinOp>(table, "sin.approx.ftz");
  addApproximation<math::CosOp>(table, "cos.approx.ftz");
}
