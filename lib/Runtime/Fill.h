//===- Fill.h - Filling tensors with a constant ---------------------------===//

#ifndef CAKE_LIB_RUNTIME_FILL_H
#define CAKE_LIB_RUNTIME_FILL_H

#include "Driver.h"
#include "cake/Plan/Resolve.h"

namespace cake::runtime {

/// Queues memsets that give every element of `tensor` the pattern `bits`, and
/// touch nothing between its rows.
llvm::Error fill(const Driver &driver, const plan::Value &tensor, uint64_t bits,
                 abi::Handle stream);

} // namespace cake::runtime

#endif // CAKE_LIB_RUNTIME_FILL_H
