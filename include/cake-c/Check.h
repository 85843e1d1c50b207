//===- Check.h - Checking and simulating kernels ------------------*- C -*-===//
//
// `ir` is the text of a module that is wholly authored or wholly derived, and
// `name` is the file of its ops that carry no location. `options` is a JSON
// object. On success `*report` is the JSON of `{verdict, findings, coverage}`:
// a kernel's faults are findings, and only the caller's are a failed status.
// Calls may run on several threads at once.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_C_CHECK_H
#define CAKE_C_CHECK_H

#include "cake-c/Support.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Runs all gates. The options are `shape`, an object that fixes some sizes,
/// and `budget`, the most warp instructions that one case may run.
CAKE_API CakeStatus cakeCheck(CakeStringRef ir, CakeStringRef name,
                              CakeStringRef options, CakeString *report);

/// The gates of a module come apart, so that a caller can keep the verdict on a
/// kernel that several programs share. `*modules` is the JSON of a list with
/// the text of one module for each kernel, for `cakeCheck`. It is empty unless
/// `ir` is a valid authored program.
CAKE_API CakeStatus cakeSplitKernels(CakeStringRef ir, CakeStringRef name,
                                     CakeString *modules);

/// The rest of the gates: the static ones, the proofs of a dispatcher and, if
/// the option `cases` is true as by default, what passes between launches.
CAKE_API CakeStatus cakeCheckPrograms(CakeStringRef ir, CakeStringRef name,
                                      CakeStringRef options,
                                      CakeString *report);

/// The JSON of a list of `{rule, gate, severity, summary}`.
CAKE_API CakeString cakeRules(void);

typedef enum CakeHostKind {
  CakeHostTensor,
  CakeHostInteger,
  CakeHostReal,
} CakeHostKind;

/// An argument in host memory. A scalar takes the type that is declared for it.
typedef struct CakeHostValue {
  CakeHostKind kind;
  int64_t integer;
  double real;
  /// Such as "bf16".
  CakeStringRef dtype;
  void *data;
  bool writable;
  size_t rank;
  const int64_t *shape;
  /// In elements.
  const int64_t *strides;
} CakeHostValue;

/// Runs the module's program, or its one kernel, and writes its outputs in
/// place. The options are `seed`, `budget`, `multiprocessors`,
/// `resident_clusters`, `keep_going`, the roles `eager_role` and `lazy_role`,
/// and the timings `warps`, `copies` and `products`, each of which is "early",
/// "late" or "random".
CAKE_API CakeStatus cakeSimulate(CakeStringRef ir, CakeStringRef name,
                                 const CakeHostValue *values, size_t count,
                                 CakeStringRef options, CakeString *report);

#ifdef __cplusplus
}
#endif

#endif // CAKE_C_CHECK_H
