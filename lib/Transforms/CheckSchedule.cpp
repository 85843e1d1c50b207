//===- CheckSchedule.cpp - Where ops stand, and who uses each barrier -----===//

#include "Kernels.h"
#include "cake/Dialect/Cake/FragmentLayout.h"
#include "cake/Transforms/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

namespace cake {
#define GEN_PASS_DEF_CHECKSCHEDULE
#include "cake/Transforms/Passes.h.inc"
} // namespace cake

using namespace mlir;
using namespace cake;

static InFlightFinding misplaced(Operation *op) {
  InFlightFinding finding = report(op->getLoc(), Rule::Misplaced);
  finding << "`" << op->getName().stripDialect() << "` ";
  if (op->getParentOfType<role::RoleOp>())
    finding.role(role::getRoleName(op));
  return finding;
}

static bool isDeclaration(Operation *op) {
  return isa<SizeOp, GridOp, RequireOp, PreconditionOp, ConstantInputOp,
             WorkspaceOp, RouteOp, role::RoleOp, res::SharedOp, res::AliasOp,
             res::TmemOp, bar::MbarrierOp, bar::NamedOp, bar::CounterOp,
             pipe::RingOp>(op);
}

static LogicalResult checkDeclarationPlace(Operation *op) {
  if (isa<RequireOp, PreconditionOp, WorkspaceOp>(op) &&
      isa<RouteOp>(op->getParentOp()))
    return success();
  if (isDeclaration(op) && !isa<KernelOp, ProgramOp>(op->getParentOp()))
    return misplaced(op) << "must be declared at the top level, outside roles, "
                            "loops and branches";
  return success();
}

/// Whether `op` needs every lane of a warp.
static bool isCollective(Operation *op) {
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return !reduce.getPartial();
  if (auto operand = dyn_cast<AsOperandBOp>(op))
    return !operand.getTransposed();
  return isa<role::ElectOp, bar::SyncOp, bar::MeetOp, bar::TicketOp, ShuffleOp,
             BallotOp, WgmmaOp, WgmmaWaitOp, LdmatrixOp, StmatrixOp,
             LoadFragmentOp, StoreFragmentOp, AsyncLoadOp, AsyncCommitOp,
             AsyncWaitOp, MmaOp, MovmatrixOp>(op) ||
         isa<TmemLoadOp, TmemWaitOp, TmemStoreOp, TmemWaitStoresOp>(op);
}

static bool needsWarpgroup(Type type) {
  auto fragment = dyn_cast<FragmentType>(type);
  return isa<TokenType, LoadingType>(type) ||
         (fragment && FragmentLayout(fragment).getWarps() > 1);
}

namespace {
class ScheduleChecker {
public:
  explicit ScheduleChecker(KernelOp kernel) : kernel(kernel) {}

  LogicalResult run() {
    if (failed(checkDeclarations()))
      return failure();
    bool good = true;
    DenseSet<Operation *> faulty;
    kernel.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
      // What uses the result of a faulty op would only repeat its finding.
      bool follows = llvm::any_of(op->getOperands(), [&](Value value) {
        return faulty.contains(value.getDefiningOp());
      });
      if (!follows && succeeded(checkPlace(op)) && succeeded(checkPair(op)) &&
          succeeded(checkParty(op)))
        return WalkResult::advance();
      good = false;
      faulty.insert(op);
      return WalkResult::skip();
    });
    return success(good);
  }

