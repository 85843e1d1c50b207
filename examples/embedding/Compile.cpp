//===- Compile.cpp - A compiler from the demo dialect to PTX --------------===//
//
//   demo-compile FILE              the PTX of all kernels
//   demo-compile FILE --plan=NAME  the launch plan of one of them
//   demo-compile FILE --emit-cake  the module, before CAKE's passes
//
//===----------------------------------------------------------------------===//

#include "Demo.h"
#include "cake/Conversion/Passes.h"
#include "cake/Conversion/Results.h"
#include "cake/Registration/Registration.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"

#include "DemoDialect.cpp.inc"
#define GET_OP_CLASSES
#include "DemoOps.cpp.inc"

using namespace mlir;
namespace cl = llvm::cl;

void demo::DemoDialect::initialize() { addOperations<RowSumOp>(); }

static LogicalResult printPlan(ModuleOp module, StringRef name) {
  llvm::Expected<cake::plan::Plan> plan = cake::getLoweredPlan(module, name);
  if (!plan)
    return emitError(module.getLoc()) << llvm::toString(plan.takeError());
  llvm::outs() << cake::plan::toJson(*plan) << "\n";
  return success();
}

int main(int argc, char **argv) {
  cl::opt<std::string> file(cl::Positional, cl::Required, cl::desc("FILE"));
  cl::opt<std::string> entry("plan", cl::desc("Print this kernel's plan"));
  cl::opt<bool> emitCake("emit-cake", cl::desc("Stop at CAKE's dialects"));
  cl::ParseCommandLineOptions(argc, argv);

  DialectRegistry registry;
  registry.insert<demo::DemoDialect, func::FuncDialect>();
  cake::registerDialects(registry);
  MLIRContext context(registry);
  // CAKE's findings are ordinary diagnostics.
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler diagnostics(sources, &context);

  auto module = parseSourceFile<ModuleOp>(file, sources, &context);
  PassManager passes(&context);
  passes.addPass(demo::createLowerToCakePass());
  if (!emitCake)
    cake::buildLowerToPTXPipeline(passes);
  if (!module || failed(passes.run(*module)))
    return 1;

  if (emitCake)
    llvm::outs() << *module << "\n";
  else if (entry.empty())
    llvm::outs() << cake::getPtx(*module);
  else if (failed(printPlan(*module, entry)))
    return 1;
  return 0;
}
