//===- Support.h - Strings, errors and the version of the C API ---*- C -*-===//

#ifndef CAKE_C_SUPPORT_H
#define CAKE_C_SUPPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CAKE_API __attribute__((visibility("default")))

/// The version of the interface in these headers. The minor number goes up when
/// a function, an option or a field of a result is added. The major number goes
/// up when one is changed or removed.
#define CAKE_API_VERSION_MAJOR 1
#define CAKE_API_VERSION_MINOR 0

#ifdef __cplusplus
extern "C" {
#endif

/// Bytes that the caller keeps alive during a call.
typedef struct CakeStringRef {
  const char *data;
  size_t size;
} CakeStringRef;

/// Bytes that the receiver frees with `cakeStringDestroy`. A zero follows them.
typedef struct CakeString {
  char *data;
  size_t size;
} CakeString;

CAKE_API CakeString cakeStringCreate(const char *data, size_t size);
CAKE_API void cakeStringDestroy(CakeString string);

typedef enum CakeStatusCode {
  CakeStatusOk,
  /// The caller's input is at fault.
  CakeStatusUsage,
  /// The driver or the device is missing, unsuitable or has failed.
  CakeStatusDevice,
  /// A kernel faulted or trapped, and its context is lost.
  CakeStatusFault,
} CakeStatusCode;

/// The outcome of a call. Only a failure has a message, which the receiver
/// frees.
typedef struct CakeStatus {
  CakeStatusCode code;
  CakeString message;
} CakeStatus;

/// The version of the interface that the loaded library has. It serves a caller
/// that was compiled for the same major number, and no greater minor number.
CAKE_API unsigned cakeApiVersionMajor(void);
CAKE_API unsigned cakeApiVersionMinor(void);

/// The release, such as "0.1.0".
CAKE_API const char *cakeVersion(void);

/// The version of LLVM inside the library.
CAKE_API const char *cakeLlvmVersion(void);

/// Text that differs between any two builds of the library that differ. It is
/// empty if the library cannot be told from other builds.
CAKE_API const char *cakeBuildId(void);

#ifdef __cplusplus
}
#endif

#endif // CAKE_C_SUPPORT_H
