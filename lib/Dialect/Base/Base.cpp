//===- Base.cpp - What every CAKE dialect builds on -----------------------===//

#include "cake/Dialect/Base/Base.h"

#include "cake/Dialect/Base/Enums.cpp.inc"

using namespace mlir;

std::optional<cake::DataType> cake::getDataType(Type type) {
  if (type.isSignlessInteger())
    return parseDataType("i" + std::to_string(type.getIntOrFloatBitWidth()));
  if (isa<Float8E4M3FNType>(type))
    return DataType::F8E4M3;
  if (isa<Float8E5M2Type>(type))
    return DataType::F8E5M2;
  if (type.isF16())
    return DataType::F16;
  if (type.isBF16())
    return DataType::BF16;
  if (type.isF32())
    return DataType::F32;
  return std::nullopt;
}

unsigned cake::getByteWidth(Type type) {
  if (auto vector = dyn_cast<VectorType>(type))
    return vector.getNumElements() * getByteWidth(vector.getElementType());
  return type.getIntOrFloatBitWidth() / 8;
}
