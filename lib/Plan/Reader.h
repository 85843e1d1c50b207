//===- Reader.h - Strict reading of JSON ----------------------------------===//

#ifndef CAKE_LIB_PLAN_READER_H
#define CAKE_LIB_PLAN_READER_H

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

namespace cake::plan::detail {

/// A place in a JSON document, which may be absent. The first fault is kept
/// with its path, and reading goes on with harmless values.
class Node {
public:
  Node(const llvm::json::Value *value, std::string path, std::string &fault)
      : value(value), path(std::move(path)), fault(&fault) {}

  explicit operator bool() const { return value != nullptr; }
  bool isString() const { return value && value->getAsString(); }
  bool isList() const { return value && value->getAsArray(); }
  bool failed() const { return !fault->empty(); }

  template <typename... Ts>
  bool check(bool holds, const char *format, const Ts &...values) const {
    if (!holds && !failed())
      *fault = "`" + path + "` " + llvm::formatv(format, values...).str();
    return holds;
  }

  /// Checks that this is an object with no members but `keys`.
  void object(llvm::ArrayRef<llvm::StringRef> keys) const {
    if (expect(value && value->getAsObject(), "an object"))
      for (const auto &member : *value->getAsObject())
        check(llvm::is_contained(keys, llvm::StringRef(member.first)),
              "has the unknown member `{0}`", llvm::StringRef(member.first));
  }

  Node operator[](llvm::StringRef key) const {
    const llvm::json::Object *object = value ? value->getAsObject() : nullptr;
    return {object ? object->get(key) : nullptr, path + "." + key.str(),
            *fault};
  }

  /// An absent list is empty.
  std::vector<Node> items() const {
    std::vector<Node> result;
    if (value && expect(isList(), "a list"))
      for (const llvm::json::Value &item : *value->getAsArray())
        result.emplace_back(
            &item, path + "[" + std::to_string(result.size()) + "]", *fault);
    return result;
  }

  std::string string() const {
    return expect(isString(), "a string") ? value->getAsString()->str() : "";
  }

  /// An absent flag is false.
  bool flag() const {
    return value && expect(value->getAsBoolean().has_value(), "a boolean") &&
           *value->getAsBoolean();
  }

  int64_t integer(int64_t min, int64_t max,
                  std::optional<int64_t> usual = std::nullopt) const {
    if (!value && usual)
      return *usual;
    // The bound keeps a huge float away from the conversion.
    bool integral = value && value->getAsNumber() &&
                    std::abs(*value->getAsNumber()) <= 0x1p63 &&
                    value->getAsInteger();
    if (!expect(integral, "an integer"))
      return min;
    int64_t result = *value->getAsInteger();
    return check(result >= min && result <= max,
                 "needs a value from {0} to {1}, but got {2}", min, max, result)
               ? result
               : min;
  }

  uint64_t bits() const {
    return expect(value && value->getAsUINT64(), "an unsigned integer")
               ? *value->getAsUINT64()
               : 0;
  }

private:
  bool expect(bool holds, llvm::StringRef what) const {
    if (!holds && !failed())
      check(false, "needs {0}, but {1}", what,
            value ? llvm::formatv("got {0}", *value).str().substr(0, 60)
                  : "is missing");
    return holds;
  }

  const llvm::json::Value *value;
  std::string path;
  std::string *fault;
};

} // namespace cake::plan::detail

#endif // CAKE_LIB_PLAN_READER_H