private:
  LogicalResult checkDeclarations() {
    llvm::StringMap<Operation *> roles;
    Operation *grid = nullptr, *lastRole = nullptr;
    for (Operation &op : *kernel.getBody()) {
      if (isa<GridOp>(op) && std::exchange(grid, &op))
        return misplaced(&op) << "is declared twice";
      if (isa<role::RoleOp>(op)) {
        if (lastRole && failed(checkBetweenRoles(lastRole, &op)))
          return failure();
        lastRole = &op;
      }
      if (!isa<role::RoleOp, pipe::RingOp>(op))
        continue;
      auto name = op.getAttrOfType<StringAttr>("name");
      auto [earlier, fresh] =
          (isa<role::RoleOp>(op) ? roles : rings).try_emplace(name, &op);
      if (!fresh)
        return (report(op.getLoc(), Rule::InvalidIr)
                << "`" << name.getValue() << "` is declared twice")
            .note(earlier->second->getLoc(), "it is first declared here");
    }
    if (lastRole && kernel.getWarps())
      return report(kernel.getLoc(), Rule::InvalidIr)
             << "a kernel with roles takes its warps from them, but it also "
                "asks for "
             << *kernel.getWarps();
    for (Operation &op : *kernel.getBody()) {
      if (isa<bar::MbarrierOp, bar::NamedOp>(op) &&
          failed(checkParties(&op, op.getAttrOfType<ArrayAttr>("parties"))))
        return failure();
      if (auto ring = dyn_cast<pipe::RingOp>(op))
        if (failed(checkParties(ring, ring.getProducers())) ||
            failed(checkParties(ring, ring.getConsumers())))
          return failure();
    }
    return success();
  }

  /// Roles run side by side, so nothing can happen between two of them.
  static LogicalResult checkBetweenRoles(Operation *first, Operation *second) {
    for (Operation *op = first->getNextNode(); op != second;
         op = op->getNextNode())
      if (!isDeclaration(op) && !isMemoryEffectFree(op) &&
          !isa<res::ViewOp, res::TmemStageOp, res::TmemColumnsOp,
               bar::ElementOp>(op))
        return (misplaced(op) << "stands between two roles")
            .help("move it before the first role, or after the last");
    return success();
  }

  LogicalResult checkParties(Operation *op, ArrayAttr parties) {
    StringRef name = op->getAttrOfType<StringAttr>("name");
    for (bar::PartyAttr party : parties.getAsRange<bar::PartyAttr>()) {
      StringRef who = party.getRole();
      role::RoleOp role = findRole(kernel, who);
      auto refuse = [&] {
        InFlightFinding finding = report(op->getLoc(), Rule::NotAParty);
        finding.resource(name) << "`" << name << "` names `" << who << "`";
        return finding;
      };
      if (!role && who != role::kCta)
        return refuse() << ", which is no role of this kernel";
      if (llvm::count_if(parties.getAsRange<bar::PartyAttr>(), [&](auto other) {
            return other.getRole() == who;
          }) > 1)
        return refuse() << " twice";
      if (party.getBy() == By::Mma && !hasTmem(kernel))
        return (refuse() << " `by mma`, but the kernel has no tensor memory")
            .help("let the party arrive by warp");
      if (party.getBy() == By::Mma && party.getFrom() == From::Peer)
        return refuse() << " `by mma`, which arrives in its own CTA or in all";
      unsigned instances = role ? role.getInstances() : 1;
      if (party.getInstances() > instances)
        return refuse() << " with " << party.getInstances()
                        << " instances, but it has " << instances;
    }
    return success();
  }

  LogicalResult checkPlace(Operation *op) {
    if (failed(checkDeclarationPlace(op)))
      return failure();
    if (isa<KernelOp, ProgramOp, RouteOp, WorkspaceOp, FillOp, LaunchOp>(op))
      return misplaced(op) << "is host code, and cannot run in a kernel";
    if (isa<MultiprocessorsOp, ResidentCtasOp>(op))
      return checkStaysOnHost(op);
    if (auto elect = op->getParentOfType<role::ElectOp>())
      if (isCollective(op))
        return (misplaced(op) << "needs whole warps, but one thread runs it")
            .note(elect.getLoc(), "the thread is elected here");
    auto sync = dyn_cast<bar::SyncOp>(op);
    if (sync && sync.getGroup() > Group::Team &&
        op->getParentOfType<role::RoleOp>())
      return (misplaced(op)
              << "waits for the whole " << stringifyEnum(sync.getGroup())
              << ", but only `" << role::getRoleName(op) << "` runs it")
          .help("sync the team, or meet on a named barrier");
    if (llvm::any_of(op->getResultTypes(), needsWarpgroup) ||
        llvm::any_of(op->getOperandTypes(), needsWarpgroup))
      if (unsigned warps = getTeamWarps(op); warps % kWarpgroupWarps != 0)
        return misplaced(op) << "needs whole warpgroups of " << kWarpgroupWarps
                             << " warps, but its team has " << warps;
    return success();
  }

  LogicalResult checkPair(Operation *op) {
    if (auto buffer = dyn_cast<res::TmemOp>(op)) {
      if (buffer.getPair() != isPaired(kernel))
        return report(op->getLoc(), Rule::InstructionForm)
               << "all buffers in tensor memory belong to a pair, or none does";
    }
    if (isa<res::TmemOp, TmaLoadOp>(op) && op->hasAttr("pair") &&
        kernel.getClusterSize() % 2 != 0)
      return report(op->getLoc(), Rule::LaunchLimit)
             << "pairs need a cluster of an even size, but it has "
             << kernel.getClusterSize();
    auto product = dyn_cast<TmemMmaOp>(op);
    if (!product)
      return success();
    int64_t columns =
        product.getB().getType().getShape()[1] * (isPaired(kernel) ? 2 : 1);
    if (product.getAccumulator().getType().getColumns() != columns)
      return report(op->getLoc(), Rule::TypeMismatch)
             << (isPaired(kernel) ? "the pair's" : "the") << " product has "
             << columns << " columns, but goes into "
             << product.getAccumulator().getType();
    return success();
  }

  static LogicalResult checkStaysOnHost(Operation *source) {
    SetVector<Operation *> users;
    users.insert_range(source->getUsers());
    for (unsigned i = 0; i < users.size(); ++i) {
      Operation *user = users[i];
      if (isa_and_nonnull<arith::ArithDialect>(user->getDialect()))
        users.insert_range(user->getUsers());
      else if (!isa<GridOp, RequireOp, PreconditionOp>(user))
        return (misplaced(source) << "is known only to the host")
            .note(user->getLoc(), "the kernel uses it here")
            .help("use the size of the grid");
    }
    return success();
  }

  LogicalResult checkParty(Operation *op) {
    return llvm::TypeSwitch<Operation *, LogicalResult>(op)
        .Case<bar::ArriveOp, bar::MeetOp>(
            [&](auto) { return checkArrival(op); })
        .Case<pipe::AcquireOp, pipe::DrainOp>([&](auto use) {
          return checkRingUse(op, use.getRing(), Side::Producer);
        })
        .Case<pipe::WaitOp, pipe::TakeOp>([&](auto use) {
          return checkRingUse(op, use.getRing(), Side::Consumer);
        })
        .Case([&](pipe::SkipOp skip) {
          return checkRingUse(op, skip.getRing(), skip.getSide());
        })
        .Case<pipe::SignalOp, pipe::CommitOp, pipe::WaitPartOp,
              pipe::ReleaseOp>([&](auto use) {
          pipe::SlotType slot = use.getSlot().getType();
          return checkRingUse(op, slot.getRing(), slot.getSide());
        })
        .Default([](Operation *) { return success(); });
  }

  /// The party that runs `op`, among the `parties` of `declaration`.
  static FailureOr<bar::PartyAttr> getParty(Operation *op,
                                            Operation *declaration,
                                            ArrayAttr parties, StringRef part) {
    StringRef who = role::getRoleName(op);
    if (bar::PartyAttr party = bar::findParty(parties, who))
      return party;
    StringRef name = declaration->getAttrOfType<StringAttr>("name");
    return (report(op->getLoc(), Rule::NotAParty)
            << "`" << op->getName().stripDialect() << "` needs a " << part
            << " of `" << name << "`, but `" << who << "` is none")
        .role(who)
        .resource(name)
        .note(declaration->getLoc(), "the parties are declared here");
  }

  /// Checks that those who arrive for `party` are the ones who run `op`.
  static LogicalResult checkArrivers(Operation *op, By by) {
    auto elect = op->getParentOfType<role::ElectOp>();
    if (!elect || (by >= By::Elected &&
                   (elect.getAmong() == Among::Team || getTeamWarps(op) == 1)))
      return success();
    return (misplaced(op) << "arrives by " << stringifyEnum(by) << ", but one "
                          << "thread of each "
                          << stringifyEnum(elect.getAmong()) << " runs it")
        .note(elect.getLoc(), "the thread is elected here")
        .help("move it out of the election, or elect in the team and declare "
              "the party `by elected`");
  }

  static LogicalResult checkArrival(Operation *op) {
    Operation *barrier = bar::getDeclaration(op->getOperand(0));
    if (!barrier)
      return (misplaced(op) << "cannot use a pipeline's barrier")
          .help("commit the slot");
    FailureOr<bar::PartyAttr> party = getParty(
        op, barrier, barrier->getAttrOfType<ArrayAttr>("parties"), "party");
    if (failed(party))
      return failure();
    bool namesRank = op->getNumOperands() > 1;
    if (namesRank && party->getBy() == By::Mma)
      return misplaced(op) << "names a CTA, but a party `by mma` cannot";
    if (party->getFrom() == (namesRank ? From::Local : From::Peer))
      return (report(op->getLoc(), Rule::NotAParty)
              << "the arrival names " << (namesRank ? "a" : "no")
              << " CTA, but its party is declared `from "
              << stringifyEnum(party->getFrom()) << "`")
          .role(party->getRole())
          .note(barrier->getLoc(), "the parties are declared here");
    return checkArrivers(op, party->getBy());
  }

  LogicalResult checkRingUse(Operation *op, StringRef name, Side side) {
    auto ring = dyn_cast_or_null<pipe::RingOp>(rings.lookup(name));
    if (!ring)
      return report(op->getLoc(), Rule::InvalidIr)
             << "there is no pipeline `" << name << "`";
    FailureOr<bar::PartyAttr> party = getParty(
        op, ring,
        side == Side::Producer ? ring.getProducers() : ring.getConsumers(),
        stringifyEnum(side));
    if (failed(party))
      return failure();
    auto part = op->getAttrOfType<IntegerAttr>("part");
    if (part && part.getInt() >= ring.getParts())
      return (report(op->getLoc(), Rule::OutOfBounds)
              << "`" << name << "` has " << ring.getParts()
              << " parts, and so no part " << part.getInt())
          .resource(name);
    if (party->getFrom() == From::Peer)
      return (report(ring.getLoc(), Rule::NotAParty)
              << "a pipeline's parties are local or from the whole cluster")
          .resource(name);
    if (isa<pipe::CommitOp, pipe::ReleaseOp>(op))
      return checkArrivers(op, party->getBy());
    return success();
  }

  KernelOp kernel;
  llvm::StringMap<Operation *> rings;
};
} // namespace

static LogicalResult checkHostOp(Operation *op) {
  if (!isa<SizeOp, RequireOp, PreconditionOp, RouteOp, WorkspaceOp, FillOp,
           LaunchOp, MultiprocessorsOp, scf::IfOp, scf::YieldOp>(op) &&
      !isa_and_nonnull<arith::ArithDialect>(op->getDialect()))
    return misplaced(op) << "cannot run in a program, which is host code";
  return checkDeclarationPlace(op);
}

LogicalResult cake::checkSchedule(ModuleOp module) {
  bool good = succeeded(forEachKernel(
      module, [](KernelOp kernel) { return ScheduleChecker(kernel).run(); }));
  for (ProgramOp program : module.getOps<ProgramOp>()) {
    WalkResult result = program.getBody()->walk<WalkOrder::PreOrder>(
        [](Operation *op) -> WalkResult { return checkHostOp(op); });
    good &= !result.wasInterrupted();
  }
  return success(good);
}

namespace {
struct CheckSchedulePass : cake::impl::CheckScheduleBase<CheckSchedulePass> {
  void runOnOperation() override {
    if (failed(checkSchedule(getOperation())))
      signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace
