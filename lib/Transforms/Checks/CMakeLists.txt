cake_add_library(CakeChecks MLIR
  CheckMachine.cpp
  CheckPass.cpp
  LINK CakeAnalysis)
