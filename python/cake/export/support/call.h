// The state of one call: its values, its first failure, and its arithmetic.
//
// A failure is sticky. Once `status` is set the other helpers do nothing, so
// generated code needs no test after each of them.
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef CAKE_EXPORT_CALL_H
#define CAKE_EXPORT_CALL_H

#include "types.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define CAKE_COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define CAKE_LIST(array) array, CAKE_COUNT(array)

// A call walks its plan twice, so that all steps are checked before any is
// queued. A query of the workspace's size stops before the first step.
typedef enum { CAKE_MEASURE, CAKE_CHECK, CAKE_QUEUE } cake_phase;

typedef struct {
  cake_phase phase;
  cake_status status;
  // The first tensor and its GPU.
  const char *first;
  int device;
  struct cake_gpu *gpu;
  int64_t multiprocessors;
  void *stream;
  // What the caller gave, and how much of it the plan has taken.
  void *workspace;
  uint64_t workspace_bytes, taken_bytes;
  // The kernel that messages speak of, if it is a step of a program.
  const char *step;
  bool follows_fill;
} cake_call;

// A tensor, or a scalar's bits.
typedef struct {
  cake_dtype dtype;
  bool is_tensor;
  uint64_t bits;
  void *data;
  int rank;
  int64_t shape[CAKE_MAX_RANK], strides[CAKE_MAX_RANK];
} cake_value;

static const struct {
  const char *name;
  int bytes;
  // Of a floating-point type: its fraction's width, and its largest number.
  int fraction_bits;
  uint64_t largest;
} cake_dtypes[] = {
    [CAKE_I8] = {"i8", 1, 0, 0},
    [CAKE_I16] = {"i16", 2, 0, 0},
    [CAKE_I32] = {"i32", 4, 0, 0},
    [CAKE_I64] = {"i64", 8, 0, 0},
    [CAKE_F8E4M3] = {"f8e4m3", 1, 3, 0x7e},
    [CAKE_F8E5M2] = {"f8e5m2", 1, 2, 0x7b},
    [CAKE_F16] = {"f16", 2, 10, 0x7bff},
    [CAKE_BF16] = {"bf16", 2, 7, 0x7f7f},
    [CAKE_F32] = {"f32", 4, 23, 0x7f7fffff},
};

// Messages.

typedef struct {
  char text[512];
} cake_text;

static _Thread_local cake_text cake_last_error;

__attribute__((format(printf, 2, 3))) static inline void
cake_append(cake_text *out, const char *format, ...) {
  size_t used = strlen(out->text);
  va_list values;
  va_start(values, format);
  vsnprintf(out->text + used, sizeof out->text - used, format, values);
  va_end(values);
}

__attribute__((cold, format(printf, 3, 4))) static inline void
cake_fail(cake_call *call, cake_status status, const char *format, ...) {
  if (call->status)
    return;
  call->status = status;
  cake_text message;
  va_list values;
  va_start(values, format);
  vsnprintf(message.text, sizeof message.text, format, values);
  va_end(values);
  cake_last_error.text[0] = 0;
  if (call->step)
    cake_append(&cake_last_error, "kernel `%s`: ", call->step);
  cake_append(&cake_last_error, "%s", message.text);
}

#define cake_refuse(call, ...) cake_fail(call, CAKE_BAD_ARGUMENT, __VA_ARGS__)

// Such as "[128, 64]".
static inline cake_text cake_extents(const int64_t *extents, int rank) {
  cake_text out = {"["};
  for (int d = 0; d < rank; ++d)
    cake_append(&out, "%s%ld", d ? ", " : "", extents[d]);
  cake_append(&out, "]");
  return out;
}

// Arithmetic on sizes. Generated code uses C's operators where the sizes'
// bounds rule out overflow and division by zero, and these where they do not.

static inline int64_t cake_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t cake_max(int64_t a, int64_t b) { return a > b ? a : b; }

