//===- Barriers.cpp - Arrivals, waits and syncs ---------------------------===//
//
// An mbarrier becomes its address, a named barrier its id, and a counter the
// address of its array, each followed by its index in that array.
//
//===----------------------------------------------------------------------===//

#include "Expander.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace cake;

/// An empty barrier hands no data over, so it needs no more than CTA scope.
static Scope getScope(KernelOp kernel, bar::MbarrierOp barrier) {
  bool remote = llvm::any_of(
      barrier.getParties().getAsRange<bar::PartyAttr>(),
      [](bar::PartyAttr party) { return party.getFrom() != From::Local; });
  return remote && kernel.getClusterSize() > 1 && barrier.getPart() != "empty"
             ? Scope::Cluster
             : Scope::Cta;
}

void Expander::expand(bar::MbarrierOp op) {
  unsigned address = allocated::get(op, allocated::kAddress);
  set(op, {b.i32(address), b.i32(0)});
  mbarriers.push_back(b.getAttr<hw::MbarrierAttr>(
      op.getNameAttr(), address, op.getCount(), op.getPartAttr()));
}

void Expander::expand(bar::NamedOp op) {
  unsigned first = allocated::get(op, allocated::kFirstId);
  set(op, {b.i32(first), b.i32(0)});
  named.push_back(
      b.getAttr<hw::NamedAttr>(op.getNameAttr(), first, op.getCount()));
}

void Expander::initializeBarriers() {
  if (mbarriers.empty())
    return;
  for (bar::MbarrierOp op : kernel.getOps<bar::MbarrierOp>()) {
    b.setLoc(op.getLoc());
    for (unsigned i = 0; i < op.getCount(); ++i)
      emit<hw::MbarrierInitOp>(
          b.i32(allocated::get(op, allocated::kAddress) + i * kMbarrierBytes),
          allocated::get(op, allocated::kArrivals));
  }
  b.setLoc(kernel.getLoc());
  if (findTarget(kernel.getTarget())->has(Feature::Clusters))
    emit<hw::FenceInitOp>();
}

void Expander::expand(bar::ElementOp op) {
  Operation *array = op.getArray().getDefiningOp();
  auto mbarrier = dyn_cast<bar::MbarrierOp>(array);
  Value index = get(op.getIndex());
  if (auto counters = dyn_cast<bar::CounterOp>(array)) {
    expectInside(index, 1, b.i32(counters.getCount()), b.i1(true),
                 counters.getName(), 0);
    return set(op, {get(counters), index});
  }
  // A pipeline's cursor never leaves its stages.
  if (!mbarrier || !mbarrier.getPart())
    expectInside(index, 1,
                 b.i32(mbarrier ? mbarrier.getCount()
                                : cast<bar::NamedOp>(array).getCount()),
                 b.i1(true), array->getAttrOfType<StringAttr>("name"), 0);
  set(op,
      {b.add(b.mul(index, mbarrier ? kMbarrierBytes : 1), get(op.getArray())),
       index});
}

void Expander::expand(bar::ArriveOp op) {
  Operation *declaration = bar::getDeclaration(op.getBarrier());
  Value place = get(op.getBarrier());
  auto barrier = dyn_cast<bar::MbarrierOp>(declaration);
  if (!barrier) {
    emit<hw::BarrierOp>(place,
                        allocated::get(declaration, allocated::kArrivals),
                        /*arriveOnly=*/true, /*aligned=*/false);
    return;
  }
  bar::PartyAttr party =
      bar::findParty(barrier.getParties(), role::getRoleName(op));
  if (party.getBy() == By::Mma)
    return commitProducts(op, party);
  unsigned ctas = kernel.getClusterSize();
  Value rank = op.getRank() ? get(op.getRank()) : nullptr;
  if (rank)
    expect(b.below(rank, ctas), Rule::OutOfBounds,
           "there is no CTA {0} in a cluster of " + Twine(ctas), rank,
           barrier.getName());
  bool toAll = !rank && party.getFrom() == From::Cluster && ctas > 1;
  auto arriveAt = [&](Value to) {
    emit<hw::MbarrierArriveOp>(place, ctas > 1 ? to : nullptr,
                               getScope(kernel, barrier));
  };
  auto arrive = [&] {
    for (unsigned to = 0; to < (toAll ? ctas : 1); ++to)
      arriveAt(toAll ? b.i32(to) : rank);
  };
  if (party.getBy() == By::Thread)
    return arrive();
  Values uniform = {place};
  if (rank)
    uniform.push_back(rank);
  if (party.getBy() == By::Elected)
    return asElected(op, Among::Team, uniform, arrive);
  emit<hw::WarpSyncOp>();
  if (toAll)
    b.when(b.below(lane, ctas), [&] { arriveAt(lane); });
  else
    asElected(op, Among::Warp, uniform, arrive);
}

