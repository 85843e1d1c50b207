//===- Floats.cpp - Floating-point arithmetic -----------------------------===//
//
// Everything rounds to nearest. The ops that the hardware approximates give the
// host's result, with subnormal numbers flushed to zero as the hardware does.
//
//===----------------------------------------------------------------------===//

#include "Elementwise.h"
#include "Operand.h"

using namespace cake;
using namespace cake::machine;

/// Calls `body` with `type`, as a constant if it is f32.
template <typename Body> static void withType(Type type, Body body) {
  if (type == Type::F32)
    body(std::integral_constant<Type, Type::F32>());
  else
    body(type);
}

/// A `float` is wide enough that rounding to 16 bits afterwards is exact too.
template <unsigned Arity, typename Function>
static void real(Warp &warp, const Instruction &op, Function compute) {
  withType(op.type, [&](auto type) {
    elementwise<Arity>(warp, op, [=](int64_t a, int64_t b, int64_t) {
      return fromFloat(compute(toFloat(a, type), toFloat(b, type)), type);
    });
  });
}

static float flush(float value) {
  return std::fabs(value) < 0x1p-126F ? std::copysign(0.0F, value) : value;
}

/// These are rare and slow on the host, so they share one loop.
static void unary(Warp &warp, const Instruction &op, float (*compute)(float)) {
  real<1>(warp, op, [=](float a, float) { return compute(a); });
}

static void approximate(Warp &warp, const Instruction &op,
                        float (*compute)(float)) {
  real<1>(warp, op, [=](float a, float) { return flush(compute(flush(a))); });
}

void machine::executeAddF(Warp &warp, const Instruction &op) {
  real<2>(warp, op, std::plus<>());
}

void machine::executeSubF(Warp &warp, const Instruction &op) {
  real<2>(warp, op, std::minus<>());
}

void machine::executeMulF(Warp &warp, const Instruction &op) {
  real<2>(warp, op, std::multiplies<>());
}

void machine::executeDivF(Warp &warp, const Instruction &op) {
  real<2>(warp, op, std::divides<>());
}

void machine::executeFma(Warp &warp, const Instruction &op) {
  withType(op.type, [&](auto type) {
    elementwise<3>(warp, op, [=](int64_t a, int64_t b, int64_t c) {
      float x = toFloat(a, type), y = toFloat(b, type), z = toFloat(c, type);
      if (type == Type::F32)
        return fromFloat(std::fma(x, y, z), type);
      return fromDouble(std::fma(double(x), double(y), double(z)), type);
    });
  });
}

// The sign is the only bit that sign extension has copied.

void machine::executeNegF(Warp &warp, const Instruction &op) {
  int64_t sign = getMin(getBits(op.type));
  elementwise<1>(warp, op,
                 [=](int64_t a, int64_t, int64_t) { return a ^ sign; });
}

void machine::executeAbsF(Warp &warp, const Instruction &op) {
  int64_t sign = getMin(getBits(op.type));
  elementwise<1>(warp, op,
                 [=](int64_t a, int64_t, int64_t) { return a & ~sign; });
}

void machine::executeCopySign(Warp &warp, const Instruction &op) {
  int64_t sign = getMin(getBits(op.type));
  elementwise<2>(warp, op, [=](int64_t a, int64_t b, int64_t) {
    return (a & ~sign) | (b & sign);
  });
}

/// As in PTX, -0 is less than +0.
static void extreme(Warp &warp, const Instruction &op, bool least,
                    bool keepsNan) {
  real<2>(warp, op, [=](float a, float b) {
    if (std::isunordered(a, b))
      return std::isnan(a) == keepsNan ? a : b;
    return (a < b || (a == b && std::signbit(a))) == least ? a : b;
  });
}

void machine::executeMinNumF(Warp &warp, const Instruction &op) {
  extreme(warp, op, /*least=*/true, /*keepsNan=*/false);
}

void machine::executeMaxNumF(Warp &warp, const Instruction &op) {
  extreme(warp, op, /*least=*/false, /*keepsNan=*/false);
}

void machine::executeMinimumF(Warp &warp, const Instruction &op) {
  extreme(warp, op, /*least=*/true, /*keepsNan=*/true);
}

void machine::executeMaximumF(Warp &warp, const Instruction &op) {
  extreme(warp, op, /*least=*/false, /*keepsNan=*/true);
}

void machine::executeCmpF(Warp &warp, const Instruction &op) {
  unsigned relation = op.variant;
  withType(op.from, [&](auto type) {
    elementwise<2>(warp, op, [=](int64_t a, int64_t b, int64_t) -> int64_t {
      float x = toFloat(a, type), y = toFloat(b, type);
      unsigned outcome = (x < y ? kLess : 0) | (x == y ? kEqual : 0) |
                         (x > y ? kGreater : 0) |
                         (std::isunordered(x, y) ? kUnordered : 0);
      return (relation & outcome) != 0 ? -1 : 0;
    });
  });
}

