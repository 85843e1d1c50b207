//===- Compiler.h - From IR text to PTX and a plan ----------------*- C -*-===//

#ifndef CAKE_C_COMPILER_H
#define CAKE_C_COMPILER_H

#include "cake-c/Support.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Verifies, derives and lowers `ir`, whose file is `name`. It does not run the
/// checks of `cakeCheck`. Any number of threads may call it at once.
///
/// `options` is empty, or a JSON object with any of:
///   emit         "mlir", "derived", "nvvm", "llvm" or "ptx" (the default)
///   watchdog     whether to bound every wait and every loop
///   watchdog_ms  that bound; 2000 by default
///   profile      an object, for an instrumented build; it may have `ctas`,
///                `events`, `every_warp` and `marks`
///   line_info    whether PTX and LLVM IR name source lines
///
/// Only bad options are a failure. Otherwise `result` is a JSON object with:
///   findings        a list; `text` and `plan` are null if one is an error
///   text            the form that `emit` names
///   plan            the launch plan; null for "mlir"
///   locations       each kernel's place in the source, by name
///   watchdog_sites  a list of {site, kind, kernel, location, notes}
///   profile         how to read an instrumented build's records, or null
CAKE_API CakeStatus cakeLower(CakeStringRef ir, CakeStringRef name,
                              CakeStringRef options, CakeString *result);

#ifdef __cplusplus
}
#endif

#endif // CAKE_C_COMPILER_H
