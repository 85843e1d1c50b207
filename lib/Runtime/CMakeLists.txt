cake_add_library(CakeRuntime
  Activity.cpp
  Device.cpp
  Driver.cpp
  Fill.cpp
  Module.cpp
  Program.cpp
  TensorMap.cpp
  LINK CakePlan ${CMAKE_DL_LIBS})
