//===- Influence.cpp - Which values steer a kernel ------------------------===//
//
// A backward slice from the operands that decide synchronisation and addresses.
// It follows registers, branches, and memory as whole buffers and tensors. It
// stops at matrix products, whose results are simply new data.
//
//===----------------------------------------------------------------------===//

#include "Code.h"

#include "llvm/ADT/STLExtras.h"

using namespace cake;
using namespace cake::machine;

namespace {

/// Marks on registers, buffers and arguments, which spread to their sources.
class Slice {
public:
  /// An `effects` slice starts from what instructions do; any other only from
  /// what `mark` is given.
  Slice(const Code &code, bool effects)
      : registers(code.numRegisters), buffers(code.buffers.size()),
        arguments(code.arguments.size()), steers(code.instructions.size()),
        code(code), effects(effects) {}

  void mark(Register reg, uint8_t marks) { add(registers[reg], marks); }
  /// Marks the conditions under which an instruction runs.
  void markPlace(uint32_t instruction) { steers[instruction] |= 1; }
  /// Spreads marks through the instructions `begin` to `last`.
  void spread(uint32_t begin, uint32_t last);

  std::vector<uint8_t> registers, buffers, arguments, steers;
  /// A float from a tensor can be anything, wherever it was read.
  bool stopsAtFloats = false;

private:
  void add(uint8_t &to, uint8_t marks) {
    changed |= (marks & ~to) != 0;
    to |= marks;
  }
  void markOperands(const Instruction &op, unsigned begin, unsigned end,
                    uint8_t marks) {
    for (unsigned n = begin; n < std::min(end, op.numOperands); ++n)
      mark(op.operands[n], marks);
  }
  void markBuffer(int32_t index, uint8_t marks);
  uint8_t getBufferMarks(int32_t index) const {
    return index == kAnyBuffer ? anyBuffer : buffers[index];
  }
  uint8_t getEffect(const Instruction &op) const;
  uint8_t visit(const Instruction &op);

  const Code &code;
  bool effects;
  uint8_t anyBuffer = 0;
  bool changed = false;
};

} // namespace

void Slice::markBuffer(int32_t index, uint8_t marks) {
  if (marks == 0)
    return;
  add(anyBuffer, marks);
  for (auto [other, buffer] : llvm::enumerate(code.buffers))
    if (index == kAnyBuffer || buffer.overlaps(code.buffers[index]))
      add(buffers[other], marks);
}

/// What the mere running of `op` steers.
uint8_t Slice::getEffect(const Instruction &op) const {
  OpClass kind = op.getClass();
  if (!effects || kind < OpClass::Check)
    return 0;
  // These need the whole warp, but order nothing and never wait.
  if (op.opcode == Opcode::Shuffle || op.opcode == Opcode::Ballot)
    return kSteersAddress;
  return kind >= OpClass::Sync ? kSteersSync : kSteersAddress;
}

/// Marks the sources of `op`, and returns what its outcome steers.
uint8_t Slice::visit(const Instruction &op) {
  uint8_t outcome = 0;
  for (unsigned n = 0; n < op.numResults; ++n) {
    outcome |= registers[op.results[n]];
    if (op.getClass() == OpClass::Move)
      mark(op.operands[n], registers[op.results[n]]);
  }
  uint8_t address = effects ? kSteersAddress : 0;
  unsigned all = op.numOperands;
  for (unsigned n = 0; n < op.numBuffers; ++n)
    mark(op.operands[all + n], address);
  switch (op.opcode) {
  case Opcode::LoadGlobal:
  case Opcode::StoreGlobal:
  case Opcode::AtomicGlobal:
    if (stopsAtFloats && !isInteger(op.type))
      return outcome;
    add(arguments[op.resource], outcome);
    if (op.opcode != Opcode::LoadGlobal)
      outcome = arguments[op.resource];
    markOperands(op, 0, 2, address);
    break;
  case Opcode::LoadShared:
  case Opcode::Ldmatrix:
  case Opcode::StoreShared:
  case Opcode::Stmatrix:
  case Opcode::AsyncStore:
  case Opcode::AtomicShared:
    markBuffer(op.resource, outcome);
    if (op.opcode != Opcode::LoadShared && op.opcode != Opcode::Ldmatrix)
      outcome = getBufferMarks(op.resource);
    markOperands(op, 0, 2, address);
    break;
  case Opcode::TmaLoad:
  case Opcode::TmaStore: {
    const plan::Parameter &map = code.kernel.parameters[op.second];
    markOperands(op, 0, map.box.size() + 1, address);
    markOperands(op, map.box.size() + 1, all, getEffect(op));
    if (op.opcode == Opcode::TmaLoad) {
      outcome = getBufferMarks(op.resource);
      add(arguments[map.index], outcome);
    }
    break;
  }
  case Opcode::Wgmma:
    markOperands(op, 1, op.second < 0 ? 3 : 4, address);
    return outcome;
  case Opcode::Mma:
  case Opcode::TmemLoad:
  case Opcode::TmemStore:
    markOperands(op, 0, 1, address);
    return outcome;
  case Opcode::Tcgen05Mma:
  case Opcode::Tcgen05Copy:
    markOperands(op, 0, all, address);
    return outcome;
  case Opcode::WgmmaHold:
  case Opcode::WgmmaTake:
    return outcome;
  case Opcode::Select:
    markOperands(op, 0, 1, effects ? kSteersSelect : 0);
    break;
  case Opcode::Shuffle:
  case Opcode::Movmatrix:
  case Opcode::Ballot:
    break;
  case Opcode::Converge:
    markOperands(op, 0, all, address);
    break;
  default:
    if (op.getClass() == OpClass::Move)
      return outcome;
    if (op.getClass() == OpClass::Division)
      markOperands(op, 1, 2, address);
    markOperands(op, 0, all, getEffect(op));
  }
  markOperands(op, 0, all, outcome);
  return outcome;
}

