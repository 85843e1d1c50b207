//===- Target.h - The target table --------------------------------*- C -*-===//

#ifndef CAKE_C_TARGET_H
#define CAKE_C_TARGET_H

#include "cake-c/Support.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The JSON of `{warp_size, targets}`. Each target is an object with `name`,
/// `capability` (10 * major + minor), `shared_bytes` (the most for one CTA) and
/// `max_cluster_size`. The first is the default.
CAKE_API CakeString cakeTargets(void);

#ifdef __cplusplus
}
#endif

#endif // CAKE_C_TARGET_H
