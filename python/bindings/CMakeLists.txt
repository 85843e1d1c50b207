# The module `cake._cake`. It sees only the C API, so it also builds alone, for
# another Python, against an existing library:
#
#   cmake -S python/bindings -B build-module -DPython_EXECUTABLE=<python> \
#     -DCAKE_LIBRARY=<folder>/libcake.so -DCAKE_MODULE_DIR=<folder>

cmake_minimum_required(VERSION 3.24)
cmake_path(SET root NORMALIZE ${CMAKE_CURRENT_SOURCE_DIR}/../..)

if(NOT TARGET CakeShared)
  project(CakeBindings LANGUAGES C CXX)
  set(CAKE_LIBRARY ${root}python/cake/libcake.so CACHE FILEPATH
    "The library that the module calls")
  add_library(CakeShared SHARED IMPORTED)
  set_target_properties(CakeShared PROPERTIES
    IMPORTED_LOCATION ${CAKE_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${root}include)
  add_subdirectory(${root}tools/cake-opt cake-opt)
  add_subdirectory(${root}tools/cake-lsp-server cake-lsp-server)
endif()
if(NOT SKBUILD)
  set(CAKE_MODULE_DIR ${root}python/cake CACHE PATH
    "The folder for the module, which also holds libcake.so")
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
if(NOT pybind11_DIR)
  execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
    OUTPUT_VARIABLE pybind11_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(pybind11 CONFIG REQUIRED)

Python_add_library(_cake MODULE WITH_SOABI
  Builder.cpp
  Compiler.cpp
  Check.cpp
  Module.cpp
  DLPack.cpp
  Mutation.cpp
  Runtime.cpp
  Support.cpp
)
target_compile_features(_cake PRIVATE cxx_std_17)
target_compile_options(_cake PRIVATE -O1 -Wall)
target_link_libraries(_cake PRIVATE CakeShared pybind11::headers)
set_target_properties(_cake PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY "${CAKE_MODULE_DIR}"
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH $ORIGIN)
# A wheel's build starts afresh, and most of its time would go to pybind11.
if(SKBUILD)
  set_target_properties(_cake PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endif()

# What a wheel holds beside the Python sources.
install(TARGETS _cake cake-opt cake-lsp-server DESTINATION cake COMPONENT python)
get_target_property(imported CakeShared IMPORTED)
if(imported)
  install(IMPORTED_RUNTIME_ARTIFACTS CakeShared DESTINATION cake
    COMPONENT python)
else()
  install(TARGETS CakeShared DESTINATION cake COMPONENT python)
endif()
