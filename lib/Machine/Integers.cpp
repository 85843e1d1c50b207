//===- Integers.cpp - Integer arithmetic, which wraps ---------------------===//

#include "Elementwise.h"
#include "Report.h"

using namespace cake;
using namespace cake::machine;

/// Calls `body` with the width of `type`, as a constant for the common ones.
template <typename Body> static void withBits(Type type, Body body) {
  if (type == Type::I32)
    body(std::integral_constant<unsigned, 32>());
  else
    body(getBits(type));
}

/// `compute(a, b, bits)` need not wrap its result.
template <unsigned Arity, typename Function>
static void integer(Warp &warp, const Instruction &op, Function compute) {
  withBits(op.type, [&](auto bits) {
    elementwise<Arity>(warp, op, [=](int64_t a, int64_t b, int64_t) {
      return wrap(compute(a, b, bits), bits);
    });
  });
}

/// Records for the case picker which sides of a comparison the lanes take.
template <typename Predicate>
static void cover(Warp &warp, const Instruction &op, Predicate holds) {
  if (op.site < 0 || warp.run.simulate)
    return;
  SiteCoverage &site = warp.run.result.sites[op.site];
  const Value &a = warp[op.operands[0]], &b = warp[op.operands[1]];
  Lanes lanes = warp.active & ~(a.unknown | b.unknown);
  site.reached = true;
  site.sawUnknown |= lanes != warp.active;
  if (!a.varying && !b.varying)
    lanes &= -lanes;
  LaneBits left = warp.getBits(op.operands[0]),
           right = warp.getBits(op.operands[1]);
  SiteCoverage seen = site;
  for (unsigned lane : EachLane{lanes}) {
    bool truth = holds(left[lane], right[lane]);
    seen.sawTrue |= truth;
    seen.sawFalse |= !truth;
    seen.minLeft = std::min(seen.minLeft, left[lane]);
    seen.maxLeft = std::max(seen.maxLeft, left[lane]);
    seen.minRight = std::min(seen.minRight, right[lane]);
    seen.maxRight = std::max(seen.maxRight, right[lane]);
  }
  site = seen;
}

/// Sign extension keeps the unsigned order, so no width is needed.
static bool isBelow(int64_t a, int64_t b) {
  return static_cast<uint64_t>(a) < static_cast<uint64_t>(b);
}

void machine::executeAddI(Warp &warp, const Instruction &op) {
  integer<2>(warp, op, [](uint64_t a, uint64_t b, unsigned) { return a + b; });
}

void machine::executeSubI(Warp &warp, const Instruction &op) {
  integer<2>(warp, op, [](uint64_t a, uint64_t b, unsigned) { return a - b; });
}

void machine::executeMulI(Warp &warp, const Instruction &op) {
  integer<2>(warp, op, [](uint64_t a, uint64_t b, unsigned) { return a * b; });
}

//===----------------------------------------------------------------------===//
// Division
//===----------------------------------------------------------------------===//

static void checkDivisor(Warp &warp, const Instruction &op) {
  const Value &divisor = warp[op.operands[1]];
  Lanes lanes = warp.active & ~poisonedLanes(divisor.poison);
  Lanes zero = lanes & ~divisor.unknown & ~warp.getTrueLanes(op.operands[1]);
  bool open = false;
  if (zero == 0 && (lanes & divisor.unknown) != 0) {
    Unknown data = summarise(warp, op.operands[1], lanes & divisor.unknown);
    open = data.min <= 0 && data.max >= 0;
  }
  if (zero != 0 || open)
    Fault(warp, op, Rule::DivisionByZero, nameRole(warp) + " divides by zero")
        .help("guard the division, or declare a bound that excludes zero")
        .doubt(open);
}

/// `compute` sees neither a divisor of zero nor one that overflows.
template <typename Function>
static void divideSigned(Warp &warp, const Instruction &op, bool remainder,
                         Function compute) {
  checkDivisor(warp, op);
  integer<2>(warp, op, [=](int64_t a, int64_t b, unsigned bits) -> uint64_t {
    if (b == 0 || b == -1)
      return remainder ? 0 : -static_cast<uint64_t>(a);
    // The host divides narrow integers several times as fast.
    if (bits == 32)
      return compute(static_cast<int32_t>(a), static_cast<int32_t>(b));
    return compute(a, b);
  });
}

/// The shift that a uniform divisor amounts to for these dividends, if any.
static std::optional<unsigned> findShift(const Warp &warp,
                                         const Instruction &op) {
  const Value &a = warp[op.operands[0]], &b = warp[op.operands[1]];
  if (!a.varying || b.varying || b.unknown != 0 || b.bits <= 0 ||
      !llvm::has_single_bit(static_cast<uint64_t>(b.bits)))
    return std::nullopt;
  const int64_t *bits = warp.getBits(op.operands[0]).bits;
  int64_t signs = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane)
    signs |= bits[lane];
  if (signs < 0)
    return std::nullopt;
  return llvm::countr_zero(static_cast<uint64_t>(b.bits));
}

