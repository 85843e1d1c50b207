cake_add_library(CakeRegistration MLIR
  Registration.cpp
  Upstream.cpp
  LINK
  CakeChecks
  CakeDialect
  CakeHardwareDialect
  CakeMutation
  CakePipelines
  CakeTactics
  CakeTransforms
)
