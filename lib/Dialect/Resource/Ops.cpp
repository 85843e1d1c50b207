//===- Ops.cpp - Declarations and views of buffers ------------------------===//

#include "cake/Dialect/Base/Diagnostics.h"
#include "cake/Dialect/Base/Sources.h"
#include "cake/Dialect/Resource/Resource.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace cake;
using namespace cake::res;

ViewOrigins res::getViewOrigins(Value view) {
  ViewOrigins origins;
  SetVector<Value> views;
  views.insert(view);
  for (unsigned i = 0; i < views.size(); ++i) {
    for (Value source : getSources(views[i])) {
      Operation *op = source.getDefiningOp();
      if (isa_and_nonnull<SharedOp, AliasOp>(op)) {
        origins.declarations.push_back(op);
      } else if (isa_and_nonnull<ViewOp, TransposeOp, ReshapeOp, BitcastOp>(
                     op)) {
        views.insert(op->getOperand(0));
        llvm::append_range(origins.offsets, op->getOperands().drop_front());
      }
    }
  }
  return origins;
}

/// A declaration may be padded, but is no part of anything larger.
static LogicalResult verifyDeclared(Location loc, BufferType type) {
  if (type.getTransposed() ||
      type.getShape().drop_back() != type.getStorage().drop_back())
    return report(loc, Rule::InvalidIr)
           << "a declared buffer can only pad its rows, but got " << type;
  return success();
}

LogicalResult SharedOp::verify() { return verifyDeclared(getLoc(), getType()); }

LogicalResult AliasOp::verify() {
  if (failed(verifyDeclared(getLoc(), getType())))
    return failure();
  BufferType source = getSource().getType();
  bool whole = isa_and_nonnull<SharedOp, AliasOp>(getSource().getDefiningOp());
  if (!whole && !source.isContiguous())
    return (report(getLoc(), Rule::TypeMismatch)
            << "an alias needs contiguous memory, but got " << source)
        .resource(getName());
  int64_t room = whole ? source.getStorageBytes()
                       : llvm::product_of(source.getShape(),
                                          int64_t(source.getElementBytes()));
  if (getType().getStorageBytes() > room)
    return (report(getLoc(), Rule::OutOfBounds)
            << "`" << getName() << "` needs " << getType().getStorageBytes()
            << " bytes, but lies over " << room)
        .resource(getName())
        .help("declare the larger buffer, and make the smaller its alias");
  return success();
}

SmallVector<Value> ViewOp::getSubscripts() {
  auto next = getOffsets().begin();
  SmallVector<Value> subscripts;
  for (int64_t size : getSizes())
    subscripts.push_back(size == kWhole ? Value() : *next++);
  return subscripts;
}

namespace {
/// A buffer type that is being edited, with its shape in the storage's order.
struct Draft {
  explicit Draft(BufferType type)
      : shape(type.getStoredShape()), storage(type.getStorage()),
        element(type.getElementType()), swizzle(type.getSwizzle()),
        transposed(type.getTransposed()) {}

  LogicalResult finish(Location loc, SmallVectorImpl<Type> &results) {
    // The first extent sets no stride, except that of a matrix's panels.
    if (!shape.empty() && (swizzle == 0 || shape.size() > 2))
      storage.front() = shape.front();
    if (transposed && shape.size() >= 2)
      std::swap(shape.back(), shape[shape.size() - 2]);
    auto type = BufferType::getChecked(
        [&] { return emitError(loc); }, loc.getContext(), ArrayRef(shape),
        element, swizzle, ArrayRef(storage), transposed);
    results.push_back(type);
    return success(type != nullptr);
  }

  SmallVector<int64_t> shape, storage;
  Type element;
  unsigned swizzle;
  bool transposed;
};
} // namespace

