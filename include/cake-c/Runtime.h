//===- Runtime.h - Launching and timing compiled programs ---------*- C -*-===//
//
// Any thread may call these. Results are written only on success.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_C_RUNTIME_H
#define CAKE_C_RUNTIME_H

#include "cake-c/Support.h"

#ifdef __cplusplus
extern "C" {
#endif

/// A tensor, laid out and coded as DLPack's `DLTensor`.
typedef struct CakeTensor {
  void *data;
  int32_t deviceType;
  int32_t device;
  int32_t rank;
  uint8_t typeCode;
  uint8_t typeBits;
  uint16_t typeLanes;
  int64_t *shape;
  /// In elements; null for a contiguous tensor.
  int64_t *strides;
  uint64_t byteOffset;
} CakeTensor;

enum { CakeDeviceCpu = 1, CakeDeviceCuda = 2, CakeDeviceCudaManaged = 13 };

typedef enum CakeOperandKind {
  CakeOperandTensor,
  CakeOperandReadOnlyTensor,
  CakeOperandInteger,
  CakeOperandReal,
} CakeOperandKind;

/// One argument of a launch. A number takes the type that the plan declares.
typedef struct CakeOperand {
  CakeOperandKind kind;
  CakeTensor tensor;
  int64_t integer;
  double real;
} CakeOperand;

/// Validates the JSON of a plan, and gives it back in its normal form.
CAKE_API CakeStatus cakePlanNormalize(CakeStringRef plan, CakeString *json);

/// Gives `{"driver_version": 13000, "devices": [{"name": ...}, ...]}`.
CAKE_API CakeStatus cakeDevices(CakeString *json);

/// Waits for all work on every device that this process uses.
CAKE_API CakeStatus cakeSynchronize(void);

/// Waits likewise, then makes the lines of L2 that `evict_last` marked ordinary
/// again. Until then, no amount of other traffic pushes them out.
CAKE_API CakeStatus cakeResetPersistingL2(void);

typedef struct CakeMemory CakeMemory;

CAKE_API CakeStatus cakeMemoryCreate(int device, size_t bytes,
                                     CakeMemory **memory);
CAKE_API void cakeMemoryDestroy(CakeMemory *memory);
CAKE_API uint64_t cakeMemoryAddress(CakeMemory *memory);
/// Copies wait for the device's earlier work, and are complete on return.
CAKE_API CakeStatus cakeMemoryUpload(CakeMemory *memory, size_t offset,
                                     const void *source, size_t bytes);
CAKE_API CakeStatus cakeMemoryDownload(CakeMemory *memory, size_t offset,
                                       void *destination, size_t bytes);

typedef struct CakeProgram CakeProgram;

/// Needs the driver. `watchdog` says whether `cubin` is a watchdog build.
CAKE_API CakeStatus cakeProgramCreate(CakeStringRef plan, CakeStringRef cubin,
                                      bool watchdog, CakeProgram **program);
/// Queued launches, and graphs that captured some, stay valid.
CAKE_API void cakeProgramDestroy(CakeProgram *program);

/// Null past the last argument.
CAKE_API const char *cakeProgramArgumentName(CakeProgram *program,
                                             size_t index);

/// Loads the code onto `device`, as the first launch there would.
CAKE_API CakeStatus cakeProgramLoad(CakeProgram *program, int device);

CAKE_API CakeStatus cakeProgramWorkspaceBytes(CakeProgram *program,
                                              const CakeOperand *operands,
                                              size_t count, uint64_t *bytes);

/// Checks the operands, then queues the program on `stream`, a `CUstream` of
/// the device that holds the tensors. With a null `workspace` it uses a buffer
/// kept for the stream, unless the stream is being captured.
CAKE_API CakeStatus cakeProgramLaunch(CakeProgram *program,
                                      const CakeOperand *operands, size_t count,
                                      void *stream,
                                      const CakeOperand *workspace);

/// Whether a watchdog build has timed out, and at which site, CTA and thread.
CAKE_API bool cakeProgramTimedOut(CakeProgram *program, uint32_t *site,
                                  uint32_t *cta, uint32_t *thread);

/// Loads $CAKE_CUPTI, else a copy of CUPTI that the process has loaded, else
/// the first of `paths` that loads, else one on the system's library path.
CAKE_API CakeStatus cakeCuptiLoad(const CakeStringRef *paths, size_t count,
                                  unsigned *version);

/// Starts to record the kernels, copies and fills of the whole process.
CAKE_API CakeStatus cakeRecordingStart(void);
/// Waits for the devices, and gives what has run since the last drain, as a
/// list of `[kind, name, start_ns, end_ns, graph_id, stream, correlation]`.
CAKE_API CakeStatus cakeRecordingDrain(CakeString *json);
CAKE_API void cakeRecordingStop(void);

#ifdef __cplusplus
}
#endif

#endif // CAKE_C_RUNTIME_H
