//===- FragmentMemory.cpp - Between fragments and memory ------------------===//

#include "Expander.h"

using namespace mlir;
using namespace cake;

/// The addresses of a thread's elements in a view, each a constant distance
/// from its first. They share as much of the swizzle's arithmetic as they can.
class Expander::Addresses {
public:
  Addresses(Expander &expander, const View &view, ArrayRef<Value> first)
      : expander(expander), type(view.type),
        base(expander.b.add(view.address,
                            expander.getByteOffset(type, first))) {}

  /// `offsets` must have no bit in common with the thread's first indices.
  Value at(ArrayRef<int64_t> offsets) {
    Emitter &b = expander.b;
    int64_t bytes = type.getByteOffset(offsets), span = type.getSwizzle();
    if (span == 0)
      return b.add(base, bytes);
    // Whole atoms commute with the swizzle. So does a step along a row, when
    // the view starts on a panel's edge and the step cannot carry.
    int64_t near = bytes % (span * kSwizzleRows);
    bool onEdge = type.getStoredShape().back() >= type.getPanelWidth();
    int64_t along = onEdge ? near % span : 0;
    Value &swizzled = known[near - along];
    if (!swizzled)
      swizzled = expander.swizzle(b.add(base, near - along), type);
    return b.add(b.bitXor(swizzled, along), bytes - near);
  }

private:
  Expander &expander;
  res::BufferType type;
  Value base;
  DenseMap<int64_t, Value> known;
};

/// Whether `run` neighbours in a row are neighbours in `memory`, and aligned.
static bool holdsRuns(Value memory, std::optional<ArrayRef<int64_t>> dims,
                      unsigned run) {
  if (auto buffer = dyn_cast<res::BufferType>(memory.getType()))
    return !buffer.getTransposed() && buffer.getStorage().back() % run == 0;
  auto tensor = cast<GlobalTensorType>(memory.getType());
  unsigned last = tensor.getRank() - 1;
  return (!dims || dims->back() == last) &&
         getKnownDivisor(memory, last) % run == 0 &&
         tensor.getAlignment() >= run * getByteWidth(tensor.getElementType());
}

template <typename Access>
void Expander::forEachPiece(Access op, FragmentType type, Value active,
                            function_ref<void(const Piece &)> visit) {
  FragmentLayout layout(type);
  Value memory = op.getMemory();
  FragmentType maskType = op.getMask() ? op.getMask().getType() : nullptr;
  Values masks = maskType ? getElements(op.getMask()) : Values();
  unsigned run = FragmentLayout::kRun;
  if (layout.hasWholeRows())
    run = std::min<unsigned>(layout.getBlockColumns(),
                             kMaxAccessBytes /
                                 getByteWidth(type.getElementType()));
  if (type.getColumns() == 1 || (maskType && maskType.getColumns() > 1))
    run = 1;
  while (run > 1 && !holdsRuns(memory, op.getDims(), run))
    run /= 2;

  // A vector has only one of the two dimensions.
  auto spanned = [&](auto row, auto column) {
    SmallVector<decltype(row)> values;
    if (type.getRows() > 1)
      values.push_back(row);
    if (type.getColumns() > 1)
      values.push_back(column);
    return values;
  };
  std::pair<Value, Value> thread = getThreadOrigin(type);
  Values first = spanned(thread.first, thread.second);

  std::optional<Addresses> addresses;
  Values indices = getAll(op.getOrigin());
  SmallVector<int64_t> dims;
  Value base;
  if (isa<res::BufferType>(memory.getType())) {
    addresses.emplace(*this, getView(memory), first);
  } else {
    dims = getSpannedDims(op.getDims(), indices.size(), first.size());
    for (auto [dimension, index] : llvm::enumerate(indices))
      if (!llvm::is_contained(dims, int64_t(dimension)))
        expectInside(index, 1, getExtent(memory, dimension), active,
                     getTensorName(memory), dimension);
    for (auto [dimension, offset] : llvm::zip(dims, first))
      indices[dimension] = b.add(indices[dimension], offset);
    base = getElementOffset(memory, indices);
  }

  layout.forEach([&](unsigned row, unsigned column) {
    if (column % run != 0)
      return;
    SmallVector<int64_t> offsets =
        spanned(layout.getRowOffset(row), layout.getColumnOffset(column));
    Piece piece{layout.getRegister(row, column), run,
                addresses ? addresses->at(offsets) : base, active};
    if (maskType)
      piece.mask = b.bitAnd(
          masks[FragmentLayout(maskType).getRegister(row, column)], active);
    for (auto [dimension, offset] : llvm::zip(dims, offsets)) {
      piece.place =
          b.add(piece.place, b.mul(getStride(memory, dimension), offset));
      piece.mask = b.bitAnd(b.below(b.add(indices[dimension], offset),
                                    getExtent(memory, dimension)),
                            piece.mask);
    }
    visit(piece);
  });
}

