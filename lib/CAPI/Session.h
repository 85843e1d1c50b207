//===- Session.h - The MLIR state of one call of the C API ----------------===//

#ifndef CAKE_LIB_CAPI_SESSION_H
#define CAKE_LIB_CAPI_SESSION_H

#include "cake/Findings/Finding.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/JSON.h"

namespace mlir {
class OpPassManager;
} // namespace mlir

namespace cake {

/// A context with the kernel dialects loaded, whose diagnostics are gathered as
/// findings. Sessions share nothing, so each thread can have its own.
class Session {
public:
  Session();

  mlir::MLIRContext *getContext() { return &context; }

  /// Parses and verifies `ir`, in which `name` is the file of the ops that
  /// carry no location. Returns null, with findings, if either fails.
  mlir::OwningOpRef<mlir::ModuleOp> parse(llvm::StringRef ir,
                                          llvm::StringRef name);

  /// Runs the passes that `build` adds, verifying after each.
  llvm::LogicalResult
  run(mlir::ModuleOp module,
      llvm::function_ref<void(mlir::OpPassManager &)> build);

  /// In the order in which they were reported. Callers may add and remove.
  std::vector<Finding> &getFindings() { return findings; }
  llvm::json::Array getFindingsJson() const;

private:
  mlir::MLIRContext context;
  std::vector<Finding> findings;
  mlir::ScopedDiagnosticHandler handler;
};

/// The text of `op` with its locations, which `Session::parse` reads back.
std::string printWithLocations(mlir::Operation *op);

} // namespace cake

#endif // CAKE_LIB_CAPI_SESSION_H
