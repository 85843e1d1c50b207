//===- Cost.h - Estimating a kernel's time ------------------------*- C -*-===//

#ifndef CAKE_C_COST_H
#define CAKE_C_COST_H

#include "cake-c/Check.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Estimates the module's program, or its one kernel. `ir` and `name` are as
/// for `cakeCheck`. `data` holds `count` integer tensors and scalars, for the
/// arguments that `names` has.
///
/// The options are `shape`, with every size; `calibration`, the contents of a
/// file from `cake calibrate`; the flags `hints` and `timeline`; and
/// `assemblies`, with `{registers, spill_bytes, serialized}` for each kernel
/// that has been assembled. On success `*result` is the JSON of
/// `{estimate, findings}`, whose estimate is null if the kernel is at fault.
CAKE_API CakeStatus cakeCost(CakeStringRef ir, CakeStringRef name,
                             const CakeStringRef *names,
                             const CakeHostValue *data, size_t count,
                             CakeStringRef options, CakeString *result);

#ifdef __cplusplus
}
#endif

#endif // CAKE_C_COST_H
