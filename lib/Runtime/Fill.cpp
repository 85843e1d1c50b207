//===- Fill.cpp - Filling tensors with a constant -------------------------===//

#include "Fill.h"

using namespace cake;
using namespace cake::runtime;

namespace {
struct Axis {
  uint64_t strideBytes, extent;
};

/// Writes a word of 1, 2 or 4 bytes at each point of a lattice.
struct Filler {
  const Driver &driver;
  abi::Handle stream;
  unsigned wordBytes;
  uint32_t word;

  /// `axes` are innermost first, and the first is contiguous.
  abi::Result run(abi::Address start, llvm::ArrayRef<Axis> axes) const {
    uint64_t count = axes[0].extent;
    if (axes.size() == 1)
      return wordBytes == 1   ? driver.fill8(start, word, count, stream)
             : wordBytes == 2 ? driver.fill16(start, word, count, stream)
                              : driver.fill32(start, word, count, stream);
    auto [stride, extent] = axes.back();
    if (axes.size() == 2) {
      if (wordBytes == 1)
        return driver.fillRows8(start, stride, word, count, extent, stream);
      if (wordBytes == 2)
        return driver.fillRows16(start, stride, word, count, extent, stream);
      return driver.fillRows32(start, stride, word, count, extent, stream);
    }
    abi::Result result = 0;
    for (uint64_t i = 0; i < extent && result == 0; ++i)
      result = run(start + i * stride, axes.drop_back());
    return result;
  }
};
} // namespace

/// The fewest axes that reach the first `words` words of every element.
static llvm::SmallVector<Axis> getAxes(const plan::Value &tensor,
                                       unsigned wordBytes, unsigned words) {
  llvm::SmallVector<Axis> sorted, merged = {{wordBytes, words}};
  uint64_t width = getByteWidth(tensor.dtype);
  for (auto [extent, stride] : llvm::zip(tensor.shape, tensor.strides))
    if (extent > 1)
      sorted.push_back({stride * width, static_cast<uint64_t>(extent)});
  llvm::sort(sorted,
             [](Axis a, Axis b) { return a.strideBytes < b.strideBytes; });
  for (Axis axis : sorted) {
    Axis &last = merged.back();
    if (last.strideBytes * last.extent == axis.strideBytes)
      last.extent *= axis.extent;
    else
      merged.push_back(axis);
  }
  return merged;
}

llvm::Error runtime::fill(const Driver &driver, const plan::Value &tensor,
                          uint64_t bits, abi::Handle stream) {
  if (llvm::is_contained(tensor.shape, 0))
    return llvm::Error::success();
  auto start = reinterpret_cast<abi::Address>(tensor.data);
  unsigned width = getByteWidth(tensor.dtype), wordBytes = std::min(width, 4U);
  auto run = [&](unsigned offset, unsigned words, uint32_t word) {
    Filler filler{driver, stream, wordBytes, word};
    return driver.check(
        filler.run(start + offset, getAxes(tensor, wordBytes, words)),
        "queue a fill");
  };
  uint32_t low = bits, high = bits >> 32;
  if (width <= 4 || low == high)
    return run(0, width / wordBytes, low);
  // The driver has no memset of 8-byte words.
  CAKE_TRY(run(0, 1, low));
  return run(4, 1, high);
}
