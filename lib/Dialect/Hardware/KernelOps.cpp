//===- KernelOps.cpp - Derived kernels and their plans --------------------===//

#include "cake/Dialect/Base/Diagnostics.h"
#include "cake/Dialect/Base/Operands.h"
#include "cake/Dialect/Hardware/Hardware.h"
#include "cake/Target/Target.h"

using namespace mlir;
using namespace cake;
using namespace cake::hw;

plan::Kernel KernelOp::parsePlan() {
  return llvm::cantFail(plan::parseKernel(getPlan()));
}

static bool fits(const plan::Kernel &kernel, const plan::Parameter &parameter,
                 Type type) {
  switch (parameter.kind) {
  case plan::Parameter::Kind::Pointer:
    return isa<PointerType>(type);
  case plan::Parameter::Kind::Scalar:
    return getDataType(type) ==
           kernel.signature.arguments[parameter.index].dtype;
  case plan::Parameter::Kind::Size:
    return type.isSignlessInteger(32);
  case plan::Parameter::Kind::Stride:
    return type.isSignlessInteger(64);
  case plan::Parameter::Kind::TensorMap:
    return isa<TensorMapType>(type);
  }
  llvm_unreachable("unknown parameter kind");
}

static WalkResult verifyOperandGroups(TmaLoadOp copy) {
  constexpr unsigned kAddress = 0, kBuffer = 1, kMap = 2, kBarrier = 4;
  return verifySingleOperands(copy,
                              std::array{kAddress, kBuffer, kMap, kBarrier});
}

static LogicalResult verifyTables(KernelOp op, const plan::Kernel &kernel) {
  unsigned warps = kernel.threads / kWarpSize;
  for (auto role : op.getRoles().getAsRange<RoleAttr>()) {
    uint64_t count = uint64_t{role.getWarps()} * role.getInstances();
    if (count == 0 || count + role.getFirst() > warps)
      return op.emitOpError()
             << "needs the role " << role.getName() << " to have some of its "
             << warps << " warps, and no others";
  }
  for (auto array : op.getNamed().getAsRange<NamedAttr>())
    if (uint64_t{array.getFirst()} + array.getCount() > kNamedBarriers)
      return op.emitOpError() << "needs the ids of " << array.getName()
                              << " to be below " << kNamedBarriers;
  return success();
}

LogicalResult KernelOp::verify() {
  if (getSymName().empty())
    return emitOpError() << "needs a name";
  llvm::Expected<plan::Kernel> kernel = plan::parseKernel(getPlan());
  if (!kernel)
    return emitOpError() << llvm::toString(kernel.takeError());
  if (!findTarget(kernel->target))
    return emitOpError() << "has the unknown target " << kernel->target;
  if (getBody()->getNumArguments() != kernel->parameters.size())
    return emitOpError() << "needs one argument for each of its plan's "
                         << kernel->parameters.size() << " parameters";
  for (BlockArgument argument : getBody()->getArguments())
    if (!fits(*kernel, kernel->parameters[argument.getArgNumber()],
              argument.getType()))
      return emitOpError() << "disagrees with its plan on parameter "
                           << argument.getArgNumber();
  return failure(failed(verifyTables(*this, *kernel)) ||
                 walk(verifyOperandGroups).wasInterrupted());
}

LogicalResult ProgramOp::verify() {
  if (getSymName().empty())
    return emitOpError() << "needs a name";
  llvm::Expected<plan::Program> program = plan::parseProgram(getPlan());
  if (!program)
    return emitOpError() << llvm::toString(program.takeError());
  return success();
}

LogicalResult ExpectOp::verify() {
  if (!findRule(getRule()))
    return emitOpError() << "names the unknown rule " << getRule();
  return success();
}

FailureOr<plan::Plan> hw::getPlan(ModuleOp module) {
  auto programs = llvm::to_vector(module.getOps<ProgramOp>());
  auto kernels = llvm::to_vector(module.getOps<KernelOp>());
  if (programs.empty() && kernels.size() == 1)
    return plan::planForKernel(kernels.front().parsePlan());
  if (programs.size() != 1)
    return report(module.getLoc(), Rule::InvalidIr)
           << "needs one program or else one kernel, but the module has "
           << programs.size() << " programs and " << kernels.size()
           << " kernels";
  plan::Plan result;
  result.program =
      llvm::cantFail(plan::parseProgram(programs.front().getPlan()));
  for (KernelOp kernel : kernels)
    result.kernels.push_back(kernel.parsePlan());
  return result;
}
