//===- ToolDialects.h - The dialects that the tools read ------------------===//

#ifndef CAKE_LIB_CAPI_TOOLDIALECTS_H
#define CAKE_LIB_CAPI_TOOLDIALECTS_H

#include "cake/Registration/Registration.h"

namespace cake {

/// Adds CAKE's dialects, and those of the host code that most often stands
/// beside kernels: `func`, `cf` and `memref`.
void registerToolDialects(mlir::DialectRegistry &registry);

} // namespace cake

#endif // CAKE_LIB_CAPI_TOOLDIALECTS_H
