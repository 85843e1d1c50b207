//===- Ranges.cpp - The values and the bounds of terms --------------------===//

#include "Terms.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>

using namespace cake::analysis;
using Kind = Node::Kind;
using Wide = __int128;

static int64_t saturate(Wide value) {
  return static_cast<int64_t>(std::clamp<Wide>(value, -kHuge, kHuge));
}

static int64_t twoToThe(int64_t exponent) {
  return int64_t{1} << std::clamp<int64_t>(exponent, 0, 61);
}

Range Range::ofWidth(unsigned bits) {
  return bits > 62 ? Range() : Range{llvm::minIntN(bits), llvm::maxIntN(bits)};
}

int64_t Node::evaluate(const int64_t *values) const {
  auto operand = [&](unsigned index) { return values[operands[index]]; };
  auto holds = [&](Term term) { return values[term] != 0; };
  switch (kind) {
  case Kind::Sum: {
    Wide total = constant;
    for (size_t i = 0; i < operands.size(); ++i)
      total += saturate(Wide{operand(i)} * coefficients[i]);
    return saturate(total);
  }
  case Kind::Product: {
    int64_t total = 1;
    for (Term factor : operands)
      total = saturate(Wide{total} * values[factor]);
    return total;
  }
  case Kind::Quotient:
    return llvm::divideFloorSigned(operand(0), operand(1));
  case Kind::Remainder:
    return llvm::mod(operand(0), operand(1));
  case Kind::Min:
    return std::min(operand(0), operand(1));
  case Kind::Max:
    return std::max(operand(0), operand(1));
  case Kind::Select:
    return operand(operand(0) != 0 ? 1 : 2);
  case Kind::BitAnd:
    return operand(0) & operand(1);
  case Kind::BitOr:
    return operand(0) | operand(1);
  case Kind::BitXor:
    return operand(0) ^ operand(1);
  case Kind::PowerOfTwo:
    return twoToThe(operand(0));
  case Kind::NonNegative:
    return operand(0) >= 0;
  case Kind::All:
    return llvm::all_of(operands, holds);
  case Kind::Any:
    return llvm::any_of(operands, holds);
  case Kind::Variable:
    break;
  }
  llvm_unreachable("a variable has no value of its own");
}

static Range times(Range a, Range b) {
  auto [min, max] = std::minmax({Wide{a.min} * b.min, Wide{a.min} * b.max,
                                 Wide{a.max} * b.min, Wide{a.max} * b.max});
  return {saturate(min), saturate(max)};
}

static Range plus(Range a, Range b) {
  return {a.min == -kHuge || b.min == -kHuge ? -kHuge
                                             : saturate(Wide{a.min} + b.min),
          a.max == kHuge || b.max == kHuge ? kHuge
                                           : saturate(Wide{a.max} + b.max)};
}

static Range dividedBy(Range a, Range b) {
  return {a.min == -kHuge
              ? -kHuge
              : llvm::divideFloorSigned(a.min, a.min < 0 ? b.min : b.max),
          a.max == kHuge
              ? kHuge
              : llvm::divideFloorSigned(a.max, a.max < 0 ? b.max : b.min)};
}

static Range ofBits(Kind kind, Range a, Range b) {
  if (kind == Kind::BitAnd && (a.min >= 0 || b.min >= 0))
    return {0,
            std::min(a.min >= 0 ? a.max : kHuge, b.min >= 0 ? b.max : kHuge)};
  int64_t widest = std::max({a.max, b.max, -a.min - 1, -b.min - 1});
  int64_t ceiling = saturate(llvm::NextPowerOf2(widest));
  return {a.min >= 0 && b.min >= 0 ? 0 : -ceiling,
          ceiling == kHuge ? kHuge : ceiling - 1};
}

Range Terms::computeRange(const Node &node) const {
  auto of = [&](unsigned index) { return range(node.operands[index]); };
  switch (node.kind) {
  case Kind::Sum: {
    Range total{node.constant, node.constant};
    for (auto [term, by] : llvm::zip(node.operands, node.coefficients))
      total = plus(total, times(range(term), {by, by}));
    return total;
  }
  case Kind::Variable:
    return {of(0).min, std::max(of(0).max, of(1).max)};
  case Kind::Product: {
    Range total{1, 1};
    for (Term factor : node.operands)
      total = times(total, range(factor));
    return {total.min,
            std::max(total.min, std::min(total.max, limitOf(node.operands)))};
  }
  case Kind::Quotient:
    return dividedBy(of(0), of(1));
  case Kind::Remainder:
    return {0, std::min(of(1).max == kHuge ? kHuge : of(1).max - 1,
                        of(0).min >= 0 ? of(0).max : kHuge)};
  case Kind::Min:
    return {std::min(of(0).min, of(1).min), std::min(of(0).max, of(1).max)};
  case Kind::Max:
    return {std::max(of(0).min, of(1).min), std::max(of(0).max, of(1).max)};
  case Kind::Select:
    return {std::min(of(1).min, of(2).min), std::max(of(1).max, of(2).max)};
  case Kind::BitAnd:
  case Kind::BitOr:
  case Kind::BitXor:
    return ofBits(node.kind, of(0), of(1));
  case Kind::PowerOfTwo:
    return {twoToThe(of(0).min), twoToThe(of(0).max)};
  case Kind::NonNegative:
    return {of(0).min >= 0, of(0).max >= 0};
  case Kind::All:
  case Kind::Any:
    return {0, 1};
  }
  llvm_unreachable("unknown kind of node");
}

