//===- Value.h - What a warp's register holds -----------------------------===//

#ifndef CAKE_LIB_MACHINE_VALUE_H
#define CAKE_LIB_MACHINE_VALUE_H

#include "Numbers.h"
#include "cake/Target/Target.h"

namespace cake::machine {

/// A set of the lanes of a warp.
using Lanes = uint32_t;
constexpr Lanes kAllLanes = ~Lanes(0);

constexpr Lanes laneBit(unsigned lane) { return Lanes(1) << lane; }
constexpr bool hasLane(Lanes lanes, unsigned lane) {
  return (lanes >> lane & 1) != 0;
}
inline unsigned firstLane(Lanes lanes) { return llvm::countr_zero(lanes); }

/// The lanes of a set, for a range-based loop.
struct EachLane {
  Lanes lanes;

  EachLane begin() const { return *this; }
  static EachLane end() { return {0}; }
  unsigned operator*() const { return firstLane(lanes); }
  void operator++() { lanes &= lanes - 1; }
  bool operator!=(EachLane other) const { return lanes != other.lanes; }
};

/// The lanes that hold something made from unwritten memory: the low word for
/// the low half of the register, and the high word for the high half. So two
/// elements packed into one register stay apart.
using Poison = uint64_t;

constexpr Poison poisonIn(Lanes lanes) { return lanes * 0x100000001ULL; }
constexpr Lanes poisonedLanes(Poison poison) {
  return static_cast<Lanes>(poison | poison >> 32);
}

/// What the check use knows of data that it does not have.
struct Unknown {
  enum Trait : uint8_t {
    /// A condition on floating-point data, which can come out either way.
    Free = 1,
    /// It went through a shuffle, so lanes may agree where `symmetry` does not
    /// show it.
    Shuffled = 2,
    /// Another identity may stand for the same data.
    Opaque = 4,
  };
  static constexpr uint8_t kUniform = kWarpSize - 1;

  /// Equal identities stand for equal values, lane by lane.
  uint64_t identity;
  /// Inclusive bounds, as signed integers.
  int64_t min, max;
  /// Lanes whose numbers differ only in these bits hold the same value.
  uint8_t symmetry;
  /// So many low bits are zero.
  uint8_t zeros;
  uint8_t traits;

  bool isUniform() const { return symmetry == kUniform; }

  static Unknown any(uint64_t identity, unsigned bits, uint8_t symmetry = 0,
                     uint8_t traits = 0) {
    return {identity, getMin(bits), getMax(bits), symmetry, 0, traits};
  }
};

/// Only the lanes that were active where a value was made mean anything.
struct Value {
  /// What every known lane holds, unless the value is `varying`.
  int64_t bits;
  Poison poison;
  /// The instruction that read the unwritten memory.
  uint32_t poisonSource;
  /// The lanes that `data` describes.
  Lanes unknown;
  /// Each known lane has its own bits, which the warp keeps apart.
  bool varying;
  Unknown data;

  void setUniform(int64_t value) {
    bits = value;
    poison = 0;
    unknown = 0;
    varying = false;
  }
  void setUnknown(const Unknown &value) {
    setUniform(0);
    unknown = kAllLanes;
    data = value;
  }
};

/// The bits of each known lane of a value.
struct LaneBits {
  const int64_t *bits;
  unsigned stride;

  int64_t operator[](unsigned lane) const { return bits[lane & stride]; }
};

} // namespace cake::machine

#endif // CAKE_LIB_MACHINE_VALUE_H
