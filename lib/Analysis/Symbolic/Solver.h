//===- Solver.h - Proving a condition impossible, or meeting it -----------===//
//
// Neither half can be wrong, only silent: a proof only
// ever weakens the condition, and a point is only ever found by evaluating it.
// Both have a fixed budget, and give the same answer each time.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_LIB_ANALYSIS_SYMBOLIC_SOLVER_H
#define CAKE_LIB_ANALYSIS_SYMBOLIC_SOLVER_H

#include "Terms.h"

namespace cake::analysis {

/// The value that each variable should come nearest to within its bounds, which
/// may depend on other variables. It is 0 for one that is left out.
using Point = std::map<Term, int64_t>;

/// Evaluates some terms, and all that they are made of, at many points.
class Evaluator {
public:
  Evaluator(const Terms &terms, llvm::ArrayRef<Term> roots);

  /// Operands first.
  llvm::ArrayRef<Term> getVariables() const { return variables; }
  void evaluate(const Point &point);
  /// `wishes` follows `getVariables`.
  void evaluate(llvm::ArrayRef<int64_t> wishes);
  int64_t operator[](Term term) const { return values[term]; }

private:
  std::vector<std::pair<Term, const Node *>> order;
  std::vector<Term> variables;
  std::vector<int64_t> values;
};

/// Whether `condition` is false for all values of its variables. If that is not
/// shown, `hint` may get a point that meets its linear part.
bool refute(Terms &terms, Term condition, Point *hint = nullptr);

/// Looks for a point that meets `condition`, from `start`.
std::optional<Point> climb(const Terms &terms, Term condition,
                           const Point &start);

/// Spends a little on looking for one, which is quicker than a proof that
/// fails.
std::optional<Point> glance(const Terms &terms, Term condition);

/// Looks for one from the corners of the domain.
std::optional<Point> search(const Terms &terms, Term condition);

/// Moves the variables of `point` towards 0 while it meets `condition`.
Point shrink(const Terms &terms, Term condition, const Point &point);

} // namespace cake::analysis

#endif // CAKE_LIB_ANALYSIS_SYMBOLIC_SOLVER_H
