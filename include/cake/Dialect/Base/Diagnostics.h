//===- Diagnostics.h - Findings as MLIR diagnostics, and back -------------===//

#ifndef CAKE_DIALECT_BASE_DIAGNOSTICS_H
#define CAKE_DIALECT_BASE_DIAGNOSTICS_H

#include "cake/Findings/Finding.h"
#include "mlir/IR/Diagnostics.h"

namespace cake {

/// A finding that is being worded, and is reported when it is destroyed. Like
/// an MLIR diagnostic, it converts to failure.
class InFlightFinding {
public:
  InFlightFinding(mlir::Location loc, Rule rule);

  template <typename T> InFlightFinding &operator<<(T &&value) {
    diagnostic << std::forward<T>(value);
    return *this;
  }
  InFlightFinding &note(mlir::Location loc, const llvm::Twine &message);
  InFlightFinding &help(const llvm::Twine &message);
  InFlightFinding &role(llvm::StringRef name);
  InFlightFinding &resource(llvm::StringRef name);

  operator llvm::LogicalResult() const { return llvm::failure(); }
  template <typename T> operator llvm::FailureOr<T>() const {
    return llvm::failure();
  }

private:
  mlir::Location loc;
  mlir::InFlightDiagnostic diagnostic;
};

inline InFlightFinding report(mlir::Location loc, Rule rule) {
  return {loc, rule};
}

/// Emits `finding` as a diagnostic from which `toFinding` recovers it whole.
void emitFinding(mlir::MLIRContext *context, const Finding &finding);

/// A diagnostic that names no rule becomes `invalid-ir`.
Finding toFinding(mlir::Diagnostic &diagnostic);

/// The innermost place of `loc`.
SourceLocation getSourceLocation(mlir::Location loc);

/// One note for each call that led to `loc`, innermost first.
std::vector<Note> getCallNotes(mlir::Location loc);

} // namespace cake

#endif // CAKE_DIALECT_BASE_DIAGNOSTICS_H
