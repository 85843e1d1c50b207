//===- Dialect.cpp - Generated code and syntax of the cake_res dialect ----===//

#include "cake/Dialect/Resource/Resource.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace cake::res;

static ParseResult
parseSubscripts(OpAsmParser &parser,
                SmallVectorImpl<OpAsmParser::UnresolvedOperand> &offsets,
                DenseI64ArrayAttr &sizes) {
  SmallVector<int64_t> values;
  auto parseOne = [&]() -> ParseResult {
    int64_t &size = values.emplace_back(ViewOp::kWhole);
    if (succeeded(parser.parseOptionalColon()))
      return success();
    size = ViewOp::kIndexed;
    if (parser.parseOperand(offsets.emplace_back()))
      return failure();
    if (failed(parser.parseOptionalKeyword("size")))
      return success();
    if (parser.parseInteger(size))
      return failure();
    if (size < 1)
      return parser.emitError(parser.getCurrentLocation())
             << "needs a positive size, but got " << size;
    return success();
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseOne))
    return failure();
  sizes = parser.getBuilder().getDenseI64ArrayAttr(values);
  return success();
}

static void printSubscripts(OpAsmPrinter &printer, Operation *,
                            OperandRange offsets, DenseI64ArrayAttr sizes) {
  printer << "[";
  llvm::interleaveComma(sizes.asArrayRef(), printer, [&](int64_t size) {
    if (size == ViewOp::kWhole) {
      printer << ":";
      return;
    }
    printer << offsets.front();
    offsets = offsets.drop_front();
    if (size != ViewOp::kIndexed)
      printer << " size " << size;
  });
  printer << "]";
}

#include "cake/Dialect/Resource/Dialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "cake/Dialect/Resource/Types.cpp.inc"
#define GET_OP_CLASSES
#include "cake/Dialect/Resource/Ops.cpp.inc"

void ResourceDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "cake/Dialect/Resource/Types.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "cake/Dialect/Resource/Ops.cpp.inc"
      >();
}
