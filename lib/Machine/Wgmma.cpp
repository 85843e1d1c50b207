//===- Wgmma.cpp - Warpgroup matrix products ------------------------------===//
//
// Each warp runs its own share of a product: 16 rows of A and of the
// accumulator, and all of B. Layouts follow the PTX ISA.
//
//===----------------------------------------------------------------------===//

#include "Operand.h"
#include "Report.h"
#include "Unknown.h"

#include "llvm/ADT/STLExtras.h"

#include <bitset>

using namespace cake;
using namespace cake::machine;

static Operand getA(const Warp &warp, const Product &product) {
  return {product.a, (product.op->variant & kTransposedA) != 0,
          warp.local % kWarpgroupWarps * kWarpRows, kWarpRows};
}

static Operand getB(const Product &product) {
  Operand b(product.b, (product.op->variant & kTransposedB) != 0, 0,
            2U * product.op->count);
  if ((product.op->variant & kSparse) != 0)
    b.depth *= 2;
  return b;
}

/// The row and the column that a lane holds in one accumulator register.
static std::pair<unsigned, unsigned> locateResult(unsigned reg, unsigned lane) {
  return {reg / 2 % 2 * 8 + lane / 4, reg / 4 * 8 + lane % 4 * 2 + reg % 2};
}

//===----------------------------------------------------------------------===//
// Taking effect
//===----------------------------------------------------------------------===//

/// Adds the product of what `convert` makes of each 16 bits of the operands.
template <typename Convert>
static void multiply(const Warp &warp, const Product &product,
                     Accumulator &accumulator, Convert convert) {
  const Instruction &op = *product.op;
  const uint8_t *memory = warp.cta.shared.data.get();
  auto unpack = [&](const Operand &operand, float *to, size_t rowStep,
                    size_t depthStep) {
    size_t step = operand.transposed ? rowStep : depthStep;
    operand.forEachChunk([&](uint32_t address, unsigned row, unsigned k) {
      for (size_t n = 0; n < kChunkElements; ++n)
        to[row * rowStep + k * depthStep + n * step] =
            convert(loadScalar(memory + address + 2 * n, 2));
    });
  };
  float a[kWarpRows][kProductDepth], b[kProductDepth][kWgmmaMaxColumns];
  if (op.second >= 0)
    unpack(getA(warp, product), &a[0][0], kProductDepth, 1);
  else
    for (auto [n, bits] : llvm::enumerate(product.elements))
      a[n / kProductDepth][n % kProductDepth] = convert(bits);
  unpack(getB(product), &b[0][0], 1, kWgmmaMaxColumns);

  size_t columns = size_t(2) * op.count;

  for (size_t row = 0; row < kWarpRows; ++row) {
    float *__restrict out = &accumulator.values[row * columns];
    for (size_t column = 0; column < columns; ++column) {
      float sum = 0;
#pragma GCC unroll 16
      for (size_t k = 0; k < kProductDepth; ++k)
        sum += a[row][k] * b[k][column];
      out[column] += sum;
    }
  }
}

/// The number in the low bits of `bits`.
static float convertElement(const Instruction &op, unsigned bits) {
  if ((op.variant & kE4M3) != 0)
    return fromE4M3(bits);
  if ((op.variant & kE5M2) != 0)
    return toFloat((bits & 0xFF) << 8, Type::F16);
  return toFloat(bits, op.type);
}

/// Each element of A meets one of four rows of B, and the others are not used.
static void multiplySparse(const Warp &warp, const Product &product,
                           Accumulator &accumulator) {
  const Instruction &op = *product.op;
  unsigned bytes = getBytes(op.type), depth = kWgmmaDepthBytes / bytes;
  auto read = [&](const Operand &operand, unsigned row, unsigned k) {
    uint32_t address =
        operand.locate(operand.first + row, k * bytes / 2) + k * bytes % 2;
    return convertElement(
        op, loadScalar(warp.cta.shared.data.get() + address, bytes));
  };
  Operand left = getA(warp, product), right = getB(product);
  size_t columns = right.rows;
  std::vector<float> b(columns * 2 * depth);
  for (unsigned k = 0; k < 2 * depth; ++k)
    for (unsigned column = 0; column < columns; ++column)
      b[k * columns + column] = read(right, column, k);

  for (unsigned row = 0; row < kWarpRows; ++row) {
    float sums[kWgmmaMaxColumns] = {};
    for (unsigned k = 0; k < depth; ++k) {
      float a = op.second >= 0
                    ? read(left, row, k)
                    : convertElement(op, product.elements[row * depth + k]);
      size_t place = k / 2 * 4 + (product.places[row] >> 2 * k & 3);
      for (size_t column = 0; column < columns; ++column)
        sums[column] += a * b[place * columns + column];
    }
    for (size_t column = 0; column < columns; ++column)
      accumulator.values[row * columns + column] += sums[column];
  }
}

