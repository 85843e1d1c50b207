//===- Session.cpp - The MLIR state of one call of the C API --------------===//

#include "Session.h"

#include "Screen.h"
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
  ir.consume_front("\xEF\xBB\xBF");
  if (std::optional<Objection> objection = screen(ir)) {
    StringRef before = ir.take_front(objection->offset);
    size_t lineStart = before.rfind('\n') + 1;
    report(FileLineColLoc::get(&context, name, before.count('\n') + 1,
                               before.size() - lineStart + 1),
           Rule::InvalidIr)
        << objection->message;
    return nullptr;
  }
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
