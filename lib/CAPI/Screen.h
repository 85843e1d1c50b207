//===- Screen.h - Text that MLIR's parser must not see --------------------===//

#ifndef CAKE_LIB_CAPI_SCREEN_H
#define CAKE_LIB_CAPI_SCREEN_H

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace cake {

struct Objection {
  size_t offset;
  std::string message;
};

/// The first place at which `ir` would cost MLIR all its stack, its memory or
/// its time, or holds what CAKE could not report. The parser has no such
/// checks.
std::optional<Objection> screen(llvm::StringRef ir);

} // namespace cake

#endif // CAKE_LIB_CAPI_SCREEN_H
