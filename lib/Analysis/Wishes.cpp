//===- Wishes.cpp - What the cases should show ----------------------------===//

#include "Picker.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <set>

using namespace cake;
using namespace cake::analysis;
using llvm::SmallVector;
using llvm::Twine;
using SiteKind = machine::Site::Kind;

/// Past this, only the counts round the multiples of the stages are picked.
static constexpr int64_t kMaxConsecutiveTrips = 33;
static constexpr unsigned kSeeds = 4;
static constexpr Sources kOfThread = setOf(Source::Warp, Source::Lane);

static std::string onLine(const SourceLocation &location) {
  return " on line " + std::to_string(location.line);
}

SmallVector<int64_t> Picker::getLeastSizes() const {
  return llvm::map_to_vector(
      domain.progressions,
      [](const Progression &values) { return values.first; });
}

int64_t Picker::getWholeTiles(unsigned size, int64_t count) const {
  const Progression &values = domain.progressions[size];
  return (std::max<int64_t>(llvm::divideCeilSigned(values.first, tiles[size]),
                            1) +
          count - 1) *
         tiles[size];
}

void Picker::addShapes() {
  SmallVector<int64_t> least = getLeastSizes(), whole, ragged;
  addGoal(Terms::kTrue, "the least sizes");
  add(near(least, 2, "the least sizes"));
  for (auto [index, values] : llvm::enumerate(domain.progressions)) {
    whole.push_back(getWholeTiles(index, 1));
    ragged.push_back(whole.back() + values.step);
  }
  add(near(whole, 1, "whole tiles"));
  add(near(ragged, 2, "a little more than whole tiles"));
  if (machine::waitsOnCounters(code))
    for (int64_t clusters : {2, 3, 5})
      addGoal(terms.lessEqual(
                  terms.constant(clusters *
                                 llvm::product_of(domain.kernel->cluster)),
                  terms.product(domain.grid)),
              Twine(clusters) + " or more clusters wait for each other",
              /*needed=*/false);
  for (auto [index, values] : llvm::enumerate(domain.progressions)) {
    if (values.isSingle())
      continue;
    const std::string &name = domain.signature.sizes[index].name;
    SmallVector<int64_t> sizes = whole;
    sizes[index] = getWholeTiles(index, 2);
    add(near(sizes, 1, "one more whole tile of " + name));
    sizes = least;
    sizes[index] = getWholeTiles(index, 3) -
                   (tiles[index] > values.step ? values.step : 0);
    add(near(sizes, 3, "a ragged third tile of " + name));
  }
}

/// A kernel may serve only as much of a size as it has threads, or as its grid
/// has CTAs. Goes just past each such limit.
void Picker::addThresholds() {
  constexpr int64_t kMaxThreshold = 1 << 20;
  SmallVector<Term> conditions;
  for (const Skeleton::Fork &fork : model.forks)
    conditions.push_back(fork.condition);
  llvm::DenseMap<Term, int64_t> thresholds;
  for (Term part : terms.cone(conditions)) {
    if (terms[part].kind != Node::Kind::NonNegative ||
        terms.dependsOn(part, ~(kOfThread | setOf(Source::Size, Source::Counter,
                                                  Source::Cta))))
      continue;
    Term difference = terms[part].operands.front();
    const Node &sum = terms[difference];
    for (auto [atom, by] : llvm::zip(sum.operands, sum.coefficients)) {
      if (terms[atom].source != Source::Size)
        continue;
      Range rest =
          terms.range(terms.subtract(difference, terms.scale(atom, by)));
      int64_t past =
          (by > 0 ? -rest.min : rest.max) / std::abs(by) + (by > 0 ? 1 : 2);
      if (past < kMaxThreshold)
        thresholds[atom] = std::max(thresholds[atom], past);
    }
  }
  for (auto [index, size] : llvm::enumerate(domain.signature.sizes))
    if (std::optional<Term> variable = domain.getVariable(index);
        variable && thresholds.contains(*variable))
      addGoal(terms.lessEqual(terms.constant(thresholds[*variable]), *variable),
              size.name + " is past all that it is compared with",
              /*needed=*/false, Extent::Whole);

  for (const plan::Expr &count : domain.kernel->grid) {
    for (Term part : terms.cone(domain.translate(count))) {
      const Node &node = terms[part];
      Term first = Terms::kFalse, second = Terms::kFalse;
      if (node.kind == Node::Kind::Min || node.kind == Node::Kind::Max) {
        first = terms.less(node.operands[0], node.operands[1]);
        second = terms.less(node.operands[1], node.operands[0]);
      } else if (node.kind == Node::Kind::Select) {
        first = node.operands[0];
        second = terms.negate(first);
      }
      for (Term side : {first, second})
        addGoal(side, "one side of a choice in the grid", /*needed=*/false,
                Extent::Whole);
    }
  }
}

