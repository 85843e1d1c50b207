//===- Tcgen05.cpp - Products and copies into tensor memory ---------------===//
//
// Fields and layouts follow "TensorCore 5th Generation Family Instructions" in
// the PTX ISA: "Matrix Descriptors", "Data Path Layout Organization" and "Block
// Scaling".
//
//===----------------------------------------------------------------------===//

#include "Operand.h"
#include "Report.h"

#include "llvm/ADT/STLExtras.h"

#include <bitset>

using namespace cake;
using namespace cake::machine;

/// Operand A in tensor memory has two 16-bit units in each column.
constexpr unsigned kOperandColumns = kProductDepth / 2;
constexpr unsigned kMaxColumns = 256;

static constexpr unsigned getField(uint64_t bits, unsigned first,
                                   unsigned width) {
  return toUnsigned(static_cast<int64_t>(bits >> first), width);
}

namespace {

/// One factor of a product.
struct Factor {
  /// 0 or 1: f16 or bf16, or else e4m3 or e5m2.
  unsigned type;
  bool negated, transposed;
  /// The byte of a column that holds its scales.
  unsigned scaleByte;

  /// Rows of `kProductDepth` units. Simulate use only.
  std::vector<uint16_t> units = {};
  std::bitset<kMaxColumns> poisoned = {};
  std::optional<TmemRange> scales = {};
};

/// One `tcgen05.mma`.
class Multiplication {
public:
  Multiplication(Warp &warp, const Instruction &op);
  void run();

private:
  int64_t getOperand(unsigned n) const {
    return warp.getBits(op.operands[n])[firstLane(warp.active)];
  }
  const char *findFormFault() const;
  bool readShared(Cta &cta, unsigned which, unsigned first, unsigned count);
  void readTmem(Cta &cta, TmemRange range);
  /// The scale of `row`, as `quarter` sees it; nothing for poison.
  std::optional<float> getScale(TensorMemory &memory, const Factor &factor,
                                unsigned quarter, unsigned row);
  std::vector<float> widen(const Factor &factor, unsigned count) const;
  void multiply(TensorMemory &memory, unsigned first);

  Warp &warp;
  const Instruction &op;
  const uint32_t descriptor;
  const bool pair, eightBits, scaled, accumulate;
  const unsigned rows, columns;
  Factor a, b;
  uint32_t poisonSource;
};

} // namespace

/// The CTAs that `op` acts on. Returns none after a fault.
static llvm::SmallVector<Cta *, 2> issue(Warp &warp, const Instruction &op,
                                         unsigned firstKnown = 0) {
  if (!llvm::has_single_bit(warp.active)) {
    Fault(warp, op, Rule::Divergence,
          formatv("one thread must issue this op, but {0} lanes of {1} do",
                  llvm::popcount(warp.active), nameWarp(warp)))
        .help("elect one lane");
    warp.run.stop();
    return {};
  }
  for (unsigned n = firstKnown; n < op.numOperands; ++n)
    if (!requireKnown(warp, op, op.operands[n], "an operand of a tcgen05 op"))
      return {};
  if (!checkAllocated(warp, op, warp.cta) || !checkGroup(warp, op) ||
      !checkBuffers(warp, op, warp.active))
    return {};
  if ((std::exchange(warp.tmem->issuer, warp.active) & ~warp.active) != 0) {
    Fault(warp, op, Rule::Undecided,
          "several lanes of " + nameWarp(warp) + " issue tcgen05 ops in turn")
        .help("let the same lane issue and commit all of them");
    warp.run.stop();
    return {};
  }
  if ((op.variant & kPair) == 0)
    return {&warp.cta};
  std::deque<Cta> &ctas = warp.cluster.ctas;
  if (op.opcode != Opcode::Tcgen05Commit &&
      !checkAllocated(warp, op, ctas[warp.cta.rank ^ 1]))
    return {};
  return {&ctas[warp.cta.rank & ~1U], &ctas[warp.cta.rank | 1]};
}

static Access makeIssue(Warp &warp, Access::Kind kind) {
  return makeAccess(warp, kind, Access::TensorCore, warp.active);
}

/// Bits 46 to 48 are 1, bits 52 to 60 are 0, and the swizzle in bits 61 to 63
/// is even, as it is with atoms of 16 bytes.
static bool checkDescriptor(Warp &warp, const Instruction &op,
                            uint64_t descriptor) {
  if (getField(descriptor, 46, 3) == 1 && getField(descriptor, 52, 10) == 0)
    return true;
  Fault(warp, op, Rule::InstructionForm,
        formatv("{0:x16} is no shared-memory descriptor that a tcgen05 op "
                "takes here",
                descriptor));
  warp.run.stop();
  return false;
}

