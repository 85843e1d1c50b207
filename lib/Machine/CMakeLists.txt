cake_add_library(CakeMachine
  Access.cpp
  AsyncCopies.cpp
  Barriers.cpp
  BufferUse.cpp
  Clock.cpp
  Control.cpp
  Counters.cpp
  DependentLaunch.cpp
  Floats.cpp
  GlobalMemory.cpp
  Influence.cpp
  Integers.cpp
  LaunchControl.cpp
  Machine.cpp
  Mbarriers.cpp
  Operand.cpp
  Mma.cpp
  Peers.cpp
  Races.cpp
  Ranges.cpp
  Registers.cpp
  Report.cpp
  Roaming.cpp
  Scheduler.cpp
  Shadow.cpp
  SharedAccess.cpp
  SharedMemory.cpp
  Signals.cpp
  Stall.cpp
  Tcgen05.cpp
  Tensor.cpp
  Threads.cpp
  Tma.cpp
  Tmem.cpp
  Unknown.cpp
  Unread.cpp
  Wgmma.cpp
  LINK CakeFindings CakePlan CakeTarget)

cake_add_library(CakeTimed
  Timed/Listing.cpp
  Timed/SelectArithmetic.cpp
  Timed/Simplify.cpp
  Timed/Slice.cpp
  Timed/Survey.cpp
  Timed/Trace.cpp
  Timed/Walker.cpp
  LINK CakeMachine)

cake_add_library(CakeMachineDecode MLIR
  Decode.cpp
  DecodeOps.cpp
  DecodeUpstream.cpp
  LINK CakeHardwareDialect CakeMachine)