void Picker::addTripCounts(const Skeleton::Loop &loop) {
  if (terms.asConstant(loop.trips) || terms.dependsOn(loop.trips, kOpaque))
    return;
  bool synchronises = loop.influence.synchronisation;
  auto makes = [&](int64_t count) {
    return terms.all(
        {loop.path, terms.equal(loop.trips, terms.constant(count))});
  };
  int64_t most = synchronises ? 2 * stages + 1 : 2;
  for (int64_t count = 0; count <= most; ++count)
    if (count <= kMaxConsecutiveTrips || (count + 1) % stages <= 2)
      addGoal(makes(count),
              "the loop" + onLine(loop.location) + " makes " + Twine(count) +
                  (count == 1 ? " trip" : " trips"),
              synchronises);
  if (!synchronises)
    return;
  // A domain may allow no count in that range, or only some of them.
  addGoal(
      terms.all({loop.path, terms.lessEqual(terms.constant(most), loop.trips)}),
      "the loop" + onLine(loop.location) + " goes round its stages twice");
  // A cursor runs on from one trip of the outer loop to the next.
  if (!loop.parent)
    return;
  const Skeleton::Loop &outer = model.loops[*loop.parent];
  Term goesOn = terms.less(terms.offset(outer.counter, 2), outer.trips);
  for (int64_t count : {int64_t{0}, stages + 1})
    addGoal(terms.all({makes(count), goesOn}),
            "the loop" + onLine(loop.location) + " makes " + Twine(count) +
                " trips, and starts again");
}

/// A missed hand-off shows only once the ring has come round to its stage.
void Picker::addConsequences(unsigned index, bool side) {
  const Skeleton::Fork &fork = model.forks[index];
  if (!terms.dependsOn(fork.condition, ~kOfThread) ||
      terms.dependsOn(fork.condition, kOpaque))
    return;
  Term goal = fork.reach(terms, side);
  if (&asked != &model && isDead(index, side))
    return;
  if (!domain.solve(terms.all({goal, model.assumed}), true).point)
    return;
  std::string purpose =
      describeSide(index, side) + onLine(sites[index].location);
  addGoal(goal, purpose, /*needed=*/true, Extent::Whole);
  std::vector<Term> parts = terms.cone(fork.condition);
  auto counters = llvm::count_if(model.loops, [&](const Skeleton::Loop &loop) {
    return llvm::is_contained(parts, loop.counter);
  });
  if (counters == 0) {
    for (const Skeleton::Loop &loop : model.loops)
      if (loop.influence.synchronisation &&
          !terms.dependsOn(loop.trips, kOpaque))
        addGoal(
            terms.all({goal, terms.less(terms.constant(stages), loop.trips)}),
            purpose + ", with a long loop" + onLine(loop.location));
    return;
  }
  for (std::optional<unsigned> at = fork.loop; at && counters > 0;
       at = model.loops[*at].parent) {
    const Skeleton::Loop &loop = model.loops[*at];
    counters -= llvm::is_contained(parts, loop.counter) ? 1 : 0;
    addGoal(terms.all({goal, terms.less(terms.offset(loop.counter, stages + 1),
                                        loop.trips)}),
            purpose + ", and the loop" + onLine(loop.location) + " goes on");
  }
}

void Picker::addUnequalPeers() {
  for (unsigned axis = 0; axis < 3; ++axis) {
    Term cta = domain.cta[axis];
    int64_t width = domain.kernel->cluster[axis];
    if (width == 1 || terms.asConstant(cta))
      continue;
    Term hasNext = terms.less(terms.modulo(cta, terms.constant(width)),
                              terms.constant(width - 1));
    auto addUnequal = [&](Term path, Term amount, const SourceLocation &where) {
      if (!terms.dependsOn(amount, setOf(Source::Cta)) ||
          terms.dependsOn(amount, kOpaque))
        return;
      Term peers = terms.substitute(amount, cta, terms.offset(cta, 1));
      std::string purpose = "cluster peers part ways" + onLine(where);
      for (auto [less, more] :
           {std::pair(peers, amount), std::pair(amount, peers)})
        for (int64_t least : {int64_t{0}, stages + 1})
          addGoal(terms.all({path, hasNext, terms.less(less, more),
                             terms.lessEqual(terms.constant(least), less)}),
                  purpose);
    };
    for (const Skeleton::Loop &loop : model.loops)
      if (loop.influence.synchronisation)
        addUnequal(loop.path, loop.trips, loop.location);
    for (auto [site, fork] : llvm::zip(sites, model.forks))
      if (site.kind == SiteKind::Branch && site.influence.synchronisation)
        addUnequal(fork.path, terms.toInteger(fork.condition), site.location);
  }
}

