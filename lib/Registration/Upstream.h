//===- Upstream.h - The upstream dialects of kernels ----------------------===//

#ifndef CAKE_LIB_REGISTRATION_UPSTREAM_H
#define CAKE_LIB_REGISTRATION_UPSTREAM_H

#include "cake/Registration/Registration.h"

namespace cake {

void registerUpstreamKernelDialects(mlir::DialectRegistry &registry);

} // namespace cake

#endif // CAKE_LIB_REGISTRATION_UPSTREAM_H