LogicalResult ViewOp::inferReturnTypes(MLIRContext *context,
                                       std::optional<Location> at,
                                       Adaptor adaptor,
                                       SmallVectorImpl<Type> &results) {
  Location loc = at.value_or(UnknownLoc::get(context));
  auto type = getFirstOperandType<BufferType>(loc, adaptor, "a buffer");
  if (!type)
    return failure();
  SmallVector<int64_t> sizes(adaptor.getSizes());
  unsigned rank = type.getRank();
  if (sizes.size() != rank ||
      rank - llvm::count(sizes, kWhole) != adaptor.getOffsets().size())
    return report(loc, Rule::TypeMismatch)
           << "needs " << rank << " subscripts, but got " << sizes.size();
  if (type.getTransposed())
    std::swap(sizes.back(), sizes[rank - 2]);

  Draft draft(type);
  draft.shape.clear();
  draft.storage.clear();
  int64_t skipped = 1;
  for (auto [dimension, size, whole] :
       llvm::enumerate(sizes, type.getStoredShape())) {
    int64_t extent = type.getStorage()[dimension];
    if (size < kWhole || size > whole)
      return report(loc, Rule::OutOfBounds)
             << "cannot take " << size << " of a dimension of " << whole;
    if (size != kIndexed) {
      draft.shape.push_back(size == kWhole ? whole : size);
      draft.storage.push_back(extent * std::exchange(skipped, 1));
      continue;
    }
    bool matrix = type.getSwizzle() != 0 || type.getTransposed();
    bool widensPanel = type.getSwizzle() != 0 && !draft.shape.empty();
    if (dimension + (matrix ? 2 : 1) >= rank || widensPanel)
      return (report(loc, Rule::TypeMismatch)
              << "cannot index away this dimension of " << type)
          .help("take a slice of size 1");
    if (!draft.shape.empty())
      skipped *= extent;
  }
  return draft.finish(loc, results);
}

LogicalResult TransposeOp::inferReturnTypes(MLIRContext *context,
                                            std::optional<Location> at,
                                            Adaptor adaptor,
                                            SmallVectorImpl<Type> &results) {
  Location loc = at.value_or(UnknownLoc::get(context));
  auto type = getFirstOperandType<BufferType>(loc, adaptor, "a buffer");
  if (!type)
    return failure();
  Draft draft(type);
  draft.transposed = !draft.transposed;
  return draft.finish(loc, results);
}

LogicalResult ReshapeOp::inferReturnTypes(MLIRContext *context,
                                          std::optional<Location> at,
                                          Adaptor adaptor,
                                          SmallVectorImpl<Type> &results) {
  Location loc = at.value_or(UnknownLoc::get(context));
  auto type = getFirstOperandType<BufferType>(loc, adaptor, "a buffer");
  if (!type)
    return failure();
  if (!type.isContiguous() || type.getTransposed())
    return report(loc, Rule::TypeMismatch)
           << "needs a contiguous view that is not transposed, but got "
           << type;
  Draft draft(type);
  draft.shape = draft.storage = llvm::to_vector(adaptor.getShape());
  if (failed(draft.finish(loc, results)))
    return failure();
  ArrayRef<int64_t> from = type.getShape(), to = adaptor.getShape();
  if (llvm::product_of(from) != llvm::product_of(to))
    return report(loc, Rule::TypeMismatch)
           << "cannot reshape " << llvm::product_of(from) << " elements to "
           << llvm::product_of(to);
  unsigned kept = from.back() > type.getPanelWidth() ? 2 : 1;
  if (type.getSwizzle() != 0 && from.take_back(kept) != to.take_back(kept))
    return report(loc, Rule::LayoutMismatch)
           << "a reshape of " << type << " must keep its last " << kept
           << " dimensions";
  return success();
}

LogicalResult BitcastOp::inferReturnTypes(MLIRContext *context,
                                          std::optional<Location> at,
                                          Adaptor adaptor,
                                          SmallVectorImpl<Type> &results) {
  Location loc = at.value_or(UnknownLoc::get(context));
  auto type = getFirstOperandType<BufferType>(loc, adaptor, "a buffer");
  if (!type)
    return failure();
  Draft draft(type);
  draft.element = adaptor.getElement();
  if (!getDataType(draft.element))
    return report(loc, Rule::TypeMismatch)
           << "a buffer cannot hold " << draft.element;
  for (int64_t *row : {&draft.shape.back(), &draft.storage.back()}) {
    int64_t bytes = *row * type.getElementBytes();
    if (bytes % getByteWidth(draft.element) != 0)
      return report(loc, Rule::TypeMismatch)
             << "a row of " << bytes << " bytes is no whole number of "
             << draft.element;
    *row = bytes / getByteWidth(draft.element);
  }
  return draft.finish(loc, results);
}
