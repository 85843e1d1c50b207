//===- Check.cpp - Checking and simulating kernels ------------------------===//

#include "cake-c/Check.h"

#include "Inputs.h"
#include "Session.h"
#include "Support.h"
#include "cake/Dialect/Cake/Cake.h"
#include "cake/Dialect/Hardware/Hardware.h"
#include "cake/Transforms/Checks.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace cake;
namespace json = llvm::json;

/// Enough for minutes of simulation, so that no kernel runs for ever.
static constexpr int64_t kSimulationBudget = int64_t{1} << 30;
static constexpr int64_t kMaxMultiprocessors = 1 << 16;

/// Runs `body` on the parsed module, and merges what it reports with the
/// diagnostics that were emitted on the way.
static CakeStatus
withModule(CakeStringRef ir, CakeStringRef name, OptionReader &options,
           CakeString *result,
           function_ref<llvm::Error(ModuleOp, analysis::Report &)> body) {
  if (llvm::Error error = options.finish())
    return refuse(std::move(error));
  Session session;
  analysis::Report report;
  OwningOpRef<ModuleOp> module = session.parse(unwrap(ir), unwrap(name));
  if (module && succeeded(checkContents(*module)))
    if (llvm::Error error = body(*module, report))
      return refuse(std::move(error));
  report.findings.insert(report.findings.begin(), session.getFindings().begin(),
                         session.getFindings().end());
  *result = wrap(llvm::formatv("{0}", toJSON(report)).str());
  return {CakeStatusOk, {}};
}

CakeStatus cakeCheck(CakeStringRef ir, CakeStringRef name,
                     CakeStringRef optionsJson, CakeString *result) {
  OptionReader reader(unwrap(optionsJson));
  analysis::CheckOptions options;
  reader.shape("shape", options.shape);
  reader.integer("budget", 1, INT64_MAX, options.budget);
  return withModule(ir, name, reader, result,
                    [&](ModuleOp module, analysis::Report &report) {
                      return runGates(module, options, report);
                    });
}

/// A module of `kernel` alone, without the number that tells it from other
/// instances of the same definition.
static std::string printAlone(KernelOp kernel) {
  OwningOpRef<ModuleOp> module =
      ModuleOp::create(UnknownLoc::get(kernel.getContext()));
  KernelOp copy = kernel.clone();
  module->push_back(copy);
  auto [stem, number] = kernel.getSymName().rsplit('_');
  if (!stem.empty() && !number.empty() && llvm::all_of(number, llvm::isDigit))
    copy.setSymName(stem);
  return json::fixUTF8(printWithLocations(*module));
}

CakeStatus cakeSplitKernels(CakeStringRef ir, CakeStringRef name,
                            CakeString *modules) {
  Session session;
  json::Array texts;
  OwningOpRef<ModuleOp> module = session.parse(unwrap(ir), unwrap(name));
  if (module && !module->getOps<ProgramOp>().empty())
    for (KernelOp kernel : module->getOps<KernelOp>())
      texts.push_back(printAlone(kernel));
  *modules = wrap(llvm::formatv("{0}", json::Value(std::move(texts))).str());
  return {CakeStatusOk, {}};
}

CakeStatus cakeCheckPrograms(CakeStringRef ir, CakeStringRef name,
                             CakeStringRef optionsJson, CakeString *result) {
  OptionReader reader(unwrap(optionsJson));
  bool cases = true;
  reader.flag("cases", cases);
  auto check = [&](ModuleOp module, analysis::Report &report) -> llvm::Error {
    OwningOpRef<ModuleOp> derived = deriveCopy(module);
    report.failed = !derived;
    if (derived)
      analysis::checkDispatch(module, *derived, report);
    if (!derived || !cases)
      return llvm::Error::success();
    return analysis::checkPrograms(*derived, {}, report);
  };
  return withModule(ir, name, reader, result, check);
}

CakeString cakeRules(void) {
  json::Array rules;
  for (const RuleInfo &info : getRules())
    rules.push_back(json::Object{{"rule", info.name},
                                 {"gate", getName(info.gate)},
                                 {"severity", getName(info.severity)},
                                 {"summary", info.summary}});
  return wrap(llvm::formatv("{0}", json::Value(std::move(rules))).str());
}

static llvm::Error checkRoleExists(ModuleOp derived, StringRef name) {
  SmallVector<StringRef> names;
  for (hw::KernelOp kernel : derived.getOps<hw::KernelOp>())
    for (auto role : kernel.getRoles().getAsRange<hw::RoleAttr>())
      names.push_back(role.getName());
  if (name.empty() || llvm::is_contained(names, name))
    return llvm::Error::success();
  return fail("there is no role `{0}`; the roles are: {1}", name,
              names.empty() ? "none" : llvm::join(names, ", "));
}

static llvm::Error simulateDerived(ModuleOp derived,
                                   ArrayRef<CakeHostValue> hosts,
                                   const machine::Options &options,
                                   analysis::Report &report) {
  FailureOr<plan::Plan> entry = hw::getPlan(derived);
  if (failed(entry))
    return llvm::Error::success();
  for (const std::string &role : {options.eagerRole, options.lazyRole})
    if (llvm::Error error = checkRoleExists(derived, role))
      return error;
  // Binding words the error for a wrong count.
  SmallVector<plan::Value> values(hosts.size());
  const auto &arguments = entry->program.signature.arguments;
  for (size_t i = 0; i < hosts.size() && hosts.size() == arguments.size();
       ++i) {
    llvm::Expected<plan::Value> value = toValue(hosts[i], arguments[i]);
    if (!value)
      return value.takeError();
    values[i] = std::move(*value);
  }
  return analysis::simulate(derived, *entry, values, options, report);
}

CakeStatus cakeSimulate(CakeStringRef ir, CakeStringRef name,
                        const CakeHostValue *values, size_t count,
                        CakeStringRef optionsJson, CakeString *result) {
  OptionReader reader(unwrap(optionsJson));
  machine::Options options;
  options.budget = kSimulationBudget;
  reader.integer("seed", 0, INT64_MAX, options.seed);
  reader.integer("budget", 1, INT64_MAX, options.budget);
  reader.integer("multiprocessors", 1, kMaxMultiprocessors,
                 options.multiprocessors);
  reader.integer("resident_clusters", 1, kMaxMultiprocessors,
                 options.residentClusters);
  reader.flag("keep_going", options.keepGoing);
  reader.string("eager_role", options.eagerRole);
  reader.string("lazy_role", options.lazyRole);
  reader.timing("warps", options.warps);
  reader.timing("copies", options.copies);
  reader.timing("products", options.products);
  return withModule(
      ir, name, reader, result, [&](ModuleOp module, analysis::Report &report) {
        OwningOpRef<ModuleOp> derived = deriveCopy(module);
        return derived
                   ? simulateDerived(*derived, {values, count}, options, report)
                   : llvm::Error::success();
      });
}
