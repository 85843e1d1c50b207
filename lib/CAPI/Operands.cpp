//===- Operands.cpp - From a launch's operands to a plan's values ---------===//

#include "Operands.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/Support/FormatVariadic.h"

using namespace cake;

namespace {
/// DLPack's codes for kinds of element.
enum TypeCode : uint8_t {
  Int = 0,
  Unsigned = 1,
  Float = 2,
  BrainFloat = 4,
  Complex = 5,
  Bool = 6,
  FloatE4M3 = 10,
  FloatE5M2 = 12,
};
} // namespace

template <typename... Ts>
static llvm::Error fail(const char *format, const Ts &...values) {
  return llvm::createStringError(llvm::formatv(format, values...).str());
}

static bool hasType(const CakeTensor &tensor, DataType type) {
  TypeCode code = type == DataType::BF16     ? BrainFloat
                  : type == DataType::F8E4M3 ? FloatE4M3
                  : type == DataType::F8E5M2 ? FloatE5M2
                  : isFloat(type)            ? Float
                                             : Int;
  return tensor.typeCode == code && tensor.typeLanes == 1 &&
         tensor.typeBits == 8 * getByteWidth(type);
}

static std::string describeType(const CakeTensor &tensor) {
  std::string bits = std::to_string(tensor.typeBits);
  if (tensor.typeLanes != 1)
    return "vectors of " + std::to_string(tensor.typeLanes);
  switch (tensor.typeCode) {
  case Int:
    return "i" + bits;
  case Unsigned:
    return "u" + bits;
  case Float:
    return "f" + bits;
  case BrainFloat:
    return "bf" + bits;
  case Complex:
    return "complex" + bits;
  case Bool:
    return "bool";
  case FloatE4M3:
    return "f8e4m3";
  case FloatE5M2:
    return "f8e5m2";
  default:
    return "DLPack's type " + std::to_string(tensor.typeCode);
  }
}

static bool isTensor(const CakeOperand &operand) {
  return operand.kind == CakeOperandTensor ||
         operand.kind == CakeOperandReadOnlyTensor;
}

static const llvm::fltSemantics &getSemantics(DataType type) {
  switch (type) {
  case DataType::F8E4M3:
    return llvm::APFloat::Float8E4M3FN();
  case DataType::F8E5M2:
    return llvm::APFloat::Float8E5M2();
  case DataType::F16:
    return llvm::APFloat::IEEEhalf();
  case DataType::BF16:
    return llvm::APFloat::BFloat();
  default:
    return llvm::APFloat::IEEEsingle();
  }
}

static llvm::Error readScalar(const plan::Argument &argument,
                              const CakeOperand &operand, uint64_t &bits) {
  bool isReal = operand.kind == CakeOperandReal;
  double real = isReal ? operand.real : static_cast<double>(operand.integer);
  if (isFloat(argument.dtype)) {
    llvm::APFloat number(real);
    bool inexact = false;
    if ((number.convert(getSemantics(argument.dtype),
                        llvm::APFloat::rmNearestTiesToEven, &inexact) &
         llvm::APFloat::opOverflow) != 0)
      return fail("`{0}` needs a number that fits in {1}, but got {2:e2}",
                  argument.name, getName(argument.dtype), real);
    bits = number.bitcastToAPInt().getZExtValue();
    return llvm::Error::success();
  }
  if (isReal)
    return fail("`{0}` needs an integer, but got a float", argument.name);
  unsigned width = 8 * getByteWidth(argument.dtype);
  if (!llvm::isIntN(width, operand.integer))
    return fail("`{0}` needs an integer that fits in {1}, but got {2}",
                argument.name, getName(argument.dtype), operand.integer);
  bits = operand.integer & llvm::maxUIntN(width);
  return llvm::Error::success();
}

llvm::Error Operands::readTensor(llvm::StringRef name,
                                 const CakeOperand &operand, bool written,
                                 plan::Value &value) {
  const CakeTensor &tensor = operand.tensor;
  if (tensor.deviceType != CakeDeviceCuda &&
      tensor.deviceType != CakeDeviceCudaManaged)
    return fail("`{0}` needs to be on a CUDA device, but is on {1}", name,
                tensor.deviceType == CakeDeviceCpu
                    ? "the CPU"
                    : "DLPack's device type " +
                          std::to_string(tensor.deviceType));
  if (first.empty()) {
    first = name;
    device = tensor.device;
  } else if (device != tensor.device) {
    return fail("`{0}` is on GPU {1}, but `{2}` is on GPU {3}", name,
                tensor.device, first, device);
  }
  if (written && operand.kind == CakeOperandReadOnlyTensor)
    return fail("`{0}` needs to be writable, but is read-only", name);
  if (tensor.rank < 0 || (tensor.rank > 0 && !tensor.shape))
    return fail("`{0}` has no valid shape", name);
  value.shape.assign(tensor.shape, tensor.shape + tensor.rank);
  value.strides.resize(tensor.rank);
  uint64_t dense = 1;
  for (int d = tensor.rank; d-- > 0; dense *= tensor.shape[d])
    value.strides[d] =
        tensor.strides ? tensor.strides[d] : static_cast<int64_t>(dense);
  if (tensor.data)
    value.data = static_cast<char *>(tensor.data) + tensor.byteOffset;
  else if (!llvm::is_contained(value.shape, 0))
    return fail("`{0}` has elements, but no memory", name);
  return llvm::Error::success();
}

llvm::Error Operands::read(const plan::Signature &signature,
                           llvm::ArrayRef<CakeOperand> operands) {
  values.resize(operands.size());
  if (operands.size() != signature.arguments.size())
    return plan::bindSizes(signature, values, {}).takeError();
  for (auto [argument, operand, value] :
       llvm::zip(signature.arguments, operands, values)) {
    value.dtype = argument.dtype;
    value.isTensor = isTensor(operand);
    if (value.isTensor != argument.isTensor)
      continue;
    bool written = argument.access != plan::Access::In;
    if (llvm::Error error =
            value.isTensor ? readTensor(argument.name, operand, written, value)
                           : readScalar(argument, operand, value.bits))
      return error;
    if (value.isTensor && !hasType(operand.tensor, argument.dtype))
      return fail("`{0}` needs dtype {1}, but got {2}", argument.name,
                  getName(argument.dtype), describeType(operand.tensor));
  }
  return llvm::Error::success();
}

llvm::Error Operands::readWorkspace(const CakeOperand &operand) {
  if (!isTensor(operand))
    return fail("`workspace` needs a tensor, but got a scalar");
  plan::Value value;
  if (llvm::Error error =
          readTensor("workspace", operand, /*written=*/true, value))
    return error;
  uint64_t elements = 1;
  for (size_t d = value.shape.size(); d-- > 0; elements *= value.shape[d])
    if (value.shape[d] > 1 && elements != 0 &&
        static_cast<uint64_t>(value.strides[d]) != elements)
      return fail("`workspace` needs to be contiguous");
  workspace = {value.data, elements * operand.tensor.typeBits *
                               operand.tensor.typeLanes / 8};
  return llvm::Error::success();
}