static void multiply(const Warp &warp, const Product &product,
                     Accumulator &accumulator) {
  const Instruction &op = *product.op;
  if (!product.accumulate)
    llvm::fill(accumulator.values, 0.0F);
  if ((op.variant & kSparse) != 0)
    return multiplySparse(warp, product, accumulator);
  if (op.type == Type::BF16)
    return multiply(warp, product, accumulator,
                    [](uint16_t bits) { return toFloat(bits, Type::BF16); });
  // Operands of 8 bits are two products, of the even and of the odd bytes.
  for (unsigned shift = 0; shift < 16; shift += getBits(op.type))
    multiply(warp, product, accumulator,
             [&](uint16_t bits) { return convertElement(op, bits >> shift); });
}

/// Poison in a row of A spoils that row, and in a row of B that column.
static void spreadPoison(const Warp &warp, const Product &product,
                         Accumulator &accumulator) {
  const Instruction &op = *product.op;
  std::bitset<kWgmmaMaxColumns> rows(product.poisonedRows), columns;
  uint32_t source = product.poisonSource;
  auto scan = [&](const Operand &operand, auto &spoiled) {
    operand.forEachChunk([&](uint32_t address, unsigned row, unsigned) {
      for (unsigned n = 0; n < kChunkElements; ++n) {
        if (((warp.cta.shared.states[address + 2 * n] |
              warp.cta.shared.states[address + 2 * n + 1]) &
             SharedMemory::kPoisoned) == 0)
          continue;
        spoiled.set(row + (operand.transposed ? n : 0));
        source = warp.cta.shared
                     .read(address + 2 * n, 2, warp.run.code.getPosition(op))
                     .poisonSource;
      }
    });
  };
  if (product.suspect && op.second >= 0)
    scan(getA(warp, product), rows);
  if (product.suspect)
    scan(getB(product), columns);
  if (rows.none() && columns.none())
    return;
  accumulator.poisonSource = source;
  accumulator.poison.resize(op.count);
  for (unsigned reg = 0; reg < accumulator.registers; ++reg) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      auto [row, column] = locateResult(reg, lane);
      if (rows[row] || columns[column])
        accumulator.poison[reg] |= laneBit(lane);
    }
  }
}

/// Lets the products up to the group `completion` take effect, in order.
static void perform(Warp &warp, Time completion) {
  auto product = warp.products.begin();
  for (; product != warp.products.end() && product->completion <= completion;
       ++product) {
    Accumulator &accumulator = warp.accumulators[product->accumulator];
    if (!product->accumulate)
      accumulator.poison.clear();
    if (product->suspect || product->poisonedRows != 0)
      spreadPoison(warp, *product, accumulator);
    if (warp.run.simulate)
      multiply(warp, *product, accumulator);
  }
  warp.products.erase(warp.products.begin(), product);
}

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

/// Judges the read of one operand. Returns false after a fault.
static bool readOperand(Warp &warp, Product &product, uint64_t descriptor,
                        const Operand &operand, const Buffer &buffer) {
  Access access = makeAccess(warp, Access::Read, Access::Product, warp.active);
  access.time = product.completion;
  return accessOperand(warp, access, warp.cta, descriptor, operand, buffer,
                       product.suspect);
}

/// Register r holds two columns from 8 (r / 2) + 2 (lane % 4), of row
/// 8 (r % 2) + lane / 4.
static void readRegisters(const Warp &warp, Product &product) {
  for (unsigned n = 0; n < 4; ++n) {
    Register reg = product.op->operands[3 + n];
    for (unsigned lane : EachLane{poisonedLanes(warp[reg].poison)}) {
      product.poisonedRows |= 1U << (n % 2 * 8 + lane / 4);
      product.poisonSource = warp[reg].poisonSource;
    }
    LaneBits bits = warp.getBits(reg);
    for (unsigned lane = 0; warp.run.simulate && lane < kWarpSize; ++lane) {
      unsigned at =
          (n % 2 * 8 + lane / 4) * kProductDepth + n / 2 * 8 + lane % 4 * 2;
      product.elements[at] = bits[lane];
      product.elements[at + 1] = bits[lane] >> 16;
    }
  }
}

