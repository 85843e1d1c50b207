//===- CheckPass.cpp - What the passes that check have in common ----------===//

#include "CheckPass.h"

#include "cake/Dialect/Base/Diagnostics.h"

using namespace mlir;
using namespace cake;

llvm::Expected<analysis::Shape>
cake::parseShape(ArrayRef<std::string> entries) {
  analysis::Shape shape;
  for (StringRef entry : entries) {
    auto [name, text] = entry.split('=');
    int64_t value = 0;
    if (text.getAsInteger(10, value))
      return llvm::createStringError(
          "a shape needs entries such as M=128, but got `" + entry + "`");
    shape.emplace_back(name.str(), value);
  }
  return shape;
}

void cake::emitReport(MLIRContext *context, const analysis::Report &report) {
  for (Finding finding : report.findings) {
    if (!finding.shape.empty())
      finding.message += " (with " + analysis::describe(finding.shape) + ")";
    emitFinding(context, finding);
  }
}

void cake::registerCheckPasses() {
  registerPass(createCheckBoundsPass);
  registerPass(createCheckDispatchPass);
  registerPass(createCheckMachinePass);
  registerPass(createCostPass);
  registerPass(createVerifyPass);
}
