//===- Mma.cpp - Matrix products of one warp ------------------------------===//
//
// Layouts follow the PTX ISA, "Matrix fragments for mma.m16n8k8", "m16n8k16"
// and "m16n8k32". In 32-bit words, all three are the same. With g = lane / 4
// and t = lane % 4:
//
//   register r of A is word 4 (r / 2) + t of row 8 (r % 2) + g,
//   register r of B is word 4 r + t of column g,
//   register r of the sums is column 2 t + r % 2 of row 8 (r / 2) + g.
//
//===----------------------------------------------------------------------===//

#include "Unknown.h"

using namespace cake;
using namespace cake::machine;

constexpr unsigned kColumns = 8, kDepthWords = 8, kMaxDepth = 32;
/// Where the registers of each operand start among those of the instruction.
constexpr unsigned kFirstA = 4, kFirstB = 8, kOperands = 10;
/// The bits of an f32 that count in tf32.
constexpr uint32_t kTf32Mask = 0xFFFFE000;

/// `decode` makes a `Sum` of an element's bits, and `add` adds one to a
/// register.
template <typename Sum, typename Decode, typename Add>
static void multiply(Warp &warp, const Instruction &op, Decode decode,
                     Add add) {
  unsigned bits = getBits(op.from), perWord = 32 / bits;
  Sum a[kWarpRows][kMaxDepth], b[kMaxDepth][kColumns];
  for (unsigned n = kFirstA; n < kOperands; ++n) {
    LaneBits words = warp.getBits(op.operands[n]);
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      unsigned word =
          4 * (n < kFirstB ? (n - kFirstA) / 2 : n - kFirstB) + lane % 4;
      for (unsigned part = 0; part < perWord; ++part) {
        unsigned k = word * perWord + part;
        (n < kFirstB ? a[n % 2 * 8 + lane / 4][k] : b[k][lane / 4]) =
            decode(wrap(words[lane] >> part * bits, bits));
      }
    }
  }
  Sum sums[kWarpRows][kColumns] = {};
  for (unsigned row = 0; row < kWarpRows; ++row)
    for (unsigned k = 0; k < kDepthWords * perWord; ++k)
      for (unsigned column = 0; column < kColumns; ++column)
        sums[row][column] += a[row][k] * b[k][column];
  for (unsigned reg = 0; reg < op.numResults; ++reg) {
    LaneBits before = warp.getBits(op.operands[reg]);
    int64_t *after = warp.getStorage(op.results[reg]);
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      after[lane] = add(before[lane],
                        sums[reg / 2 * 8 + lane / 4][lane % 4 * 2 + reg % 2]);
    warp[op.results[reg]].setUniform(0);
    warp[op.results[reg]].varying = true;
  }
}

/// Poison in a row of A spoils that row, and in a column of B that column.
static void spreadPoison(Warp &warp, const Instruction &op) {
  constexpr Lanes kOneRow = 0xF, kOneColumn = 0x11111111;
  std::array<Lanes, kFirstA> spoiled = {};
  uint32_t source = 0;
  for (unsigned n = 0; n < kOperands; ++n) {
    const Value &value = warp[op.operands[n]];
    for (unsigned lane : EachLane{poisonedLanes(value.poison)}) {
      source = value.poisonSource;
      unsigned group = lane / 4;
      for (unsigned reg = 0; reg < kFirstA; ++reg) {
        if (n == reg)
          spoiled[reg] |= laneBit(lane);
        else if (n >= kFirstA && n < kFirstB && reg / 2 == n % 2)
          spoiled[reg] |= kOneRow << 4 * group;
        else if (n >= kFirstB && reg % 2 == group % 2)
          spoiled[reg] |= kOneColumn << group / 2;
      }
    }
  }
  for (unsigned reg = 0; reg < kFirstA; ++reg) {
    warp[op.results[reg]].poison = poisonIn(spoiled[reg]);
    warp[op.results[reg]].poisonSource = source;
  }
}

void machine::executeMma(Warp &warp, const Instruction &op) {
  if (!warp.run.simulate) {
    for (unsigned reg = 0; reg < op.numResults; ++reg)
      warp[op.results[reg]].setUnknown(
          Unknown::any(warp.run.freshIdentity(), 32));
  } else if (isInteger(op.from)) {
    multiply<int32_t>(
        warp, op, [](int64_t bits) { return static_cast<int32_t>(bits); },
        [](int64_t before, int32_t sum) { return wrap(before + sum, 32); });
  } else {
    multiply<float>(
        warp, op,
        [&](int64_t bits) {
          return toFloat(op.from == Type::F32 ? bits & kTf32Mask : bits,
                         op.from);
        },
        [](int64_t before, float sum) {
          return fromFloat(toFloat(before, Type::F32) + sum, Type::F32);
        });
  }
  spreadPoison(warp, op);
}

void machine::executeMovmatrix(Warp &warp, const Instruction &op) {
  constexpr unsigned kHalf = 16;
  Register from = op.operands[0], to = op.results[0];
  const Value &source = warp[from];
  Value &result = warp[to];
  LaneBits words = warp.getBits(from);
  Poison poison = 0;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    int64_t word = 0;
    unsigned row = lane / 4;
    for (unsigned half = 0; half < 2; ++half) {
      unsigned other = (lane % 4 * 2 + half) * 4 + row / 2;
      word |= (words[other] >> row % 2 * kHalf & 0xFFFF) << half * kHalf;
      poison |= (source.poison >> (row % 2 * kWarpSize + other) & 1)
                << (half * kWarpSize + lane);
    }
    warp.getStorage(to)[lane] = wrap(word, 32);
  }
  result.setUniform(0);
  result.varying = true;
  if (source.unknown != 0) {
    Unknown data = summarise(warp, from, warp.active);
    result.setUnknown(
        Unknown::any(mix(data.identity, kHalf), 32, 0,
                     (data.traits & Unknown::Opaque) | Unknown::Shuffled));
  }
  result.poison = poison;
  result.poisonSource = source.poisonSource;
}
