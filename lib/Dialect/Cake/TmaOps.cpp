//===- TmaOps.cpp - What a bulk tensor copy can move ----------------------===//

#include "Verifiers.h"
#include "cake/Target/Target.h"

using namespace mlir;
using namespace cake;

/// Checks what is known of the tensor's address and strides. The launch checks
/// what depends on sizes.
static LogicalResult verifyTensor(Location loc, Value tensor, bool stores) {
  auto type = cast<GlobalTensorType>(tensor.getType());
  StringRef name = getTensorName(tensor);
  if (type.getRank() > kMaxTmaRank)
    return report(loc, Rule::InstructionForm)
           << "TMA takes at most " << kMaxTmaRank << " dimensions, but `"
           << name << "` has " << type.getRank();
  if (type.getAlignment() < kTmaGlobalAlignment)
    return (report(loc, Rule::Misaligned)
            << "TMA needs an alignment of " << kTmaGlobalAlignment
            << " bytes, but `" << name << "` declares " << type.getAlignment())
        .resource(name);
  auto columns = dyn_cast<IntegerAttr>(type.getShape().back());
  if (!columns)
    return success();
  int64_t rowBytes = columns.getInt() * getByteWidth(type.getElementType());
  bool isStride = type.getRank() > 1 && !type.getStrided();
  if (rowBytes % kTmaGlobalAlignment == 0 || !(isStride || stores))
    return success();
  return (report(loc, Rule::Misaligned)
          << "TMA " << (isStride ? "needs strides" : "stores rows")
          << " in multiples of " << kTmaGlobalAlignment
          << " bytes, but a row of `" << name << "` has " << rowBytes)
      .resource(name)
      .help("pad the rows, or use ordinary loads and stores");
}

/// Checks that `view` is made of boxes, when `shares` CTAs split its rows.
static LogicalResult verifyBoxes(Location loc, res::BufferType view,
                                 unsigned shares) {
  SmallVector<int64_t> box(view.getShape());
  bool panels = view.getSwizzle() != 0 && view.getRank() == 2;
  bool dense =
      panels ? box.back() % view.getPanelWidth() == 0
             : view.isContiguous() && (view.getSwizzle() == 0 ||
                                       box.back() == view.getPanelWidth());
  if (view.getTransposed() || !dense)
    return (report(loc, Rule::LayoutMismatch)
            << "TMA moves dense boxes, of whole panels if swizzled, but got "
            << view)
        .help("copy a view that is neither padded, transposed nor narrower "
              "than its buffer's rows or panels");
  if (panels)
    box.back() = view.getPanelWidth();
  if (box.front() % shares != 0)
    return report(loc, Rule::InstructionForm)
           << "cannot share " << box.front() << " rows among " << shares
           << " CTAs";
  box.front() /= shares;
  if (*llvm::max_element(box) > kMaxTmaBox)
    return (report(loc, Rule::InstructionForm)
            << "a TMA box has at most " << kMaxTmaBox
            << " elements along each dimension, but got "
            << *llvm::max_element(box))
        .help("split the copy");
  int64_t rowBytes = box.back() * view.getElementBytes();
  if (rowBytes % kTmaGlobalAlignment != 0)
    return report(loc, Rule::Misaligned)
           << "a TMA box needs rows of a multiple of " << kTmaGlobalAlignment
           << " bytes, but got " << rowBytes;
  return success();
}

template <typename Copy>
static LogicalResult verifyCopy(Copy op, unsigned shares, bool stores) {
  Location loc = op.getLoc();
  res::BufferType view = op.getView().getType();
  if (failed(verifyIndices(loc, op.getTensor(), op.getOrigin())) ||
      failed(verifyElement(loc, view.getElementType(), op.getTensor())) ||
      failed(verifyDims(loc, op.getTensor(), op.getDims(), view.getRank())))
    return failure();
  unsigned rank = op.getOrigin().size();
  if (getSpannedDims(op.getDims(), rank, view.getRank()).back() != rank - 1)
    return report(loc, Rule::InstructionForm)
           << "a TMA box must span the tensor's last dimension";
  return failure(failed(verifyTensor(loc, op.getTensor(), stores)) ||
                 failed(verifyBoxes(loc, view, shares)));
}

unsigned TmaLoadOp::getShares() {
  std::optional<Multicast> multicast = getMulticast();
  auto kernel = (*this)->getParentOfType<KernelOp>();
  if (!multicast || !kernel)
    return 1;
  if (*multicast == Multicast::Cluster)
    return std::max(kernel.getClusterSize(), 1U);
  return std::max(kernel.getClusterShape()[static_cast<unsigned>(*multicast)],
                  1U);
}

LogicalResult TmaLoadOp::verify() {
  return failure(failed(bar::verifySingle(getLoc(), getBarrier())) ||
                 failed(verifyCopy(*this, getShares(), /*stores=*/false)));
}

static bool canReduce(AtomicKind kind, Type element) {
  bool orders = element.isInteger(32) || element.isF16() || element.isBF16();
  if (kind == AtomicKind::Add)
    return orders || element.isF32();
  return orders && (kind == AtomicKind::Min || kind == AtomicKind::Max);
}

LogicalResult TmaStoreOp::verify() {
  Type element = getView().getType().getElementType();
  if (std::optional<AtomicKind> kind = getReduce();
      kind && !canReduce(*kind, element))
    return report(getLoc(), Rule::InstructionForm)
           << "TMA cannot reduce " << element << " by " << stringifyEnum(*kind);
  return failure(failed(verifyWritable(getLoc(), getTensor())) ||
                 failed(verifyCopy(*this, 1, /*stores=*/true)));
}
