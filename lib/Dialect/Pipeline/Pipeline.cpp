//===- Pipeline.cpp - The cake_pipe dialect -------------------------------===//

#include "cake/Dialect/Pipeline/Pipeline.h"

#include "cake/Dialect/Base/Diagnostics.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace cake;
using namespace cake::pipe;
// The generated parsers and printers use these.
using cake::bar::parseParties; // NOLINT(misc-unused-using-decls)
using cake::bar::printParties; // NOLINT(misc-unused-using-decls)

#include "cake/Dialect/Pipeline/Dialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "cake/Dialect/Pipeline/Types.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "cake/Dialect/Pipeline/Attrs.cpp.inc"
#define GET_OP_CLASSES
#include "cake/Dialect/Pipeline/Ops.cpp.inc"

void PipelineDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "cake/Dialect/Pipeline/Types.cpp.inc"
      >();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "cake/Dialect/Pipeline/Attrs.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "cake/Dialect/Pipeline/Ops.cpp.inc"
      >();
}

static LogicalResult inferSlot(StringAttr ring, Side side,
                               SmallVectorImpl<Type> &results) {
  if (!ring)
    return failure();
  results.push_back(SlotType::get(ring.getContext(), ring, side));
  return success();
}

LogicalResult AcquireOp::inferReturnTypes(MLIRContext *,
                                          std::optional<Location>,
                                          Adaptor adaptor,
                                          SmallVectorImpl<Type> &results) {
  return inferSlot(adaptor.getRingAttr(), Side::Producer, results);
}

LogicalResult WaitOp::inferReturnTypes(MLIRContext *, std::optional<Location>,
                                       Adaptor adaptor,
                                       SmallVectorImpl<Type> &results) {
  return inferSlot(adaptor.getRingAttr(), Side::Consumer, results);
}

LogicalResult TakeOp::inferReturnTypes(MLIRContext *, std::optional<Location>,
                                       Adaptor adaptor,
                                       SmallVectorImpl<Type> &results) {
  return inferSlot(adaptor.getRingAttr(), Side::Consumer, results);
}

static LogicalResult verifySide(Operation *op, Side side) {
  auto slot = cast<SlotType>(op->getOperand(0).getType());
  if (slot.getSide() == side)
    return success();
  return (report(op->getLoc(), Rule::NotAParty)
          << "`" << op->getName().stripDialect() << "` needs a "
          << stringifyEnum(side) << "'s slot, but got a "
          << stringifyEnum(slot.getSide()) << "'s")
      .resource(slot.getRing())
      .help("a producer acquires and commits; a consumer waits and releases");
}

LogicalResult SignalOp::verify() { return verifySide(*this, Side::Producer); }

LogicalResult CommitOp::verify() { return verifySide(*this, Side::Producer); }

LogicalResult WaitPartOp::verify() { return verifySide(*this, Side::Consumer); }

LogicalResult ReleaseOp::verify() { return verifySide(*this, Side::Consumer); }
