//===- CheckTickets.cpp - Tickets that are thrown away --------------------===//
//
// The machine sees the work that is lost only as a gap in an output, and data
// that places the writes can excuse such a gap.
//
//===----------------------------------------------------------------------===//

#include "cake/Analysis/Check.h"
#include "cake/Dialect/Barrier/Barrier.h"
#include "cake/Dialect/Base/Diagnostics.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;
using namespace cake;

LogicalResult analysis::checkTickets(ModuleOp authored, Report &report) {
  bool lost = false;
  authored.walk([&](bar::TicketOp ticket) {
    if (!ticket->use_empty())
      return;
    lost = true;
    Finding finding;
    finding.rule = Rule::LostTicket;
    finding.message =
        "nothing reads this ticket, and no other CTA will get its number";
    finding.location = getSourceLocation(ticket.getLoc());
    finding.notes = getCallNotes(ticket.getLoc());
    finding.help = "take one ticket for each piece of work, and keep it";
    report.add(std::move(finding));
  });
  return failure(lost);
}