void Slice::spread(uint32_t begin, uint32_t last) {
  do {
    changed = false;
    // For each open region, what the instructions in it steer, and its test.
    llvm::SmallVector<std::pair<uint8_t, uint32_t>> regions(1);
    for (uint32_t at = last + 1; at-- > begin;) {
      const Instruction &op = code.instructions[at];
      if (op.opcode == Opcode::EndIf || op.opcode == Opcode::Repeat)
        regions.emplace_back();
      steers[at] |= visit(op);
      regions.back().first |= steers[at] | getEffect(op);
      if (op.opcode == Opcode::If || op.opcode == Opcode::While)
        regions.back().second = at;
      if (op.opcode != Opcode::If && op.opcode != Opcode::Loop)
        continue;
      auto [inside, position] = regions.pop_back_val();
      const Instruction &test = code.instructions[position];
      mark(test.operands[test.numOperands - 1], inside);
      steers[position] |= inside;
      regions.back().first |= inside;
    }
  } while (changed);
}

static Influence toInfluence(uint8_t steers) {
  return {(steers & kSteersSync) != 0, (steers & kSteersAddress) != 0};
}

static std::optional<Site::Kind> getSiteKind(const Instruction &op) {
  switch (op.opcode) {
  case Opcode::If:
    return Site::Kind::Branch;
  case Opcode::While:
    return Site::Kind::Loop;
  case Opcode::CmpI:
    // The test of a counted loop belongs to the loop.
    if (op.count != 0)
      return std::nullopt;
    [[fallthrough]];
  case Opcode::MinSI:
  case Opcode::MinUI:
  case Opcode::MaxSI:
  case Opcode::MaxUI:
    return Site::Kind::Comparison;
  case Opcode::RemSI:
  case Opcode::RemUI:
    return Site::Kind::Remainder;
  default:
    return std::nullopt;
  }
}

static void findSites(Code &code) {
  unsigned depth = 0;
  for (Instruction &op : code.instructions) {
    std::optional<Site::Kind> kind = getSiteKind(op);
    if (kind && op.isTracked()) {
      op.site = static_cast<int32_t>(code.sites.size());
      code.sites.push_back(
          {*kind, code.places[op.place].location, toInfluence(op.steers),
           depth - (op.opcode == Opcode::While ? 1 : 0), op.source});
    }
    depth += op.opcode == Opcode::Loop ? 1 : 0;
    depth -= op.opcode == Opcode::Repeat ? 1 : 0;
  }
}

static void findGuards(Code &code) {
  // How many instructions before each position synchronise.
  std::vector<uint32_t> before(1);
  for (const Instruction &op : code.instructions)
    before.push_back(before.back() + (op.getClass() >= OpClass::Sync ? 1 : 0));
  for (auto [at, op] : llvm::enumerate(code.instructions)) {
    uint32_t beyond = code.instructions[op.target].target;
    if (op.opcode == Opcode::If)
      op.guardsSync = before[beyond] != before[at];
    else if (op.opcode == Opcode::While)
      op.guardsSync = before[op.target] != before[beyond];
  }
}

/// The tensor that `op` accesses, if any.
static std::optional<unsigned> getArgument(const Code &code,
                                           const Instruction &op) {
  switch (op.opcode) {
  case Opcode::TmaLoad:
  case Opcode::TmaStore:
    return code.kernel.parameters[op.second].index;
  case Opcode::LoadGlobal:
  case Opcode::StoreGlobal:
  case Opcode::AtomicGlobal:
    return op.resource;
  default:
    return std::nullopt;
  }
}

static bool writesTensor(const Instruction &op) {
  return op.opcode == Opcode::StoreGlobal ||
         op.opcode == Opcode::AtomicGlobal || op.opcode == Opcode::TmaStore;
}

