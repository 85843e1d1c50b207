//===- Domain.h - The launches that a signature accepts, as terms ---------===//

#ifndef CAKE_LIB_ANALYSIS_SYMBOLIC_DOMAIN_H
#define CAKE_LIB_ANALYSIS_SYMBOLIC_DOMAIN_H

#include "../Case.h"
#include "Solver.h"

namespace cake::analysis {

/// No tensor is taken to be larger than this, which no target's memory holds.
constexpr int64_t kMaxTensorBytes = int64_t{1} << 38;
/// In multiprocessors: several times what any device has.
constexpr unsigned kLargestDevice = 1024;

/// The values `first`, `first + step` and so on, up to `last`.
struct Progression {
  int64_t first = 0, step = 1, last = 0;

  bool isSingle() const { return last - first < step; }
  /// Keeps the multiples of `multiple`, if it has any.
  void keepMultiples(int64_t multiple);
};

/// The declared values of each size, or the one that `shape` gives it.
llvm::SmallVector<Progression> getProgressions(const plan::Signature &signature,
                                               const Shape &shape);

struct Solution {
  bool impossible = false;
  /// Small values that meet the goal. With neither, the question is open.
  std::optional<Point> point;
};

/// The unknowns of a launch and of one of its threads, and what is known of
/// them. A program has no `kernel`, and so no grid and no thread.
class Domain {
public:
  Domain(const plan::Signature &signature, const plan::Kernel *kernel,
         llvm::ArrayRef<Progression> progressions, unsigned maxMultiprocessors);

  Terms terms;
  const plan::Signature &signature;
  const plan::Kernel *kernel;
  llvm::SmallVector<Progression> progressions;
  llvm::SmallVector<Term> sizes;
  Term multiprocessors = 0, warp = 0, lane = 0;
  std::array<Term, 3> grid = {1, 1, 1}, cta = {0, 0, 0};
  /// Whether `kMaxTensorBytes` rules out any launch.
  bool limitsTensors = false;

  Term translate(const plan::Expr &expr) { return translate(expr, sizes); }
  /// Of an expression over another signature, whose sizes are `bound`.
  Term translate(const plan::Expr &expr, llvm::ArrayRef<Term> bound);
  Term isNonZero(Term value);
  /// Whether TMA accepts the tensors of a kernel whose sizes are `bound`.
  Term fitsTensorMaps(const plan::Kernel &launched, llvm::ArrayRef<Term> bound);
  Term getClusterRank();
  Term getScalar(unsigned argument);
  /// `position` has an index for each dimension, or is one dense offset.
  Term getElement(unsigned argument, llvm::ArrayRef<Term> position);

  /// The variable behind a size that is not fixed.
  std::optional<Term> getVariable(unsigned size) const;
  /// The point that has the least sizes that are not below `values`.
  Point pointAt(llvm::ArrayRef<int64_t> values, unsigned devices) const;

  /// Whether no thread of an accepted launch meets `goal`.
  bool isImpossible(Term goal);
  /// A goal that is `likely` is searched for before a proof is tried.
  Solution solve(Term goal, bool likely);
  /// An accepted launch near `start` that meets `goal`.
  std::optional<Point> solveFrom(Term goal, const Point &start);
  bool meets(Term goal, const Point &point);

  /// The launch at `point`, with the data that `goal` reads. Only the cluster
  /// of the point's thread runs.
  Case toCase(const Point &point, Term goal);
  int64_t evaluate(Term term, const Point &point) const;

private:
  void addLaunchRules();
  void addTensorLimits();
  Term getResidentCtas();
  Term withFacts(Term goal);
  Term withLimits(Term goal) { return terms.all({withFacts(goal), fits}); }

  /// What every launch checks, and what the memory holds.
  Term accepted = Terms::kTrue, fits = Terms::kTrue;
  std::map<std::pair<Term, bool>, Solution> solutions;
  llvm::DenseMap<Term, std::optional<Point>> hints;
};

} // namespace cake::analysis

#endif // CAKE_LIB_ANALYSIS_SYMBOLIC_DOMAIN_H
