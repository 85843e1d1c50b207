//===- TensorMap.h - Encoding tensor maps, and remembering them -----------===//

#ifndef CAKE_LIB_RUNTIME_TENSORMAP_H
#define CAKE_LIB_RUNTIME_TENSORMAP_H

#include "Driver.h"
#include "cake/Plan/Resolve.h"

namespace cake::runtime {

/// The latest maps of one parameter of one kernel. A map depends only on the
/// tensor's address, shape and strides, so no entry goes stale.
class TensorMapCache {
public:
  /// Needs `gpu`'s context to be current.
  llvm::Error get(Gpu &gpu, const plan::Parameter &parameter,
                  const plan::Value &tensor, llvm::StringRef name,
                  abi::TensorMap &map);

private:
  struct Entry {
    abi::TensorMap map;
    plan::Value tensor;
  };
  static constexpr unsigned kCapacity = 8;

  std::mutex mutex;
  std::vector<Entry> entries;
  unsigned oldest = 0;
  /// A map cannot be empty, so that of an empty tensor covers these zeros:
  /// loads give what they would out of bounds, and stores harm nothing.
  abi::Address standIn = 0;
};

} // namespace cake::runtime

#endif // CAKE_LIB_RUNTIME_TENSORMAP_H
