add_subdirectory(libcake)
add_subdirectory(cake-opt)
