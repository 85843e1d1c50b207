//===- Operands.h - From a launch's operands to a plan's values -----------===//

#ifndef CAKE_LIB_CAPI_OPERANDS_H
#define CAKE_LIB_CAPI_OPERANDS_H

#include "cake-c/Runtime.h"
#include "cake/Runtime/Program.h"

namespace cake {

/// The operands of one launch.
class Operands {
public:
  /// Converts numbers to their declared types, and checks that the tensors are
  /// on one GPU. The plan checks the rest.
  llvm::Error read(const plan::Signature &signature,
                   llvm::ArrayRef<CakeOperand> operands);
  llvm::Error readWorkspace(const CakeOperand &operand);

  llvm::SmallVector<plan::Value, 8> values;
  std::optional<runtime::Workspace> workspace;
  /// -1 if there is no tensor.
  int device = -1;

private:
  llvm::Error readTensor(llvm::StringRef name, const CakeOperand &operand,
                         bool written, plan::Value &value);

  /// The tensor that set `device`.
  llvm::StringRef first;
};

} // namespace cake

#endif // CAKE_LIB_CAPI_OPERANDS_H
