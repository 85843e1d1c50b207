//===- Ops.td - All ops of the cake dialect -------------------------------===//

#ifndef CAKE_DIALECT_CAKE_OPS_TD
#define CAKE_DIALECT_CAKE_OPS_TD

include "cake/Dialect/Cake/KernelOps.td"
include "cake/Dialect/Cake/ThreadOps.td"
include "cake/Dialect/Cake/AsyncCopyOps.td"
include "cake/Dialect/Cake/MmaOps.td"
include "cake/Dialect/Cake/TmaOps.td"
include "cake/Dialect/Cake/WgmmaOps.td"
include "cake/Dialect/Cake/FragmentOps.td"
include "cake/Dialect/Cake/TmemOps.td"
include "cake/Dialect/Cake/LaunchControlOps.td"

#endif // CAKE_DIALECT_CAKE_OPS_TD
