cake_add_library(CakeSolver
  Report.cpp
  LINK CakeMachine)

cake_add_library(CakeAnalysis MLIR
  CheckMachine.cpp
  Simulate.cpp
  LINK CakeSolver CakeMachineDecode)
