//===- CheckMachine.cpp - Running each kernel's cases ---------------------===//

#include "Entries.h"
#include "Picker.h"
#include "cake/Dialect/Base/Diagnostics.h"
#include "cake/Machine/Decode.h"
#include "cake/Machine/Unread.h"
#include "cake/Target/Target.h"

#include <numeric>

using namespace mlir;
using namespace cake;
using namespace cake::analysis;

Entries::Entries(ModuleOp derived) {
  for (hw::KernelOp kernel : derived.getOps<hw::KernelOp>())
    kernels.push_back(kernel.parsePlan());
  for (hw::ProgramOp program : derived.getOps<hw::ProgramOp>()) {
    programs.push_back(llvm::cantFail(plan::parseProgram(program.getPlan())));
    programLocations.push_back(getSourceLocation(program.getLoc()));
  }
}

/// Keeps to the rows that TMA accepts, so that no search has to find them.
static void keepTmaRows(const plan::Kernel &kernel,
                        MutableArrayRef<Progression> progressions) {
  for (const plan::Parameter &map : kernel.parameters) {
    if (map.kind != plan::Parameter::Kind::TensorMap)
      continue;
    const plan::Argument &tensor = kernel.signature.arguments[map.index];
    bool hasStride = tensor.shape.size() > 1 && !tensor.strided;
    if ((map.stores || hasStride) &&
        tensor.shape.back().kind == plan::Expr::Kind::Size)
      progressions[tensor.shape.back().value].keepMultiples(
          kTmaGlobalAlignment / getByteWidth(tensor.dtype));
  }
}

namespace {
/// Checks one kernel at one shape, which may be empty.
class KernelChecker {
public:
  KernelChecker(hw::KernelOp op, const machine::Code &code, const Shape &shape,
                uint64_t budget, Report &report)
      : op(op), code(code), kernel(machine::getKernel(code)), shape(shape),
        budget(budget), report(report) {}

  void check();
  bool usedStandIns() const { return hasStandIns; }

private:
  SmallVector<Progression> getDomain(const Shape &fixed) const;
  bool isLight(Skeleton &asked);
  std::unique_ptr<Skeleton> makeStandIn(Skeleton &asked);
  bool run(ArrayRef<Case> cases, Picker &picker);
  void confirm(const Case &standIn, Outcome &outcome, Picker &picker);
  void record(const Case &chosen, Outcome &outcome);
  bool isAsked(const Case &chosen) const;
  bool runEmptyGrid(Skeleton &asked);
  void reportNoLaunch(Skeleton &asked);

  hw::KernelOp op;
  const machine::Code &code;
  const plan::Kernel &kernel;
  const Shape &shape;
  uint64_t budget;
  Report &report;

  Seen seen;
  /// Of the runs that finished.
  std::vector<std::shared_ptr<const machine::BufferUse>> bufferUses;
  std::vector<std::pair<Case, Outcome>> confirmations;
  bool hasStandIns = false, ranAny = false, ranWhole = false;
};
} // namespace

SmallVector<Progression> KernelChecker::getDomain(const Shape &fixed) const {
  SmallVector<Progression> all = getProgressions(kernel.signature, fixed);
  keepTmaRows(kernel, all);
  return all;
}

bool KernelChecker::isAsked(const Case &chosen) const {
  for (auto [size, value] : llvm::zip(kernel.signature.sizes, chosen.sizes))
    for (const auto &[name, given] : shape)
      if (name == size.name && given != value)
        return false;
  return true;
}

/// Whether the given shape is quick to run, even on the smallest device and
/// with the longest loops that its data allows.
bool KernelChecker::isLight(Skeleton &asked) {
  Domain &domain = asked.domain;
  Point longest;
  for (Term term = 0; term < domain.terms.size(); ++term)
    if (domain.terms[term].source == Source::Element)
      longest[term] = kHuge;
  if (std::max(asked.estimateWork({}), asked.estimateWork(longest)) >
      kLightWork)
    return false;
  if (!asked.hasUncountedLoop())
    return true;
  Case probe = domain.toCase(
      domain.solveFrom(asked.assumed, {}).value_or(Point()), Terms::kTrue);
  probe.pattern = {kHuge};
  std::optional<Outcome> outcome = runCase(code, probe, kLightSteps / 4);
  return !outcome || !outcome->result.exhausted;
}

/// Where the given shape is too long to run, each of its sizes ranges over the
/// smaller ones that leave the same remainders.
std::unique_ptr<Skeleton> KernelChecker::makeStandIn(Skeleton &asked) {
  if (shape.empty() || isLight(asked))
    return nullptr;
  Skeleton free(op, code, getDomain({}));
  DenseMap<Term, int64_t> periods = free.findPeriods();
  SmallVector<Progression> all = free.domain.progressions;
  for (auto [index, values] : llvm::enumerate(all)) {
    const Progression &given = asked.domain.progressions[index];
    std::optional<Term> variable = free.domain.getVariable(index);
    if (!given.isSingle() || !variable)
      continue;
    int64_t period = values.step * periods.lookup_or(*variable, 1);
    int64_t room = std::max<int64_t>(given.first - values.first, 0);
    values = {given.first - room / period * period, period, given.first};
  }
  return std::make_unique<Skeleton>(op, code, all);
}

