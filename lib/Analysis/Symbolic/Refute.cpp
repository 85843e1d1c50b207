//===- Refute.cpp - Proofs that a condition cannot hold -------------------===//
//
// Every term that is not a sum becomes an integer unknown, tied to its operands
// by linear conditions. That is exact for Presburger arithmetic, and weaker for
// products and bit operations. A simplex then searches the cases: it splits on
// a disjunction that its sample breaks, or else on an unknown that is not
// whole.
//
//===----------------------------------------------------------------------===//

#include "Solver.h"

#include "mlir/Analysis/Presburger/Simplex.h"
#include "llvm/ADT/DenseSet.h"

using namespace cake::analysis;
using namespace mlir::presburger;
using llvm::ArrayRef;
using llvm::DynamicAPInt;
using llvm::SmallVector;
using Kind = Node::Kind;

static constexpr unsigned kMaxUnknowns = 96;
static constexpr unsigned kMaxSplits = 96;
/// Rounding one unknown after another can go on for ever along a thin strip.
static constexpr unsigned kMaxRoundings = 12;

/// Larger numbers slow the simplex down, and seldom matter. A bound that has
/// one is held back until a sample breaks it.
static constexpr int64_t kMaxEagerNumber = 1 << 12;

/// Past this the simplex leaves machine words behind, and is not worth its
/// time.
static constexpr int64_t kMaxSampleNumber = int64_t{1} << 44;

namespace {
class Prover {
public:
  explicit Prover(Terms &terms) : terms(terms) {}

  bool refute(Term condition, Point *hint);

private:
  using Row = SmallVector<DynamicAPInt, 32>;

  void require(Term condition);
  void visit(Term term);
  void define(Term atom);
  void defineDivision(Term a, Term b);
  void defineProduct(Term atom);
  void compareProducts(Term a, Term b);

  Row rowOf(Term term) const;
  void addBound(Row row);
  void assertHolds(Term condition);
  bool holds(Term condition, ArrayRef<Fraction> sample) const;
  bool isEmpty(unsigned roundings);
  bool isEmptyWith(llvm::function_ref<void()> narrow, unsigned roundings);

  Terms &terms;
  std::vector<Row> heldBack;
  std::vector<Term> facts, planes, atoms, products, disjunctions;
  llvm::DenseSet<Term> visited;
  llvm::DenseMap<Term, unsigned> columns;
  std::optional<Simplex> simplex;
  SmallVector<Fraction, 8> lastSample;
  unsigned splits = 0;
};
} // namespace

void Prover::require(Term condition) {
  facts.push_back(condition);
  visit(condition);
}

void Prover::visit(Term term) {
  if (!visited.insert(term).second)
    return;
  const Node &node = terms[term];
  if (llvm::is_contained({Kind::Sum, Kind::NonNegative, Kind::All, Kind::Any},
                         node.kind)) {
    for (Term operand : node.operands)
      visit(operand);
    return;
  }
  columns[term] = atoms.size();
  atoms.push_back(term);
}

void Prover::defineDivision(Term a, Term b) {
  Term rest = terms.subtract(a, terms.multiply(terms.floorDivide(a, b), b));
  require(terms.all({terms.nonNegative(rest), terms.less(rest, b)}));
}

/// Two products with a common factor that is not negative are ordered as the
/// rest of them are.
void Prover::compareProducts(Term a, Term b) {
  SmallVector<Term, 3> common, restA, restB = terms[b].operands;
  for (Term factor : terms[a].operands) {
    auto *match = llvm::find(restB, factor);
    bool shared = match != restB.end() && terms.range(factor).min >= 0;
    (shared ? common : restA).push_back(factor);
    if (shared)
      restB.erase(match);
  }
  if (common.empty())
    return;
  Term unit = terms.product(common);
  Term x = terms.product(restA), y = terms.product(restB);
  auto below = [&](Term x, Term a, Term y, Term b) {
    return terms.all(
        {terms.less(x, y), terms.lessEqual(terms.add(a, unit), b)});
  };
  require(terms.any({below(x, a, y, b), below(y, b, x, a),
                     terms.all({terms.equal(x, y), terms.equal(a, b)})}));
}

