//===- Picker.cpp - Which launches stand for a kernel's domain ------------===//

#include "Picker.h"

#include <set>

using namespace cake;
using namespace cake::analysis;
using llvm::ArrayRef;
using llvm::Twine;
using SiteKind = machine::Site::Kind;

static constexpr size_t kMaxCases = 512;
static constexpr int64_t kSmallGrid = 16;

void Seen::add(const Case &chosen, const machine::Result &result) {
  sampledData |= !result.questions.empty();
  if (result.infeasible)
    return;
  runs.emplace_back(chosen, result.sites);
  for (auto [all, one] : llvm::zip(sites, result.sites)) {
    all.reached |= one.reached;
    all.sawTrue |= one.sawTrue;
    all.sawFalse |= one.sawFalse;
    all.sawUnknown |= one.sawUnknown;
    all.tripCounts |= one.tripCounts;
    all.minLeft = std::min(all.minLeft, one.minLeft);
    all.minRight = std::min(all.minRight, one.minRight);
    all.maxLeft = std::max(all.maxLeft, one.maxLeft);
    all.maxRight = std::max(all.maxRight, one.maxRight);
  }
}

static bool showsSide(const machine::Site &site,
                      const machine::SiteCoverage &saw, bool side) {
  if (site.kind == SiteKind::Loop)
    return !side || saw.sawUnknown || saw.tripCounts > 1;
  return saw.sawUnknown || (side ? saw.sawTrue : saw.sawFalse);
}

bool Seen::hasSide(const machine::Site &site, unsigned index, bool side) const {
  return showsSide(site, sites[index], side);
}

Picker::Picker(const machine::Code &code, Skeleton &model, Skeleton &asked)
    : code(code), model(model), asked(asked), domain(model.domain),
      terms(domain.terms), sites(machine::getSites(code)),
      stages(machine::getMaxStages(code)),
      heavyWork(
          std::max(kHeavyWork,
                   3 * model.estimateWork({{domain.multiprocessors, kHuge}}))) {
  llvm::DenseMap<Term, int64_t> periods = model.findPeriods();
  for (auto [index, values] : llvm::enumerate(domain.progressions)) {
    std::optional<Term> variable = domain.getVariable(index);
    tiles.push_back(values.step *
                    (variable ? periods.lookup_or(*variable, 1) : 1));
  }
  for (auto [variable, period] : periods)
    if (terms[variable].source == Source::Element)
      dataTile = std::max(dataTile, period);
}

//===----------------------------------------------------------------------===//
// From points to cases
//===----------------------------------------------------------------------===//

static void widen(Case &chosen, Domain &domain, const Point &point,
                  Extent extent) {
  std::set<uint64_t> corners = {0};
  uint64_t count = 1;
  for (unsigned axis = 0; axis < 3; ++axis) {
    uint64_t along = domain.evaluate(domain.grid[axis], point) /
                     domain.kernel->cluster[axis];
    corners.insert((along - 1) * count);
    count *= along;
  }
  corners.insert({count - 1, std::min(chosen.clusters.front(), count - 1)});
  bool hasOutput = llvm::any_of(
      domain.signature.arguments, [](const plan::Argument &argument) {
        return argument.isTensor && argument.access != plan::Access::In;
      });
  double affordable = extent == Extent::Whole && hasOutput ? kHeavyWork
                      : extent == Extent::Corners          ? kLightWork
                                                           : 2;
  if (count == 1 || (extent != Extent::Witness && count == corners.size()) ||
      static_cast<double>(count) * chosen.work <= affordable) {
    chosen.clusters.clear();
    chosen.work *= static_cast<double>(count);
  } else if (extent == Extent::Corners) {
    chosen.clusters.assign(corners.begin(), corners.end());
    chosen.work *= static_cast<double>(corners.size());
  }
}

