//===- Arithmetic.cpp - Constants, integers and selects -------------------===//

#include "Emitter.h"

using namespace mlir;
using namespace cake::nvvm;
using LLVM::ICmpPredicate;

static Value lowerScalarConstant(Emitter &e, TypedAttr value) {
  Type type = Emitter::getElementType(value.getType());
  if (type == value.getType())
    return e.constant(value);
  APInt bits = cast<FloatAttr>(value).getValue().bitcastToAPInt();
  return e.constant(e.getIntegerAttr(type, bits));
}

static void lowerConstant(Emitter &e, arith::ConstantOp op) {
  Values elements;
  if (auto dense = dyn_cast<DenseElementsAttr>(op.getValue())) {
    for (Attribute element : dense.getValues<Attribute>())
      elements.push_back(lowerScalarConstant(e, cast<TypedAttr>(element)));
  } else {
    elements.push_back(lowerScalarConstant(e, op.getValue()));
  }
  e.bind(op, elements);
}

/// A signed division that rounds up or down.
static Value divide(Emitter &e, Value a, Value b, bool up) {
  Type type = a.getType();
  Value zero = e.constant(type, 0);
  APInt divisor;
  bool positive =
      matchPattern(b, m_ConstantInt(&divisor)) && divisor.isStrictlyPositive();
  if (positive && divisor.isPowerOf2()) {
    Value floor =
        LLVM::AShrOp::create(e, a, e.constant(type, divisor.logBase2()));
    if (!up)
      return floor;
    Value rest =
        LLVM::AndOp::create(e, a, e.constant(type, divisor.getSExtValue() - 1));
    Value inexact = e.compare(ICmpPredicate::ne, rest, zero);
    return LLVM::AddOp::create(e, floor,
                               LLVM::ZExtOp::create(e, type, inexact));
  }
  Value quotient = LLVM::SDivOp::create(e, a, b);
  Value rest = LLVM::SRemOp::create(e, a, b);
  // Truncation went the wrong way if the rest has the sign that `up` names,
  // taken relative to the divisor's.
  Value wrong =
      e.compare(up ? ICmpPredicate::sgt : ICmpPredicate::slt, rest, zero);
  if (!positive)
    wrong = LLVM::SelectOp::create(
        e, e.compare(ICmpPredicate::slt, b, zero),
        e.compare(up ? ICmpPredicate::slt : ICmpPredicate::sgt, rest, zero),
        wrong);
  Value step =
      LLVM::SelectOp::create(e, wrong, e.constant(type, up ? 1 : -1), zero);
  return LLVM::AddOp::create(e, quotient, step);
}

template <bool Up>
static Value lowerDivision(Emitter &e, Operation *, ValueRange x) {
  return divide(e, x[0], x[1], Up);
}

/// As in PTX, a shift by the width or more shifts everything out, where LLVM's
/// would give poison.
template <typename Op>
static Value lowerShift(Emitter &e, Operation *, ValueRange x) {
  Type type = x[0].getType();
  unsigned bits = type.getIntOrFloatBitWidth();
  APInt amount;
  if (matchPattern(x[1], m_ConstantInt(&amount)) && amount.ult(bits))
    return Op::create(e, x[0], x[1]);
  Value last = e.constant(type, bits - 1);
  if (std::is_same_v<Op, LLVM::AShrOp>)
    return Op::create(e, x[0], LLVM::UMinOp::create(e, x[1], last));
  return LLVM::SelectOp::create(e, e.compare(ICmpPredicate::ule, x[1], last),
                                Op::create(e, x[0], x[1]), e.constant(type, 0));
}

static Value lowerCompare(Emitter &e, Operation *op, ValueRange x) {
  StringRef name = stringifyEnum(cast<arith::CmpIOp>(op).getPredicate());
  return e.compare(LLVM::symbolizeICmpPredicate(name).value(), x[0], x[1]);
}

static Value lowerSelect(Emitter &e, Operation *, ValueRange x) {
  return LLVM::SelectOp::create(e, x[0], x[1], x[2]);
}

/// For the intrinsics that can make poison of one input, and must not.
template <typename Op>
static Value lowerAsTotal(Emitter &e, Operation *, ValueRange x) {
  return Op::create(e, x[0].getType(), x[0], false);
}

static void lowerBitcast(Emitter &e, arith::BitcastOp op) {
  e.bind(op, e.regroup(e.getElements(op.getIn()),
                       Emitter::getElementType(op.getType())));
}

void cake::nvvm::addArithmeticLowerings(Lowerings &table) {
  table.add<arith::ConstantOp>(lowerConstant);
  table.add<arith::BitcastOp>(lowerBitcast);
  table.addElementwise<arith::AddIOp>(lowerAs<LLVM::AddOp>);
  table.addElementwise<arith::SubIOp>(lowerAs<LLVM::SubOp>);
  table.addElementwise<arith::MulIOp>(lowerAs<LLVM::MulOp>);
  table.addElementwise<arith::DivSIOp>(lowerAs<LLVM::SDivOp>);
  table.addElementwise<arith::DivUIOp>(lowerAs<LLVM::UDivOp>);
  table.addElementwise<arith::RemSIOp>(lowerAs<LLVM::SRemOp>);
  table.addElementwise<arith::RemUIOp>(lowerAs<LLVM::URemOp>);
  table.addElementwise<arith::CeilDivSIOp>(lowerDivision<true>);
  table.addElementwise<arith::FloorDivSIOp>(lowerDivision<false>);
  table.addElementwise<arith::MinSIOp>(lowerAs<LLVM::SMinOp>);
  table.addElementwise<arith::MinUIOp>(lowerAs<LLVM::UMinOp>);
  table.addElementwise<arith::MaxSIOp>(lowerAs<LLVM::SMaxOp>);
  table.addElementwise<arith::MaxUIOp>(lowerAs<LLVM::UMaxOp>);
  table.addElementwise<arith::AndIOp>(lowerAs<LLVM::AndOp>);
  table.addElementwise<arith::OrIOp>(lowerAs<LLVM::OrOp>);
  table.addElementwise<arith::XOrIOp>(lowerAs<LLVM::XOrOp>);
  table.addElementwise<arith::ShLIOp>(lowerShift<LLVM::ShlOp>);
  table.addElementwise<arith::ShRSIOp>(lowerShift<LLVM::AShrOp>);
  table.addElementwise<arith::ShRUIOp>(lowerShift<LLVM::LShrOp>);
  table.addElementwise<arith::CmpIOp>(lowerCompare);
  table.addPairwise<arith::SelectOp>(lowerSelect);
  table.addElementwise<arith::ExtSIOp>(lowerAsCast<LLVM::SExtOp>);
  table.addElementwise<arith::ExtUIOp>(lowerAsCast<LLVM::ZExtOp>);
  table.addElementwise<arith::TruncIOp>(lowerAsCast<LLVM::TruncOp>);
  table.addElementwise<math::AbsIOp>(lowerAsTotal<LLVM::AbsOp>);
  table.addElementwise<math::CtPopOp>(lowerAs<LLVM::CtPopOp>);
  table.addElementwise<math::CountLeadingZerosOp>(
      lowerAsTotal<LLVM::CountLeadingZerosOp>);
  table.addElementwise<math::CountTrailingZerosOp>(
      lowerAsTotal<LLVM::CountTrailingZerosOp>);
}
