// A compiler with its own MLIR runs CAKE's passes, and prints the PTX.

#include "cake/Conversion/Passes.h"
#include "cake/Dialect/Hardware/Hardware.h"
#include "cake/Registration/Registration.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  cake::registerDialects(registry);
  mlir::MLIRContext context(registry);
  auto module = mlir::parseSourceFile<mlir::ModuleOp>(argv[argc - 1], &context);
  mlir::PassManager passes(&context);
  cake::buildLowerToPTXPipeline(passes);
  if (!module || mlir::failed(passes.run(*module)))
    return 1;
  auto ptx = (*module)->getAttrOfType<mlir::StringAttr>(cake::kPtxAttr);
  llvm::outs() << ptx.getValue();
}
