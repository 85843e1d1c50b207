/*===- cake-lsp-server.c - A language server for CAKE's IR ----------------===*/

#include "cake-c/LanguageServer.h"

int main(int argc, char **argv) { return cakeLspServerMain(argc, argv); }
