//===- Memory.cpp - Views, tensors and per-thread accesses ----------------===//

#include "Expander.h"

using namespace mlir;
using namespace cake;
using plan::Parameter;

//===----------------------------------------------------------------------===//
// Buffers
//===----------------------------------------------------------------------===//

static StringRef getBufferName(Value view) {
  Operation *declaration = res::getViewOrigins(view).declarations.front();
  return declaration->getAttrOfType<StringAttr>("name");
}

/// What a writer and a reader must agree on: where each element lies.
static std::string describeLayout(res::BufferType type) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  if (type.getRank() > 1)
    stream << "rows of " << type.getStorage().back() << " ";
  stream << type.getElementType();
  if (type.getSwizzle() == 0)
    return text + ", unswizzled";
  stream << ", swizzle " << type.getSwizzle();
  if (type.getStorage().back() > type.getPanelWidth())
    stream << " in panels of " << type.getStorage()[type.getRank() - 2]
           << " rows";
  return text;
}

void Expander::declareBuffer(Operation *op) {
  auto type = cast<res::BufferType>(op->getResult(0).getType());
  unsigned address = allocated::get(op, allocated::kAddress);
  set(op->getResult(0), {b.i32(address), b.i32(int64_t(buffers.size()))});
  buffers.push_back(b.getAttr<hw::BufferAttr>(
      op->getAttrOfType<StringAttr>("name"), address, type.getStorageBytes(),
      type.getRank() > 2 ? type.getStride(0) : 0,
      b.getStringAttr(describeLayout(type))));
}

Expander::View Expander::getView(Value authored) {
  Values parts = getAll(authored);
  return {cast<res::BufferType>(authored.getType()), parts[0], parts[1]};
}

Value Expander::getByteOffset(res::BufferType type, ArrayRef<Value> indices) {
  Value offset = b.i32(0);
  for (auto [position, given] : llvm::enumerate(indices)) {
    if (!given)
      continue;
    Value index = given;
    unsigned dimension = type.getStoredDimension(position);
    int64_t width = type.getPanelWidth();
    if (dimension + 1 == type.getRank() &&
        type.getStoredShape().back() > width) {
      offset = b.add(offset, b.mul(b.div(index, width), type.getPanelStride()));
      index = b.rem(index, width);
    }
    offset = b.add(offset, b.mul(index, type.getStride(dimension)));
  }
  return offset;
}

Value Expander::swizzle(Value address, res::BufferType type) {
  if (type.getSwizzle() == 0)
    return address;
  return b.bitXor(address, b.bitAnd(b.div(address, kSwizzleRows),
                                    type.getSwizzle() - kSwizzleChunkBytes));
}

void Expander::expectInside(Value index, int64_t count, Value extent,
                            Value mask, StringRef name, unsigned dimension) {
  Value inside =
      count == 1
          ? b.below(index, extent)
          : b.bitAnd(b.compare(arith::CmpIPredicate::sge, index, int64_t(0)),
                     b.compare(arith::CmpIPredicate::sle, index,
                               b.sub(extent, count)));
  std::string what = count == 1 ? "index {0} lies"
                                : std::to_string(count) + " from index {0} lie";
  expect(b.choose(mask, inside, b.i1(true)), Rule::OutOfBounds,
         what + " outside dimension " + Twine(dimension) + " of `" + name +
             "`, which has {1}",
         {index, extent}, name);
}

void Expander::expand(res::ViewOp op) {
  View view = getView(op.getSource());
  StringRef name = getBufferName(op.getSource());
  SmallVector<Value> offsets = op.getSubscripts();
  for (auto [dimension, offset, size] :
       llvm::enumerate(offsets, op.getSizes())) {
    if (!offset)
      continue;
    offset = get(offset);
    expectInside(offset, std::max<int64_t>(size, 1),
                 b.i32(view.type.getShape()[dimension]), b.i1(true), name,
                 dimension);
    int64_t width = view.type.getPanelWidth();
    if (view.type.getStoredDimension(dimension) + 1 != view.type.getRank() ||
        view.type.getShape()[dimension] <= width)
      continue;
    expect(
        b.below(b.rem(offset, width), std::max<int64_t>(width - size, 0) + 1),
        Rule::SplitSwizzleAtom,
        "a view of " + Twine(size) + " columns from column {0} starts " +
            "inside a swizzle atom of " + Twine(width) +
            " columns, and crosses its edge",
        offset, name,
        "start on an atom's edge, stay inside one atom, or use a narrower "
        "swizzle");
  }
  set(op,
      {b.add(view.address, getByteOffset(view.type, offsets)), view.buffer});
}

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

static unsigned getArgument(Value tensor) {
  return cast<BlockArgument>(tensor).getArgNumber();
}

Value Expander::getPointer(Value tensor) {
  return getParameter({Parameter::Kind::Pointer, getArgument(tensor)},
                      b.getType<hw::PointerType>());
}

