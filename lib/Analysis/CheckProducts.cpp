//===- CheckProducts.cpp - Products that a loop does not add up -----------===//
//
// A loop over the depth of a product carries the sum. Where `into=` is left
// out, it still carries a value, but no trip reads what the one before gave. A
// product that is used within its own trip, as attention's scores are, is fine.
//
//===----------------------------------------------------------------------===//

#include "cake/Analysis/Check.h"
#include "cake/Dialect/Base/Diagnostics.h"
#include "cake/Dialect/Cake/Cake.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;
using namespace cake;

/// The nearest product of `body` whose result goes only into `value`, which
/// itself has one use.
static Operation *findProduct(Value value, Block *body) {
  Operation *op = value.getDefiningOp();
  if (!op || op->getBlock() != body || !op->hasOneUse())
    return nullptr;
  if (isa<WgmmaOp, MmaOp>(op))
    return op;
  if (!isa<WgmmaWaitOp, MapOp, PinOp>(op))
    return nullptr;
  for (Value operand : op->getOperands())
    if (Operation *product = findProduct(operand, body))
      return product;
  return nullptr;
}

static void checkLoop(scf::ForOp loop, analysis::Report &report) {
  if (std::optional<APInt> trips = loop.getStaticTripCount();
      trips && trips->ule(1))
    return;
  for (auto [before, after, last] :
       llvm::zip_equal(loop.getRegionIterArgs(), loop.getYieldedValues(),
                       loop.getResults())) {
    if (!before.use_empty() || last.use_empty())
      continue;
    Operation *product = findProduct(after, loop.getBody());
    if (!product)
      continue;
    Finding finding;
    finding.rule = Rule::UnreadData;
    finding.message = "only the last trip's product is ever read: each trip "
                      "replaces the one before";
    finding.location = getSourceLocation(product->getLoc());
    finding.notes = getCallNotes(product->getLoc());
    finding.notes.push_back({getSourceLocation(loop.getLoc()),
                             "this loop carries it, and never reads it"});
    finding.help = "to add the products up, pass the running sum as `into=`";
    report.add(std::move(finding));
  }
}

void analysis::checkProducts(ModuleOp authored, Report &report) {
  authored.walk([&](scf::ForOp loop) { checkLoop(loop, report); });
}
