cake_add_library(CakeCAPI MLIR
  Builder.cpp
  Check.cpp
  Compiler.cpp
  Cost.cpp
  Inputs.cpp
  LanguageServer.cpp
  Mutation.cpp
  Opt.cpp
  Prune.cpp
  Screen.cpp
  Session.cpp
  ToolDialects.cpp
  LINK
  CakeRegistration
)

cake_add_library(CakeRuntimeCAPI
  Operands.cpp
  Runtime.cpp
  Support.cpp
  Target.cpp
  LINK
  CakeRuntime
)
target_compile_definitions(CakeRuntimeCAPI PRIVATE
  CAKE_VERSION="${PROJECT_VERSION}")
