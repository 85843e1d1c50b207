//===- Search.cpp - Finding points that meet a condition ------------------===//
//
// A condition that does not hold has a distance: how far its comparisons are
// from holding. The search moves one variable at a time to lessen it.
//
//===----------------------------------------------------------------------===//

#include "Solver.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>
#include <random>

using namespace cake::analysis;
using llvm::ArrayRef;
using Kind = Node::Kind;
using Wishes = std::vector<int64_t>;

static constexpr unsigned kClimbEvaluations = 1500;
static constexpr unsigned kGlanceEvaluations = 60;
static constexpr unsigned kRandomStarts = 4;
/// Shrinking tries this many values in turn, since a remainder can make a
/// condition hold at some and not at those between.
static constexpr int64_t kScannedValues = 16;

static Wishes toWishes(ArrayRef<Term> variables, const Point &point) {
  Wishes wishes;
  for (Term variable : variables) {
    auto found = point.find(variable);
    wishes.push_back(found == point.end() ? 0 : found->second);
  }
  return wishes;
}

Evaluator::Evaluator(const Terms &terms, ArrayRef<Term> roots) {
  for (Term term : terms.cone(roots)) {
    const Node &node = terms[term];
    values.resize(term + 1);
    if (node.operands.empty())
      values[term] = node.constant;
    else
      order.emplace_back(term, &node);
    if (node.kind == Kind::Variable)
      variables.push_back(term);
  }
}

void Evaluator::evaluate(const Point &point) {
  evaluate(toWishes(variables, point));
}

void Evaluator::evaluate(ArrayRef<int64_t> wishes) {
  const int64_t *wish = wishes.data();
  for (auto [term, node] : order)
    values[term] = node->kind != Kind::Variable
                       ? node->evaluate(values.data())
                       : std::max(values[node->operands[0]],
                                  std::min(*wish++, values[node->operands[1]]));
}

namespace {
class Searcher {
public:
  Searcher(const Terms &terms, Term condition)
      : terms(terms), condition(condition), evaluator(terms, condition),
        variables(evaluator.getVariables()) {}

  std::optional<Point> climb(Wishes wishes,
                             unsigned budget = kClimbEvaluations);
  std::optional<Point> search();
  Point shrink(Wishes wishes);
  ArrayRef<Term> getVariables() const { return variables; }

private:
  double distanceOf(Term part);
  double measure(ArrayRef<int64_t> wishes);
  bool meets(ArrayRef<int64_t> wishes);
  bool improve(Wishes &wishes, size_t index, double &distance);
  void lessen(Wishes &wishes, size_t index);
  Point settle(Wishes &wishes);

  const Terms &terms;
  Term condition;
  Evaluator evaluator;
  ArrayRef<Term> variables;
  unsigned evaluations = 0;
  /// How many more parts of the condition this measurement may look at.
  unsigned parts = 0;
};
} // namespace

double Searcher::distanceOf(Term part) {
  if (evaluator[part] != 0)
    return 0;
  const Node &node = terms[part];
  if (node.operands.empty() || parts == 0)
    return 1;
  --parts;
  if (node.kind == Kind::NonNegative)
    return std::log1p(-static_cast<double>(evaluator[node.operands.front()]));
  double total = node.kind == Kind::All ? 0 : HUGE_VAL;
  for (Term operand : node.operands)
    total = node.kind == Kind::All ? total + distanceOf(operand)
                                   : std::min(total, distanceOf(operand));
  return total;
}

double Searcher::measure(ArrayRef<int64_t> wishes) {
  constexpr unsigned kMaxParts = 1024;
  ++evaluations;
  parts = kMaxParts;
  evaluator.evaluate(wishes);
  return distanceOf(condition);
}

bool Searcher::meets(ArrayRef<int64_t> wishes) {
  evaluator.evaluate(wishes);
  return evaluator[condition] != 0;
}

Point Searcher::settle(Wishes &wishes) {
  evaluator.evaluate(wishes);
  Point point;
  for (auto [variable, wish] : llvm::zip(variables, wishes))
    point[variable] = wish = evaluator[variable];
  return point;
}

/// Takes the best step of a power of two. Longer steps are tried across level
/// ground, which a division makes, but not uphill.
bool Searcher::improve(Wishes &wishes, size_t index, double &distance) {
  evaluator.evaluate(wishes);
  const Node &node = terms[variables[index]];
  int64_t start = evaluator[variables[index]], best = wishes[index];
  int64_t min = evaluator[node.operands[0]];
  int64_t max = std::max(min, evaluator[node.operands[1]]);
  double before = distance;
  for (int64_t edge : {max, min}) {
    uint64_t room =
        edge > start ? uint64_t(edge) - start : uint64_t(start) - edge;
    unsigned uphill = 0;
    // Across all the values of an i64, the step ends by wrapping to zero.
    for (uint64_t step = 1;
         step != 0 && step / 2 < room && distance > 0 && uphill < 3;
         step *= 2) {
      uint64_t moved = edge > start ? start + step : start - step;
      wishes[index] = step >= room ? edge : static_cast<int64_t>(moved);
      double tried = measure(wishes);
      uphill = tried > distance ? uphill + 1 : 0;
      if (tried < distance) {
        distance = tried;
        best = wishes[index];
      }
    }
  }
  wishes[index] = best;
  return distance < before;
}

