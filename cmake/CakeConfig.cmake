# What `find_package(Cake)` reads. The archives link no MLIR target: link MLIR's
# static or shared libraries after them.

include(CMakeFindDependencyMacro)
find_dependency(MLIR 22.1 CONFIG)
include(${CMAKE_CURRENT_LIST_DIR}/CakeTargets.cmake)
set_property(TARGET Cake::Headers APPEND PROPERTY
  INTERFACE_INCLUDE_DIRECTORIES ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
