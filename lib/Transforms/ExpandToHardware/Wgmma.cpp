//===- Wgmma.cpp - Matrix descriptors and groups of wgmma -----------------===//
//
// A descriptor holds, in units of 16 bytes, its start address in bits 0-13,
// the distance between panels in bits 16-29 and the distance between atoms in
// bits 32-45. Bits 62-63 name the swizzle.
//
//===----------------------------------------------------------------------===//

#include "Expander.h"

using namespace mlir;
using namespace cake;

static constexpr unsigned kUnit = 16;
/// Of operand A, for one instruction.
static constexpr unsigned kOperandRegisters = 4;

/// The low half of the descriptor of a view's first element.
Value Expander::getDescriptorStart(Value authored, bool kMajor) {
  View view = getView(authored);
  unsigned span = view.type.getSwizzle();
  Value row = b.rem(b.div(view.address, span), kSwizzleRows);
  Value byte = b.rem(view.address, kUnit);
  expect(
      b.equal(b.bitOr(row, byte), int64_t(0)), Rule::Misaligned,
      "a matrix operand must start on the first row of a swizzle atom and on "
      "a multiple of 16 bytes, but starts {0} rows and {1} bytes past that",
      {row, byte}, "");
  // One instruction's depth never leaves its panel, so K-major needs no step.
  int64_t panelStep = kMajor ? 1 : view.type.getPanelStride() / kUnit;
  return b.add(b.div(view.address, kUnit), panelStep << 16);
}

Value Expander::getDescriptor(Value start, res::BufferType type, int64_t row,
                              int64_t column) {
  uint64_t span = type.getSwizzle();
  uint64_t mode = span == 128 ? 1 : span == 64 ? 2 : 3;
  uint64_t high = mode << 62 | (span * kSwizzleRows / kUnit) << 32;
  Value low = b.add(start, type.getByteOffset({row, column}) / kUnit);
  return b.bitOr(b.zeroExtend(low, b.getI64Type()), int64_t(high));
}

void Expander::pinOperands(ValueRange authored) {
  for (Value value : authored) {
    bool isOperand = llvm::any_of(value.getUsers(), [&](Operation *user) {
      auto product = dyn_cast<WgmmaOp>(user);
      return product &&
             (product.getA() == value || product.getMetadata() == value);
    });
    if (isOperand && isa<FragmentType>(value.getType()))
      set(value, pin(getAll(value)));
    else if (isOperand && isa<VectorType>(value.getType()))
      set(value, emit<hw::PinOp>(get(value), /*strict=*/false).getResult());
  }
}

void Expander::expand(WgmmaOp op) {
  int64_t blocks = op.getType().getRows() / kWgmmaRows;
  res::BufferType bType = op.getB().getType();
  auto aType = dyn_cast<res::BufferType>(op.getA().getType());
  int64_t depth = kWgmmaDepthBytes / bType.getElementBytes();
  int64_t bDepth = op.getMetadata() ? 2 * depth : depth;
  int64_t steps = bType.getShape()[0] / bDepth;

  Value bStart = getDescriptorStart(op.getB(), bType.getTransposed());
  Value aStart =
      aType ? getDescriptorStart(op.getA(), !aType.getTransposed()) : nullptr;
  Value earlier = op.getAccumulator();
  Value accumulate =
      op.getAccumulate() ? get(op.getAccumulate()) : b.i1(earlier != nullptr);
  Values uniform = {bStart, b.zeroExtend(accumulate, b.getI32Type())};
  if (aStart)
    uniform.push_back(aStart);
  emit<hw::ConvergeOp>(kWarpgroupWarps, uniform);

  Values accumulators = earlier ? getAll(earlier) : Values();
  if (!earlier || isa<FragmentType>(earlier.getType())) {
    Values elements = std::exchange(accumulators, {});
    size_t count = elements.size() / blocks;
    for (auto [block, type] : llvm::enumerate(convert(op.getType())))
      accumulators.push_back(emit<hw::WgmmaHoldOp>(
          type, earlier ? b.fromElements(
                              ValueRange(elements).slice(block * count, count))
                        : nullptr));
  }

  Values aRegisters = aType ? Values() : getAll(op.getA());
  Value aBuffer = aType ? getView(op.getA()).buffer : b.i32(-1);
  Values words =
      op.getMetadata() ? b.toElements(get(op.getMetadata())) : Values();
  // Two steps of 16-bit operands share a word, each using half of the lanes.
  int64_t wordSteps = words.empty() ? 1 : bType.getElementBytes();
  emit<hw::WgmmaFenceOp>();
  for (int64_t step = 0; step < steps; ++step) {
    Value bOperand = getDescriptor(bStart, bType, step * bDepth, 0);
    for (int64_t block = 0; block < blocks; ++block) {
      Value aOperand =
          aType ? getDescriptor(aStart, aType, block * kWgmmaRows, step * depth)
                : b.fromElements(
                      ValueRange(aRegisters)
                          .slice((block * steps + step) * kOperandRegisters,
                                 kOperandRegisters));
      Value metadata =
          words.empty()
              ? nullptr
              : words[block * (words.size() / blocks) + step / wordSteps];
      accumulators[block] = emit<hw::WgmmaOp>(
          accumulators[block], aOperand, aBuffer, bOperand,
          getView(op.getB()).buffer, step == 0 ? accumulate : b.i1(true),
          metadata, bType.getElementType(), aType && aType.getTransposed(),
          !bType.getTransposed(), step % wordSteps != 0);
    }
  }
  emit<hw::WgmmaCommitOp>();
  set(op, accumulators);
}

void Expander::expand(WgmmaWaitOp op) {
  if (!op.getPending())
    good = succeeded(reportSkippedPass(op, "--cake-count-pending"));
  emit<hw::ConvergeOp>(kWarpgroupWarps, ValueRange());
  emit<hw::WgmmaWaitOp>(op.getPending().value_or(0));
  for (auto [token, fragment] : llvm::zip(op.getTokens(), op.getResults())) {
    if (fragment.use_empty())
      continue;
    Values elements;
    for (Value held : getAll(token)) {
      auto type =
          VectorType::get(cast<hw::InFlightType>(held.getType()).getRegisters(),
                          b.getF32Type());
      elements.append(b.toElements(emit<hw::WgmmaTakeOp>(type, held)));
    }
    set(fragment, elements);
  }
}
