//===- Ranges.cpp - Interval arithmetic on unknown integers ---------------===//

#include "Unknown.h"

#include "llvm/Support/MathExtras.h"

using namespace cake;
using namespace cake::machine;

using Wide = __int128;

/// The least number of the form 2^n - 1 that is at least `value`.
static int64_t fillBits(int64_t value) {
  return static_cast<int64_t>(llvm::NextPowerOf2(value) - 1);
}

static uint8_t deriveZeros(const Instruction &op, const Unknown &a,
                           const Unknown &b) {
  switch (op.opcode) {
  case Opcode::AddI:
  case Opcode::Advance:
  case Opcode::SubI:
  case Opcode::OrI:
  case Opcode::XOrI:
  case Opcode::MinSI:
  case Opcode::MinUI:
  case Opcode::MaxSI:
  case Opcode::MaxUI:
  case Opcode::RemSI:
  case Opcode::RemUI:
    return std::min(a.zeros, b.zeros);
  case Opcode::MulI:
    return std::min(a.zeros + b.zeros, 64);
  case Opcode::AndI:
    return std::max(a.zeros, b.zeros);
  case Opcode::ShLI:
    return std::min<int64_t>(a.zeros + std::clamp<int64_t>(b.min, 0, 64), 64);
  case Opcode::Resize:
  case Opcode::ExtUI:
    return a.zeros;
  default:
    return 0;
  }
}

void machine::deriveRange(const Instruction &op, const Unknown &a,
                          const Unknown &b, Unknown &result) {
  unsigned bits = getBits(op.type);
  result.zeros = deriveZeros(op, a, b);
  // A result that can wrap keeps the whole range of its type.
  auto span = [&](std::initializer_list<Wide> ends) {
    auto [min, max] = std::minmax(ends);
    if (min < getMin(bits) || max > getMax(bits))
      return;
    result.min = static_cast<int64_t>(min);
    result.max = static_cast<int64_t>(max);
  };
  auto corners = [&](auto apply) {
    span({apply(Wide(a.min), Wide(b.min)), apply(Wide(a.min), Wide(b.max)),
          apply(Wide(a.max), Wide(b.min)), apply(Wide(a.max), Wide(b.max))});
  };
  bool natural = a.min >= 0 && b.min >= 0;
  bool shifts = b.min >= 0 && b.max < bits;
  Wide top = toUnsigned(-1, getBits(op.from));

  switch (op.opcode) {
  case Opcode::AddI:
  case Opcode::Advance:
    return corners(std::plus<>());
  case Opcode::SubI:
    return corners(std::minus<>());
  case Opcode::MulI:
    return corners(std::multiplies<>());
  case Opcode::DivUI:
    if (a.min < 0 && b.min > 0)
      return span({0, top / b.min});
    [[fallthrough]];
  case Opcode::DivSI:
    if (b.min > 0)
      corners(std::divides<>());
    return;
  case Opcode::FloorDivSI:
    if (b.min > 0)
      corners([](Wide x, Wide y) { return x / y - (x % y < 0 ? 1 : 0); });
    return;
  case Opcode::CeilDivSI:
    if (b.min > 0)
      corners([](Wide x, Wide y) { return x / y + (x % y > 0 ? 1 : 0); });
    return;
  case Opcode::RemSI:
  case Opcode::RemUI:
    if (b.min > 0)
      span({a.min < 0 && op.opcode == Opcode::RemSI ? 1 - b.max : 0,
            a.min < 0 ? b.max - 1 : std::min(a.max, b.max - 1)});
    return;
  case Opcode::MinUI:
    if (!natural && std::max(a.min, b.min) >= 0)
      return span({0, a.min >= 0 ? a.max : b.max});
    if (!natural)
      return;
    [[fallthrough]];
  case Opcode::MinSI:
    return span({std::min(a.min, b.min), std::min(a.max, b.max)});
  case Opcode::MaxUI:
    if (!natural)
      return;
    [[fallthrough]];
  case Opcode::MaxSI:
    return span({std::max(a.min, b.min), std::max(a.max, b.max)});
  case Opcode::AndI:
    if (std::max(a.min, b.min) >= 0)
      span({0, std::min(a.min >= 0 ? a.max : INT64_MAX,
                        b.min >= 0 ? b.max : INT64_MAX)});
    return;
  case Opcode::OrI:
  case Opcode::XOrI:
    // Only the bits that the smaller operand has can change.
    if (natural) {
      int64_t low = fillBits(std::min(a.max, b.max));
      span({(a.max < b.max ? b.min : a.min) & ~low,
            std::min<Wide>(std::max(a.max, b.max) | low, Wide(a.max) + b.max)});
    }
    return;
  case Opcode::ShLI:
    if (shifts)
      corners([](Wide x, Wide y) { return x * (Wide(1) << y); });
    return;
  case Opcode::ShRUI:
    if (shifts && a.min < 0)
      return span({0, top >> b.min});
    [[fallthrough]];
  case Opcode::ShRSI:
    if (shifts)
      corners([](Wide x, Wide y) { return x >> y; });
    return;
  case Opcode::ExtUI:
    if (a.min < 0)
      return span({0, top});
    [[fallthrough]];
  case Opcode::Resize:
    return span({a.min, a.max});
  case Opcode::AbsI:
    return span({0, std::max(-Wide(a.min), Wide(a.max))});
  case Opcode::CountOnes:
  case Opcode::LeadingZeros:
  case Opcode::TrailingZeros:
    return span({0, bits});
  default:
    return;
  }
}

std::optional<bool> machine::compareRanges(uint8_t relation, const Unknown &a,
                                           const Unknown &b) {
  uint8_t possible = (a.min < b.max ? kLess : 0) |
                     (a.max > b.min ? kGreater : 0) |
                     (a.min <= b.max && b.min <= a.max ? kEqual : 0);
  if ((relation & kUnsigned) != 0 && (a.min < 0 || b.min < 0))
    possible |= kLess | kGreater;
  if (a.identity == b.identity)
    possible = kEqual;
  if ((possible & relation) == 0)
    return false;
  if ((possible & ~relation) == 0)
    return true;
  return std::nullopt;
}

Fact machine::narrow(uint8_t relation, const Unknown &a, const Unknown &b) {
  Fact fact = {a.identity, a.min, a.max};
  int64_t strict = (relation & kEqual) == 0 ? 1 : 0;
  if ((relation & kUnsigned) != 0) {
    if (b.min < 0 || (a.min < 0 && (relation & kGreater) != 0))
      return fact;
    fact.min = std::max<int64_t>(fact.min, 0);
  }
  if ((relation & kGreater) == 0 && b.max != INT64_MIN)
    fact.max = std::min(fact.max, b.max - strict);
  if ((relation & kLess) == 0 && b.min != INT64_MAX)
    fact.min = std::max(fact.min, b.min + strict);
  if (strict != 0 && b.min == b.max && fact.min < fact.max) {
    fact.min += fact.min == b.min ? 1 : 0;
    fact.max -= fact.max == b.min ? 1 : 0;
  }
  return fact;
}
