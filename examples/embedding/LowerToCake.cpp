//===- LowerToCake.cpp - From demo.row_sum to a CAKE kernel ---------------===//

#include "Demo.h"
#include "cake/Dialect/Cake/Cake.h"
#include "cake/Target/Target.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;

static Value constant(ImplicitLocOpBuilder &b, int32_t value) {
  return arith::ConstantOp::create(b, b.getI32IntegerAttr(value));
}

/// Makes `(x: in [M, N], sums: out [M])` on one warp, and moves `b` into it.
static Block *beginKernel(ImplicitLocOpBuilder &b, demo::RowSumOp op) {
  auto tensor = [&](cake::plan::Access access, ArrayRef<Attribute> shape,
                    Type element) {
    return cake::GlobalTensorType::get(b.getContext(), access, shape, element,
                                       /*strided=*/false, /*alignment=*/16);
  };
  Attribute m = b.getStringAttr("M"), n = b.getStringAttr("N");
  auto kernel = cake::KernelOp::create(
      b, op.getSymName(), b.getStrArrayAttr({"x", "sums"}), op.getTarget(),
      /*warps=*/b.getI32IntegerAttr(1), /*cluster=*/nullptr,
      /*occupancy=*/nullptr);
  return b.createBlock(&kernel.getBodyRegion(), {},
                       {tensor(cake::plan::Access::In, {m, n}, op.getElement()),
                        tensor(cake::plan::Access::Out, m, b.getF32Type())},
                       {b.getLoc(), b.getLoc()});
}

/// A warp takes a row. Each lane sums every 32nd column, then the lanes add up.
static void lower(demo::RowSumOp op) {
  // Findings will point at this location, in the user's own source.
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Block *body = beginKernel(b, op);
  Value x = body->getArgument(0), sums = body->getArgument(1);
  Value rows = cake::SizeOp::create(b, "M");
  Value columns = cake::SizeOp::create(b, "N");
  cake::GridOp::create(b, ValueRange{rows});

  Value row = cake::CtaIdOp::create(b, cake::Axis::X);
  Value lane = cake::LaneOp::create(b);
  Value zero = arith::ConstantOp::create(b, b.getF32FloatAttr(0));
  auto loop =
      scf::ForOp::create(b, lane, columns, constant(b, cake::kWarpSize), zero);
  b.setInsertionPointToStart(loop.getBody());
  Value term = cake::LoadOp::create(
      b, x, ValueRange{row, loop.getInductionVar()}, /*mask=*/nullptr,
      /*peer=*/nullptr, /*width=*/nullptr);
  if (!op.getElement().isF32())
    term = arith::ExtFOp::create(b, b.getF32Type(), term);
  Value next = arith::AddFOp::create(b, loop.getRegionIterArg(0), term);
  scf::YieldOp::create(b, next);

  b.setInsertionPointAfter(loop);
  Value sum = loop.getResult(0);
  for (int distance = cake::kWarpSize / 2; distance > 0; distance /= 2) {
    Value other = cake::ShuffleOp::create(b, cake::ShuffleKind::Xor, sum,
                                          constant(b, distance));
    sum = arith::AddFOp::create(b, sum, other);
  }
  Value first =
      arith::CmpIOp::create(b, arith::CmpIPredicate::eq, lane, constant(b, 0));
  cake::StoreOp::create(b, sum, sums, ValueRange{row}, /*mask=*/first,
                        /*peer=*/nullptr);
  op.erase();
}

namespace {
struct LowerToCakePass : PassWrapper<LowerToCakePass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerToCakePass)

  // It loads CAKE's other authored dialects, `arith` and `scf`.
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<cake::CakeDialect>();
  }
  void runOnOperation() override { getOperation().walk(lower); }
};
} // namespace

std::unique_ptr<Pass> demo::createLowerToCakePass() {
  return std::make_unique<LowerToCakePass>();
}
