//===- Programs.cpp - Launches against their kernels' signatures ----------===//

#include "Programs.h"

#include "Entries.h"
#include "Picker.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace cake;
using namespace cake::analysis;
using llvm::ArrayRef;
using llvm::SmallVector;

/// A whole program runs only while that is quick: its kernels have had their
/// own cases, and this run is for what passes between them.
static constexpr uint64_t kProgramBudget = 400'000;
/// More than one tile of most kernels, and a multiple of none.
static constexpr int64_t kRaggedSize = 131;

Binding analysis::bindLaunch(Domain &domain, const plan::Program &program,
                             const plan::Step &step,
                             const plan::Signature &wanted) {
  Terms &terms = domain.terms;
  SmallVector<std::optional<Term>> bound(wanted.sizes.size());
  SmallVector<Term> rules;
  auto set = [&](size_t size, Term value) {
    if (bound[size])
      rules.push_back(terms.equal(*bound[size], value));
    else
      bound[size] = value;
  };
  using Kind = plan::Operand::Kind;
  for (auto [operand, argument] : llvm::zip(step.operands, wanted.arguments)) {
    const plan::Argument *passed =
        operand.kind == Kind::Argument
            ? &program.signature.arguments[operand.index]
        : operand.kind == Kind::Workspace ? &program.workspaces[operand.index]
                                          : nullptr;
    if (passed) {
      for (auto [given, extent] : llvm::zip(passed->shape, argument.shape)) {
        if (extent.kind == plan::Expr::Kind::Size)
          set(extent.value, domain.translate(given));
        else
          rules.push_back(terms.equal(domain.translate(given),
                                      terms.constant(extent.value)));
      }
    }
    for (auto [index, size] : llvm::enumerate(wanted.sizes)) {
      if (argument.isTensor || size.name != argument.name)
        continue;
      if (operand.kind == Kind::Integer)
        set(index, domain.translate(operand.value));
      else if (operand.kind == Kind::Bits)
        set(index, terms.constant(static_cast<int32_t>(operand.bits)));
      else if (operand.kind == Kind::Argument)
        set(index, domain.getScalar(operand.index));
    }
  }
  Binding binding;
  for (auto [size, value] : llvm::zip(wanted.sizes, bound)) {
    Term term = value ? *value : terms.fresh(Source::Untracked, Range());
    binding.sizes.push_back(term);
    rules.push_back(terms.within(term, {size.min, size.max}));
    rules.push_back(terms.lessEqual(
        terms.modulo(term, terms.constant(size.multipleOf)), Terms::kFalse));
  }
  for (const plan::Requirement &requirement : wanted.requirements)
    rules.push_back(domain.isNonZero(
        domain.translate(requirement.condition, binding.sizes)));
  binding.accepted = terms.all(rules);
  return binding;
}

static bool launches(const plan::Step &step, const plan::Kernel &kernel) {
  return step.kind == plan::Step::Kind::Launch && step.kernel == kernel.name;
}

/// Whether `step` runs. In a dispatcher, its guard is the first that holds.
static Term getRuns(Domain &domain, const plan::Program &program,
                    const plan::Step &step) {
  auto holds = [&](const plan::Expr &guard) {
    return domain.isNonZero(domain.translate(guard));
  };
  SmallVector<Term> parts = {holds(step.guard)};
  if (step.route) {
    parts.push_back(holds(program.routes[*step.route].guard));
    for (const plan::Route &route :
         ArrayRef(program.routes).take_front(*step.route))
      parts.push_back(domain.terms.negate(holds(route.guard)));
  }
  return domain.terms.all(parts);
}

static bool isLaunched(ArrayRef<plan::Program> programs,
                       const plan::Kernel &kernel) {
  return llvm::any_of(programs, [&](const plan::Program &program) {
    return llvm::any_of(program.steps, [&](const plan::Step &step) {
      return launches(step, kernel);
    });
  });
}

llvm::Error Entries::checkShape(const Shape &shape) const {
  SmallVector<const plan::Signature *> signatures;
  for (const plan::Program &program : programs)
    signatures.push_back(&program.signature);
  for (const plan::Kernel &kernel : kernels)
    if (!isLaunched(programs, kernel))
      signatures.push_back(&kernel.signature);
  auto fail = [](const llvm::Twine &text) {
    return llvm::createStringError(text);
  };
  for (const auto &[name, value] : shape) {
    SmallVector<llvm::StringRef> names;
    for (const plan::Signature *signature : signatures) {
      for (const plan::Size &size : signature->sizes) {
        if (!llvm::is_contained(names, size.name))
          names.push_back(size.name);
        if (size.name != name)
          continue;
        if (value < size.min || value > size.max)
          return fail(llvm::formatv("needs {0} from {1} to {2}, but got {3}",
                                    name, size.min, size.max, value));
        if (value % size.multipleOf != 0)
          return fail(
              llvm::formatv("needs {0} to be a multiple of {1}, but got {2}",
                            name, size.multipleOf, value));
      }
    }
    if (!llvm::is_contained(names, name))
      return fail("there is no size `" + name + "`; the sizes are: " +
                  (names.empty() ? "none" : llvm::join(names, ", ")));
  }
  for (const plan::Signature *signature : signatures) {
    if (shape.empty())
      break;
    plan::Signature unchecked = *signature;
    unchecked.requirements.clear();
    Domain domain(unchecked, nullptr, getProgressions(unchecked, shape),
                  kUsualMultiprocessors);
    for (const plan::Requirement &requirement : signature->requirements)
      if (domain.isImpossible(
              domain.isNonZero(domain.translate(requirement.condition))))
        return fail("a requirement does not hold: " + requirement.message +
                    ", with " + describe(shape));
  }
  return llvm::Error::success();
}

std::vector<Shape> Entries::getShapes(const plan::Kernel &kernel,
                                      const Shape &shape) const {
  if (shape.empty() || !isLaunched(programs, kernel))
    return {shape};
  std::vector<Shape> shapes;
  for (const plan::Program &program : programs) {
    Domain domain(program.signature, nullptr,
                  getProgressions(program.signature, shape),
                  kUsualMultiprocessors);
    for (const plan::Step &step : program.steps) {
      if (!launches(step, kernel))
        continue;
      Binding binding = bindLaunch(domain, program, step, kernel.signature);
      Term runs = getRuns(domain, program, step);
      if (domain.isImpossible(domain.terms.all({runs, binding.accepted})))
        continue;
      Shape fixed;
      for (auto [size, term] : llvm::zip(kernel.signature.sizes, binding.sizes))
        if (std::optional<int64_t> value = domain.terms.asConstant(term))
          fixed.emplace_back(size.name, *value);
      if (!llvm::is_contained(shapes, fixed))
        shapes.push_back(std::move(fixed));
    }
  }
  return shapes;
}

std::string analysis::findRefusal(const plan::Plan &plan, const Case &chosen) {
  auto values = makeArguments(plan.program.signature, chosen);
  if (!values)
    return toString(values.takeError());
  auto resident = [&](const plan::Kernel &kernel) {
    return machine::getResidentCtas(kernel, chosen.multiprocessors);
  };
  auto actions = plan::resolve(plan, *values, nullptr, UINT64_MAX,
                               {chosen.multiprocessors, resident});
  return actions ? "" : toString(actions.takeError());
}

static void runProgram(const plan::Plan &plan,
                       ArrayRef<std::shared_ptr<const machine::Code>> codes,
                       const Case &chosen, uint64_t budget, Report &report) {
  const plan::Signature &signature = plan.program.signature;
  auto values = llvm::expectedToOptional(makeArguments(signature, chosen));
  if (!values)
    return;
  auto result = llvm::expectedToOptional(
      machine::runPlan(plan, codes, *values,
                       makeOptions(chosen, std::min(budget, kProgramBudget))));
  if (!result)
    return;
  Shape shape = getShape(signature, chosen);
  for (Finding &finding : result->findings) {
    finding.shape = shape;
    if (finding.isError())
      report.add(std::move(finding));
  }
  report.coverage.cases.push_back({plan.program.name,
                                   "what passes between the launches",
                                   shape,
                                   chosen.multiprocessors,
                                   {},
                                   {},
                                   result->questions.size(),
                                   result->steps,
                                   result->finished});
}

void analysis::checkProgram(
    const Entries &entries, unsigned index,
    ArrayRef<std::shared_ptr<const machine::Code>> codes,
    const CheckOptions &options, Report &report) {
  plan::Plan plan{entries.programs[index], entries.kernels};
  const plan::Program &program = plan.program;
  const SourceLocation &location = entries.programLocations[index];
  Domain domain(program.signature, nullptr,
                getProgressions(program.signature, options.shape),
                kUsualMultiprocessors);
  Terms &terms = domain.terms;

  SmallVector<Term> guards = {Terms::kTrue};
  Term allAccepted = Terms::kTrue;
  for (const plan::Step &step : program.steps) {
    auto kernel = llvm::find_if(plan.kernels, [&](const plan::Kernel &kernel) {
      return launches(step, kernel);
    });
    if (kernel == plan.kernels.end())
      continue;
    Term runs = getRuns(domain, program, step);
    if (!llvm::is_contained(guards, runs))
      guards.push_back(runs);
    // `checkDispatch` asks more of these.
    if (step.route)
      continue;
    Term accepted =
        bindLaunch(domain, program, step, kernel->signature).accepted;
    allAccepted = terms.all({allAccepted, terms.implies(runs, accepted)});
    report.coverage.claim(
        {"launch-accepted",
         "`" + kernel->name + "` accepts all sizes that it is launched with",
         location},
        domain.isImpossible(terms.all({runs, terms.negate(accepted)})));
    std::optional<Point> point = domain.solve(runs, /*likely=*/true).point;
    if (!point || !domain.isImpossible(terms.all({runs, accepted})))
      continue;
    Case chosen = domain.toCase(*point, runs);
    Finding finding;
    finding.rule = Rule::TypeMismatch;
    finding.location = location;
    finding.message =
        "`" + program.name + "` launches `" + kernel->name +
        "` with sizes that it never accepts: " + findRefusal(plan, chosen);
    finding.shape = getShape(program.signature, chosen);
    finding.help = "make the sizes of the program and of the kernel agree";
    report.add(std::move(finding));
  }

  std::vector<Case> cases;
  SmallVector<int64_t> ragged(domain.sizes.size(), kRaggedSize);
  for (Term runs : guards) {
    Term goal = terms.all({runs, allAccepted});
    for (const std::optional<Point> &point :
         {domain.solve(goal, /*likely=*/true).point,
          domain.solveFrom(goal, domain.pointAt(ragged, 2))}) {
      if (!point || report.getVerdict() == Verdict::Fail)
        continue;
      Case chosen = domain.toCase(*point, goal);
      if (llvm::any_of(cases, [&](const Case &other) {
            return other.key() == chosen.key();
          }))
        continue;
      cases.push_back(std::move(chosen));
      runProgram(plan, codes, cases.back(), options.budget, report);
    }
  }
}
