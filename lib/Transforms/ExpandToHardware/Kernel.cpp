//===- Kernel.cpp - The entry point, and the walk over its ops ------------===//

#include "Expander.h"
#include "HostPlan.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace cake;
using plan::Parameter;

Expander::Expander(KernelOp kernel, plan::Kernel plan)
    : kernel(kernel), plan(std::move(plan)), b(kernel.getLoc(), kernel),
      origin(b.getStringAttr(KernelOp::getOperationName())) {}

FailureOr<hw::KernelOp> Expander::run() {
  ArrayAttr none = b.getArrayAttr({});
  result =
      hw::KernelOp::create(b, kernel.getSymName(), "", none, none, none, none);
  b.keepConstantsIn(b.createBlock(&result.getBodyRegion()));
  threadId = hw::ThreadIdOp::create(b);
  lane = b.rem(threadId, kWarpSize);
  // The shuffle tells the assembler that the index is the same in every lane.
  ctaWarp = emit<hw::ShuffleOp>(ShuffleKind::Index, b.div(threadId, kWarpSize),
                                b.i32(0));
  team = {nullptr, getCtaWarps(kernel), b.i32(0), ctaWarp};
  Operation *prologueEnd = ctaWarp.getDefiningOp();
  attachTmem();

  for (auto [argument, described] :
       llvm::zip(kernel.getBody()->getArguments(), plan.signature.arguments)) {
    if (described.isTensor)
      continue;
    bool isSize = described.dtype == DataType::I32 &&
                  findSize(plan.signature, described.name);
    set(argument, isSize ? getSize(described.name)
                         : getParameter({Parameter::Kind::Scalar,
                                         argument.getArgNumber()},
                                        argument.getType()));
  }
  expandBlock(*kernel.getBody());
  freeTmem();
  b.setInsertionPointAfter(prologueEnd);
  expandPrologue();

  if (!good) {
    result.erase();
    return failure();
  }
  result.setPlan(plan::toJson(plan));
  result.setRolesAttr(b.getArrayAttr(roles));
  result.setBuffersAttr(b.getArrayAttr(buffers));
  result.setMbarriersAttr(b.getArrayAttr(mbarriers));
  result.setNamedAttr(b.getArrayAttr(named));
  return result;
}

void Expander::expandPrologue() {
  SmallVector<Value> maps;
  for (Value parameter : result.getBody()->getArguments())
    if (isa<hw::TensorMapType>(parameter.getType()))
      maps.push_back(parameter);
  if (maps.empty() && mbarriers.empty() && !hasTmem(kernel))
    return;
  b.when(b.equal(ctaWarp, int64_t(0)), [&] {
    b.when(emit<hw::ElectOp>(), [&] {
      for (Value map : maps)
        emit<hw::PrefetchMapOp>(map);
      initializeBarriers();
    });
  });
  if (mbarriers.empty() && !hasTmem(kernel))
    return;
  allocateTmem();
  if (kernel.getClusterSize() > 1)
    syncCluster();
  else
    emit<hw::BarrierOp>(b.i32(0), plan.threads, /*arriveOnly=*/false,
                        /*aligned=*/true);
}

void Expander::expandBlock(Block &block) {
  for (Operation &op : block)
    if (!isa<YieldOp>(op))
      expandOp(&op);
}

