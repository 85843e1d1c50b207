//===- Version.h - The version of authored IR -------------------*- C++ -*-===//

#ifndef CAKE_DIALECT_CAKE_VERSION_H
#define CAKE_DIALECT_CAKE_VERSION_H

#include "llvm/ADT/StringRef.h"

#include <cstdint>

namespace cake {

/// The attribute in which a kernel or a program states the version of the IR
/// that it is written in. One without it is in version 1.
inline constexpr llvm::StringLiteral kIrVersionName = "cake.version";

/// The version that this release writes, and the latest that it reads.
inline constexpr int64_t kIrVersion = 1;

} // namespace cake

#endif // CAKE_DIALECT_CAKE_VERSION_H
