# The sealed library: all of CAKE over static MLIR and LLVM, with only the C API
# visible, so that it can share a process with any other MLIR.

execute_process(
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/llvm-config --link-static --libfiles
    nvptx passes irreader bitwriter linker frontendopenmp supportlsp
  OUTPUT_VARIABLE llvm_archives COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(llvm_archives UNIX_COMMAND "${llvm_archives}")
file(GLOB mlir_archives ${LLVM_LIBRARY_DIR}/libMLIR*.a)
list(FILTER mlir_archives EXCLUDE REGEX "Test|CAPI")

add_library(CakeShared SHARED Random.c)
get_property(archives GLOBAL PROPERTY CAKE_ARCHIVES)
foreach(archive ${archives})
  target_sources(CakeShared PRIVATE
    $<FILTER:$<TARGET_OBJECTS:${archive}>,INCLUDE,\\.o$>)
  add_dependencies(CakeShared ${archive})
endforeach()
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(CakeShared PROPERTIES
  OUTPUT_NAME cake
  LINKER_LANGUAGE CXX
  LINK_DEPENDS ${exports}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_include_directories(CakeShared INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:include>)
# lld takes archives in any order.
target_link_options(CakeShared PRIVATE ${CAKE_USE_LLD}
  LINKER:--version-script=${exports},--gc-sections,--no-undefined,--as-needed
  LINKER:--build-id=fast)
# LLVM's archives need a newer libstdc++ than RHEL 9 has, or than another
# library may already have loaded.
target_link_options(CakeShared PRIVATE -static-libstdc++)
target_link_libraries(CakeShared PRIVATE ${mlir_archives} ${llvm_archives}
  z ${CAKE_ZSTD_ARCHIVE} ${CMAKE_DL_LIBS})

# With the library beside the Python sources, they run from the source tree.
if(NOT SKBUILD AND NOT CAKE_SANITIZE)
  set(copy ${PROJECT_SOURCE_DIR}/python/cake/libcake.so)
  add_custom_command(TARGET CakeShared POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E rm -f ${copy}
    COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:CakeShared> ${copy})
endif()
