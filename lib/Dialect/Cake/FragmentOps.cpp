//===- FragmentOps.cpp - Computing on tiles in registers ------------------===//

#include "Verifiers.h"
#include "cake/Dialect/Cake/FragmentLayout.h"

using namespace mlir;
using namespace cake;

static LogicalResult infer(Location loc, int64_t rows, int64_t columns,
                           Type element, Layout layout, bool partial,
                           SmallVectorImpl<Type> &results) {
  results.push_back(FragmentType::getChecked([&] { return emitError(loc); },
                                             loc.getContext(), rows, columns,
                                             element, layout, partial));
  return success(results.back() != nullptr);
}

static FailureOr<SmallVector<FragmentType>> getInputTypes(Location loc,
                                                          ValueRange inputs) {
  if (inputs.empty() ||
      !llvm::all_of(inputs.getTypes(), llvm::IsaPred<FragmentType>))
    return report(loc, Rule::TypeMismatch) << "needs fragments as its inputs";
  return llvm::map_to_vector(inputs.getTypes(), llvm::CastTo<FragmentType>);
}

/// For the ops that go by the position of each element.
static LogicalResult verifyHasPositions(Location loc, FragmentType type) {
  if (!FragmentLayout(type).isMmaOperand())
    return success();
  return (report(loc, Rule::InstructionForm)
          << "cannot work on an " << stringifyEnum(type.getLayout())
          << " fragment")
      .help("load each operand of `mma` with `ldmatrix`, or make it from an "
            "mma_acc fragment with `as_operand` or `as_operand_b`");
}

/// Checks that `body` is arithmetic on `copies` elements of each input.
static LogicalResult verifyBody(Location loc, Block &body, ValueRange inputs,
                                unsigned copies) {
  SmallVector<Type> elements;
  for (unsigned copy = 0; copy < copies; ++copy)
    for (Type input : inputs.getTypes())
      elements.push_back(cast<FragmentType>(input).getElementType());
  if (body.getArgumentTypes() != TypeRange(elements))
    return report(loc, Rule::TypeMismatch)
           << "the body must take (" << elements << ")";
  if (body.empty() || !isa<YieldOp>(body.back()))
    return report(loc, Rule::InvalidIr) << "the body must end in `cake.yield`";
  for (Operation &op : body.without_terminator()) {
    StringRef dialect = op.getName().getDialectNamespace();
    if (dialect != "arith" && dialect != "math" && dialect != "vector" &&
        !isa<LaneOp, CtaIdOp, GridSizeOp, ClusterRankOp>(op))
      return (report(op.getLoc(), Rule::Misplaced)
              << "only arithmetic can run on each element, but got `"
              << op.getName() << "`")
          .help("compute it beforehand, and choose between values with a "
                "select");
  }
  return success();
}

LogicalResult SplatOp::verify() {
  if (getValue().getType() != getType().getElementType())
    return report(getLoc(), Rule::TypeMismatch)
           << "cannot fill " << getType() << " with " << getValue().getType();
  return success();
}

LogicalResult CoordinatesOp::verify() {
  if (getType().isTile() || getType().getPartial() ||
      !getType().getElementType().isSignlessInteger(32))
    return report(getLoc(), Rule::TypeMismatch)
           << "coordinates are a vector of i32, but got " << getType();
  return success();
}

LogicalResult MapOp::inferReturnTypes(MLIRContext *context,
                                      std::optional<Location> at,
                                      Adaptor adaptor,
                                      SmallVectorImpl<Type> &results) {
  Location loc = at.value_or(UnknownLoc::get(context));
  auto inputs = getInputTypes(loc, adaptor.getOperands());
  if (failed(inputs))
    return failure();
  int64_t rows = 1, columns = 1;
  bool partial = false;
  for (FragmentType input : *inputs) {
    rows = std::max(rows, input.getRows());
    columns = std::max(columns, input.getColumns());
    partial |= input.getPartial();
  }
  Layout layout = inputs->front().getLayout();
  for (FragmentType input : *inputs)
    if (input.getLayout() != layout ||
        !llvm::is_contained({int64_t(1), rows}, input.getRows()) ||
        !llvm::is_contained({int64_t(1), columns}, input.getColumns()))
      return report(loc, Rule::TypeMismatch)
             << "cannot broadcast " << input << " to " << rows << "x" << columns
             << " in the layout " << stringifyEnum(layout);
  partial &= rows == 1 || columns == 1;

  RegionRange regions = adaptor.getRegions();
  if (regions.empty() || regions[0]->empty() || regions[0]->front().empty() ||
      !isa<YieldOp>(regions[0]->front().back()))
    return report(loc, Rule::InvalidIr) << "the body must end in `cake.yield`";
  if (regions[0]->front().back().getNumOperands() == 0)
    return report(loc, Rule::InvalidIr) << "the body must yield a value";
  for (Type element : regions[0]->front().back().getOperandTypes())
    if (failed(infer(loc, rows, columns, element, layout, partial, results)))
      return failure();
  return success();
}

