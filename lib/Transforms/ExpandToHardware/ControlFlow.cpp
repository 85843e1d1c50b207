//===- ControlFlow.cpp - Upstream ops, over expanded values ---------------===//

#include "Expander.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace cake;

SmallVector<Type> Expander::convert(TypeRange types) {
  SmallVector<Type> converted;
  for (Type type : types) {
    if (auto fragment = dyn_cast<FragmentType>(type)) {
      unsigned elements = FragmentLayout(fragment).getRegisters();
      if (isPacked(fragment))
        converted.append(elements * getByteWidth(fragment.getElementType()) /
                             sizeof(int32_t),
                         b.getI32Type());
      else
        converted.append(elements, fragment.getElementType());
    } else if (auto token = dyn_cast<TokenType>(type)) {
      converted.append(token.getRows() / kWgmmaRows,
                       b.getType<hw::InFlightType>(token.getColumns() / 2));
    } else if (isa<res::BufferType>(type)) {
      converted.append(2, b.getI32Type());
    } else if (isa<res::TmemType>(type)) {
      converted.push_back(b.getI32Type());
    } else {
      converted.push_back(type);
    }
  }
  return converted;
}

void Expander::setAll(ValueRange authored, ValueRange derived) {
  for (Value value : authored) {
    size_t count = convert(value.getType()).size();
    set(value, derived.take_front(count));
    derived = derived.drop_front(count);
  }
}

void Expander::expandRegion(Region &from, Region &to) {
  if (from.empty())
    return;
  OpBuilder::InsertionGuard guard(b);
  SmallVector<Type> types = convert(from.getArgumentTypes());
  Block *block = b.createBlock(&to, {}, types,
                               SmallVector<Location>(types.size(), b.getLoc()));
  setAll(from.getArguments(), block->getArguments());
  pinOperands(from.getArguments());
  expandBlock(from.front());
}

void Expander::expandUpstream(Operation *op) {
  if (auto known = dyn_cast<arith::ConstantOp>(op))
    return set(known, b.constant(known.getValue()));
  OperationState state(op->getLoc(), op->getName(), getAll(op->getOperands()),
                       convert(op->getResultTypes()), op->getAttrs());
  for (unsigned i = 0; i < op->getNumRegions(); ++i)
    state.addRegion();
  Operation *copy = b.create(state);
  for (auto [from, to] : llvm::zip(op->getRegions(), copy->getRegions()))
    expandRegion(from, to);

  // Folding floats would round them otherwise than the hardware does.
  auto isInteger = [](Type type) { return type.isInteger(); };
  SmallVector<Value> folded;
  if (isa<arith::ArithDialect>(op->getDialect()) &&
      llvm::all_of(op->getOperandTypes(), isInteger) &&
      llvm::all_of(op->getResultTypes(), isInteger) &&
      succeeded(b.tryFold(copy, folded)) && !folded.empty()) {
    copy->erase();
    return setAll(op->getResults(), folded);
  }
  setAll(op->getResults(), copy->getResults());
}

void Expander::expand(arith::SelectOp op) {
  Value condition = get(op.getCondition());
  Values taken = getAll(op.getTrueValue()), other = getAll(op.getFalseValue());
  if (isa<TokenType>(op.getType())) {
    (report(op.getLoc(), Rule::AccumulatorInFlight)
     << "a select would copy registers that a wgmma may still write")
        .help("wait for the products first");
    good = false;
  }
  for (auto [value, alternative] : llvm::zip(taken, other))
    value = b.choose(condition, value, alternative);
  set(op, taken);
}
