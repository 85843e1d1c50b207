//===- CheckDispatch.cpp - Proofs about the guards of a dispatcher --------===//
//
// The shapes that no route has taken yet are a union of cells, each a
// conjunction of comparisons. Each guard in turn cuts its shapes out of them,
// and MLIR's Presburger simplex drops the cells that are empty. A product of
// sizes is one more unknown to it, which can only keep a cell that is empty in
// truth. Halving the ranges of the sizes then bounds the product more tightly.
// A fault is reported only with a shape that was evaluated, and a cell without
// a proof or a shape is `undecided`.
//
//===----------------------------------------------------------------------===//

#include "Entries.h"
#include "Programs.h"
#include "cake/Dialect/Base/Diagnostics.h"
#include "cake/Dialect/Cake/Cake.h"
#include "cake/Target/Target.h"

#include <cmath>

using namespace mlir;
using namespace cake;
using namespace cake::analysis;

/// Past this many cuts, a guard is no longer taken apart.
static constexpr unsigned kMaxCuts = 50'000;
/// The boxes that may be looked at for one cell, and for all of them.
static constexpr unsigned kMaxBoxes = 4000, kMaxAllBoxes = 40'000;

namespace {
using Cells = std::vector<Term>;

/// Whether some shape meets a condition. With neither member, that is open.
struct Answer {
  bool impossible = true;
  std::optional<Case> example;
};

class DispatchChecker {
public:
  DispatchChecker(const plan::Plan &plan, SourceLocation location,
                  ArrayRef<SourceLocation> routeLocations, Report &report)
      : plan(plan), program(plan.program), location(std::move(location)),
        routeLocations(routeLocations), report(report),
        domain(program.signature, nullptr,
               getProgressions(program.signature, {}), kLargestDevice),
        terms(domain.terms) {}

  void check();

private:
  Term holds(const plan::Expr &expr) {
    return domain.isNonZero(domain.translate(expr));
  }
  void cut(Term cell, Term condition, Cells &inside, Cells &outside);
  Solution bisect(Term goal);
  Answer ask(ArrayRef<Term> cells, Term condition = Terms::kTrue);
  SmallVector<Term> getNeeds(unsigned route);

  void checkLive(unsigned route, const Cells &taken);
  void checkNeeds(unsigned route, const Cells &taken);
  void checkCovered(const Cells &left);

  void conclude(const Claim &claim, bool isProved);
  Finding makeFinding(Rule rule, const SourceLocation &place,
                      const std::optional<Case> &example) const;
  std::string quote(unsigned route) const {
    return "the route `" + program.routes[route].name + "`";
  }

  const plan::Plan &plan;
  const plan::Program &program;
  SourceLocation location;
  ArrayRef<SourceLocation> routeLocations;
  Report &report;
  Domain domain;
  Terms &terms;
  unsigned cuts = 0, boxes = 0;
};
} // namespace

/// Adds the parts of `cell` where `condition` holds, and where it does not.
void DispatchChecker::cut(Term cell, Term condition, Cells &inside,
                          Cells &outside) {
  Term met = terms.all({cell, condition});
  if (refute(terms, met))
    return outside.push_back(cell);
  const Node &node = terms[condition];
  bool isAll = node.kind == Node::Kind::All;
  if ((!isAll && node.kind != Node::Kind::Any) || ++cuts > kMaxCuts) {
    Term unmet = terms.all({cell, terms.negate(condition)});
    if (refute(terms, unmet))
      return inside.push_back(cell);
    inside.push_back(met);
    return outside.push_back(unmet);
  }
  // One false part settles a conjunction, and one true part a disjunction.
  Cells open = {cell};
  for (Term part : node.operands)
    for (Term each : std::exchange(open, {}))
      cut(each, part, isAll ? open : inside, isAll ? outside : open);
  llvm::append_range(isAll ? inside : outside, open);
}

