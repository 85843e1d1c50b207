# Helpers that build CAKE's archives. The archives link no MLIR target, so that
# each product can choose between MLIR's static and shared libraries.

add_library(CakeHeaders INTERFACE)
target_include_directories(CakeHeaders INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:include>)
target_include_directories(CakeHeaders SYSTEM INTERFACE
  $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
  "$<BUILD_INTERFACE:${LLVM_INCLUDE_DIRS};${MLIR_INCLUDE_DIRS}>")
target_compile_features(CakeHeaders INTERFACE cxx_std_17)

add_custom_target(CakeGenerated)

option(CAKE_SANITIZE "Build with AddressSanitizer and UBSan, for scripts/fuzz" OFF)
if(CAKE_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  # Checks out of line, and no optimiser, keep the build about as quick as any.
  set(CAKE_SANITIZER_OPTIONS ${sanitizers} -O0 -gline-tables-only
    -fsanitize-address-outline-instrumentation)
  add_link_options(${sanitizers} -shared-libsan)
endif()

# Code that walks IR spends its time inside MLIR, and compiles twice as fast at
# -O1. Assertions stay on: the packaged MLIR has none of its own.
function(cake_compile_options target level)
  target_compile_options(${target} PRIVATE
    ${level} -Wall -fno-exceptions -ffunction-sections -fdata-sections
    ${CAKE_SANITIZER_OPTIONS})
endfunction()

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/Precompiled.cpp CONTENT "")
add_library(CakePrecompiled OBJECT ${PROJECT_BINARY_DIR}/Precompiled.cpp)
target_link_libraries(CakePrecompiled PRIVATE CakeHeaders)
target_precompile_headers(CakePrecompiled PRIVATE
  <llvm/ADT/TypeSwitch.h>
  <llvm/Support/FormatVariadic.h>
  <llvm/Support/JSON.h>
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/IR/Builders.h>
  <mlir/IR/BuiltinOps.h>
  <mlir/IR/DialectImplementation.h>
  <mlir/IR/Matchers.h>
  <mlir/IR/OpImplementation.h>
  <mlir/IR/PatternMatch.h>
  <mlir/Pass/Pass.h>)
cake_compile_options(CakePrecompiled -O1)
if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  set(CAKE_PRECOMPILED_OPTIONS "SHELL:-Xclang -fno-pch-timestamp")
  target_compile_options(CakePrecompiled PRIVATE ${CAKE_PRECOMPILED_OPTIONS})
  # CMake would also name the header, by a path that ccache leaves absolute.
  set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -Xclang -include-pch -Xclang <PCH_FILE>)
endif()

# A precompiled header holds its checkout's path. So that checkouts can share
# objects, ccache reads this file in its place; it still hashes the headers.
function(cake_stand_in_for_precompiled target)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir)
  file(CONFIGURE OUTPUT ${folder}/cmake_pch.hxx.pch.sum
    CONTENT "${target} ${LLVM_PACKAGE_VERSION}\n")
endfunction()
cake_stand_in_for_precompiled(CakePrecompiled)

# cake_add_library(<name> <source>... [MLIR [HEADER <file>]]
#                  [LINK <archive>...])
#
# MLIR marks sources that include MLIR: they get the precompiled header and wait
# for the generated code. The others are optimised for speed. HEADER names a
# file to precompile in place of the common header.
function(cake_add_library name)
  cmake_parse_arguments(ARG "MLIR" "HEADER" "LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PUBLIC CakeHeaders ${ARG_LINK})
  set_target_properties(${name} PROPERTIES
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  set_property(GLOBAL APPEND PROPERTY CAKE_ARCHIVES ${name})
  if(ARG_MLIR)
    cake_compile_options(${name} -O1)
    target_compile_options(${name} PRIVATE ${CAKE_PRECOMPILED_OPTIONS})
    if(ARG_HEADER)
      target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
      target_precompile_headers(${name} PRIVATE <${ARG_HEADER}>)
      cake_stand_in_for_precompiled(${name})
    else()
      target_precompile_headers(${name} REUSE_FROM CakePrecompiled)
    endif()
    if(CMAKE_CXX_COMPILER_LAUNCHER MATCHES "ccache$")
      set_target_properties(${name} PROPERTIES CXX_COMPILER_LAUNCHER
        "env;CCACHE_PCH_EXTSUM=1;${CMAKE_CXX_COMPILER_LAUNCHER}")
    endif()
    add_dependencies(${name} CakeGenerated)
  else()
    cake_compile_options(${name} -O2)
  endif()
endfunction()

# cake_tablegen(<input.td> <output> <mlir-tblgen argument>...)
#
# The input and the output are relative to include/cake.
function(cake_tablegen input output)
  set(source ${PROJECT_SOURCE_DIR}/include/cake/${input})
  set(result ${PROJECT_BINARY_DIR}/include/cake/${output})
  cmake_path(GET result PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  add_custom_command(OUTPUT ${result}
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen ${ARGN} ${includes}
      -I${PROJECT_SOURCE_DIR}/include ${source} --write-if-changed
      -o ${result} -d ${result}.d
    DEPENDS ${source} DEPFILE ${result}.d COMMENT "Generating ${output}")
  string(MAKE_C_IDENTIFIER "generate/${output}" target)
  add_custom_target(${target} DEPENDS ${result})
  add_dependencies(CakeGenerated ${target})
endfunction()
