cake_add_library(CakeToNVVM MLIR HEADER CakeToNVVM/Dialects.h
  CakeToNVVM/Arithmetic.cpp
  CakeToNVVM/AsyncCopies.cpp
  CakeToNVVM/Barriers.cpp
  CakeToNVVM/ControlFlow.cpp
  CakeToNVVM/ConvertCakeToNVVM.cpp
  CakeToNVVM/Emitter.cpp
  CakeToNVVM/Floats.cpp
  CakeToNVVM/Grid.cpp
  CakeToNVVM/Kernel.cpp
  CakeToNVVM/Legality.cpp
  CakeToNVVM/Memory.cpp
  CakeToNVVM/Mma.cpp
  CakeToNVVM/ProfileSites.cpp
  CakeToNVVM/Profiler.cpp
  CakeToNVVM/Tcgen05.cpp
  CakeToNVVM/Threads.cpp
  CakeToNVVM/Tma.cpp
  CakeToNVVM/Vectors.cpp
  CakeToNVVM/Watchdog.cpp
  CakeToNVVM/Wgmma.cpp
  NVVMToPTX/ConvertNVVMToPTX.cpp
  LINK CakeHardwareDialect CakeCodeGen)

cake_add_library(CakeCodeGen NVVMToPTX/CodeGen.cpp LINK CakeTarget)

cake_add_library(CakePipelines MLIR Pipelines.cpp Results.cpp
  LINK
  CakeToNVVM
  CakeChecks
)
