//===- DecodeOps.cpp - The instructions that each cake_hw op stands for ---===//
//
// The dispatcher is made from the list of the dialect's ops, so an op that has
// no `decodeOp` here stops the build.
//
//===----------------------------------------------------------------------===//

#include "Decoder.h"
#include "cake/Target/Target.h"
#include "mlir/IR/Matchers.h"

using namespace cake;
using namespace cake::machine;
using mlir::Operation;

//===----------------------------------------------------------------------===//
// Threads and ghosts
//===----------------------------------------------------------------------===//

#define DIRECT(NAME)                                                           \
  static void decodeOp(Decoder &d, hw::NAME##Op op) {                          \
    d.emit(Opcode::NAME, op);                                                  \
  }
DIRECT(ThreadId)
DIRECT(ClusterRank)
DIRECT(Elect)
DIRECT(Ballot)
DIRECT(Movmatrix)
DIRECT(WarpSync)
DIRECT(ClusterArrive)
DIRECT(ClusterWait)
DIRECT(DependencyWait)
DIRECT(LaunchDependents)
DIRECT(BulkCommit)
DIRECT(WgmmaFence)
DIRECT(WgmmaCommit)
#undef DIRECT

static void refuseNested(Decoder &d) {
  d.refuse(Rule::InvalidIr, "cannot stand inside a kernel");
}
static void decodeOp(Decoder &d, hw::KernelOp) { refuseNested(d); }
static void decodeOp(Decoder &d, hw::ProgramOp) { refuseNested(d); }

static void decodeOp(Decoder &d, hw::CtaIdOp op) {
  d.emit(Opcode::CtaId, op).variant = static_cast<uint8_t>(op.getAxis());
}

static void decodeOp(Decoder &d, hw::GridSizeOp op) {
  d.emit(Opcode::GridSize, op).variant = static_cast<uint8_t>(op.getAxis());
}

static_assert(int(ShuffleMode::Xor) == int(ShuffleKind::Xor) &&
              int(Atomic::Exchange) == int(AtomicKind::Exchange));

static void decodeOp(Decoder &d, hw::ShuffleOp op) {
  d.emit(Opcode::Shuffle, op).variant = static_cast<uint8_t>(op.getKind());
}

/// Sets the two fields that most ops with attributes use.
static void setForm(Instruction &instruction, uint32_t count,
                    unsigned variant = 0) {
  instruction.count = static_cast<int32_t>(count);
  instruction.variant = variant;
}

static void decodeOp(Decoder &d, hw::SetRegistersOp op) {
  setForm(d.emit(Opcode::SetRegisters, op), op.getCount(), op.getGrow());
}

static void decodeOp(Decoder &d, hw::PinOp op) { d.rename(op); }

static void decodeOp(Decoder &d, hw::VariableOp op) {
  d.emit(Opcode::Copy, d.define(op.getResult()), d.getConstant(0));
}

static void decodeOp(Decoder &d, hw::GetOp op) { d.emit(Opcode::Copy, op); }

static void decodeOp(Decoder &d, hw::SetOp op) {
  d.emit(Opcode::Set, d.get(op.getVariable()), d.get(op.getValue()));
}

static void emitClaim(Decoder &d, Opcode opcode, Operation *op, Claim claim) {
  d.emit(opcode, op).resource = static_cast<int32_t>(d.code.claims.size());
  d.code.claims.push_back(std::move(claim));
}

static void decodeOp(Decoder &d, hw::ExpectOp op) {
  emitClaim(d, Opcode::Expect, op,
            {findRule(op.getRule()).value_or(Rule::InvalidIr),
             op.getMessage().str(), op.getHelp().value_or("").str(),
             op.getResource().value_or("").str()});
}

static void decodeOp(Decoder &d, hw::AssumeOp op) {
  emitClaim(d, Opcode::Assume, op,
            {Rule::BrokenAssumption, op.getMessage().str(), "", ""});
}

