//===- Emitter.h - A builder for the derivation's arithmetic --------------===//

#ifndef CAKE_LIB_TRANSFORMS_EMITTER_H
#define CAKE_LIB_TRANSFORMS_EMITTER_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"

namespace cake {

/// Builds integer arithmetic, folded where it can be, and moves values between
/// vectors, scalars and 32-bit registers.
class Emitter : public mlir::ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  using Value = mlir::Value;
  using Values = llvm::SmallVector<Value>;

  /// A value, or a constant that takes the type of the other operand.
  struct Operand {
    Operand(Value value) : value(value) {}
    template <typename T>
    Operand(mlir::detail::TypedValue<T> value) : value(value) {}
    Operand(int64_t constant) : constant(constant) {}
    Value value;
    int64_t constant = 0;
  };

  /// Where constants are kept, once each. By default they are built in place.
  void keepConstantsIn(mlir::Block *block) { constantBlock = block; }

  Value constant(mlir::TypedAttr value);
  Value i32(int64_t value) {
    return constant(getIntegerAttr(getI32Type(), value));
  }
  Value i64(int64_t value) { return constant(getI64IntegerAttr(value)); }
  Value i1(bool value) { return constant(getBoolAttr(value)); }
  Value zero(mlir::Type type) { return constant(getZeroAttr(type)); }

  template <typename Op> Value binary(Value left, Operand right) {
    return createOrFold<Op>(left, materialize(right, left.getType()));
  }
  Value add(Value a, Operand b) { return binary<mlir::arith::AddIOp>(a, b); }
  Value sub(Value a, Operand b) { return binary<mlir::arith::SubIOp>(a, b); }
  Value mul(Value a, Operand b) { return binary<mlir::arith::MulIOp>(a, b); }
  Value bitAnd(Value a, Operand b) { return binary<mlir::arith::AndIOp>(a, b); }
  Value bitOr(Value a, Operand b) { return binary<mlir::arith::OrIOp>(a, b); }
  Value bitXor(Value a, Operand b) { return binary<mlir::arith::XOrIOp>(a, b); }
  /// The quotient and the remainder of a value that is not negative.
  Value div(Value a, int64_t b);
  Value rem(Value a, int64_t b);
  Value compare(mlir::arith::CmpIPredicate predicate, Value a, Operand b);
  Value equal(Value a, Operand b) {
    return compare(mlir::arith::CmpIPredicate::eq, a, b);
  }
  /// Whether `0 <= a < b`, for a `b` that is not negative.
  Value below(Value a, Operand b) {
    return compare(mlir::arith::CmpIPredicate::ult, a, b);
  }
  Value choose(Value condition, Value a, Value b);
  Value signExtend(Value value);
  Value zeroExtend(Value value, mlir::Type type);

  Values toElements(Value vector);
  Value fromElements(mlir::ValueRange elements);
  /// The bits of scalars of one type as 32-bit registers, padded with zeros.
  Values toRegisters(mlir::ValueRange scalars);
  Values fromRegisters(mlir::ValueRange registers, mlir::Type scalar,
                       unsigned count);

  /// Builds `body` under `condition`.
  void when(Value condition, llvm::function_ref<void()> body);

private:
  Value materialize(Operand operand, mlir::Type type);
  Value reinterpret(mlir::ValueRange scalars, mlir::VectorType type);

  mlir::Block *constantBlock = nullptr;
  llvm::DenseMap<mlir::Attribute, Value> constants;
};

} // namespace cake

#endif // CAKE_LIB_TRANSFORMS_EMITTER_H
