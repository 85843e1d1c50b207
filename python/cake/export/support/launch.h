// The steps of a plan: tensor maps, launches and fills.
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef CAKE_EXPORT_LAUNCH_H
#define CAKE_EXPORT_LAUNCH_H

#include "checks.h"
#include "driver.h"

enum { CAKE_TMA_ALIGNMENT = 16, CAKE_TMA_RANK = 5 };

// Like `cake_bind`, for a kernel. Frameworks put anything in the strides that
// address no element, so this gives them the values that the kernel assumes.
static inline bool cake_bind_kernel(const cake_frame *frame) {
  if (!cake_bind(frame))
    return false;
  for (int i = 0; i < frame->argument_count; ++i) {
    const cake_argument *want = &frame->arguments[i];
    cake_value *tensor = want->value;
    bool empty = cake_is_empty(tensor);
    uint64_t next = 1, step = 1;
    if (want->flags & CAKE_STRIDED)
      step = want->alignment / cake_width(tensor);
    for (int d = tensor->rank - 1; d >= 0; --d) {
      if (empty || tensor->shape[d] == 1)
        tensor->strides[d] = next;
      next = (uint64_t)tensor->strides[d] * tensor->shape[d];
      next = (next + step - 1) & ~(step - 1);
    }
  }
  return true;
}

static inline void cake_check_grid(const cake_frame *frame, int index,
                                   const int64_t grid[3]) {
  static const int64_t most[] = {INT32_MAX, 65535, 65535};
  const cake_kernel *kernel = &cake_kernels[index];
  cake_call *call = frame->call;
  for (int axis = 0; axis < 3; ++axis) {
    if (grid[axis] < 0 || grid[axis] > most[axis])
      cake_refuse(call, "grid.%c needs 0 to %ld CTAs, but got %ld%s",
                  "xyz"[axis], most[axis], grid[axis], cake_sizes(frame).text);
    if (grid[axis] % kernel->cluster[axis] != 0)
      cake_refuse(call,
                  "grid.%c needs whole clusters of %u CTAs, but got %ld%s",
                  "xyz"[axis], kernel->cluster[axis], grid[axis],
                  cake_sizes(frame).text);
  }
  if (call->status || !kernel->cooperative)
    return;
  int64_t ctas = grid[0] * grid[1] * grid[2];
  if (ctas > call->gpu->resident_ctas[index])
    cake_refuse(call,
                "a cooperative grid needs at most the %ld CTAs that the device "
                "holds at once, but got %ld%s",
                call->gpu->resident_ctas[index], ctas, cake_sizes(frame).text);
}

// How a kernel's TMA copies see a tensor.
typedef struct {
  uint32_t box[CAKE_TMA_RANK];
  int swizzle;
  bool stores;
} cake_tiling;

static inline void cake_check_map(cake_call *call, const char *name,
                                  const cake_value *tensor, bool stores) {
  int offset = (uintptr_t)tensor->data % CAKE_TMA_ALIGNMENT;
  if (offset)
    cake_refuse(call,
                "`%s` needs an address that is a multiple of %d bytes for TMA, "
                "but starts %d bytes past one",
                name, CAKE_TMA_ALIGNMENT, offset);
  for (int d = 0; d + 1 < tensor->rank; ++d) {
    if (tensor->shape[d] == 1)
      continue;
    int64_t bytes = tensor->strides[d] * cake_width(tensor);
    if (bytes % CAKE_TMA_ALIGNMENT != 0)
      cake_refuse(call,
                  "`%s` needs strides that are multiples of %d bytes for TMA, "
                  "but that of dimension %d is %ld bytes",
                  name, CAKE_TMA_ALIGNMENT, d, bytes);
    if (bytes >= INT64_C(1) << 40)
      cake_refuse(call,
                  "`%s` needs strides below 2^40 bytes for TMA, but that of "
                  "dimension %d is %ld bytes",
                  name, d, bytes);
  }
  int64_t row = tensor->shape[tensor->rank - 1] * cake_width(tensor);
  if (stores && row % CAKE_TMA_ALIGNMENT != 0)
    cake_refuse(call,
                "`%s` needs rows that are a multiple of %d bytes, since a TMA "
                "store clips no finer, but has rows of %ld bytes",
                name, CAKE_TMA_ALIGNMENT, row);
}

static inline void cake_encode(cake_call *call, cake_map *map, const char *name,
                               const cake_value *tensor, cake_tiling tiling) {
  // CUtensorMapDataType. The types of one byte are all 0.
  static const int types[CAKE_F32 + 1] = {[CAKE_I16] = 1,  [CAKE_I32] = 3,
                                          [CAKE_I64] = 5,  [CAKE_F16] = 6,
                                          [CAKE_BF16] = 9, [CAKE_F32] = 7};
  bool empty = cake_is_empty(tensor);
  if (!call->status && call->phase == CAKE_CHECK && !empty)
    cake_check_map(call, name, tensor, tiling.stores);
  if (call->status || call->phase != CAKE_QUEUE)
    return;
  uint64_t extents[CAKE_TMA_RANK], strides[CAKE_TMA_RANK];
  uint32_t box[CAKE_TMA_RANK], steps[CAKE_TMA_RANK];
  // The driver lists dimensions innermost first. It wants even the unused
  // stride of a single element to be aligned.
  for (int i = 0, d = tensor->rank - 1; d >= 0; ++i, --d) {
    uint64_t bytes = (empty ? 1 : tensor->strides[d]) * cake_width(tensor);
    extents[i] = empty ? 1 : tensor->shape[d];
    strides[i] = (bytes + CAKE_TMA_ALIGNMENT - 1) & -CAKE_TMA_ALIGNMENT;
    box[i] = tiling.box[d];
    steps[i] = 1;
  }
  int swizzle = tiling.swizzle == 128 ? 3 : tiling.swizzle / 32;
  CAKE_CU(call, "encode a tensor map", cuTensorMapEncodeTiled, map,
          types[tensor->dtype], tensor->rank,
          empty ? (void *)call->gpu->zeros : tensor->data, extents, strides + 1,
          box, steps, 0, swizzle, CAKE_CU_L2_PROMOTION_128, 0);
}

