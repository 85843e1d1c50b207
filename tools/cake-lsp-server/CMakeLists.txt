add_executable(cake-lsp-server cake-lsp-server.c)
target_link_libraries(cake-lsp-server PRIVATE CakeShared)
set_target_properties(cake-lsp-server PROPERTIES
  INSTALL_RPATH "$ORIGIN:$ORIGIN/../lib")
