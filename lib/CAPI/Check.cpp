//===- Check.cpp - Checking and simulating kernels ------------------------===//

#include "cake-c/Check.h"

#include "Session.h"
#include "Support.h"
#include "cake/Dialect/Base/Diagnostics.h"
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

template <typename... Arguments>
static llvm::Error fail(const char *format, Arguments &&...arguments) {
  return llvm::createStringError(
      llvm::formatv(format, std::forward<Arguments>(arguments)...).str());
}

namespace {
/// Takes options out of a JSON object, and remembers the first that is wrong.
class OptionReader {
public:
  explicit OptionReader(StringRef text) {
    llvm::Expected<json::Value> value = json::parse(text.empty() ? "{}" : text);
    if (!value)
      problem = "the options are not JSON: " + toString(value.takeError());
    else if (json::Object *object = value->getAsObject())
      rest = std::move(*object);
    else
      problem = "the options need to be a JSON object";
  }

  template <typename T>
  void integer(StringRef name, int64_t min, int64_t max, T &result) {
    std::optional<json::Value> value = take(name);
    if (!value)
      return;
    std::optional<int64_t> number = value->getAsInteger();
    if (number && *number >= min && *number <= max)
      result = *number;
    else
      refuse(name, llvm::formatv("an integer from {0} to {1}", min, max),
             *value);
  }

  void flag(StringRef name, bool &result) {
    if (std::optional<json::Value> value = take(name)) {
      result = value->getAsBoolean().value_or(false);
      if (!value->getAsBoolean())
        refuse(name, "true or false", *value);
    }
  }

  void string(StringRef name, std::string &result) {
    if (std::optional<json::Value> value = take(name)) {
      result = value->getAsString().value_or("");
      if (!value->getAsString())
        refuse(name, "a string", *value);
    }
  }

  void timing(StringRef name, machine::Timing &result) {
    std::optional<json::Value> value = take(name);
    if (!value)
      return;
    if (*value == "early")
      result = machine::Timing::Early;
    else if (*value == "late")
      result = machine::Timing::Late;
    else if (*value == "random")
      result = machine::Timing::Random;
    else
      refuse(name, R"("early", "late" or "random")", *value);
  }

  void shape(StringRef name, analysis::Shape &result) {
    std::optional<json::Value> value = take(name);
    if (!value)
      return;
    const json::Object *sizes = value->getAsObject();
    if (!sizes)
      return refuse(name, "a value for each name", *value);
    for (const auto &[size, given] : *sizes) {
      if (std::optional<int64_t> number = given.getAsInteger())
        result.emplace_back(size.str(), *number);
      else
        refuse(size, "a 64-bit integer", given);
    }
    llvm::sort(result);
  }

  llvm::Error finish() {
    if (problem.empty() && !rest.empty())
      return fail("there is no option `{0}`", rest.begin()->first.str());
    return problem.empty() ? llvm::Error::success() : fail("{0}", problem);
  }

private:
  std::optional<json::Value> take(StringRef name) {
    std::optional<json::Value> value;
    if (json::Value *found = rest.get(name); found && !found->getAsNull())
      value = std::move(*found);
    rest.erase(name);
    return value;
  }

  void refuse(StringRef name, const Twine &needed, const json::Value &got) {
    if (problem.empty())
      problem =
          llvm::formatv("`{0}` needs {1}, but got {2}", name, needed, got);
  }

  json::Object rest;
  std::string problem;
};
} // namespace

/// A module holds kernels and programs, all authored or all derived.
static LogicalResult checkContents(ModuleOp module) {
  auto isDerived = [](Operation &op) {
    return isa<hw::KernelOp, hw::ProgramOp>(op);
  };
  if (module.getOps<KernelOp>().empty() &&
      module.getOps<hw::KernelOp>().empty())
    return report(module.getLoc(), Rule::InvalidIr)
           << "needs a kernel, but the module has none";
  for (Operation &op : module) {
    if (!isDerived(op) && !isa<KernelOp, ProgramOp>(op))
      return report(op.getLoc(), Rule::UnsupportedOp)
             << "a module holds kernels and programs, but not `" << op.getName()
             << "`";
    if (isDerived(op) && !llvm::all_of(module, isDerived))
      return report(op.getLoc(), Rule::UnsupportedOp)
             << "`" << op.getName() << "` cannot stand beside authored IR";
  }
  return success();
}

/// Runs `body` on the parsed module, and merges what it reports with the
/// diagnostics that were emitted on the way.
static CakeStatus
withModule(CakeStringRef ir, CakeStringRef name, OptionReader &options,
           CakeString *result,
           function_ref<llvm::Error(ModuleOp, analysis::Report &)> body) {
  auto refuse = [](llvm::Error error) {
    return CakeStatus{CakeStatusUsage, wrap(toString(std::move(error)))};
  };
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

CakeString cakeRules(void) {
  json::Array rules;
  for (const RuleInfo &info : getRules())
    rules.push_back(json::Object{{"rule", info.name},
                                 {"gate", getName(info.gate)},
                                 {"severity", getName(info.severity)},
                                 {"summary", info.summary}});
  return wrap(llvm::formatv("{0}", json::Value(std::move(rules))).str());
}

static llvm::Expected<plan::Value> toTensor(const CakeHostValue &host,
                                            const plan::Argument &argument) {
  std::optional<DataType> dtype = parseDataType(unwrap(host.dtype));
  if (!dtype)
    return fail("`{0}` needs dtype {1}, but got {2}", argument.name,
                getName(argument.dtype), unwrap(host.dtype));
  if (argument.isTensor && argument.access != plan::Access::In &&
      !host.writable)
    return fail("the output `{0}` is read-only", argument.name);
  plan::Value value;
  value.dtype = *dtype;
  value.data = host.data;
  value.shape.assign(host.shape, host.shape + host.rank);
  value.strides.assign(host.strides, host.strides + host.rank);
  if (!value.data && !llvm::is_contained(value.shape, 0))
    return fail("`{0}` has no data", argument.name);
  return value;
}

static llvm::Expected<plan::Value> toScalar(const CakeHostValue &host,
                                            const plan::Argument &argument) {
  plan::Value value;
  value.dtype = argument.dtype;
  value.isTensor = false;
  if (argument.isTensor)
    return value;
  bool isInteger = host.kind == CakeHostInteger;
  if (argument.dtype == DataType::F32) {
    value.bits =
        llvm::bit_cast<uint32_t>(isInteger ? static_cast<float>(host.integer)
                                           : static_cast<float>(host.real));
    return value;
  }
  unsigned width = 8 * getByteWidth(argument.dtype);
  if (!isInteger || isFloat(argument.dtype) ||
      !llvm::isIntN(width, host.integer))
    return fail("`{0}` needs a value of type {1}, but got {2}", argument.name,
                getName(argument.dtype),
                isInteger ? std::to_string(host.integer)
                          : llvm::formatv("the float {0}", host.real).str());
  value.bits = host.integer & llvm::maxUIntN(width);
  return value;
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
    llvm::Expected<plan::Value> value = hosts[i].kind == CakeHostTensor
                                            ? toTensor(hosts[i], arguments[i])
                                            : toScalar(hosts[i], arguments[i]);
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
