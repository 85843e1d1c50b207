//===- Session.cpp - The MLIR state of one call of the C API --------------===//

#include "Session.h"

#include "cake/Dialect/Base/Diagnostics.h"
#include "cake/Registration/Registration.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace cake;

Session::Session()
    : context(MLIRContext::Threading::DISABLED),
      handler(&context, [this](Diagnostic &diagnostic) {
        findings.push_back(toFinding(diagnostic));
        return success();
      }) {
  context.printOpOnDiagnostic(false);
  DialectRegistry registry;
  registerKernelDialects(registry);
  context.appendDialectRegistry(registry);
  context.loadAllAvailableDialects();
}

OwningOpRef<ModuleOp> Session::parse(StringRef ir, StringRef name) {
  // The lexer needs the zero that a copy ends with.
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(ir, name),
                             SMLoc());
  return parseSourceFile<ModuleOp>(sources, &context);
}

LogicalResult Session::run(ModuleOp module,
                           function_ref<void(OpPassManager &)> build) {
  PassManager passes(&context, ModuleOp::getOperationName());
  build(passes);
  return passes.run(module);
}

bool Session::hasErrors() const {
  return llvm::any_of(findings,
                      [](const Finding &finding) { return finding.isError(); });
}

llvm::json::Array Session::getFindingsJson() const {
  llvm::json::Array array;
  for (const Finding &finding : findings)
    array.push_back(toJSON(finding));
  return array;
}

std::string cake::printWithLocations(Operation *op) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  op->print(stream, OpPrintingFlags().enableDebugInfo());
  return text;
}
