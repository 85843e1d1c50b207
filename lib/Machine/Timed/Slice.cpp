//===- Slice.cpp - The instructions that steer a kernel -------------------===//

#include "Nodes.h"

#include "llvm/ADT/DenseSet.h"

using namespace cake;
using namespace cake::timed;
using machine::isInteger;

namespace {
class Slicer {
public:
  explicit Slicer(Body &body)
      : body(body), isData(body.code.numRegisters),
        needs(body.code.numRegisters, kUnneeded),
        bufferNeeds(body.code.buffers.size() + 1, kUnneeded),
        holdsIntegers(bufferNeeds.size()), holdsData(bufferNeeds.size()) {}

  void findData();
  void findNeeds();
  std::shared_ptr<const Slice> build();

private:
  static constexpr auto kUnneeded = static_cast<Detail>(UINT8_MAX);

  size_t getBuffer(const Node &node) const {
    return std::min<size_t>(node.op.resource, bufferNeeds.size() - 1);
  }
  bool readsData(const Node &node) const {
    return llvm::any_of(node.operands,
                        [&](Register reg) -> bool { return isData[reg]; });
  }
  /// Whether a walk can work out the results of `node` from its operands.
  bool isComputable(const Node &node) const;
  /// The least detail at which something needs a result of `node`.
  Detail getNeed(const Node &node) const;
  void need(Detail &of, Detail detail) {
    changed |= detail < of;
    of = std::min(of, detail);
  }
  /// Returns the least detail at which `node` runs.
  Detail visit(Node &node);

  Body &body;
  /// By register: it depends on what a walk cannot know.
  std::vector<bool> isData;
  std::vector<Detail> needs, bufferNeeds;
  std::vector<bool> holdsIntegers, holdsData;
  bool changed = false;
};
} // namespace

bool Slicer::isComputable(const Node &node) const {
  const Instruction &op = node.op;
  switch (op.opcode) {
  case Opcode::Elect:
  case Opcode::Shuffle:
  case Opcode::Ballot:
  case Opcode::Ticket:
  case Opcode::ClusterQuery:
    return true;
  case Opcode::LoadGlobal:
  case Opcode::AtomicGlobal:
    return isInteger(op.type);
  case Opcode::LoadShared:
    return holdsIntegers[getBuffer(node)] && !holdsData[getBuffer(node)] &&
           !op.reachesPeers();
  default:
    return node.isArithmetic() &&
           ((isInteger(op.type) && isInteger(op.from)) || !readsData(node));
  }
}

void Slicer::findData() {
  const plan::Kernel &kernel = body.code.kernel;
  for (auto [reg, parameter] : llvm::enumerate(kernel.parameters))
    isData[reg] = parameter.kind == plan::Parameter::Kind::Scalar &&
                  isFloat(kernel.signature.arguments[parameter.index].dtype);
  for (const Node &node : body.nodes)
    if (node.is(Opcode::StoreShared) && isInteger(node.op.type))
      holdsIntegers[getBuffer(node)] = true;
  for (changed = true; std::exchange(changed, false);)
    for (const Node &node : body.nodes) {
      // The walk does not follow what atomics and peers leave in a buffer.
      bool blurs = node.is(Opcode::AtomicShared) ||
                   (node.is(Opcode::StoreShared) &&
                    (readsData(node) || node.op.reachesPeers()));
      if (blurs && !holdsData[getBuffer(node)])
        holdsData[getBuffer(node)] = changed = true;
      bool all = !node.isMove() && !node.is(Opcode::ClusterQuery) &&
                 (!isComputable(node) || readsData(node));
      for (auto [n, reg] : llvm::enumerate(node.results))
        if (!isData[reg] && (node.isMove() ? isData[node.operands[n]] : all))
          isData[reg] = changed = true;
    }
}

Detail Slicer::getNeed(const Node &node) const {
  Detail detail = kUnneeded;
  for (Register reg : node.results)
    detail = std::min(detail, needs[reg]);
  return detail;
}

Detail Slicer::visit(Node &node) {
  Detail detail = getNeed(node);
  auto needOperands = [&](size_t count, Detail at) {
    for (Register reg : llvm::ArrayRef(node.operands).take_front(count))
      need(needs[reg], at);
    return at;
  };
  if (node.is(Opcode::If) || node.is(Opcode::While)) {
    node.duty.guessed = isData[node.operands.back()];
    if (!node.duty.guessed)
      need(needs[node.operands.back()], Detail::Control);
  }
  if (node.isMove()) {
    // What a loop carries or gives must be right in every trip.
    bool carries = node.is(Opcode::Loop) || node.is(Opcode::While) ||
                   node.is(Opcode::Repeat);
    for (auto [result, operand] : llvm::zip(node.results, node.operands))
      if (needs[result] != kUnneeded)
        need(needs[operand], carries ? Detail::Control : needs[result]);
    return node.is(Opcode::Copy) ? detail : Detail::Control;
  }
  bool computable = isComputable(node);
  if (!node.results.empty())
    node.duty.guessed = !computable;
  switch (node.op.opcode) {
  case Opcode::If:
    return Detail::Control;
  case Opcode::Set:
    return detail == kUnneeded ? detail : needOperands(1, Detail::Control);
  case Opcode::LoadGlobal:
    return needOperands(2, std::min(detail, Detail::Loads));
  case Opcode::AtomicGlobal:
    return needOperands(detail != kUnneeded && computable ? 3 : 2,
                        std::min(detail, Detail::Loads));
  case Opcode::StoreShared:
    if (bufferNeeds[getBuffer(node)] != kUnneeded)
      return needOperands(node.operands.size(), Detail::Control);
    return needOperands(2, Detail::Addresses);
  case Opcode::LoadShared:
    if (detail != kUnneeded && computable)
      need(bufferNeeds[getBuffer(node)], Detail::Control);
    [[fallthrough]];
  case Opcode::StoreGlobal:
  case Opcode::AtomicShared:
  case Opcode::Ldmatrix:
  case Opcode::Stmatrix:
  case Opcode::AsyncStore:
    return needOperands(2, std::min(detail, Detail::Addresses));
  case Opcode::TmaLoad:
  case Opcode::TmaStore:
  case Opcode::MbarrierInit:
  case Opcode::MbarrierExpect:
  case Opcode::MbarrierArrive:
  case Opcode::MbarrierWait:
  case Opcode::AsyncSignal:
  case Opcode::Barrier:
    needOperands(node.operands.size(), Detail::Loads);
    return Detail::Control;
  case Opcode::Ticket:
    return needOperands(1, Detail::Control);
  default:
    if (computable)
      needOperands(node.operands.size(), detail);
    return node.duty.action >= 0 || node.is(Opcode::Exit) ||
                   node.duty.scriptBegin != node.duty.scriptEnd
               ? Detail::Control
               : detail;
  }
}

