cmake_path(GET CAKE_LLD PARENT_PATH lld_folder)
set(CAKE_USE_LLD -fuse-ld=lld -B${lld_folder})

add_subdirectory(libcake)
add_subdirectory(cake-opt)
add_subdirectory(cake-lsp-server)
add_subdirectory(cake-plugin)
