//===- Sources.cpp - Where a value comes from -----------------------------===//

#include "cake/Dialect/Base/Sources.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;

/// The values that control flow copies straight into `value`.
static SmallVector<Value, 2> getIncoming(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    unsigned index = argument.getArgNumber();
    Operation *owner = argument.getOwner()->getParentOp();
    if (auto loop = dyn_cast_or_null<scf::ForOp>(owner); loop && index > 0)
      return {loop.getInitArgs()[index - 1],
              loop.getYieldedValues()[index - 1]};
    auto loop = dyn_cast_or_null<scf::WhileOp>(owner);
    if (!loop)
      return {};
    if (argument.getOwner() == loop.getAfterBody())
      return {loop.getConditionOp().getArgs()[index]};
    return {loop.getInits()[index], loop.getYieldOp().getOperand(index)};
  }
  unsigned index = cast<OpResult>(value).getResultNumber();
  if (auto loop = value.getDefiningOp<scf::ForOp>())
    return {loop.getRegionIterArg(index)};
  if (auto loop = value.getDefiningOp<scf::WhileOp>())
    return {loop.getAfterArguments()[index]};
  if (auto branch = value.getDefiningOp<scf::IfOp>())
    return {branch.thenYield().getOperand(index),
            branch.elseYield().getOperand(index)};
  if (auto select = value.getDefiningOp<arith::SelectOp>())
    return {select.getTrueValue(), select.getFalseValue()};
  return {};
}

SmallVector<Value> cake::getSources(Value value) {
  SmallVector<Value> sources;
  SetVector<Value> seen;
  seen.insert(value);
  for (unsigned i = 0; i < seen.size(); ++i) {
    SmallVector<Value, 2> incoming = getIncoming(seen[i]);
    if (incoming.empty())
      sources.push_back(seen[i]);
    seen.insert_range(incoming);
  }
  return sources;
}
