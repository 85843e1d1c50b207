//===- Operand.h - Matrix operands in shared memory -----------------------===//
//
// The descriptors of `wgmma` and of `tcgen05` agree in the fields read here.
// Depth counts units of 16 bits.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_LIB_MACHINE_OPERAND_H
#define CAKE_LIB_MACHINE_OPERAND_H

#include "State.h"

namespace cake::machine {

constexpr unsigned kChunkElements = kChunkBytes / 2;

/// Some rows of an operand in shared memory. A row is one M or N.
struct Operand {
  Operand(uint64_t descriptor, bool transposed, unsigned first, unsigned rows)
      : start((descriptor & 0x3FFF) << 4),
        leading((descriptor >> 16 & 0x3FFF) << 4),
        stride((descriptor >> 32 & 0x3FFF) << 4),
        span(descriptor >> 62 == 0 ? 0 : 256 >> (descriptor >> 62)),
        transposed(transposed), first(first), rows(rows) {}

  /// Where element (`row`, `k`) lies.
  uint32_t locate(unsigned row, unsigned k) const {
    uint32_t offset;
    if (!transposed && span == 0)
      offset = row % 8 * 16 + row / 8 * stride + k % 8 * 2 + k / 8 * leading;
    else if (!transposed)
      offset = row % 8 * span + row / 8 * stride + k * 2;
    else if (span == 0)
      offset = row % 8 * 2 + row / 8 * stride + k % 8 * 16 + k / 8 * leading;
    else
      offset = row * 2 % span + row * 2 / span * leading + k % 8 * span +
               k / 8 * stride;
    return swizzleAddress(start + offset, span);
  }

  /// Calls `visit(address, row, k)` for each chunk. Its eight elements run
  /// along the rows if the operand is transposed, and else along K. `row`
  /// counts from `first`.
  template <typename Visit> void forEachChunk(Visit visit) const {
    for (unsigned row = 0; row < rows; row += transposed ? kChunkElements : 1)
      for (unsigned k = 0; k < depth; k += transposed ? 1 : kChunkElements)
        visit(locate(first + row, k), row, k);
  }

  uint32_t start, leading, stride, span;
  bool transposed;
  unsigned first, rows, depth = kProductDepth;
};

inline float fromE4M3(unsigned byte) {
  // As the top of an f16, with the exponent's bias off by 8.
  return (byte & 0x7F) == 0x7F
             ? NAN
             : 256 *
                   toFloat((byte & 0x80) << 8 | (byte & 0x7F) << 7, Type::F16);
}

/// Judges `access`, a read of `operand` in `cta`, and sets `suspect` if it may
/// meet poison. Returns false after a fault.
bool accessOperand(Warp &warp, const Access &access, Cta &cta,
                   uint64_t descriptor, const Operand &operand,
                   const Buffer &buffer, bool &suspect);

} // namespace cake::machine

#endif // CAKE_LIB_MACHINE_OPERAND_H
