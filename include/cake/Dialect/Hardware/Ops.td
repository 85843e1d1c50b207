//===- Ops.td - All ops of the cake_hw dialect -----------------------------===//

include "cake/Dialect/Hardware/KernelOps.td"
include "cake/Dialect/Hardware/ThreadOps.td"
include "cake/Dialect/Hardware/MemoryOps.td"
include "cake/Dialect/Hardware/BarrierOps.td"
include "cake/Dialect/Hardware/AsyncCopyOps.td"
include "cake/Dialect/Hardware/MmaOps.td"
include "cake/Dialect/Hardware/TmaOps.td"
include "cake/Dialect/Hardware/WgmmaOps.td"
include "cake/Dialect/Hardware/Tcgen05Ops.td"
