//===- Memory.cpp - Accesses through the generic proxy --------------------===//
//
// A plain access is LLVM's own. One with a mask or a cache hint is a single
// predicated instruction in assembly, where LLVM would branch.
//
//===----------------------------------------------------------------------===//

#include "Emitter.h"

using namespace mlir;
using namespace cake;
using namespace cake::nvvm;

namespace {

/// One load or store.
struct Access {
  Space space;
  /// A global pointer, or an offset in shared memory.
  Value address;
  Value mask;
  CacheHint cache = CacheHint::Normal;
  bool readOnly = false;
  /// The rank of the CTA whose shared memory it is, if one is named.
  Value peer = nullptr;

  bool isMasked() const { return !matchPattern(mask, m_One()); }
  bool isPlain() const {
    return !isMasked() && cache == CacheHint::Normal && !peer;
  }

  Value getPointer(Emitter &e) const {
    return space == Space::Global ? address : e.getSharedPointer(address);
  }
  Value getOperand(Emitter &e) const {
    if (!peer)
      return space == Space::Global ? address : e.getSharedAddress(address);
    Assembly ptx(e);
    std::string mapped = ptx.write(e.getI32Type());
    std::string local = ptx.read(e.getSharedAddress(address));
    std::string rank = ptx.read(peer);
    return ptx
        .emit("mapa.shared::cluster.u32 " + mapped + ", " + local + ", " +
              rank + ";")
        .front();
  }
};

/// The registers that carry a value to and from memory.
struct Carrier {
  Carrier(Emitter &e, Type source) : bytes(getByteWidth(source)) {
    type = Emitter::getElementType(source);
    if (type.getIntOrFloatBitWidth() < kWordBits)
      type = e.getIntegerType(std::min(bytes * CHAR_BIT, kWordBits));
    count = bytes / getByteWidth(type);
  }

  /// PTX has no 8-bit register.
  Type getOperandType(Emitter &e) const {
    return bytes == 1 ? e.getI16Type() : type;
  }
  Values toOperands(Emitter &e, Value source) const {
    Values values = e.regroup(e.getElements(source), type);
    if (bytes == 1)
      values[0] = LLVM::ZExtOp::create(e, e.getI16Type(), values[0]);
    return values;
  }
  std::string getSuffix() const {
    std::string width = ".b" + std::to_string(type.getIntOrFloatBitWidth());
    return count == 1 ? width : ".v" + std::to_string(count) + width;
  }
  std::string group(const std::string &operands) const {
    return count == 1 ? operands : "{" + operands + "}";
  }

  unsigned bytes;
  Type type;
  unsigned count;
};

/// The parts of an instruction that loads and stores have in common.
struct Spelling {
  Spelling(Emitter &e, Assembly &ptx, const Access &access)
      : qualifiers(("." + stringifySpace(access.space)).str()),
        address("[" + ptx.read(access.getOperand(e)) + "]") {
    if (access.isMasked())
      guard = "@" + ptx.read(access.mask) + " ";
    if (access.peer)
      qualifiers += "::cluster";
    if (access.readOnly)
      qualifiers += ".nc";
    if (access.cache != CacheHint::Normal)
      qualifiers += ".L1::" + stringifyCacheHint(access.cache).str();
    if (Value value = e.getCachePolicy(access.cache)) {
      qualifiers += ".L2::cache_hint";
      policy = ", " + ptx.read(value);
    }
  }

  std::string guard, qualifiers, address, policy;
};

} // namespace

static Values loadRegisters(Emitter &e, const Access &access,
                            const Carrier &carrier, Value other) {
  if (access.isPlain()) {
    Type type = carrier.count == 1
                    ? carrier.type
                    : VectorType::get(carrier.count, carrier.type);
    auto load =
        LLVM::LoadOp::create(e, type, access.getPointer(e), carrier.bytes);
    load.setInvariant(access.readOnly);
    return carrier.count == 1 ? Values{load} : e.unpack(load);
  }
  Assembly ptx(e);
  std::string data = access.isMasked()
                         ? ptx.update(carrier.toOperands(e, other))
                         : ptx.write(carrier.getOperandType(e), carrier.count);
  Spelling text(e, ptx, access);
  Values values =
      ptx.emit(text.guard + "ld" + text.qualifiers + carrier.getSuffix() + " " +
               carrier.group(data) + ", " + text.address + text.policy + ";");
  if (carrier.bytes == 1)
    values[0] = LLVM::TruncOp::create(e, carrier.type, values[0]);
  return values;
}

static void load(Emitter &e, const Access &access, Value other, Value result) {
  Carrier carrier(e, result.getType());
  e.bind(result, e.regroup(loadRegisters(e, access, carrier, other),
                           Emitter::getElementType(result.getType())));
}

static void store(Emitter &e, const Access &access, Value value) {
  Carrier carrier(e, value.getType());
  if (access.isPlain()) {
    Values values = e.regroup(e.getElements(value), carrier.type);
    LLVM::StoreOp::create(e, carrier.count == 1 ? values[0] : e.pack(values),
                          access.getPointer(e), carrier.bytes);
    return;
  }
  Assembly ptx(e);
  std::string data = ptx.read(carrier.toOperands(e, value));
  Spelling text(e, ptx, access);
  ptx.emit(text.guard + "st" + text.qualifiers + carrier.getSuffix() + " " +
           text.address + ", " + carrier.group(data) + text.policy + ";");
}

