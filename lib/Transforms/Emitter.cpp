//===- Emitter.cpp - A builder for the derivation's arithmetic ------------===//

#include "Emitter.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace cake;

static constexpr unsigned kRegisterBits = 32;

Value Emitter::constant(TypedAttr value) {
  if (!constantBlock)
    return arith::ConstantOp::create(*this, value);
  Value &known = constants[value];
  if (!known) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(constantBlock);
    known = arith::ConstantOp::create(*this, value);
  }
  return known;
}

Value Emitter::materialize(Operand operand, Type type) {
  return operand.value ? operand.value
                       : constant(getIntegerAttr(type, operand.constant));
}

Value Emitter::div(Value a, int64_t b) {
  if (llvm::isPowerOf2_64(b))
    return binary<arith::ShRUIOp>(a, llvm::Log2_64(b));
  return binary<arith::DivUIOp>(a, b);
}

Value Emitter::rem(Value a, int64_t b) {
  if (llvm::isPowerOf2_64(b))
    return bitAnd(a, b - 1);
  return binary<arith::RemUIOp>(a, b);
}

Value Emitter::compare(arith::CmpIPredicate predicate, Value a, Operand b) {
  return createOrFold<arith::CmpIOp>(predicate, a, materialize(b, a.getType()));
}

Value Emitter::choose(Value condition, Value a, Value b) {
  return createOrFold<arith::SelectOp>(condition, a, b);
}

Value Emitter::signExtend(Value value) {
  return createOrFold<arith::ExtSIOp>(getI64Type(), value);
}

Value Emitter::zeroExtend(Value value, Type type) {
  return createOrFold<arith::ExtUIOp>(type, value);
}

Emitter::Values Emitter::toElements(Value vector) {
  if (auto source = vector.getDefiningOp<vector::FromElementsOp>())
    return Values(source.getElements());
  return Values(vector::ToElementsOp::create(*this, vector).getElements());
}

Value Emitter::fromElements(ValueRange elements) {
  auto type = VectorType::get(int64_t(elements.size()), elements[0].getType());
  auto source = elements[0].getDefiningOp<vector::ToElementsOp>();
  if (source && llvm::equal(source.getElements(), elements))
    return source.getSource();
  return vector::FromElementsOp::create(*this, type, elements);
}

Value Emitter::reinterpret(ValueRange scalars, VectorType type) {
  Value vector = fromElements(scalars);
  auto earlier = vector.getDefiningOp<vector::BitCastOp>();
  if (earlier && earlier.getSourceVectorType() == type)
    return earlier.getSource();
  return vector::BitCastOp::create(*this, type, vector);
}

Emitter::Values Emitter::toRegisters(ValueRange scalars) {
  Type type = scalars[0].getType();
  unsigned bits = type.getIntOrFloatBitWidth();
  Values registers;
  if (bits == 1 || bits == kRegisterBits) {
    for (Value scalar : scalars)
      registers.push_back(
          bits == 1      ? zeroExtend(scalar, getI32Type())
          : type.isF32() ? createOrFold<arith::BitcastOp>(getI32Type(), scalar)
                         : scalar);
    return registers;
  }
  size_t group = std::max(kRegisterBits / bits, 1U);
  auto words =
      VectorType::get(std::max(bits / kRegisterBits, 1U), getI32Type());
  for (size_t first = 0; first < scalars.size(); first += group) {
    Values part(scalars.drop_front(first).take_front(group));
    while (part.size() < group)
      part.push_back(zero(type));
    registers.append(toElements(reinterpret(part, words)));
  }
  return registers;
}

Emitter::Values Emitter::fromRegisters(ValueRange registers, Type scalar,
                                       unsigned count) {
  unsigned bits = scalar.getIntOrFloatBitWidth();
  Values scalars;
  if (bits == 1 || bits == kRegisterBits) {
    for (Value word : registers)
      scalars.push_back(bits == 1 ? createOrFold<arith::TruncIOp>(scalar, word)
                        : scalar.isF32()
                            ? createOrFold<arith::BitcastOp>(scalar, word)
                            : word);
    return scalars;
  }
  size_t words = std::max(bits / kRegisterBits, 1U);
  auto group = VectorType::get(std::max(kRegisterBits / bits, 1U), scalar);
  for (size_t first = 0; first < registers.size(); first += words)
    scalars.append(
        toElements(reinterpret(registers.slice(first, words), group)));
  scalars.truncate(count);
  return scalars;
}

void Emitter::when(Value condition, function_ref<void()> body) {
  if (matchPattern(condition, m_One())) {
    body();
    return;
  }
  auto branch = scf::IfOp::create(*this, condition, /*withElseRegion=*/false);
  InsertionGuard guard(*this);
  setInsertionPoint(branch.thenYield());
  body();
}
