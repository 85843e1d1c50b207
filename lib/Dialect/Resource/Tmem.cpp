//===- Tmem.cpp - Buffers in tensor memory, and views of them -------------===//

#include "cake/Dialect/Base/Sources.h"
#include "cake/Dialect/Resource/Resource.h"
#include "cake/Target/Target.h"
#include "mlir/IR/DialectImplementation.h"

using namespace mlir;
using namespace cake;
using namespace cake::res;

static constexpr unsigned kCellBytes = 4;
/// Far above what tensor memory holds, and too low for a size to overflow.
static constexpr int64_t kMaxExtent = 1 << 14;

Type TmemType::parse(AsmParser &parser) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<int64_t> shape;
  Type element;
  if (parser.parseLess() ||
      parser.parseDimensionList(shape, /*allowDynamic=*/false) ||
      parser.parseType(element) || parser.parseGreater())
    return {};
  return parser.getChecked<TmemType>(loc, parser.getContext(), ArrayRef(shape),
                                     element);
}

void TmemType::print(AsmPrinter &printer) const {
  printer << "<";
  printer.printDimensionList(getShape());
  printer << "x" << getElementType() << ">";
}

LogicalResult TmemType::verify(function_ref<InFlightDiagnostic()> emitError,
                               ArrayRef<int64_t> shape, Type elementType) {
  if (!getDataType(elementType) || getByteWidth(elementType) > kCellBytes)
    return emitError() << "tensor memory cannot hold " << elementType;
  if (shape.size() < 2 || shape.size() > 3 ||
      shape[shape.size() - 2] != kTmemLanes)
    return emitError() << "tensor memory holds matrices of " << kTmemLanes
                       << " rows, but got [" << shape << "]";
  for (int64_t size : shape)
    if (size < 1 || size > kMaxExtent)
      return emitError() << "needs sizes from 1 to " << kMaxExtent
                         << ", but got " << size;
  if (int64_t bytes = shape.back() * getByteWidth(elementType);
      bytes % kCellBytes != 0)
    return emitError() << "a row in tensor memory needs whole cells of "
                       << kCellBytes << " bytes, but has " << bytes << " bytes";
  return success();
}

int64_t TmemType::getPacking() const {
  return kCellBytes / getByteWidth(getElementType());
}

static LogicalResult infer(Location loc, ArrayRef<int64_t> shape, Type element,
                           SmallVectorImpl<Type> &results) {
  results.push_back(TmemType::getChecked([&] { return emitError(loc); },
                                         loc.getContext(), shape, element));
  return success(results.back() != nullptr);
}

LogicalResult TmemStageOp::inferReturnTypes(MLIRContext *context,
                                            std::optional<Location> at,
                                            Adaptor adaptor,
                                            SmallVectorImpl<Type> &results) {
  Location loc = at.value_or(UnknownLoc::get(context));
  auto type = getFirstOperandType<TmemType>(loc, adaptor, "tensor memory");
  if (!type)
    return failure();
  if (!type.isStaged())
    return report(loc, Rule::TypeMismatch) << type << " has no stages";
  return infer(loc, type.getShape().drop_front(), type.getElementType(),
               results);
}

LogicalResult TmemColumnsOp::inferReturnTypes(MLIRContext *context,
                                              std::optional<Location> at,
                                              Adaptor adaptor,
                                              SmallVectorImpl<Type> &results) {
  Location loc = at.value_or(UnknownLoc::get(context));
  auto type = getFirstOperandType<TmemType>(loc, adaptor, "tensor memory");
  if (!type || !adaptor.getSizeAttr())
    return failure();
  if (type.isStaged())
    return (report(loc, Rule::TypeMismatch)
            << "needs one matrix, but got " << type)
        .help("choose a stage first");
  if (adaptor.getSize() > type.getColumns())
    return report(loc, Rule::OutOfBounds)
           << "cannot take " << adaptor.getSize() << " of a dimension of "
           << type.getColumns();
  return infer(loc, {int64_t(kTmemLanes), int64_t(adaptor.getSize())},
               type.getElementType(), results);
}

LogicalResult TmemBitcastOp::inferReturnTypes(MLIRContext *context,
                                              std::optional<Location> at,
                                              Adaptor adaptor,
                                              SmallVectorImpl<Type> &results) {
  Location loc = at.value_or(UnknownLoc::get(context));
  auto type = getFirstOperandType<TmemType>(loc, adaptor, "tensor memory");
  if (!type || !adaptor.getElementAttr())
    return failure();
  SmallVector<int64_t> shape(type.getShape());
  if (getDataType(adaptor.getElement()))
    shape.back() =
        type.getCells() * kCellBytes / getByteWidth(adaptor.getElement());
  return infer(loc, shape, adaptor.getElement(), results);
}