//===----------------------------------------------------------------------===//
// Products of the sizes of one tensor
//===----------------------------------------------------------------------===//

namespace {
/// The upper bound `slope * size + intercept`.
struct Ceiling {
  Term size;
  double slope, intercept;
};
} // namespace

static std::optional<Ceiling> findCeiling(const Terms &terms, Term term,
                                          llvm::ArrayRef<Term> sizes) {
  const Node &node = terms[term];
  for (Term size : sizes) {
    const Node &linear = terms[size];
    if (size == term)
      return Ceiling{size, 1, 0};
    if (linear.kind == Kind::Sum && linear.operands.front() == term) {
      double slope = 1.0 / static_cast<double>(linear.coefficients.front());
      return Ceiling{size, slope,
                     -slope * static_cast<double>(linear.constant)};
    }
  }
  auto below = [&](unsigned index, double slope, double intercept) {
    std::optional<Ceiling> inner =
        findCeiling(terms, node.operands[index], sizes);
    if (inner)
      *inner = {inner->size, inner->slope * slope,
                inner->intercept * slope + intercept};
    return inner;
  };
  auto least = [&](unsigned index) {
    return static_cast<double>(terms.range(node.operands[index]).min);
  };
  switch (node.kind) {
  case Kind::Sum:
    if (node.operands.size() != 1 || node.coefficients.front() < 0)
      return std::nullopt;
    return below(0, static_cast<double>(node.coefficients.front()),
                 static_cast<double>(node.constant));
  case Kind::Quotient:
    return least(0) < 0 ? std::nullopt : below(0, 1 / least(1), 0);
  case Kind::Min: {
    std::optional<Ceiling> first = below(0, 1, 0);
    return first ? first : below(1, 1, 0);
  }
  case Kind::Variable:
    if (terms.range(node.operands[0]).max > terms.range(node.operands[1]).min)
      return std::nullopt;
    return below(1, 1, 0);
  default:
    return std::nullopt;
  }
}

void Terms::limitProduct(llvm::ArrayRef<Term> sizes, int64_t limit) {
  productLimits.push_back({llvm::to_vector(sizes), limit});
}

/// Multiplies out the factors' ceilings, and bounds each monomial.
int64_t Terms::limitOf(llvm::ArrayRef<Term> factors) const {
  constexpr size_t kMaxFactors = 6;
  if (factors.size() > kMaxFactors ||
      llvm::any_of(factors, [&](Term term) { return range(term).min < 0; }))
    return kHuge;
  auto best = static_cast<double>(kHuge);
  for (const ProductLimit &group : productLimits) {
    llvm::SmallVector<Ceiling> ceilings;
    double others = 1;
    for (Term factor : factors) {
      std::optional<Ceiling> found = findCeiling(*this, factor, group.sizes);
      if (found && llvm::none_of(ceilings, [&](const Ceiling &ceiling) {
            return ceiling.size == found->size;
          }))
        ceilings.push_back(*found);
      else
        others *= static_cast<double>(range(factor).max);
    }
    double total = 0;
    for (unsigned subset = 0; subset < 1U << ceilings.size(); ++subset) {
      double weight = others, monomial = 1;
      llvm::SmallVector<Term> unused = group.sizes;
      for (auto [i, ceiling] : llvm::enumerate(ceilings)) {
        if ((subset >> i & 1) == 0) {
          weight *= std::max(ceiling.intercept, 0.0);
          continue;
        }
        weight *= ceiling.slope;
        monomial *= static_cast<double>(range(ceiling.size).max);
        unused.erase(llvm::find(unused, ceiling.size));
      }
      // An empty tensor limits none of its other sizes.
      if (llvm::all_of(unused, [&](Term size) { return range(size).min > 0; }))
        monomial = std::min(monomial, static_cast<double>(group.limit));
      total += weight * monomial;
    }
    constexpr double kRoundingMargin = 1 + 1e-9;
    best = std::min(best, std::ceil(total * kRoundingMargin));
  }
  return static_cast<int64_t>(best);
}
