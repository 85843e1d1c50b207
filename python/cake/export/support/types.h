// The types that every exported package shares.
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef CAKE_EXPORT_TYPES_1_H
#define CAKE_EXPORT_TYPES_1_H

#include <stddef.h>
#include <stdint.h>

#define CAKE_EXPORTED __attribute__((visibility("default")))
#define CAKE_MAX_RANK 8

typedef enum {
  CAKE_OK = 0,
  // An argument's type, shape, layout or value is refused. Nothing was queued.
  CAKE_BAD_ARGUMENT = 1,
  // The workspace is too small, is misaligned or overlaps an argument. Nothing
  // was queued.
  CAKE_BAD_WORKSPACE = 2,
  // There is no driver or no such GPU, or it has another architecture.
  CAKE_BAD_DEVICE = 3,
  // A call to the driver failed. Earlier steps may have been queued.
  CAKE_DRIVER_ERROR = 4,
} cake_status;

typedef enum {
  CAKE_I8 = 1,
  CAKE_I16,
  CAKE_I32,
  CAKE_I64,
  CAKE_F8E4M3,
  CAKE_F8E5M2,
  CAKE_F16,
  CAKE_BF16,
  CAKE_F32,
} cake_dtype;

// A view of the caller's memory on a GPU.
typedef struct {
  void *data;
  cake_dtype dtype;
  int rank;
  const int64_t *shape;
  // In elements. NULL means contiguous, by rows.
  const int64_t *strides;
  // The GPU's ordinal.
  int device;
} cake_tensor;

#endif
