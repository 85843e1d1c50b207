//===- Elementwise.h - Applying a scalar function to a warp's lanes -------===//

#ifndef CAKE_LIB_MACHINE_ELEMENTWISE_H
#define CAKE_LIB_MACHINE_ELEMENTWISE_H

#include "Unknown.h"

namespace cake::machine {

/// Gives the result of `op` the poison and the unknown lanes of its `Arity`
/// operands, and `compute(a, b, c)` in its known lanes. Inactive lanes are
/// computed too, so `compute` must accept any bits.
template <unsigned Arity, typename Function>
void computeLanes(Warp &warp, const Instruction &op, Function compute) {
  constexpr unsigned kSecond = Arity > 1 ? 1 : 0, kThird = Arity - 1;
  const Value &a = warp[op.operands[0]], &b = warp[op.operands[kSecond]],
              &c = warp[op.operands[kThird]];
  Value &result = warp[op.results[0]];
  result.poison = a.poison | b.poison | c.poison;
  if (LLVM_UNLIKELY(result.poison != 0)) {
    Poison active = poisonIn(warp.active);
    result.poison = poisonIn(poisonedLanes(result.poison));
    result.poisonSource = (a.poison & active) != 0   ? a.poisonSource
                          : (b.poison & active) != 0 ? b.poisonSource
                                                     : c.poisonSource;
  }
  result.unknown = (a.unknown | b.unknown | c.unknown) & warp.active;
  result.varying = false;
  if (result.unknown == warp.active) {
    result.bits = 0;
  } else if (!a.varying && !b.varying && !c.varying) {
    result.bits = compute(a.bits, b.bits, c.bits);
  } else {
    result.varying = true;
    LaneBits x = warp.getBits(op.operands[0]),
             y = warp.getBits(op.operands[kSecond]),
             z = warp.getBits(op.operands[kThird]);
    int64_t *__restrict out = warp.getStorage(op.results[0]);
    if (Arity == 1 || (Arity == 2 && !b.varying)) {
      int64_t second = b.bits;
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        out[lane] = compute(x.bits[lane], second, second);
    } else {
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        out[lane] = compute(x[lane], y[lane], z[lane]);
    }
  }
}

/// As `computeLanes`, and describes the lanes that stay unknown.
template <unsigned Arity, typename Function>
void elementwise(Warp &warp, const Instruction &op, Function compute) {
  computeLanes<Arity>(warp, op, compute);
  if (warp[op.results[0]].unknown != 0)
    deriveUnknown(warp, op);
}

/// Makes a varying value uniform if its known, active lanes agree.
inline void compress(Warp &warp, Register reg) {
  Value &value = warp[reg];
  Lanes lanes = warp.active & ~value.unknown;
  if (!value.varying || lanes == 0)
    return;
  const int64_t *bits = warp.getStorage(reg);
  int64_t first = bits[firstLane(lanes)];
  for (unsigned lane : EachLane{lanes})
    if (bits[lane] != first)
      return;
  value.bits = first;
  value.varying = false;
}

} // namespace cake::machine

#endif // CAKE_LIB_MACHINE_ELEMENTWISE_H