/// Lane 4q+t holds half of the places of row q+8(t%2) for 8-bit operands. For
/// 16-bit ones, each lane of the chosen pair holds half of those of rows q and
/// q+8. Returns false after a fault.
static bool readMetadata(Warp &warp, Product &product) {
  const Instruction &op = *product.op;
  Register reg = op.operands[op.numOperands - 1];
  bool narrow = getBytes(op.type) == 1;
  Lanes lanes = narrow                            ? kAllLanes
                : (op.variant & kSecondPair) != 0 ? 0xCCCCCCCC
                                                  : 0x33333333;
  for (unsigned lane : EachLane{poisonedLanes(warp[reg].poison) & lanes}) {
    product.poisonedRows |= (narrow ? 1U << lane % 2 * 8 : 0x101U) << lane / 4;
    product.poisonSource = warp[reg].poisonSource;
  }
  product.places.fill(0);
  if (!warp.run.simulate)
    return true;
  LaneBits bits = warp.getBits(reg);
  for (unsigned lane : EachLane{lanes & ~poisonedLanes(warp[reg].poison)}) {
    uint64_t word = static_cast<uint32_t>(bits[lane]);
    uint64_t differing = word ^ word >> 2;
    if (((differing | differing >> 1) & 0x11111111) != 0x11111111) {
      Fault(warp, op, Rule::InstructionForm,
            formatv("each four bits of a sparse product's metadata must name "
                    "two different places, but lane {0} has {1:x8}",
                    lane, word))
          .help("pad metadata with 0x44444444, not with zeros");
      warp.run.stop();
      return false;
    }
    unsigned row = lane / 4, half = lane % 2;
    if (narrow) {
      product.places[row + 8 * half] |= word << lane / 2 % 2 * 32;
    } else {
      product.places[row] |= (word & 0xFFFF) << 16 * half;
      product.places[row + 8] |= word >> 16 << 16 * half;
    }
  }
  return true;
}

/// The one value of an operand. Returns nothing after a fault.
static std::optional<int64_t> getUniform(Warp &warp, const Instruction &op,
                                         Register reg) {
  if (!requireKnown(warp, op, reg, "an operand of a wgmma"))
    return std::nullopt;
  if (!warp[reg].varying || summarise(warp, reg, warp.active).isUniform())
    return warp.getBits(reg)[0];
  Fault(warp, op, Rule::Divergence,
        "the lanes of " + nameRole(warp) +
            " must agree on the operands of a wgmma, but differ");
  warp.run.stop();
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// Instructions
//===----------------------------------------------------------------------===//

// A handle is the position of an accumulator from 1, and above that its
// version.

static int64_t makeHandle(const Warp &warp, size_t position) {
  return static_cast<int64_t>(
      uint64_t(warp.accumulators[position].version) << 32 | (position + 1));
}

static size_t getPosition(const Warp &warp, Register handle) {
  return static_cast<uint32_t>(warp.getBits(handle)[0]) - 1;
}

static bool isBusy(const Warp &warp, const Accumulator &accumulator) {
  return accumulator.completion != 0 &&
         warp.cluster.completions[accumulator.completion] == 0;
}

/// Reports a handle from before the last wgmma on its registers.
static void checkVersion(Warp &warp, const Instruction &op) {
  size_t position = getPosition(warp, op.operands[0]);
  if (warp.getBits(op.operands[0])[0] != makeHandle(warp, position))
    Fault(warp, op, Rule::AccumulatorInFlight,
          nameRole(warp) +
              " uses an accumulator that a later wgmma has overwritten")
        .note(warp.accumulators[position].writer, "that wgmma starts here")
        .help("use the result of the last wgmma on these registers");
}

static size_t findFreeAccumulator(Warp &warp, Register result) {
  for (size_t n = 0; n < warp.accumulators.size(); ++n)
    if (!isBusy(warp, warp.accumulators[n]) &&
        llvm::none_of(warp.run.code.handles, [&](Register handle) {
          return handle != result && getPosition(warp, handle) == n;
        }))
      return n;
  warp.accumulators.emplace_back();
  return warp.accumulators.size() - 1;
}

void machine::executeWgmmaHold(Warp &warp, const Instruction &op) {
  size_t position = findFreeAccumulator(warp, op.results[0]);
  Accumulator &accumulator = warp.accumulators[position];
  accumulator.registers = op.count;
  accumulator.fences = warp.productFences;
  accumulator.completion = 0;
  accumulator.poison.assign(op.numOperands == 0 ? op.count : 0, kAllLanes);
  accumulator.poisonSource = warp.here();
  if (warp.run.simulate)
    accumulator.values.assign(size_t(op.count) * kWarpSize, NAN);
  for (unsigned reg = 0; reg < op.numOperands; ++reg) {
    const Value &value = warp[op.operands[reg]];
    if (value.poison != 0) {
      accumulator.poison.resize(op.count);
      accumulator.poison[reg] = poisonedLanes(value.poison);
      accumulator.poisonSource = value.poisonSource;
    }
    if (!warp.run.simulate)
      continue;
    LaneBits bits = warp.getBits(op.operands[reg]);
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      auto [row, column] = locateResult(reg, lane);
      accumulator.values[row * 2 * op.count + column] =
          toFloat(bits[lane], Type::F32);
    }
  }
  warp[op.results[0]].setUniform(makeHandle(warp, position));
}