/// The distances of two factors from their bounds have a product of known sign.
void Prover::defineProduct(Term atom) {
  ArrayRef<Term> factors = terms[atom].operands;
  Term x = factors.front(), y = terms.product(factors.drop_front());
  Range xs = terms.range(x), ys = terms.range(y);
  for (int64_t edgeX : {xs.min, xs.max}) {
    for (int64_t edgeY : {ys.min, ys.max}) {
      int64_t corner = 0;
      if (llvm::MulOverflow(edgeX, edgeY, corner) ||
          std::max({std::abs(edgeX), std::abs(edgeY)}) >= kHuge ||
          corner <= -kHuge / 4 || corner >= kHuge / 4)
        continue;
      Term plane = terms.offset(
          terms.add(terms.scale(y, edgeX), terms.scale(x, edgeY)), -corner);
      planes.push_back((edgeX == xs.min) == (edgeY == ys.min)
                           ? terms.subtract(atom, plane)
                           : terms.subtract(plane, atom));
      visit(planes.back());
    }
  }
  for (Term other : products)
    compareProducts(atom, other);
  products.push_back(atom);
}

void Prover::define(Term atom) {
  const Node &node = terms[atom];
  Term a = node.operands.front();
  Term b = node.operands.size() > 1 ? node.operands[1] : a;
  switch (node.kind) {
  case Kind::Variable:
    require(terms.lessEqual(a, atom));
    // What bounds a counter is among the conditions of its loop's body.
    if (node.source != Source::Counter && terms.range(b).min < kHuge)
      require(terms.any({terms.lessEqual(atom, b),
                         terms.all({terms.less(b, a), terms.equal(atom, a)})}));
    break;
  case Kind::Product:
    defineProduct(atom);
    break;
  case Kind::Quotient:
    defineDivision(a, b);
    break;
  case Kind::Remainder:
    require(terms.equal(
        terms.add(terms.multiply(terms.floorDivide(a, b), b), atom), a));
    break;
  case Kind::Min:
  case Kind::Max: {
    Term under = terms.lessEqual(atom, a), over = terms.lessEqual(a, atom);
    Term underB = terms.lessEqual(atom, b), overB = terms.lessEqual(b, atom);
    require(node.kind == Kind::Min
                ? terms.all({under, underB, terms.any({over, overB})})
                : terms.all({over, overB, terms.any({under, underB})}));
    break;
  }
  case Kind::Select:
    require(terms.any(
        {terms.all({a, terms.equal(atom, b)}),
         terms.all({terms.negate(a), terms.equal(atom, node.operands[2])})}));
    break;
  case Kind::BitAnd:
    for (Term operand : {a, b})
      if (terms.range(operand).min >= 0)
        require(terms.lessEqual(atom, operand));
    break;
  default:
    break;
  }
}

// Assigning a plain integer to a DynamicAPInt would cut it to 32 bits.
Prover::Row Prover::rowOf(Term term) const {
  Row row(atoms.size() + 1);
  const Node &node = terms[term];
  if (node.kind != Kind::Sum) {
    row[columns.at(term)] = 1;
    return row;
  }
  for (auto [atom, by] : llvm::zip(node.operands, node.coefficients))
    row[columns.at(atom)] = DynamicAPInt(by);
  row.back() = DynamicAPInt(node.constant);
  return row;
}

void Prover::addBound(Row row) {
  if (llvm::any_of(row, [](const DynamicAPInt &number) {
        return abs(number) > kMaxEagerNumber;
      }))
    heldBack.push_back(std::move(row));
  else if (!simplex->isEmpty())
    simplex->addInequality(row);
}

static bool isMet(ArrayRef<DynamicAPInt> row, ArrayRef<Fraction> sample) {
  DynamicAPInt total = row.back(), scale(1);
  for (auto [by, value] : llvm::zip(row, sample)) {
    if (by == 0 || value.num == 0)
      continue;
    total = total * value.den + by * value.num * scale;
    scale *= value.den;
  }
  return total >= 0;
}

