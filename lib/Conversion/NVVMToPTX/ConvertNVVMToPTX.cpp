//===- ConvertNVVMToPTX.cpp - Converted kernels as PTX --------------------===//

#include "CodeGen.h"

#include "cake/Conversion/Passes.h"
#include "cake/Dialect/Base/Diagnostics.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/Module.h"

using namespace mlir;
using namespace cake;

namespace {

class ConvertNVVMToPTXPass
    : public PassWrapper<ConvertNVVMToPTXPass, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ConvertNVVMToPTXPass)

  explicit ConvertNVVMToPTXPass(const PTXOptions &options) {
    lineInfo = options.lineInfo;
    llvmIr = options.llvmIr;
    file = options.file;
  }
  ConvertNVVMToPTXPass(const ConvertNVVMToPTXPass &other)
      : PassWrapper(other) {}

  StringRef getName() const override { return "ConvertNVVMToPTX"; }
  StringRef getArgument() const override { return "cake-nvvm-to-ptx"; }
  StringRef getDescription() const override {
    return "Replace converted kernels with their PTX";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    registerBuiltinDialectTranslation(registry);
    registerLLVMDialectTranslation(registry);
    registerNVVMDialectTranslation(registry);
  }
  void runOnOperation() override {
    if (failed(convert(getOperation())))
      signalPassFailure();
  }

private:
  LogicalResult convert(ModuleOp module);
  FailureOr<std::string> compile(ModuleOp kernels, const Target &target);

  Option<bool> lineInfo{*this, "line-info",
                        llvm::cl::desc("Add .loc directives")};
  Option<bool> llvmIr{*this, "llvm-ir",
                      llvm::cl::desc("Stop at optimised LLVM IR")};
  Option<std::string> file{
      *this, "file", llvm::cl::desc("Write the text here too; - is stdout")};
};

} // namespace

/// Gives each op of `function` the scope that LLVM needs to keep its innermost
/// place in the source.
static void addLineInfo(LLVM::LLVMFuncOp function) {
  MLIRContext *context = function.getContext();
  auto newId = [&] { return DistinctAttr::create(UnitAttr::get(context)); };
  SourceLocation start = getSourceLocation(function.getLoc());
  auto file = LLVM::DIFileAttr::get(
      context, start.file.empty() ? "unknown" : start.file, "");
  auto unit = LLVM::DICompileUnitAttr::get(
      newId(), llvm::dwarf::DW_LANG_C, file, StringAttr::get(context, "CAKE"),
      /*isOptimized=*/true, LLVM::DIEmissionKind::DebugDirectivesOnly);
  auto subprogram = LLVM::DISubprogramAttr::get(
      context, newId(), unit, file, function.getNameAttr(),
      function.getNameAttr(), file, start.line, start.line,
      LLVM::DISubprogramFlags::Definition | LLVM::DISubprogramFlags::Optimized,
      LLVM::DISubroutineTypeAttr::get(context, {}), {}, {});
  function.walk([&](Operation *op) {
    SourceLocation place = getSourceLocation(op->getLoc());
    if (place.file.empty())
      place.file = file.getName().str();
    Attribute scope = subprogram;
    if (op != function)
      scope = LLVM::DILexicalBlockFileAttr::get(
          subprogram, LLVM::DIFileAttr::get(context, place.file, ""), 0);
    Location line =
        FileLineColLoc::get(context, place.file, place.line, place.column);
    op->setLoc(FusedLoc::get(context, {line}, scope));
  });
}

FailureOr<std::string> ConvertNVVMToPTXPass::compile(ModuleOp kernels,
                                                     const Target &target) {
  nvvm::CodeGenerator generator(target);
  kernels->setAttr(LLVM::LLVMDialect::getDataLayoutAttrName(),
                   StringAttr::get(&getContext(), generator.getDataLayout()));
  if (lineInfo)
    kernels.walk(addLineInfo);
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module =
      translateModuleToLLVMIR(kernels, context, "cake");
  if (!module)
    return failure();
  generator.optimize(*module);
  if (llvmIr) {
    std::string text;
    llvm::raw_string_ostream(text) << *module;
    return text;
  }
  llvm::Expected<std::string> ptx = generator.emitPtx(*module);
  if (!ptx)
    return report(kernels.getLoc(), Rule::UnsupportedOp)
           << "cannot emit PTX: " << llvm::toString(ptx.takeError());
  return std::move(*ptx);
}

LogicalResult ConvertNVVMToPTXPass::convert(ModuleOp module) {
  OwningOpRef<ModuleOp> kernels = ModuleOp::create(module.getLoc());
  const Target *target = nullptr;
  for (Operation &op : llvm::make_early_inc_range(*module.getBody())) {
    auto name = op.getAttrOfType<StringAttr>(kTargetAttr);
    if (!name)
      continue;
    const Target *own = findTarget(name);
    if (!own)
      return report(op.getLoc(), Rule::InvalidIr)
             << "the target " << name << " is unknown";
    if (target && target != own)
      return report(op.getLoc(), Rule::InvalidIr)
             << "needs one target for a module, but found " << target->name
             << " and " << own->name;
    target = own;
    op.moveBefore(kernels->getBody(), kernels->getBody()->end());
  }
  if (!target)
    return success();
  FailureOr<std::string> text = compile(*kernels, *target);
  if (failed(text))
    return failure();
  module->setAttr(llvmIr ? kLlvmIrAttr : kPtxAttr,
                  StringAttr::get(&getContext(), *text));
  if (file.empty())
    return success();
  llvm::Error error = llvm::writeToOutput(file, [&](raw_ostream &stream) {
    stream << *text;
    return llvm::Error::success();
  });
  if (error)
    return emitError(module.getLoc())
           << "cannot write " << llvm::toString(std::move(error));
  return success();
}

std::unique_ptr<Pass>
cake::createConvertNVVMToPTXPass(const PTXOptions &options) {
  return std::make_unique<ConvertNVVMToPTXPass>(options);
}
