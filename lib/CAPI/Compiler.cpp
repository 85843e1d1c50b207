//===- Compiler.cpp - From IR text to PTX and a plan ----------------------===//

#include "cake-c/Compiler.h"

#include "Session.h"
#include "Support.h"
#include "cake/Conversion/Passes.h"
#include "cake/Conversion/Results.h"
#include "cake/Dialect/Base/Diagnostics.h"
#include "cake/Dialect/Hardware/Hardware.h"
#include "cake/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace cake;
namespace json = llvm::json;

namespace {

enum class Form : uint8_t { Authored, Derived, NVVM, LLVM, PTX };

struct Options {
  Form form = Form::PTX;
  NVVMOptions nvvm;
  PTXOptions ptx;
};

} // namespace

static std::optional<Form> parseForm(const json::Value &value) {
  return llvm::StringSwitch<std::optional<Form>>(
             value.getAsString().value_or(""))
      .Case("mlir", Form::Authored)
      .Case("derived", Form::Derived)
      .Case("nvvm", Form::NVVM)
      .Case("llvm", Form::LLVM)
      .Case("ptx", Form::PTX)
      .Default(std::nullopt);
}

static llvm::Expected<ProfileOptions> parseProfile(const json::Value &value) {
  ProfileOptions options;
  int64_t ctas = options.ctas, events = options.events;
  json::Path::Root root("profile");
  json::ObjectMapper fields(value, root);
  if (!fields || !fields.mapOptional("ctas", ctas) ||
      !fields.mapOptional("events", events) ||
      !fields.mapOptional("every_warp", options.everyWarp) ||
      !fields.mapOptional("marks", options.marks))
    return root.getError();
  auto check = [](StringRef name, int64_t count, int64_t limit) -> llvm::Error {
    if (count >= 1 && count <= limit)
      return llvm::Error::success();
    return llvm::createStringError(llvm::formatv(
        "a profile's `{0}` needs a whole number from 1 to {1}, but got {2}",
        name, limit, count));
  };
  if (llvm::Error error = check("ctas", ctas, ProfileOptions::kMaxCtas))
    return error;
  if (llvm::Error error = check("events", events, ProfileOptions::kMaxEvents))
    return error;
  options.ctas = ctas;
  options.events = events;
  return options;
}

static llvm::Error setOption(Options &options, StringRef name,
                             const json::Value &value) {
  auto needs = [&](StringRef what) {
    return llvm::createStringError(llvm::formatv(
        "the option `{0}` needs {1}, but got {2}", name, what, value));
  };
  if (name == "emit") {
    std::optional<Form> form = parseForm(value);
    if (!form)
      return needs("mlir, derived, nvvm, llvm or ptx");
    options.form = *form;
    options.ptx.llvmIr = form == Form::LLVM;
  } else if (name == "watchdog" || name == "line_info") {
    std::optional<bool> flag = value.getAsBoolean();
    if (!flag)
      return needs("true or false");
    (name == "watchdog" ? options.nvvm.watchdog : options.ptx.lineInfo) = *flag;
  } else if (name == "watchdog_ms") {
    int64_t limit = value.getAsInteger().value_or(0);
    if (limit < 1 || limit > INT32_MAX)
      return needs("a positive 32-bit integer");
    options.nvvm.watchdogMilliseconds = limit;
  } else if (name == "profile") {
    return parseProfile(value).moveInto(options.nvvm.profile);
  } else {
    return llvm::createStringError("the option `" + name + "` is unknown");
  }
  return llvm::Error::success();
}

static llvm::Expected<Options> parseOptions(StringRef text) {
  llvm::Expected<json::Value> value = json::parse(text.empty() ? "{}" : text);
  if (!value)
    return llvm::createStringError("the options are not JSON: " +
                                   llvm::toString(value.takeError()));
  if (!value->getAsObject())
    return llvm::createStringError("the options are not a JSON object");
  Options options;
  for (const auto &[name, setting] : *value->getAsObject())
    if (llvm::Error error = setOption(options, name, setting))
      return error;
  return options;
}

