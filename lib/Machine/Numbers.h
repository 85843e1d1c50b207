//===- Numbers.h - Scalars as the machine holds them ----------------------===//
//
// A scalar of any type is its bit pattern, sign-extended to 64 bits. So true is
// -1, and a bitcast changes nothing.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_LIB_MACHINE_NUMBERS_H
#define CAKE_LIB_MACHINE_NUMBERS_H

#include "llvm/ADT/bit.h"

#include <cmath>
#include <cstdint>
#include <cstring>

namespace cake::machine {

/// The 8-bit floats are only stored, and count as `I8`.
enum class Type : uint8_t { I1, I8, I16, I32, I64, F16, BF16, F32 };

constexpr unsigned getBits(Type type) {
  constexpr unsigned kBits[] = {1, 8, 16, 32, 64, 16, 16, 32};
  return kBits[static_cast<unsigned>(type)];
}
constexpr unsigned getBytes(Type type) { return getBits(type) / 8; }
constexpr bool isInteger(Type type) { return type <= Type::I64; }

constexpr int64_t wrap(uint64_t value, unsigned bits) {
  return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}
constexpr uint64_t toUnsigned(int64_t value, unsigned bits) {
  return static_cast<uint64_t>(value) << (64 - bits) >> (64 - bits);
}
constexpr int64_t getMin(unsigned bits) { return INT64_MIN >> (64 - bits); }
constexpr int64_t getMax(unsigned bits) { return ~getMin(bits); }

inline int64_t loadScalar(const uint8_t *from, unsigned bytes) {
  auto load = [&](auto value) -> int64_t {
    std::memcpy(&value, from, sizeof(value));
    return value;
  };
  return bytes == 4   ? load(int32_t())
         : bytes == 2 ? load(int16_t())
         : bytes == 8 ? load(int64_t())
                      : wrap(*from, 8);
}

inline void storeScalar(uint8_t *to, unsigned bytes, int64_t value) {
  if (bytes == 4)
    std::memcpy(to, &value, 4);
  else if (bytes == 2)
    std::memcpy(to, &value, 2);
  else
    std::memcpy(to, &value, bytes);
}

inline float toFloat(int64_t value, Type type) {
  auto bits = static_cast<uint32_t>(value);
  if (type == Type::F32)
    return llvm::bit_cast<float>(bits);
  if (type == Type::BF16)
    return llvm::bit_cast<float>(bits << 16);
  uint32_t magnitude = bits & 0x7FFF;
  float result = magnitude < 0x400 ? static_cast<float>(magnitude) * 0x1p-24F
                 : magnitude < 0x7C00
                     ? llvm::bit_cast<float>((magnitude << 13) + (112U << 23))
                     : llvm::bit_cast<float>(magnitude << 13 | 0x7F800000);
  return (bits & 0x8000) != 0 ? -result : result;
}

/// Rounds to nearest, ties to even.
inline int64_t fromFloat(float value, Type type) {
  auto bits = llvm::bit_cast<uint32_t>(value);
  if (type == Type::F32)
    return static_cast<int32_t>(bits);
  if (std::isnan(value))
    return 0x7FFF;
  auto dropBits = [](uint32_t x, unsigned count) {
    return (x + (1U << (count - 1)) - 1 + (x >> count & 1)) >> count;
  };
  if (type == Type::BF16)
    return wrap(dropBits(bits, 16), 16);
  float magnitude = std::fabs(value);
  uint32_t half =
      magnitude >= 65520.0F ? 0x7C00
      : magnitude < 0x1p-14F
          ? static_cast<uint32_t>(std::nearbyint(magnitude * 0x1p24F))
          : dropBits((bits & 0x7FFFFFFF) - (112U << 23), 13);
  return wrap(half | (bits >> 16 & 0x8000), 16);
}

/// Rounds once: an inexact step through `float` is made to end in an odd bit.
inline int64_t fromDouble(double value, Type type) {
  auto near = static_cast<float>(value);
  auto bits = llvm::bit_cast<uint32_t>(near);
  if (type != Type::F32 && std::isfinite(near) && near != value &&
      bits % 2 == 0)
    near = llvm::bit_cast<float>(std::fabs(near) < std::fabs(value) ? bits + 1
                                                                    : bits - 1);
  return fromFloat(near, type);
}

/// Combines two words into a hash that is the same in every run.
constexpr uint64_t mix(uint64_t a, uint64_t b) {
  uint64_t x = (a + 0x9E3779B97F4A7C15) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 31) ^ b) * 0x94D049BB133111EB;
  return x ^ (x >> 29);
}

} // namespace cake::machine

#endif // CAKE_LIB_MACHINE_NUMBERS_H