static void decodeOp(Decoder &d, hw::ConvergeOp op) {
  Instruction &instruction = d.emit(Opcode::Converge, op);
  setForm(instruction, op.getWarps());
  instruction.resource = static_cast<int32_t>(d.code.convergences.size());
  d.code.convergences.push_back(d.code.getPosition(instruction));
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

/// No op makes a pointer or a tensor map, so each is a parameter.
static int32_t getParameter(Decoder &d, mlir::Value value) {
  return static_cast<int32_t>(d.get(value).front());
}

static int32_t getTensor(Decoder &d, mlir::Value pointer) {
  return static_cast<int32_t>(
      d.code.kernel.parameters[getParameter(d, pointer)].index);
}

/// Adds the ghost `buffer` to the last instruction, and returns its position.
static int32_t addBuffer(Decoder &d, mlir::Value buffer) {
  d.code.registers.push_back(d.get(buffer).front());
  ++d.code.instructions.back().numBuffers;
  llvm::APInt index;
  if (!mlir::matchPattern(buffer, mlir::m_ConstantInt(&index)))
    return kAnyBuffer;
  if (index.uge(d.code.buffers.size()))
    d.refuse(Rule::InvalidIr, "names a buffer that the kernel's table lacks");
  return static_cast<int32_t>(index.getSExtValue());
}

/// `data` is what is stored, or else what a masked thread loads.
static Instruction &emitAccess(Decoder &d, Opcode opcode, Operation *op,
                               mlir::Value memory, mlir::Value address,
                               mlir::Value mask, mlir::Value data) {
  Registers operands = d.get(address);
  operands.push_back(mask ? d.get(mask).front() : d.getConstant(-1));
  if (data)
    operands.append(d.get(data));
  mlir::Type type = (data ? data : op->getResult(0)).getType();
  if (!llvm::isPowerOf2_32(getByteWidth(type)) ||
      getByteWidth(type) > kMaxAccessBytes)
    d.refuse(Rule::InstructionForm,
             "needs 1, 2, 4, 8 or 16 bytes for each thread, but got " +
                 llvm::Twine(getByteWidth(type)));
  Instruction &instruction =
      d.emit(opcode, d.define(op->getResults()), operands);
  instruction.type = getScalarType(type);
  instruction.count = static_cast<int32_t>(getByteWidth(type));
  instruction.resource = isa<hw::PointerType>(memory.getType())
                             ? getTensor(d, memory)
                             : addBuffer(d, memory);
  return instruction;
}

static void decodeOp(Decoder &d, hw::LoadGlobalOp op) {
  emitAccess(d, Opcode::LoadGlobal, op, op.getBase(), op.getOffset(),
             op.getMask(), op.getOther());
}

static void decodeOp(Decoder &d, hw::StoreGlobalOp op) {
  emitAccess(d, Opcode::StoreGlobal, op, op.getBase(), op.getOffset(),
             op.getMask(), op.getValue());
}

static void decodeOp(Decoder &d, hw::AtomicGlobalOp op) {
  emitAccess(d, Opcode::AtomicGlobal, op, op.getBase(), op.getOffset(), {},
             op.getValue())
      .variant = static_cast<uint8_t>(op.getKind());
}

static void decodeOp(Decoder &d, hw::TicketOp op) {
  d.emit(Opcode::Ticket, d.define(op.getResult()), d.get(op.getLimit()))
      .resource = getTensor(d, op.getCounter());
}

static void decodeOp(Decoder &d, hw::CounterSignalOp op) {
  d.emit(Opcode::CounterSignal, {}, d.get(op.getIndex())).resource =
      getTensor(d, op.getCounters());
}

static void decodeOp(Decoder &d, hw::CounterWaitOp op) {
  d.emit(Opcode::CounterWait, {}, d.get({op.getIndex(), op.getTarget()}))
      .resource = getTensor(d, op.getCounters());
  d.code.waitsOnCounters = true;
}

template <typename Op>
static void emitSharedAccess(Decoder &d, Opcode opcode, Op op,
                             mlir::Value data) {
  Register mapped = 0;
  if (op.getPeer()) {
    Register base = d.newRegister();
    mapped = d.newRegister();
    d.emit(Opcode::MulI, {base},
           {d.get(op.getPeer()).front(), d.getConstant(1 << kRankShift)});
    d.emit(Opcode::AddI, {mapped}, {base, d.get(op.getAddress()).front()});
  }
  Instruction &access = emitAccess(d, opcode, op, op.getBuffer(),
                                   op.getAddress(), op.getMask(), data);
  if (op.getPeer()) {
    access.variant = 1;
    d.code.registers[access.first + access.numResults] = mapped;
  }
}

static void decodeOp(Decoder &d, hw::LoadSharedOp op) {
  emitSharedAccess(d, Opcode::LoadShared, op, op.getOther());
}

static void decodeOp(Decoder &d, hw::StoreSharedOp op) {
  emitSharedAccess(d, Opcode::StoreShared, op, op.getValue());
}

static void decodeOp(Decoder &d, hw::AtomicSharedOp op) {
  emitAccess(d, Opcode::AtomicShared, op, op.getBuffer(), op.getAddress(), {},
             op.getValue())
      .variant = static_cast<uint8_t>(op.getKind());
}

static void decodeOp(Decoder &d, hw::LdmatrixOp op) {
  setForm(emitAccess(d, Opcode::Ldmatrix, op, op.getBuffer(), op.getAddress(),
                     {}, {}),
          kMaxAccessBytes, op.getTransposed());
}

static void decodeOp(Decoder &d, hw::StmatrixOp op) {
  setForm(emitAccess(d, Opcode::Stmatrix, op, op.getBuffer(), op.getAddress(),
                     {}, op.getValue()),
          kMaxAccessBytes, op.getTransposed());
}

//===----------------------------------------------------------------------===//
// Barriers
//===----------------------------------------------------------------------===//

static void decodeOp(Decoder &d, hw::MbarrierInitOp op) {
  setForm(d.emit(Opcode::MbarrierInit, op), op.getArrivals());
}

static void decodeOp(Decoder &d, hw::MbarrierExpectOp op) {
  setForm(d.emit(Opcode::MbarrierExpect, op), op.getBytes());
}

static void decodeOp(Decoder &d, hw::MbarrierArriveOp op) {
  d.emit(Opcode::MbarrierArrive, op).variant = op.getScope() != Scope::Cta;
}

static void decodeOp(Decoder &d, hw::MbarrierWaitOp op) {
  d.emit(Opcode::MbarrierWait, op).variant = op.getScope() != Scope::Cta;
}

static void decodeOp(Decoder &d, hw::BarrierOp op) {
  setForm(d.emit(Opcode::Barrier, op), op.getThreads(),
          (op.getArriveOnly() ? kArriveOnly : 0) |
              (op.getAligned() ? kAligned : 0));
}

static void decodeOp(Decoder &d, hw::FenceProxyOp op) {
  d.emit(Opcode::FenceProxy, op).variant = op.getSpace() == Space::Global;
}

// Every barrier that can follow it releases the initialisation anyway.
static void decodeOp(Decoder &, hw::FenceInitOp) {}

//===----------------------------------------------------------------------===//
// Bulk copies and matrix products
//===----------------------------------------------------------------------===//

static void decodeOp(Decoder &d, hw::AsyncCopyOp op) {
  auto piece = cast<mlir::VectorType>(op.getPiece());
  unsigned bytes = getByteWidth(piece);
  if (!llvm::is_contained({4U, 8U, 16U}, bytes))
    return d.refuse(Rule::InstructionForm,
                    "needs 4, 8 or 16 bytes for each thread, but got " +
                        llvm::Twine(bytes));
  Registers values, source = d.get(op.getOffset());
  Registers destination = d.get({op.getAddress(), op.getMask()});
  source.push_back(d.newRegister());
  Instruction &both = d.emit(Opcode::AndI, source.back(),
                             d.get({op.getMask(), op.getInside()}));
  both.type = both.from = getScalarType(op.getMask().getType());
  for (int64_t n = 0; n < piece.getNumElements(); ++n) {
    values.push_back(d.newRegister());
    source.push_back(d.getConstant(0));
  }
  destination.append(values);
  auto describe = [&](Instruction &access) -> Instruction & {
    access.type = getScalarType(piece);
    setForm(access, bytes);
    return access;
  };
  describe(d.emit(Opcode::LoadGlobal, values, source)).resource =
      getTensor(d, op.getBase());
  Instruction &store = describe(d.emit(Opcode::AsyncStore, {}, destination));
  store.resource = addBuffer(d, op.getBuffer());
}

static void decodeOp(Decoder &d, hw::AsyncCommitOp op) {
  d.emit(Opcode::AsyncCommit, op);
}

static void decodeOp(Decoder &d, hw::AsyncWaitOp op) {
  setForm(d.emit(Opcode::AsyncWait, op), op.getPending());
}

static void decodeOp(Decoder &d, hw::AsyncSignalOp op) {
  setForm(d.emit(Opcode::AsyncSignal, op), 1);
}

static void decodeOp(Decoder &d, hw::MmaOp op) {
  Instruction &instruction = d.emit(Opcode::Mma, op);
  instruction.type = getScalarType(op.getType());
  instruction.from = getScalarType(op.getElement());
  if (isInteger(instruction.type) != isInteger(instruction.from))
    d.refuse(Rule::InstructionForm,
             "needs sums of i32 for i8, and else of f32");
}

template <typename Copy>
static void emitCopy(Decoder &d, Opcode opcode, Copy op) {
  int32_t map = getParameter(d, op.getMap());
  if (op.getCoordinates().size() != d.code.kernel.parameters[map].box.size())
    d.refuse(Rule::InvalidIr, "needs one coordinate for each dimension");
  Registers operands = d.get(op->getOperands());
  operands.erase(operands.begin() + 1, operands.begin() + 3);
  Instruction &instruction = d.emit(opcode, {}, operands);
  instruction.resource = addBuffer(d, op.getBuffer());
  instruction.second = map;
}

static void decodeOp(Decoder &d, hw::TmaLoadOp op) {
  emitCopy(d, Opcode::TmaLoad, op);
  d.code.instructions.back().variant = op.getPair();
}

static void decodeOp(Decoder &d, hw::TmaStoreOp op) {
  emitCopy(d, Opcode::TmaStore, op);
  Instruction &store = d.code.instructions.back();
  const plan::Kernel &kernel = d.code.kernel;
  store.type = getScalarType(
      kernel.signature.arguments[kernel.parameters[store.second].index].dtype);
  if (std::optional<AtomicKind> kind = op.getReduce())
    setForm(store, 1, static_cast<unsigned>(*kind));
}

static void decodeOp(Decoder &d, hw::BulkWaitOp op) {
  setForm(d.emit(Opcode::BulkWait, op), op.getPending(), op.getRead());
}

// It only warms a cache.
static void decodeOp(Decoder &, hw::PrefetchMapOp) {}

static void decodeOp(Decoder &d, hw::WgmmaHoldOp op) {
  unsigned registers = op.getType().getRegisters();
  Instruction &instruction = d.emit(Opcode::WgmmaHold, op);
  setForm(instruction, registers);
  if (registers == 0 || 2 * registers % kWgmmaColumnStep != 0 ||
      registers > kWgmmaMaxColumns / 2 ||
      (op.getValue() && instruction.numOperands != registers))
    d.refuse(Rule::InstructionForm, "holds no accumulator that a wgmma has");
}

static void decodeOp(Decoder &d, hw::WgmmaOp op) {
  Registers operands =
      d.get({op.getAccumulator(), op.getAccumulate(), op.getB(), op.getA()});
  if (op.getMetadata())
    llvm::append_range(operands, d.get({op.getMetadata()}));
  Instruction &instruction =
      d.emit(Opcode::Wgmma, d.define(op.getResult()), operands);
  setForm(instruction, op.getType().getRegisters(),
          (op.getATransposed() ? kTransposedA : 0) |
              (op.getBTransposed() ? kTransposedB : 0) |
              (op.getMetadata() ? kSparse : 0) |
              (op.getSecondPair() ? kSecondPair : 0) |
              getByteFormat(op.getElement()));
  instruction.type = getScalarType(op.getElement());
  instruction.resource = addBuffer(d, op.getBBuffer());
  if (op.getA().getType().isInteger())
    instruction.second = addBuffer(d, op.getABuffer());
}

static void decodeOp(Decoder &d, hw::WgmmaWaitOp op) {
  setForm(d.emit(Opcode::WgmmaWait, op), op.getPending());
}

static void decodeOp(Decoder &d, hw::WgmmaTakeOp op) {
  if (d.emit(Opcode::WgmmaTake, op).numResults !=
      op.getValue().getType().getRegisters())
    d.refuse(Rule::InvalidIr, "must take as many registers as are held");
}

//===----------------------------------------------------------------------===//
// Tensor memory and launch control
//===----------------------------------------------------------------------===//

static void decodeOp(Decoder &d, hw::TmemAllocOp op) {
  setForm(d.emit(Opcode::TmemAlloc, op), op.getColumns(), op.getPair());
  d.code.usesTmem = true;
}

static void decodeOp(Decoder &d, hw::TmemRelinquishOp op) {
  d.emit(Opcode::TmemRelinquish, op).variant = op.getPair();
}

static void decodeOp(Decoder &d, hw::TmemAttachOp op) {
  d.emit(Opcode::TmemAttach, op);
}

static void decodeOp(Decoder &d, hw::TmemDeallocOp op) {
  setForm(d.emit(Opcode::TmemDealloc, op), op.getColumns(), op.getPair());
}

static void decodeOp(Decoder &d, hw::TmemLoadOp op) {
  d.emit(Opcode::TmemLoad, op);
}

static void decodeOp(Decoder &d, hw::TmemStoreOp op) {
  d.emit(Opcode::TmemStore, op);
}

static void decodeOp(Decoder &d, hw::TmemWaitLoadOp op) {
  d.emit(Opcode::TmemWait, {}, {});
  d.rename(op);
}

static void decodeOp(Decoder &d, hw::TmemWaitStoreOp op) {
  setForm(d.emit(Opcode::TmemWait, op), 1);
}

static void decodeOp(Decoder &d, hw::TmemFenceOp op) {
  setForm(d.emit(Opcode::TmemFence, op), op.getAfter());
}

static void decodeOp(Decoder &d, hw::Tcgen05MmaOp op) {
  Registers operands = d.get({op.getAccumulate(), op.getAccumulator(),
                              op.getInstruction(), op.getB(), op.getA()});
  operands.append(d.get(op.getScales()));
  Instruction &instruction = d.emit(Opcode::Tcgen05Mma, {}, operands);
  instruction.variant =
      (op.getPair() ? kPair : 0) | (op.getF8() ? kEightBits : 0);
  instruction.resource = addBuffer(d, op.getBBuffer());
  if (op.getA().getType().isInteger(64))
    instruction.second = addBuffer(d, op.getABuffer());
}

static void decodeOp(Decoder &d, hw::Tcgen05CopyOp op) {
  Instruction &instruction =
      d.emit(Opcode::Tcgen05Copy, {}, d.get({op.getAddress(), op.getSource()}));
  instruction.variant = op.getPair();
  instruction.resource = addBuffer(d, op.getBuffer());
}

static void decodeOp(Decoder &d, hw::Tcgen05CommitOp op) {
  d.emit(Opcode::Tcgen05Commit, op).variant = op.getPair();
}

static void decodeOp(Decoder &d, hw::ClusterCancelOp op) {
  Instruction &instruction = d.emit(Opcode::ClusterCancel, {},
                                    d.get({op.getAddress(), op.getBarrier()}));
  instruction.variant = op.getMulticast();
  instruction.resource = addBuffer(d, op.getBuffer());
}

static void decodeOp(Decoder &d, hw::ClusterQueryOp op) {
  d.emit(Opcode::ClusterQuery, op);
}

//===----------------------------------------------------------------------===//
// Dispatch
//===----------------------------------------------------------------------===//

template <typename... Ops> static bool dispatch(Decoder &d, Operation *op) {
  return ((isa<Ops>(op) && (decodeOp(d, cast<Ops>(op)), true)) || ...);
}

bool machine::decodeHardwareOp(Decoder &decoder, Operation *op) {
  return dispatch<
#define GET_OP_LIST
#include "cake/Dialect/Hardware/Ops.cpp.inc"
      >(decoder, op);
}
