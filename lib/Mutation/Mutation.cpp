//===- Mutation.cpp - Listing mutations, and the pass --cake-mutate -------===//

#include "Edits.h"
#include "cake/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace cake;
using namespace cake::mutation;
using Kind = Mutation::Kind;

StringRef mutation::getName(Kind kind) {
  constexpr StringLiteral kNames[] = {"delete", "duplicate", "move", "alter"};
  return kNames[static_cast<unsigned>(kind)];
}

std::string mutation::quote(Operation *op) {
  return ("`" + op->getName().stripDialect() + "`").str();
}

void Edits::add(Kind kind, const Twine &detail,
                std::function<void()> apply) const {
  list.push_back({kind, op, (getName(kind) + " " + quote(op) + detail).str(),
                  std::move(apply)});
}

bool mutation::isSynchronisation(Operation *op) {
  return isa<pipe::AcquireOp, pipe::WaitOp, pipe::TakeOp, pipe::WaitPartOp,
             pipe::CommitOp, pipe::ReleaseOp, pipe::SkipOp, pipe::DrainOp,
             bar::ArriveOp, bar::WaitOp, bar::MeetOp, bar::SyncOp,
             bar::FenceProxyOp, TmaCommitOp, TmaWaitOp, WgmmaWaitOp,
             AsyncCommitOp, AsyncWaitOp>(op) ||
         isa<TmemWaitOp, TmemWaitStoresOp, bar::TicketOp, bar::SignalOp,
             bar::WaitUntilOp, bar::DependencyWaitOp, bar::LaunchDependentsOp>(
             op);
}

static bool isDerivedSynchronisation(Operation *op) {
  return isa<hw::MbarrierExpectOp, hw::MbarrierArriveOp, hw::MbarrierWaitOp,
             hw::BarrierOp, hw::WarpSyncOp, hw::ClusterArriveOp,
             hw::ClusterWaitOp, hw::FenceProxyOp, hw::BulkCommitOp,
             hw::BulkWaitOp, hw::WgmmaCommitOp, hw::WgmmaWaitOp,
             hw::AsyncSignalOp>(op) ||
         isa<hw::Tcgen05CommitOp, hw::TmemWaitStoreOp>(op);
}

static void addDeletionAndCopy(const Edits &edits) {
  Operation *op = edits.op;
  if (op->use_empty())
    edits.add(Kind::Delete, "", [=] { op->erase(); });
  else if (auto wait = dyn_cast<pipe::WaitOp>(op))
    edits.add(Kind::Delete, ", but take its slot", [=]() mutable {
      OpBuilder b(op);
      op->replaceAllUsesWith(
          pipe::TakeOp::create(b, op->getLoc(), wait.getRingAttr()));
      op->erase();
    });
  edits.add(Kind::Duplicate, "", [=] { OpBuilder(op).clone(*op); });
}

/// Derives the counts in a copy. It is empty if the module has errors.
static DenseMap<Operation *, unsigned> getPendingCounts(ModuleOp module) {
  auto getWaits = [](ModuleOp within) {
    SmallVector<WgmmaWaitOp> waits;
    within.walk([&](WgmmaWaitOp wait) { waits.push_back(wait); });
    return waits;
  };
  DenseMap<Operation *, unsigned> counts;
  SmallVector<WgmmaWaitOp> waits = getWaits(module);
  if (waits.empty())
    return counts;
  OwningOpRef<ModuleOp> copy = module.clone();
  ScopedDiagnosticHandler silence(module.getContext(),
                                  [](Diagnostic &) { return success(); });
  PassManager passes(module.getContext());
  passes.addPass(createCountPending());
  if (succeeded(passes.run(*copy)))
    for (auto [wait, counted] : llvm::zip_equal(waits, getWaits(*copy)))
      counts[wait] = counted.getPending().value_or(0);
  return counts;
}

std::vector<Mutation> mutation::enumerate(ModuleOp module) {
  std::vector<Mutation> list;
  DenseMap<Operation *, unsigned> pending = getPendingCounts(module);
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    Edits edits{op, list};
    if (isSynchronisation(op) || isDerivedSynchronisation(op))
      addDeletionAndCopy(edits);
    if (isSynchronisation(op))
      addMoves(edits);
    addAlterations(edits, pending);
  });
  return list;
}

namespace {
struct MutatePass : PassWrapper<MutatePass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(MutatePass)

  MutatePass() = default;
  MutatePass(const MutatePass &other) : PassWrapper(other) {}

  StringRef getArgument() const override { return "cake-mutate"; }
  StringRef getDescription() const override {
    return "List the mutations of a schedule, or apply one";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<arith::ArithDialect>();
  }

  void runOnOperation() override {
    std::vector<Mutation> list = enumerate(getOperation());
    if (!index.hasValue()) {
      for (auto [position, mutation] : llvm::enumerate(list))
        emitRemark(mutation.op->getLoc())
            << "mutation " << position << ": " << mutation.description;
    } else if (index < list.size()) {
      list[index].apply();
    } else {
      emitError(getOperation().getLoc())
          << "there is no mutation " << index.getValue() << "; the module has "
          << list.size();
      signalPassFailure();
    }
  }

  Option<unsigned> index{*this, "index",
                         llvm::cl::desc("The mutation to apply")};
};
} // namespace

void mutation::registerPass() { PassRegistration<MutatePass>(); }