// The driver reads as many bytes as each parameter has: the low ones.
static inline void cake_launch(cake_call *call, int index,
                               const int64_t grid[3], void **parameters) {
  const cake_kernel *kernel = &cake_kernels[index];
  if (!call->status && call->phase == CAKE_QUEUE && grid[0] && grid[1] &&
      grid[2]) {
    cake_attribute attributes[2];
    cake_config config = cake_configure(kernel, attributes);
    config.stream = call->stream;
    for (int axis = 0; axis < 3; ++axis)
      config.grid[axis] = (unsigned)grid[axis];
    // A kernel may use its counters before it waits, so it overlaps no fill.
    if (kernel->cooperative || (kernel->dependent && !call->follows_fill))
      attributes[config.attribute_count++] =
          (cake_attribute){kernel->cooperative ? CAKE_CU_COOPERATIVE
                                               : CAKE_CU_PROGRAMMATIC_ORDER,
                           {1}};
    CAKE_CU(call, "launch", cuLaunchKernelEx, &config,
            call->gpu->functions[index], parameters, NULL);
    call->follows_fill = false;
  }
  call->step = NULL;
}

// Writes `word`, of `bytes` bytes, over `count` axes whose strides are in
// bytes. They are innermost first, and the first is contiguous.
static inline int cake_fill_axes(void *stream, uint64_t start, uint32_t word,
                                 int bytes, const cake_axis *axes, int count) {
  size_t run = axes[0].extent;
  size_t pitch = axes[count - 1].stride, rows = axes[count - 1].extent;
#define MEMSET(kind, ...)                                                      \
  (bytes == 1   ? cake_driver.kind##8Async(start, __VA_ARGS__, stream)         \
   : bytes == 2 ? cake_driver.kind##16Async(start, __VA_ARGS__, stream)        \
                : cake_driver.kind##32Async(start, __VA_ARGS__, stream))
  if (count == 1)
    return MEMSET(cuMemsetD, word, run);
  if (count == 2)
    return MEMSET(cuMemsetD2D, pitch, word, run, rows);
#undef MEMSET
  int result = 0;
  for (size_t row = 0; row < rows && result == 0; ++row)
    result = cake_fill_axes(stream, start + row * pitch, word, bytes, axes,
                            count - 1);
  return result;
}

// Writes `word` to `words` words of each element, from `offset` bytes into it.
static inline void cake_fill_words(cake_call *call, const cake_value *tensor,
                                   int offset, int words, uint32_t word) {
  int width = cake_width(tensor), bytes = (int)cake_min(width, 4), count = 1;
  cake_axis sorted[CAKE_MAX_RANK], merged[CAKE_MAX_RANK + 1] = {{bytes, words}};
  for (int i = 0, end = cake_sort_axes(tensor, sorted); i < end; ++i) {
    cake_axis *last = &merged[count - 1];
    if (last->stride * last->extent == sorted[i].stride * width)
      last->extent *= sorted[i].extent;
    else
      merged[count++] = (cake_axis){sorted[i].stride * width, sorted[i].extent};
  }
  uint64_t start = (uintptr_t)tensor->data + offset;
  cake_succeeds(call,
                cake_fill_axes(call->stream, start, word, bytes, merged, count),
                "queue a fill");
}

static inline void cake_fill(cake_call *call, const cake_value *tensor,
                             cake_value scalar) {
  if (scalar.is_tensor || scalar.dtype != tensor->dtype)
    cake_refuse(call, "a fill needs a scalar of type %s",
                cake_dtypes[tensor->dtype].name);
  if (call->status || call->phase != CAKE_QUEUE)
    return;
  call->follows_fill = true;
  if (cake_is_empty(tensor))
    return;
  uint32_t low = (uint32_t)scalar.bits, high = scalar.bits >> 32;
  bool is_wide = cake_width(tensor) == 8;
  cake_fill_words(call, tensor, 0, is_wide && low == high ? 2 : 1, low);
  // The driver has no memset of 8-byte words.
  if (is_wide && low != high && !call->status)
    cake_fill_words(call, tensor, 4, 1, high);
}

typedef void cake_plan(cake_call *call, cake_value *values);

// Checks all of `plan`, and then queues it in the GPU's primary context.
static inline cake_status cake_run(cake_call *call, cake_plan *plan,
                                   cake_value *values) {
  if (cake_load(call))
    plan(call, values);
  if (call->status || call->phase == CAKE_MEASURE)
    return call->status;
  void *current = NULL, *primary = call->gpu->context;
  cake_driver.cuCtxGetCurrent(&current);
  if (current != primary &&
      !CAKE_CU(call, "switch to the GPU", cuCtxPushCurrent_v2, primary))
    return call->status;
  call->phase = CAKE_QUEUE;
  call->taken_bytes = 0;
  plan(call, values);
  if (current != primary)
    cake_driver.cuCtxPopCurrent_v2(&primary);
  return call->status;
}

#endif