std::vector<Case> Picker::pickFirst() {
  addShapes();
  addThresholds();
  for (const Skeleton::Loop &loop : model.loops)
    if (loop.influence.synchronisation || loop.influence.addresses)
      addTripCounts(loop);
  for (auto [index, site] : llvm::enumerate(sites))
    if (site.influence.synchronisation && site.kind != SiteKind::Loop)
      for (bool side : {true, false})
        addConsequences(index, side);
  addUnequalPeers();
  if (&asked != &model && !picked.empty()) {
    std::optional<Case> given = atGivenShape(picked.front());
    if (given && given->work <= 2 * kLightWork) {
      given->prefix = kLightSteps;
      add(given);
    }
  }
  return take();
}

SmallVector<unsigned> Picker::getSizesIn(const plan::Expr &expr) {
  std::vector<Term> parts = terms.cone(domain.translate(expr));
  SmallVector<unsigned> found;
  for (unsigned size = 0; size < domain.progressions.size(); ++size)
    if (std::optional<Term> variable = domain.getVariable(size);
        variable && llvm::is_contained(parts, *variable))
      found.push_back(size);
  return found;
}

/// Gives the tensors that steer the kernel several elements, and their
/// elements room for long runs.
void Picker::addData() {
  constexpr int64_t kElements = 8;
  int64_t longest = (stages + 1) * dataTile;
  SmallVector<int64_t> sizes = getLeastSizes();
  auto widenSizes = [&](const plan::Expr &expr, int64_t to) {
    for (unsigned size : getSizesIn(expr))
      sizes[size] = std::max(sizes[size], to);
  };
  for (auto [argument, influence] : llvm::zip(
           domain.signature.arguments, machine::getArgumentInfluence(code))) {
    if (!influence.synchronisation && !influence.addresses)
      continue;
    for (const plan::Expr &extent : argument.shape)
      widenSizes(extent, kElements);
    if (argument.precondition.max)
      widenSizes(*argument.precondition.max, 3 * longest + 1);
  }
  std::optional<Case> base = near(sizes, 1, "runs of empty and ragged work");
  if (!base)
    return;
  base->work += static_cast<double>(stages);
  const std::vector<int64_t> patterns[] = {
      {0, 0, 0, longest, 0, 0, dataTile + 1},
      {longest, dataTile, 0, 0, 1, longest + 1},
      {0, longest - 1, 0, 1},
      {dataTile}};
  for (const std::vector<int64_t> &pattern : patterns) {
    Case chosen = *base;
    chosen.pattern = pattern;
    add(chosen);
  }
  base->purpose = "random and extreme data";
  for (base->seed = 1; base->seed <= kSeeds; ++base->seed)
    add(base);
}

/// Only offsets that span their range, on a whole grid, show a gap in an output
/// whose writes they place. Their runs are empty, whole tiles and ragged.
void Picker::addSpanningOffsets() {
  constexpr int64_t kElements = 4;
  SmallVector<int64_t> sizes = getLeastSizes();
  int64_t tile = 0;
  for (const plan::Argument &argument : domain.signature.arguments) {
    if (!argument.precondition.describesOffsets() || argument.shape.empty())
      continue;
    for (unsigned size : getSizesIn(argument.shape.back()))
      sizes[size] = std::max(sizes[size], kElements);
    tile = std::max(tile, dataTile);
    for (unsigned size : getSizesIn(*argument.precondition.max)) {
      tile = std::max(tile, tiles[size]);
      sizes[size] = std::max(sizes[size], 2 * tile + kElements + 1);
    }
  }
  std::optional<Case> base =
      tile == 0 ? std::nullopt : near(sizes, 1, "offsets span their range");
  if (!base)
    return;
  base->clusters.clear();
  base->spanning = true;
  base->prefix = kLightSteps;
  for (int64_t step : {int64_t{0}, tile, tile / 2 + 1}) {
    base->pattern = {step};
    add(base);
  }
}