static bool countsUses(KernelOp kernel, bar::MbarrierOp barrier) {
  return kernel
      .walk([&](bar::WaitOp wait) {
        return !wait.getUse() &&
                       bar::getDeclaration(wait.getBarrier()) == barrier
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

Value Expander::getUse(bar::WaitOp op, bar::MbarrierOp barrier) {
  auto [entry, fresh] = nextUses.try_emplace(barrier);
  Values &counters = entry->second;
  if (fresh && countsUses(kernel, barrier))
    for (unsigned i = 0; i < barrier.getCount(); ++i)
      counters.push_back(atStart([&] { return hw::VariableOp::create(b); }));

  Value index = getAll(op.getBarrier())[1];
  Values before;
  Value use = b.i32(0);
  for (auto [i, counter] : llvm::enumerate(counters))
    use = b.choose(b.equal(index, int64_t(i)),
                   before.emplace_back(hw::GetOp::create(b, counter)), use);
  if (op.getUse())
    use = get(op.getUse());
  for (auto [i, counter] : llvm::enumerate(counters))
    hw::SetOp::create(
        b, counter,
        b.choose(b.equal(index, int64_t(i)), b.add(use, 1), before[i]));
  return use;
}

void Expander::expand(bar::WaitOp op) {
  auto barrier = cast<bar::MbarrierOp>(bar::getDeclaration(op.getBarrier()));
  emit<hw::MbarrierWaitOp>(get(op.getBarrier()), getUse(op, barrier),
                           getScope(kernel, barrier));
}

void Expander::expand(bar::MeetOp op) {
  emit<hw::BarrierOp>(get(op.getBarrier()),
                      allocated::get(bar::getDeclaration(op.getBarrier()),
                                     allocated::kArrivals),
                      /*arriveOnly=*/false, /*aligned=*/false);
}

void Expander::syncCluster() {
  emit<hw::ClusterArriveOp>();
  emit<hw::ClusterWaitOp>();
}

void Expander::expand(bar::SyncOp op) {
  if (op.getGroup() == Group::Cluster && kernel.getClusterSize() > 1)
    return syncCluster();
  if (op.getGroup() == Group::Warp || team.warps == 1) {
    emit<hw::WarpSyncOp>();
    return;
  }
  Value id = team.instance;
  if (team.role)
    id = b.add(id, allocated::get(team.role, allocated::kFirstId));
  emit<hw::BarrierOp>(id, team.warps * kWarpSize, /*arriveOnly=*/false,
                      /*aligned=*/true);
}

void Expander::expand(bar::CounterOp op) {
  Block *body = kernel.getBody();
  std::optional<uint32_t> argument = op.getArgument();
  if (!argument || *argument >= body->getNumArguments() ||
      !isa<GlobalTensorType>(body->getArgument(*argument).getType())) {
    good = succeeded(reportSkippedPass(op, "--cake-expand-counters"));
    return set(op, {threadId, threadId});
  }
  set(op, {getPointer(body->getArgument(*argument)), b.i32(0)});
}

void Expander::expand(bar::TicketOp op) {
  Value limit = get(op.getLimit());
  expect(b.compare(arith::CmpIPredicate::sge, limit, int64_t(0)),
         Rule::OutOfBounds, "tickets count from 0, but the limit is {0}", limit,
         op.getCounter().getDefiningOp<bar::CounterOp>().getName());
  emit<hw::ConvergeOp>(1, ValueRange(limit));
  set(op, emit<hw::TicketOp>(get(op.getCounter()), limit).getResult());
}

void Expander::expand(bar::SignalOp op) {
  Values counter = getAll(op.getCounter());
  emit<hw::CounterSignalOp>(counter[0], counter[1]);
}

void Expander::expand(bar::WaitUntilOp op) {
  Values counter = getAll(op.getCounter());
  emit<hw::CounterWaitOp>(counter[0], counter[1], get(op.getTarget()));
}
