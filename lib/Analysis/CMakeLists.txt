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

cake_add_library(CakeCost
  Cost/Calibration.cpp
  Cost/Describe.cpp
  Cost/Hints.cpp
  Cost/Json.cpp
  Cost/Launch.cpp
  Cost/MemorySystem.cpp
  Cost/Program.cpp
  Cost/Replay.cpp
  Cost/ReplayWork.cpp
  Cost/Schedule.cpp
  Cost/Traffic.cpp
  LINK CakeCases CakeTimed)

cake_add_library(CakeAnalysis MLIR
  AuthoredReader.cpp
  CheckBounds.cpp
  CheckDispatch.cpp
  CheckMachine.cpp
  CheckProducts.cpp
  CheckTickets.cpp
  Cost/Module.cpp
  Simulate.cpp
  Skeleton.cpp
  Symbolic/ReadControl.cpp
  Symbolic/Reader.cpp
  LINK CakeCases CakeCost CakeDialect CakeMachineDecode)
