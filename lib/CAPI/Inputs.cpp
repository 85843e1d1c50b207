//===- Inputs.cpp - Reading options, modules and host values --------------===//

#include "Inputs.h"

#include "cake/Dialect/Base/Diagnostics.h"
#include "cake/Dialect/Cake/Cake.h"
#include "cake/Dialect/Hardware/Hardware.h"

using namespace mlir;
using namespace cake;

LogicalResult cake::checkContents(ModuleOp module) {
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

llvm::Expected<plan::Value> cake::toValue(const CakeHostValue &host,
                                          const plan::Argument &argument) {
  return host.kind == CakeHostTensor ? toTensor(host, argument)
                                     : toScalar(host, argument);
}
