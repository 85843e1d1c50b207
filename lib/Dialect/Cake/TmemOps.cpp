//===- TmemOps.cpp - The forms of the ops on tensor memory ----------------===//

#include "Verifiers.h"
#include "cake/Target/Target.h"

using namespace mlir;
using namespace cake;

static constexpr int64_t kColumnStep = 16;
/// A cell of scales has one byte for each of this many instructions.
static constexpr int64_t kScaledSteps = 4;

static LogicalResult verifyMatrix(Location loc, res::TmemType type) {
  if (!type.isStaged())
    return success();
  return (report(loc, Rule::TypeMismatch)
          << "needs one matrix, but got " << type)
      .help("choose a stage");
}

/// The fragment that holds a view; null after a finding.
static FragmentType getFragment(Location loc, res::TmemType type) {
  if (failed(verifyMatrix(loc, type)))
    return {};
  return FragmentType::getChecked(
      [&] { return emitError(loc); }, loc.getContext(), int64_t(kTmemLanes),
      type.getColumns(), type.getElementType(), Layout::Tmem, false);
}

LogicalResult TmemLoadOp::inferReturnTypes(MLIRContext *context,
                                           std::optional<Location> at,
                                           Adaptor adaptor,
                                           SmallVectorImpl<Type> &results) {
  Location loc = at.value_or(UnknownLoc::get(context));
  auto view = getFirstOperandType<res::TmemType>(loc, adaptor, "tensor memory");
  FragmentType fragment = view ? getFragment(loc, view) : nullptr;
  if (!fragment)
    return failure();
  results.push_back(LoadingType::get(context, fragment));
  return success();
}

LogicalResult TmemWaitOp::inferReturnTypes(MLIRContext *context,
                                           std::optional<Location> at,
                                           Adaptor adaptor,
                                           SmallVectorImpl<Type> &results) {
  Location loc = at.value_or(UnknownLoc::get(context));
  auto load =
      getFirstOperandType<LoadingType>(loc, adaptor, "a load in flight");
  if (!load)
    return failure();
  results.push_back(load.getFragment());
  return success();
}

LogicalResult TmemStoreOp::verify() {
  FragmentType needed = getFragment(getLoc(), getView().getType());
  if (!needed)
    return failure();
  if (getValue().getType() != needed)
    return report(getLoc(), Rule::TypeMismatch)
           << getView().getType() << " takes " << needed << ", but got "
           << getValue().getType();
  return success();
}

LogicalResult TmemCopyOp::verify() {
  res::BufferType source = getSource().getType();
  res::TmemType view = getView().getType();
  if (failed(verifyMatrix(getLoc(), view)) ||
      failed(verifyElement(getLoc(), view.getElementType(), getSource())))
    return failure();
  if (source.getRank() != 2 || source.getSwizzle() != 0 ||
      source.getTransposed() || !source.isContiguous() ||
      source.getStride(0) != kMaxAccessBytes ||
      source.getShape()[0] % kWarpSize != 0)
    return report(getLoc(), Rule::InstructionForm)
           << "needs a multiple of " << kWarpSize << " plain rows of "
           << kMaxAccessBytes << " bytes, but got " << source;
  int64_t columns = source.getShape()[0] / kWarpSize * source.getShape()[1];
  if (view.getColumns() != columns)
    return report(getLoc(), Rule::TypeMismatch)
           << source << " fills " << columns << " columns, but got " << view;
  return success();
}

static LogicalResult verifyOperand(Location loc, Type type, StringRef name) {
  if (auto held = dyn_cast<res::TmemType>(type))
    return verifyMatrix(loc, held);
  auto view = cast<res::BufferType>(type);
  if (view.getRank() != 2)
    return report(loc, Rule::TypeMismatch)
           << "operand " << name << " must be a view of 2 dimensions, but got "
           << type;
  if (view.getSwizzle() == 0)
    return (report(loc, Rule::LayoutMismatch)
            << "a product reads operand " << name
            << " as swizzled, but it is stored in plain rows")
        .help("declare the buffer with a swizzle of 32, 64 or 128");
  return success();
}

static LogicalResult verifyScales(TmemMmaOp op) {
  Location loc = op.getLoc();
  if (op.getScales().size() != 2)
    return report(loc, Rule::InstructionForm)
           << "needs the scales of A and of B, but got "
           << op.getScales().size();
  auto a = cast<res::BufferType>(op.getA().getType());
  if (a.getShape()[1] > kScaledSteps * kWgmmaDepthBytes)
    return report(loc, Rule::InstructionForm)
           << "scales reach a depth of " << kScaledSteps * kWgmmaDepthBytes
           << ", but got K=" << a.getShape()[1];
  int64_t rows[] = {kTmemLanes, op.getAccumulator().getType().getColumns()};
  for (auto [scales, count] : llvm::zip(op.getScales(), rows)) {
    auto type = cast<res::TmemType>(scales.getType());
    int64_t cells = int64_t(llvm::alignTo(count, kTmemLanes)) / kWarpSize;
    if (type.isStaged() || type.getCells() != cells)
      return report(loc, Rule::TypeMismatch)
             << "the scales of " << count << " rows are one matrix of " << cells
             << " cells, but got " << type;
  }
  return success();
}

LogicalResult TmemMmaOp::verify() {
  Location loc = getLoc();
  res::BufferType b = getB().getType();
  res::TmemType result = getAccumulator().getType();
  if (failed(verifyOperand(loc, getA().getType(), "A")) ||
      failed(verifyOperand(loc, b, "B")) || failed(verifyMatrix(loc, result)))
    return failure();
  auto view = dyn_cast<res::BufferType>(getA().getType());
  auto held = dyn_cast<res::TmemType>(getA().getType());
  ArrayRef<int64_t> a = view ? view.getShape() : held.getShape();
  Type element = view ? view.getElementType() : held.getElementType();
  if (a[1] != b.getShape()[0] || element != b.getElementType())
    return (report(loc, Rule::TypeMismatch)
            << "cannot multiply " << getA().getType() << " by " << b)
        .help("A is MxK and B is KxN, of one type; transpose a buffer that is "
              "stored as NxK");
  if (!isa<FloatType>(element) || getByteWidth(element) > 2)
    return report(loc, Rule::InstructionForm)
           << "needs operands of 16-bit or 8-bit floats, but got " << element;
  int64_t depth = kWgmmaDepthBytes / getByteWidth(element);
  int64_t columns = result.getColumns();
  if (a[0] != kTmemLanes || a[1] % depth != 0 ||
      b.getShape()[1] % kColumnStep != 0 || columns > kWgmmaMaxColumns)
    return report(loc, Rule::InstructionForm)
           << "needs M=" << kTmemLanes << ", N a multiple of " << kColumnStep
           << " up to " << kWgmmaMaxColumns << " and K a multiple of " << depth
           << ", but got M=" << a[0] << ", N=" << b.getShape()[1]
           << ", K=" << a[1] << " into " << columns << " columns";
  if (!result.getElementType().isF32())
    return report(loc, Rule::TypeMismatch)
           << "needs an accumulator of f32, but got " << result;
  bool narrow = getByteWidth(element) == 1;
  if (narrow && (!view || view.getTransposed() || !b.getTransposed()))
    return report(loc, Rule::InstructionForm)
           << "8-bit operands must lie in shared memory, stored as MxK and NxK";
  if (getScales().empty())
    return success();
  if (!narrow)
    return report(loc, Rule::InstructionForm)
           << "only 8-bit floats take scales, but got " << element;
  return verifyScales(*this);
}
