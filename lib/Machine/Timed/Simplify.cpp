//===- Simplify.cpp - What any compiler removes from a kernel -------------===//
//
// `cake_hw` spells out each address wherever it is used. LLVM and the assembler
// compute each once, outside the loops that do not change it.
//
//===----------------------------------------------------------------------===//

#include "Nodes.h"

#include <numeric>

using namespace cake;
using namespace cake::timed;

namespace {
class Simplifier {
public:
  explicit Simplifier(Body &body)
      : body(body), renamed(body.code.numRegisters),
        depths(body.code.numRegisters) {
    std::iota(renamed.begin(), renamed.end(), 0);
    openLoop();
  }

  void add(const Instruction &op);
  std::vector<Node> finish() { return std::move(loops.front().nodes); }

private:
  /// The kernel, or a loop that has not ended, with its open regions.
  struct Loop {
    std::vector<Node> nodes;
    llvm::SmallVector<uint32_t> regions;
  };
  struct Known {
    Register reg;
    uint32_t region;
  };

  void openRegion() {
    loops.back().regions.push_back(isOpen.size());
    isOpen.push_back(true);
  }
  void closeRegion() { isOpen[loops.back().regions.pop_back_val()] = false; }
  void openLoop() {
    loops.emplace_back();
    openRegion();
  }
  void addArithmetic(Node node);

  Body &body;
  std::vector<Register> renamed;
  /// How many loops can change each register.
  std::vector<unsigned> depths;
  std::vector<Loop> loops;
  std::vector<bool> isOpen;
  llvm::DenseMap<uint64_t, Known> known;
};
} // namespace

void Simplifier::addArithmetic(Node node) {
  const Instruction &op = node.op;
  uint64_t key = 0;
  for (unsigned field : {unsigned(op.opcode), unsigned(op.type),
                         unsigned(op.variant), unsigned(op.count)})
    key = key << 8 | field;
  unsigned depth = 0;
  for (Register reg : node.operands) {
    key = machine::mix(key, reg);
    depth = std::max(depth, depths[reg]);
  }
  if (node.is(Opcode::Advance) ||
      (op.getClass() == OpClass::Division && !body.constants[node.operands[1]]))
    depth = loops.size() - 1;
  if (node.results.size() == 1 && !node.is(Opcode::Advance)) {
    Known &entry = known.try_emplace(key, Known{0, UINT32_MAX}).first->second;
    if (entry.region != UINT32_MAX && isOpen[entry.region]) {
      renamed[node.results.front()] = entry.reg;
      return;
    }
    entry = {node.results.front(), loops[depth].regions.back()};
  }
  for (Register reg : node.results)
    depths[reg] = depth;
  loops[depth].nodes.push_back(std::move(node));
}

void Simplifier::add(const Instruction &op) {
  Node node{op, {op.results, op.results + op.numResults}, {}, {}};
  for (unsigned n = 0; n < op.numOperands; ++n)
    node.operands.push_back(renamed[op.operands[n]]);
  switch (op.opcode) {
  case Opcode::Expect:
  case Opcode::Assume:
  case Opcode::Converge:
    return;
  case Opcode::Bound:
    renamed[node.results.front()] = node.operands.front();
    return;
  case Opcode::Loop:
    openLoop();
    break;
  case Opcode::If:
    openRegion();
    break;
  case Opcode::Else:
    closeRegion();
    openRegion();
    break;
  case Opcode::EndIf:
  case Opcode::Repeat:
    closeRegion();
    break;
  default:
    if (node.isArithmetic() && !node.is(Opcode::Set))
      return addArithmetic(std::move(node));
  }
  for (Register reg : node.results)
    depths[reg] = loops.size() - (node.is(Opcode::While) ? 2 : 1);
  loops.back().nodes.push_back(std::move(node));
  if (op.opcode == Opcode::Repeat) {
    std::vector<Node> inner = std::move(loops.back().nodes);
    loops.pop_back();
    llvm::move(inner, std::back_inserter(loops.back().nodes));
  }
}

/// Whether `node` matters even if nothing uses its results.
static bool hasEffect(const Node &node) {
  switch (node.op.opcode) {
  case Opcode::Copy:
  case Opcode::Elect:
  case Opcode::Shuffle:
  case Opcode::Ballot:
  case Opcode::LoadGlobal:
  case Opcode::LoadShared:
  case Opcode::WgmmaTake:
    return false;
  default:
    return !node.isArithmetic();
  }
}

void timed::pruneMove(Node &node, llvm::function_ref<bool(Register)> keep) {
  size_t kept = 0, all = node.results.size();
  for (size_t n = 0; n < all; ++n) {
    if (!keep(node.results[n]))
      continue;
    node.results[kept] = node.results[n];
    node.operands[kept++] = node.operands[n];
  }
  node.results.truncate(kept);
  node.operands.erase(node.operands.begin() + kept,
                      node.operands.begin() + all);
}

static void removeDeadCode(Body &body) {
  std::vector<bool> live(body.code.numRegisters);
  auto isLive = [&](Register reg) -> bool { return live[reg]; };
  auto isNeeded = [&](const Node &node) {
    return hasEffect(node) || llvm::any_of(node.results, isLive);
  };
  for (bool changed = true; std::exchange(changed, false);)
    for (const Node &node : llvm::reverse(body.nodes)) {
      if (!isNeeded(node))
        continue;
      for (auto [n, reg] : llvm::enumerate(node.operands)) {
        if (live[reg] || (node.isMove() && n < node.results.size() &&
                          !live[node.results[n]]))
          continue;
        live[reg] = changed = true;
      }
    }
  llvm::erase_if(body.nodes, [&](const Node &node) { return !isNeeded(node); });
  for (Node &node : body.nodes)
    if (node.isMove())
      pruneMove(node, isLive);
}

void timed::simplify(Body &body) {
  Simplifier simplifier(body);
  for (const Instruction &op : body.code.instructions)
    simplifier.add(op);
  body.nodes = simplifier.finish();
  removeDeadCode(body);
}
