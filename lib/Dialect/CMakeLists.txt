cake_add_library(CakeBaseDialect MLIR
  Base/Base.cpp
  Base/Diagnostics.cpp
  Base/Sources.cpp
  LINK CakeFindings CakeTarget)

cake_add_library(CakeHardwareDialect MLIR
  Hardware/Dialect.cpp
  Hardware/KernelOps.cpp
  Hardware/Tcgen05Ops.cpp
  LINK CakeBaseDialect CakePlan)

cake_add_library(CakeRoleDialect MLIR Role/Role.cpp LINK CakeBaseDialect)

cake_add_library(CakeResourceDialect MLIR
  Resource/BufferType.cpp
  Resource/Dialect.cpp
  Resource/Ops.cpp
  Resource/Tmem.cpp
  LINK CakeBaseDialect)

cake_add_library(CakeBarrierDialect MLIR
  Barrier/Dialect.cpp
  Barrier/Ops.cpp
  LINK CakeBaseDialect)

cake_add_library(CakePipelineDialect MLIR
  Pipeline/Pipeline.cpp
  LINK CakeBarrierDialect)

cake_add_library(CakeDialect MLIR
  Cake/AsyncCopyOps.cpp
  Cake/Dialect.cpp
  Cake/EntryOps.cpp
  Cake/FragmentOps.cpp
  Cake/HostOps.cpp
  Cake/LaunchControlOps.cpp
  Cake/MemoryOps.cpp
  Cake/MmaOps.cpp
  Cake/TmaOps.cpp
  Cake/TmemOps.cpp
  Cake/Types.cpp
  Cake/WgmmaOps.cpp
  LINK CakePipelineDialect CakeResourceDialect CakeRoleDialect)
