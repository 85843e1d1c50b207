cake_add_library(CakeFindings Finding.cpp)