/// As `cvt.rn.satfinite`: all beyond the range becomes the largest number.
static int64_t toByte(float value, bool e4m3) {
  if (std::isnan(value))
    return 0x7F;
  int fractionBits = e4m3 ? 3 : 2, leastExponent = e4m3 ? -6 : -14;
  float magnitude = std::fmin(std::fabs(value), e4m3 ? 448.0F : 57344.0F);
  int exponent = std::max(std::ilogb(magnitude), leastExponent);
  // With the leading bit, which carries into the exponent.
  auto significand = static_cast<int>(
      std::nearbyint(std::ldexp(magnitude, fractionBits - exponent)));
  int bits = ((exponent - leastExponent) << fractionBits) + significand;
  return wrap(bits | (std::signbit(value) ? 0x80 : 0), 8);
}

static void convertBytes(Warp &warp, const Instruction &op) {
  bool e4m3 = op.variant == kE4M3;
  elementwise<1>(warp, op, [&](int64_t a, int64_t, int64_t) {
    if (op.type == Type::I8)
      return toByte(toFloat(a, op.from), e4m3);
    auto byte = static_cast<uint8_t>(a);
    return fromFloat(e4m3 ? fromE4M3(byte) : toFloat(byte << 8, Type::F16),
                     op.type);
  });
}

void machine::executeConvertF(Warp &warp, const Instruction &op) {
  if (op.variant != 0)
    return convertBytes(warp, op);
  elementwise<1>(warp, op,
                 [from = op.from, to = op.type](int64_t a, int64_t, int64_t) {
                   return fromFloat(toFloat(a, from), to);
                 });
}

template <typename Integer> static int64_t fromInteger(Integer a, Type type) {
  return type == Type::F32 ? fromFloat(static_cast<float>(a), type)
                           : fromDouble(static_cast<double>(a), type);
}

void machine::executeSIToFP(Warp &warp, const Instruction &op) {
  elementwise<1>(warp, op, [&](int64_t a, int64_t, int64_t) {
    return fromInteger(a, op.type);
  });
}

void machine::executeUIToFP(Warp &warp, const Instruction &op) {
  elementwise<1>(warp, op, [&](int64_t a, int64_t, int64_t) {
    return fromInteger(toUnsigned(a, getBits(op.from)), op.type);
  });
}

// As in PTX, conversions to integers saturate, and a NaN becomes zero.

void machine::executeFPToSI(Warp &warp, const Instruction &op) {
  unsigned bits = getBits(op.type);
  float limit = std::ldexp(1.0F, static_cast<int>(bits) - 1);
  elementwise<1>(warp, op, [&](int64_t a, int64_t, int64_t) -> int64_t {
    float x = toFloat(a, op.from);
    return std::isnan(x) ? 0
           : x >= limit  ? getMax(bits)
           : x <= -limit ? getMin(bits)
                         : static_cast<int64_t>(x);
  });
}

void machine::executeFPToUI(Warp &warp, const Instruction &op) {
  unsigned bits = getBits(op.type);
  float limit = std::ldexp(1.0F, static_cast<int>(bits));
  elementwise<1>(warp, op, [&](int64_t a, int64_t, int64_t) -> int64_t {
    float x = toFloat(a, op.from);
    return x >= limit ? -1 : x > 0 ? wrap(static_cast<uint64_t>(x), bits) : 0;
  });
}

void machine::executeFloor(Warp &warp, const Instruction &op) {
  unary(warp, op, [](float a) { return std::floor(a); });
}

void machine::executeCeil(Warp &warp, const Instruction &op) {
  unary(warp, op, [](float a) { return std::ceil(a); });
}

void machine::executeRoundEven(Warp &warp, const Instruction &op) {
  unary(warp, op, [](float a) { return std::nearbyint(a); });
}

void machine::executeSqrt(Warp &warp, const Instruction &op) {
  unary(warp, op, [](float a) { return std::sqrt(a); });
}

void machine::executeTanh(Warp &warp, const Instruction &op) {
  unary(warp, op, [](float a) { return std::tanh(a); });
}

void machine::executeRsqrt(Warp &warp, const Instruction &op) {
  approximate(warp, op, [](float a) { return 1 / std::sqrt(a); });
}

void machine::executeExp(Warp &warp, const Instruction &op) {
  approximate(warp, op, [](float a) { return std::exp(a); });
}

void machine::executeExp2(Warp &warp, const Instruction &op) {
  approximate(warp, op, [](float a) { return std::exp2(a); });
}

void machine::executeLog(Warp &warp, const Instruction &op) {
  approximate(warp, op, [](float a) { return std::log(a); });
}

void machine::executeLog2(Warp &warp, const Instruction &op) {
  approximate(warp, op, [](float a) { return std::log2(a); });
}

void machine::executeSin(Warp &warp, const Instruction &op) {
  approximate(warp, op, [](float a) { return std::sin(a); });
}

void machine::executeCos(Warp &warp, const Instruction &op) {
  approximate(warp, op, [](float a) { return std::cos(a); });
}
