//===- Ops.cpp - Verifiers of barrier ops ---------------------------------===//

#include "cake/Dialect/Barrier/Barrier.h"
#include "cake/Dialect/Base/Diagnostics.h"

using namespace mlir;
using namespace cake;
using namespace cake::bar;

Operation *bar::getDeclaration(Value barrier) {
  if (auto element = barrier.getDefiningOp<ElementOp>())
    barrier = element.getArray();
  Operation *op = barrier.getDefiningOp();
  return isa_and_nonnull<MbarrierOp, NamedOp>(op) ? op : nullptr;
}

LogicalResult bar::verifySingle(Location loc, Value barrier) {
  auto check = [&](auto array) -> LogicalResult {
    if (array.getCount() == 1)
      return success();
    return (report(loc, Rule::TypeMismatch)
            << "needs one barrier, but `" << array.getName()
            << "` is an array of " << array.getCount())
        .resource(array.getName())
        .help("index it");
  };
  if (auto array = barrier.getDefiningOp<MbarrierOp>())
    return check(array);
  if (auto array = barrier.getDefiningOp<NamedOp>())
    return check(array);
  return success();
}

PartyAttr bar::findParty(ArrayAttr parties, StringRef name) {
  for (PartyAttr party : parties.getAsRange<PartyAttr>())
    if (party.getRole() == name)
      return party;
  return {};
}

LogicalResult NamedOp::verify() {
  for (PartyAttr party : getParties().getAsRange<PartyAttr>())
    if (party.getBy() >= By::Elected || party.getFrom() != From::Local)
      return (report(getLoc(), Rule::InstructionForm)
              << "a named barrier counts whole warps of its own CTA")
          .resource(getName())
          .help("use an mbarrier");
  return success();
}

LogicalResult ElementOp::verify() {
  if (!isa_and_nonnull<MbarrierOp, NamedOp>(getArray().getDefiningOp()))
    return report(getLoc(), Rule::TypeMismatch)
           << "needs a declared array of barriers";
  return success();
}

LogicalResult ArriveOp::verify() {
  if (getRank() && isa<NamedType>(getBarrier().getType()))
    return (report(getLoc(), Rule::InstructionForm)
            << "a named barrier cannot be reached from another CTA")
        .help("use an mbarrier");
  return verifySingle(getLoc(), getBarrier());
}

LogicalResult WaitOp::verify() { return verifySingle(getLoc(), getBarrier()); }

LogicalResult MeetOp::verify() { return verifySingle(getLoc(), getBarrier()); }