//===----------------------------------------------------------------------===//
// Products
//===----------------------------------------------------------------------===//

Multiplication::Multiplication(Warp &warp, const Instruction &op)
    : warp(warp), op(op), descriptor(getOperand(2)),
      pair((op.variant & kPair) != 0),
      eightBits((op.variant & kEightBits) != 0), scaled(op.numOperands > 5),
      accumulate(
          ((warp[op.operands[0]].unknown | warp.getTrueLanes(op.operands[0])) &
           warp.active) != 0),
      rows(getField(descriptor, 24, 5) << 4),
      columns(getField(descriptor, 17, 6) << 3),
      a{getField(descriptor, 7, 3), getField(descriptor, 13, 1) != 0,
        getField(descriptor, 15, 1) != 0, getField(descriptor, 29, 2)},
      b{getField(descriptor, 10, 3), getField(descriptor, 14, 1) != 0,
        getField(descriptor, 16, 1) != 0, getField(descriptor, 4, 2)},
      poisonSource(warp.here()) {}

const char *Multiplication::findFormFault() const {
  // Sparsity, saturation, shifts and the reserved bits.
  if ((descriptor & (scaled ? 0x8000004F : 0xE080004F)) != 0)
    return "a dense product, with the reserved bits clear";
  if (scaled ? getField(descriptor, 23, 1) != 1
             : getField(descriptor, 4, 2) != 1)
    return scaled ? "scales of type ue8m0" : "a result of type f32";
  if (a.type > 1 || b.type > 1 || (!eightBits && a.type != b.type))
    return eightBits ? "operands of type e4m3 or e5m2"
                     : "operands that are both f16 or both bf16";
  if (rows != (pair ? 2 : 1) * kTmemLanes)
    return pair ? "M to be 256 for a pair" : "M to be 128";
  if (columns == 0 || columns > kMaxColumns || columns % (pair ? 16 : 8) != 0)
    return pair ? "N to be a multiple of 16 up to 256"
                : "N to be a multiple of 8 up to 256";
  if ((a.transposed && (eightBits || op.second < 0)) ||
      (b.transposed && eightBits))
    return "8-bit operands, and A in tensor memory, to be K-major";
  return nullptr;
}

/// Reads `count` rows of B, or of A if `which` is 1, as the rows from `first`.
bool Multiplication::readShared(Cta &cta, unsigned which, unsigned first,
                                unsigned count) {
  Factor &factor = which == 0 ? b : a;
  uint64_t bits = getOperand(3 + which);
  Operand operand(bits, factor.transposed, 0, count);
  bool suspect = false;
  if (!checkDescriptor(warp, op, bits) ||
      !accessOperand(warp, makeIssue(warp, Access::Read), cta, bits, operand,
                     getBuffer(warp, op, firstLane(warp.active), which),
                     suspect))
    return false;
  if (!suspect && !warp.run.simulate)
    return true;
  operand.forEachChunk([&](uint32_t address, unsigned row, unsigned k) {
    for (unsigned n = 0; n < kChunkElements; ++n) {
      unsigned at = first + row + (operand.transposed ? n : 0);
      Element element = cta.shared.read(address + 2 * n, 2, warp.here());
      if (element.poison != 0) {
        factor.poisoned.set(at);
        poisonSource = element.poisonSource;
      }
      if (warp.run.simulate)
        factor.units[at * kProductDepth + k + (operand.transposed ? 0 : n)] =
            element.bits;
    }
  });
  return true;
}

void Multiplication::readTmem(Cta &cta, TmemRange range) {
  accessTmem(warp, makeIssue(warp, Access::Read), cta, range);
  for (unsigned quarter = 0; quarter < kQuarters; ++quarter) {
    for (unsigned column = range.begin; column < range.end; ++column) {
      const TensorMemory::Cell &cell = cta.tmem->getCell(quarter, column);
      for (unsigned lane : EachLane{poisonedLanes(cell.poison)}) {
        a.poisoned.set(quarter * kWarpSize + lane);
        poisonSource = cell.source.value_or(warp.here());
      }
    }
  }
  for (unsigned row = 0; warp.run.simulate && row < kTmemLanes; ++row)
    for (unsigned k = 0; k < kProductDepth; ++k)
      a.units[row * kProductDepth + k] =
          cta.tmem->getLane(row)[range.begin + k / 2] >> k % 2 * 16;
}

