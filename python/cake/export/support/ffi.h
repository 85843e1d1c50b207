// Reads the arguments of a TVM-FFI call. Each reader returns false once it has
// raised an error.
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

#ifndef CAKE_EXPORT_FFI_H
#define CAKE_EXPORT_FFI_H

#include "types.h"

#include <stdbool.h>
#include <tvm/ffi/c_api.h>
#include <tvm/ffi/extra/c_env_api.h>

#define CAKE_FFI_FUNCTION(name)                                                \
  CAKE_EXPORTED int __tvm_ffi_##name(                                          \
      __attribute__((unused)) void *self, const TVMFFIAny *args,               \
      int32_t count, __attribute__((unused)) TVMFFIAny *result)

static inline bool cake_ffi_needs(const char *name, const char *what) {
  const char *parts[] = {"`", name, "` needs ", what};
  TVMFFIErrorSetRaisedFromCStrParts("TypeError", parts, 4);
  return false;
}

// Turns a status into a function's return value.
static inline int cake_ffi_return(cake_status status, const char *message) {
  if (status == CAKE_OK)
    return 0;
  bool refused = status == CAKE_BAD_ARGUMENT || status == CAKE_BAD_WORKSPACE;
  TVMFFIErrorSetRaisedFromCStr(refused ? "ValueError" : "RuntimeError",
                               message);
  return -1;
}

static inline const DLTensor *cake_ffi_contents(TVMFFIObjectHandle tensor) {
  return (const DLTensor *)((const TVMFFIObject *)tensor + 1);
}

static inline const DLTensor *cake_ffi_on_gpu(const TVMFFIAny *any,
                                              const char *name) {
  const DLTensor *tensor = NULL;
  if (any->type_index == kTVMFFITensor)
    tensor = cake_ffi_contents(any->v_obj);
  else if (any->type_index == kTVMFFIDLTensorPtr)
    tensor = any->v_ptr;
  if (tensor && tensor->device.device_type == kDLCUDA)
    return tensor;
  cake_ffi_needs(name, "a tensor on a CUDA device");
  return NULL;
}

static inline bool cake_ffi_tensor(const TVMFFIAny *any, const char *name,
                                   cake_tensor *out) {
  static const struct {
    int code, bits;
  } types[] = {[CAKE_I8] = {kDLInt, 8},
               [CAKE_I16] = {kDLInt, 16},
               [CAKE_I32] = {kDLInt, 32},
               [CAKE_I64] = {kDLInt, 64},
               [CAKE_F8E4M3] = {kDLFloat8_e4m3fn, 8},
               [CAKE_F8E5M2] = {kDLFloat8_e5m2, 8},
               [CAKE_F16] = {kDLFloat, 16},
               [CAKE_BF16] = {kDLBfloat, 16},
               [CAKE_F32] = {kDLFloat, 32}};
  const DLTensor *tensor = cake_ffi_on_gpu(any, name);
  if (!tensor)
    return false;
  for (cake_dtype dtype = CAKE_I8; dtype <= CAKE_F32; ++dtype)
    if (tensor->dtype.code == types[dtype].code &&
        tensor->dtype.bits == types[dtype].bits && tensor->dtype.lanes == 1) {
      *out = (cake_tensor){
          .data = (void *)((uintptr_t)tensor->data + tensor->byte_offset),
          .dtype = dtype,
          .rank = tensor->ndim,
          .shape = tensor->shape,
          .strides = tensor->strides,
          .device = tensor->device.device_id};
      return true;
    }
  return cake_ffi_needs(name, "its declared dtype, but has one that no kernel "
                              "takes");
}

static inline bool cake_ffi_integer(const TVMFFIAny *any, const char *name,
                                    int64_t *out) {
  *out = any->v_int64;
  return any->type_index == kTVMFFIInt || any->type_index == kTVMFFIBool ||
         cake_ffi_needs(name, "an integer");
}

static inline bool cake_ffi_real(const TVMFFIAny *any, const char *name,
                                 double *out) {
  *out = any->type_index == kTVMFFIInt ? (double)any->v_int64 : any->v_float64;
  return any->type_index == kTVMFFIInt || any->type_index == kTVMFFIFloat ||
         cake_ffi_needs(name, "a number");
}

typedef struct {
  void *data;
  size_t bytes;
  // The tensor that the call allocated, and must release.
  TVMFFIObjectHandle owned;
} cake_ffi_workspace;

static inline bool cake_ffi_borrow(const TVMFFIAny *any, int device,
                                   cake_ffi_workspace *out) {
  const DLTensor *tensor = cake_ffi_on_gpu(any, "workspace");
  if (!tensor)
    return false;
  if (device != -1 && tensor->device.device_id != device)
    return cake_ffi_needs("workspace", "to be on the arguments' GPU");
  int64_t elements = 1;
  for (int d = tensor->ndim - 1; d >= 0; elements *= tensor->shape[d--])
    if (tensor->strides && tensor->shape[d] > 1 && elements > 0 &&
        tensor->strides[d] != elements)
      return cake_ffi_needs("workspace", "to be contiguous");
  out->data = (void *)((uintptr_t)tensor->data + tensor->byte_offset);
  out->bytes = elements * tensor->dtype.bits * tensor->dtype.lanes / 8;
  return true;
}

// Takes `out->bytes` from the calling framework's allocator, which orders the
// memory's next use behind the work on its current stream.
static inline bool cake_ffi_allocate(int device, cake_ffi_workspace *out) {
  int64_t extent = out->bytes;
  DLTensor like = {.device = {kDLCUDA, device < 0 ? 0 : device},
                   .ndim = 1,
                   .dtype = {kDLUInt, 8, 1},
                   .shape = &extent};
  if (extent == 0)
    return true;
  if (TVMFFIEnvTensorAlloc(&like, &out->owned) != 0)
    return false;
  out->data = cake_ffi_contents(out->owned)->data;
  return true;
}

#endif
