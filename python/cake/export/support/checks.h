// Checks arguments against a signature, and carves up the workspace.
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef CAKE_EXPORT_CHECKS_H
#define CAKE_EXPORT_CHECKS_H

#include "call.h"

// A named size, the variable that receives it, and its domain.
typedef struct {
  const char *name;
  int64_t *value;
  int64_t min, max, multiple_of;
} cake_size;

// An extent is a size's variable, or else a constant.
typedef struct {
  int64_t *size;
  int64_t fixed;
} cake_extent;

enum { CAKE_IN = 0, CAKE_OUT = 1, CAKE_STRIDED = 2, CAKE_SCALAR = 4 };

typedef struct {
  const char *name;
  cake_value *value;
  cake_dtype dtype;
  int flags, alignment, rank;
  // A scalar's first entry names the size that it sets, if any.
  cake_extent shape[CAKE_MAX_RANK];
} cake_argument;

// The signature of the program or of one kernel, within a call.
typedef struct {
  cake_call *call;
  const cake_size *sizes;
  int size_count;
  const cake_argument *arguments;
  int argument_count;
} cake_frame;

// Such as ", with M=128, N=64".
static inline cake_text cake_sizes(const cake_frame *frame) {
  cake_text out = {""};
  for (int i = 0; i < frame->size_count; ++i)
    cake_append(&out, "%s%s=%ld", i ? ", " : ", with ", frame->sizes[i].name,
                *frame->sizes[i].value);
  return out;
}

static inline int cake_find_size(const cake_frame *frame, const int64_t *size) {
  int i = 0;
  while (frame->sizes[i].value != size)
    ++i;
  return i;
}

static inline void cake_check_type(const cake_frame *frame,
                                   const cake_argument *want) {
  const cake_value *value = want->value;
  if (value->is_tensor == !!(want->flags & CAKE_SCALAR))
    cake_refuse(frame->call, "`%s` needs a %s, but got a %s", want->name,
                value->is_tensor ? "scalar" : "tensor",
                value->is_tensor ? "tensor" : "scalar");
  if (value->dtype != want->dtype)
    cake_refuse(frame->call, "`%s` needs dtype %s, but got %s", want->name,
                cake_dtypes[want->dtype].name, cake_dtypes[value->dtype].name);
  bool fits = value->rank == want->rank;
  for (int d = 0; fits && d < want->rank; ++d)
    fits = want->shape[d].size || want->shape[d].fixed == value->shape[d];
  if (fits)
    return;
  cake_text shape = {""};
  for (int d = 0; d < want->rank; ++d) {
    const int64_t *size = want->shape[d].size;
    cake_append(&shape, "%s", d ? ", " : "");
    if (size)
      cake_append(&shape, "%s", frame->sizes[cake_find_size(frame, size)].name);
    else
      cake_append(&shape, "%ld", want->shape[d].fixed);
  }
  cake_refuse(frame->call, "`%s` needs shape [%s], but got %s", want->name,
              shape.text, cake_extents(value->shape, value->rank).text);
}

// `setters` has the name of the argument that first gave each size.
static inline void cake_set_size(const cake_frame *frame, const char **setters,
                                 const char *name, const int64_t *variable,
                                 int64_t given) {
  int i = cake_find_size(frame, variable);
  const cake_size *size = &frame->sizes[i];
  if (setters[i]) {
    if (*size->value != given)
      cake_refuse(frame->call, "`%s` has %s=%ld, but `%s` has %s=%ld", name,
                  size->name, given, setters[i], size->name, *size->value);
    return;
  }
  setters[i] = name;
  *size->value = given;
  if (given < size->min || given > size->max)
    cake_refuse(frame->call, "`%s` needs %s from %ld to %ld, but got %ld", name,
                size->name, size->min, size->max, given);
  if (given % size->multiple_of != 0)
    cake_refuse(frame->call,
                "`%s` needs %s to be a multiple of %ld, but got %ld", name,
                size->name, size->multiple_of, given);
}

typedef struct {
  int64_t stride, extent;
} cake_axis;

