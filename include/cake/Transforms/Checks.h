//===- Checks.h - The passes that check and change nothing ----------------===//

#ifndef CAKE_TRANSFORMS_CHECKS_H
#define CAKE_TRANSFORMS_CHECKS_H

#include "cake/Analysis/Check.h"

namespace mlir {
class Pass;
} // namespace mlir

namespace cake {

/// `--cake-check-machine`: runs picked cases of derived IR on the machine.
std::unique_ptr<mlir::Pass> createCheckMachinePass();

void registerCheckPasses();

} // namespace cake

#endif // CAKE_TRANSFORMS_CHECKS_H
