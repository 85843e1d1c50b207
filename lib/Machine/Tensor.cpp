//===- Tensor.cpp - A tensor's geometry, and which bytes are written ------===//

#include "Memory.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"

using namespace cake;
using namespace cake::machine;

Tensor::Tensor(std::string name, const plan::Value &value)
    : name(std::move(name)), value(value),
      elementBytes(getByteWidth(value.dtype)) {
  int64_t last = 0, elements = 1;
  for (auto [size, stride] : llvm::zip(value.shape, value.strides)) {
    last += (size - 1) * stride;
    elements *= size;
  }
  extent = elements == 0 ? 0 : (last + 1) * elementBytes;
  dense = extent == elements * elementBytes;
  llvm::append_range(order, llvm::seq(value.shape.size()));
  llvm::sort(order, [&](size_t a, size_t b) {
    return std::tie(value.strides[b], a) < std::tie(value.strides[a], b);
  });
}

Tensor::TensorLine &Tensor::getLine(int64_t line) {
  std::unique_ptr<Page> &page = pages[line / kPageLines];
  if (!page) {
    page.reset(new Page);
    for (TensorLine &entry : *page)
      entry.defined = startsDefined ? kAllBytes : 0;
  }
  return (*page)[line % kPageLines];
}

std::pair<Bytes, Bytes> Tensor::getState(int64_t line) const {
  auto found = pages.find(line / kPageLines);
  if (found == pages.end())
    return {startsDefined ? kAllBytes : 0, 0};
  const TensorLine &entry = (*found->second)[line % kPageLines];
  return {entry.defined, entry.changed};
}

bool Tensor::isDefined(int64_t address, unsigned size) const {
  for (int64_t line = address / kLineBytes;
       mayBeUndefined && line * kLineBytes < address + size; ++line)
    if ((clipToLine(address, address + size, line) & ~getState(line).first) !=
        0)
      return false;
  return true;
}

void Tensor::setWritten(int64_t line, Bytes bytes, Bytes poison) {
  TensorLine &entry = getLine(line);
  entry.defined = (entry.defined | bytes) & ~poison;
  entry.changed |= bytes;
  entry.tentative &= ~bytes;
  mayBeUndefined |= poison != 0;
}

void Tensor::setWrittenPerhaps(int64_t line, Bytes bytes) {
  Bytes first = bytes & ~getLine(line).defined;
  setWritten(line, bytes);
  getLine(line).tentative |= first;
}

Bytes Tensor::getGaps(int64_t line) const {
  auto found = pages.find(line / kPageLines);
  if (found == pages.end())
    return startsDefined ? 0 : kAllBytes;
  const TensorLine &entry = (*found->second)[line % kPageLines];
  return ~entry.defined | entry.tentative;
}

void Tensor::defineAll() {
  pages.clear();
  startsDefined = true;
  mayBeUndefined = false;
}

void Tensor::endLaunch() {
  for (auto &[number, page] : pages) {
    for (TensorLine &entry : *page) {
      entry.changed = 0;
      entry.shadow = Line();
    }
  }
}

int64_t Tensor::split(int64_t address,
                      llvm::SmallVectorImpl<int64_t> &indices) const {
  int64_t rest = address / elementBytes;
  indices.assign(value.shape.size(), 0);
  for (size_t n : order) {
    if (value.strides[n] <= 0)
      continue;
    indices[n] = std::min(rest / value.strides[n], value.shape[n] - 1);
    rest -= indices[n] * value.strides[n];
  }
  return rest;
}

bool Tensor::isInRow(int64_t address, unsigned size) const {
  llvm::SmallVector<int64_t, 5> indices;
  return split(address, indices) == 0 &&
         split(address + size - 1, indices) == 0;
}

int64_t Tensor::getColumn(int64_t address) const {
  llvm::SmallVector<int64_t, 5> indices;
  split(address, indices);
  return indices.empty() ? 0 : indices.back();
}

void Tensor::forEachRow(llvm::function_ref<bool(int64_t)> visit) const {
  if (extent == 0)
    return;
  size_t outer = value.shape.empty() ? 0 : value.shape.size() - 1;
  llvm::SmallVector<int64_t, 5> indices(outer);
  for (int64_t offset = 0; visit(offset * elementBytes);) {
    size_t n = outer;
    for (; n > 0 && indices[n - 1] + 1 == value.shape[n - 1]; --n) {
      offset -= indices[n - 1] * value.strides[n - 1];
      indices[n - 1] = 0;
    }
    if (n == 0)
      return;
    ++indices[n - 1];
    offset += value.strides[n - 1];
  }
}

static std::string list(llvm::ArrayRef<int64_t> numbers,
                        const char *separator) {
  return llvm::join(
      llvm::map_range(numbers, [](int64_t n) { return std::to_string(n); }),
      separator);
}

std::string Tensor::describe(int64_t address) const {
  llvm::SmallVector<int64_t, 5> indices;
  split(address, indices);
  return "`" + name + "`[" + list(indices, ", ") + "]";
}

std::string Tensor::describeShape() const { return list(value.shape, "x"); }
