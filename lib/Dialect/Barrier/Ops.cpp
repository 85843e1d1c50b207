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
  return isa_and_nonnull<MbarrierOp, NamedOp, CounterOp>(op) ? op : nullptr;
}

LogicalResult bar::verifySingle(Location loc, Value barrier) {
  auto check = [&](auto array, StringRef noun = "barrier") -> LogicalResult {
    if (array.getCount() == 1)
      return success();
    return (report(loc, Rule::TypeMismatch)
            << "needs one " << noun << ", but `" << array.getName()
            << "` is an array of " << array.getCount())
        .resource(array.getName())
        .help("index it");
  };
  if (auto array = barrier.getDefiningOp<MbarrierOp>())
    return check(array);
  if (auto array = barrier.getDefiningOp<NamedOp>())
    return check(array);
  if (auto array = barrier.getDefiningOp<CounterOp>())
    return check(array, "counter");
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
  if (!isa_and_nonnull<MbarrierOp, NamedOp, CounterOp>(
          getArray().getDefiningOp()))
    return report(getLoc(), Rule::TypeMismatch)
           << "needs a declared array of barriers or counters";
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

LogicalResult TicketOp::verify() {
  if (getCounter().getDefiningOp<ElementOp>())
    return (report(getLoc(), Rule::TypeMismatch)
            << "tickets come from a counter of their own, not from an array")
        .help("declare another counter");
  return verifySingle(getLoc(), getCounter());
}

static LogicalResult verifySignalled(Location loc, Value counter) {
  if (auto declared = dyn_cast_or_null<CounterOp>(getDeclaration(counter)))
    for (Operation *user : declared->getUsers())
      if (isa<TicketOp>(user))
        return (report(loc, Rule::TypeMismatch)
                << "`" << declared.getName()
                << "` gives out tickets, and so cannot count signals")
            .note(user->getLoc(), "a ticket is taken here")
            .resource(declared.getName())
            .help("declare another counter");
  return verifySingle(loc, counter);
}

LogicalResult SignalOp::verify() {
  return verifySignalled(getLoc(), getCounter());
}

LogicalResult WaitUntilOp::verify() {
  return verifySignalled(getLoc(), getCounter());
}
