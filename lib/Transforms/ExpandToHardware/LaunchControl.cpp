//===- LaunchControl.cpp - Taking over clusters that have not started -----===//

#include "Expander.h"

using namespace mlir;
using namespace cake;

void Expander::expand(ClusterCancelOp op) {
  View view = getView(op.getResponse());
  Value barrier = get(op.getBarrier());
  bool multicast = kernel.getClusterSize() > 1;
  Value asks = multicast ? b.equal(hw::ClusterRankOp::create(b), int64_t(0))
                         : b.i1(true);
  asElected(op, Among::Team, Values{view.address, barrier}, [&] {
    emit<hw::MbarrierExpectOp>(barrier, kMaxAccessBytes);
    b.when(asks, [&] {
      emit<hw::ClusterCancelOp>(view.address, view.buffer, barrier, multicast);
    });
  });
}

void Expander::expand(ClusterQueryOp op) {
  Value response =
      load(op.getResponse(), getView(op.getResponse()).address,
           VectorType::get(4, b.getI32Type()), b.i1(true), CacheHint::Normal);
  Values answer(emit<hw::ClusterQueryOp>(response)->getResults());
  for (unsigned axis = 0; axis < 3; ++axis)
    if (unsigned size = kernel.getClusterShape()[axis]; size > 1)
      answer[axis + 1] =
          b.add(answer[axis + 1],
                b.rem(hw::CtaIdOp::create(b, static_cast<Axis>(axis)), size));
  setAll(op->getResults(), answer);
}
