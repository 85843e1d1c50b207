//===- Opt.h - The cake-opt driver --------------------------------*- C -*-===//

#ifndef CAKE_C_OPT_H
#define CAKE_C_OPT_H

#include "cake-c/Support.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Runs cake-opt on a command line and returns its exit status. It takes over
/// the process's signal handlers, and is called at most once.
CAKE_API int cakeOptMain(int argc, char **argv);

#ifdef __cplusplus
}
#endif

#endif // CAKE_C_OPT_H