LogicalResult MapOp::verifyRegions() {
  auto first = cast<FragmentType>(getInputs().front().getType());
  for (Type type : llvm::concat<Type>(getOperandTypes(), getResultTypes())) {
    Type element = cast<FragmentType>(type).getElementType();
    if (FragmentLayout(first).isMmaOperand() &&
        element.getIntOrFloatBitWidth() !=
            first.getElementType().getIntOrFloatBitWidth())
      return report(getLoc(), Rule::TypeMismatch)
             << "a map over " << first
             << " keeps the width of its elements, but got " << element;
  }
  return verifyBody(getLoc(), *getBody(), getInputs(), 1);
}

LogicalResult ReduceOp::inferReturnTypes(MLIRContext *context,
                                         std::optional<Location> at,
                                         Adaptor adaptor,
                                         SmallVectorImpl<Type> &results) {
  Location loc = at.value_or(UnknownLoc::get(context));
  auto inputs = getInputTypes(loc, adaptor.getOperands());
  if (failed(inputs) || !adaptor.getAxisAttr())
    return failure();
  FragmentType first = inputs->front();
  if (failed(verifyHasPositions(loc, first)))
    return failure();
  bool acrossRow = adaptor.getAxis() == 1;
  int64_t reduced = acrossRow ? first.getColumns() : first.getRows();
  if (!first.isTile() &&
      (!first.getPartial() || reduced != 1 || adaptor.getPartial()))
    return report(loc, Rule::TypeMismatch)
           << "needs a tile, or a partial vector to finish along this axis, "
              "but got "
           << first;
  if (!acrossRow && FragmentLayout(first).getWarps() != 1)
    return (report(loc, Rule::InstructionForm)
            << "a column of " << first << " is spread over several warps")
        .help("reduce each `warp_slice`, and combine through shared memory");
  for (FragmentType input : *inputs) {
    if (input != first.withElement(input.getElementType()))
      return report(loc, Rule::TypeMismatch)
             << "cannot reduce " << first << " together with " << input;
    if (failed(infer(loc, acrossRow ? first.getRows() : 1,
                     acrossRow ? 1 : first.getColumns(), input.getElementType(),
                     first.getLayout(), adaptor.getPartial(), results)))
      return failure();
  }
  return success();
}

LogicalResult ReduceOp::verifyRegions() {
  Block &body = *getBody();
  if (failed(verifyBody(getLoc(), body, getInputs(), 2)))
    return failure();
  TypeRange elements =
      ValueRange(body.getArguments().take_front(getInputs().size()));
  if (TypeRange(body.back().getOperands()) != elements)
    return report(getLoc(), Rule::TypeMismatch)
           << "the combiner must return (" << elements << ")";
  return success();
}

LogicalResult SliceOp::inferReturnTypes(MLIRContext *context,
                                        std::optional<Location> at,
                                        Adaptor adaptor,
                                        SmallVectorImpl<Type> &results) {
  Location loc = at.value_or(UnknownLoc::get(context));
  auto type = getFirstOperandType<FragmentType>(loc, adaptor, "a fragment");
  if (!type || failed(verifyHasPositions(loc, type)))
    return failure();
  ArrayRef<int64_t> offsets = adaptor.getOffsets(), sizes = adaptor.getSizes();
  if (offsets.size() != 2 || sizes.size() != 2)
    return report(loc, Rule::TypeMismatch) << "needs 2 offsets and 2 sizes";
  FragmentLayout layout(type);
  int64_t extents[] = {type.getRows(), type.getColumns()};
  int64_t blocks[] = {layout.getBlockRows(), layout.getBlockColumns()};
  for (auto [offset, size, extent, block] :
       llvm::zip(offsets, sizes, extents, blocks)) {
    if (offset < 0 || size < 1 || size > extent - offset)
      return report(loc, Rule::OutOfBounds)
             << "cannot take " << size << " from " << offset
             << " of a dimension of " << extent;
    if (extent > 1 && (offset % block != 0 || size % block != 0))
      return report(loc, Rule::InstructionForm)
             << "a slice of " << type << " takes whole blocks of " << blocks[0]
             << "x" << blocks[1];
  }
  return infer(loc, sizes[0], sizes[1], type.getElementType(), type.getLayout(),
               type.getPartial(), results);
}