// The dimensions of more than one element, by rising stride. Returns how many.
static inline int cake_sort_axes(const cake_value *tensor, cake_axis *axes) {
  int count = 0;
  for (int d = 0; d < tensor->rank; ++d) {
    if (tensor->shape[d] <= 1)
      continue;
    int i = count++;
    for (; i > 0 && axes[i - 1].stride > tensor->strides[d]; --i)
      axes[i] = axes[i - 1];
    axes[i] = (cake_axis){tensor->strides[d], tensor->shape[d]};
  }
  return count;
}

// Whether two indices may name one element.
static inline bool cake_may_repeat(const cake_value *tensor) {
  cake_axis axes[CAKE_MAX_RANK];
  int64_t span = 1;
  for (int i = 0, count = cake_sort_axes(tensor, axes); i < count; ++i) {
    if (axes[i].stride < span)
      return true;
    span += (axes[i].extent - 1) * axes[i].stride;
  }
  return false;
}

static inline void cake_check_layout(cake_call *call,
                                     const cake_argument *want) {
  const cake_value *tensor = want->value;
  const char *name = want->name;
#define SHAPE cake_extents(tensor->shape, tensor->rank).text
#define STRIDES cake_extents(tensor->strides, tensor->rank).text
  if (call->status || cake_is_empty(tensor))
    return;
  if (cake_span(tensor) < 0)
    cake_refuse(call,
                "`%s` is too large to address: its shape is %s and its strides "
                "are %s",
                name, SHAPE, STRIDES);
  uint64_t dense = 1, width = cake_width(tensor);
  for (int d = tensor->rank; d-- > 0; dense *= tensor->shape[d]) {
    int64_t stride = tensor->strides[d];
    if (tensor->shape[d] == 1)
      continue;
    if (!(want->flags & CAKE_STRIDED)) {
      if ((uint64_t)stride != dense)
        cake_refuse(call,
                    "`%s` needs to be contiguous, but has shape %s and strides "
                    "%s",
                    name, SHAPE, STRIDES);
    } else if (d + 1 == tensor->rank) {
      if (stride != 1)
        cake_refuse(call, "`%s` needs a last stride of 1, but has strides %s",
                    name, STRIDES);
    } else if (stride < 0) {
      cake_refuse(call, "`%s` needs strides that are not negative, but has %s",
                  name, STRIDES);
    } else if (stride * width % want->alignment != 0) {
      cake_refuse(call,
                  "`%s` needs strides that are multiples of %d bytes, but that "
                  "of dimension %d is %lu bytes",
                  name, want->alignment, d, stride * width);
    }
  }
  if (!call->status && want->flags == (CAKE_OUT | CAKE_STRIDED) &&
      cake_may_repeat(tensor))
    cake_refuse(call,
                "the output `%s` overlaps itself: it has shape %s and strides "
                "%s",
                name, SHAPE, STRIDES);
#undef SHAPE
#undef STRIDES
  int offset = (uintptr_t)tensor->data & (want->alignment - 1);
  if (offset)
    cake_refuse(call,
                "`%s` needs an address that is a multiple of %d bytes, but "
                "starts %d bytes past one",
                name, want->alignment, offset);
}

// The length of the interval that a tensor covers modulo `period` bytes.
static inline uint64_t cake_reach(const cake_value *tensor, uint64_t period) {
  uint64_t width = cake_width(tensor), bytes = width;
  for (int d = 0; d < tensor->rank; ++d)
    bytes += (tensor->shape[d] - 1) * (tensor->strides[d] * width % period);
  return bytes;
}

// Blocks of rows and blocks of columns of one array are told apart.
static inline bool cake_may_overlap(const cake_value *a, const cake_value *b) {
  if ((uintptr_t)a->data > (uintptr_t)b->data)
    return cake_may_overlap(b, a);
  uint64_t distance = (uintptr_t)b->data - (uintptr_t)a->data;
  if (!a->data || cake_is_empty(b) || distance >= (uint64_t)cake_span(a))
    return false;
  for (int d = 0; d < a->rank; ++d) {
    if (a->shape[d] == 1 || a->strides[d] == 0)
      continue;
    uint64_t period = a->strides[d] * cake_width(a), offset = distance % period;
    if (cake_reach(a, period) <= offset &&
        offset + cake_reach(b, period) <= period)
      return false;
  }
  return true;
}

