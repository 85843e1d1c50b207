cake_add_library(CakeChecks MLIR
  CheckBounds.cpp
  CheckDispatch.cpp
  CheckMachine.cpp
  CheckPass.cpp
  Cost.cpp
  Verify.cpp
  LINK CakeAnalysis CakeTransforms)
