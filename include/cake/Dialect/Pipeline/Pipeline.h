//===- Pipeline.h - The cake_pipe dialect ---------------------------------===//

#ifndef CAKE_DIALECT_PIPELINE_PIPELINE_H
#define CAKE_DIALECT_PIPELINE_PIPELINE_H

#include "cake/Dialect/Barrier/Barrier.h"

#include "cake/Dialect/Pipeline/Dialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "cake/Dialect/Pipeline/Types.h.inc"
#define GET_ATTRDEF_CLASSES
#include "cake/Dialect/Pipeline/Attrs.h.inc"
#define GET_OP_CLASSES
#include "cake/Dialect/Pipeline/Ops.h.inc"

#endif // CAKE_DIALECT_PIPELINE_PIPELINE_H
