//===- Types.cpp - Tensors, fragments and tokens --------------------------===//

#include "cake/Dialect/Cake/FragmentLayout.h"
#include "mlir/IR/DialectImplementation.h"

using namespace mlir;
using namespace cake;

/// In the order of `plan::Access`.
static constexpr StringLiteral kAccesses[] = {"in", "out", "inout"};
static constexpr unsigned kDefaultAlignment = 16;
static constexpr unsigned kMaxTensorRank = 8;
/// Well above what a thread can hold: 255 registers of four bytes.
static constexpr unsigned kMaxFragmentElements = 1024;

Type GlobalTensorType::parse(AsmParser &parser) {
  SMLoc loc = parser.getCurrentLocation();
  StringRef keyword;
  if (parser.parseLess() || parser.parseKeyword(&keyword))
    return {};
  const auto *access = llvm::find(kAccesses, keyword);
  if (access == std::end(kAccesses)) {
    parser.emitError(loc) << "expected 'in', 'out' or 'inout'";
    return {};
  }
  Builder &builder = parser.getBuilder();
  SmallVector<Attribute> shape;
  auto parseDimension = [&]() -> ParseResult {
    std::string name;
    int64_t size = 0;
    if (succeeded(parser.parseOptionalQuestion()))
      shape.push_back(builder.getUnitAttr());
    else if (succeeded(parser.parseOptionalKeywordOrString(&name)))
      shape.push_back(builder.getStringAttr(name));
    else if (parser.parseInteger(size))
      return failure();
    else
      shape.push_back(builder.getI64IntegerAttr(size));
    return success();
  };
  Type element;
  bool strided = false;
  unsigned alignment = kDefaultAlignment;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                     parseDimension) ||
      parser.parseType(element))
    return {};
  while (succeeded(parser.parseOptionalComma())) {
    if (succeeded(parser.parseOptionalKeyword("strided")))
      strided = true;
    else if (parser.parseKeyword("align", " or 'strided'") ||
             parser.parseInteger(alignment))
      return {};
  }
  if (parser.parseGreater())
    return {};
  return parser.getChecked<GlobalTensorType>(
      loc, parser.getContext(), static_cast<plan::Access>(access - kAccesses),
      ArrayRef(shape), element, strided, alignment);
}

void GlobalTensorType::print(AsmPrinter &printer) const {
  printer << "<" << kAccesses[static_cast<unsigned>(getAccess())] << " [";
  llvm::interleaveComma(getShape(), printer, [&](Attribute dimension) {
    if (auto name = dyn_cast<StringAttr>(dimension))
      printer.printKeywordOrString(name);
    else if (auto size = dyn_cast<IntegerAttr>(dimension))
      printer << size.getInt();
    else
      printer << "?";
  });
  printer << "] " << getElementType();
  if (getStrided())
    printer << ", strided";
  if (getAlignment() != kDefaultAlignment)
    printer << ", align " << getAlignment();
  printer << ">";
}

LogicalResult
GlobalTensorType::verify(function_ref<InFlightDiagnostic()> emitError,
                         plan::Access, ArrayRef<Attribute> shape,
                         Type elementType, bool, unsigned alignment) {
  if (!getDataType(elementType))
    return emitError() << "a tensor cannot hold " << elementType;
  if (shape.empty() || shape.size() > kMaxTensorRank)
    return emitError() << "needs 1 to " << kMaxTensorRank
                       << " dimensions, but got " << shape.size();
  for (Attribute dimension : shape) {
    auto size = dyn_cast<IntegerAttr>(dimension);
    if (size && (size.getInt() < 1 || size.getInt() > INT32_MAX))
      return emitError() << "needs dimensions from 1 to " << INT32_MAX
                         << ", but got " << size.getInt();
    if (auto name = dyn_cast<StringAttr>(dimension); name && name.empty())
      return emitError() << "a size needs a name";
  }
  if (!llvm::isPowerOf2_32(alignment) || alignment < getByteWidth(elementType))
    return emitError() << "needs an alignment that is a power of two and at "
                          "least one element, but got "
                       << alignment;
  return success();
}

