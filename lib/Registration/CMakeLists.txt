cake_add_library(CakeRegistration MLIR
  Registration.cpp
  Upstream.cpp
  LINK
  CakeDialect
  CakeHardwareDialect
  CakeMutation
  CakePipelines
  CakeTransforms
)
