//===- LanguageServer.cpp - MLIR's language server, with the gates --------===//
//
// The server publishes whatever is emitted while it parses and verifies a
// document, and has no other hook. The last thing that the verifier does for a
// module is to ask its ops about the symbols that they use, so here kernels get
// that interface, and the first one answers by running the gates.
//
//===----------------------------------------------------------------------===//

#include "cake-c/LanguageServer.h"

#include "ToolDialects.h"
#include "cake/Dialect/Base/Diagnostics.h"
#include "cake/Dialect/Cake/Cake.h"
#include "cake/Dialect/Hardware/Hardware.h"
#include "cake/Transforms/Checks.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace cake;

/// What is wrong with a module that is not, the server goes on to say itself.
static bool isValid(ModuleOp module) {
  ScopedDiagnosticHandler silence(module.getContext(),
                                  [](Diagnostic &) { return success(); });
  return succeeded(verify(module));
}

static void emitFindings(ModuleOp module) {
  // The gates verify their own copies.
  static thread_local bool running = false;
  if (running)
    return;
  llvm::SaveAndRestore guard(running, true);
  if (!isValid(module))
    return;

  // The server wraps a document in a module that is located in its file.
  Operation *root = module;
  while (root->getParentOp())
    root = root->getParentOp();
  std::string document = getSourceLocation(root->getLoc()).file;
  // Saved IR keeps the lines of its Python source. The server can show a place
  // in another file only as a note.
  ScopedDiagnosticHandler linkToSource(
      module.getContext(), [&](Diagnostic &diagnostic) {
        if (getSourceLocation(diagnostic.getLocation()).file != document)
          diagnostic.attachNote() << "it is written here";
        return failure();
      });

  OwningOpRef<ModuleOp> copy = module.clone();
  PassManager passes(module.getContext(), ModuleOp::getOperationName());
  passes.addPass(createVerifyPass());
  (void)passes.run(*copy);
}

namespace {
template <typename Kernel>
struct RunsGates
    : SymbolUserOpInterface::ExternalModel<RunsGates<Kernel>, Kernel> {
  /// It never fails: the server would drop the IR that hovers and jumps need.
  LogicalResult verifySymbolUses(Operation *op, SymbolTableCollection &) const {
    auto module = dyn_cast<ModuleOp>(op->getParentOp());
    auto isKernel = [](Operation &entry) {
      return isa<KernelOp, hw::KernelOp>(entry);
    };
    if (module && &*llvm::find_if(module, isKernel) == op)
      emitFindings(module);
    return success();
  }
};
} // namespace

int cakeLspServerMain(int argc, char **argv) {
  DialectRegistry registry;
  registerToolDialects(registry);
  registry.addExtension(+[](MLIRContext *context, CakeDialect *) {
    KernelOp::attachInterface<RunsGates<KernelOp>>(*context);
  });
  registry.addExtension(+[](MLIRContext *context, hw::HardwareDialect *) {
    hw::KernelOp::attachInterface<RunsGates<hw::KernelOp>>(*context);
  });
  return failed(MlirLspServerMain(argc, argv, registry)) ? 1 : 0;
}
