//===- Expr.cpp - Host expressions ----------------------------------------===//

#include "Detail.h"
#include "llvm/Support/MathExtras.h"

using namespace cake::plan;
using detail::fail;
using Kind = Expr::Kind;

llvm::ArrayRef<detail::Operator> detail::getOperators() {
  static constexpr Operator kOperators[] = {
      {Kind::Multiprocessors, "multiprocessors", 0},
      {Kind::ResidentCtas, "resident_ctas", 0},
      {Kind::Add, "add", 2},
      {Kind::Sub, "sub", 2},
      {Kind::Mul, "mul", 2},
      {Kind::Div, "div", 2},
      {Kind::Rem, "rem", 2},
      {Kind::FloorDiv, "floordiv", 2},
      {Kind::CeilDiv, "ceildiv", 2},
      {Kind::Min, "min", 2},
      {Kind::Max, "max", 2},
      {Kind::And, "and", 2},
      {Kind::Or, "or", 2},
      {Kind::Xor, "xor", 2},
      {Kind::ShiftLeft, "shl", 2},
      {Kind::ShiftRight, "shr", 2},
      {Kind::Equal, "eq", 2},
      {Kind::NotEqual, "ne", 2},
      {Kind::Less, "lt", 2},
      {Kind::LessEqual, "le", 2},
      {Kind::Select, "select", 3}};
  return kOperators;
}

static llvm::Expected<int64_t> divide(Kind kind, int64_t a, int64_t b) {
  if (b == 0)
    return fail("divides {0} by zero", a);
  if (a == INT64_MIN && b == -1)
    return fail("{0} / -1 overflows 64 bits", a);
  if (kind == Kind::FloorDiv)
    return llvm::divideFloorSigned(a, b);
  if (kind == Kind::CeilDiv)
    return llvm::divideCeilSigned(a, b);
  return kind == Kind::Div ? a / b : a % b;
}

static llvm::Expected<int64_t> apply(Kind kind, int64_t a, int64_t b) {
  int64_t result = 0;
  switch (kind) {
  case Kind::Add:
    if (llvm::AddOverflow(a, b, result))
      return fail("{0} + {1} overflows 64 bits", a, b);
    return result;
  case Kind::Sub:
    if (llvm::SubOverflow(a, b, result))
      return fail("{0} - {1} overflows 64 bits", a, b);
    return result;
  case Kind::Mul:
    if (llvm::MulOverflow(a, b, result))
      return fail("{0} * {1} overflows 64 bits", a, b);
    return result;
  case Kind::ShiftLeft:
  case Kind::ShiftRight:
    if (b < 0 || b > 62)
      return fail("needs a shift of 0 to 62 bits, but got {0}", b);
    return kind == Kind::ShiftRight ? a >> b
                                    : apply(Kind::Mul, a, int64_t{1} << b);
  case Kind::Min:
    return std::min(a, b);
  case Kind::Max:
    return std::max(a, b);
  case Kind::And:
    return a & b;
  case Kind::Or:
    return a | b;
  case Kind::Xor:
    return a ^ b;
  case Kind::Equal:
    return a == b;
  case Kind::NotEqual:
    return a != b;
  case Kind::Less:
    return a < b;
  case Kind::LessEqual:
    return a <= b;
  default:
    return divide(kind, a, b);
  }
}

llvm::Expected<int64_t> cake::plan::evaluate(const Expr &expr,
                                             llvm::ArrayRef<int64_t> sizes,
                                             const Device &device,
                                             const Kernel *kernel) {
  switch (expr.kind) {
  case Kind::Constant:
    return expr.value;
  case Kind::Size:
    if (static_cast<uint64_t>(expr.value) >= sizes.size())
      return fail("needs size {0}, but got {1} sizes", expr.value,
                  sizes.size());
    return sizes[expr.value];
  case Kind::Multiprocessors:
    return device.multiprocessors;
  case Kind::ResidentCtas:
    if (!kernel || !device.residentCtas)
      return fail("the number of resident CTAs is not known here");
    return device.residentCtas(*kernel);
  default:
    break;
  }
  llvm::Expected<int64_t> a = evaluate(expr.operands[0], sizes, device, kernel);
  if (!a)
    return a;
  if (expr.kind == Kind::Select)
    return evaluate(expr.operands[*a != 0 ? 1 : 2], sizes, device, kernel);
  llvm::Expected<int64_t> b = evaluate(expr.operands[1], sizes, device, kernel);
  if (!b)
    return b;
  return apply(expr.kind, *a, *b);
}