Solution DispatchChecker::bisect(Term goal) {
  using Box = SmallVector<std::pair<Term, analysis::Range>>;
  std::deque<Box> open(1);
  for (Term term : terms.cone(goal))
    if (terms[term].kind == Node::Kind::Variable)
      open.front().emplace_back(term, terms.range(term));
  // Sizes spread over a log scale, so the halves do too.
  auto spread = [](const auto &side) {
    return (double(side.second.max) + 1) / (double(side.second.min) + 1);
  };
  unsigned limit = std::min(boxes + kMaxBoxes, kMaxAllBoxes);
  for (; !open.empty() && boxes < limit; open.pop_front(), ++boxes) {
    Box &box = open.front();
    Term narrowed = goal;
    Point least, most;
    for (auto [variable, range] : box) {
      least[variable] = range.min;
      most[variable] = range.max;
      narrowed = terms.substitute(narrowed, variable,
                                  terms.fresh(Source::Untracked, range));
    }
    if (refute(terms, narrowed))
      continue;
    for (const Point &corner : {least, most})
      if (domain.evaluate(goal, corner) != 0)
        return {false, corner};
    if (least == most)
      continue;
    auto *widest = llvm::max_element(box, [&](const auto &a, const auto &b) {
      return spread(a) < spread(b);
    });
    analysis::Range whole = widest->second;
    int64_t middle = std::clamp<int64_t>(
        std::llround((double(whole.min) + 1) * std::sqrt(spread(*widest))) - 1,
        whole.min, whole.max - 1);
    for (analysis::Range half : {analysis::Range{whole.min, middle},
                                 analysis::Range{middle + 1, whole.max}}) {
      widest->second = half;
      open.push_back(box);
    }
  }
  return {open.empty(), std::nullopt};
}

Answer DispatchChecker::ask(ArrayRef<Term> cells, Term condition) {
  Answer answer;
  for (Term cell : cells) {
    Term goal = terms.all({cell, condition});
    if (refute(terms, goal))
      continue;
    Solution solution = domain.solve(goal, /*likely=*/true);
    if (!solution.point && !solution.impossible &&
        !terms.dependsOn(goal, ~setOf(Source::Size, Source::Multiprocessors)))
      solution = bisect(goal);
    if (solution.point)
      return {false, domain.toCase(*solution.point, goal)};
    answer.impossible &= solution.impossible;
  }
  return answer;
}

/// The conditions under which a call that takes `route` is not refused.
SmallVector<Term> DispatchChecker::getNeeds(unsigned route) {
  SmallVector<Term> needs;
  for (const plan::Requirement &each : program.routes[route].requirements)
    needs.push_back(holds(each.condition));
  for (const plan::Step &step : program.steps) {
    for (const plan::Kernel &kernel : plan.kernels) {
      if (step.route != route || step.kernel != kernel.name)
        continue;
      Binding binding = bindLaunch(domain, program, step, kernel.signature);
      SmallVector<Term> rules = {binding.accepted,
                                 domain.fitsTensorMaps(kernel, binding.sizes)};
      for (auto [count, most] : llvm::zip(kernel.grid, kMaxGrid))
        rules.push_back(
            terms.within(domain.translate(count, binding.sizes), {0, most}));
      Term all = terms.all(rules);
      if (terms[all].kind == Node::Kind::All)
        rules = SmallVector<Term>(ArrayRef(terms[all].operands));
      for (Term rule : rules)
        needs.push_back(terms.implies(holds(step.guard), rule));
    }
  }
  return needs;
}

Finding DispatchChecker::makeFinding(Rule rule, const SourceLocation &place,
                                     const std::optional<Case> &example) const {
  Finding finding;
  finding.rule = rule;
  finding.location = place;
  if (example)
    finding.shape = getShape(program.signature, *example);
  return finding;
}

void DispatchChecker::conclude(const Claim &claim, bool isProved) {
  report.coverage.claim(claim, isProved);
  if (isProved)
    return;
  Finding finding = makeFinding(Rule::Undecided, claim.location, std::nullopt);
  finding.message = "could neither prove nor refute that " + claim.message;
  finding.help = "compare sizes, or their sums, with constants";
  report.add(std::move(finding));
}

