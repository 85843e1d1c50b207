//===- Builder.h - A generic builder of ops, for front ends -------*- C -*-===//
//
// Ops are named by text, and blocks, values and locations by handles that last
// as long as their builder. Every op is verified as soon as it is whole. A call
// that fails adds nothing to the module and leaves findings.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_C_BUILDER_H
#define CAKE_C_BUILDER_H

#include "cake-c/Support.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct CakeBuilder CakeBuilder;

/// Block 0 is the module's body, and location 0 is unknown.
typedef uint32_t CakeHandle;

/// `count` consecutive handles.
typedef struct CakeHandleRange {
  CakeHandle first;
  uint32_t count;
} CakeHandleRange;

typedef struct CakeOpState {
  CakeStringRef name;
  /// The op goes at the end of this block, but before ops that are still open.
  CakeHandle block;
  CakeHandle location;
  const CakeHandle *operands;
  size_t numOperands;
  /// The entries of a dictionary, such as `name = "x", count = 2 : i32`.
  CakeStringRef attributes;
} CakeOpState;

CAKE_API CakeBuilder *cakeBuilderCreate(void);
CAKE_API void cakeBuilderDestroy(CakeBuilder *builder);

/// A place in a source file, inlined at `caller` unless that is 0.
CAKE_API CakeHandle cakeBuilderGetLocation(CakeBuilder *builder,
                                           CakeStringRef file, uint32_t line,
                                           uint32_t column, CakeHandle caller);

/// Adds an op without regions. `types` lists its result types, such as
/// `i32, f32`; if it is null, they are inferred.
CAKE_API bool cakeBuilderAddOp(CakeBuilder *builder, const CakeOpState *state,
                               const CakeStringRef *types,
                               CakeHandleRange *results);

/// Adds an op that stays open while its regions are filled. Each region gets
/// one block, whose argument types `regions` lists.
CAKE_API bool cakeBuilderOpenOp(CakeBuilder *builder, const CakeOpState *state,
                                const CakeStringRef *regions, size_t numRegions,
                                CakeHandleRange *blocks);

/// Gives the op that was opened last its results, as `cakeBuilderAddOp` does.
CAKE_API bool cakeBuilderCloseOp(CakeBuilder *builder,
                                 const CakeStringRef *types,
                                 CakeHandleRange *results);

/// Takes back the op that was opened last, with all that it holds.
CAKE_API void cakeBuilderDiscardOp(CakeBuilder *builder);

/// The values that are a block's arguments; none for a bad handle.
CAKE_API CakeHandleRange cakeBuilderGetArguments(CakeBuilder *builder,
                                                 CakeHandle block);

/// A value's type, in text that the builder owns; empty for a bad handle.
CAKE_API CakeStringRef cakeBuilderGetType(CakeBuilder *builder,
                                          CakeHandle value);

/// Drops unused arithmetic, verifies the module and prints it with locations.
/// After that, the builder takes no more ops.
CAKE_API bool cakeBuilderFinish(CakeBuilder *builder, CakeString *text);

/// The findings since the last such call, as a JSON list.
CAKE_API CakeString cakeBuilderTakeFindings(CakeBuilder *builder);

#ifdef __cplusplus
}
#endif

#endif // CAKE_C_BUILDER_H