void Prover::assertHolds(Term condition) {
  const Node &node = terms[condition];
  if (simplex->isEmpty() || condition == Terms::kTrue)
    return;
  if (condition == Terms::kFalse)
    simplex->markEmpty();
  else if (node.kind == Kind::NonNegative)
    simplex->addInequality(rowOf(node.operands.front()));
  else if (node.kind == Kind::Any)
    disjunctions.push_back(condition);
  else
    for (Term part : node.operands)
      assertHolds(part);
}

bool Prover::holds(Term condition, ArrayRef<Fraction> sample) const {
  const Node &node = terms[condition];
  auto each = [&](Term part) { return holds(part, sample); };
  if (node.kind != Kind::NonNegative)
    return node.kind == Kind::All ? llvm::all_of(node.operands, each)
                                  : llvm::any_of(node.operands, each);
  return isMet(rowOf(node.operands.front()), sample);
}

bool Prover::isEmptyWith(llvm::function_ref<void()> narrow,
                         unsigned roundings) {
  SimplexRollbackScopeExit restore(*simplex);
  size_t count = disjunctions.size();
  narrow();
  bool empty = isEmpty(roundings);
  disjunctions.resize(count);
  return empty;
}

bool Prover::isEmpty(unsigned roundings) {
  std::optional<SmallVector<Fraction, 8>> sample = simplex->getRationalSample();
  for (size_t i = 0; sample && i < heldBack.size();) {
    if (isMet(heldBack[i++], *sample))
      continue;
    simplex->addInequality(heldBack[i - 1]);
    sample = simplex->getRationalSample();
    i = 0;
  }
  if (!sample)
    return true;
  lastSample = *sample;
  if (++splits > kMaxSplits || llvm::any_of(*sample, [](const Fraction &value) {
        return abs(value.num) > kMaxSampleNumber ||
               value.den > kMaxSampleNumber;
      }))
    return false;
  auto broken = llvm::find_if(
      disjunctions, [&](Term cases) { return !holds(cases, *sample); });
  if (broken != disjunctions.end())
    return llvm::all_of(terms[*broken].operands, [&](Term part) {
      return isEmptyWith([&] { assertHolds(part); }, roundings);
    });

  // The unknown with the fewest values has the fewest cases.
  std::optional<size_t> column;
  auto span = [&](size_t index) {
    Range range = terms.range(atoms[index]);
    return range.max / 2 - range.min / 2;
  };
  for (auto [index, value] : llvm::enumerate(*sample))
    if (value.num % value.den != 0 && (!column || span(index) < span(*column)))
      column = index;
  if (!column || roundings == kMaxRoundings)
    return false;
  return llvm::all_of(std::array{-1, 1}, [&](int sign) {
    Row row(atoms.size() + 1);
    row[*column] = sign;
    row.back() =
        sign < 0 ? floor((*sample)[*column]) : -ceil((*sample)[*column]);
    return isEmptyWith([&] { simplex->addInequality(row); }, roundings + 1);
  });
}

bool Prover::refute(Term condition, Point *hint) {
  require(condition);
  // An unknown that is left without a definition only weakens the condition.
  for (size_t i = 0; i < atoms.size() && atoms.size() < kMaxUnknowns; ++i)
    define(atoms[i]);
  simplex.emplace(atoms.size());
  for (auto [column, atom] : llvm::enumerate(atoms)) {
    Range range = terms.range(atom);
    for (auto [sign, bound] :
         {std::pair(1, range.min), std::pair(-1, range.max)}) {
      if (std::abs(bound) == kHuge)
        continue;
      Row row(atoms.size() + 1);
      row[column] = sign;
      row.back() = DynamicAPInt(-sign * bound);
      addBound(std::move(row));
    }
  }
  for (Term plane : planes)
    addBound(rowOf(plane));
  for (Term fact : facts)
    assertHolds(fact);
  if (isEmpty(0))
    return true;
  for (auto [atom, value] : llvm::zip(atoms, lastSample))
    if (hint && terms[atom].kind == Kind::Variable)
      (*hint)[atom] = static_cast<int64_t>(
          std::clamp(ceil(value), DynamicAPInt(-kHuge), DynamicAPInt(kHuge)));
  return false;
}

bool cake::analysis::refute(Terms &terms, Term condition, Point *hint) {
  if (terms.asConstant(condition))
    return condition == Terms::kFalse;
  return Prover(terms).refute(condition, hint);
}