template <typename Op>
static Value getGlobalPointer(Emitter &e, Op op, Type accessed) {
  Value base = e.get(op.getBase());
  return LLVM::GEPOp::create(e, base.getType(),
                             Emitter::getElementType(accessed), base,
                             e.get(op.getOffset()));
}

static void lowerLoadGlobal(Emitter &e, hw::LoadGlobalOp op) {
  load(e,
       {Space::Global, getGlobalPointer(e, op, op.getType()),
        e.get(op.getMask()), op.getCache(), op.getReadOnly()},
       op.getOther(), op);
}

static void lowerStoreGlobal(Emitter &e, hw::StoreGlobalOp op) {
  store(e,
        {Space::Global, getGlobalPointer(e, op, op.getValue().getType()),
         e.get(op.getMask()), op.getCache()},
        op.getValue());
}

template <typename Op> static Access getSharedAccess(Emitter &e, Op op) {
  Access access = {Space::Shared, e.get(op.getAddress()), e.get(op.getMask())};
  if (op.getPeer())
    access.peer = e.get(op.getPeer());
  return access;
}

static void lowerLoadShared(Emitter &e, hw::LoadSharedOp op) {
  load(e, getSharedAccess(e, op), op.getOther(), op);
}

static void lowerStoreShared(Emitter &e, hw::StoreSharedOp op) {
  store(e, getSharedAccess(e, op), op.getValue());
}

static std::string spellAtomic(AtomicKind kind, Type type) {
  std::string bits = std::to_string(type.getIntOrFloatBitWidth());
  std::string name = stringifyAtomicKind(kind).str();
  switch (kind) {
  case AtomicKind::Add:
    return name + (type.isF32() ? ".f" : ".u") + bits;
  case AtomicKind::Min:
  case AtomicKind::Max:
    return name + ".s" + bits;
  case AtomicKind::Exchange:
    return "exch.b" + bits;
  default:
    return name + ".b" + bits;
  }
}

template <typename Op>
static void emitAtomic(Emitter &e, Op op, StringRef where, Value address) {
  Assembly ptx(e);
  std::string old = ptx.write(op.getType());
  std::string at = ptx.read(address);
  std::string value = ptx.read(e.get(op.getValue()));
  e.bind(op, ptx.emit("atom.relaxed." + where + "." +
                      spellAtomic(op.getKind(), op.getType()) + " " + old +
                      ", [" + at + "], " + value + ";"));
}

static void lowerAtomicGlobal(Emitter &e, hw::AtomicGlobalOp op) {
  emitAtomic(e, op, "gpu.global", getGlobalPointer(e, op, op.getType()));
}

static void lowerAtomicShared(Emitter &e, hw::AtomicSharedOp op) {
  emitAtomic(e, op, "cta.shared", e.getSharedAddress(e.get(op.getAddress())));
}

static void lowerTicket(Emitter &e, hw::TicketOp op) {
  Assembly ptx(e);
  std::string ticket = ptx.write(e.getI32Type());
  std::string counter = ptx.read(e.get(op.getCounter()));
  Value old =
      ptx.emit(llvm::formatv(
                   "{{ .reg .pred p; .reg .b32 lane, old;\n\t"
                   "mov.b32 lane, %laneid;\n\tsetp.eq.u32 p, lane, 0;\n\t"
                   "mov.b32 old, 0;\n\t"
                   "@p atom.relaxed.gpu.global.add.u32 old, [{1}], 1;\n\t"
                   "shfl.sync.idx.b32 {0}, old, 0, 31, -1; }",
                   ticket, counter))
          .front();
  e.bind(op, LLVM::UMinOp::create(e, old, e.get(op.getLimit())).getResult());
}

// These two are assembly because LLVM's intrinsics pass for accesses of one
// thread, which may be moved into a branch.

static std::string spellMatrices(VectorType type, bool transposed) {
  return ".sync.aligned.m8n8.x" + std::to_string(type.getNumElements()) +
         (transposed ? ".trans" : "") + ".shared.b16 ";
}

static void lowerLdmatrix(Emitter &e, hw::LdmatrixOp op) {
  Assembly ptx(e);
  std::string data = ptx.write(e.getI32Type(), op.getType().getNumElements());
  std::string at = ptx.read(e.getSharedAddress(e.get(op.getAddress())));
  e.bind(op,
         ptx.emit("ldmatrix" + spellMatrices(op.getType(), op.getTransposed()) +
                  "{" + data + "}, [" + at + "];"));
}

static void lowerStmatrix(Emitter &e, hw::StmatrixOp op) {
  Assembly ptx(e);
  std::string at = ptx.read(e.getSharedAddress(e.get(op.getAddress())));
  std::string data = ptx.read(e.getElements(op.getValue()));
  ptx.emit("stmatrix" +
           spellMatrices(op.getValue().getType(), op.getTransposed()) + "[" +
           at + "], {" + data + "};");
}

void cake::nvvm::addMemoryLowerings(Lowerings &table) {
  table.add<hw::LoadGlobalOp>(lowerLoadGlobal);
  table.add<hw::StoreGlobalOp>(lowerStoreGlobal);
  table.add<hw::AtomicGlobalOp>(lowerAtomicGlobal);
  table.add<hw::TicketOp>(lowerTicket);
  table.add<hw::LoadSharedOp>(lowerLoadShared);
  table.add<hw::StoreSharedOp>(lowerStoreShared);
  table.add<hw::AtomicSharedOp>(lowerAtomicShared);
  table.add<hw::LdmatrixOp>(lowerLdmatrix);
  table.add<hw::StmatrixOp>(lowerStmatrix);
}
