//===- CheckVocabulary.cpp - Keeping the language closed ------------------===//

#include "Kernels.h"
#include "cake/Dialect/Hardware/Hardware.h"
#include "cake/Transforms/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace cake {
#define GEN_PASS_DEF_CHECKVOCABULARY
#include "cake/Transforms/Passes.h.inc"
} // namespace cake

using namespace mlir;
using namespace cake;

static constexpr int64_t kMaxVectorLength = 1024;
static constexpr unsigned kFloat8Capability = 89;

static bool isUpstream(Operation *op) {
#define CAKE_UPSTREAM_OP(DIALECT, OP)                                          \
  if (isa<DIALECT::OP>(op))                                                    \
    return true;
#include "cake/Dialect/Base/UpstreamOps.def"
#undef CAKE_UPSTREAM_OP
  return false;
}

static bool isAuthored(Operation *op) {
  return isa_and_nonnull<CakeDialect, bar::BarrierDialect,
                         pipe::PipelineDialect, res::ResourceDialect,
                         role::RoleDialect>(op->getDialect());
}

static bool isAllowedType(Operation *op, Type type) {
  if (isa<res::BufferType, FragmentType, TokenType, pipe::SlotType,
          res::TmemType>(type))
    return true;
  if (isa<LoadingType>(type))
    return isAuthored(op);
  // Which tensor or barrier an op uses is always known without running it.
  if (isa<GlobalTensorType, bar::MbarrierType, bar::NamedType,
          bar::CounterType>(type))
    return isAuthored(op);
  if (auto vector = dyn_cast<VectorType>(type)) {
    if (vector.getRank() != 1 || vector.isScalable() ||
        vector.getNumElements() > kMaxVectorLength)
      return false;
    type = vector.getElementType();
  }
  return type.isSignlessInteger(1) || getDataType(type);
}

static bool isFloat8(Type type) {
  type = getElementTypeOrSelf(type);
  return isa<FloatType>(type) && type.getIntOrFloatBitWidth() == 8;
}

static bool usesFloat8(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), isFloat8) ||
         llvm::any_of(op->getResultTypes(), isFloat8);
}

/// Why this use of an upstream op is outside the language; empty if it is not.
static StringRef getUnsupportedForm(Operation *op) {
  auto isVariable = [](ArrayRef<int64_t> position) {
    return position.size() != 1 || position.front() < 0;
  };
  if (auto extract = dyn_cast<vector::ExtractOp>(op))
    return isVariable(extract.getStaticPosition()) ? "needs one constant index"
                                                   : "";
  if (auto insert = dyn_cast<vector::InsertOp>(op))
    return isVariable(insert.getStaticPosition()) ? "needs one constant index"
                                                  : "";
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    Type type = loop.getInductionVar().getType();
    if (loop.getUnsignedCmp() || !(type.isInteger(32) || type.isInteger(64)))
      return "needs signed i32 or i64 bounds";
  }
  bool computes =
      isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) &&
      !isa<arith::ConstantOp, arith::SelectOp, arith::BitcastOp, arith::ExtFOp,
           arith::TruncFOp>(op);
  if (computes && usesFloat8(op))
    return "cannot compute on 8-bit floats; convert them to f32 first";
  return "";
}

static std::optional<Feature> getNeededFeature(Operation *op) {
  if (auto copy = dyn_cast<TmaLoadOp>(op); copy && copy.getPair())
    return Feature::Tcgen05;
  if (isa<ClusterCancelOp, ClusterQueryOp>(op))
    return Feature::LaunchControl;
  if (isa<TmaLoadOp, TmaStoreOp, TmaCommitOp, TmaWaitOp, bar::FenceProxyOp>(op))
    return Feature::Tma;
  if (isa<WgmmaOp, WgmmaWaitOp>(op))
    return Feature::Wgmma;
  if (isa<res::TmemOp, TmemWaitStoresOp>(op))
    return Feature::Tcgen05;
  if (isa<bar::DependencyWaitOp, bar::LaunchDependentsOp>(op))
    return Feature::DependentLaunch;
  if (isa<StmatrixOp>(op))
    return Feature::Stmatrix;
  if (auto role = dyn_cast<role::RoleOp>(op); role && role.getRegisters())
    return Feature::RegisterBudgets;
  if (isa<ClusterRankOp>(op))
    return Feature::Clusters;
  if (auto load = dyn_cast<LoadOp>(op); load && load.getPeer())
    return Feature::Clusters;
  if (auto store = dyn_cast<StoreOp>(op); store && store.getPeer())
    return Feature::Clusters;
  return std::nullopt;
}

static LogicalResult checkOp(Operation *op, const Target *target) {
  auto refuse = [&] {
    InFlightFinding finding = report(op->getLoc(), Rule::UnsupportedOp);
    finding << "`" << op->getName() << "` ";
    return finding;
  };
  if (!isAuthored(op) && !isUpstream(op))
    return refuse() << "is not part of the language";
  for (TypeRange types :
       {TypeRange(op->getOperands()), TypeRange(op->getResults())})
    for (Type type : types)
      if (!isAllowedType(op, type))
        return refuse() << "cannot work on " << type;
  if (StringRef reason = getUnsupportedForm(op); !reason.empty())
    return refuse() << reason;
  std::optional<Feature> feature = getNeededFeature(op);
  if (feature && target && !target->has(*feature))
    return (refuse() << "does not exist on " << target->name)
        .help(getAlternative(*feature));
  if (isa<arith::ExtFOp, arith::TruncFOp>(op) && usesFloat8(op) && target &&
      target->capability < kFloat8Capability)
    return (refuse() << "cannot convert 8-bit floats on " << target->name)
        .help("use 16-bit floats or `i8`, or a target from sm_89 on");
  return success();
}

/// No pass looks for kernels inside other ops, and silence would read as a
/// pass.
static LogicalResult checkHoldsNoKernel(Operation &foreign) {
  WalkResult result = foreign.walk([&](Operation *op) -> WalkResult {
    if (op == &foreign || !isa<KernelOp, hw::KernelOp>(op))
      return success();
    return LogicalResult(
        (report(op->getLoc(), Rule::InvalidIr)
         << "a kernel must stand directly in the module that the passes run "
            "on, but this one is inside a `"
         << op->getParentOp()->getName() << "`")
            .help("move it out, or run the passes on an inner module with "
                  "`builtin.module(builtin.module(...))`"));
  });
  return failure(result.wasInterrupted());
}

LogicalResult cake::checkVocabulary(ModuleOp module, bool expanded) {
  bool good = true;
  for (Operation &entry : module) {
    if (!isa<KernelOp, ProgramOp>(entry)) {
      good &= succeeded(checkHoldsNoKernel(entry));
      continue;
    }
    auto kernel = dyn_cast<KernelOp>(entry);
    const Target *target = kernel ? findTarget(kernel.getTarget()) : nullptr;
    // What follows the first stray op or type is usually more of the same.
    WalkResult result =
        entry.walk<WalkOrder::PreOrder>([&](Operation *op) -> WalkResult {
          if (expanded &&
              isa<hw::VariableOp, hw::GetOp, hw::SetOp, hw::ExpectOp>(op))
            return success();
          return checkOp(op, target);
        });
    good &= !result.wasInterrupted();
  }
  return success(good);
}

namespace {
struct CheckVocabularyPass
    : cake::impl::CheckVocabularyBase<CheckVocabularyPass> {
  void runOnOperation() override {
    if (failed(checkVocabulary(getOperation(), /*expanded=*/false)))
      signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace
