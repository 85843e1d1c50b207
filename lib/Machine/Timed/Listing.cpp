//===- Listing.cpp - Cutting a kernel into stretches of work --------------===//
//
// A stretch ends at a branch or at an instruction that involves another warp or
// agent. Within it the assembler starts global loads as early as it can, so its
// operations go in rounds: each needs the loads of the round before.
//
//===----------------------------------------------------------------------===//

#include "Selector.h"

using namespace cake;
using namespace cake::timed;
using Kind = Action::Kind;

static constexpr const char *kOpcodeNames[] = {
#define CAKE_MACHINE_OP(NAME, CLASS) #NAME,
#include "../Ops.def"
#undef CAKE_MACHINE_OP
};

/// For addresses, predicates and what the assembler keeps for itself.
constexpr unsigned kSpareRegisters = 10;
/// One `mma` multiplies 16 rows by 32 bytes of depth, into 8 columns.
constexpr unsigned kMmaOutputs = 16 * 8;

namespace {
class Lister {
public:
  Lister(Body &body, Listing &listing)
      : body(body), listing(listing), arithmetic(body),
        parity(body.code.numRegisters), values(parity + 1),
        halfWords(parity + 1), banks(parity + 1) {}

  void add(Node &node, const Node *next);
  void finish();

private:
  struct Round {
    llvm::SmallVector<uint32_t> awaited, accesses;
    std::vector<Operation> operations;
  };
  struct Value {
    /// The load that it comes straight from, if that may still be in flight.
    int32_t load = -1;
    /// The first round that can use it, if its stretch is the open one.
    uint32_t stretch = 0, round = 0;
  };

  Action &addAction(Node &node, Kind kind);
  /// Returns the round that it is in.
  unsigned addOperations(const Node &node, const Chain &chain);
  void addGlobalAccess(Node &node, const Node *next);
  void addBulkCopy(Node &node);
  void addProduct(const Node &node);
  void addMove(Node &node);
  /// Returns false if `node` does not synchronise.
  bool addSync(Node &node);
  void endStretch(Node &node);

  Body &body;
  Listing &listing;
  ArithmeticSelector arithmetic;
  /// A value that no instruction has.
  Register parity;
  std::vector<Value> values;
  /// By register: the space that it takes in a thread.
  std::vector<uint8_t> halfWords;
  /// By register: 1 or 2 if its place in a vector fixes its bank, or else 0.
  std::vector<uint8_t> banks;
  std::vector<Round> rounds;
  uint32_t stretch = 1;
  Action product;
  unsigned loops = 0;
  /// The open regions, and for each load the region that has waited for it.
  llvm::SmallVector<uint32_t> regions = {0};
  llvm::DenseMap<uint32_t, uint32_t> settled;
};
} // namespace

Action &Lister::addAction(Node &node, Kind kind) {
  node.duty.action = static_cast<int32_t>(listing.actions.size());
  Action &action = listing.actions.emplace_back();
  action.kind = kind;
  action.place = node.op.place;
  action.inLoop = loops != 0;
  action.resource = node.op.resource;
  action.count = node.op.count;
  return action;
}

unsigned Lister::addOperations(const Node &node, const Chain &chain) {
  bool free = chain.front() == Unit::None && !node.is(Opcode::Repeat);
  unsigned round = 0;
  int32_t load = -1;
  for (Register reg : node.operands) {
    const Value &value = values[reg];
    load = std::max(load, value.load);
    auto waited = settled.find(value.load);
    if (value.stretch == stretch)
      round = std::max(round, value.round);
    else if (value.load >= 0 && (waited == settled.end() ||
                                 !llvm::is_contained(regions, waited->second)))
      round = std::max(round, 1U);
  }
  if (chain.front() >= Unit::Control && !rounds.empty())
    round = std::max<unsigned>(round, rounds.size() - 1);
  rounds.resize(std::max<size_t>(rounds.size(), round + 1));
  for (Register reg : node.operands)
    if (!free && round != 0 && values[reg].load >= 0 &&
        !llvm::is_contained(rounds[round].awaited, values[reg].load))
      rounds[round].awaited.push_back(values[reg].load);
  for (auto [n, unit] : llvm::enumerate(chain)) {
    Operation &operation = rounds[round].operations.emplace_back();
    operation.unit = unit;
    operation.place = node.op.place;
    operation.access =
        unit == Unit::Shared || unit == Unit::Global ? node.duty.action : -1;
    operation.inputs.assign(node.operands.begin(), node.operands.end());
    operation.outputs.assign(node.results.begin(), node.results.end());
    if (n != 0)
      llvm::append_range(operation.inputs, node.results);
    else if (node.isArithmetic())
      for (Register a : node.operands)
        for (Register b : node.operands)
          if (a != b && banks[a] != 0 && banks[a] == banks[b])
            operation.turns = 2;
  }
  if (!node.isMove() && node.results.size() > 1 &&
      machine::getBits(node.op.type) == 32)
    for (auto [n, reg] : llvm::enumerate(node.results))
      banks[reg] = 1 + n % 2;
  else if (node.isMove() && !node.is(Opcode::Repeat) && !node.results.empty())
    banks[node.results.front()] = banks[node.operands.front()];
  for (Register reg : node.results) {
    values[reg] = {free ? load : -1, stretch, round};
    halfWords[reg] = reg == parity || arithmetic.isUniform(reg) ||
                             (free && machine::isInteger(node.op.type))
                         ? 0
                         : machine::getBits(node.op.type) / 16;
  }
  return round;
}

void Lister::endStretch(Node &node) {
  node.duty.scriptBegin = body.scripts.size();
  auto append = [&](Kind kind, uint32_t place) -> Action & {
    body.scripts.push_back(listing.actions.size());
    Action &action = listing.actions.emplace_back();
    action.kind = kind;
    action.place = place;
    action.inLoop = loops != 0;
    return action;
  };
  if (product.count != 0) {
    product.inLoop = loops != 0;
    append(Kind::Product, product.place) = product;
    product = {};
  }
  for (Round &round : rounds) {
    if (!round.awaited.empty())
      append(Kind::Await, listing.actions[round.awaited.front()].place)
          .loads.assign(round.awaited.begin(), round.awaited.end());
    for (uint32_t load : round.awaited)
      settled[load] = regions.back();
    if (!round.operations.empty()) {
      Action &work = append(Kind::Work, round.operations.back().place);
      work.begin = listing.operations.size();
      llvm::move(round.operations, std::back_inserter(listing.operations));
      work.end = listing.operations.size();
      if (llvm::all_of(llvm::drop_begin(listing.operations, work.begin),
                       [](const Operation &operation) {
                         return operation.unit == Unit::None;
                       }))
        body.scripts.pop_back();
    }
    llvm::append_range(body.scripts, round.accesses);
  }
  node.duty.scriptEnd = body.scripts.size();
  rounds.clear();
  ++stretch;
}

void Lister::addGlobalAccess(Node &node, const Node *next) {
  bool async = node.is(Opcode::LoadGlobal) && next->is(Opcode::AsyncStore);
  bool ticket = node.is(Opcode::Ticket);
  Action &action = addAction(node, async                  ? Kind::AsyncLoad
                                   : node.results.empty() ? Kind::Store
                                                          : Kind::Load);
  action.bytes = ticket ? kSectorBytes : node.op.count * kWarpSize;
  action.atomic = ticket || node.is(Opcode::AtomicGlobal);
  action.cached = node.is(Opcode::LoadGlobal) &&
                  !(async && node.op.count == kMaxAccessBytes);
  Chain chain;
  if (!ticket && arithmetic.needsPointer(node.op.resource, node.operands[0]))
    chain.push_back(Unit::Imad);
  chain.push_back(Unit::Global);
  unsigned round = addOperations(node, chain);
  rounds[round].accesses.push_back(node.duty.action);
  for (Register reg : node.results) {
    values[reg] = async ? Value() : Value{node.duty.action, stretch, round + 1};
    halfWords[reg] = async ? 0 : halfWords[reg];
  }
}

void Lister::addBulkCopy(Node &node) {
  const plan::Kernel &kernel = body.code.kernel;
  const plan::Parameter &map = kernel.parameters[node.op.second];
  Action &action = addAction(node, node.is(Opcode::TmaLoad) ? Kind::BulkLoad
                                                            : Kind::BulkStore);
  action.resource = static_cast<int32_t>(map.index);
  action.atomic = node.op.count != 0;
  action.far = node.operands.size() > map.box.size() + 2;
  action.bytes = getByteWidth(kernel.signature.arguments[map.index].dtype);
  for (unsigned extent : map.box)
    action.bytes *= extent;
  action.rows = 1;
  for (unsigned extent : llvm::drop_end(map.box))
    action.rows *= extent;
}

void Lister::addProduct(const Node &node) {
  unsigned elementBytes = machine::getBytes(node.op.type);
  // A sparse product takes as long, and reads twice as much of B.
  unsigned spread = (node.op.variant & machine::kSparse) != 0 ? 2 : 1;
  product.kind = Kind::Product;
  product.place = node.op.place;
  product.columns = 2 * node.op.count;
  product.bytes = kWgmmaDepthBytes * (spread * product.columns +
                                      (node.op.second >= 0 ? kWgmmaRows : 0));
  product.rate = 2.0 * spread / elementBytes;
  product.flops += 2.0 * spread * kWgmmaRows / kWarpgroupWarps *
                   product.columns * kWgmmaDepthBytes / elementBytes;
  ++product.count;
  addOperations(node, {Unit::Scalar});
}

void Lister::addMove(Node &node) {
  if (node.is(Opcode::Repeat))
    addOperations(node, {Unit::Branch});
  for (auto [result, operand] : llvm::zip(node.results, node.operands)) {
    if (node.is(Opcode::Repeat))
      break;
    // A loop's first values are real moves if they are constants.
    bool sets = node.is(Opcode::Loop) && body.constants[operand];
    int32_t other = node.is(Opcode::EndIf) ? values[result].load : -1;
    addOperations({node.op, {result}, {operand}, {}},
                  {sets ? Unit::Fma : Unit::None});
    values[result].load = std::max(values[result].load, other);
    halfWords[result] = arithmetic.isUniform(result) ? 0
                        : body.constants[operand]    ? 2
                                                     : halfWords[operand];
  }
  if (node.is(Opcode::Copy))
    return;
  // A counted loop's test is part of its branch.
  if (node.is(Opcode::While) && values[node.operands.back()].round != 0)
    addOperations({node.op, {}, {node.operands.back()}, {}}, {Unit::Control});
  endStretch(node);
  if (node.is(Opcode::Else) || node.is(Opcode::EndIf) ||
      node.is(Opcode::Repeat))
    regions.pop_back();
  if (node.is(Opcode::Else) || node.is(Opcode::Loop))
    regions.push_back(stretch);
  loops += node.is(Opcode::Loop) ? 1 : 0;
  loops -= node.is(Opcode::Repeat) ? 1 : 0;
}

bool Lister::addSync(Node &node) {
  std::optional<Kind> kind;
  switch (node.op.opcode) {
  case Opcode::If:
  case Opcode::Exit:
  case Opcode::WgmmaFence:
  case Opcode::WgmmaCommit:
  case Opcode::MbarrierInit:
  case Opcode::MbarrierExpect:
  case Opcode::TmaLoad:
  case Opcode::TmaStore:
    break;
  case Opcode::MbarrierArrive:
  case Opcode::ClusterArrive:
    kind = Kind::Signal;
    break;
  case Opcode::Barrier:
  case Opcode::MbarrierWait:
  case Opcode::ClusterWait:
    kind = Kind::Wait;
    break;
#define SAME(NAME)                                                             \
  case Opcode::NAME:                                                           \
    kind = Kind::NAME;                                                         \
    break;
    SAME(AsyncCommit)
    SAME(AsyncWait)
    SAME(AsyncSignal)
    SAME(BulkCommit)
    SAME(BulkWait)
#undef SAME
  case Opcode::WgmmaWait:
    kind = Kind::ProductWait;
    break;
  case Opcode::CounterSignal:
  case Opcode::CounterWait:
    kind = Kind::Counter;
    break;
  case Opcode::FenceProxy:
    kind = Kind::Fence;
    break;
  default:
    return false;
  }
  if (node.is(Opcode::MbarrierWait) && !body.constants[node.operands[1]]) {
    // The phase's parity is moved to the top bit of an ordinary register.
    addOperations({node.op, {parity}, {node.operands[1]}, {}},
                  {Unit::Scalar, Unit::Imad, Unit::Alu});
    addOperations({node.op, {}, {node.operands[0], parity}, {}},
                  {Unit::Control});
  } else {
    addOperations(node, {Unit::Control});
  }
  endStretch(node);
  if (kind) {
    Action &action = addAction(node, *kind);
    (node.is(Opcode::BulkWait) ? action.sourceOnly : action.far) =
        node.op.variant != 0;
  } else if (node.is(Opcode::TmaLoad) || node.is(Opcode::TmaStore)) {
    addBulkCopy(node);
  } else if (node.is(Opcode::If)) {
    regions.push_back(stretch);
  } else if (node.is(Opcode::MbarrierInit)) {
    size_t ring = 0;
    for (const machine::MbarrierName &name : body.code.mbarriers) {
      ring += name.index == 0 ? 1 : 0;
      if (body.constants[node.operands.front()] == name.address && ring != 0)
        listing.rings[ring - 1].place = node.op.place;
    }
  }
  return true;
}

void Lister::add(Node &node, const Node *next) {
  const Instruction &op = node.op;
  if (node.isMove())
    return addMove(node);
  if (addSync(node))
    return;
  Chain chain;
  switch (op.opcode) {
  case Opcode::LoadGlobal:
  case Opcode::StoreGlobal:
  case Opcode::AtomicGlobal:
  case Opcode::Ticket:
    return addGlobalAccess(node, next);
  case Opcode::Wgmma:
    return addProduct(node);
  case Opcode::LoadShared:
  case Opcode::StoreShared:
  case Opcode::AtomicShared:
  case Opcode::Ldmatrix:
  case Opcode::Stmatrix:
  case Opcode::AsyncStore:
    addAction(node, Kind::Shared).bytes =
        op.count <= 4 || node.is(Opcode::Ldmatrix) || node.is(Opcode::Stmatrix)
            ? kWarpSize * machine::getBytes(op.type) *
                  std::max(node.results.size(), node.operands.size() - 2)
            : kWarpSize * op.count;
    listing.actions[node.duty.action].far = op.reachesPeers();
    chain = {Unit::Shared};
    break;
  case Opcode::Mma: {
    unsigned elementBytes = machine::getBytes(op.from);
    Action &action = addAction(node, Kind::Other);
    action.rate = 2.0 / elementBytes;
    action.flops = 2.0 * kMmaOutputs * kWgmmaDepthBytes / elementBytes;
    chain = {Unit::Mma};
    break;
  }
  case Opcode::Shuffle:
  case Opcode::Movmatrix:
    chain = {Unit::Shuffle};
    break;
  case Opcode::Elect:
  case Opcode::Ballot:
  case Opcode::WarpSync:
  case Opcode::DependencyWait:
  case Opcode::LaunchDependents:
  case Opcode::SetRegisters:
    listing.hasBudgets |= node.is(Opcode::SetRegisters);
    chain = {Unit::Scalar};
    break;
  case Opcode::WgmmaHold:
  case Opcode::WgmmaTake:
    chain = {Unit::None};
    break;
  default:
    if (node.isArithmetic()) {
      chain = arithmetic.select(node);
      break;
    }
    if (listing.unmodelled.empty())
      listing.unmodelled = kOpcodeNames[static_cast<unsigned>(op.opcode)];
    Action &action = addAction(node, Kind::Other);
    if (node.is(Opcode::Tcgen05Mma)) {
      // The fields M and N of its instruction descriptor.
      int64_t descriptor = arithmetic.getConstantPart(node.operands[2]);
      int64_t outputs =
          (descriptor >> 24 & 31) * 16 * (descriptor >> 17 & 63) * 8;
      action.rate = (op.variant & machine::kEightBits) != 0 ? 2 : 1;
      action.flops = double(outputs) * kWgmmaDepthBytes * action.rate;
    }
    chain = {Unit::Scalar};
  }
  addOperations(node, chain);
  if (node.is(Opcode::WgmmaTake))
    for (Register reg : node.results)
      halfWords[reg] = 2;
}

/// Finds the most space that values take at once, in the order of the listing.
void Lister::finish() {
  struct Life {
    uint32_t begin = UINT32_MAX, end = 0;
  };
  std::vector<Life> lives(listing.numValues);
  for (auto [at, operation] : llvm::enumerate(listing.operations)) {
    for (uint32_t value : operation.outputs)
      lives[value].begin = std::min<uint32_t>(lives[value].begin, at);
    for (uint32_t value : operation.inputs)
      lives[value].end = at;
  }
  std::vector<int> changes(listing.operations.size() + 1);
  for (auto [life, size] : llvm::zip(lives, halfWords)) {
    if (life.begin >= life.end)
      continue;
    changes[life.begin] += size;
    changes[life.end] -= size;
  }
  int held = 0, most = 0;
  for (auto [index, action] : llvm::enumerate(listing.actions))
    for (uint32_t at = action.begin; at < action.end; ++at)
      if ((held += changes[at]) > most) {
        most = held;
        listing.fullest = index;
      }
  listing.registers = most / 2 + kSpareRegisters;
}

Listing timed::makeListing(const Code &code) {
  Listing listing;
  listing.kernel = code.kernel;
  listing.numValues = code.numRegisters + 1;
  for (const machine::Place &place : code.places) {
    listing.places.push_back(place.location);
    listing.calls.push_back(place.calls);
  }
  for (const machine::Buffer &buffer : code.buffers)
    listing.buffers.push_back(buffer.name);
  for (const machine::MbarrierName &name : code.mbarriers)
    if (name.index == 0)
      listing.rings.push_back({name.name, name.part, name.count});
  for (const machine::Role &role : code.roles)
    for (unsigned n = 0; n < role.instances; ++n)
      listing.teams.push_back(
          {role.name, n, role.first + n * role.warps, role.warps});
  if (listing.teams.empty())
    listing.teams.push_back(
        {"", 0, 0, llvm::divideCeil(code.kernel.threads, kWarpSize)});

  Body body(code);
  simplify(body);
  Lister lister(body, listing);
  for (Node &node : body.nodes)
    lister.add(node, &node + 1);
  lister.finish();
  listing.slice = makeSlice(body);
  return listing;
}