static void findArgumentUses(Code &code) {
  unsigned whiles = 0;
  for (auto [at, op] : llvm::enumerate(code.instructions)) {
    if (op.opcode == Opcode::Loop)
      whiles += code.loops[op.resource].counted ? 0 : 1;
    else if (op.opcode == Opcode::Repeat)
      whiles -=
          code.loops[code.instructions[op.target].resource].counted ? 0 : 1;
    else if (op.opcode == Opcode::Ticket)
      code.arguments[op.resource].drawnInLoop |= whiles > 0;
    std::optional<unsigned> argument = getArgument(code, op);
    if (!argument)
      continue;
    ArgumentUse &use = code.arguments[*argument];
    use.plainAccess |= op.opcode != Opcode::AtomicGlobal;
    if (writesTensor(op) && !use.writer)
      use.writer = at;
  }
}

static llvm::SmallVector<unsigned, 2> findPlacers(const Code &code,
                                                  unsigned argument) {
  Slice slice(code, /*effects=*/false);
  for (auto [at, op] : llvm::enumerate(code.instructions)) {
    if (getArgument(code, op) != argument || !writesTensor(op))
      continue;
    slice.markPlace(at);
    for (unsigned n = 0;
         n < (op.opcode == Opcode::TmaStore ? op.numOperands : 2); ++n)
      slice.mark(op.operands[n], 1);
  }
  slice.stopsAtFloats = true;
  slice.spread(0, code.instructions.size() - 1);
  llvm::SmallVector<unsigned, 2> placers;
  for (auto [index, declared, marks] :
       llvm::enumerate(code.kernel.signature.arguments, slice.arguments))
    if (marks != 0 && !isFloat(declared.dtype))
      placers.push_back(index);
  return placers;
}

/// Finds what decides whether the loop with the test `test` goes on.
static void findLoopState(Code &code, const Instruction &test) {
  uint32_t begin = code.instructions[test.target].target;
  LoopInfo &loop = code.loops[code.instructions[begin].resource];
  if (loop.counted)
    return;
  Slice slice(code, /*effects=*/false);
  slice.mark(test.operands[test.numOperands - 1], 1);
  slice.spread(begin, test.target);
  for (uint32_t at = begin; at < test.target; ++at) {
    const Instruction &op = code.instructions[at];
    if (slice.steers[at] == 0)
      continue;
    if (at == begin || op.opcode == Opcode::Set)
      llvm::copy_if(llvm::ArrayRef(op.results, op.numResults),
                    std::back_inserter(loop.state),
                    [&](Register reg) { return slice.registers[reg] != 0; });
    if (op.opcode == Opcode::AtomicGlobal || op.opcode == Opcode::AtomicShared)
      loop.waits |=
          op.numResults != 0 && slice.registers[op.results[0]] != 0 &&
          (static_cast<Atomic>(op.variant) != Atomic::Add ||
           llvm::is_contained(code.constants,
                              std::pair<Register, int64_t>(op.operands[2], 0)));
    if (op.opcode == Opcode::LoadGlobal)
      loop.polls |= code.arguments[op.resource].writer.has_value();
    else
      loop.polls |=
          op.getClass() == OpClass::Memory || op.opcode == Opcode::Ldmatrix ||
          op.opcode == Opcode::Mma || op.opcode == Opcode::Ticket ||
          op.opcode == Opcode::WgmmaTake || op.opcode == Opcode::TmemLoad;
  }
}

void machine::findInfluence(Code &code) {
  code.arguments.resize(code.kernel.signature.arguments.size());
  findArgumentUses(code);
  findGuards(code);

  Slice slice(code, /*effects=*/true);
  slice.spread(0, code.instructions.size() - 1);
  for (auto [op, steers] : llvm::zip(code.instructions, slice.steers))
    op.steers = steers;
  for (auto [index, parameter] : llvm::enumerate(code.kernel.parameters))
    if (parameter.kind == plan::Parameter::Kind::Scalar)
      slice.arguments[parameter.index] |= slice.registers[index];
  for (auto [use, steers] : llvm::zip(code.arguments, slice.arguments)) {
    use.steers = steers;
    code.argumentInfluence.push_back(toInfluence(steers));
  }
  findSites(code);
  findRoamingReads(code);
  for (auto [argument, use] : llvm::enumerate(code.arguments))
    if (use.writer)
      use.placers = findPlacers(code, argument);

  for (const Instruction &op : code.instructions)
    if (op.opcode == Opcode::While)
      findLoopState(code, op);
  for (Buffer &buffer : code.buffers)
    buffer.reinterpreted = llvm::any_of(code.buffers, [&](const Buffer &other) {
      return buffer.overlaps(other) && buffer.layout != other.layout;
    });
}
