//===- Legality.cpp - What the back end can translate ---------------------===//
//
// Derivation gives only legal kernels. These checks are for derived IR that was
// written or changed by other means.
//
//===----------------------------------------------------------------------===//

#include "Kernel.h"

#include "cake/Dialect/Base/Diagnostics.h"

using namespace mlir;
using namespace cake;
using namespace cake::nvvm;

/// Far more than a thread's registers hold.
static constexpr int64_t kMaxVectorElements = 4096;
static constexpr unsigned kFloat8Capability = 89;

static InFlightFinding refuse(Operation *op, Rule rule) {
  InFlightFinding finding = report(op->getLoc(), rule);
  finding << "`" << op->getName().getStringRef() << "` ";
  return finding;
}

static bool isSupported(Type type) {
  if (auto inFlight = dyn_cast<hw::InFlightType>(type)) {
    unsigned registers = inFlight.getRegisters();
    return registers != 0 && registers <= kWgmmaMaxColumns / 2 &&
           2 * registers % kWgmmaColumnStep == 0;
  }
  if (auto vector = dyn_cast<VectorType>(type)) {
    if (vector.getRank() != 1 || vector.isScalable() ||
        vector.getNumElements() > kMaxVectorElements)
      return false;
    type = vector.getElementType();
  }
  if (type.isSignedInteger() || type.isUnsignedInteger())
    return false;
  return type.isInteger(1) || getDataType(type) ||
         isa<hw::PointerType, hw::TensorMapType, hw::VariableType>(type);
}

static LogicalResult checkTypes(Operation *op, const Target &target) {
  bool converts = isa<arith::ExtFOp, arith::TruncFOp>(op) &&
                  target.capability >= kFloat8Capability;
  bool computes =
      !converts &&
      isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) &&
      !isa<arith::ConstantOp, arith::BitcastOp, arith::SelectOp>(op);
  for (Type type :
       llvm::concat<Type>(op->getOperandTypes(), op->getResultTypes())) {
    if (!isSupported(type))
      return refuse(op, Rule::UnsupportedOp)
             << "uses " << type << ", which kernels do not have";
    if (computes &&
        isa<Float8E4M3FNType, Float8E5M2Type>(getElementTypeOrSelf(type)))
      return refuse(op, Rule::UnsupportedOp)
             << "computes with " << type
             << ", which can only be moved, and from sm_89 on converted";
  }
  return success();
}

static std::optional<Feature> getFeature(Operation *op) {
  if (isa<hw::ClusterRankOp, hw::ClusterArriveOp, hw::ClusterWaitOp,
          hw::FenceInitOp>(op))
    return Feature::Clusters;
  if (auto arrive = dyn_cast<hw::MbarrierArriveOp>(op);
      arrive && arrive.getRank())
    return Feature::Clusters;
  if (auto load = dyn_cast<hw::LoadSharedOp>(op); load && load.getPeer())
    return Feature::Clusters;
  if (auto store = dyn_cast<hw::StoreSharedOp>(op); store && store.getPeer())
    return Feature::Clusters;
  if (auto copy = dyn_cast<hw::TmaLoadOp>(op); copy && copy.getPair())
    return Feature::Tcgen05;
  if (isa<hw::TmaLoadOp, hw::TmaStoreOp, hw::BulkCommitOp, hw::BulkWaitOp,
          hw::PrefetchMapOp, hw::MbarrierExpectOp, hw::FenceProxyOp>(op))
    return Feature::Tma;
  if (isa<hw::WgmmaOp, hw::WgmmaFenceOp, hw::WgmmaCommitOp, hw::WgmmaWaitOp>(
          op))
    return Feature::Wgmma;
  if (isa<hw::TmemAllocOp, hw::TmemRelinquishOp, hw::TmemAttachOp,
          hw::TmemDeallocOp, hw::TmemLoadOp, hw::TmemWaitLoadOp,
          hw::TmemStoreOp, hw::TmemWaitStoreOp, hw::TmemFenceOp,
          hw::Tcgen05MmaOp, hw::Tcgen05CopyOp, hw::Tcgen05CommitOp>(op))
    return Feature::Tcgen05;
  if (isa<hw::ClusterCancelOp, hw::ClusterQueryOp>(op))
    return Feature::LaunchControl;
  if (isa<hw::DependencyWaitOp, hw::LaunchDependentsOp>(op))
    return Feature::DependentLaunch;
  if (isa<hw::StmatrixOp>(op))
    return Feature::Stmatrix;
  if (isa<hw::SetRegistersOp>(op))
    return Feature::RegisterBudgets;
  return std::nullopt;
}

