cake_add_library(CakeBaseDialect MLIR
  Base/Base.cpp
  Base/Diagnostics.cpp
  LINK CakeFindings CakeTarget)

cake_add_library(CakeHardwareDialect MLIR
  Hardware/Dialect.cpp
  Hardware/KernelOps.cpp
  LINK CakeBaseDialect CakePlan)
