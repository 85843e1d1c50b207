cmake_minimum_required(VERSION 3.24)
include(cmake/CakeToolchain.cmake)
project(Cake VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(MLIR 22.1 CONFIG)
find_program(CAKE_LLD ld.lld HINTS ${LLVM_TOOLS_BINARY_DIR})
find_library(CAKE_ZSTD_ARCHIVE libzstd.a)
if(NOT MLIR_FOUND OR NOT CAKE_LLD OR NOT CAKE_ZSTD_ARCHIVE
   OR NOT EXISTS ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen)
  message(FATAL_ERROR "${CAKE_NEEDS}")
endif()

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(CakeLibrary)

add_subdirectory(include/cake)
add_subdirectory(lib)
add_subdirectory(tools)
add_subdirectory(python/bindings)
add_subdirectory(test)
include(CakeInstall)