static LogicalResult checkAccess(Operation *op, Type type) {
  unsigned bytes = getByteWidth(type);
  if (llvm::isPowerOf2_32(bytes) && bytes <= kMaxAccessBytes)
    return success();
  return refuse(op, Rule::InstructionForm)
         << "needs 1, 2, 4, 8 or 16 bytes, but " << type << " has " << bytes;
}

/// Checks that `value` is a multiple of `step` from `min` to `max`.
static LogicalResult checkRange(Operation *op, StringRef what, int64_t value,
                                int64_t min, int64_t max, int64_t step = 1) {
  if (value >= min && value <= max && value % step == 0)
    return success();
  InFlightFinding finding = refuse(op, Rule::InstructionForm);
  finding << "needs " << what << " from " << min << " to " << max;
  if (step != 1)
    finding << " in steps of " << step;
  return finding << ", but got " << value;
}

static LogicalResult require(Operation *op, bool condition, StringRef what) {
  if (condition)
    return success();
  return refuse(op, Rule::InstructionForm) << "needs " << what;
}

static LogicalResult checkForm(Operation *op) {
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](arith::ConstantOp constant) {
        return require(op,
                       isa<IntegerAttr, FloatAttr, DenseIntOrFPElementsAttr>(
                           constant.getValue()),
                       "a number or a dense list of numbers");
      })
      .Case([&](arith::TruncFOp truncate) {
        constexpr auto kNearest = arith::RoundingMode::to_nearest_even;
        return require(
            op, truncate.getRoundingmode().value_or(kNearest) == kNearest,
            "to round to nearest even");
      })
      .Case<vector::ExtractOp, vector::InsertOp>([&](auto access) {
        return require(op,
                       llvm::all_of(access.getStaticPosition(),
                                    [](int64_t at) { return at >= 0; }),
                       "a constant position inside the vector");
      })
      .Case<hw::LoadGlobalOp, hw::LoadSharedOp>(
          [&](auto load) { return checkAccess(op, load.getType()); })
      .Case<hw::StoreGlobalOp, hw::StoreSharedOp>([&](auto store) {
        return checkAccess(op, store.getValue().getType());
      })
      .Case<hw::AtomicGlobalOp, hw::AtomicSharedOp>([&](auto atomic) {
        return require(op,
                       !atomic.getType().isF32() ||
                           atomic.getKind() == AtomicKind::Add ||
                           atomic.getKind() == AtomicKind::Exchange,
                       "`add` or `exchange` for f32");
      })
      .Case([&](hw::AsyncCopyOp copy) {
        return require(
            op,
            llvm::is_contained({4U, 8U, 16U}, getByteWidth(copy.getPiece())),
            "4, 8 or 16 bytes");
      })
      .Case([&](hw::MmaOp product) {
        return require(op,
                       product.getElement().isInteger() ==
                           product.getType().getElementType().isInteger(),
                       "sums of i32 for i8, and else of f32");
      })
      .Case([&](hw::MbarrierInitOp init) {
        return checkRange(op, "arrivals", init.getArrivals(), 1,
                          kMaxMbarrierCount);
      })
      .Case([&](hw::MbarrierExpectOp expect) {
        return checkRange(op, "bytes", expect.getBytes(), 1, kMaxMbarrierCount);
      })
      .Case<hw::MbarrierArriveOp, hw::MbarrierWaitOp>([&](auto barrier) {
        return require(op, barrier.getScope() != Scope::Gpu,
                       "`cta` or `cluster` scope");
      })
      .Case([&](hw::BarrierOp barrier) {
        APInt id;
        if (matchPattern(barrier.getId(), m_ConstantInt(&id)) &&
            failed(checkRange(op, "an id", id.getSExtValue(), 0,
                              kNamedBarriers - 1)))
          return failure();
        return checkRange(op, "threads", barrier.getThreads(), kWarpSize,
                          kMaxThreads, kWarpSize);
      })
      .Case([&](hw::SetRegistersOp budget) {
        return checkRange(op, "registers", budget.getCount(),
                          kMinRegisterBudget, kMaxRegisterBudget,
                          kRegisterStep);
      })
      .Case<hw::TmaLoadOp, hw::TmaStoreOp>([&](auto copy) {
        auto store = dyn_cast<hw::TmaStoreOp>(op);
        if (store && store.getReduce() == AtomicKind::Exchange)
          return require(op, false, "a reduction other than `exchange`");
        return checkRange(op, "a rank", copy.getCoordinates().size(), 1,
                          kMaxTmaRank);
      })
      .Case([&](hw::WgmmaOp product) {
        if (product.getSecondPair() &&
            (!product.getMetadata() || getByteWidth(product.getElement()) == 1))
          return require(op, false,
                         "metadata and 16-bit operands for `second_pair`");
        if (getByteWidth(product.getElement()) == 1)
          return require(op,
                         !product.getATransposed() && !product.getBTransposed(),
                         "8-bit operands to be K-major");
        return require(op,
                       !product.getATransposed() ||
                           !isa<VectorType>(product.getA().getType()),
                       "a transposed A to be in shared memory");
      })
      .Case<hw::WgmmaHoldOp, hw::WgmmaTakeOp>([&](auto handOver) {
        Value value = handOver.getValue();
        return require(op,
                       !value ||
                           Emitter::getElementCount(value.getType()) ==
                               Emitter::getElementCount(handOver.getType()),
                       "as many registers in its result as in its operand");
      })
      .Default([](Operation *) { return success(); });
}

