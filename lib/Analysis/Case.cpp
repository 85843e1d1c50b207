//===- Case.cpp - One launch for the machine to check ---------------------===//

#include "Case.h"

#include "llvm/Support/MathExtras.h"
#include "llvm/Support/Threading.h"

#include <atomic>
#include <thread>

using namespace cake;
using namespace cake::analysis;
using machine::Question;

/// Sampled data that steers synchronisation stays this close to the least
/// allowed, or its loops would be too long to run.
static constexpr int64_t kMaxSample = 512;
static constexpr unsigned kMaxWorkers = 8;

llvm::Expected<llvm::SmallVector<plan::Value>>
analysis::makeArguments(const plan::Signature &signature, const Case &chosen) {
  auto values = plan::valuesForSizes(signature, chosen.sizes,
                                     {chosen.multiprocessors, nullptr});
  if (!values)
    return values;
  for (auto [argument, value] : llvm::zip(signature.arguments, *values)) {
    if (!argument.strided || value.shape.empty())
      continue;
    int64_t unit = std::max(argument.alignment / getByteWidth(value.dtype), 1U);
    for (size_t d = value.shape.size() - 1; d-- > 0;)
      value.strides[d] = static_cast<int64_t>(llvm::alignTo(
          value.strides[d + 1] * std::max<int64_t>(value.shape[d + 1], 1),
          unit));
  }
  for (auto [index, number] : chosen.scalars) {
    plan::Value &value = (*values)[index];
    value.bits =
        number & llvm::maxUIntN(uint64_t{8} * getByteWidth(value.dtype));
  }
  return values;
}

llvm::Expected<plan::Launch> analysis::makeLaunch(const plan::Kernel &kernel,
                                                  const Case &chosen) {
  auto values = makeArguments(kernel.signature, chosen);
  if (!values)
    return values.takeError();
  auto resident = [&](const plan::Kernel &launched) {
    return machine::getResidentCtas(launched, chosen.multiprocessors);
  };
  return plan::resolveLaunch(kernel, *values,
                             {chosen.multiprocessors, resident});
}

static int64_t answer(const Case &chosen, const Question &question,
                      size_t ordinal, bool mayBeExtreme) {
  bool isElement = question.kind == Question::Kind::Element;
  auto given = chosen.elements.find({question.argument, question.element});
  if (isElement && given != chosen.elements.end())
    return given->second;
  int64_t least = std::clamp<int64_t>(0, question.min, question.max);
  auto above = [&](int64_t step) {
    return least + std::min(step, question.max - least);
  };
  if (!chosen.pattern.empty())
    return above(chosen.pattern[(isElement ? question.element : ordinal) %
                                chosen.pattern.size()]);
  if (question.kind == Question::Kind::Tickets)
    return question.answer;
  if (chosen.seed == 0)
    return least;
  return mayBeExtreme
             ? question.answer
             : std::clamp(question.answer, least - 1, above(kMaxSample));
}

static machine::Options
makeOptionsFor(const Case &chosen, uint64_t budget,
               llvm::ArrayRef<machine::Influence> influence) {
  machine::Options options;
  options.clusters = chosen.clusters;
  options.multiprocessors = chosen.multiprocessors;
  options.budget = budget;
  options.seed = chosen.seed;
  options.knownScalars = true;
  options.spanningOffsets = chosen.spanning;
  options.choose = [&chosen, influence,
                    asked = size_t{0}](const Question &question) mutable {
    bool onlyAddresses = question.kind == Question::Kind::Element &&
                         question.argument < influence.size() &&
                         !influence[question.argument].synchronisation;
    return answer(chosen, question, asked++, onlyAddresses);
  };
  return options;
}

machine::Options analysis::makeOptions(const Case &chosen, uint64_t budget) {
  return makeOptionsFor(chosen, budget, {});
}

Shape analysis::getShape(const plan::Signature &signature, const Case &chosen) {
  Shape shape;
  for (auto [size, value] : llvm::zip(signature.sizes, chosen.sizes))
    shape.emplace_back(size.name, value);
  for (auto [index, value] : chosen.scalars)
    shape.emplace_back(signature.arguments[index].name, value);
  return shape;
}

std::optional<Outcome> analysis::runCase(const machine::Code &code,
                                         const Case &chosen, uint64_t budget) {
  const plan::Kernel &kernel = machine::getKernel(code);
  std::optional<plan::Launch> launch =
      llvm::expectedToOptional(makeLaunch(kernel, chosen));
  if (!launch)
    return std::nullopt;
  bool isPrefix = chosen.prefix != 0 && chosen.prefix < budget;
  if (isPrefix)
    budget = chosen.prefix;
  Outcome outcome;
  auto runInOrder = [&](machine::Timing order) {
    machine::Options options =
        makeOptionsFor(chosen, budget, machine::getArgumentInfluence(code));
    options.warps = order;
    return machine::run(code, *launch, options);
  };
  outcome.result = runInOrder(machine::Timing::Early);
  // Clusters may start in any order, and one at a time. Of two that are told
  // apart by their ids, each is the first in one of these runs.
  if (machine::waitsOnCounters(code) && !kernel.cooperative &&
      !outcome.result.hasErrors())
    if (machine::Result reversed = runInOrder(machine::Timing::Late);
        reversed.hasErrors())
      outcome.result = std::move(reversed);
  if (isPrefix && outcome.result.exhausted) {
    outcome.result.exhausted = false;
    llvm::erase_if(outcome.result.findings, [](const Finding &finding) {
      return finding.rule == Rule::Undecided;
    });
  }
  outcome.record = {kernel.name,
                    chosen.purpose,
                    getShape(kernel.signature, chosen),
                    chosen.multiprocessors,
                    launch->grid,
                    chosen.clusters,
                    outcome.result.questions.size(),
                    outcome.result.steps,
                    outcome.result.finished};
  for (Finding &finding : outcome.result.findings)
    finding.shape = outcome.record.shape;
  return outcome;
}

std::vector<std::optional<Outcome>>
analysis::runCases(const machine::Code &code, llvm::ArrayRef<Case> cases,
                   uint64_t budget) {
  std::vector<std::optional<Outcome>> outcomes(cases.size());
  std::atomic<size_t> next = 0, end = cases.size();
  auto work = [&] {
    for (size_t i = next++; i < end; i = next++) {
      std::optional<Outcome> outcome = runCase(code, cases[i], budget);
      if (outcome && (outcome->result.hasErrors() || outcome->result.exhausted))
        for (size_t old = end;
             old > i + 1 && !end.compare_exchange_weak(old, i + 1);) {
        }
      outcomes[i] = std::move(outcome);
    }
  };
  size_t count =
      std::min<size_t>({cases.size(), kMaxWorkers,
                        llvm::hardware_concurrency().compute_thread_count()});
  std::vector<std::thread> workers;
  for (size_t i = 1; i < count; ++i)
    workers.emplace_back(work);
  work();
  for (std::thread &worker : workers)
    worker.join();
  outcomes.resize(end);
  return outcomes;
}