static inline void cake_check_overlap(const cake_frame *frame) {
  const cake_argument *first = frame->arguments;
  for (int i = 0; i < frame->argument_count; ++i)
    for (int j = 0; first[i].flags & CAKE_OUT && j < frame->argument_count; ++j)
      if (i != j && cake_may_overlap(first[i].value, first[j].value))
        cake_refuse(frame->call, "the output `%s` overlaps `%s`", first[i].name,
                    first[j].name);
}

// Checks the arguments, and sets the sizes' variables. False on any failure.
static inline bool cake_bind(const cake_frame *frame) {
  cake_call *call = frame->call;
  // The walk that queues has been through the checks.
  bool checks = call->phase != CAKE_QUEUE;
  const char *setters[frame->size_count + 1];
  memset(setters, 0, sizeof setters);
  for (int i = 0; i < frame->argument_count && !call->status; ++i) {
    const cake_argument *want = &frame->arguments[i];
    if (checks)
      cake_check_type(frame, want);
    if (want->flags & CAKE_SCALAR && want->shape[0].size)
      cake_set_size(frame, setters, want->name, want->shape[0].size,
                    (int32_t)want->value->bits);
    for (int d = 0; d < want->rank; ++d)
      if (want->shape[d].size)
        cake_set_size(frame, setters, want->name, want->shape[d].size,
                      want->value->shape[d]);
    if (checks && want->value->is_tensor)
      cake_check_layout(call, want);
  }
  if (checks && !call->status)
    cake_check_overlap(frame);
  return !call->status;
}

static inline void cake_require(const cake_frame *frame, bool holds,
                                const char *message) {
  if (!holds)
    cake_refuse(frame->call, "a requirement does not hold: %s%s", message,
                cake_sizes(frame).text);
}

static inline void cake_no_route(const cake_frame *frame) {
  cake_refuse(frame->call, "no route's guard holds%s", cake_sizes(frame).text);
}

// Takes the next part of the workspace, as a contiguous tensor.
static inline cake_value cake_take(const cake_frame *frame, const char *name,
                                   cake_dtype dtype, int alignment, int rank,
                                   const int64_t *shape) {
  cake_call *call = frame->call;
  cake_value tensor = {.dtype = dtype, .is_tensor = true, .rank = rank};
  for (int d = 0; d < rank; ++d)
    if ((tensor.shape[d] = shape[d]) < 0)
      cake_refuse(call, "`%s` needs extents that are not negative, but got %ld",
                  name, shape[d]);
  if (!call->status)
    cake_pack(call, name, &tensor);
  if (call->status)
    return tensor;
  // Each part starts on a cache line of its own.
  uint64_t step = cake_max(alignment, 256);
  uint64_t offset = (call->taken_bytes + step - 1) / step * step;
  call->taken_bytes = offset + cake_span(&tensor);
  if (call->taken_bytes > INT64_MAX / 2)
    cake_refuse(call, "the workspace is too large to address%s",
                cake_sizes(frame).text);
  if (call->workspace)
    tensor.data = (void *)((uintptr_t)call->workspace + offset);
  return tensor;
}

// Checks the workspace once all its parts are taken. True if steps may follow.
static inline bool cake_begin_steps(const cake_frame *frame, int alignment) {
  cake_call *call = frame->call;
  uintptr_t start = (uintptr_t)call->workspace, bytes = call->taken_bytes;
  if (call->status || call->phase == CAKE_MEASURE)
    return false;
  if (bytes == 0 || call->phase == CAKE_QUEUE)
    return true;
  if (!start || call->workspace_bytes < bytes)
    cake_fail(call, CAKE_BAD_WORKSPACE,
              "needs a workspace of %lu bytes, but got %lu%s", bytes,
              start ? call->workspace_bytes : 0, cake_sizes(frame).text);
  if (start % alignment)
    cake_fail(call, CAKE_BAD_WORKSPACE,
              "the workspace needs an address that is a multiple of %d bytes, "
              "but starts %lu bytes past one",
              alignment, start % alignment);
  for (int i = 0; i < frame->argument_count; ++i) {
    const cake_value *value = frame->arguments[i].value;
    uintptr_t other = (uintptr_t)value->data;
    if (other && !cake_is_empty(value) && other < start + bytes &&
        start < other + cake_span(value))
      cake_fail(call, CAKE_BAD_WORKSPACE, "the workspace overlaps `%s`",
                frame->arguments[i].name);
  }
  return !call->status;
}

#endif
