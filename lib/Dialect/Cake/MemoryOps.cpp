//===- MemoryOps.cpp - Tensors, and per-thread accesses to memory ---------===//

#include "Verifiers.h"
#include "cake/Target/Target.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace cake;

StringRef cake::getTensorName(Value tensor) {
  if (auto workspace = tensor.getDefiningOp<WorkspaceOp>())
    return workspace.getName();
  auto argument = dyn_cast<BlockArgument>(tensor);
  Operation *entry = argument ? argument.getOwner()->getParentOp() : nullptr;
  auto names = entry ? entry->getAttrOfType<ArrayAttr>("names") : nullptr;
  if (!names || argument.getArgNumber() >= names.size())
    return "the tensor";
  return cast<StringAttr>(names[argument.getArgNumber()]);
}

SmallVector<int64_t> cake::getSpannedDims(std::optional<ArrayRef<int64_t>> dims,
                                          unsigned rank, unsigned tileRank) {
  if (dims)
    return llvm::to_vector(*dims);
  return llvm::to_vector(llvm::seq<int64_t>(rank - tileRank, rank));
}

int64_t cake::getKnownDivisor(Value tensor, unsigned dimension) {
  Attribute extent =
      cast<GlobalTensorType>(tensor.getType()).getShape()[dimension];
  if (auto constant = dyn_cast<IntegerAttr>(extent))
    return constant.getInt();
  for (SizeOp size : tensor.getParentBlock()->getOps<SizeOp>())
    if (size.getNameAttr() == extent)
      return size.getMultipleOf();
  return 1;
}

Type cake::getMemoryElement(Type memory) {
  if (auto tensor = dyn_cast<GlobalTensorType>(memory))
    return tensor.getElementType();
  if (auto buffer = dyn_cast<res::BufferType>(memory))
    return buffer.getElementType();
  return {};
}

LogicalResult cake::verifyElement(Location loc, Type element, Value memory) {
  Type held = getMemoryElement(memory.getType());
  if (element == held)
    return success();
  return report(loc, Rule::TypeMismatch)
         << "the memory holds " << held << ", but the data is " << element;
}

LogicalResult cake::verifyWritable(Location loc, Value memory) {
  auto tensor = dyn_cast<GlobalTensorType>(memory.getType());
  if (!tensor || tensor.getAccess() != plan::Access::In)
    return success();
  return (report(loc, Rule::WrongAccess)
          << "`" << getTensorName(memory) << "` is an input, but is written")
      .resource(getTensorName(memory))
      .help("declare it as `out` or `inout`");
}

LogicalResult cake::verifyIndices(Location loc, Value memory,
                                  ValueRange indices) {
  auto tensor = dyn_cast<GlobalTensorType>(memory.getType());
  unsigned rank = tensor ? tensor.getRank()
                         : cast<res::BufferType>(memory.getType()).getRank();
  if (indices.size() == rank)
    return success();
  return report(loc, Rule::TypeMismatch)
         << "needs " << rank << " indices, but got " << indices.size();
}

LogicalResult cake::verifyDims(Location loc, Value tensor,
                               std::optional<ArrayRef<int64_t>> dims,
                               unsigned tileRank) {
  int64_t rank = cast<GlobalTensorType>(tensor.getType()).getRank();
  if (tileRank > rank)
    return report(loc, Rule::TypeMismatch)
           << "a tile of " << tileRank << " dimensions does not fit `"
           << getTensorName(tensor) << "`, which has " << rank;
  if (dims &&
      (dims->size() != tileRank || dims->front() < 0 || dims->back() >= rank ||
       std::adjacent_find(dims->begin(), dims->end(), std::greater_equal<>()) !=
           dims->end()))
    return report(loc, Rule::TypeMismatch)
           << "needs " << tileRank << " increasing dimensions below " << rank
           << ", but got [" << *dims << "]";
  return success();
}

/// Checks one thread's access to `data` at `indices`.
static LogicalResult verifyAccess(Location loc, Type data, Value memory,
                                  ValueRange indices) {
  if (failed(verifyIndices(loc, memory, indices)) ||
      failed(verifyElement(loc, getElementTypeOrSelf(data), memory)))
    return failure();
  auto vector = dyn_cast<VectorType>(data);
  if (!vector)
    return success();
  int64_t bytes =
      vector.getNumElements() * getByteWidth(vector.getElementType());
  if (!llvm::isPowerOf2_64(bytes) || bytes > kMaxAccessBytes)
    return report(loc, Rule::InstructionForm)
           << "one access moves 1, 2, 4, 8 or 16 bytes, but got " << bytes;
  if (auto buffer = dyn_cast<res::BufferType>(memory.getType())) {
    if (buffer.getTransposed() && vector.getNumElements() > 1)
      return report(loc, Rule::InstructionForm)
             << "a vector needs consecutive elements, but the view is "
                "transposed";
    return success();
  }
  unsigned alignment = cast<GlobalTensorType>(memory.getType()).getAlignment();
  if (alignment < bytes)
    return (report(loc, Rule::Misaligned)
            << "an access of " << bytes << " bytes needs that alignment, but `"
            << getTensorName(memory) << "` declares " << alignment)
        .resource(getTensorName(memory));
  return success();
}

LogicalResult LoadOp::inferReturnTypes(MLIRContext *context,
                                       std::optional<Location> at,
                                       Adaptor adaptor,
                                       SmallVectorImpl<Type> &results) {
  Location loc = at.value_or(UnknownLoc::get(context));
  Type memory = getFirstOperandType<Type>(loc, adaptor, "a tensor or a buffer");
  if (!memory)
    return failure();
  Type element = getMemoryElement(memory);
  if (!element)
    return report(loc, Rule::TypeMismatch)
           << "needs a tensor or a buffer, but got " << memory;
  IntegerAttr width = adaptor.getWidthAttr();
  if (width && width.getInt() < 1)
    return report(loc, Rule::InstructionForm)
           << "needs a positive width, but got " << width.getInt();
  results.push_back(width ? VectorType::get(width.getInt(), element) : element);
  return success();
}

static LogicalResult verifyPeer(Location loc, Value memory, Value peer) {
  if (!peer || isa<res::BufferType>(memory.getType()))
    return success();
  return report(loc, Rule::TypeMismatch)
         << "only a buffer belongs to a peer, but `" << getTensorName(memory)
         << "` is a tensor";
}

LogicalResult LoadOp::verify() {
  if (failed(verifyLeadingOperands(*this, 1)))
    return failure();
  return failure(
      failed(verifyAccess(getLoc(), getType(), getMemory(), getIndices())) ||
      failed(verifyPeer(getLoc(), getMemory(), getPeer())));
}

LogicalResult StoreOp::verify() {
  if (failed(verifyLeadingOperands(*this, 2)))
    return failure();
  return failure(failed(verifyAccess(getLoc(), getValue().getType(),
                                     getMemory(), getIndices())) ||
                 failed(verifyPeer(getLoc(), getMemory(), getPeer())) ||
                 failed(verifyWritable(getLoc(), getMemory())));
}

LogicalResult AtomicOp::verify() {
  if (getType().isF32() && getKind() != AtomicKind::Add &&
      getKind() != AtomicKind::Exchange)
    return report(getLoc(), Rule::InstructionForm)
           << "there is no atomic " << stringifyEnum(getKind()) << " on f32";
  return failure(
      failed(verifyAccess(getLoc(), getType(), getMemory(), getIndices())) ||
      failed(verifyWritable(getLoc(), getMemory())));
}
