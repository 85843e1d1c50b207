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

/// MLIR's parser recurses on each bracket, and has no limit of its own.
static constexpr unsigned kMaxNesting = 256;

/// The offset of the first bracket that is nested too deeply, if there is one.
static std::optional<size_t> findDeepNesting(StringRef ir) {
  unsigned depth = 0;
  for (size_t at = 0; at < ir.size(); ++at) {
    StringRef rest = ir.drop_front(at);
    if (rest.starts_with("//")) {
      at += rest.take_until([](char c) { return c == '\n'; }).size();
    } else if (rest.starts_with("->")) {
      ++at;
    } else if (ir[at] == '"') {
      for (++at; at < ir.size() && ir[at] != '"'; ++at)
        at += ir[at] == '\\' ? 1 : 0;
    } else if (StringRef("([{<").contains(ir[at])) {
      if (++depth > kMaxNesting)
        return at;
    } else if (StringRef(")]}>").contains(ir[at]) && depth > 0) {
      --depth;
    }
  }
  return std::nullopt;
}

OwningOpRef<ModuleOp> Session::parse(StringRef ir, StringRef name) {
  if (std::optional<size_t> at = findDeepNesting(ir)) {
    StringRef before = ir.take_front(*at);
    size_t lineStart = before.rfind('\n') + 1;
    report(FileLineColLoc::get(&context, name, before.count('\n') + 1,
                               *at - lineStart + 1),
           Rule::InvalidIr)
        << "brackets are nested more than " << kMaxNesting << " deep";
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
