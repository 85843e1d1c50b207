//===- Opt.cpp - The cake-opt driver --------------------------------------===//

#include "cake-c/Opt.h"

#include "cake/Registration/Registration.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/StringSaver.h"

using namespace mlir;

static constexpr int kBadUsage = 2;

/// A plugin brings a second copy of MLIR, which cannot share IR with the copy
/// that is sealed in this library.
static LogicalResult refusePlugins(int argc, char **argv) {
  llvm::BumpPtrAllocator allocator;
  llvm::StringSaver saver(allocator);
  SmallVector<const char *> arguments;
  if (!llvm::cl::expandResponseFiles(argc, argv, nullptr, saver, arguments))
    return failure();
  for (StringRef argument : arguments) {
    StringRef flag = argument.split('=').first;
    StringRef name = flag.ltrim('-');
    if (name != flag &&
        (name == "load-dialect-plugin" || name == "load-pass-plugin")) {
      llvm::errs() << "cake-opt: error: " << flag
                   << " cannot work with the private MLIR inside cake-opt; "
                      "load your plugin and CakePlugin.so into mlir-opt\n";
      return failure();
    }
  }
  return success();
}

int cakeOptMain(int argc, char **argv) {
  if (failed(refusePlugins(argc, argv)))
    return kBadUsage;
  DialectRegistry registry;
  cake::registerDialects(registry);
  cake::registerPasses();
  registerTransformsPasses();
  return asMainReturnCode(
      MlirOptMain(argc, argv, "CAKE's IR driver\n", registry));
}