Case Picker::finish(const Point &point, Term goal, const Twine &purpose,
                    Extent extent) {
  Case chosen = domain.toCase(point, goal);
  chosen.purpose = purpose.str();
  chosen.work = model.estimateWork(point);
  // A cluster that waits for others cannot run without them.
  if (machine::waitsOnCounters(code)) {
    chosen.clusters.clear();
    chosen.work *=
        static_cast<double>(domain.evaluate(terms.product(domain.grid), point));
    chosen.prefix = chosen.work > heavyWork ? kLightSteps : 0;
    return chosen;
  }
  // Where given sizes alone make the grid large, it is not this wish's doing.
  if (extent == Extent::Whole &&
      domain.evaluate(terms.product(domain.grid), {}) > kSmallGrid)
    extent = Extent::Corners;
  // What a large grid costs is not known if its loops are not counted.
  if (extent == Extent::Whole && model.hasUncountedLoop() &&
      domain.evaluate(terms.product(domain.grid), point) > kSmallGrid)
    extent = Extent::Witness;
  widen(chosen, domain, point, extent);
  return chosen;
}

void Picker::add(std::optional<Case> chosen) {
  if (!chosen || llvm::any_of(picked, [&](const Case &other) {
        return other.key() == chosen->key();
      }))
    return;
  if (picked.size() < kMaxCases)
    picked.push_back(std::move(*chosen));
  else
    overflowed = true;
}

std::vector<Case> Picker::take() {
  std::vector<Case> cases(ArrayRef(picked).drop_front(taken));
  taken = picked.size();
  llvm::sort(cases, [](const Case &a, const Case &b) {
    return std::pair(a.work, a.key()) < std::pair(b.work, b.key());
  });
  return cases;
}

void Picker::addGoal(Term goal, const Twine &purpose, bool needed,
                     Extent extent) {
  goal = terms.all({goal, model.assumed});
  std::optional<Point> point = domain.solve(goal, /*likely=*/true).point;
  if (!point)
    return;
  // A larger device shortens a persistent loop, which helps unless all of the
  // grid must run.
  double work = model.estimateWork(*point);
  Point larger = *point;
  int64_t &devices = larger[domain.multiprocessors];
  while (work > kLightWork && !machine::waitsOnCounters(code) &&
         devices < terms.range(domain.multiprocessors).max) {
    devices = std::max<int64_t>(devices, 1) * 2;
    double lighter = model.estimateWork(larger);
    if (lighter >= work)
      break;
    if (domain.meets(goal, larger)) {
      work = lighter;
      point = larger;
    }
  }
  if (!needed && work > heavyWork)
    return;
  points.push_back(*point);
  Case chosen = finish(*point, goal, purpose, extent);
  // The estimate of work knows nothing of loops that are not counted.
  if (!needed && model.hasUncountedLoop())
    chosen.prefix = kLightSteps;
  add(std::move(chosen));
}

std::optional<Case> Picker::near(ArrayRef<int64_t> sizes, unsigned devices,
                                 const Twine &purpose) {
  std::optional<Point> point =
      domain.solveFrom(model.assumed, domain.pointAt(sizes, devices));
  if (!point || model.estimateWork(*point) > heavyWork)
    return std::nullopt;
  return finish(*point, model.assumed, purpose, Extent::Corners);
}

std::optional<Case> Picker::atGivenShape(const Case &like) {
  Point start = asked.domain.pointAt(like.sizes, kUsualMultiprocessors);
  std::optional<Point> point = asked.domain.solveFrom(asked.assumed, start);
  if (!point)
    return std::nullopt;
  Case chosen = like;
  Case launch = asked.domain.toCase(*point, asked.assumed);
  chosen.sizes = launch.sizes;
  chosen.multiprocessors = launch.multiprocessors;
  chosen.grid = launch.grid;
  chosen.purpose = "the given shape";
  chosen.work = asked.estimateWork(*point);
  chosen.clusters.resize(1);
  widen(chosen, asked.domain, *point, Extent::Corners);
  if (machine::waitsOnCounters(code))
    chosen.clusters.clear();
  return chosen;
}

//===----------------------------------------------------------------------===//
// What was not reached
//===----------------------------------------------------------------------===//

