//===- Support.h - Between C++ values and those of the C API --------------===//

#ifndef CAKE_LIB_CAPI_SUPPORT_H
#define CAKE_LIB_CAPI_SUPPORT_H

#include "cake-c/Support.h"
#include "llvm/ADT/StringRef.h"

namespace cake {

inline llvm::StringRef unwrap(CakeStringRef text) {
  return {text.data, text.size};
}

inline CakeString wrap(llvm::StringRef text) {
  return cakeStringCreate(text.data(), text.size());
}

} // namespace cake

#endif // CAKE_LIB_CAPI_SUPPORT_H
