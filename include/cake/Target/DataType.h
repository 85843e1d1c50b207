//===- DataType.h - Element types of tensors and buffers ------------------===//

#ifndef CAKE_TARGET_DATATYPE_H
#define CAKE_TARGET_DATATYPE_H

#include "llvm/ADT/StringRef.h"

#include <cstdint>
#include <optional>

namespace cake {

enum class DataType : uint8_t {
  I8,
  I16,
  I32,
  I64,
  F8E4M3,
  F8E5M2,
  F16,
  BF16,
  F32
};

/// The spelling in plans and messages, such as "bf16".
llvm::StringRef getName(DataType type);
std::optional<DataType> parseDataType(llvm::StringRef name);
unsigned getByteWidth(DataType type);
bool isFloat(DataType type);

} // namespace cake

#endif // CAKE_TARGET_DATATYPE_H