std::optional<Point> Searcher::climb(Wishes wishes, unsigned budget) {
  evaluations = 0;
  double distance = measure(wishes);
  for (bool moved = true; moved && distance > 0;) {
    moved = false;
    for (size_t i = wishes.size(); i-- > 0;)
      while (distance > 0 && evaluations < budget &&
             improve(wishes, i, distance))
        moved = true;
  }
  return distance > 0 ? std::nullopt : std::optional(settle(wishes));
}

std::optional<Point> Searcher::search() {
  auto corner = [&](int64_t size, int64_t device, int64_t rest) {
    Wishes wishes;
    for (Term variable : variables) {
      Source source = terms[variable].source;
      wishes.push_back(source == Source::Size              ? size
                       : source == Source::Multiprocessors ? device
                                                           : rest);
    }
    return wishes;
  };
  constexpr int64_t kMiddling = 4098;
  std::vector<Wishes> starts = {
      corner(0, 0, kHuge),         corner(kMiddling, 0, 0),
      corner(kMiddling, kHuge, 0), corner(kMiddling, 0, kHuge),
      corner(kHuge, kHuge, kHuge), corner(kHuge, 0, kHuge)};
  for (auto [index, variable] : llvm::enumerate(variables)) {
    if (terms[variable].source != Source::Size)
      continue;
    starts.push_back(corner(0, kHuge, kHuge));
    starts.back()[index] = kHuge;
  }
  // The same question must always get the same answer.
  std::minstd_rand random; // NOLINT(bugprone-random-generator-seed)
  for (unsigned i = 0; i < kRandomStarts; ++i) {
    for (int64_t &wish : starts.emplace_back(variables.size())) {
      unsigned bits = random() % 16;
      wish = static_cast<int64_t>(random() % (2U << bits));
    }
  }
  for (Wishes &start : starts)
    if (std::optional<Point> point = climb(std::move(start)))
      return point;
  return std::nullopt;
}

void Searcher::lessen(Wishes &wishes, size_t index) {
  int64_t good = wishes[index], sign = good < 0 ? -1 : 1;
  Range range = terms.range(variables[index]);
  int64_t first = std::clamp<int64_t>(0, range.min, range.max);
  auto holdsAt = [&](int64_t value) {
    wishes[index] = value;
    return meets(wishes);
  };
  int64_t bad = first;
  for (; bad != good && std::abs(bad - first) < kScannedValues; bad += sign)
    if (holdsAt(bad))
      return;
  if (bad != good) {
    // Keeping the low bits keeps the remainders by powers of two.
    for (int64_t period = 2 * kScannedValues; period < std::abs(good - first);
         period *= 2)
      if (holdsAt(first + (good - first) % period))
        good = wishes[index];
    for (bad -= sign; std::abs(good - bad) > 1;) {
      int64_t middle = bad + (good - bad) / 2;
      (holdsAt(middle) ? good : bad) = middle;
    }
  }
  wishes[index] = good;
}

Point Searcher::shrink(Wishes wishes) {
  constexpr unsigned kRounds = 3;
  Point point = settle(wishes);
  for (unsigned round = 0; round < kRounds; ++round) {
    Wishes before = wishes;
    for (size_t i = wishes.size(); i-- > 0;) {
      lessen(wishes, i);
      point = settle(wishes);
    }
    if (wishes == before)
      break;
  }
  return point;
}

std::optional<Point> cake::analysis::climb(const Terms &terms, Term condition,
                                           const Point &start) {
  Searcher searcher(terms, condition);
  std::optional<Point> point =
      searcher.climb(toWishes(searcher.getVariables(), start));
  if (point)
    point->insert(start.begin(), start.end());
  return point;
}

std::optional<Point> cake::analysis::glance(const Terms &terms,
                                            Term condition) {
  Searcher searcher(terms, condition);
  for (int64_t wish : {kHuge, -kHuge}) {
    Wishes start(searcher.getVariables().size(), wish);
    if (std::optional<Point> point = searcher.climb(start, kGlanceEvaluations))
      return point;
  }
  return std::nullopt;
}

std::optional<Point> cake::analysis::search(const Terms &terms,
                                            Term condition) {
  return Searcher(terms, condition).search();
}

Point cake::analysis::shrink(const Terms &terms, Term condition,
                             const Point &point) {
  Searcher searcher(terms, condition);
  return searcher.shrink(toWishes(searcher.getVariables(), point));
}
