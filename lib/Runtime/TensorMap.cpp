//===- TensorMap.cpp - Encoding tensor maps, and remembering them ---------===//

#include "TensorMap.h"

#include "cake/Target/Target.h"
#include "llvm/Support/MathExtras.h"

using namespace cake;
using namespace cake::runtime;

static int getMapType(DataType type) {
  switch (type) {
  case DataType::I8:
  case DataType::F8E4M3:
  case DataType::F8E5M2:
    return abi::kMapU8;
  case DataType::I16:
    return abi::kMapU16;
  case DataType::I32:
    return abi::kMapI32;
  case DataType::I64:
    return abi::kMapI64;
  case DataType::F16:
    return abi::kMapF16;
  case DataType::BF16:
    return abi::kMapBF16;
  case DataType::F32:
    return abi::kMapF32;
  }
  llvm_unreachable("unknown data type");
}

static int getSwizzle(unsigned span) {
  return span == 128  ? abi::kSwizzle128
         : span == 64 ? abi::kSwizzle64
         : span == 32 ? abi::kSwizzle32
                      : 0;
}

static abi::Result encode(const Driver &driver,
                          const plan::Parameter &parameter,
                          const plan::Value &tensor, abi::TensorMap &map) {
  // The driver lists dimensions innermost first.
  unsigned rank = tensor.shape.size();
  uint64_t extents[kMaxTmaRank], strideBytes[kMaxTmaRank];
  uint32_t box[kMaxTmaRank], steps[kMaxTmaRank];
  for (unsigned i = 0; i < rank; ++i) {
    unsigned d = rank - 1 - i;
    extents[i] = tensor.shape[d];
    // The unused stride of a single element must be aligned too.
    strideBytes[i] = llvm::alignTo(
        tensor.strides[d] * getByteWidth(tensor.dtype), kTmaGlobalAlignment);
    box[i] = parameter.box[d];
    steps[i] = 1;
  }
  return driver.encodeTensorMap(
      &map, getMapType(tensor.dtype), rank, tensor.data, extents,
      strideBytes + 1, box, steps, /*interleave=*/0,
      getSwizzle(parameter.swizzle), abi::kL2Promotion128, /*fill=*/0);
}

llvm::Error TensorMapCache::get(Gpu &gpu, const plan::Parameter &parameter,
                                const plan::Value &tensor, llvm::StringRef name,
                                abi::TensorMap &map) {
  std::lock_guard lock(mutex);
  for (const Entry &entry : entries)
    if (entry.tensor.data == tensor.data &&
        entry.tensor.shape == tensor.shape &&
        entry.tensor.strides == tensor.strides) {
      map = entry.map;
      return llvm::Error::success();
    }

  plan::Value covered = tensor;
  if (llvm::is_contained(tensor.shape, 0)) {
    if (standIn == 0) {
      OutsideCapture outside(gpu.driver);
      auto memory = gpu.allocateMapped(kTmaGlobalAlignment);
      CAKE_TRY(memory.takeError());
      standIn = memory->device;
    }
    covered.data = toPointer(standIn);
    llvm::fill(covered.shape, 1);
    llvm::fill(covered.strides, 1);
  }
  CAKE_TRY(gpu.driver.check(encode(gpu.driver, parameter, covered, map),
                            "encode the tensor map of `" + name + "`"));
  if (entries.size() < kCapacity)
    entries.push_back({map, tensor});
  else
    entries[oldest++ % kCapacity] = {map, tensor};
  return llvm::Error::success();
}