LogicalResult AsOperandOp::inferReturnTypes(MLIRContext *context,
                                            std::optional<Location> at,
                                            Adaptor adaptor,
                                            SmallVectorImpl<Type> &results) {
  Location loc = at.value_or(UnknownLoc::get(context));
  auto type = getFirstOperandType<FragmentType>(loc, adaptor, "a fragment");
  if (!type)
    return failure();
  bool ofWarp = type.getLayout() == Layout::MmaAcc;
  if ((!ofWarp && type.getLayout() != Layout::WgmmaAcc) || !type.isTile() ||
      getByteWidth(type.getElementType()) != 2)
    return report(loc, Rule::TypeMismatch)
           << "needs an accumulator tile of 16-bit elements, but got " << type;
  return infer(loc, type.getRows(), type.getColumns(), type.getElementType(),
               ofWarp ? Layout::MmaA : Layout::WgmmaA, /*partial=*/false,
               results);
}

static LogicalResult verifyWarpTile(Location loc, FragmentType type,
                                    bool anyWidth) {
  if ((type.getLayout() == Layout::MmaAcc ||
       type.getLayout() == Layout::MmaA) &&
      type.isTile() &&
      (anyWidth || type.getElementType().getIntOrFloatBitWidth() == 16))
    return success();
  return report(loc, Rule::TypeMismatch)
         << "needs an mma_acc or mma_a tile of 16-bit elements, but got "
         << type;
}

LogicalResult AsOperandBOp::inferReturnTypes(MLIRContext *context,
                                             std::optional<Location> at,
                                             Adaptor adaptor,
                                             SmallVectorImpl<Type> &results) {
  Location loc = at.value_or(UnknownLoc::get(context));
  auto type = getFirstOperandType<FragmentType>(loc, adaptor, "a fragment");
  bool transposed = adaptor.getTransposed();
  if (!type || failed(verifyWarpTile(
                   loc, type, transposed && type.getLayout() == Layout::MmaA)))
    return failure();
  return infer(loc, transposed ? type.getColumns() : type.getRows(),
               transposed ? type.getRows() : type.getColumns(),
               type.getElementType(), Layout::MmaB, /*partial=*/false, results);
}

LogicalResult MovmatrixOp::inferReturnTypes(MLIRContext *context,
                                            std::optional<Location> at,
                                            Adaptor adaptor,
                                            SmallVectorImpl<Type> &results) {
  Location loc = at.value_or(UnknownLoc::get(context));
  auto type = getFirstOperandType<FragmentType>(loc, adaptor, "a fragment");
  if (!type || failed(verifyWarpTile(loc, type, /*anyWidth=*/false)))
    return failure();
  return infer(loc, type.getColumns(), type.getRows(), type.getElementType(),
               type.getLayout(), /*partial=*/false, results);
}

LogicalResult WarpSliceOp::inferReturnTypes(MLIRContext *context,
                                            std::optional<Location> at,
                                            Adaptor adaptor,
                                            SmallVectorImpl<Type> &results) {
  Location loc = at.value_or(UnknownLoc::get(context));
  auto type = getFirstOperandType<FragmentType>(loc, adaptor, "a fragment");
  if (!type)
    return failure();
  if (type.getLayout() != Layout::WgmmaAcc || type.getRows() != kWgmmaRows)
    return report(loc, Rule::TypeMismatch)
           << "needs a wgmma_acc fragment of " << kWgmmaRows
           << " rows, but got " << type;
  return infer(loc, FragmentLayout::kWarpRows, type.getColumns(),
               type.getElementType(), Layout::MmaAcc, type.getPartial(),
               results);
}

LogicalResult UnpackOp::inferReturnTypes(MLIRContext *context,
                                         std::optional<Location> at,
                                         Adaptor adaptor,
                                         SmallVectorImpl<Type> &results) {
  Location loc = at.value_or(UnknownLoc::get(context));
  auto type = getFirstOperandType<FragmentType>(loc, adaptor, "a fragment");
  if (!type)
    return failure();
  results.push_back(type.getRegisterType());
  return success();
}

LogicalResult PackOp::verify() {
  if (getSource().getType() != getType().getRegisterType())
    return report(getLoc(), Rule::TypeMismatch)
           << "a thread holds " << getType().getRegisterType() << " of "
           << getType() << ", but got " << getSource().getType();
  return success();
}

//===----------------------------------------------------------------------===//
// Between registers and memory
//===----------------------------------------------------------------------===//