std::string Picker::describeSide(unsigned index, bool side) const {
  switch (sites[index].kind) {
  case SiteKind::Branch:
    return side ? "the branch is taken" : "the branch is not taken";
  case SiteKind::Loop:
    return "the loop's body runs";
  case SiteKind::Comparison:
    return side ? "the comparison is true" : "the comparison is false";
  case SiteKind::Remainder:
    return side ? "the remainder is zero" : "the remainder is not zero";
  }
  llvm_unreachable("unknown kind of site");
}

bool Picker::staysShort(const Skeleton::Loop &loop, const Seen &seen) const {
  if (!loop.influence.synchronisation)
    return false;
  const machine::SiteCoverage &saw = seen.sites[loop.site];
  return saw.reached && terms.dependsOn(loop.trips, kOpaque) &&
         saw.tripCounts >> std::min<int64_t>(2 * stages + 1, 63) == 0;
}

const Case *Picker::findIdleRun(const Seen &seen, const Skeleton::Loop &loop,
                                unsigned site, bool side) const {
  auto getTrips = [&](const machine::SiteCoverage &saw) {
    return std::min<int64_t>(llvm::bit_width(saw.tripCounts) - 1, stages + 1);
  };
  int64_t most = getTrips(seen.sites[loop.site]);
  const Case *lightest = nullptr;
  for (const auto &[chosen, saw] : seen.runs) {
    if (most < 2 || getTrips(saw[loop.site]) < most)
      continue;
    if (showsSide(sites[site], saw[site], side))
      return nullptr;
    if (!lightest || chosen.work < lightest->work)
      lightest = &chosen;
  }
  return lightest;
}

bool Picker::isDead(unsigned index, bool side) {
  Terms &own = asked.domain.terms;
  return asked.domain.isImpossible(
      own.all({asked.forks[index].reach(own, side), asked.assumed}));
}

void Picker::judge(const Seen &seen, bool exhaustive, Report &report) {
  std::vector<Finding> branches, comparisons;
  auto doubt = [](const SourceLocation &location, const Twine &message,
                  const Twine &help) {
    Finding finding;
    finding.rule = Rule::Undecided;
    finding.location = location;
    finding.message = message.str();
    finding.help = help.str();
    return finding;
  };
  if (overflowed)
    report.add(doubt({},
                     "`" + domain.kernel->name + "` needs more than " +
                         Twine(kMaxCases) + " cases",
                     "fix some of its sizes"));
  for (auto [index, site] : llvm::enumerate(sites)) {
    // What lies inside a side that was never reached adds nothing to that.
    if (!seen.sites[index].reached)
      continue;
    bool isControl =
        site.kind == SiteKind::Branch || site.kind == SiteKind::Loop;
    for (bool side : {true, false}) {
      Term condition = model.forks[index].condition;
      // How a cursor wraps follows from the trip counts.
      if (seen.hasSide(site, index, side) ||
          (terms.dependsOn(condition, setOf(Source::Cursor)) && !isControl))
        continue;
      bool dead = exhaustive || isDead(index, side);
      std::string what = describeSide(index, side);
      if (dead && !site.influence.synchronisation)
        continue;
      report.coverage.claim({"dead-side", "never: " + what, site.location},
                            dead);
      if (!dead && site.influence.synchronisation && model.forks[index].chooses)
        (isControl ? branches : comparisons)
            .push_back(doubt(
                site.location,
                "no case was found in which " + what +
                    ", and it steers synchronisation",
                "narrow the sizes' domain, or state with `assume` what rules "
                "this side out"));
    }
  }
  for (const Skeleton::Loop &loop : model.loops)
    if (!exhaustive && staysShort(loop, seen))
      report.coverage.claim({"dead-side",
                             "never: the loop goes round its stages twice",
                             loop.location},
                            false);
  // A branch speaks for the comparisons behind it.
  for (Finding &finding : branches.empty() ? comparisons : branches)
    report.add(std::move(finding));
}
