//===- Terms.cpp - Building terms in normal form --------------------------===//

#include "Terms.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace cake::analysis;
using llvm::ArrayRef;
using llvm::SmallVector;
using Kind = Node::Kind;
using Addends = SmallVector<std::pair<Term, int64_t>, 8>;

Terms::Terms() {
  constant(0);
  constant(1);
}

std::optional<int64_t> Terms::asConstant(Term term) const {
  const Node &node = nodes[term];
  if (node.kind == Kind::Sum && node.operands.empty())
    return node.constant;
  return std::nullopt;
}

Term Terms::intern(Node node) {
  SmallVector<int64_t, 8> key = {static_cast<int64_t>(node.kind),
                                 static_cast<int64_t>(node.source),
                                 node.constant};
  llvm::append_range(key, node.operands);
  llvm::append_range(key, node.coefficients);
  if (auto found = known.find(key); found != known.end())
    return found->second;

  node.range = computeRange(node);
  bool isVariable = node.kind == Kind::Variable;
  if (isVariable)
    node.sources = setOf(node.source);
  for (Term operand : ArrayRef(node.operands))
    node.sources |= nodes[operand].sources;
  Term term = nodes.size();
  if (!node.operands.empty() && node.range.min == node.range.max &&
      node.range.isBounded())
    term = constant(node.range.min);
  else
    nodes.push_back(std::move(node));
  known.emplace(std::move(key), term);
  return term;
}

Term Terms::make(Kind kind, ArrayRef<Term> operands) {
  Node node;
  node.kind = kind;
  node.operands.assign(operands);
  if (llvm::any_of(operands, [&](Term term) { return !asConstant(term); }))
    return intern(std::move(node));
  SmallVector<int64_t> values;
  for (Term &operand : node.operands) {
    values.push_back(nodes[operand].constant);
    operand = values.size() - 1;
  }
  return constant(node.evaluate(values.data()));
}

Term Terms::constant(int64_t value) {
  Node node;
  node.constant = std::clamp(value, -kHuge, kHuge);
  return intern(std::move(node));
}

Term Terms::variable(Source source, int64_t index, Term min, Term max,
                     ArrayRef<Term> position) {
  Node node;
  node.kind = Kind::Variable;
  node.source = source;
  node.constant = index;
  node.operands = {min, max};
  llvm::append_range(node.operands, position);
  return intern(std::move(node));
}

Term Terms::fresh(Source source, Term min, Term max) {
  return variable(source, --freshCount, min, max);
}

