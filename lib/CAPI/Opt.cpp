//===- Opt.cpp - The cake-opt driver --------------------------------------===//

#include "cake-c/Opt.h"

#include "ToolDialects.h"
#include "cake-c/Check.h"
#include "cake/Registration/Registration.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/MemoryBuffer.h"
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

/// `cake-opt --cake-report FILE` runs all gates and prints their report as
/// JSON, whatever the verdict. It is no pass, since it also reports what fails
/// to parse.
static int printReport(ArrayRef<char *> files) {
  auto refuse = [](const Twine &message) {
    llvm::errs() << "cake-opt: error: " << message << "\n";
    return kBadUsage;
  };
  if (files.size() != 1)
    return refuse("--cake-report needs one file, and no other option");
  StringRef name = files.front();
  auto buffer = llvm::MemoryBuffer::getFileOrSTDIN(name);
  if (!buffer)
    return refuse("cannot read " + name + ": " + buffer.getError().message());
  StringRef ir = (*buffer)->getBuffer();
  CakeString report{};
  CakeStatus status = cakeCheck({ir.data(), ir.size()},
                                {name.data(), name.size()}, {"", 0}, &report);
  if (status.code != CakeStatusOk) {
    std::string message(status.message.data, status.message.size);
    cakeStringDestroy(status.message);
    return refuse(message);
  }
  llvm::outs() << StringRef(report.data, report.size) << "\n";
  cakeStringDestroy(report);
  return 0;
}

int cakeOptMain(int argc, char **argv) {
  if (argc > 1 && StringRef(argv[1]) == "--cake-report")
    return printReport(ArrayRef(argv, argc).drop_front(2));
  if (failed(refusePlugins(argc, argv)))
    return kBadUsage;
  DialectRegistry registry;
  cake::registerToolDialects(registry);
  cake::registerPasses();
  registerTransformsPasses();
  llvm::cl::AddExtraVersionPrinter(
      [](raw_ostream &stream) { stream << "CAKE " << cakeVersion() << "\n"; });
  return asMainReturnCode(
      MlirOptMain(argc, argv, "CAKE's IR driver\n", registry));
}