static ParseResult parseMatrixShape(AsmParser &parser,
                                    SmallVectorImpl<int64_t> &shape,
                                    bool withTrailingX) {
  SMLoc loc = parser.getCurrentLocation();
  if (parser.parseLess() ||
      parser.parseDimensionList(shape, /*allowDynamic=*/false, withTrailingX))
    return failure();
  if (shape.size() != 2)
    return parser.emitError(loc) << "expected rows and columns";
  return success();
}

Type FragmentType::parse(AsmParser &parser) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<int64_t> shape;
  Type element;
  if (parseMatrixShape(parser, shape, /*withTrailingX=*/true) ||
      parser.parseType(element) || parser.parseComma())
    return {};
  FailureOr<Layout> layout = FieldParser<Layout>::parse(parser);
  if (failed(layout))
    return {};
  bool partial = succeeded(parser.parseOptionalComma());
  if ((partial && parser.parseKeyword("partial")) || parser.parseGreater())
    return {};
  return parser.getChecked<FragmentType>(loc, parser.getContext(), shape[0],
                                         shape[1], element, *layout, partial);
}

void FragmentType::print(AsmPrinter &printer) const {
  printer << "<" << getRows() << "x" << getColumns() << "x" << getElementType()
          << ", " << stringifyEnum(getLayout())
          << (getPartial() ? ", partial>" : ">");
}

LogicalResult FragmentType::verify(function_ref<InFlightDiagnostic()> emitError,
                                   int64_t rows, int64_t columns,
                                   Type elementType, Layout layout,
                                   bool partial) {
  if (!getDataType(elementType) && !elementType.isSignlessInteger(1))
    return emitError() << "a fragment cannot hold " << elementType;
  FragmentLayout held(rows, columns, layout);
  if (held.isMmaOperand()) {
    int64_t depth = layout == Layout::MmaA ? columns : rows;
    unsigned bits = elementType.getIntOrFloatBitWidth();
    if (rows == 1 || columns == 1 || bits == 1 || bits > 32 ||
        (bits == 8 && depth % FragmentLayout::kMmaDepthBytes != 0))
      return emitError()
             << "an " << stringifyEnum(layout)
             << " fragment needs a tile of 8, 16 or 32-bit elements, "
                "in steps of 32 bytes of depth, but got "
             << rows << "x" << columns << " of " << elementType;
  }
  auto fits = [](int64_t size, int64_t block) {
    return size == 1 || (size > 0 && size % block == 0);
  };
  if (!fits(rows, held.getBlockRows()) ||
      !fits(columns, held.getBlockColumns()) || (rows == 1 && columns == 1))
    return emitError() << "a " << stringifyEnum(layout)
                       << " fragment needs whole blocks of "
                       << held.getBlockRows() << "x" << held.getBlockColumns()
                       << ", or one row or column of them, but got " << rows
                       << "x" << columns;
  if (std::max(rows, columns) > UINT16_MAX ||
      held.getRegisters() > kMaxFragmentElements)
    return emitError() << "a fragment of " << rows << "x" << columns
                       << " cannot fit in registers";
  if (partial && rows > 1 && columns > 1)
    return emitError() << "only a vector can be partial";
  return success();
}

VectorType FragmentType::getRegisterType() const {
  return VectorType::get(FragmentLayout(*this).getRegisters(),
                         getElementType());
}

FragmentType FragmentType::withElement(Type element) const {
  return get(getContext(), getRows(), getColumns(), element, getLayout(),
             getPartial());
}

Type TokenType::parse(AsmParser &parser) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<int64_t> shape;
  if (parseMatrixShape(parser, shape, /*withTrailingX=*/false) ||
      parser.parseGreater())
    return {};
  if (!parser.getChecked<FragmentType>(
          loc, parser.getContext(), shape[0], shape[1],
          Type(parser.getBuilder().getF32Type()), Layout::WgmmaAcc, false))
    return {};
  return get(parser.getContext(), shape[0], shape[1]);
}

void TokenType::print(AsmPrinter &printer) const {
  printer << "<" << getRows() << "x" << getColumns() << ">";
}

FragmentType TokenType::getAccumulator() const {
  return FragmentType::get(getContext(), getRows(), getColumns(),
                           Float32Type::get(getContext()), Layout::WgmmaAcc,
                           /*partial=*/false);
}
