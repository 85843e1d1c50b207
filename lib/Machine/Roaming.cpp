//===- Roaming.cpp - Reads whose place in a stage depends on the launch ---===//
//
// A forward pass over the code finds what each value is made from. A read roams
// if sizes or data choose its bytes, and not merely its stage.
//
//===----------------------------------------------------------------------===//

#include "Code.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/STLExtras.h"

#include <numeric>

using namespace cake;
using namespace cake::machine;
using llvm::ArrayRef;

namespace {
/// What a value is made from, as a set.
enum Origin : uint8_t {
  /// Sizes, data or the CTA's place in the grid.
  kLaunch = 1,
  /// The thread, or the trip of a loop of fixed length.
  kPosition = 2,
  /// What a loop of varying length carries; and arithmetic on that.
  kCarried = 4,
  kAdvanced = 8,
};

/// A branch or a loop, with the origins of its condition.
struct Region {
  uint32_t begin;
  uint8_t origins;
};
} // namespace

ArrayRef<Register> machine::getReadOperands(const Instruction &op) {
  ArrayRef<Register> all(op.operands, op.numOperands);
  switch (op.opcode) {
  case Opcode::LoadShared:
  case Opcode::Ldmatrix:
  case Opcode::AtomicShared:
    return all.take_front(2);
  case Opcode::TmaStore:
    return all.take_front(1);
  case Opcode::Wgmma:
    return all.slice(2, op.second < 0 ? 1 : 2);
  case Opcode::Tcgen05Mma:
    return all.slice(2, op.second < 0 ? 2 : 3);
  case Opcode::Tcgen05Copy:
    return all.slice(1, 1);
  default:
    return {};
  }
}

static uint8_t getOrigins(const Instruction &op, uint8_t operands) {
  switch (op.opcode) {
  // A variable is a cursor, which chooses only the stage.
  case Opcode::Set:
    return 0;
  case Opcode::ThreadId:
  case Opcode::ClusterRank:
  case Opcode::Elect:
    return kPosition;
  case Opcode::CtaId:
  case Opcode::GridSize:
    return kLaunch;
  case Opcode::Shuffle:
  case Opcode::Ballot:
    break;
  default:
    if (op.getClass() >= OpClass::Check)
      return kLaunch;
  }
  return operands | ((operands & kCarried) != 0 ? kAdvanced : 0);
}

/// One sweep. Returns whether any register has gained an origin.
static bool spreadOrigins(Code &code, std::vector<uint8_t> &origins) {
  bool changed = false;
  auto add = [&](Register reg, uint8_t more) {
    changed |= (more & ~origins[reg]) != 0;
    origins[reg] |= more;
  };
  auto join = [&](ArrayRef<Register> registers) {
    uint8_t all = 0;
    for (Register reg : registers)
      all |= origins[reg];
    return all;
  };
  llvm::SmallVector<Region> regions;
  for (auto [at, op] : llvm::enumerate(code.instructions)) {
    ArrayRef<Register> operands(op.operands, op.numOperands);
    if (op.opcode == Opcode::If || op.opcode == Opcode::Loop)
      regions.push_back({static_cast<uint32_t>(at), 0});
    if (op.opcode == Opcode::If || op.opcode == Opcode::While)
      regions.back().origins = origins[operands.back()];

    uint8_t made = getOrigins(op, join(operands));
    for (unsigned n = 0; n < op.numResults; ++n) {
      uint8_t more =
          op.getClass() == OpClass::Move ? origins[operands[n]] : made;
      if (op.opcode == Opcode::Else || op.opcode == Opcode::EndIf)
        more |= regions.back().origins;
      else if (op.opcode == Opcode::Repeat)
        more |= (more & kAdvanced) != 0 ? kLaunch : 0;
      add(op.results[n], more);
    }
    if (op.opcode == Opcode::Repeat) {
      const Instruction &loop = code.instructions[regions.back().begin];
      for (unsigned n = 0; n < loop.numResults; ++n)
        if ((regions.back().origins & kLaunch) != 0)
          add(loop.results[n], kCarried);
    }
    if (op.opcode == Opcode::EndIf || op.opcode == Opcode::Repeat)
      regions.pop_back();

    // The cases take both sides of a condition, but not at each position.
    if (!getReadOperands(op).empty())
      op.roams = llvm::any_of(regions, [](const Region &region) {
        return (~region.origins & (kLaunch | kPosition)) == 0;
      });
  }
  return changed;
}

/// Makes what the loops of fixed length count a position.
static void markFixedLoops(const Code &code, std::vector<uint8_t> &origins) {
  for (const Instruction &test : code.instructions) {
    if (test.opcode != Opcode::While ||
        (origins[test.operands[test.numOperands - 1]] & kLaunch) != 0)
      continue;
    const Instruction &repeat = code.instructions[test.target];
    for (Register reg : ArrayRef(repeat.results, repeat.numResults))
      origins[reg] |= kPosition;
  }
}

/// For each register, the bytes in which the launch moves it: 0 if it does not,
/// and 1 if in any. The steps of a product with a constant last through what
/// makes an address of it: sums, swizzles and descriptors.
static std::vector<int64_t> findSteps(const Code &code,
                                      ArrayRef<uint8_t> origins) {
  std::vector<int64_t> steps;
  for (uint8_t all : origins)
    steps.push_back((all & kLaunch) != 0 ? 1 : 0);
  llvm::DenseMap<Register, int64_t> constants(code.constants.begin(),
                                              code.constants.end());
  for (const Instruction &op : code.instructions) {
    if (op.numResults != 1 || steps[op.results[0]] == 0)
      continue;
    int64_t step = 0;
    for (Register reg : ArrayRef(op.operands, op.numOperands)) {
      if (op.opcode == Opcode::MulI)
        step = std::max(step, constants.lookup(reg));
      else if (llvm::is_contained({Opcode::AddI, Opcode::AndI, Opcode::OrI,
                                   Opcode::XOrI, Opcode::ShRUI, Opcode::ExtUI},
                                  op.opcode))
        step = std::gcd(step, steps[reg]);
    }
    steps[op.results[0]] = std::max<int64_t>(step, 1);
  }
  return steps;
}

/// Whether `step` is whole stages of a buffer that `op` reads.
static bool isWholeStages(const Code &code, const Instruction &op,
                          int64_t step) {
  auto fits = [&](int32_t index) {
    if (index == kAnyBuffer || code.buffers[index].stageBytes == 0)
      return false;
    return step % code.buffers[index].stageBytes == 0;
  };
  return step == 0 || fits(op.resource) ||
         (op.numBuffers > 1 && fits(op.second));
}

void machine::findRoamingReads(Code &code) {
  std::vector<uint8_t> origins(code.numRegisters);
  std::fill_n(origins.begin(), code.kernel.parameters.size(), kLaunch);
  while (spreadOrigins(code, origins)) {
  }
  markFixedLoops(code, origins);
  while (spreadOrigins(code, origins)) {
  }
  std::vector<int64_t> steps = findSteps(code, origins);
  for (Instruction &op : code.instructions)
    for (Register reg : getReadOperands(op))
      op.roams |= !isWholeStages(code, op, steps[reg]);
}
