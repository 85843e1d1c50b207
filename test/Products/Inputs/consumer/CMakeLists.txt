cmake_minimum_required(VERSION 3.24)
project(Consumer LANGUAGES C CXX)

find_package(Cake 0.1 REQUIRED CONFIG)

add_executable(own-mlir OwnMlir.cpp)
target_link_libraries(own-mlir PRIVATE Cake::Registration MLIR LLVM)

add_executable(sealed sealed.c)
target_link_libraries(sealed PRIVATE Cake::Shared)
