//===- Bind.cpp - Arguments against a signature ---------------------------===//

#include "Detail.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace cake;
using namespace cake::plan;
using namespace cake::plan::detail;

std::string detail::describe(llvm::ArrayRef<int64_t> extents) {
  std::string text = "[";
  llvm::ListSeparator comma;
  for (int64_t extent : extents)
    text += llvm::StringRef(comma).str() + std::to_string(extent);
  return text + "]";
}

std::string detail::describe(const Signature &signature,
                             llvm::ArrayRef<int64_t> sizes) {
  std::string text;
  for (auto [size, value] : llvm::zip(signature.sizes, sizes))
    text += (text.empty() ? ", with " : ", ") + size.name + "=" +
            std::to_string(value);
  return text;
}

/// The shape as it was declared, such as "[M, 64]".
static std::string describeShape(const Signature &signature,
                                 const Argument &argument) {
  std::string text = "[";
  llvm::ListSeparator comma;
  for (const Expr &extent : argument.shape)
    text +=
        llvm::StringRef(comma).str() + (extent.kind == Expr::Kind::Size
                                            ? signature.sizes[extent.value].name
                                            : std::to_string(extent.value));
  return text + "]";
}

std::optional<int64_t> detail::getSpanBytes(const Value &tensor) {
  if (isEmpty(tensor))
    return 0;
  int64_t span = 1, step = 0;
  for (auto [extent, stride] : llvm::zip(tensor.shape, tensor.strides))
    if (llvm::MulOverflow(extent - 1, stride, step) ||
        llvm::AddOverflow(span, step, span))
      return std::nullopt;
  // Far beyond any address space, and far from overflowing in later sums.
  constexpr int64_t kMaxElements = int64_t{1} << 56;
  if (span > kMaxElements)
    return std::nullopt;
  return span * getByteWidth(tensor.dtype);
}

llvm::Expected<Value> detail::denseValue(const Argument &argument,
                                         llvm::ArrayRef<int64_t> sizes,
                                         const Device &device) {
  Value value;
  value.dtype = argument.dtype;
  value.isTensor = argument.isTensor;
  for (const Expr &expr : argument.shape) {
    llvm::Expected<int64_t> extent = evaluate(expr, sizes, device);
    if (!extent)
      return within("the shape of `" + argument.name + "`", extent.takeError());
    if (*extent < 0)
      return fail("`{0}` needs extents that are not negative, but got {1}",
                  argument.name, *extent);
    value.shape.push_back(*extent);
  }
  value.strides.resize(value.shape.size());
  int64_t stride = 1;
  bool overflows = false;
  for (size_t d = value.shape.size(); d-- > 0 && !overflows;) {
    value.strides[d] = stride;
    overflows =
        llvm::MulOverflow(stride, std::max<int64_t>(value.shape[d], 1), stride);
  }
  if (overflows || !getSpanBytes(value))
    return fail("`{0}` is too large to address: its shape is {1}",
                argument.name, describe(value.shape));
  return value;
}

static llvm::Error checkDomain(const Size &size, int64_t value,
                               const Argument &source) {
  if (value < size.min || value > size.max)
    return fail("`{0}` needs {1} from {2} to {3}, but got {4}", source.name,
                size.name, size.min, size.max, value);
  if (size.multipleOf != 1 && value % size.multipleOf != 0)
    return fail("`{0}` needs {1} to be a multiple of {2}, but got {3}",
                source.name, size.name, size.multipleOf, value);
  return llvm::Error::success();
}

/// Whether two indices of `tensor` may name one element.
static bool mayRepeat(const Value &tensor) {
  llvm::SmallVector<std::pair<int64_t, int64_t>, 8> dimensions;
  for (auto [extent, stride] : llvm::zip(tensor.shape, tensor.strides))
    if (extent > 1)
      dimensions.emplace_back(stride, extent);
  llvm::sort(dimensions);
  int64_t span = 1;
  for (auto [stride, extent] : dimensions) {
    if (stride < span)
      return true;
    span += (extent - 1) * stride;
  }
  return false;
}

