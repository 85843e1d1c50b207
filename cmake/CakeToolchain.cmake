# Finds LLVM before the project is declared, so that `cmake` and `pip install`
# need no options. Whatever the caller has chosen stays.

set(CAKE_NEEDS "Building CAKE needs LLVM, MLIR, Clang and LLD 22. On Debian 12:
  apt-get install libmlir-22-dev mlir-22-tools llvm-22-dev llvm-22-tools clang-22 lld-22 libzstd-dev zlib1g-dev
Elsewhere, set CAKE_LLVM to their prefix. A wheel needs none of them.")

if(MLIR_DIR)
  cmake_path(SET prefixes NORMALIZE ${MLIR_DIR}/../../..)
elseif(NOT "$ENV{CAKE_LLVM}" STREQUAL "")
  set(prefixes $ENV{CAKE_LLVM})
else()
  set(prefixes ${CMAKE_PREFIX_PATH} /usr/lib/llvm-22 $ENV{CONDA_PREFIX})
endif()
find_path(llvm lib/cmake/mlir/MLIRConfig.cmake
  PATHS ${prefixes} NO_DEFAULT_PATH NO_CACHE)
if(llvm)
  cmake_path(APPEND llvm bin OUTPUT_VARIABLE tools)
  set(MLIR_DIR ${llvm}/lib/cmake/mlir CACHE PATH "MLIR's CMake package")
  set(LLVM_DIR ${llvm}/lib/cmake/llvm CACHE PATH "LLVM's CMake package")
  if(NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX} AND EXISTS ${tools}/clang++)
    set(CMAKE_C_COMPILER ${tools}/clang)
    set(CMAKE_CXX_COMPILER ${tools}/clang++)
  endif()
elseif(NOT MLIR_DIR)
  list(JOIN prefixes ", " prefixes)
  message(FATAL_ERROR "There is no MLIR in ${prefixes}.\n${CAKE_NEEDS}")
endif()

# With these, a copy of the sources in any folder reuses a checkout's objects.
find_program(CAKE_CCACHE ccache)
if(CAKE_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER env
    CCACHE_BASEDIR=${CMAKE_CURRENT_SOURCE_DIR} CCACHE_NOHASHDIR=1
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
    ${CAKE_CCACHE})
endif()
