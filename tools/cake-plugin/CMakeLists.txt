# The plugin shares the MLIR of the mlir-opt that loads it.
if(NOT TARGET MLIR OR SKBUILD)
  return()
endif()

add_library(CakePlugin MODULE Plugin.cpp)
cake_compile_options(CakePlugin -O1)
target_compile_definitions(CakePlugin PRIVATE CAKE_VERSION="${PROJECT_VERSION}")
target_link_libraries(CakePlugin PRIVATE CakeRegistration MLIR LLVM)
target_link_options(CakePlugin PRIVATE ${CAKE_USE_LLD}
  LINKER:--gc-sections,--no-undefined)
set_target_properties(CakePlugin PROPERTIES
  PREFIX ""
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS CakePlugin LIBRARY DESTINATION lib COMPONENT sdk)