/// The shape of the memory that `type` is loaded from or stored to.
static SmallVector<int64_t> getMemoryShape(FragmentType type) {
  if (type.isTile())
    return {type.getRows(), type.getColumns()};
  return {type.getRows() * type.getColumns()};
}

static LogicalResult verifyView(Location loc, FragmentType type, Value view) {
  if (cast<res::BufferType>(view.getType()).getShape() !=
      ArrayRef(getMemoryShape(type)))
    return report(loc, Rule::TypeMismatch)
           << type << " needs a view of [" << getMemoryShape(type)
           << "], but got " << view.getType();
  return verifyElement(loc, type.getElementType(), view);
}

template <typename Access>
static LogicalResult verifyAccess(Access op, FragmentType type) {
  Location loc = op.getLoc();
  if (failed(verifyHasPositions(loc, type)))
    return failure();
  if (type.getPartial())
    return (report(loc, Rule::TypeMismatch)
            << "a partial vector has no place in memory")
        .help("finish the reduction first");
  if (auto mask = op.getMask()) {
    FragmentType given = mask.getType();
    if (!given.getElementType().isSignlessInteger(1) || given.getPartial() ||
        given.getLayout() != type.getLayout() ||
        (given.getRows() != 1 && given.getRows() != type.getRows()) ||
        (given.getColumns() != 1 && given.getColumns() != type.getColumns()))
      return report(loc, Rule::TypeMismatch)
             << given << " cannot mask " << type;
  }
  Value memory = op.getMemory();
  if (isa<res::BufferType>(memory.getType())) {
    if (!op.getOrigin().empty() || op.getDims())
      return (report(loc, Rule::TypeMismatch) << "a buffer takes no origin")
          .help("pass a view of the fragment's shape");
    return verifyView(loc, type, memory);
  }
  return failure(
      failed(verifyIndices(loc, memory, op.getOrigin())) ||
      failed(verifyDims(loc, memory, op.getDims(), type.isTile() ? 2 : 1)) ||
      failed(verifyElement(loc, type.getElementType(), memory)));
}

LogicalResult LoadFragmentOp::verify() {
  if (failed(verifyLeadingOperands(*this, 1)))
    return failure();
  return verifyAccess(*this, getType());
}

LogicalResult StoreFragmentOp::verify() {
  if (failed(verifyLeadingOperands(*this, 2)))
    return failure();
  return failure(failed(verifyAccess(*this, getValue().getType())) ||
                 failed(verifyWritable(getLoc(), getMemory())));
}

static LogicalResult verifyMatrices(Location loc, FragmentType type,
                                    Value view) {
  if (FragmentLayout(type).hasWholeRows())
    return (report(loc, Rule::InstructionForm)
            << "cannot move a fragment whose threads hold whole rows")
        .help("use `load_fragment` or `store_fragment`");
  if (!type.isTile() || getByteWidth(type.getElementType()) != 2 ||
      type.getColumns() % 16 != 0)
    return report(loc, Rule::InstructionForm)
           << "needs a tile of 16-bit elements and a multiple of 16 columns, "
              "but got "
           << type;
  return verifyView(loc, type, view);
}

LogicalResult LdmatrixOp::inferReturnTypes(MLIRContext *context,
                                           std::optional<Location> at,
                                           Adaptor adaptor,
                                           SmallVectorImpl<Type> &results) {
  Location loc = at.value_or(UnknownLoc::get(context));
  auto view = getFirstOperandType<res::BufferType>(loc, adaptor, "a buffer");
  if (!view || !adaptor.getLayoutAttr())
    return failure();
  if (view.getRank() != 2)
    return report(loc, Rule::TypeMismatch)
           << "needs a view of 2 dimensions, but got " << view;
  return infer(loc, view.getShape()[0], view.getShape()[1],
               view.getElementType(), adaptor.getLayout(), /*partial=*/false,
               results);
}

LogicalResult LdmatrixOp::verify() {
  if (!FragmentLayout(getType()).isMmaOperand())
    return verifyMatrices(getLoc(), getType(), getView());
  res::BufferType view = getView().getType();
  if (view.getElementBytes() != 2 &&
      view.getTransposed() != (getLayout() == Layout::MmaB))
    return (report(getLoc(), Rule::InstructionForm)
            << "only 16-bit elements can be transposed, but got " << view)
        .help("store A as MxK, and B as NxK");
  return success();
}

LogicalResult StmatrixOp::verify() {
  FragmentType type = getValue().getType();
  return failure(failed(verifyHasPositions(getLoc(), type)) ||
                 failed(verifyMatrices(getLoc(), type, getView())));
}
