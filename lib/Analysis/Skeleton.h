//===- Skeleton.h - What steers a derived kernel, as terms ----------------===//

#ifndef CAKE_LIB_ANALYSIS_SKELETON_H
#define CAKE_LIB_ANALYSIS_SKELETON_H

#include "Symbolic/Domain.h"

namespace cake::hw {
class KernelOp;
} // namespace cake::hw

namespace cake::analysis {

struct Skeleton {
  struct Loop {
    Term path, trips, counter;
    std::optional<unsigned> parent;
    machine::Influence influence;
    SourceLocation location;
    /// Its position among the sites, if it has influence.
    unsigned site = 0;
  };

  /// A site of the machine. The true side of a loop is its body.
  struct Fork {
    Term path, condition;
    /// The innermost loop round it.
    std::optional<unsigned> loop;
    /// When the conditions that it is combined with let it decide.
    Term matters = Terms::kTrue;
    /// Whether its sides are alternatives, unlike those of a minimum.
    bool chooses = true;

    Term reach(Terms &terms, bool side) const {
      return terms.all({path, side ? condition : terms.negate(condition)});
    }
  };

  Skeleton(hw::KernelOp op, const machine::Code &code,
           llvm::ArrayRef<Progression> progressions);

  /// After how many of its own units each variable repeats its remainders.
  llvm::DenseMap<Term, int64_t> findPeriods() const;
  /// Whether some loop that steers has a trip count that is not followed.
  bool hasUncountedLoop() const;
  /// About how many loop trips one thread makes at `point`.
  double estimateWork(const Point &point) const;

  Domain domain;
  /// Outer loops first.
  std::vector<Loop> loops;
  /// Follows the machine's sites.
  std::vector<Fork> forks;
  /// What the kernel assumes of every launch.
  Term assumed = Terms::kTrue;
  /// The last of those assumptions that narrowed it.
  SourceLocation lastAssumption;
};

} // namespace cake::analysis

#endif // CAKE_LIB_ANALYSIS_SKELETON_H