/// The stride of a dimension of one element is never used, so any will do.
static llvm::Error checkLayout(const Argument &argument, const Value &tensor) {
  if (isEmpty(tensor))
    return llvm::Error::success();
  const std::string &name = argument.name;
  if (!getSpanBytes(tensor))
    return fail("`{0}` is too large to address: its shape is {1} and its "
                "strides are {2}",
                name, describe(tensor.shape), describe(tensor.strides));
  int64_t width = getByteWidth(tensor.dtype);
  uint64_t dense = 1;
  for (size_t d = tensor.shape.size(); d-- > 0; dense *= tensor.shape[d]) {
    int64_t stride = tensor.strides[d];
    if (tensor.shape[d] == 1)
      continue;
    if (!argument.strided) {
      if (static_cast<uint64_t>(stride) != dense)
        return fail("`{0}` needs to be contiguous, but has shape {1} and "
                    "strides {2}",
                    name, describe(tensor.shape), describe(tensor.strides));
    } else if (d + 1 == tensor.shape.size()) {
      if (stride != 1)
        return fail("`{0}` needs a last stride of 1, but has strides {1}", name,
                    describe(tensor.strides));
    } else if (stride < 0) {
      return fail("`{0}` needs strides that are not negative, but has {1}",
                  name, describe(tensor.strides));
    } else if (stride % (argument.alignment / width) != 0) {
      return fail("`{0}` needs strides that are multiples of {1} bytes, but "
                  "that of dimension {2} is {3} bytes",
                  name, argument.alignment, d,
                  static_cast<uint64_t>(stride) * width);
    }
  }
  if (argument.strided && argument.access != Access::In && mayRepeat(tensor))
    return fail("the output `{0}` overlaps itself: it has shape {1} and "
                "strides {2}",
                name, describe(tensor.shape), describe(tensor.strides));
  auto address = reinterpret_cast<uintptr_t>(tensor.data);
  if (uintptr_t offset = address & (argument.alignment - 1))
    return fail("`{0}` needs an address that is a multiple of {1} bytes, but "
                "starts {2} bytes past one",
                name, argument.alignment, offset);
  return llvm::Error::success();
}

/// Whether two tensors with checked layouts may share a byte. Blocks of rows
/// and blocks of columns of one array are told apart.
static bool mayOverlap(const Value &a, const Value &b) {
  auto startA = reinterpret_cast<uintptr_t>(a.data);
  auto startB = reinterpret_cast<uintptr_t>(b.data);
  if (startA > startB)
    return mayOverlap(b, a);
  uint64_t distance = startB - startA;
  if (!a.data || isEmpty(b) ||
      distance >= static_cast<uint64_t>(getSpanBytes(a).value_or(0)))
    return false;
  // Modulo one of the strides, each tensor covers a single interval.
  auto reach = [](const Value &tensor, uint64_t period) {
    uint64_t width = getByteWidth(tensor.dtype), bytes = width;
    for (auto [extent, stride] : llvm::zip(tensor.shape, tensor.strides))
      bytes += (extent - 1) * (stride * width % period);
    return bytes;
  };
  for (auto [extent, stride] : llvm::zip(a.shape, a.strides)) {
    if (extent == 1 || stride == 0)
      continue;
    uint64_t period = stride * getByteWidth(a.dtype);
    uint64_t offset = distance % period;
    if (reach(a, period) <= offset && offset + reach(b, period) <= period)
      return false;
  }
  return true;
}

static llvm::Error checkOverlap(llvm::ArrayRef<Argument> arguments,
                                llvm::ArrayRef<Value> values) {
  for (auto [i, output] : llvm::enumerate(arguments)) {
    if (!output.isTensor || output.access == Access::In)
      continue;
    for (auto [j, other] : llvm::enumerate(arguments))
      if (i != j && other.isTensor && mayOverlap(values[i], values[j]))
        return fail("the output `{0}` overlaps `{1}`", output.name, other.name);
  }
  return llvm::Error::success();
}

