//===- DataType.cpp - Element types of tensors and buffers ----------------===//

#include "cake/Target/DataType.h"

using namespace cake;

namespace {
struct Row {
  DataType type;
  llvm::StringLiteral name;
  unsigned bytes;
};
} // namespace

/// In the order of the enumeration.
static constexpr Row kRows[] = {
    {DataType::I8, "i8", 1},         {DataType::I16, "i16", 2},
    {DataType::I32, "i32", 4},       {DataType::I64, "i64", 8},
    {DataType::F8E4M3, "f8e4m3", 1}, {DataType::F8E5M2, "f8e5m2", 1},
    {DataType::F16, "f16", 2},       {DataType::BF16, "bf16", 2},
    {DataType::F32, "f32", 4}};

llvm::StringRef cake::getName(DataType type) {
  return kRows[static_cast<unsigned>(type)].name;
}

std::optional<DataType> cake::parseDataType(llvm::StringRef name) {
  for (const Row &row : kRows)
    if (row.name == name)
      return row.type;
  return std::nullopt;
}

unsigned cake::getByteWidth(DataType type) {
  return kRows[static_cast<unsigned>(type)].bytes;
}

bool cake::isFloat(DataType type) { return type >= DataType::F8E4M3; }