void Expander::expand(LoadFragmentOp op) {
  Type element = op.getType().getElementType();
  Values elements;
  forEachPiece(op, op.getType(), b.i1(true), [&](const Piece &piece) {
    bool pair = piece.width > 1;
    Value data = load(op.getMemory(), piece.place,
                      pair ? VectorType::get(piece.width, element) : element,
                      piece.mask, op.getCache());
    elements.append(pair ? b.toElements(data) : Values{data});
  });
  setElements(op, elements);
}

void Expander::expand(StoreFragmentOp op) {
  FragmentType type = op.getValue().getType();
  std::pair<Value, Value> thread = getThreadOrigin(type);
  Value owner = type.isTile() ? b.i1(true)
                              : b.equal(type.getRows() == 1 ? thread.first
                                                            : thread.second,
                                        int64_t(0));
  Values elements = getElements(op.getValue());
  forEachPiece(op, type, owner, [&](const Piece &piece) {
    ValueRange data = ValueRange(elements).slice(piece.first, piece.width);
    store(piece.width > 1 ? b.fromElements(data) : data.front(), op.getMemory(),
          piece.place, piece.mask, op.getCache());
  });
}

/// Calls `visit(first register, address)` for each 16 rows by 32 bytes that the
/// warp holds. Its four 8x8 matrices lie in the order of the registers: down,
/// then across.
void Expander::forEachMatrixQuad(FragmentType type, const View &view,
                                 function_ref<void(unsigned, Value)> visit) {
  constexpr int64_t kSide = 8;
  int64_t across = kMaxAccessBytes / view.type.getElementBytes();
  Value line = b.rem(lane, kSide);
  Value row =
      b.bitOr(getWarpRow(type), b.mul(b.rem(b.div(lane, kSide), 2), kSide));
  Value column = b.mul(b.div(lane, 2 * kSide), across);
  // A lane gives the address of one stored row.
  Value &stored = view.type.getTransposed() ? column : row;
  stored = b.bitOr(stored, line);
  Addresses addresses(*this, view, {row, column});
  int64_t blockRows = FragmentLayout(type).getBlockRows();
  unsigned first = 0;
  for (int64_t top = 0; top < type.getRows(); top += blockRows)
    for (int64_t left = 0; left < type.getColumns();
         left += 2 * across, first += 4)
      visit(first, addresses.at({top, left}));
}

/// Each instruction loads both halves of 32 bytes of depth, for two blocks of
/// columns or for a last single one.
Expander::Values Expander::loadOperandB(const View &view) {
  constexpr int64_t kSide = FragmentLayout::kMmaColumns;
  int64_t half = kMaxAccessBytes / view.type.getElementBytes();
  bool alongDepth = view.type.getTransposed();
  Value depth = b.mul(b.rem(b.div(lane, kSide), 2), half);
  Value column = b.mul(b.div(lane, 2 * kSide), kSide);
  Value &stored = alongDepth ? column : depth;
  stored = b.bitOr(stored, b.rem(lane, kSide));
  Addresses addresses(*this, view, {depth, column});
  ArrayRef<int64_t> shape = view.type.getShape();
  Values registers;
  for (int64_t top = 0; top < shape[0]; top += 2 * half)
    for (int64_t left = 0; left < shape[1]; left += 2 * kSide)
      registers.append(b.toElements(emit<hw::LdmatrixOp>(
          VectorType::get(left + kSide < shape[1] ? 4 : 2, b.getI32Type()),
          addresses.at({top, left}), view.buffer, !alongDepth)));
  return registers;
}

void Expander::expand(LdmatrixOp op) {
  View view = getView(op.getView());
  if (op.getLayout() == Layout::MmaB)
    return set(op, loadOperandB(view));
  Values registers;
  forEachMatrixQuad(op.getType(), view, [&](unsigned, Value address) {
    registers.append(b.toElements(
        emit<hw::LdmatrixOp>(VectorType::get(4, b.getI32Type()), address,
                             view.buffer, view.type.getTransposed())));
  });
  set(op, registers);
}

void Expander::expand(StmatrixOp op) {
  View view = getView(op.getView());
  Values registers = getAll(op.getValue());
  forEachMatrixQuad(op.getValue().getType(), view,
                    [&](unsigned first, Value address) {
                      emit<hw::StmatrixOp>(
                          b.fromElements(ValueRange(registers).slice(first, 4)),
                          address, view.buffer, view.type.getTransposed());
                    });
}