/// Lane numbers are mostly divided by powers of two, which needs no division.
static bool divideByShift(Warp &warp, const Instruction &op, bool remainder) {
  std::optional<unsigned> shift = findShift(warp, op);
  if (!shift)
    return false;
  unsigned by = remainder ? 0 : *shift;
  uint64_t mask = remainder ? (uint64_t(1) << *shift) - 1 : UINT64_MAX;
  elementwise<2>(warp, op, [=](uint64_t a, int64_t, int64_t) {
    return static_cast<int64_t>(a >> by & mask);
  });
  compress(warp, op.results[0]);
  return true;
}

static void coverRemainder(Warp &warp, const Instruction &op) {
  cover(warp, op, [](int64_t a, int64_t b) {
    return b > 0 && ((b & (b - 1)) == 0 ? a & (b - 1) : a % b) == 0;
  });
}

void machine::executeDivSI(Warp &warp, const Instruction &op) {
  if (!divideByShift(warp, op, /*remainder=*/false))
    divideSigned(warp, op, false, [](auto a, auto b) { return a / b; });
}

void machine::executeRemSI(Warp &warp, const Instruction &op) {
  coverRemainder(warp, op);
  if (!divideByShift(warp, op, /*remainder=*/true))
    divideSigned(warp, op, true, [](auto a, auto b) { return a % b; });
}

void machine::executeCeilDivSI(Warp &warp, const Instruction &op) {
  divideSigned(warp, op, false, [](auto a, auto b) {
    return a / b + (a % b != 0 && (a < 0) == (b < 0) ? 1 : 0);
  });
}

void machine::executeFloorDivSI(Warp &warp, const Instruction &op) {
  if (!divideByShift(warp, op, /*remainder=*/false))
    divideSigned(warp, op, false, [](auto a, auto b) {
      return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
    });
}

void machine::executeDivUI(Warp &warp, const Instruction &op) {
  if (divideByShift(warp, op, /*remainder=*/false))
    return;
  checkDivisor(warp, op);
  integer<2>(warp, op, [](int64_t a, int64_t b, unsigned bits) {
    return b == 0 ? 0 : toUnsigned(a, bits) / toUnsigned(b, bits);
  });
}

void machine::executeRemUI(Warp &warp, const Instruction &op) {
  coverRemainder(warp, op);
  if (divideByShift(warp, op, /*remainder=*/true))
    return;
  checkDivisor(warp, op);
  integer<2>(warp, op, [](int64_t a, int64_t b, unsigned bits) {
    return b == 0 ? 0 : toUnsigned(a, bits) % toUnsigned(b, bits);
  });
}

//===----------------------------------------------------------------------===//
// Comparisons
//===----------------------------------------------------------------------===//

template <typename Less>
static void pick(Warp &warp, const Instruction &op, bool least, Less less) {
  cover(warp, op, less);
  elementwise<2>(warp, op, [=](int64_t a, int64_t b, int64_t) {
    return less(a, b) == least ? a : b;
  });
}

void machine::executeMinSI(Warp &warp, const Instruction &op) {
  pick(warp, op, /*least=*/true, std::less<int64_t>());
}

void machine::executeMaxSI(Warp &warp, const Instruction &op) {
  pick(warp, op, /*least=*/false, std::less<int64_t>());
}

void machine::executeMinUI(Warp &warp, const Instruction &op) {
  pick(warp, op, /*least=*/true, isBelow);
}

void machine::executeMaxUI(Warp &warp, const Instruction &op) {
  pick(warp, op, /*least=*/false, isBelow);
}

void machine::executeCmpI(Warp &warp, const Instruction &op) {
  unsigned relation = op.variant;
  int64_t bias = (relation & kUnsigned) != 0 ? INT64_MIN : 0;
  auto holds = [=](int64_t a, int64_t b) {
    unsigned outcome =
        unsigned((a ^ bias) > (b ^ bias)) + unsigned((a ^ bias) >= (b ^ bias));
    return (relation >> outcome & 1) != 0;
  };
  cover(warp, op, holds);
  elementwise<2>(warp, op, [=](int64_t a, int64_t b, int64_t) {
    return -static_cast<int64_t>(holds(a, b));
  });
  compress(warp, op.results[0]);
}

//===----------------------------------------------------------------------===//
// Bits
//===----------------------------------------------------------------------===//

/// In a lane where one operand is `absorbing`, the other does not matter, be it
/// unknown or poison.
template <typename Function>
static void absorb(Warp &warp, const Instruction &op, int64_t absorbing,
                   Function compute) {
  computeLanes<2>(warp, op, compute);
  Register reg = op.results[0];
  Value &result = warp[reg];
  if (result.unknown == 0 && result.poison == 0)
    return;
  Lanes decided = 0;
  for (Register operand : {op.operands[0], op.operands[1]}) {
    LaneBits bits = warp.getBits(operand);
    for (unsigned lane : EachLane{warp.active & ~warp[operand].unknown &
                                  ~poisonedLanes(warp[operand].poison)})
      decided |= bits[lane] == absorbing ? laneBit(lane) : 0;
  }
  if (decided != 0) {
    LaneBits old = warp.getBits(reg);
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      warp.getStorage(reg)[lane] =
          hasLane(decided, lane) ? absorbing : old[lane];
    result.varying = true;
    result.unknown &= ~decided;
    result.poison &= ~poisonIn(decided);
    compress(warp, reg);
  }
  if (result.unknown != 0)
    deriveUnknown(warp, op);
}

