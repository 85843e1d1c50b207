cake_add_library(CakeCAPI MLIR
  Compiler.cpp
  Opt.cpp
  Session.cpp
  LINK
  CakeRegistration
)

cake_add_library(CakeRuntimeCAPI
  Support.cpp
  LINK
  CakePlan
)
target_compile_definitions(CakeRuntimeCAPI PRIVATE
  CAKE_VERSION="${PROJECT_VERSION}")
