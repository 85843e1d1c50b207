cake_add_library(CakeTarget DataType.cpp Target.cpp)
