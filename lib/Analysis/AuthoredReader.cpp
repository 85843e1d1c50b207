//===- AuthoredReader.cpp - The integers of authored ops, as terms --------===//

#include "AuthoredReader.h"

#include "cake/Dialect/Pipeline/Pipeline.h"
#include "cake/Dialect/Role/Role.h"
#include "cake/Target/Target.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace cake;
using namespace cake::analysis;

std::optional<unsigned> analysis::getArgumentIndex(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || !isa<KernelOp>(argument.getOwner()->getParentOp()))
    return std::nullopt;
  return argument.getArgNumber();
}

hw::RoleAttr AuthoredReader::findRole(Operation *op) {
  auto role = dyn_cast<role::RoleOp>(op);
  StringRef name = role ? role.getName() : role::getRoleName(op);
  for (auto placed : derived.getRoles().getAsRange<hw::RoleAttr>())
    if (placed.getName() == name)
      return placed;
  return nullptr;
}

Term AuthoredReader::getWarpInTeam(Operation *op) {
  hw::RoleAttr role = findRole(op);
  if (!role)
    return domain.warp;
  return terms.modulo(terms.offset(domain.warp, -int64_t{role.getFirst()}),
                      terms.constant(role.getWarps()));
}

Term AuthoredReader::enterOwn(Operation *op) {
  if (auto elect = dyn_cast<role::ElectOp>(op))
    return elect.getAmong() == Among::Warp
               ? Terms::kTrue
               : terms.lessEqual(getWarpInTeam(op), Terms::kFalse);
  hw::RoleAttr role = isa<role::RoleOp>(op) ? findRole(op) : nullptr;
  if (!role)
    return Terms::kTrue;
  int64_t first = role.getFirst();
  return terms.within(
      domain.warp,
      {first, first + int64_t{role.getWarps()} * role.getInstances() - 1});
}

std::optional<Term> AuthoredReader::readOwn(Value value, unsigned element) {
  if (std::optional<unsigned> argument = getArgumentIndex(value))
    return domain.getScalar(*argument);
  Operation *op = value.getDefiningOp();
  if (!op)
    return std::nullopt;
  return llvm::TypeSwitch<Operation *, std::optional<Term>>(op)
      .Case([&](SizeOp size) -> std::optional<Term> {
        for (auto [named, term] :
             llvm::zip(domain.signature.sizes, domain.sizes))
          if (named.name == size.getName())
            return term;
        return std::nullopt;
      })
      .Case([&](LaneOp) { return domain.lane; })
      .Case([&](CtaIdOp id) {
        return domain.cta[static_cast<unsigned>(id.getAxis())];
      })
      .Case([&](GridSizeOp size) {
        return domain.grid[static_cast<unsigned>(size.getAxis())];
      })
      .Case([&](ClusterRankOp) { return domain.getClusterRank(); })
      .Case([&](role::WarpOp) { return getWarpInTeam(op); })
      .Case([&](role::ThreadOp) {
        return terms.add(terms.scale(getWarpInTeam(op), kWarpSize),
                         domain.lane);
      })
      .Case([&](role::InstanceOp) {
        hw::RoleAttr role = findRole(op);
        if (!role)
          return Terms::kFalse;
        Term warp = terms.offset(domain.warp, -int64_t{role.getFirst()});
        return terms.modulo(
            terms.floorDivide(warp, terms.constant(role.getWarps())),
            terms.constant(role.getInstances()));
      })
      .Case([&](ShuffleOp shuffle) {
        return fromOtherLane(shuffle.getValue(), element);
      })
      .Case([&](bar::TicketOp ticket) { return anyUpTo(ticket.getLimit()); })
      .Case([&](ClusterQueryOp query) -> std::optional<Term> {
        if (value == query.getCancelled())
          return std::nullopt;
        unsigned axis = cast<OpResult>(value).getResultNumber() - 1;
        Term size = terms.constant(domain.kernel->cluster[axis]);
        return terms.add(anyCluster(axis),
                         terms.modulo(domain.cta[axis], size));
      })
      .Case([&](pipe::StageOp stage) -> std::optional<Term> {
        StringRef name = stage.getSlot().getType().getRing();
        for (auto ring : op->getParentOfType<KernelOp>().getOps<pipe::RingOp>())
          if (ring.getName() == name)
            return terms.fresh(Source::Cursor, {0, ring.getStages() - 1});
        return std::nullopt;
      })
      .Case([&](LoadOp load) -> std::optional<Term> {
        std::optional<unsigned> tensor = getArgumentIndex(load.getMemory());
        if (!tensor || load.getIndices().empty())
          return std::nullopt;
        SmallVector<Term> position;
        for (Value index : load.getIndices())
          position.push_back(termOf(index));
        position.back() = terms.offset(position.back(), element);
        return terms.select(
            load.getMask() ? termOf(load.getMask()) : Terms::kTrue,
            domain.getElement(*tensor, position), Terms::kFalse);
      })
      .Default(std::nullopt);
}
