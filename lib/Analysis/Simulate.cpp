//===- Simulate.cpp - One run with real data ------------------------------===//

#include "cake/Analysis/Check.h"
#include "cake/Machine/Decode.h"

using namespace mlir;
using namespace cake;

llvm::Error analysis::simulate(ModuleOp derived, const plan::Plan &plan,
                               ArrayRef<plan::Value> values,
                               machine::Options options, Report &report) {
  std::vector<std::shared_ptr<const machine::Code>> codes;
  for (hw::KernelOp kernel : derived.getOps<hw::KernelOp>())
    codes.push_back(machine::decode(kernel));
  report.failed |= llvm::is_contained(codes, nullptr);
  if (report.failed)
    return llvm::Error::success();

  const plan::Signature &signature = plan.program.signature;
  auto sizes =
      plan::bindSizes(signature, values, {options.multiprocessors, nullptr});
  if (!sizes)
    return sizes.takeError();
  options.use = machine::Use::Simulate;
  auto result = machine::runPlan(plan, codes, values, options);
  if (!result)
    return result.takeError();

  for (Finding &finding : result->findings)
    report.add(std::move(finding));
  for (const machine::Assumption &assumption : result->assumptions)
    report.coverage.assume(assumption);
  CaseRecord &record = report.coverage.cases.emplace_back();
  record.entry = plan.program.name;
  record.purpose = "the given arguments";
  for (auto [size, value] : llvm::zip(signature.sizes, *sizes))
    record.shape.emplace_back(size.name, value);
  record.multiprocessors = options.multiprocessors;
  record.steps = result->steps;
  record.finished = result->finished;
  return llvm::Error::success();
}