static llvm::Error checkType(const Signature &signature,
                             const Argument &argument, const Value &value) {
  if (value.isTensor != argument.isTensor)
    return fail("`{0}` needs a {1}, but got a {2}", argument.name,
                argument.isTensor ? "tensor" : "scalar",
                value.isTensor ? "tensor" : "scalar");
  if (value.dtype != argument.dtype)
    return fail("`{0}` needs dtype {1}, but got {2}", argument.name,
                getName(argument.dtype), getName(value.dtype));
  bool fits = value.shape.size() == argument.shape.size() &&
              value.strides.size() == value.shape.size();
  for (auto [extent, given] : llvm::zip(argument.shape, value.shape))
    fits &= extent.kind == Expr::Kind::Size || extent.value == given;
  if (!fits)
    return fail("`{0}` needs shape {1}, but got {2}", argument.name,
                describeShape(signature, argument), describe(value.shape));
  return llvm::Error::success();
}

llvm::Expected<llvm::SmallVector<int64_t>>
plan::bindSizes(const Signature &signature, llvm::ArrayRef<Value> values,
                const Device &device) {
  if (values.size() != signature.arguments.size())
    return fail(
        "needs {0} arguments ({1}), but got {2}", signature.arguments.size(),
        llvm::join(llvm::map_range(signature.arguments,
                                   [](const Argument &argument) {
                                     return llvm::StringRef(argument.name);
                                   }),
                   ", "),
        values.size());
  llvm::SmallVector<int64_t> sizes(signature.sizes.size());
  llvm::SmallVector<const Argument *, 8> setBy(sizes.size());
  auto set = [&](size_t index, int64_t value,
                 const Argument &source) -> llvm::Error {
    const Size &size = signature.sizes[index];
    if (!setBy[index]) {
      setBy[index] = &source;
      sizes[index] = value;
      return checkDomain(size, value, source);
    }
    if (sizes[index] != value)
      return fail("`{0}` has {1}={2}, but `{3}` has {1}={4}", source.name,
                  size.name, value, setBy[index]->name, sizes[index]);
    return llvm::Error::success();
  };

  for (auto [argument, value] : llvm::zip(signature.arguments, values)) {
    if (llvm::Error error = checkType(signature, argument, value))
      return error;
    if (!argument.isTensor) {
      for (auto [index, size] : llvm::enumerate(signature.sizes))
        if (argument.dtype == DataType::I32 && size.name == argument.name)
          if (llvm::Error error =
                  set(index, static_cast<int32_t>(value.bits), argument))
            return error;
      continue;
    }
    for (auto [extent, given] : llvm::zip(argument.shape, value.shape))
      if (extent.kind == Expr::Kind::Size)
        if (llvm::Error error = set(extent.value, given, argument))
          return error;
    if (llvm::Error error = checkLayout(argument, value))
      return error;
  }
  if (llvm::Error error = checkOverlap(signature.arguments, values))
    return error;
  if (llvm::Error error =
          checkRequirements(signature.requirements, signature, sizes, device))
    return error;
  return sizes;
}

llvm::Error plan::detail::checkRequirements(
    llvm::ArrayRef<Requirement> requirements, const Signature &signature,
    llvm::ArrayRef<int64_t> sizes, const Device &device) {
  for (const Requirement &requirement : requirements) {
    llvm::Expected<int64_t> holds =
        evaluate(requirement.condition, sizes, device);
    if (!holds)
      return within("the requirement `" + requirement.message + "`",
                    holds.takeError());
    if (*holds == 0)
      return fail("a requirement does not hold: {0}{1}", requirement.message,
                  describe(signature, sizes));
  }
  return llvm::Error::success();
}

llvm::Expected<llvm::SmallVector<Value>>
plan::valuesForSizes(const Signature &signature, llvm::ArrayRef<int64_t> sizes,
                     const Device &device) {
  if (sizes.size() != signature.sizes.size())
    return fail("needs {0} sizes, but got {1}", signature.sizes.size(),
                sizes.size());
  llvm::SmallVector<Value> values;
  for (const Argument &argument : signature.arguments) {
    llvm::Expected<Value> value = denseValue(argument, sizes, device);
    if (!value)
      return value.takeError();
    if (!argument.isTensor && argument.dtype == DataType::I32)
      for (auto [size, given] : llvm::zip(signature.sizes, sizes)) {
        if (size.name != argument.name)
          continue;
        if (llvm::Error error = checkDomain(size, given, argument))
          return error;
        value->bits = given;
      }
    values.push_back(std::move(*value));
  }
  return values;
}
