//===- CodeGen.cpp - From LLVM IR to PTX ----------------------------------===//

#include "CodeGen.h"

#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace llvm;
using cake::nvvm::CodeGenerator;

CodeGenerator::CodeGenerator(const Target &target) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  Triple triple("nvptx64-nvidia-cuda");
  std::string error;
  const llvm::Target *nvptx = TargetRegistry::lookupTarget(triple, error);
  TargetOptions options;
  options.AllowFPOpFusion = FPOpFusion::Strict;

  // Only a global flag makes shared pointers 32 bits wide. The machine reads it
  // as it is made, and an embedder's own value is then put back.
  static std::mutex flagMutex;
  std::scoped_lock lock(flagMutex);
  auto &shortPointers = *static_cast<cl::opt<bool> *>(
      cl::getRegisteredOptions().lookup("nvptx-short-ptr"));
  bool before = shortPointers;
  shortPointers = true;
  machine.reset(nvptx->createTargetMachine(
      triple, target.name, "+ptx" + std::to_string(target.ptxVersion), options,
      std::nullopt, std::nullopt, CodeGenOptLevel::Aggressive));
  shortPointers = before;
}

CodeGenerator::~CodeGenerator() = default;

std::string CodeGenerator::getDataLayout() const {
  return machine->createDataLayout().getStringRepresentation();
}

/// Says what MLIR's inline assembly cannot: that an instruction with effects
/// may involve other lanes, and that one without them is plain arithmetic.
static void describeAssembly(Function &function) {
  for (Instruction &instruction : instructions(function)) {
    auto *call = dyn_cast<CallInst>(&instruction);
    if (!call || !call->isInlineAsm())
      continue;
    call->setDoesNotThrow();
    if (cast<InlineAsm>(call->getCalledOperand())->hasSideEffects()) {
      call->setConvergent();
    } else {
      call->setDoesNotAccessMemory();
      call->addFnAttr(Attribute::WillReturn);
    }
  }
}

void CodeGenerator::optimize(Module &module) {
  module.setTargetTriple(machine->getTargetTriple());
  for (Function &function : module)
    describeAssembly(function);

  // The author chose the loops and the widths of the accesses.
  PipelineTuningOptions tuning;
  tuning.LoopUnrolling = false;
  tuning.LoopInterleaving = false;
  tuning.LoopVectorization = false;
  tuning.SLPVectorization = false;
  PassInstrumentationCallbacks callbacks;
  callbacks.registerShouldRunOptionalPassCallback(
      [](StringRef pass, const Any &) { return pass != "VectorCombinePass"; });
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager callGraph;
  ModuleAnalysisManager modules;
  PassBuilder builder(machine.get(), tuning, std::nullopt, &callbacks);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);
  builder.buildPerModuleDefaultPipeline(OptimizationLevel::O3)
      .run(module, modules);
}

/// Without a handler, LLVM ends the process on an error.
static void keepErrors(const DiagnosticInfo *diagnostic, void *errors) {
  if (diagnostic->getSeverity() != DS_Error)
    return;
  raw_string_ostream stream(*static_cast<std::string *>(errors));
  DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
}

Expected<std::string> CodeGenerator::emitPtx(Module &module) {
  std::string errors;
  module.getContext().setDiagnosticHandlerCallBack(keepErrors, &errors);
  SmallString<0> text;
  raw_svector_ostream stream(text);
  legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, stream, nullptr,
                                   CodeGenFileType::AssemblyFile))
    errors = "this LLVM cannot emit PTX";
  else
    passes.run(module);
  module.getContext().setDiagnosticHandlerCallBack(nullptr);
  if (!errors.empty())
    return createStringError(errors);
  return std::string(text);
}