std::vector<Case> Picker::pickMissing(const Seen &seen) {
  if (seen.sampledData) {
    addData();
    addSpanningOffsets();
  }
  points.clear();
  for (auto [index, site] : llvm::enumerate(sites)) {
    for (bool side : {true, false}) {
      if (seen.hasSide(site, index, side))
        continue;
      Term goal = model.forks[index].reach(terms, side);
      if (terms.dependsOn(goal, setOf(Source::Cursor)) ||
          (&asked != &model && isDead(index, side)) ||
          llvm::any_of(points, [&](const Point &point) {
            return domain.evaluate(goal, point) != 0;
          }))
        continue;
      if (!domain.solve(terms.all({goal, model.assumed}), /*likely=*/true)
               .point)
        continue;
      Term decides = terms.all({goal, model.forks[index].matters});
      if (domain.solve(terms.all({decides, model.assumed}), /*likely=*/true)
              .point)
        goal = decides;
      addGoal(goal, describeSide(index, side) + onLine(site.location),
              site.influence.synchronisation, Extent::Whole);
    }
  }
  return take();
}

std::vector<Case> Picker::pickLargerData(const Seen &seen) {
  constexpr int64_t kGrowth = 16, kLargestTile = 256;
  if (!seen.sampledData || dataTile >= kLargestTile ||
      llvm::none_of(model.loops, [&](const Skeleton::Loop &loop) {
        return staysShort(loop, seen);
      }))
    return {};
  dataTile = std::min(dataTile * kGrowth, kLargestTile);
  addData();
  std::vector<Case> cases = take();
  for (Case &chosen : cases)
    chosen.prefix = kLightSteps;
  return cases;
}

std::vector<Case> Picker::pickBlindly(const Seen &seen, unsigned size) {
  if (domain.progressions[size].isSingle())
    return {};
  std::set<int64_t> counts;
  int64_t most = std::min(2 * stages + 1, kMaxConsecutiveTrips);
  for (const Skeleton::Loop &loop : model.loops)
    if (loop.influence.synchronisation &&
        terms.dependsOn(loop.trips, setOf(Source::Untracked)))
      for (int64_t count = 1; count <= most; ++count)
        if ((seen.sites[loop.site].tripCounts >> count & 1) == 0)
          counts.insert(count);
  for (auto [index, site] : llvm::enumerate(sites)) {
    Term condition = model.forks[index].condition;
    if (!site.influence.synchronisation || site.kind == SiteKind::Loop ||
        !terms.dependsOn(condition, setOf(Source::Untracked)) ||
        terms.dependsOn(condition, setOf(Source::Cursor)))
      continue;
    // A count that the skeleton lost is compared with the constants here.
    const machine::SiteCoverage &saw = seen.sites[index];
    bool isLeft = saw.minLeft == saw.maxLeft && saw.minRight != saw.maxRight;
    int64_t harvested = isLeft ? saw.maxLeft : saw.maxRight;
    int64_t reached = isLeft ? saw.maxRight : saw.maxLeft;
    bool isOpen =
        !seen.hasSide(site, index, true) || !seen.hasSide(site, index, false);
    bool isConstant = isLeft || saw.minRight == saw.maxRight;
    if (harvested >= 0 && harvested < static_cast<int64_t>(kHeavyWork) &&
        (isOpen || (isConstant && reached <= harvested + stages)))
      counts.insert(harvested + stages + 2);
  }
  for (int64_t count : counts) {
    SmallVector<int64_t> sizes = getLeastSizes();
    sizes[size] = getWholeTiles(size, count);
    add(near(sizes, 1,
             Twine(count) + " tiles of " + domain.signature.sizes[size].name));
  }
  return take();
}

/// The least data often empties an inner loop, or skips a branch. What happens
/// there must also meet the stages of the loop round it.
std::vector<Case> Picker::pickBusyTrips(const Seen &seen) {
  if (!seen.sampledData)
    return {};
  auto addWithData = [&](Case chosen) {
    chosen.purpose = "a long run with work in its trips";
    chosen.prefix = kLightSteps;
    chosen.pattern = {1};
    chosen.seed = 0;
    add(chosen);
    chosen.pattern.clear();
    chosen.seed = 1;
    add(chosen);
  };
  for (auto [index, site, fork] : llvm::enumerate(sites, model.forks)) {
    if ((site.kind != SiteKind::Loop && site.kind != SiteKind::Branch) ||
        !terms.dependsOn(fork.condition, kOpaque | setOf(Source::Element)))
      continue;
    for (std::optional<unsigned> at = fork.loop; at;
         at = model.loops[*at].parent)
      for (bool side : {true, false})
        if (model.loops[*at].influence.synchronisation &&
            seen.hasSide(site, index, side))
          if (const Case *idle =
                  findIdleRun(seen, model.loops[*at], index, side))
            addWithData(*idle);
  }
  return take();
}
