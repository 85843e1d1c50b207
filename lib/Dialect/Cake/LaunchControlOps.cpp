//===- LaunchControlOps.cpp - Where a response can lie --------------------===//

#include "Verifiers.h"

using namespace mlir;
using namespace cake;

static LogicalResult verifyResponse(Location loc, res::BufferType type) {
  if (type.getRank() == 1 && type.getShape()[0] == 4 &&
      type.getElementType().isInteger(32) && type.getSwizzle() == 0)
    return success();
  return (report(loc, Rule::TypeMismatch)
          << "a response needs a plain view of four i32, but got " << type)
      .help("declare `smem(i32, 4, stages=...)`, and index it with a slot");
}

LogicalResult ClusterCancelOp::verify() {
  return failure(failed(bar::verifySingle(getLoc(), getBarrier())) ||
                 failed(verifyResponse(getLoc(), getResponse().getType())));
}

LogicalResult ClusterQueryOp::verify() {
  return verifyResponse(getLoc(), getResponse().getType());
}
