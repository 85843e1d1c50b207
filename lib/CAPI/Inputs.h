//===- Inputs.h - Reading options, modules and host values ----------------===//

#ifndef CAKE_LIB_CAPI_INPUTS_H
#define CAKE_LIB_CAPI_INPUTS_H

#include "Support.h"
#include "cake-c/Check.h"
#include "cake/Analysis/Report.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

namespace cake {

template <typename... Arguments>
llvm::Error fail(const char *format, Arguments &&...arguments) {
  return llvm::createStringError(
      llvm::formatv(format, std::forward<Arguments>(arguments)...).str());
}

/// The status of a call that is itself at fault.
inline CakeStatus refuse(llvm::Error error) {
  return {CakeStatusUsage, wrap(toString(std::move(error)))};
}

/// Takes options out of a JSON object, and remembers the first that is wrong.
class OptionReader {
public:
  explicit OptionReader(llvm::StringRef text) {
    llvm::Expected<llvm::json::Value> value =
        llvm::json::parse(text.empty() ? "{}" : text);
    if (!value)
      problem = "the options are not JSON: " + toString(value.takeError());
    else if (llvm::json::Object *object = value->getAsObject())
      rest = std::move(*object);
    else
      problem = "the options need to be a JSON object";
  }

  template <typename T>
  void integer(llvm::StringRef name, int64_t min, int64_t max, T &result) {
    std::optional<llvm::json::Value> value = take(name);
    if (!value)
      return;
    std::optional<int64_t> number = value->getAsInteger();
    if (number && *number >= min && *number <= max)
      result = *number;
    else
      refuse(name, llvm::formatv("an integer from {0} to {1}", min, max),
             *value);
  }

  void flag(llvm::StringRef name, bool &result) {
    if (std::optional<llvm::json::Value> value = take(name)) {
      result = value->getAsBoolean().value_or(false);
      if (!value->getAsBoolean())
        refuse(name, "true or false", *value);
    }
  }

  void string(llvm::StringRef name, std::string &result) {
    if (std::optional<llvm::json::Value> value = take(name)) {
      result = value->getAsString().value_or("");
      if (!value->getAsString())
        refuse(name, "a string", *value);
    }
  }

  void timing(llvm::StringRef name, machine::Timing &result) {
    std::optional<llvm::json::Value> value = take(name);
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

  void shape(llvm::StringRef name, analysis::Shape &result) {
    std::optional<llvm::json::Value> value = take(name);
    if (!value)
      return;
    const llvm::json::Object *sizes = value->getAsObject();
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

  std::optional<llvm::json::Value> take(llvm::StringRef name) {
    std::optional<llvm::json::Value> value;
    if (llvm::json::Value *found = rest.get(name); found && !found->getAsNull())
      value = std::move(*found);
    rest.erase(name);
    return value;
  }

private:
  void refuse(llvm::StringRef name, const llvm::Twine &needed,
              const llvm::json::Value &got) {
    if (problem.empty())
      problem =
          llvm::formatv("`{0}` needs {1}, but got {2}", name, needed, got);
  }

  llvm::json::Object rest;
  std::string problem;
};

/// A module holds kernels and programs, all authored or all derived.
mlir::LogicalResult checkContents(mlir::ModuleOp module);

llvm::Expected<plan::Value> toValue(const CakeHostValue &host,
                                    const plan::Argument &argument);

} // namespace cake

#endif // CAKE_LIB_CAPI_INPUTS_H