static inline int64_t cake_floordiv(int64_t a, int64_t b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static inline int64_t cake_ceildiv(int64_t a, int64_t b) {
  return a / b + (a % b != 0 && (a < 0) == (b < 0));
}

// `op` is one of + - * / % for C's operator, f or c for a division that rounds
// down or up, and < or > for a shift.
static inline int64_t cake_checked(cake_call *call, int64_t a, char op,
                                   int64_t b) {
  int64_t result = 0;
  if (op == '<' || op == '>') {
    if (b >= 0 && b <= 62)
      return op == '>' ? a >> b : cake_checked(call, a, '*', INT64_C(1) << b);
    cake_refuse(call, "needs a shift of 0 to 62 bits, but got %ld", b);
  } else if (op == '+' || op == '-' || op == '*') {
    if (!(op == '+'   ? __builtin_add_overflow(a, b, &result)
          : op == '-' ? __builtin_sub_overflow(a, b, &result)
                      : __builtin_mul_overflow(a, b, &result)))
      return result;
    cake_refuse(call, "%ld %c %ld overflows 64 bits", a, op, b);
  } else if (b == 0) {
    cake_refuse(call, "divides %ld by zero", a);
  } else if (a == INT64_MIN && b == -1) {
    cake_refuse(call, "%ld / -1 overflows 64 bits", a);
  } else {
    return op == 'f'   ? cake_floordiv(a, b)
           : op == 'c' ? cake_ceildiv(a, b)
           : op == '/' ? a / b
                       : a % b;
  }
  return 0;
}

// Values.

static inline int cake_width(const cake_value *value) {
  return cake_dtypes[value->dtype].bytes;
}

static inline bool cake_is_empty(const cake_value *tensor) {
  for (int d = 0; d < tensor->rank; ++d)
    if (tensor->shape[d] == 0)
      return true;
  return false;
}

// The bytes from the first element to the end of the last, or -1 if no memory
// is that large.
static inline int64_t cake_span(const cake_value *tensor) {
  if (cake_is_empty(tensor))
    return 0;
  int64_t span = 1, step;
  for (int d = 0; d < tensor->rank; ++d)
    if (__builtin_mul_overflow(tensor->shape[d] - 1, tensor->strides[d],
                               &step) ||
        __builtin_add_overflow(span, step, &span))
      return -1;
  if (span > INT64_C(1) << 56)
    return -1;
  // Negative strides are refused later, with a better message.
  return cake_max(span, 0) * cake_width(tensor);
}

// Gives `tensor` contiguous strides.
static inline void cake_pack(cake_call *call, const char *name,
                             cake_value *tensor) {
  int64_t stride = 1;
  bool overflows = false;
  for (int d = tensor->rank - 1; d >= 0; --d) {
    tensor->strides[d] = stride;
    overflows |=
        __builtin_mul_overflow(stride, cake_max(tensor->shape[d], 1), &stride);
  }
  if (overflows || cake_span(tensor) < 0)
    cake_refuse(call, "`%s` is too large to address: its shape is %s", name,
                cake_extents(tensor->shape, tensor->rank).text);
}

static inline cake_value cake_view(cake_call *call, const char *name,
                                   const cake_tensor *given) {
  cake_value value = {.dtype = CAKE_I8, .is_tensor = true};
  if (!given || given->dtype < CAKE_I8 || given->dtype > CAKE_F32 ||
      given->rank < 0 || given->rank > CAKE_MAX_RANK ||
      (given->rank > 0 && !given->shape)) {
    cake_refuse(call,
                "`%s` needs a tensor with a dtype, a rank of 0 to %d and a "
                "shape",
                name, CAKE_MAX_RANK);
    return value;
  }
  if (!call->first) {
    call->first = name;
    call->device = given->device;
  } else if (given->device != call->device) {
    cake_refuse(call, "`%s` is on GPU %d, but `%s` is on GPU %d", name,
                given->device, call->first, call->device);
  }
  value.dtype = given->dtype;
  value.data = given->data;
  value.rank = given->rank;
  for (int d = 0; d < value.rank; ++d) {
    value.shape[d] = given->shape[d];
    value.strides[d] = given->strides ? given->strides[d] : 0;
    if (value.shape[d] < 0)
      cake_refuse(call, "`%s` needs extents that are not negative, but got %ld",
                  name, value.shape[d]);
  }
  if (!given->strides && !call->status)
    cake_pack(call, name, &value);
  if (!value.data && !cake_is_empty(&value) && call->phase != CAKE_MEASURE)
    cake_refuse(call, "`%s` has elements, but its address is null", name);
  return value;
}

static inline cake_value cake_bits(cake_dtype dtype, uint64_t bits) {
  int unused = 64 - 8 * cake_dtypes[dtype].bytes;
  return (cake_value){.dtype = dtype, .bits = bits << unused >> unused};
}

static inline cake_value cake_integer(cake_call *call, const char *name,
                                      cake_dtype dtype, int64_t number) {
  int64_t sign = number >> (8 * cake_dtypes[dtype].bytes - 1);
  if (cake_dtypes[dtype].fraction_bits)
    cake_refuse(call, "`%s` needs a value of type %s, but got the integer %ld",
                name, cake_dtypes[dtype].name, number);
  if (sign != 0 && sign != -1)
    cake_refuse(call, "`%s` needs an integer that fits in %s, but got %ld",
                name, cake_dtypes[dtype].name, number);
  return cake_bits(dtype, number);
}

// Rounds to the nearest, and ties to even.
static inline cake_value cake_real(cake_call *call, const char *name,
                                   cake_dtype dtype, double number) {
  int width = 8 * cake_dtypes[dtype].bytes;
  int fraction = cake_dtypes[dtype].fraction_bits;
  uint64_t wide, largest = cake_dtypes[dtype].largest;
  memcpy(&wide, &number, sizeof wide);
  uint64_t sign = wide >> 63 << (width - 1), hidden = UINT64_C(1) << 52;
  uint64_t digits = wide & (hidden - 1), bits;
  int exponent = wide >> 52 & 0x7ff;
  if (exponent == 0x7ff && digits)
    return cake_bits(dtype, sign | (largest + 1) | 1 << (fraction - 1));
  if (exponent == 0x7ff && dtype != CAKE_F8E4M3)
    return cake_bits(dtype, sign | (largest + 1));
  int bias = (1 << (width - fraction - 2)) - 1;
  // How far the exponent lies above that of the subnormal numbers.
  int64_t above = exponent - 1023 + bias - 1;
  int dropped = (int)cake_min(52 - fraction - cake_min(above, 0), 63);
  digits |= hidden;
  digits += (UINT64_C(1) << (dropped - 1)) - 1 + (digits >> dropped & 1);
  bits = ((uint64_t)cake_max(above, 0) << fraction) + (digits >> dropped);
  if (bits > largest)
    cake_refuse(call, "`%s` needs a number that fits in %s, but got %.2e", name,
                cake_dtypes[dtype].name, number);
  return cake_bits(dtype, sign | bits);
}

#endif
