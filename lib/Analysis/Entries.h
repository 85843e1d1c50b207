//===- Entries.h - What a module asks to have checked ---------------------===//

#ifndef CAKE_LIB_ANALYSIS_ENTRIES_H
#define CAKE_LIB_ANALYSIS_ENTRIES_H

#include "cake/Analysis/Check.h"

namespace cake::analysis {

/// The plans of a derived module, each with its place in the source.
struct Entries {
  std::vector<plan::Kernel> kernels;
  std::vector<plan::Program> programs;
  std::vector<SourceLocation> programLocations;

  explicit Entries(mlir::ModuleOp derived);

  /// Fails if `shape` names no size, or leaves a size's declared domain.
  llvm::Error checkShape(const Shape &shape) const;

  /// The shapes to check `kernel` at: what `shape` fixes of its sizes, through
  /// each launch of it that can run, or else by name.
  std::vector<Shape> getShapes(const plan::Kernel &kernel,
                               const Shape &shape) const;
};

/// Checks that each launch can satisfy its kernel's signature, and runs small
/// cases of the whole program. `codes` follows the kernels.
void checkProgram(const Entries &entries, unsigned program,
                  llvm::ArrayRef<std::shared_ptr<const machine::Code>> codes,
                  const CheckOptions &options, Report &report);

} // namespace cake::analysis

#endif // CAKE_LIB_ANALYSIS_ENTRIES_H
