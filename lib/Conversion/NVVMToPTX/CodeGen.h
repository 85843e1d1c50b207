//===- CodeGen.h - From LLVM IR to PTX ------------------------------------===//

#ifndef CAKE_LIB_CONVERSION_NVVMTOPTX_CODEGEN_H
#define CAKE_LIB_CONVERSION_NVVMTOPTX_CODEGEN_H

#include "cake/Target/Target.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <string>

namespace llvm {
class Module;
class TargetMachine;
} // namespace llvm

namespace cake::nvvm {

/// LLVM's optimiser and back end for one target. Threads can each use their
/// own.
class CodeGenerator {
public:
  explicit CodeGenerator(const Target &target);
  ~CodeGenerator();

  std::string getDataLayout() const;
  void optimize(llvm::Module &module);
  llvm::Expected<std::string> emitPtx(llvm::Module &module);

private:
  std::unique_ptr<llvm::TargetMachine> machine;
};

} // namespace cake::nvvm

#endif // CAKE_LIB_CONVERSION_NVVMTOPTX_CODEGEN_H
