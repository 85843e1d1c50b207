//===- HostOps.cpp - Sizes, grids, workspaces and launches ----------------===//

#include "Verifiers.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace cake;

LogicalResult SizeOp::verify() {
  if (llvm::alignTo(getMin(), getMultipleOf()) > getMax())
    return report(getLoc(), Rule::InvalidIr)
           << "the size `" << getName() << "` has no multiple of "
           << getMultipleOf() << " from " << getMin() << " to " << getMax();
  return success();
}

LogicalResult GridOp::verify() {
  if (getSizes().empty() || getSizes().size() > 3)
    return report(getLoc(), Rule::LaunchLimit)
           << "a grid has 1 to 3 dimensions, but got " << getSizes().size();
  return success();
}

LogicalResult PreconditionOp::verify() {
  if (failed(verifyLeadingOperands(*this, 1)))
    return failure();
  GlobalTensorType type = getTensor().getType();
  if (!isa<BlockArgument>(getTensor()) ||
      !isa<IntegerType>(type.getElementType()) ||
      type.getAccess() == plan::Access::Out)
    return report(getLoc(), Rule::TypeMismatch)
           << "a precondition needs an integer input, but got " << type;
  return success();
}

LogicalResult ConstantInputOp::verify() {
  GlobalTensorType type = getTensor().getType();
  if (!isa<BlockArgument>(getTensor()) || type.getAccess() != plan::Access::In)
    return report(getLoc(), Rule::TypeMismatch)
           << "only an input can be constant, but got " << type;
  return success();
}

LogicalResult WorkspaceOp::verify() {
  size_t open = llvm::count_if(getType().getShape(), llvm::IsaPred<UnitAttr>);
  if (open != getSizes().size())
    return report(getLoc(), Rule::TypeMismatch)
           << "needs " << open << " sizes, but got " << getSizes().size();
  if (getType().getStrided() || getType().getAccess() != plan::Access::InOut)
    return report(getLoc(), Rule::TypeMismatch)
           << "a workspace is dense and `inout`, but got " << getType();
  return success();
}

LogicalResult FillOp::verify() {
  if (getTensor().getType().getStrided() ||
      !matchPattern(getValue(), m_Constant()))
    return report(getLoc(), Rule::InstructionForm)
           << "a fill needs a dense tensor and a constant";
  return failure(
      failed(verifyElement(getLoc(), getValue().getType(), getTensor())) ||
      failed(verifyWritable(getLoc(), getTensor())));
}

/// Whether a tensor of type `given` can ever be passed for one of `wanted`.
static bool mayFit(GlobalTensorType given, GlobalTensorType wanted) {
  if (given.getElementType() != wanted.getElementType() ||
      given.getRank() != wanted.getRank())
    return false;
  return llvm::all_of_zip(
      given.getShape(), wanted.getShape(), [](Attribute a, Attribute b) {
        return a == b || !isa<IntegerAttr>(a) || !isa<IntegerAttr>(b);
      });
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto kernel =
      symbols.lookupNearestSymbolFrom<KernelOp>(*this, getKernelAttr());
  if (!kernel)
    return report(getLoc(), Rule::InvalidIr)
           << "there is no kernel `" << getKernel() << "`";
  if (kernel.getNames().size() != getArguments().size())
    return report(getLoc(), Rule::TypeMismatch)
           << "`" << getKernel() << "` takes " << kernel.getNames().size()
           << " arguments, but got " << getArguments().size();
  for (auto [value, wanted, name] :
       llvm::zip(getArguments(), kernel.getBody()->getArgumentTypes(),
                 kernel.getNames().getAsValueRange<StringAttr>())) {
    auto given = dyn_cast<GlobalTensorType>(value.getType());
    auto tensor = dyn_cast<GlobalTensorType>(wanted);
    if (given && tensor ? !mayFit(given, tensor) : value.getType() != wanted)
      return (report(getLoc(), Rule::TypeMismatch)
              << "`" << name << "` needs " << wanted << ", but got "
              << value.getType())
          .note(kernel.getLoc(), "the kernel is declared here");
    if (tensor && tensor.getAccess() != plan::Access::In &&
        failed(verifyWritable(getLoc(), value)))
      return failure();
  }
  return success();
}