void machine::executeAndI(Warp &warp, const Instruction &op) {
  absorb(warp, op, 0, [](int64_t a, int64_t b, int64_t) { return a & b; });
}

void machine::executeOrI(Warp &warp, const Instruction &op) {
  absorb(warp, op, -1, [](int64_t a, int64_t b, int64_t) { return a | b; });
}

void machine::executeXOrI(Warp &warp, const Instruction &op) {
  elementwise<2>(warp, op, [](int64_t a, int64_t b, int64_t) { return a ^ b; });
}

// As in PTX, a shift by the width or more shifts everything out.

void machine::executeShLI(Warp &warp, const Instruction &op) {
  integer<2>(warp, op, [](uint64_t a, uint64_t b, unsigned bits) {
    return b < bits ? a << b : 0;
  });
}

void machine::executeShRSI(Warp &warp, const Instruction &op) {
  integer<2>(warp, op, [](int64_t a, uint64_t b, unsigned) {
    return a >> std::min<uint64_t>(b, 63);
  });
}

void machine::executeShRUI(Warp &warp, const Instruction &op) {
  integer<2>(warp, op, [](int64_t a, uint64_t b, unsigned bits) {
    return b < bits ? toUnsigned(a, bits) >> b : 0;
  });
}

void machine::executeResize(Warp &warp, const Instruction &op) {
  if (op.type == Type::I64)
    elementwise<1>(warp, op, [](int64_t a, int64_t, int64_t) { return a; });
  else
    integer<1>(warp, op, [](int64_t a, int64_t, unsigned) { return a; });
}

void machine::executeExtUI(Warp &warp, const Instruction &op) {
  auto mask = static_cast<int64_t>(toUnsigned(-1, getBits(op.from)));
  elementwise<1>(warp, op,
                 [=](int64_t a, int64_t, int64_t) { return a & mask; });
}

void machine::executeAbsI(Warp &warp, const Instruction &op) {
  integer<1>(warp, op, [](int64_t a, int64_t, unsigned) {
    return a < 0 ? -static_cast<uint64_t>(a) : a;
  });
}

void machine::executeCountOnes(Warp &warp, const Instruction &op) {
  integer<1>(warp, op, [](int64_t a, int64_t, unsigned bits) {
    return llvm::popcount(toUnsigned(a, bits));
  });
}

void machine::executeLeadingZeros(Warp &warp, const Instruction &op) {
  integer<1>(warp, op, [](int64_t a, int64_t, unsigned bits) {
    return bits - llvm::bit_width(toUnsigned(a, bits));
  });
}

void machine::executeTrailingZeros(Warp &warp, const Instruction &op) {
  integer<1>(warp, op, [](uint64_t a, int64_t, unsigned bits) {
    return std::min<unsigned>(llvm::countr_zero(a), bits);
  });
}

void machine::executePack(Warp &warp, const Instruction &op) {
  Value &result = warp[op.results[0]];
  result.setUniform(0);
  for (unsigned n = 0; n < op.numOperands; ++n) {
    const Value &part = warp[op.operands[n]];
    result.unknown |= part.unknown & warp.active;
    if (Poison lanes = poisonedLanes(part.poison) & warp.active) {
      result.poison |= lanes << (2 * n < op.numOperands ? 0 : 32);
      result.poisonSource = part.poisonSource;
    }
  }
  if (result.unknown != warp.active) {
    unsigned bits = getBits(op.from);
    int64_t *out = warp.getStorage(op.results[0]);
    std::fill_n(out, kWarpSize, 0);
    for (unsigned n = 0; n < op.numOperands; ++n) {
      LaneBits part = warp.getBits(op.operands[n]);
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        out[lane] = wrap(out[lane] | toUnsigned(part[lane], bits) << n * bits,
                         getBits(op.type));
    }
    result.varying = true;
    compress(warp, op.results[0]);
  }
  if (result.unknown != 0)
    deriveUnknown(warp, op);
}

void machine::executeUnpack(Warp &warp, const Instruction &op) {
  const Value &whole = warp[op.operands[0]];
  LaneBits wide = warp.getBits(op.operands[0]);
  unsigned bits = getBits(op.type);
  for (unsigned n = 0; n < op.numResults; ++n) {
    Value &part = warp[op.results[n]] = whole;
    part.poison = poisonIn(whole.poison >> (2 * n < op.numResults ? 0 : 32));
    part.bits = wrap(whole.bits >> n * bits, bits);
    part.data = Unknown::any(mix(whole.data.identity, n), bits,
                             whole.data.symmetry, whole.data.traits);
    if (whole.varying)
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        warp.getStorage(op.results[n])[lane] =
            wrap(wide[lane] >> n * bits, bits);
  }
}
