//===- Registration.h - All of CAKE's dialects and passes -----------------===//

#ifndef CAKE_REGISTRATION_REGISTRATION_H
#define CAKE_REGISTRATION_REGISTRATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace cake {

/// Adds the dialects that kernels are written in: CAKE's own, and `arith`,
/// `math`, `vector` and `scf`.
void registerKernelDialects(mlir::DialectRegistry &registry);

/// Adds the dialects that kernels are lowered to: `llvm` and `nvvm`.
void registerBackEndDialects(mlir::DialectRegistry &registry);

/// Adds both sets.
void registerDialects(mlir::DialectRegistry &registry);

/// Makes CAKE's passes and pipelines known by their flags. Call it once.
void registerPasses();

} // namespace cake

#endif // CAKE_REGISTRATION_REGISTRATION_H
