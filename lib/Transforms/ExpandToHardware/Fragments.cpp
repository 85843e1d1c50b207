//===- Fragments.cpp - Computing on fragments, register by register -------===//

#include "Expander.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace cake;

static FragmentType getFragmentType(Value fragment) {
  return cast<FragmentType>(fragment.getType());
}

bool Expander::isPacked(FragmentType type) {
  return FragmentLayout(type).isMmaOperand() ||
         (type.isTile() && type.getElementType().getIntOrFloatBitWidth() == 16);
}

Expander::Values Expander::getElements(Value fragment) {
  FragmentType type = getFragmentType(fragment);
  if (!isPacked(type))
    return getAll(fragment);
  if (auto known = unpacked.find(fragment); known != unpacked.end())
    return known->second;
  return b.fromRegisters(getAll(fragment), type.getElementType(),
                         FragmentLayout(type).getRegisters());
}

void Expander::setElements(Value fragment, ValueRange elements) {
  if (!isPacked(getFragmentType(fragment)))
    return set(fragment, elements);
  unpacked[fragment] = elements;
  set(fragment, b.toRegisters(elements));
}

Value Expander::getWarpRow(FragmentType type) {
  return b.mul(b.rem(ctaWarp, FragmentLayout(type).getWarps()),
               FragmentLayout(type).getWarpRows());
}

std::pair<Value, Value> Expander::getThreadOrigin(FragmentType type) {
  if (FragmentLayout(type).hasWholeRows())
    return {b.bitOr(getWarpRow(type), lane), b.i32(0)};
  return {b.bitOr(getWarpRow(type), b.div(lane, FragmentLayout::kRowLanes)),
          b.mul(b.rem(lane, FragmentLayout::kRowLanes), FragmentLayout::kRun)};
}

Expander::Values Expander::inlineBody(Block &body, ValueRange arguments) {
  setAll(body.getArguments(), arguments);
  expandBlock(body);
  return getAll(body.back().getOperands());
}

/// Whether PTX has a form of `op` for two elements in one register.
static bool hasPackedForm(Operation &op) {
  return isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::NegFOp,
             arith::MinNumFOp, arith::MaxNumFOp, arith::MinimumFOp,
             arith::MaximumFOp, math::AbsFOp, math::FmaOp, math::Exp2Op,
             math::TanhOp>(op) &&
         isa<Float16Type, BFloat16Type>(op.getResult(0).getType());
}

std::array<Expander::Values, 2>
Expander::inlinePair(Block &body, const std::array<Values, 2> &arguments) {
  std::array<DenseMap<Value, Value>, 2> own;
  auto read = [&](unsigned side, Value authored) {
    Value derived = own[side].lookup(authored);
    return derived ? derived : get(authored);
  };
  for (unsigned side : {0, 1})
    for (auto [name, value] : llvm::zip(body.getArguments(), arguments[side]))
      own[side][name] = value;
  for (Operation &op : body.without_terminator()) {
    if (hasPackedForm(op)) {
      Values pairs;
      for (Value operand : op.getOperands())
        pairs.push_back(b.fromElements({read(0, operand), read(1, operand)}));
      OperationState state(op.getLoc(), op.getName(), pairs,
                           pairs.front().getType(), op.getAttrs());
      Values halves = b.toElements(b.create(state)->getResult(0));
      for (unsigned side : {0, 1})
        own[side][op.getResult(0)] = halves[side];
      continue;
    }
    for (unsigned side : {0, 1}) {
      for (Value operand : op.getOperands())
        set(operand, read(side, operand));
      expandOp(&op);
      for (Value value : op.getResults())
        own[side][value] = get(value);
    }
  }
  std::array<Values, 2> yielded;
  for (unsigned side : {0, 1})
    for (Value value : body.back().getOperands())
      yielded[side].push_back(read(side, value));
  return yielded;
}

void Expander::expand(SplatOp op) {
  setElements(op, Values(FragmentLayout(op.getType()).getRegisters(),
                         get(op.getValue())));
}

void Expander::expand(CoordinatesOp op) {
  FragmentLayout layout(op.getType());
  std::pair<Value, Value> first = getThreadOrigin(op.getType());
  Values elements;
  layout.forEach([&](unsigned row, unsigned column) {
    elements.push_back(
        op.getType().getColumns() == 1
            ? b.add(first.first, layout.getRowOffset(row))
            : b.add(first.second, layout.getColumnOffset(column)));
  });
  setElements(op, elements);
}

