//===- WgmmaOps.cpp - The forms of a warpgroup matrix product -------------===//

#include "Verifiers.h"
#include "cake/Target/Target.h"

using namespace mlir;
using namespace cake;

namespace {
struct Matrix {
  int64_t rows, columns;
  Type element;
};
} // namespace

static FailureOr<Matrix> getOperandMatrix(Location loc, Type type,
                                          StringRef name) {
  if (auto held = dyn_cast<FragmentType>(type); held && name == "A") {
    if (held.getLayout() != Layout::WgmmaA || !held.isTile())
      return (report(loc, Rule::TypeMismatch)
              << "operand A in registers must be a wgmma_a tile, but got "
              << type)
          .help("change an accumulator's layout with `as_operand`");
    return Matrix{held.getRows(), held.getColumns(), held.getElementType()};
  }
  auto view = dyn_cast<res::BufferType>(type);
  if (!view || view.getRank() != 2)
    return report(loc, Rule::TypeMismatch)
           << "operand " << name << " must be a view of 2 dimensions, but got "
           << type;
  if (view.getSwizzle() == 0)
    return (report(loc, Rule::LayoutMismatch)
            << "wgmma reads operand " << name
            << " as swizzled, but it is stored in plain rows")
        .help("declare the buffer with a swizzle of 32, 64 or 128");
  return Matrix{view.getShape()[0], view.getShape()[1], view.getElementType()};
}

/// The columns of a sparse A that one word in each thread describes.
static constexpr int64_t kMetadataColumns = 64;

static LogicalResult checkSparse(Location loc, VectorType metadata,
                                 const Matrix &a, res::BufferType b) {
  if (b.getTransposed() && b.getSwizzle() < 2 * kWgmmaDepthBytes)
    return (report(loc, Rule::SplitSwizzleAtom)
            << "a sparse product reads " << 2 * kWgmmaDepthBytes
            << " bytes of each row of B at once, but its swizzle is "
            << b.getSwizzle())
        .help("declare the buffer with a swizzle of 64 or 128");
  int64_t words = a.rows / kWgmmaRows *
                  llvm::divideCeilSigned(b.getShape()[0], kMetadataColumns);
  if (metadata.getNumElements() != words ||
      !metadata.getElementType().isInteger(32))
    return report(loc, Rule::TypeMismatch)
           << "needs " << words << " i32 of metadata in each thread, one for "
           << "each " << kWgmmaRows << " rows and " << kMetadataColumns
           << " of K, but got " << metadata;
  return success();
}

LogicalResult WgmmaOp::inferReturnTypes(MLIRContext *context,
                                        std::optional<Location> at,
                                        Adaptor adaptor,
                                        SmallVectorImpl<Type> &results) {
  Location loc = at.value_or(UnknownLoc::get(context));
  ValueRange operands = adaptor.getOperands();
  if (operands.size() < 2)
    return report(loc, Rule::TypeMismatch) << "needs operands A and B";
  FailureOr<Matrix> a = getOperandMatrix(loc, operands[0].getType(), "A");
  if (failed(a))
    return failure();
  FailureOr<Matrix> b = getOperandMatrix(loc, operands[1].getType(), "B");
  if (failed(b))
    return failure();
  auto metadata = dyn_cast<VectorType>(operands.back().getType());
  int64_t spread = metadata ? 2 : 1;
  if (a->columns * spread != b->rows || a->element != b->element)
    return (report(loc, Rule::TypeMismatch)
            << "cannot multiply " << a->rows << "x" << a->columns << " of "
            << a->element << " by " << b->rows << "x" << b->columns << " of "
            << b->element)
        .help(metadata ? "a sparse A is Mx(K/2) and B is KxN, of one type; "
                         "transpose a buffer that is stored as NxK"
                       : "A is MxK and B is KxN, of one type; transpose a "
                         "buffer that is stored as NxK");
  if (!isa<FloatType>(a->element) || getByteWidth(a->element) > 2)
    return report(loc, Rule::InstructionForm)
           << "needs operands of 16-bit or 8-bit floats, but got "
           << a->element;
  auto aView = dyn_cast<res::BufferType>(operands[0].getType());
  if (getByteWidth(a->element) == 1 &&
      (!aView || aView.getTransposed() ||
       !cast<res::BufferType>(operands[1].getType()).getTransposed()))
    return report(loc, Rule::InstructionForm)
           << "8-bit operands must lie in shared memory, stored as MxK and NxK";
  int64_t depth = spread * kWgmmaDepthBytes / getByteWidth(a->element);
  if (a->rows % kWgmmaRows != 0 || b->rows % depth != 0 ||
      b->columns % kWgmmaColumnStep != 0 || b->columns > kWgmmaMaxColumns)
    return report(loc, Rule::InstructionForm)
           << "needs M a multiple of " << kWgmmaRows << ", N a multiple of "
           << kWgmmaColumnStep << " up to " << kWgmmaMaxColumns
           << " and K a multiple of " << depth << ", but got M=" << a->rows
           << ", N=" << b->columns << ", K=" << b->rows;
  if (metadata &&
      failed(checkSparse(loc, metadata, *a,
                         cast<res::BufferType>(operands[1].getType()))))
    return failure();
  int64_t registers = a->rows * b->columns / kWarpgroupWarps / kWarpSize;
  if (registers >= kMaxThreadRegisters)
    return report(loc, Rule::RegisterBudget)
           << "the accumulator alone needs " << registers
           << " registers, but a thread has at most " << kMaxThreadRegisters;
  results.push_back(TokenType::get(context, a->rows, b->columns));
  return success();
}

LogicalResult WgmmaOp::verify() {
  if (failed(verifyLeadingOperands(*this, 2)))
    return failure();
  Value accumulator = getAccumulator();
  if (!accumulator && getAccumulate())
    return report(getLoc(), Rule::TypeMismatch)
           << "`accumulate` needs an accumulator";
  if (accumulator && accumulator.getType() != getType() &&
      accumulator.getType() != getType().getAccumulator())
    return report(getLoc(), Rule::TypeMismatch)
           << "needs an accumulator " << getType().getAccumulator()
           << " or its token, but got " << accumulator.getType();
  return success();
}

LogicalResult WgmmaWaitOp::inferReturnTypes(MLIRContext *context,
                                            std::optional<Location> at,
                                            Adaptor adaptor,
                                            SmallVectorImpl<Type> &results) {
  Location loc = at.value_or(UnknownLoc::get(context));
  ValueRange tokens = adaptor.getOperands();
  if (tokens.empty() ||
      !llvm::all_of(tokens.getTypes(), llvm::IsaPred<TokenType>))
    return report(loc, Rule::TypeMismatch) << "needs the tokens of products";
  for (Type token : tokens.getTypes())
    results.push_back(cast<TokenType>(token).getAccumulator());
  return success();
}