Term Terms::fresh(Source source, Range range) {
  return fresh(source, constant(range.min), constant(range.max));
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

static int64_t split(const Terms &terms, Term term, Addends &addends) {
  const Node &node = terms[term];
  if (node.kind != Kind::Sum) {
    addends.emplace_back(term, 1);
    return 0;
  }
  for (auto [atom, by] : llvm::zip(node.operands, node.coefficients))
    addends.emplace_back(atom, by);
  return node.constant;
}

/// `addends` are sorted, and differ in their terms.
Term Terms::sum(int64_t value, ArrayRef<std::pair<Term, int64_t>> addends) {
  Node node;
  node.constant = value;
  for (auto [atom, by] : addends) {
    if (by == 0)
      continue;
    node.operands.push_back(atom);
    node.coefficients.push_back(by);
  }
  if (value == 0 && node.operands.size() == 1 && node.coefficients[0] == 1)
    return node.operands.front();
  return intern(std::move(node));
}

Term Terms::combine(Term a, int64_t timesA, Term b, int64_t timesB) {
  using Wide = __int128;
  SmallVector<std::pair<Term, Wide>, 8> wide;
  Wide value = 0;
  for (auto [term, times] : {std::pair(a, timesA), std::pair(b, timesB)}) {
    Addends addends;
    value += Wide{split(*this, term, addends)} * times;
    for (auto [atom, by] : addends) {
      auto *place = llvm::lower_bound(
          wide, atom, [](auto &entry, Term key) { return entry.first < key; });
      if (place == wide.end() || place->first != atom)
        place = wide.insert(place, {atom, 0});
      place->second += Wide{by} * times;
    }
  }
  auto fits = [](Wide number) { return number > -kHuge && number < kHuge; };
  if (!fits(value) || !llvm::all_of(llvm::make_second_range(wide), fits))
    return fresh(Source::Untracked, Range());
  return sum(static_cast<int64_t>(value), Addends(wide.begin(), wide.end()));
}

Term Terms::multiply(Term a, Term b) {
  if (std::optional<int64_t> by = asConstant(a))
    return scale(b, *by);
  if (std::optional<int64_t> by = asConstant(b))
    return scale(a, *by);
  SmallVector<Term> factors;
  for (Term term : {a, b}) {
    if (nodes[term].kind == Kind::Product)
      llvm::append_range(factors, nodes[term].operands);
    else
      factors.push_back(term);
  }
  llvm::sort(factors);
  return make(Kind::Product, factors);
}

Term Terms::product(ArrayRef<Term> factors) {
  Term total = kTrue;
  for (Term factor : factors)
    total = multiply(total, factor);
  return total;
}

std::pair<Term, Term> Terms::divideOut(Term a, int64_t divisor) {
  Addends addends, whole, rest;
  int64_t value = split(*this, a, addends);
  for (auto [atom, by] : addends) {
    if (by % divisor == 0)
      whole.emplace_back(atom, by / divisor);
    else
      rest.emplace_back(atom, by);
  }
  return {sum(llvm::divideFloorSigned(value, divisor), whole),
          sum(llvm::mod(value, divisor), rest)};
}

Term Terms::floorDivide(Term a, Term b) {
  b = max(b, kTrue);
  std::optional<int64_t> divisor = asConstant(b);
  if (!divisor)
    return make(Kind::Quotient, {a, b});
  auto [whole, rest] = divideOut(a, *divisor);
  return add(whole, make(Kind::Quotient, {rest, b}));
}

Term Terms::ceilDivide(Term a, Term b) {
  return offset(floorDivide(offset(a, -1), b), 1);
}

Term Terms::modulo(Term a, Term b) {
  b = max(b, kTrue);
  if (std::optional<int64_t> divisor = asConstant(b))
    a = divideOut(a, *divisor).second;
  if (std::optional<int64_t> whole = asConstant(make(Kind::Quotient, {a, b})))
    return subtract(a, scale(b, *whole));
  return make(Kind::Remainder, {a, b});
}

Term Terms::truncatingDivide(Term a, Term b) {
  return select(nonNegative(a), floorDivide(a, b), ceilDivide(a, b));
}

Term Terms::truncatingModulo(Term a, Term b) {
  return select(nonNegative(a), modulo(a, b),
                scale(modulo(scale(a, -1), b), -1));
}

Term Terms::min(Term a, Term b) {
  if (lessEqual(a, b) == kTrue)
    return a;
  if (lessEqual(b, a) == kTrue)
    return b;
  return make(Kind::Min, {std::min(a, b), std::max(a, b)});
}

Term Terms::max(Term a, Term b) {
  if (lessEqual(a, b) == kTrue)
    return b;
  if (lessEqual(b, a) == kTrue)
    return a;
  return make(Kind::Max, {std::min(a, b), std::max(a, b)});
}

Term Terms::select(Term condition, Term a, Term b) {
  if (condition == kTrue || a == b)
    return a;
  return condition == kFalse ? b : make(Kind::Select, {condition, a, b});
}

Term Terms::bitwise(Kind kind, Term a, Term b) {
  if (asConstant(a))
    std::swap(a, b);
  std::optional<int64_t> bits = asConstant(b);
  if (bits && !asConstant(a)) {
    // With one run of ones, `a & bits` is a difference of two remainders.
    uint64_t ones = *bits < 0 ? ~*bits : *bits;
    if (ones == 0 || llvm::isShiftedMask_64(ones)) {
      Term common = kFalse;
      if (ones != 0)
        common = subtract(
            modulo(a, constant(static_cast<int64_t>(llvm::NextPowerOf2(ones)))),
            modulo(a, constant(static_cast<int64_t>(ones & -ones))));
      if (*bits < 0)
        common = subtract(a, common);
      if (kind == Kind::BitAnd)
        return common;
      return combine(add(a, b), 1, common, kind == Kind::BitOr ? -1 : -2);
    }
  }
  return make(kind, {std::min(a, b), std::max(a, b)});
}

Term Terms::powerOfTwo(Term exponent) {
  return make(Kind::PowerOfTwo, {exponent});
}

Term Terms::wrap(Term a, unsigned bits) {
  Range bounds = Range::ofWidth(bits);
  if (bounds.contains(range(a)))
    return a;
  return offset(modulo(offset(a, -bounds.min), constant(-2 * bounds.min)),
                bounds.min);
}

//===----------------------------------------------------------------------===//
// Conditions
//===----------------------------------------------------------------------===//

Term Terms::nonNegative(Term a) {
  Addends addends;
  int64_t value = split(*this, a, addends), common = 0;
  for (auto [atom, by] : addends)
    common = std::gcd(common, by);
  if (common > 1) {
    for (auto &addend : addends)
      addend.second /= common;
    a = sum(llvm::divideFloorSigned(value, common), addends);
  }
  return make(Kind::NonNegative, {a});
}

Term Terms::within(Term a, Range bounds) {
  return all(
      {bounds.min == -kHuge ? kTrue : lessEqual(constant(bounds.min), a),
       bounds.max == kHuge ? kTrue : lessEqual(a, constant(bounds.max))});
}

Term Terms::junction(Kind kind, ArrayRef<Term> conditions) {
  Term neutral = kind == Kind::All ? kTrue : kFalse;
  SmallVector<Term> parts;
  for (Term condition : conditions) {
    if (nodes[condition].kind == kind)
      llvm::append_range(parts, nodes[condition].operands);
    else if (!asConstant(condition))
      parts.push_back(condition);
    else if (condition != neutral)
      return condition;
  }
  llvm::sort(parts);
  parts.erase(llvm::unique(parts), parts.end());
  if (parts.size() <= 1)
    return parts.empty() ? neutral : parts.front();
  return make(kind, parts);
}

Term Terms::all(ArrayRef<Term> conditions) {
  return junction(Kind::All, conditions);
}

Term Terms::any(ArrayRef<Term> conditions) {
  return junction(Kind::Any, conditions);
}

Term Terms::negate(Term condition) {
  if (asConstant(condition))
    return condition == kFalse ? kTrue : kFalse;
  if (auto found = negations.find(condition); found != negations.end())
    return found->second;
  const Node &node = nodes[condition];
  Term result = 0;
  if (node.kind == Kind::NonNegative) {
    result = less(node.operands.front(), kFalse);
  } else {
    SmallVector<Term> parts;
    for (Term part : node.operands)
      parts.push_back(negate(part));
    result = node.kind == Kind::All ? any(parts) : all(parts);
  }
  return negations[condition] = result;
}

//===----------------------------------------------------------------------===//
// Whole terms
//===----------------------------------------------------------------------===//

std::vector<Term> Terms::cone(ArrayRef<Term> roots) const {
  std::vector<Term> found;
  llvm::DenseSet<Term> seen;
  SmallVector<Term> pending(roots);
  while (!pending.empty()) {
    Term term = pending.pop_back_val();
    if (!seen.insert(term).second)
      continue;
    found.push_back(term);
    llvm::append_range(pending, nodes[term].operands);
  }
  llvm::sort(found);
  return found;
}

Term Terms::rebuild(const Node &node, ArrayRef<Term> operands) {
  switch (node.kind) {
  case Kind::Sum: {
    Term total = constant(node.constant);
    for (auto [operand, by] : llvm::zip(operands, node.coefficients))
      total = combine(total, 1, operand, by);
    return total;
  }
  case Kind::Variable:
    return variable(node.source, node.constant, operands[0], operands[1],
                    operands.drop_front(2));
  case Kind::Product:
    return product(operands);
  case Kind::Quotient:
    return floorDivide(operands[0], operands[1]);
  case Kind::Remainder:
    return modulo(operands[0], operands[1]);
  case Kind::Select:
    return select(operands[0], operands[1], operands[2]);
  case Kind::NonNegative:
    return nonNegative(operands[0]);
  case Kind::All:
  case Kind::Any:
    return junction(node.kind, operands);
  default:
    return make(node.kind, operands);
  }
}

// A loop's counter stays the same variable, so that both terms speak of one
// trip.
Term Terms::substitute(Term term, Term variable, Term replacement) {
  llvm::DenseMap<Term, Term> changed = {{variable, replacement}};
  for (Term part : cone(term)) {
    const Node &node = nodes[part];
    if (part == variable ||
        (node.kind == Kind::Variable && node.source == Source::Counter))
      continue;
    SmallVector<Term, 3> operands = node.operands;
    for (Term &operand : operands)
      operand = changed.lookup_or(operand, operand);
    if (operands != node.operands)
      changed[part] = rebuild(node, operands);
  }
  return changed.lookup_or(term, term);
}