static json::Array describeSites(ModuleOp module) {
  json::Array sites;
  auto table = module->getAttrOfType<ArrayAttr>(kWatchdogSitesAttr);
  for (auto site : table.getAsRange<DictionaryAttr>()) {
    Location loc = site.getAs<LocationAttr>("location");
    json::Array notes;
    for (const Note &note : getCallNotes(loc))
      notes.push_back(json::Object{{"location", toJSON(note.location)},
                                   {"message", note.message}});
    sites.push_back(
        json::Object{{"site", sites.size() + 1},
                     {"kind", site.getAs<StringAttr>("kind").str()},
                     {"kernel", site.getAs<StringAttr>("kernel").str()},
                     {"location", toJSON(getSourceLocation(loc))},
                     {"notes", std::move(notes)}});
  }
  return sites;
}

/// Takes a derived module as far as `options` ask, and returns its text.
static FailureOr<std::string> runBackEnd(Session &session, ModuleOp module,
                                         const Options &options) {
  if (failed(session.run(module, [&](OpPassManager &passes) {
        passes.addPass(createConvertCakeToNVVMPass(options.nvvm));
        if (options.form != Form::NVVM)
          passes.addPass(createConvertNVVMToPTXPass(options.ptx));
      })))
    return failure();
  if (options.form == Form::NVVM)
    return printWithLocations(module);
  return module
      ->getAttrOfType<StringAttr>(options.ptx.llvmIr ? kLlvmIrAttr : kPtxAttr)
      .str();
}

/// Fills `result` only if every step succeeds.
static void lower(Session &session, ModuleOp module, const Options &options,
                  json::Object &result) {
  if (options.form == Form::Authored) {
    result["text"] = printWithLocations(module);
    return;
  }
  if (failed(session.run(module, buildDerivePipeline)))
    return;
  FailureOr<plan::Plan> plan = hw::getPlan(module);
  if (failed(plan))
    return;
  if (plan->kernels.empty()) {
    report(module.getLoc(), Rule::InvalidIr)
        << "needs a kernel, but the module has none";
    return;
  }
  json::Object locations;
  for (auto [op, kernel] :
       llvm::zip_equal(module.getOps<hw::KernelOp>(), plan->kernels))
    locations[kernel.name] = toJSON(getSourceLocation(op.getLoc()));
  if (options.form == Form::Derived) {
    result["text"] = printWithLocations(module);
  } else {
    FailureOr<std::string> text = runBackEnd(session, module, options);
    if (failed(text))
      return;
    result["text"] = json::fixUTF8(*text);
    // The watchdog takes shared memory of its own, and the profiler arguments.
    *plan = llvm::cantFail(getLoweredPlan(module, plan->program.name));
    if (auto layouts = module->getAttrOfType<StringAttr>(kProfileAttr))
      result["profile"] = llvm::cantFail(json::parse(layouts.getValue()));
    if (options.nvvm.watchdog)
      result["watchdog_sites"] = describeSites(module);
  }
  result["locations"] = std::move(locations);
  result["plan"] = llvm::cantFail(json::parse(plan::toJson(*plan)));
}

CakeStatus cakeLower(CakeStringRef ir, CakeStringRef name,
                     CakeStringRef optionsJson, CakeString *result) {
  llvm::Expected<Options> options = parseOptions(unwrap(optionsJson));
  if (!options)
    return {CakeStatusUsage, wrap(llvm::toString(options.takeError()))};
  json::Object object{{"text", nullptr},
                      {"plan", nullptr},
                      {"profile", nullptr},
                      {"locations", json::Object()},
                      {"watchdog_sites", json::Array()}};
  Session session;
  if (OwningOpRef<ModuleOp> module = session.parse(unwrap(ir), unwrap(name)))
    lower(session, *module, *options, object);
  object["findings"] = session.getFindingsJson();
  *result = wrap(llvm::formatv("{0}", json::Value(std::move(object))).str());
  return {CakeStatusOk, {}};
}