std::optional<float> Multiplication::getScale(TensorMemory &memory,
                                              const Factor &factor,
                                              unsigned quarter, unsigned row) {
  if (factor.poisoned[row])
    return std::nullopt;
  if (!factor.scales)
    return 1.0F;
  unsigned lane = row % kWarpSize;
  unsigned column = factor.scales->begin + row / kWarpSize;
  const TensorMemory::Cell &cell = memory.getCell(quarter, column);
  if (hasLane(cell.poison >> factor.scaleByte / 2 * kWarpSize, lane)) {
    poisonSource = cell.source.value_or(warp.here());
    return std::nullopt;
  }
  if (!warp.run.simulate)
    return 1.0F;
  auto exponent = static_cast<int>(
      getField(memory.getLane(quarter * kWarpSize + lane)[column],
               8 * factor.scaleByte, 8));
  return exponent == UINT8_MAX ? NAN : std::ldexp(1.0F, exponent - 127);
}

/// The elements of `count` rows, one depth after the other.
std::vector<float> Multiplication::widen(const Factor &factor,
                                         unsigned count) const {
  unsigned parts = eightBits ? 2 : 1;
  std::vector<float> values(size_t(count) * kProductDepth * parts);
  for (auto [n, value] : llvm::enumerate(values)) {
    size_t k = n / count;
    unsigned bits =
        factor.units[n % count * kProductDepth + k / parts] >> k % parts * 8;
    if (!eightBits)
      value = toFloat(bits, factor.type == 0 ? Type::F16 : Type::BF16);
    else
      value = factor.type == 0 ? fromE4M3(bits) : toFloat(bits << 8, Type::F16);
    value = factor.negated ? -value : value;
  }
  return values;
}

/// Whether neither the rows of `factor` nor its scales hold poison.
static bool isClean(TensorMemory &memory, const Factor &factor,
                    unsigned quarter) {
  if (factor.scales)
    for (unsigned n = factor.scales->begin; n < factor.scales->end; ++n)
      if (memory.getCell(quarter, n).poison != 0)
        return false;
  return factor.poisoned.none();
}

/// Poison in a row of A spoils that lane, and in a row of B that column.
void Multiplication::multiply(TensorMemory &memory, unsigned first) {
  std::vector<float> left, right;
  if (warp.run.simulate) {
    left = widen(a, kTmemLanes);
    right = widen(b, columns);
  }
  for (unsigned quarter = 0; quarter < kQuarters; ++quarter) {
    if (!warp.run.simulate && isClean(memory, a, quarter) &&
        isClean(memory, b, quarter)) {
      for (unsigned n = 0; n < columns; ++n) {
        TensorMemory::Cell &cell = memory.getCell(quarter, first + n);
        cell = {accumulate ? poisonIn(poisonedLanes(cell.poison)) : 0,
                cell.source.value_or(warp.here()), warp.run.freshIdentity()};
      }
      continue;
    }
    float rowScales[kWarpSize], columnScales[kMaxColumns];
    Lanes spoiled = 0;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      std::optional<float> scale =
          getScale(memory, a, quarter, quarter * kWarpSize + lane);
      rowScales[lane] = scale.value_or(NAN);
      spoiled |= scale ? 0 : laneBit(lane);
    }
    for (unsigned n = 0; n < columns; ++n) {
      std::optional<float> scale = getScale(memory, b, quarter, n);
      columnScales[n] = scale.value_or(NAN);
      TensorMemory::Cell &cell = memory.getCell(quarter, first + n);
      Lanes old = accumulate ? poisonedLanes(cell.poison) : 0;
      cell = {poisonIn(scale ? old | spoiled : kAllLanes),
              old != 0 ? cell.source.value_or(warp.here()) : poisonSource,
              warp.run.freshIdentity()};
    }
    for (unsigned lane = 0; warp.run.simulate && lane < kWarpSize; ++lane) {
      unsigned row = quarter * kWarpSize + lane;
      float sums[kMaxColumns] = {};
      for (size_t k = 0; k < left.size() / kTmemLanes; ++k)
        for (size_t n = 0; n < columns; ++n)
          sums[n] += left[k * kTmemLanes + row] * right[k * columns + n];
      uint32_t *out = memory.getLane(row) + first;
      for (size_t n = 0; n < columns; ++n) {
        auto term = static_cast<float>(double(sums[n]) * rowScales[lane] *
                                       columnScales[n]);
        out[n] = llvm::bit_cast<uint32_t>(
            accumulate ? llvm::bit_cast<float>(out[n]) + term : term);
      }
    }
  }
}