void KernelChecker::record(const Case &chosen, Outcome &outcome) {
  const machine::Result &result = outcome.result;
  seen.add(chosen, result);
  if (result.finished && result.buffers)
    bufferUses.push_back(result.buffers);
  report.coverage.cases.push_back(outcome.record);
  ranAny |= !result.infeasible;
  ranWhole |= result.finished && chosen.clusters.empty() && isAsked(chosen);
  for (const machine::Assumption &assumption : result.assumptions)
    report.coverage.assume(assumption);
  for (Finding &finding : outcome.result.findings)
    report.add(std::move(finding));
}

/// A fault at a stand-in is looked for at the given shape. It is dropped only
/// if that runs to its end without one.
void KernelChecker::confirm(const Case &standIn, Outcome &outcome,
                            Picker &picker) {
  std::vector<Finding> &findings = outcome.result.findings;
  std::optional<Case> given = picker.atGivenShape(standIn);
  if (!given)
    return;
  // These rules need the whole grid.
  if (!given->clusters.empty() &&
      llvm::any_of(findings, [](const Finding &finding) {
        return finding.rule == Rule::UnwrittenOutput ||
               finding.rule == Rule::GlobalRace;
      }))
    return;
  auto known = llvm::find_if(confirmations, [&](const auto &entry) {
    return entry.first.key() == given->key();
  });
  if (known == confirmations.end()) {
    std::optional<Outcome> real = runCase(code, *given, budget);
    if (!real)
      return;
    report.coverage.cases.push_back(real->record);
    known = confirmations.emplace(known, *given, std::move(*real));
  }
  const machine::Result &real = known->second.result;
  if (!real.hasErrors() && !real.finished)
    return;
  if (!real.hasErrors())
    for (const Finding &finding : findings)
      report.coverage.claim({"other-shapes",
                             "no " + getInfo(finding.rule).name.str() +
                                 ", which smaller sizes have",
                             finding.location},
                            false);
  seen.add(*given, real);
  findings = real.findings;
}

/// Returns false once there is no point in going on.
bool KernelChecker::run(ArrayRef<Case> cases, Picker &picker) {
  while (!cases.empty()) {
    std::vector<std::optional<Outcome>> outcomes =
        runCases(code, cases, budget);
    for (auto [chosen, outcome] : llvm::zip(cases, outcomes)) {
      if (!outcome)
        continue;
      if (outcome->result.hasErrors() && !isAsked(chosen))
        confirm(chosen, *outcome, picker);
      bool stops = outcome->result.hasErrors() || outcome->result.exhausted;
      record(chosen, *outcome);
      if (stops)
        return false;
    }
    cases = cases.drop_front(outcomes.size());
  }
  return true;
}

void KernelChecker::reportNoLaunch(Skeleton &asked) {
  Finding finding;
  finding.rule = Rule::Undecided;
  finding.location = getSourceLocation(op.getLoc());
  finding.message = "no launch of `" + kernel.name +
                    "` was found that meets its requirements and assumptions";
  if (asked.domain.isImpossible(Terms::kTrue)) {
    Case least = asked.domain.toCase({}, Terms::kTrue);
    if (llvm::Error error = makeLaunch(kernel, least).takeError()) {
      plan::Kernel withoutMaps = kernel;
      withoutMaps.parameters.clear();
      finding.rule =
          llvm::errorToBool(makeLaunch(withoutMaps, least).takeError())
              ? Rule::LaunchLimit
              : Rule::Misaligned;
      finding.message = "`" + kernel.name + "` can never be launched: " +
                        toString(std::move(error));
      finding.shape = getShape(kernel.signature, least);
    }
  } else if (asked.domain.isImpossible(asked.assumed)) {
    finding.rule = Rule::BrokenAssumption;
    finding.location = asked.lastAssumption;
    finding.message =
        "no launch of `" + kernel.name + "` meets its assumptions";
    finding.shape = shape;
  }
  report.add(std::move(finding));
}

/// The skeleton speaks of threads, and so of no launch without any. Such a
/// launch does nothing, which is right only if its outputs are empty.
bool KernelChecker::runEmptyGrid(Skeleton &asked) {
  Case least = asked.domain.toCase({}, Terms::kTrue);
  least.clusters.clear();
  least.purpose = "an empty grid";
  auto launch = llvm::expectedToOptional(makeLaunch(kernel, least));
  if (!launch || !llvm::is_contained(launch->grid, 0U) ||
      asked.domain.evaluate(asked.assumed, {}) == 0)
    return false;
  std::optional<Outcome> outcome = runCase(code, least, budget);
  if (outcome)
    record(least, *outcome);
  report.coverage.bounded |= !llvm::all_of(asked.domain.progressions,
                                           std::mem_fn(&Progression::isSingle));
  return true;
}

