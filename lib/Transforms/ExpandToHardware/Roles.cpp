//===- Roles.cpp - Roles, elections and lanes -----------------------------===//
//
// Roles become one chain of branches on the warp's index, which the assembler
// needs to honour register budgets.
//
//===----------------------------------------------------------------------===//

#include "Expander.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace cake;

static unsigned getFirstWarp(role::RoleOp role) {
  return allocated::get(role, allocated::kFirstWarp);
}

static unsigned getEndWarp(role::RoleOp role) {
  return getFirstWarp(role) + role.getWarps() * role.getInstances();
}

void Expander::expandRoles() {
  auto ordered = llvm::to_vector(kernel.getOps<role::RoleOp>());
  llvm::sort(ordered, [](role::RoleOp a, role::RoleOp b) {
    return getFirstWarp(a) < getFirstWarp(b);
  });
  for (role::RoleOp role : ordered)
    roles.push_back(b.getAttr<hw::RoleAttr>(role.getNameAttr(),
                                            getFirstWarp(role), role.getWarps(),
                                            role.getInstances()));
  expandRoleChain(ordered, /*setsBudgets=*/true);
}

void Expander::expandRoleChain(ArrayRef<role::RoleOp> chain, bool setsBudgets) {
  if (chain.empty())
    return;
  role::RoleOp role = chain.front();
  b.setLoc(role.getLoc());
  if (setsBudgets && !hasOwnWarpgroups(role)) {
    setBudget(chain);
    setsBudgets = false;
  }
  auto expandFirst = [&] {
    if (setsBudgets)
      setBudget(role);
    expandRole(role);
  };
  if (getEndWarp(role) == getCtaWarps(kernel))
    return expandFirst();
  auto branch = scf::IfOp::create(b, b.below(ctaWarp, getEndWarp(role)),
                                  /*withElseRegion=*/chain.size() > 1);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(branch.thenYield());
  expandFirst();
  if (chain.size() > 1) {
    b.setInsertionPoint(branch.elseYield());
    expandRoleChain(chain.drop_front(), setsBudgets);
  }
}

void Expander::setBudget(ArrayRef<role::RoleOp> sharing) {
  for (role::RoleOp role : sharing) {
    std::optional<uint32_t> budget = role.getRegisters();
    if (!budget)
      continue;
    b.setLoc(role.getLoc());
    if (*budget != plan.registers)
      emit<hw::SetRegistersOp>(*budget, /*grow=*/*budget > plan.registers);
    return;
  }
}

void Expander::expandRole(role::RoleOp role) {
  b.setLoc(role.getLoc());
  Value warp = b.sub(ctaWarp, getFirstWarp(role));
  Team inner{role, role.getWarps(), b.i32(0), warp};
  if (role.getInstances() > 1)
    inner.instance = b.div(warp, inner.warps);
  if (role.getInstances() > 1 || inner.warps == 1)
    inner.warp = b.rem(warp, inner.warps);
  llvm::SaveAndRestore enter(team, inner);
  expandBlock(*role.getBody());
}

void Expander::asElected(Operation *op, Among among, ValueRange uniform,
                         function_ref<void()> body) {
  if (op->getParentOfType<role::ElectOp>())
    return body();
  bool ofTeam = among == Among::Team && team.warps > 1;
  if (ofTeam || !uniform.empty())
    emit<hw::ConvergeOp>(ofTeam ? team.warps : 1, uniform);
  b.when(ofTeam ? b.equal(team.warp, int64_t(0)) : b.i1(true),
         [&] { b.when(emit<hw::ElectOp>(), body); });
}

void Expander::expand(role::ElectOp op) {
  asElected(op, op.getAmong(), {}, [&] { expandBlock(*op.getBody()); });
}

Expander::Values Expander::shuffle(ShuffleKind kind, ValueRange scalars,
                                   Value source) {
  Values registers = b.toRegisters(scalars);
  for (Value &word : registers)
    word = emit<hw::ShuffleOp>(kind, word, source);
  return b.fromRegisters(registers, scalars.front().getType(), scalars.size());
}

void Expander::expand(ShuffleOp op) {
  Value value = get(op.getValue());
  bool isVector = isa<VectorType>(value.getType());
  Values moved =
      shuffle(op.getKind(), isVector ? b.toElements(value) : Values{value},
              get(op.getLane()));
  set(op, isVector ? b.fromElements(moved) : moved.front());
}

bool Expander::expandThreadOp(Operation *op) {
  if (auto assume = dyn_cast<AssumeOp>(op)) {
    emit<hw::AssumeOp>(get(assume.getCondition()), assume.getMessage());
    return true;
  }
  Value value = llvm::TypeSwitch<Operation *, Value>(op)
                    .Case([&](LaneOp) { return lane; })
                    .Case([&](role::InstanceOp) { return team.instance; })
                    .Case([&](role::WarpOp) { return team.warp; })
                    .Case([&](role::ThreadOp) {
                      return team.role
                                 ? b.bitOr(b.mul(team.warp, kWarpSize), lane)
                                 : threadId;
                    })
                    .Case([&](CtaIdOp id) {
                      return hw::CtaIdOp::create(b, id.getAxis());
                    })
                    .Case([&](GridSizeOp size) {
                      return hw::GridSizeOp::create(b, size.getAxis());
                    })
                    .Case([&](ClusterRankOp) -> Value {
                      if (kernel.getClusterSize() == 1)
                        return b.i32(0);
                      return hw::ClusterRankOp::create(b);
                    })
                    .Case([&](BallotOp ballot) {
                      return emit<hw::BallotOp>(get(ballot.getValue()));
                    })
                    .Default([](Operation *) { return Value(); });
  if (value)
    set(op->getResult(0), value);
  return value != nullptr;
}
