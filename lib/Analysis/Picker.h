//===- Picker.h - Which launches stand for a kernel's domain --------------===//
//
// Each wish, such as "this loop makes five trips", is a condition on the
// skeleton, and its case is the smallest launch that meets it. Only what the
// machine then reports counts as covered.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_LIB_ANALYSIS_PICKER_H
#define CAKE_LIB_ANALYSIS_PICKER_H

#include "Skeleton.h"

namespace cake::analysis {

/// The most loop trips of a case that is run for no particular reason.
constexpr double kLightWork = 64;
/// The most trips of a case that only an address asks for, or a guess.
constexpr double kHeavyWork = 2048;
/// About as many warp instructions as that takes.
constexpr uint64_t kLightSteps = 300'000;
/// The device on which a given shape is run.
constexpr unsigned kUsualMultiprocessors = 132;

/// How much of a grid a case runs, unless all of it is less work than that.
enum class Extent : uint8_t {
  /// The cluster that meets the wish.
  Witness,
  /// That, the first, and the last along each axis and along all.
  Corners,
  /// As much as can be afforded: only a whole grid shows gaps in an output.
  Whole,
};

/// What all cases so far have seen.
struct Seen {
  std::vector<machine::SiteCoverage> sites;
  bool sampledData = false;
  /// Each run by itself.
  std::vector<std::pair<Case, std::vector<machine::SiteCoverage>>> runs;

  void add(const Case &chosen, const machine::Result &result);
  bool hasSide(const machine::Site &site, unsigned index, bool side) const;
};

class Picker {
public:
  /// Cases come from `model`. `asked` is the domain that the verdict speaks of,
  /// which is the same unless smaller sizes stand in for given ones.
  Picker(const machine::Code &code, Skeleton &model, Skeleton &asked);

  // Each round returns new cases, smallest first.

  /// Small and ragged shapes, each trip count, each side of what steers
  /// synchronisation, and cluster peers with unequal work.
  std::vector<Case> pickFirst();
  /// The sides that were not seen, and patterns of data.
  std::vector<Case> pickMissing(const Seen &seen);
  /// Larger data, while a loop that it steers has yet to go round its stages
  /// twice. Returns nothing once there is no such loop, or the data is large.
  std::vector<Case> pickLargerData(const Seen &seen);
  /// Longer runs along one size, for what the skeleton cannot follow.
  std::vector<Case> pickBlindly(const Seen &seen, unsigned size);
  /// Long runs again with other data, where theirs left a loop's trips idle.
  std::vector<Case> pickBusyTrips(const Seen &seen);

  /// The case of `asked` with `like`'s free sizes and data, on the usual device
  /// and at the corners of its grid.
  std::optional<Case> atGivenShape(const Case &like);

  /// Reports the sides that no case reached and that are not proved dead.
  void judge(const Seen &seen, bool exhaustive, Report &report);

private:
  void addShapes();
  void addThresholds();
  void addTripCounts(const Skeleton::Loop &loop);
  void addConsequences(unsigned site, bool side);
  void addUnequalPeers();
  void addData();
  void addSpanningOffsets();
  /// The sizes that `expr` depends on, by position.
  llvm::SmallVector<unsigned> getSizesIn(const plan::Expr &expr);
  /// A goal that is not `needed` is dropped if it is heavy work.
  void addGoal(Term goal, const llvm::Twine &purpose, bool needed = true,
               Extent extent = Extent::Witness);
  /// Adds the accepted launch that is nearest to `sizes`.
  std::optional<Case> near(llvm::ArrayRef<int64_t> sizes, unsigned devices,
                           const llvm::Twine &purpose);
  Case finish(const Point &point, Term goal, const llvm::Twine &purpose,
              Extent extent);
  void add(std::optional<Case> chosen);
  std::vector<Case> take();

  /// Whether `loop` steers synchronisation, has a count that cannot be solved
  /// for, and was seen with at most twice as many trips as there are stages.
  bool staysShort(const Skeleton::Loop &loop, const Seen &seen) const;
  /// The lightest run in which `loop` went round its stages, or came nearest to
  /// that. There is none if such a run has already taken `side` of `site`.
  const Case *findIdleRun(const Seen &seen, const Skeleton::Loop &loop,
                          unsigned site, bool side) const;
  bool isDead(unsigned site, bool side);
  std::string describeSide(unsigned site, bool side) const;
  llvm::SmallVector<int64_t> getLeastSizes() const;
  /// The `count`-th value of a size that is whole tiles.
  int64_t getWholeTiles(unsigned size, int64_t count) const;

  const machine::Code &code;
  Skeleton &model, &asked;
  Domain &domain;
  Terms &terms;
  llvm::ArrayRef<machine::Site> sites;
  int64_t stages;
  /// For each size, how much of it one tile takes; and the same for data.
  llvm::SmallVector<int64_t> tiles;
  int64_t dataTile = 1;
  /// `kHeavyWork`, unless even the least sizes come near it.
  double heavyWork;

  std::vector<Case> picked;
  size_t taken = 0;
  std::vector<Point> points;
  bool overflowed = false;
};

} // namespace cake::analysis

#endif // CAKE_LIB_ANALYSIS_PICKER_H
