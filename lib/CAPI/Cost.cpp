//===- Cost.cpp - Estimating a kernel's time ------------------------------===//

#include "cake-c/Cost.h"

#include "Inputs.h"
#include "Session.h"
#include "Support.h"
#include "cake/Analysis/Cost.h"
#include "cake/Target/Target.h"
#include "cake/Transforms/Checks.h"

using namespace mlir;
using namespace cake;
namespace json = llvm::json;

static llvm::Error readAssemblies(const json::Value &given,
                                  cost::Options &options) {
  const json::Object *kernels = given.getAsObject();
  if (!kernels)
    return fail("`assemblies` needs an object for each kernel");
  for (const auto &[name, value] : *kernels) {
    cost::Assembly &assembly = options.assemblies[name.str()];
    OptionReader reader(llvm::formatv("{0}", value).str());
    reader.integer("registers", 1, kMaxThreadRegisters, assembly.registers);
    reader.integer("spill_bytes", 0, INT32_MAX, assembly.spillBytes);
    reader.flag("serialized", assembly.serialized);
    if (llvm::Error error = reader.finish())
      return error;
  }
  return llvm::Error::success();
}

static llvm::Error readOptions(StringRef text, cost::Options &options) {
  OptionReader reader(text);
  reader.shape("shape", options.shape);
  reader.flag("hints", options.hints);
  reader.flag("timeline", options.timeline);
  if (std::optional<json::Value> card = reader.take("calibration"))
    if (llvm::Error error =
            cost::parseCalibration(*card).moveInto(options.calibration))
      return error;
  if (std::optional<json::Value> assemblies = reader.take("assemblies"))
    if (llvm::Error error = readAssemblies(*assemblies, options))
      return error;
  return reader.finish();
}

static llvm::Error readData(StringRef name, const CakeHostValue &host,
                            cost::Options &options) {
  plan::Argument argument;
  argument.name = name;
  argument.dtype = DataType::I64;
  argument.isTensor = host.kind == CakeHostTensor;
  return toValue(host, argument).moveInto(options.data[argument.name]);
}

CakeStatus cakeCost(CakeStringRef ir, CakeStringRef name,
                    const CakeStringRef *names, const CakeHostValue *data,
                    size_t count, CakeStringRef optionsJson,
                    CakeString *result) {
  cost::Options options;
  if (llvm::Error error = readOptions(unwrap(optionsJson), options))
    return refuse(std::move(error));
  for (size_t n = 0; n < count; ++n)
    if (llvm::Error error = readData(unwrap(names[n]), data[n], options))
      return refuse(std::move(error));

  Session session;
  json::Value estimate = nullptr;
  OwningOpRef<ModuleOp> module = session.parse(unwrap(ir), unwrap(name));
  OwningOpRef<ModuleOp> derived;
  if (module && succeeded(checkContents(*module)))
    derived = deriveCopy(*module);
  if (derived) {
    auto found = cost::estimate(*module, *derived, options);
    if (!found)
      return refuse(found.takeError());
    if (*found)
      estimate = toJSON(**found);
  }
  json::Value answer = json::Object{{"estimate", std::move(estimate)},
                                    {"findings", session.getFindingsJson()}};
  *result = wrap(llvm::formatv("{0}", answer).str());
  return {CakeStatusOk, {}};
}
