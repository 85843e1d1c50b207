# A compiler of its own that builds on an installed CAKE:
#
#   cmake -S examples/embedding -B build-demo -DCMAKE_PREFIX_PATH=PREFIX

cmake_minimum_required(VERSION 3.24)
project(Demo LANGUAGES C CXX)

# This finds MLIR too.
find_package(Cake 0.1 REQUIRED CONFIG)

include(${LLVM_CMAKE_DIR}/TableGen.cmake)
include(${LLVM_CMAKE_DIR}/AddLLVM.cmake)
include(${MLIR_CMAKE_DIR}/AddMLIR.cmake)
include_directories(SYSTEM ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR})
set(LLVM_TARGET_DEFINITIONS Demo.td)
mlir_tablegen(DemoDialect.h.inc -gen-dialect-decls)
mlir_tablegen(DemoDialect.cpp.inc -gen-dialect-defs)
mlir_tablegen(DemoOps.h.inc -gen-op-decls)
mlir_tablegen(DemoOps.cpp.inc -gen-op-defs)
add_public_tablegen_target(DemoGenerated)

add_executable(demo-compile Compile.cpp LowerToCake.cpp)
add_dependencies(demo-compile DemoGenerated)
if(Cake_USE_STATIC_MLIR)
  target_link_libraries(demo-compile PRIVATE Cake::Registration
    MLIRFuncDialect MLIRParser)
else()
  target_link_libraries(demo-compile PRIVATE Cake::Registration MLIR LLVM)
endif()

# The other way in: C, and no MLIR.
add_executable(demo-sealed sealed.c)
target_link_libraries(demo-sealed PRIVATE Cake::Shared)
