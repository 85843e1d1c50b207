//===- BufferType.cpp - Where a buffer's elements lie ---------------------===//

#include "cake/Dialect/Resource/Resource.h"
#include "cake/Target/Target.h"
#include "mlir/IR/DialectImplementation.h"

using namespace mlir;
using namespace cake;
using namespace cake::res;

/// Far above any target's shared memory, and low enough for 32-bit addresses.
static constexpr int64_t kMaxElements = 1 << 26;

static SmallVector<int64_t> inStoredOrder(ArrayRef<int64_t> shape,
                                          bool transposed) {
  SmallVector<int64_t> result(shape);
  if (transposed && shape.size() >= 2)
    std::swap(result.back(), result[shape.size() - 2]);
  return result;
}

Type BufferType::parse(AsmParser &parser) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<int64_t> shape, storage;
  Type element;
  unsigned swizzle = 0;
  bool transposed = false;
  if (parser.parseLess() ||
      parser.parseDimensionList(shape, /*allowDynamic=*/false) ||
      parser.parseType(element))
    return {};
  while (succeeded(parser.parseOptionalComma())) {
    if (succeeded(parser.parseOptionalKeyword("swizzle"))) {
      if (parser.parseInteger(swizzle))
        return {};
    } else if (succeeded(parser.parseOptionalKeyword("of"))) {
      if (parser.parseDimensionList(storage, /*allowDynamic=*/false,
                                    /*withTrailingX=*/false))
        return {};
    } else if (parser.parseKeyword("transposed", ", 'swizzle' or 'of'")) {
      return {};
    } else {
      transposed = true;
    }
  }
  if (parser.parseGreater())
    return {};
  if (storage.empty())
    storage = inStoredOrder(shape, transposed);
  return parser.getChecked<BufferType>(loc, parser.getContext(),
                                       ArrayRef(shape), element, swizzle,
                                       ArrayRef(storage), transposed);
}

void BufferType::print(AsmPrinter &printer) const {
  printer << "<";
  printer.printDimensionList(getShape());
  printer << "x" << getElementType();
  if (getSwizzle() != 0)
    printer << ", swizzle " << getSwizzle();
  if (getStorage() != ArrayRef(getStoredShape())) {
    printer << ", of ";
    printer.printDimensionList(getStorage());
  }
  if (getTransposed())
    printer << ", transposed";
  printer << ">";
}

LogicalResult BufferType::verify(function_ref<InFlightDiagnostic()> emitError,
                                 ArrayRef<int64_t> shape, Type elementType,
                                 unsigned swizzle, ArrayRef<int64_t> storage,
                                 bool transposed) {
  if (!getDataType(elementType))
    return emitError() << "a buffer cannot hold " << elementType;
  if (swizzle != 0 && swizzle != 32 && swizzle != 64 && swizzle != 128)
    return emitError() << "needs a swizzle of 32, 64 or 128 bytes, but got "
                       << swizzle;
  unsigned leastRank = swizzle != 0 || transposed ? 2 : 1;
  if (shape.size() < leastRank || storage.size() != shape.size())
    return emitError() << "needs a shape of at least " << leastRank
                       << " dimensions, and storage of as many";
  int64_t elements = 1;
  for (auto [size, extent] :
       llvm::zip(inStoredOrder(shape, transposed), storage)) {
    if (size < 1 || size > extent)
      return emitError() << "needs sizes from 1 to the storage's " << extent
                         << ", but got " << size;
    if (extent > kMaxElements / elements)
      return emitError() << "a buffer holds at most " << kMaxElements
                         << " elements";
    elements *= extent;
  }
  if (swizzle == 0)
    return success();
  int64_t rowBytes = storage.back() * getByteWidth(elementType);
  int64_t rows = storage[storage.size() - 2];
  if (rowBytes % swizzle != 0 || rows % kSwizzleRows != 0)
    return emitError() << "a swizzle of " << swizzle << " needs whole atoms of "
                       << kSwizzleRows << " rows by " << swizzle
                       << " bytes, but got " << rows << " rows of " << rowBytes
                       << " bytes";
  return success();
}

unsigned BufferType::getElementBytes() const {
  return getByteWidth(getElementType());
}

SmallVector<int64_t> BufferType::getStoredShape() const {
  return inStoredOrder(getShape(), getTransposed());
}

unsigned BufferType::getStoredDimension(unsigned dimension) const {
  bool swapped = getTransposed() && dimension + 2 >= getRank();
  return swapped ? 2 * getRank() - 3 - dimension : dimension;
}

int64_t BufferType::getPanelWidth() const {
  return getSwizzle() == 0 ? getStorage().back()
                           : getSwizzle() / getElementBytes();
}

int64_t BufferType::getPanelStride() const {
  return getSwizzle() == 0 ? 0 : getStorage()[getRank() - 2] * getSwizzle();
}

int64_t BufferType::getStride(unsigned dimension) const {
  if (getSwizzle() != 0 && dimension + 2 == getRank())
    return getSwizzle();
  return llvm::product_of(getStorage().drop_front(dimension + 1),
                          int64_t(getElementBytes()));
}

int64_t BufferType::getByteOffset(ArrayRef<int64_t> indices) const {
  SmallVector<int64_t> stored = inStoredOrder(indices, getTransposed());
  int64_t offset = stored.back() / getPanelWidth() * getPanelStride();
  stored.back() %= getPanelWidth();
  for (auto [dimension, index] : llvm::enumerate(stored))
    offset += index * getStride(dimension);
  return offset;
}

int64_t BufferType::getStorageBytes() const {
  return llvm::product_of(getStorage(), int64_t(getElementBytes()));
}

bool BufferType::isContiguous() const {
  SmallVector<int64_t> shape = getStoredShape();
  if (getSwizzle() != 0 && getRank() == 2)
    return shape[1] == getPanelWidth() ||
           (shape[1] % getPanelWidth() == 0 && shape[0] == getStorage()[0]);
  return ArrayRef(shape).drop_front() == getStorage().drop_front();
}

unsigned BufferType::getAlignment() const {
  if (getSwizzle() != 0)
    return getSwizzle() * kSwizzleRows;
  return kTmaSharedAlignment;
}
