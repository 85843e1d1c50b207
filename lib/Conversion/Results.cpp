//===- Results.cpp - What the back end leaves on a module -----------------===//

#include "cake/Conversion/Results.h"

#include "cake/Conversion/Passes.h"

using namespace mlir;
using namespace cake;

StringRef cake::getPtx(ModuleOp module) {
  auto text = module->getAttrOfType<StringAttr>(kPtxAttr);
  return text ? text.getValue() : "";
}

/// Parses each string of the module's array `name`, if it has one.
template <typename T>
static llvm::Error parseAll(ModuleOp module, StringRef name,
                            llvm::Expected<T> (*parse)(StringRef),
                            std::vector<T> &parsed) {
  auto texts = module->getAttrOfType<ArrayAttr>(name);
  for (Attribute entry : texts ? texts.getValue() : ArrayRef<Attribute>()) {
    auto text = dyn_cast<StringAttr>(entry);
    if (!text)
      return llvm::createStringError("`" + name + "` needs strings");
    if (llvm::Error error = parse(text).moveInto(parsed.emplace_back()))
      return error;
  }
  return llvm::Error::success();
}

llvm::Expected<plan::Plan> cake::getLoweredPlan(ModuleOp module,
                                                StringRef entry) {
  plan::Plan whole;
  std::vector<plan::Program> programs;
  if (llvm::Error error =
          parseAll(module, kKernelPlansAttr, plan::parseKernel, whole.kernels))
    return error;
  if (llvm::Error error =
          parseAll(module, kProgramPlansAttr, plan::parseProgram, programs))
    return error;
  for (plan::Program &program : programs) {
    if (program.name == entry) {
      whole.program = std::move(program);
      return whole;
    }
  }
  for (plan::Kernel &kernel : whole.kernels)
    if (kernel.name == entry)
      return plan::planForKernel(std::move(kernel));
  return llvm::createStringError(
      "the module has no converted program or kernel `" + entry + "`");
}