void Expander::expandOp(Operation *op) {
  // What the host alone evaluates has no place in the kernel.
  if (isa<MultiprocessorsOp, ResidentCtasOp, GridOp, RequireOp, PreconditionOp,
          ConstantInputOp>(op) ||
      (isa<arith::ArithDialect>(op->getDialect()) &&
       !llvm::all_of(op->getOperands(),
                     [&](Value value) { return mapped.contains(value); })))
    return;

  auto from = op->getAttrOfType<StringAttr>(kOriginAttr);
  llvm::SaveAndRestore keepOrigin(origin,
                                  from ? from : op->getName().getIdentifier());
  Location outer = b.getLoc();
  b.setLoc(op->getLoc());
  fenceTmemBefore(op);
  llvm::TypeSwitch<Operation *>(op)
      .Case<SizeOp, arith::SelectOp, role::ElectOp, ShuffleOp, res::ViewOp,
            LoadOp, StoreOp, AtomicOp, bar::MbarrierOp, bar::NamedOp,
            bar::ElementOp, bar::ArriveOp, bar::WaitOp, bar::MeetOp,
            bar::SyncOp, bar::CounterOp, bar::TicketOp, TmaLoadOp, TmaStoreOp,
            TmaCommitOp, TmaWaitOp, WgmmaOp, WgmmaWaitOp, SplatOp,
            CoordinatesOp, MapOp, ReduceOp, SliceOp, PinOp, UnpackOp, PackOp,
            LoadFragmentOp, StoreFragmentOp, LdmatrixOp, StmatrixOp>(
          [&](auto known) { expand(known); })
      .Case<AsyncLoadOp, AsyncCommitOp, AsyncWaitOp, MmaOp, AsOperandBOp,
            MovmatrixOp, ClusterCancelOp, ClusterQueryOp>(
          [&](auto known) { expand(known); })
      .Case<bar::SignalOp, bar::WaitUntilOp>([&](auto known) { expand(known); })
      .Case([&](bar::DependencyWaitOp) { emit<hw::DependencyWaitOp>(); })
      .Case([&](bar::LaunchDependentsOp) { emit<hw::LaunchDependentsOp>(); })
      .Case<res::SharedOp, res::AliasOp>([&](auto) { declareBuffer(op); })
      .Case<res::TransposeOp, res::ReshapeOp, res::BitcastOp, AsOperandOp,
            WarpSliceOp>(
          [&](auto same) { set(same, getAll(same.getSource())); })
      .Case([&](bar::FenceProxyOp fence) {
        emit<hw::FenceProxyOp>(fence.getSpace());
      })
      .Case([&](role::RoleOp role) {
        if (role == llvm::to_vector(kernel.getOps<role::RoleOp>()).back())
          expandRoles();
      })
      .Default([&](Operation *) {
        if (!expandThreadOp(op) && !expandTmemOp(op))
          expandUpstream(op);
      });
  fenceTmemAfter(op);
  pinOperands(op->getResults());
  b.setLoc(outer);
}

Value Expander::getParameter(const Parameter &parameter, Type type) {
  auto key = [](const Parameter &p) {
    return std::tie(p.kind, p.index, p.dimension, p.box, p.swizzle);
  };
  for (auto [index, known] : llvm::enumerate(plan.parameters)) {
    if (key(known) != key(parameter))
      continue;
    known.stores |= parameter.stores;
    return result.getBody()->getArgument(index);
  }
  plan.parameters.push_back(parameter);
  return result.getBody()->addArgument(type, kernel.getLoc());
}

Value Expander::getSize(StringRef name) {
  return getParameter({Parameter::Kind::Size, *findSize(plan.signature, name)},
                      b.getI32Type());
}

void Expander::expand(SizeOp op) { set(op, getSize(op.getName())); }

Expander::Values Expander::getAll(Value authored) {
  assert(mapped.contains(authored) && "the value has not been expanded");
  return mapped.lookup(authored);
}

Expander::Values Expander::getAll(ValueRange authored) {
  Values derived;
  for (Value value : authored)
    derived.append(getAll(value));
  return derived;
}

void Expander::expect(Value condition, Rule rule, const Twine &message,
                      ValueRange values, StringRef resource, StringRef help) {
  if (matchPattern(condition, m_One()))
    return;
  std::string text = message.str();
  bool known = matchPattern(condition, m_Zero());
  for (auto [index, value] : llvm::enumerate(values)) {
    APInt number;
    known = known && matchPattern(value, m_ConstantInt(&number));
    std::string mark = "{" + std::to_string(index) + "}";
    if (size_t at = text.find(mark); known && at != std::string::npos)
      text.replace(at, mark.size(), std::to_string(number.getSExtValue()));
  }
  if (!known) {
    emit<hw::ExpectOp>(condition, values, b.getStringAttr(getInfo(rule).name),
                       b.getStringAttr(message),
                       help.empty() ? nullptr : b.getStringAttr(help),
                       b.getStringAttr(resource));
    return;
  }
  // An unrolled loop would repeat the finding for each of its steps.
  if (!std::exchange(good, false))
    return;
  InFlightFinding finding = report(b.getLoc(), rule);
  finding.resource(resource) << text;
  if (team.role)
    finding.role(team.role.getName());
  if (!help.empty())
    finding.help(help);
}
