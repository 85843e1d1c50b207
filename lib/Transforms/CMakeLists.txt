cake_add_library(CakeTransforms MLIR
  Allocate.cpp
  CheckSchedule.cpp
  CheckVocabulary.cpp
  CountPending.cpp
  Derive.cpp
  Emitter.cpp
  ExpandCounters.cpp
  ExpandPipelines.cpp
  ExpandToHardware/AsyncCopies.cpp
  ExpandToHardware/Barriers.cpp
  ExpandToHardware/ControlFlow.cpp
  ExpandToHardware/FragmentMemory.cpp
  ExpandToHardware/Fragments.cpp
  ExpandToHardware/HostPlan.cpp
  ExpandToHardware/Kernel.cpp
  ExpandToHardware/LaunchControl.cpp
  ExpandToHardware/Memory.cpp
  ExpandToHardware/Mma.cpp
  ExpandToHardware/Pass.cpp
  ExpandToHardware/Roles.cpp
  ExpandToHardware/Tma.cpp
  ExpandToHardware/Tmem.cpp
  ExpandToHardware/Wgmma.cpp
  Kernels.cpp
  StageFences.cpp
  LINK CakeDialect CakeHardwareDialect)
