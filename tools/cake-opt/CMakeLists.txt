add_executable(cake-opt cake-opt.c)
target_link_libraries(cake-opt PRIVATE CakeShared)
# It finds the library in a wheel's one folder, and in an installed tree.
set_target_properties(cake-opt PROPERTIES INSTALL_RPATH "$ORIGIN:$ORIGIN/../lib")
