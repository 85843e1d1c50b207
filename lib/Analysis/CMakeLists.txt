cake_add_library(CakeCases
  Case.cpp
  Picker.cpp
  Programs.cpp
  Report.cpp
  Symbolic/Domain.cpp
  Symbolic/Ranges.cpp
  Symbolic/Refute.cpp
  Symbolic/Search.cpp
  Symbolic/Terms.cpp
  Wishes.cpp
  LINK CakeMachine)

cake_add_library(CakeAnalysis MLIR
  AuthoredReader.cpp
  CheckBounds.cpp
  CheckMachine.cpp
  Simulate.cpp
  Skeleton.cpp
  Symbolic/ReadControl.cpp
  Symbolic/Reader.cpp
  LINK CakeCases CakeDialect CakeMachineDecode)