static LogicalResult checkOp(Operation *op, const Target &target,
                             const Lowerings &lowerings) {
  if (!lowerings.find(op))
    return refuse(op, Rule::UnsupportedOp) << "cannot be used in a kernel";
  std::optional<Feature> feature = getFeature(op);
  if (feature && !target.has(*feature))
    return (refuse(op, Rule::UnsupportedOp)
            << "has no instruction on " << target.name)
        .help(getAlternative(*feature));
  return success(succeeded(checkTypes(op, target)) && succeeded(checkForm(op)));
}

static bool isEntryName(StringRef name) {
  auto fits = [](char c) { return llvm::isAlnum(c) || c == '_'; };
  return !name.empty() && !llvm::isDigit(name.front()) &&
         llvm::all_of(name, fits) &&
         !llvm::is_contained<StringRef>(
             {"_", "WARP_SZ", kSharedSymbol, kReportSymbol, kClaimSymbol},
             name);
}

LogicalResult nvvm::checkLegality(hw::KernelOp kernel, const plan::Kernel &plan,
                                  const Lowerings &lowerings) {
  if (!isEntryName(plan.name))
    return (report(kernel.getLoc(), Rule::InvalidIr)
            << "`" << plan.name << "` cannot name an entry point in PTX")
        .help("choose another name of ASCII letters, digits and underscores");
  const Target &target = *findTarget(plan.target);
  bool legal = true;
  kernel.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (succeeded(checkOp(op, target, lowerings)))
      return WalkResult::advance();
    legal = false;
    return WalkResult::skip();
  });
  return success(legal);
}
