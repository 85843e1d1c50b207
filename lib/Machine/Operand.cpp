//===- Operand.cpp - Matrix operands in shared memory ---------------------===//

#include "Operand.h"
#include "BufferUse.h"
#include "Report.h"

using namespace cake;
using namespace cake::machine;

/// Every swizzle repeats within this many bytes.
constexpr uint32_t kPeriod = 1024;

static Footprint getFootprint(Run &run, uint64_t descriptor, Operand operand) {
  uint32_t base = operand.start / kPeriod * kPeriod;
  operand.start -= base;
  std::unique_ptr<OperandShape> &shape =
      run.operandShapes[{descriptor - (base >> 4),
                         operand.depth << 24 | operand.first << 16 |
                             operand.rows << 1 | (operand.transposed ? 1 : 0)}];
  if (!shape) {
    shape = std::make_unique<OperandShape>(OperandShape{UINT32_MAX, 0, {}});
    operand.forEachChunk([&](uint32_t address, unsigned, unsigned) {
      shape->begin = std::min(shape->begin, address);
      shape->end = std::max(shape->end, address + kChunkBytes);
    });
    uint32_t firstLine = shape->begin / kLineBytes;
    shape->chunks.resize((shape->end - 1) / kLineBytes + 1 - firstLine);
    operand.forEachChunk([&](uint32_t address, unsigned, unsigned) {
      shape->chunks[address / kLineBytes - firstLine] |=
          1 << address % kLineBytes / kChunkBytes;
    });
  }
  return {base + shape->begin, base + shape->end, shape->chunks.data()};
}

static bool checkOperand(Warp &warp, const Instruction &op, uint64_t descriptor,
                         const Operand &operand, const Footprint &footprint,
                         const Buffer &buffer) {
  uint32_t span = std::max(operand.span, kChunkBytes);
  uint32_t inset = operand.start % span;
  uint32_t width =
      2 * (operand.transposed ? operand.first + operand.rows : operand.depth);
  if (operand.span != 0 && (operand.start % (span * kSwizzleRows) >= span ||
                            (descriptor >> 49 & 7) != 0))
    Fault(warp, op, Rule::Misaligned,
          formatv("an operand with swizzle {0} must start in the first row of "
                  "an atom of {1} bytes, but starts at byte {2} of one",
                  span, span * kSwizzleRows,
                  operand.start % (span * kSwizzleRows)))
        .buffer(buffer, operand.start)
        .help("start the view at a multiple of 8 rows");
  else if (inset != 0 && inset + width > span)
    Fault(warp, op, Rule::SplitSwizzleAtom,
          formatv("the operand starts at byte {0} of a swizzled row of {1} "
                  "bytes, and crosses its edge with {2}",
                  inset, span, width))
        .buffer(buffer, operand.start);
  else if (footprint.begin < buffer.address ||
           footprint.end > buffer.address + buffer.bytes)
    Fault(warp, op, Rule::OutOfBounds,
          formatv("the operand covers bytes {0} to {1} of `{2}`, which has {3}",
                  int64_t(footprint.begin) - buffer.address,
                  int64_t(footprint.end) - buffer.address, buffer.name,
                  buffer.bytes))
        .resource(buffer.name);
  else
    return true;
  warp.run.stop();
  return false;
}

bool machine::accessOperand(Warp &warp, const Access &access, Cta &cta,
                            uint64_t descriptor, const Operand &operand,
                            const Buffer &buffer, bool &suspect) {
  Footprint footprint = getFootprint(warp.run, descriptor, operand);
  if (!checkOperand(warp, warp.run.code.instructions[access.instruction],
                    descriptor, operand, footprint, buffer))
    return false;
  accessShared(warp, access, cta, footprint);
  if (BufferUse *use = warp.run.result.buffers.get())
    use->read(warp.run.code.instructions[access.instruction], cta, footprint);
  suspect |= cta.shared.mayHoldPoison(footprint);
  if (buffer.reinterpreted)
    operand.forEachChunk([&](uint32_t address, unsigned, unsigned) {
      cta.shared.checkLayout(warp, buffer, address, address + kChunkBytes);
    });
  return true;
}
