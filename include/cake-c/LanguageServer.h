//===- LanguageServer.h - The driver of cake-lsp-server -----------*- C -*-===//

#ifndef CAKE_C_LANGUAGESERVER_H
#define CAKE_C_LANGUAGESERVER_H

#include "cake-c/Support.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Serves the Language Server Protocol on standard input and output until the
/// client ends it, and returns the exit status. It is called at most once.
CAKE_API int cakeLspServerMain(int argc, char **argv);

#ifdef __cplusplus
}
#endif

#endif // CAKE_C_LANGUAGESERVER_H