/// Routes that a loop makes share their place, so none goes through
/// `Report::add`, which would keep only the first.
void DispatchChecker::checkLive(unsigned route, const Cells &taken) {
  const SourceLocation &place = routeLocations[route];
  if (Answer answer = ask(taken); !answer.impossible)
    return conclude({"route-live", "a shape takes " + quote(route), place},
                    answer.example.has_value());
  Term guard = holds(program.routes[route].guard);
  std::optional<Point> point = domain.solve(guard, /*likely=*/true).point;
  Finding finding = makeFinding(
      Rule::DeadRoute, place,
      point ? std::optional(domain.toCase(*point, guard)) : std::nullopt);
  finding.resource = program.routes[route].name;
  finding.message = "no shape takes " + quote(route) + ": " +
                    (point ? "earlier routes take all that its guard admits"
                           : "its guard holds nowhere in the domain");
  for (unsigned other = 0; point && other < route; ++other) {
    if (domain.evaluate(holds(program.routes[other].guard), *point) == 0)
      continue;
    finding.notes.push_back(
        {routeLocations[other], quote(other) + " takes this shape first"});
    break;
  }
  finding.help = point ? "move the route up, or remove it"
                       : "widen its guard, or remove it";
  report.findings.push_back(std::move(finding));
}

void DispatchChecker::checkNeeds(unsigned route, const Cells &taken) {
  const SourceLocation &place = routeLocations[route];
  bool isProved = true;
  for (Term need : getNeeds(route)) {
    Answer answer = ask(taken, terms.negate(need));
    isProved &= answer.impossible;
    std::string refusal =
        answer.example ? findRefusal(plan, *answer.example) : "";
    if (refusal.empty())
      continue;
    Finding finding = makeFinding(Rule::WeakGuard, place, answer.example);
    finding.resource = program.routes[route].name;
    finding.message =
        quote(route) + " takes a shape that it cannot run: " + refusal;
    finding.help = "narrow its guard, or let an earlier route take that shape";
    return report.findings.push_back(std::move(finding));
  }
  conclude({"guard-implies", quote(route) + " can run each shape that it takes",
            place},
           isProved);
}

void DispatchChecker::checkCovered(const Cells &left) {
  Answer answer = ask(left);
  if (!answer.example)
    return conclude(
        {"no-gap", "each shape that `" + program.name + "` accepts has a route",
         location},
        answer.impossible);
  Finding finding = makeFinding(Rule::UncoveredShape, location, answer.example);
  finding.message =
      "`" + program.name + "` accepts a shape for which no guard holds";
  finding.help =
      "widen a guard, end with a route that has none, or narrow the domain";
  report.add(std::move(finding));
}

void DispatchChecker::check() {
  Term accepted = Terms::kTrue;
  for (const plan::Requirement &each : program.signature.requirements)
    accepted = terms.all({accepted, holds(each.condition)});
  Cells left = {accepted};
  for (auto [index, route] : llvm::enumerate(program.routes)) {
    Cells taken;
    for (Term cell : std::exchange(left, {}))
      cut(cell, holds(route.guard), taken, left);
    checkLive(index, taken);
    checkNeeds(index, taken);
  }
  checkCovered(left);
}

void analysis::checkDispatch(ModuleOp authored, ModuleOp derived,
                             Report &report) {
  Entries entries(derived);
  for (auto [program, location] :
       llvm::zip(entries.programs, entries.programLocations)) {
    if (program.routes.empty())
      continue;
    SmallVector<SourceLocation> places(program.routes.size(), location);
    if (auto source = authored.lookupSymbol<ProgramOp>(program.name))
      for (auto [place, route] : llvm::zip(places, source.getOps<RouteOp>()))
        place = getSourceLocation(route.getLoc());
    plan::Plan plan{program, entries.kernels};
    DispatchChecker(plan, location, places, report).check();
  }
}
