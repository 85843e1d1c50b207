# The component `sdk`: headers, archives, libcake.so, the tools and the package
# that `find_package(Cake)` reads. The wheel's component is in python/bindings.

include(CMakePackageConfigHelpers)

get_property(libraries GLOBAL PROPERTY CAKE_ARCHIVES)
list(APPEND libraries CakeHeaders CakeShared)
foreach(library ${libraries})
  string(REGEX REPLACE "^Cake" "" name ${library})
  set_target_properties(${library} PROPERTIES EXPORT_NAME ${name})
endforeach()

install(TARGETS ${libraries} cake-opt cake-lsp-server EXPORT CakeTargets
  ARCHIVE DESTINATION lib COMPONENT sdk
  LIBRARY DESTINATION lib COMPONENT sdk
  RUNTIME DESTINATION bin COMPONENT sdk)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include
  DESTINATION . COMPONENT sdk
  FILES_MATCHING REGEX "\\.(h|td|def|h\\.inc)$" PATTERN CMakeFiles EXCLUDE)

set(version_file ${PROJECT_BINARY_DIR}/CakeConfigVersion.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY SameMinorVersion)
install(EXPORT CakeTargets NAMESPACE Cake::
  DESTINATION lib/cmake/Cake COMPONENT sdk)
configure_file(${CMAKE_CURRENT_LIST_DIR}/CakeConfig.cmake.in CakeConfig.cmake
  @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/CakeConfig.cmake ${version_file}
  DESTINATION lib/cmake/Cake COMPONENT sdk)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/NOTICE
  DESTINATION share/doc/cake COMPONENT sdk)
