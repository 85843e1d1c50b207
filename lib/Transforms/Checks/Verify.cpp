//===- Verify.cpp - All gates, and the pass --cake-verify -----------------===//

#include "CheckPass.h"

#include "cake/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace cake;

void cake::addDeriveDialects(DialectRegistry &registry) {
  OpPassManager passes(ModuleOp::getOperationName());
  buildDerivePipeline(passes);
  passes.getDependentDialects(registry);
}

OwningOpRef<ModuleOp> cake::deriveCopy(ModuleOp module) {
  OwningOpRef<ModuleOp> copy = module.clone();
  PassManager passes(module.getContext(), ModuleOp::getOperationName());
  buildDerivePipeline(passes);
  return succeeded(passes.run(*copy)) ? std::move(copy) : nullptr;
}

/// The proofs and the machine can both meet one fault, and word it differently.
/// Of the first `proofs` findings, an error stands for all later ones on its
/// lines, and any error says more than a doubt on its line.
static void dropRepeats(std::vector<Finding> &findings, size_t proofs) {
  auto isOn = [](const Finding &finding, const SourceLocation &place) {
    auto same = [&](const SourceLocation &other) {
      return other.line == place.line && other.file == place.file;
    };
    return same(finding.location) ||
           (finding.rule == Rule::IndexOverflow &&
            llvm::any_of(finding.notes, [&](const Note &note) {
              return same(note.location);
            }));
  };
  std::vector<Finding> kept;
  for (auto [index, finding] : llvm::enumerate(findings)) {
    bool repeats = false;
    for (auto [position, other] : llvm::enumerate(findings)) {
      bool outranks =
          finding.rule == Rule::Undecided
              ? other.isError() ||
                    (other.rule == Rule::Undecided && position < index)
              : other.isError() && position < proofs && index >= proofs;
      repeats |= outranks && isOn(other, finding.location);
    }
    if (!repeats)
      kept.push_back(finding);
  }
  findings = std::move(kept);
}

llvm::Error cake::runGates(ModuleOp module,
                           const analysis::CheckOptions &options,
                           analysis::Report &report) {
  OwningOpRef<ModuleOp> derived = deriveCopy(module);
  if (!derived) {
    report.failed = true;
    return llvm::Error::success();
  }
  // The machine would only find what follows from a lost ticket.
  if (failed(analysis::checkTickets(module, report)))
    return llvm::Error::success();
  if (llvm::Error error = checkBounds(module, *derived, options, report))
    return error;
  size_t proofs = report.findings.size();
  if (llvm::Error error = checkMachine(*derived, options, report))
    return error;
  dropRepeats(report.findings, proofs);
  checkDispatch(module, *derived, report);
  analysis::checkProducts(module, report);
  return llvm::Error::success();
}

namespace {
struct VerifyPass : CheckPass<VerifyPass> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(VerifyPass)

  StringRef getArgument() const override { return "cake-verify"; }
  StringRef getDescription() const override {
    return "Run all gates on a copy, and leave the input as it is";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    addDeriveDialects(registry);
  }

  llvm::Error check(const analysis::CheckOptions &options,
                    analysis::Report &report) {
    return runGates(getOperation(), options, report);
  }
};
} // namespace

std::unique_ptr<Pass> cake::createVerifyPass() {
  return std::make_unique<VerifyPass>();
}