void Multiplication::run() {
  llvm::SmallVector<Cta *, 2> ctas = issue(warp, op, /*firstKnown=*/1);
  if (ctas.empty() ||
      !requireClean(warp, op, op.operands[0], warp.active, "a product's flag"))
    return;
  if (const char *need = findFormFault()) {
    Fault(warp, op, Rule::InstructionForm,
          formatv("a tcgen05 product needs {0}, but its descriptor is {1:x8}",
                  need, descriptor));
    return warp.run.stop();
  }
  auto locate = [&](std::optional<TmemRange> &range, unsigned n,
                    unsigned count) {
    range = locateTmem(warp, op, getOperand(n), kAllQuarters, count);
    return range.has_value();
  };
  std::optional<TmemRange> result, held;
  if (!locate(result, 1, columns) ||
      (op.second < 0 && !locate(held, 4, kOperandColumns)) ||
      (scaled && !(locate(a.scales, 5, kQuarters) &&
                   locate(b.scales, 6, llvm::divideCeil(columns, kWarpSize)))))
    return;
  for (const std::optional<TmemRange> &range : {held, a.scales, b.scales})
    if (range && range->begin < result->end && result->begin < range->end)
      Fault(warp, op, Rule::TmemRace,
            "this product overwrites its own operand in tensor memory")
          .help("give the result columns of its own");

  if (warp.run.simulate) {
    a.units.resize(size_t(kTmemLanes) * kProductDepth);
    b.units.resize(size_t(columns) * kProductDepth);
  }
  unsigned share = columns / ctas.size();
  for (auto [n, cta] : llvm::enumerate(ctas))
    if (!readShared(*cta, 0, n * share, share))
      return;
  for (Cta *cta : ctas) {
    a.poisoned.reset();
    if (held)
      readTmem(*cta, *held);
    else if (!readShared(*cta, 1, 0, kTmemLanes))
      return;
    for (const std::optional<TmemRange> &range : {a.scales, b.scales})
      if (range)
        accessTmem(warp, makeIssue(warp, Access::Read), *cta, *range);
    accessTmem(warp, makeIssue(warp, Access::Write), *cta, *result);
    multiply(*cta->tmem, result->begin);
  }
}

void machine::executeTcgen05Mma(Warp &warp, const Instruction &op) {
  Multiplication(warp, op).run();
}

//===----------------------------------------------------------------------===//
// Copies and commits
//===----------------------------------------------------------------------===//

static void copyRows(Warp &warp, Cta &cta, const Operand &source,
                     TmemRange range) {
  for (unsigned column = range.begin; column < range.end; ++column) {
    TensorMemory::Cell cell = {0, 0};
    for (unsigned row = 0; row < kWarpSize; ++row) {
      Element element = cta.shared.read(
          source.locate(row, 2 * (column - range.begin)), 4, warp.here());
      if (element.poison != 0)
        cell.source = element.poisonSource;
      cell.poison |=
          (Poison(element.poison & 1) | Poison(element.poison >> 1) << 32)
          << row;
      for (unsigned lane = row; warp.run.simulate && lane < kTmemLanes;
           lane += kWarpSize)
        cta.tmem->getLane(lane)[column] = element.bits;
    }
    for (unsigned quarter = 0; quarter < kQuarters; ++quarter)
      cta.tmem->getCell(quarter, column) = cell;
  }
}

void machine::executeTcgen05Copy(Warp &warp, const Instruction &op) {
  unsigned lane = firstLane(warp.active);
  for (Cta *cta : issue(warp, op)) {
    uint64_t bits = warp.getBits(op.operands[1])[lane];
    Operand source(bits, /*transposed=*/false, 0, kWarpSize);
    source.depth = kChunkElements;
    std::optional<TmemRange> range =
        locateTmem(warp, op, warp.getBits(op.operands[0])[lane], kAllQuarters,
                   kChunkBytes / sizeof(uint32_t));
    bool suspect = false;
    if (!range || !checkDescriptor(warp, op, bits) ||
        !accessOperand(warp, makeIssue(warp, Access::Read), *cta, bits, source,
                       getBuffer(warp, op, lane), suspect))
      return;
    accessTmem(warp, makeIssue(warp, Access::Write), *cta, *range);
    copyRows(warp, *cta, source, *range);
  }
}

void machine::executeTcgen05Commit(Warp &warp, const Instruction &op) {
  if (issue(warp, op).empty())
    return;
  unsigned lane = firstLane(warp.active);
  Lanes ranks = op.numOperands > 1 ? warp.getBits(op.operands[1])[lane]
                                   : laneBit(warp.cta.rank);
  for (unsigned rank : EachLane{ranks})
    if (std::optional<unsigned> position = findMbarrier(
            warp, op, warp.active, rank, warp.getBits(op.operands[0])[lane]))
      arrive(warp, op, warp.active, *position);
  warp.run.offerTurn(warp);
}
