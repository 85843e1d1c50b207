//===- Registers.cpp - Sharing registers between values -------------------===//
//
// An unrolled kernel has thousands of values and few that live at once. A
// linear scan keeps each warp's registers small enough for the host's caches.
//
//===----------------------------------------------------------------------===//

#include "Code.h"

#include "llvm/ADT/STLExtras.h"

#include <queue>

using namespace cake;
using namespace cake::machine;

namespace {
struct Life {
  uint32_t begin = UINT32_MAX, end = 0;
};
} // namespace

static std::vector<Life> findLives(const Code &code) {
  std::vector<uint32_t> loopEnds(code.loops.size());
  for (auto [at, op] : llvm::enumerate(code.instructions))
    if (op.opcode == Opcode::Repeat)
      loopEnds[code.instructions[op.target].resource] = at;

  std::vector<Life> lives(code.numRegisters);
  llvm::SmallVector<Life> loops;
  for (auto [position, op] : llvm::enumerate(code.instructions)) {
    auto at = static_cast<uint32_t>(position);
    if (op.opcode == Opcode::Loop)
      loops.push_back({at, loopEnds[op.resource]});
    for (unsigned n = 0; n < op.numResults + op.numOperands + op.numBuffers;
         ++n) {
      Life &life = lives[op.results[n]];
      // Lanes that have left a loop keep its results while others go round.
      bool leaves = op.opcode == Opcode::While && n < op.numResults;
      life.begin = std::min(life.begin, leaves ? loops.back().begin : at);
      life.end = std::max(life.end, leaves ? loops.back().end : at);
      for (const Life &loop : loops)
        if (life.begin < loop.begin)
          life.end = std::max(life.end, loop.end);
    }
    if (op.opcode == Opcode::Repeat)
      loops.pop_back();
  }
  return lives;
}

void machine::allocateRegisters(Code &code) {
  constexpr Register kNone = UINT32_MAX;
  std::vector<Life> lives = findLives(code);
  std::vector<Register> renamed(code.numRegisters, kNone);
  Register next = 0;
  for (; next < code.kernel.parameters.size(); ++next)
    renamed[next] = next;
  for (auto &constant : code.constants)
    constant.first = renamed[constant.first] = next++;
  for (Register &handle : code.handles)
    handle = renamed[handle] = next++;

  std::vector<Register> order;
  for (Register reg = 0; reg < code.numRegisters; ++reg)
    if (renamed[reg] == kNone && lives[reg].begin != UINT32_MAX)
      order.push_back(reg);
  llvm::sort(order, [&](Register a, Register b) {
    return std::tie(lives[a].begin, a) < std::tie(lives[b].begin, b);
  });

  using Lease = std::pair<uint32_t, Register>;
  std::priority_queue<Lease, std::vector<Lease>, std::greater<>> leases;
  llvm::SmallVector<Register> unused;
  for (Register reg : order) {
    // A result never shares a register with an operand of its instruction.
    for (; !leases.empty() && leases.top().first < lives[reg].begin;
         leases.pop())
      unused.push_back(leases.top().second);
    renamed[reg] = unused.empty() ? next++ : unused.pop_back_val();
    leases.emplace(lives[reg].end, renamed[reg]);
  }

  for (Register &reg : code.registers)
    reg = renamed[reg];
  for (LoopInfo &loop : code.loops)
    for (Register &reg : loop.state)
      reg = renamed[reg];
  code.numRegisters = next;
}