void machine::executeWgmmaFence(Warp &warp, const Instruction &) {
  ++warp.productFences;
}

void machine::executeWgmma(Warp &warp, const Instruction &op) {
  checkVersion(warp, op);
  size_t position = getPosition(warp, op.operands[0]);
  Accumulator &accumulator = warp.accumulators[position];
  if (accumulator.fences == warp.productFences)
    Fault(warp, op, Rule::AccumulatorInFlight,
          "no wgmma fence lies between the writes of the accumulator and this "
          "wgmma");
  std::optional<int64_t> b = getUniform(warp, op, op.operands[2]), a = 0;
  if (b && op.second >= 0)
    a = getUniform(warp, op, op.operands[3]);
  if (!a || !b || !checkBuffers(warp, op, warp.active) ||
      !requireClean(warp, op, op.operands[1], warp.active, "a wgmma's flag"))
    return;
  if (warp.openGroup == 0)
    warp.openGroup = warp.cluster.addCompletion();

  Product product;
  product.op = &op;
  product.accumulator = position;
  product.completion = warp.openGroup;
  product.accumulate =
      (warp[op.operands[1]].unknown | warp.getTrueLanes(op.operands[1])) != 0;
  product.a = *a;
  product.b = *b;
  if ((op.variant & kSparse) != 0 && !readMetadata(warp, product))
    return;
  if (op.second < 0)
    readRegisters(warp, product);
  else if (!readOperand(warp, product, *a, getA(warp, product),
                        getBuffer(warp, op, 0, 1)))
    return;
  if (!readOperand(warp, product, *b, getB(product), getBuffer(warp, op, 0)))
    return;

  ++accumulator.version;
  accumulator.writer = warp.here();
  accumulator.completion = product.completion;
  warp[op.results[0]].setUniform(makeHandle(warp, position));
  warp.products.push_back(product);
  if (!warp.run.isLate(warp.run.options.products))
    perform(warp, product.completion);
}

void machine::executeWgmmaCommit(Warp &warp, const Instruction &) {
  warp.productGroups.push_back(std::exchange(warp.openGroup, 0));
}

void machine::executeWgmmaWait(Warp &warp, const Instruction &op) {
  auto done =
      llvm::ArrayRef(warp.productGroups)
          .drop_back(std::min<size_t>(op.count, warp.productGroups.size()));
  if (!std::exchange(warp.resumed, false) && !warp.products.empty() &&
      llvm::is_contained(done, warp.products.front().completion))
    return warp.suspend(Warp::Status::Lagging);
  for (Time completion : done) {
    if (completion == 0)
      continue;
    perform(warp, completion);
    warp.cluster.completions[completion] = warp.knowledge.now();
  }
  warp.productGroups.erase(done.begin(), done.end());
}

void machine::executeWgmmaTake(Warp &warp, const Instruction &op) {
  const Accumulator &accumulator =
      warp.accumulators[getPosition(warp, op.operands[0])];
  if (isBusy(warp, accumulator))
    Fault(warp, op, Rule::AccumulatorInFlight,
          nameRole(warp) +
              " uses an accumulator while a wgmma may still write it")
        .note(accumulator.writer, "the wgmma starts here")
        .help("wait for that wgmma, and leave only younger groups pending");
  else
    checkVersion(warp, op);
  uint64_t identity = warp.run.freshIdentity();
  for (unsigned reg = 0; reg < op.numResults; ++reg) {
    Value &value = warp[op.results[reg]];
    if (warp.run.simulate) {
      value.setUniform(0);
      value.varying = true;
      int64_t *bits = warp.getStorage(op.results[reg]);
      for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        auto [row, column] = locateResult(reg, lane);
        bits[lane] = fromFloat(
            accumulator.values[row * 2 * op.numResults + column], Type::F32);
      }
    } else {
      value.setUnknown(Unknown::any(identity + uint64_t(2) * reg, 32));
    }
    if (!accumulator.poison.empty()) {
      value.poison = poisonIn(accumulator.poison[reg]);
      value.poisonSource = accumulator.poisonSource;
    }
  }
}

void machine::exitProducts(Warp &warp) {
  for (const Accumulator &accumulator : warp.accumulators)
    if (isBusy(warp, accumulator))
      Fault(warp, accumulator.writer, Rule::InFlightAtExit,
            nameRole(warp) + " can exit while this wgmma is still running")
          .help("wait for the wgmma");
}