Value Expander::getExtent(Value tensor, unsigned dimension) {
  Attribute extent =
      cast<GlobalTensorType>(tensor.getType()).getShape()[dimension];
  if (auto name = dyn_cast<StringAttr>(extent))
    return getSize(name);
  return b.i32(cast<IntegerAttr>(extent).getInt());
}

Value Expander::getStride(Value tensor, unsigned dimension) {
  auto type = cast<GlobalTensorType>(tensor.getType());
  if (dimension + 1 == type.getRank())
    return b.i64(1);
  if (type.getStrided())
    return getParameter(
        {Parameter::Kind::Stride, getArgument(tensor), dimension},
        b.getI64Type());
  return b.mul(b.signExtend(getExtent(tensor, dimension + 1)),
               getStride(tensor, dimension + 1));
}

Value Expander::getElementOffset(Value tensor, ValueRange indices) {
  Value offset = b.i64(0);
  for (auto [dimension, index] : llvm::enumerate(indices))
    offset =
        b.add(b.mul(b.signExtend(index), getStride(tensor, dimension)), offset);
  return offset;
}

//===----------------------------------------------------------------------===//
// Accesses
//===----------------------------------------------------------------------===//

Value Expander::locate(Value memory, ValueRange authored, Type data,
                       Value mask) {
  Values indices = getAll(authored);
  auto vector = dyn_cast<VectorType>(data);
  auto buffer = dyn_cast<res::BufferType>(memory.getType());
  StringRef name = buffer ? getBufferName(memory) : getTensorName(memory);
  for (auto [dimension, index] : llvm::enumerate(indices))
    expectInside(
        index,
        vector && dimension + 1 == indices.size() ? vector.getNumElements() : 1,
        buffer ? b.i32(buffer.getShape()[dimension])
               : getExtent(memory, dimension),
        mask, name, dimension);
  if (!buffer)
    return getElementOffset(memory, indices);
  return swizzle(b.add(getView(memory).address, getByteOffset(buffer, indices)),
                 buffer);
}

Value Expander::load(Value memory, Value place, Type data, Value mask,
                     CacheHint cache) {
  if (!isa<GlobalTensorType>(memory.getType()))
    return emit<hw::LoadSharedOp>(place, getView(memory).buffer, mask,
                                  b.zero(data), /*peer=*/Value());
  // A read-only load can be moved above the wait for the launch before.
  const plan::Argument &declared =
      plan.signature.arguments[cast<BlockArgument>(memory).getArgNumber()];
  bool readOnly = declared.access == plan::Access::In &&
                  (!plan.dependent || declared.constant);
  return emit<hw::LoadGlobalOp>(getPointer(memory), place, mask, b.zero(data),
                                cache, readOnly);
}

void Expander::store(Value data, Value memory, Value place, Value mask,
                     CacheHint cache) {
  if (isa<GlobalTensorType>(memory.getType()))
    emit<hw::StoreGlobalOp>(data, getPointer(memory), place, mask, cache);
  else
    emit<hw::StoreSharedOp>(data, place, getView(memory).buffer, mask,
                            /*peer=*/Value());
}

Value Expander::getPeer(Value authored, Value memory, Value mask) {
  if (!authored)
    return nullptr;
  unsigned ctas = kernel.getClusterSize();
  Value rank = get(authored);
  expect(b.choose(mask, b.below(rank, ctas), b.i1(true)), Rule::OutOfBounds,
         "there is no CTA {0} in a cluster of " + Twine(ctas), rank,
         getBufferName(memory));
  return ctas > 1 ? rank : nullptr;
}

void Expander::expand(LoadOp op) {
  Value mask = op.getMask() ? get(op.getMask()) : b.i1(true);
  Value place = locate(op.getMemory(), op.getIndices(), op.getType(), mask);
  Value data;
  if (Value peer = getPeer(op.getPeer(), op.getMemory(), mask))
    data = emit<hw::LoadSharedOp>(place, getView(op.getMemory()).buffer, mask,
                                  b.zero(op.getType()), peer);
  else
    data = load(op.getMemory(), place, op.getType(), mask, op.getCache());
  set(op, data);
}

void Expander::expand(StoreOp op) {
  Value mask = op.getMask() ? get(op.getMask()) : b.i1(true);
  Value data = get(op.getValue());
  Value place = locate(op.getMemory(), op.getIndices(), data.getType(), mask);
  if (Value peer = getPeer(op.getPeer(), op.getMemory(), mask))
    emit<hw::StoreSharedOp>(data, place, getView(op.getMemory()).buffer, mask,
                            peer);
  else
    store(data, op.getMemory(), place, mask, op.getCache());
}

void Expander::expand(AtomicOp op) {
  Value memory = op.getMemory(), data = get(op.getValue());
  Value place = locate(memory, op.getIndices(), op.getType(), b.i1(true));
  Value old;
  if (isa<GlobalTensorType>(memory.getType()))
    old =
        emit<hw::AtomicGlobalOp>(op.getKind(), data, getPointer(memory), place);
  else
    old = emit<hw::AtomicSharedOp>(op.getKind(), data, place,
                                   getView(memory).buffer);
  set(op, old);
}