void KernelChecker::check() {
  size_t reported = report.findings.size();
  Skeleton asked(op, code, getDomain(shape));
  bool ranEmpty = runEmptyGrid(asked);
  if (asked.domain.isImpossible(asked.assumed)) {
    if (!ranEmpty)
      reportNoLaunch(asked);
    return;
  }
  if (report.findings.size() > reported)
    return;
  std::unique_ptr<Skeleton> standIn = makeStandIn(asked);
  hasStandIns = standIn != nullptr;
  Picker picker(code, standIn ? *standIn : asked, asked);
  ArrayRef<machine::Site> sites = machine::getSites(code);
  seen.sites.resize(sites.size());
  bool isClean =
      run(picker.pickFirst(), picker) && run(picker.pickMissing(seen), picker);
  for (unsigned size = 0; size < kernel.signature.sizes.size(); ++size)
    isClean = isClean && run(picker.pickBlindly(seen, size), picker);
  for (std::vector<Case> cases;
       isClean && !(cases = picker.pickLargerData(seen)).empty();)
    isClean = run(cases, picker);
  isClean = isClean && run(picker.pickBusyTrips(seen), picker);

  Domain &domain = asked.domain;
  auto varies = [&](Term term) { return !domain.terms.asConstant(term); };
  bool isConcrete = ranWhole && !seen.sampledData &&
                    llvm::none_of(domain.sizes, varies) &&
                    domain.toCase({}, Terms::kTrue).scalars.empty();
  bool followsDevice =
      llvm::any_of(domain.grid, varies) &&
      llvm::any_of(domain.grid, [&](Term count) {
        return domain.terms.dependsOn(count, setOf(Source::Multiprocessors));
      });
  Coverage &coverage = report.coverage;
  coverage.bounded |= !isConcrete;
  SourceLocation location = getSourceLocation(op.getLoc());
  if (followsDevice)
    coverage.assume({"device-size",
                     "the devices of the cases stand for those of other sizes",
                     location});
  if (standIn)
    coverage.assume(
        {"stand-in-sizes",
         "smaller sizes with the same remainders stand for " + describe(shape),
         location});
  for (auto [site, saw] : llvm::zip(sites, seen.sites))
    if (site.kind == machine::Site::Kind::Loop)
      coverage.loops.push_back(
          {site.location, site.influence.synchronisation, saw.tripCounts});
  if (!ranAny)
    reportNoLaunch(asked);
  else if (isClean)
    picker.judge(seen, isConcrete && !followsDevice, report);
  if (report.getVerdict() == Verdict::Pass)
    for (Finding &finding : machine::findUnreadData(code, bufferUses))
      report.add(std::move(finding));
}

/// Stand-ins leave the picker little room. What they cannot decide, a pass over
/// the whole domain does.
static void checkKernel(hw::KernelOp op, const machine::Code &code,
                        const Shape &shape, uint64_t budget, Report &report) {
  Report whole = report;
  KernelChecker checker(op, code, shape, budget, report);
  checker.check();
  if (!checker.usedStandIns() || report.getVerdict() != Verdict::Undecided ||
      whole.getVerdict() != Verdict::Pass)
    return;
  KernelChecker(op, code, Shape(), budget, whole).check();
  if (whole.getVerdict() != Verdict::Pass)
    return;
  whole.coverage.assume(
      {"stand-in-sizes",
       "the cases of the whole domain stand for " + describe(shape),
       getSourceLocation(op.getLoc())});
  report = std::move(whole);
}

static llvm::Error checkEntries(ModuleOp derived, const CheckOptions &options,
                                bool withKernels, Report &report) {
  Entries entries(derived);
  if (llvm::Error error = entries.checkShape(options.shape))
    return error;
  std::vector<std::shared_ptr<const machine::Code>> codes;
  for (hw::KernelOp op : derived.getOps<hw::KernelOp>()) {
    codes.push_back(machine::decode(op));
    if (!codes.back()) {
      report.failed = true;
      continue;
    }
    if (!withKernels)
      continue;
    const machine::Code &code = *codes.back();
    for (const Shape &shape :
         entries.getShapes(machine::getKernel(code), options.shape))
      checkKernel(op, code, shape, options.budget, report);
  }
  for (unsigned index = 0; index < entries.programs.size(); ++index)
    if (report.getVerdict() != Verdict::Fail)
      checkProgram(entries, index, codes, options, report);
  return llvm::Error::success();
}

llvm::Error analysis::checkMachine(ModuleOp derived,
                                   const CheckOptions &options,
                                   Report &report) {
  return checkEntries(derived, options, /*withKernels=*/true, report);
}

llvm::Error analysis::checkPrograms(ModuleOp derived,
                                    const CheckOptions &options,
                                    Report &report) {
  return checkEntries(derived, options, /*withKernels=*/false, report);
}
