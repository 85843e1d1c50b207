//===- Detail.h - What the files of lib/Plan share ------------------------===//

#ifndef CAKE_LIB_PLAN_DETAIL_H
#define CAKE_LIB_PLAN_DETAIL_H

#include "cake/Plan/Resolve.h"
#include "llvm/Support/FormatVariadic.h"

namespace cake::plan::detail {

constexpr llvm::StringLiteral kFormatName = "cake-plan";
constexpr int64_t kFormatVersion = 1;

// Spellings, in the order of their enumerations.
constexpr llvm::StringLiteral kAccessNames[] = {"in", "out", "inout"};
constexpr llvm::StringLiteral kParameterNames[] = {"pointer", "scalar", "size",
                                                   "stride", "map"};

/// How an expression of one kind is written as a list.
struct Operator {
  Expr::Kind kind;
  llvm::StringLiteral name;
  unsigned arity;
};

llvm::ArrayRef<Operator> getOperators();

template <typename... Ts>
llvm::Error fail(const char *format, const Ts &...values) {
  return llvm::createStringError(llvm::formatv(format, values...).str());
}

/// Puts `what` before the message of `error`.
inline llvm::Error within(const llvm::Twine &what, llvm::Error error) {
  return llvm::createStringError(what + ": " +
                                 llvm::toString(std::move(error)));
}

/// Such as "[128, 64]".
std::string describe(llvm::ArrayRef<int64_t> extents);
/// Such as ", with M=128, N=64"; empty if there are no sizes.
std::string describe(const Signature &signature, llvm::ArrayRef<int64_t> sizes);

llvm::Error checkRequirements(llvm::ArrayRef<Requirement> requirements,
                              const Signature &signature,
                              llvm::ArrayRef<int64_t> sizes,
                              const Device &device);

inline bool isEmpty(const Value &tensor) {
  return llvm::is_contained(tensor.shape, 0);
}

/// The bytes from a tensor's first element to the end of its last, or nothing
/// if that overflows.
std::optional<int64_t> getSpanBytes(const Value &tensor);

/// A dense value of `argument`'s type, without data.
llvm::Expected<Value> denseValue(const Argument &argument,
                                 llvm::ArrayRef<int64_t> sizes,
                                 const Device &device);

} // namespace cake::plan::detail

#endif // CAKE_LIB_PLAN_DETAIL_H