void Expander::expand(MapOp op) {
  SmallVector<Values> inputs, outputs(op.getNumResults());
  for (Value input : op.getInputs())
    inputs.push_back(getElements(input));
  SmallVector<Values> arguments;
  FragmentLayout(getFragmentType(op.getResult(0)))
      .forEach([&](unsigned row, unsigned column) {
        Values &own = arguments.emplace_back();
        for (auto [input, elements] : llvm::zip(op.getInputs(), inputs))
          own.push_back(elements[FragmentLayout(getFragmentType(input))
                                     .getRegister(row, column)]);
      });
  auto keep = [&](const Values &yielded) {
    for (auto [output, element] : llvm::zip(outputs, yielded))
      output.push_back(element);
  };
  Block &body = *op.getBody();
  size_t next = 0;
  if (llvm::any_of(body, hasPackedForm))
    for (; next + 1 < arguments.size(); next += 2)
      for (const Values &yielded :
           inlinePair(body, {arguments[next], arguments[next + 1]}))
        keep(yielded);
  for (; next < arguments.size(); ++next)
    keep(inlineBody(body, arguments[next]));
  for (auto [fragment, elements] : llvm::zip(op.getResults(), outputs))
    setElements(fragment, elements);
}

/// Joins `leaf(first)` to `leaf(first + count - 1)` as a balanced tree.
static Emitter::Values
joinTree(unsigned first, unsigned count,
         function_ref<Emitter::Values(unsigned)> leaf,
         function_ref<Emitter::Values(Emitter::Values, ValueRange)> combine) {
  if (count == 1)
    return leaf(first);
  unsigned half = count / 2;
  Emitter::Values left = joinTree(first, half, leaf, combine);
  return combine(left, joinTree(first + half, count - half, leaf, combine));
}

void Expander::expand(ReduceOp op) {
  SmallVector<Values> inputs, outputs(op.getNumResults());
  for (Value input : op.getInputs())
    inputs.push_back(getElements(input));
  FragmentLayout layout(getFragmentType(op.getInputs().front()));
  bool acrossRow = op.getAxis() == 1;
  unsigned lines = acrossRow ? layout.getRowSlots() : layout.getColumnSlots();
  auto combine = [&](Values left, ValueRange right) {
    llvm::append_range(left, right);
    return inlineBody(*op.getBody(), left);
  };

  for (unsigned line = 0; line < lines; ++line) {
    auto leaf = [&](unsigned slot) {
      unsigned index = acrossRow ? layout.getRegister(line, slot)
                                 : layout.getRegister(slot, line);
      return llvm::map_to_vector(
          inputs, [&](const Values &elements) { return elements[index]; });
    };
    Values total = joinTree(0, layout.getRegisters() / lines, leaf, combine);
    // Neighbouring lanes share a row, and the others a column.
    unsigned distance = acrossRow ? 1 : layout.getRowLanes();
    unsigned end = acrossRow ? layout.getRowLanes() : kWarpSize;
    for (; !op.getPartial() && distance < end; distance *= 2) {
      Values other;
      for (Value value : total)
        other.append(shuffle(ShuffleKind::Xor, value, b.i32(distance)));
      total = combine(total, other);
    }
    for (auto [output, element] : llvm::zip(outputs, total))
      output.push_back(element);
  }
  for (auto [fragment, elements] : llvm::zip(op.getResults(), outputs))
    setElements(fragment, elements);
}

void Expander::expand(SliceOp op) {
  FragmentLayout source(op.getSource().getType());
  unsigned firstRow =
      op.getOffsets()[0] / source.getBlockRows() * source.getBlockSlots();
  unsigned firstColumn = op.getOffsets()[1] / source.getRowLanes();
  unsigned packing = isPacked(op.getType()) ? 2 : 1;
  Values all = getAll(op.getSource()), part;
  FragmentLayout(op.getType()).forEach([&](unsigned row, unsigned column) {
    if (column % packing == 0)
      part.push_back(
          all[source.getRegister(firstRow + row, firstColumn + column) /
              packing]);
  });
  set(op, part);
}

Expander::Values Expander::pin(ValueRange scalars, bool strict) {
  Type type = scalars.front().getType();
  Values registers = type.isF32() ? Values(scalars) : b.toRegisters(scalars);
  registers = b.toElements(emit<hw::PinOp>(b.fromElements(registers), strict));
  return type.isF32() ? registers
                      : b.fromRegisters(registers, type, scalars.size());
}

void Expander::expand(PinOp op) {
  set(op, pin(getAll(op.getSource()), /*strict=*/true));
}

void Expander::expand(UnpackOp op) {
  set(op, b.fromElements(getElements(op.getSource())));
}

void Expander::expand(PackOp op) {
  setElements(op, b.toElements(get(op.getSource())));
}
