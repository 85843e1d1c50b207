add_executable(cake-opt cake-opt.c)
target_link_libraries(cake-opt PRIVATE CakeShared)