void Slicer::findNeeds() {
  for (changed = true; std::exchange(changed, false);)
    for (Node &node : llvm::reverse(body.nodes))
      visit(node);
}

/// Marks the comparisons that decide whether the loop of `test` goes on, but
/// for those in inner loops.
static void markTests(Slice &slice, const Instruction &test) {
  const std::vector<Instruction> &instructions = slice.code.instructions;
  llvm::SmallDenseSet<Register> deciding = {
      test.operands[test.numOperands - 1]};
  for (uint32_t at = test.target; at > instructions[test.target].target; --at) {
    const Instruction &op = instructions[at];
    if (op.opcode == Opcode::Repeat && at != test.target) {
      at = op.target;
      continue;
    }
    const Instruction &decided =
        op.opcode == Opcode::If ? instructions[op.target] : op;
    for (unsigned n = 0; n < decided.numResults; ++n) {
      if (!deciding.contains(decided.results[n]))
        continue;
      if (op.opcode == Opcode::CmpI)
        slice.duties[at].endsLoop = true;
      else if (op.getClass() == OpClass::Move)
        deciding.insert(op.operands[n]);
      else if (op.opcode == Opcode::If || op.type == machine::Type::I1)
        deciding.insert(op.operands, op.operands + op.numOperands);
    }
  }
}

/// Points each instruction that jumps at its partner.
static void link(Slice &slice) {
  std::vector<Instruction> &instructions = slice.code.instructions;
  llvm::SmallVector<uint32_t> open;
  for (auto [at, op] : llvm::enumerate(instructions)) {
    if (op.opcode == Opcode::Else || op.opcode == Opcode::EndIf ||
        op.opcode == Opcode::Repeat)
      instructions[open.pop_back_val()].target = at;
    if (op.opcode == Opcode::Repeat)
      op.target = open.pop_back_val();
    if (op.opcode == Opcode::If || op.opcode == Opcode::Else ||
        op.opcode == Opcode::Loop || op.opcode == Opcode::While)
      open.push_back(at);
  }
}

std::shared_ptr<const Slice> Slicer::build() {
  auto slice = std::make_shared<Slice>();
  Code &code = slice->code;
  code.kernel = body.code.kernel;
  code.kernel.sharedBytes = 0;
  code.places = body.code.places;
  code.roles = body.code.roles;
  code.numRegisters = body.code.numRegisters;
  code.arguments.resize(code.kernel.signature.arguments.size());
  // The machine looks for endless loops only among those that are not counted.
  code.loops.resize(body.code.loops.size());
  for (machine::LoopInfo &loop : code.loops)
    loop.counted = true;
  slice->mbarriers = body.code.mbarriers;
  slice->scripts = body.scripts;
  slice->steers.resize(code.arguments.size());

  std::vector<bool> used(code.numRegisters);
  auto isNeeded = [&](Register reg) { return needs[reg] != kUnneeded; };
  for (Node &node : body.nodes) {
    Detail detail = visit(node);
    if (detail == kUnneeded)
      continue;
    if (node.is(Opcode::LoadGlobal) && getNeed(node) == Detail::Control)
      slice->steers[node.op.resource] = true;
    if (node.isMove()) {
      pruneMove(node, isNeeded);
    } else if (!node.is(Opcode::If)) {
      if (getNeed(node) == kUnneeded)
        node.results.clear();
      if (node.is(Opcode::StoreShared) && detail != Detail::Control)
        node.operands.truncate(2);
      node.operands.truncate(llvm::find_if_not(node.operands, isNeeded) -
                             node.operands.begin());
    }
    Instruction &op = code.instructions.emplace_back(node.op);
    op.first = code.registers.size();
    op.numResults = node.results.size();
    op.numOperands = node.operands.size();
    op.numBuffers = 0;
    llvm::append_range(code.registers, node.results);
    llvm::append_range(code.registers, node.operands);
    for (Register reg : node.operands)
      used[reg] = true;
    slice->duties.push_back(node.duty);
    slice->details.push_back(detail);
  }
  for (Instruction &op : code.instructions) {
    op.results = code.registers.data() + op.first;
    op.operands = op.results + op.numResults;
  }
  llvm::copy_if(body.code.constants, std::back_inserter(code.constants),
                [&](const auto &constant) { return used[constant.first]; });
  link(*slice);
  for (const Instruction &op : code.instructions)
    if (op.opcode == Opcode::While)
      markTests(*slice, op);
  machine::allocateRegisters(code);
  return slice;
}

std::shared_ptr<const Slice> timed::makeSlice(Body &body) {
  Slicer slicer(body);
  slicer.findData();
  slicer.findNeeds();
  return slicer.build();
}
