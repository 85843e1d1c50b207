//===- Tma.cpp - Tensor maps, boxes and multicast -------------------------===//

#include "Expander.h"

using namespace mlir;
using namespace cake;

template <typename Copy>
void Expander::forEachBox(Copy op, unsigned shares, Value share,
                          function_ref<void(Value, Value, ValueRange)> issue) {
  View view = getView(op.getView());
  Values coordinates = getAll(op.getOrigin());
  SmallVector<int64_t> shape(view.type.getShape());
  SmallVector<int64_t> dims =
      getSpannedDims(op.getDims(), coordinates.size(), shape.size());
  int64_t columns = shape.back();
  if (view.type.getSwizzle() != 0)
    shape.back() = view.type.getPanelWidth();
  int64_t panels = columns / shape.back();
  shape.front() /= shares;

  plan::Parameter map{plan::Parameter::Kind::TensorMap,
                      cast<BlockArgument>(op.getTensor()).getArgNumber()};
  map.box.assign(coordinates.size(), 1);
  for (auto [dimension, size] : llvm::zip(dims, shape))
    map.box[dimension] = size;
  map.swizzle = view.type.getSwizzle();
  map.stores = std::is_same_v<Copy, TmaStoreOp>;
  Value parameter = getParameter(map, b.getType<hw::TensorMapType>());

  Value skipped = b.mul(share, shape.front());
  coordinates[dims.front()] = b.add(coordinates[dims.front()], skipped);
  Value address = b.add(view.address, b.mul(skipped, view.type.getStride(0)));
  for (int64_t panel = 0; panel < panels; ++panel) {
    Values at = coordinates;
    at.back() = b.add(at.back(), panel * shape.back());
    issue(b.add(address, panel * view.type.getPanelStride()), parameter, at);
  }
}

void Expander::expand(TmaLoadOp op) {
  // The CTAs that share the copy have ranks `stride` apart.
  unsigned shares = op.getShares(), stride = 1;
  Value share = b.i32(0), ranks;
  if (shares > 1) {
    if (op.getMulticast() != Multicast::Cluster)
      for (unsigned axis = 0; axis < unsigned(*op.getMulticast()); ++axis)
        stride *= kernel.getClusterShape()[axis];
    Value rank = hw::ClusterRankOp::create(b);
    share = b.rem(b.div(rank, stride), shares);
    int64_t group = 0;
    for (unsigned i = 0; i < shares; ++i)
      group |= int64_t(1) << (i * stride);
    ranks = b.i32(group);
    if (shares != kernel.getClusterSize())
      ranks = b.binary<arith::ShLIOp>(ranks, b.sub(rank, b.mul(share, stride)));
  }

  View view = getView(op.getView());
  Value barrier = get(op.getBarrier());
  Values uniform = getAll(op.getOrigin());
  uniform.append({view.address, barrier});
  asElected(op, Among::Team, uniform, [&] {
    int64_t bytes = llvm::product_of(view.type.getShape(),
                                     int64_t(view.type.getElementBytes()));
    if (op.getPair())
      b.when(b.equal(b.rem(hw::ClusterRankOp::create(b), 2), int64_t(0)),
             [&] { emit<hw::MbarrierExpectOp>(barrier, 2 * bytes); });
    else
      emit<hw::MbarrierExpectOp>(barrier, bytes);
    forEachBox(op, shares, share, [&](Value address, Value map, ValueRange at) {
      emit<hw::TmaLoadOp>(address, view.buffer, map, at, barrier, ranks,
                          op.getCache(), op.getPair());
    });
  });
}

void Expander::expand(TmaStoreOp op) {
  View view = getView(op.getView());
  Values uniform = getAll(op.getOrigin());
  uniform.push_back(view.address);
  asElected(op, Among::Team, uniform, [&] {
    forEachBox(op, 1, b.i32(0), [&](Value address, Value map, ValueRange at) {
      emit<hw::TmaStoreOp>(address, view.buffer, map, at, op.getCache(),
                           op.getReduce()
                               ? b.getAttr<hw::AtomicKindAttr>(*op.getReduce())
                               : nullptr);
    });
  });
}

void Expander::expand(TmaCommitOp op) {
  asElected(op, Among::Team, {}, [&] { emit<hw::BulkCommitOp>(); });
}

void Expander::expand(TmaWaitOp op) {
  asElected(op, Among::Team, {},
            [&] { emit<hw::BulkWaitOp>(op.getPending(), op.getRead()); });
}
