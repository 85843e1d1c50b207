//===- Code.h - A kernel as flat instructions -----------------------------===//

#ifndef CAKE_LIB_MACHINE_CODE_H
#define CAKE_LIB_MACHINE_CODE_H

#include "Numbers.h"
#include "cake/Machine/Machine.h"

namespace cake::machine {

enum class Opcode : uint8_t {
#define CAKE_MACHINE_OP(NAME, CLASS) NAME,
#include "Ops.def"
#undef CAKE_MACHINE_OP
};

enum class OpClass : uint8_t {
  Pure,
  /// Pure, but for a divisor of zero.
  Division,
  /// Each result is a copy of the operand in the same position.
  Move,
  Control,
  /// Matters to the checks on memory, but accesses none.
  Check,
  Memory,
  /// Synchronises, or starts something asynchronous.
  Sync,
  /// As `Sync`, and needs a full warp.
  Collective,
};

constexpr OpClass kOpClasses[] = {
#define CAKE_MACHINE_OP(NAME, CLASS) OpClass::CLASS,
#include "Ops.def"
#undef CAKE_MACHINE_OP
};

/// A comparison is the set of outcomes for which it is true.
enum Relation : uint8_t {
  kLess = 1,
  kEqual = 2,
  kGreater = 4,
  kUnordered = 8,
  kUnsigned = 16,
};

/// The relation that holds with the operands swapped.
constexpr uint8_t mirror(uint8_t relation) {
  return (relation & ~(kLess | kGreater)) | (relation & kLess) << 2 |
         (relation & kGreater) >> 2;
}

enum class ShuffleMode : uint8_t { Index, Up, Down, Xor };
enum class Atomic : uint8_t { Add, Min, Max, And, Or, Xor, Exchange };
enum BarrierForm : uint8_t { kArriveOnly = 1, kAligned = 2 };
enum ProductForm : uint8_t {
  kTransposedA = 1,
  kTransposedB = 2,
  kE4M3 = 4,
  kE5M2 = 8,
  kSparse = 16,
  kSecondPair = 32
};

enum TensorCoreForm : uint8_t { kPair = 1, kEightBits = 2 };

/// What a value can decide, as a set.
enum Steers : uint8_t {
  kSteersSync = 1,
  kSteersAddress = 2,
  /// Which side a select takes, and so whether poison is dropped.
  kSteersSelect = 4,
};

using Register = uint32_t;

/// In place of a buffer's position: only a register says which it is.
constexpr int32_t kAnyBuffer = INT32_MAX;

/// As in hardware, an address in a cluster has the CTA's rank in its top bits.
constexpr unsigned kRankShift = 24;

struct Instruction {
  Opcode opcode = Opcode::Exit;
  Type type = Type::I32, from = Type::I32;
  uint8_t variant = 0;
  /// Of its results; for a store, of what it stores; for `If` and `While`, of
  /// the condition.
  uint8_t steers = 0;
  /// Of `If` and `While`: some op under it synchronises.
  bool guardsSync = false;
  /// Of a read of shared memory: sizes or data may decide which bytes of a
  /// stage it reads.
  bool roams = false;
  uint32_t numResults = 0, numOperands = 0;
  /// After the operands come the registers that name its buffers.
  uint32_t numBuffers = 0;
  /// The results and then the operands, in `Code::registers`.
  uint32_t first = 0;
  const Register *results = nullptr, *operands = nullptr;
  int32_t resource = -1, second = -1, count = 0;
  uint32_t target = 0;
  uint32_t place = 0;
  /// The `Site::position` of its op.
  uint32_t source = 0;
  int32_t site = -1;

  OpClass getClass() const { return kOpClasses[static_cast<unsigned>(opcode)]; }
  /// Whether its address is one in the cluster, and so may be a peer's.
  bool reachesPeers() const {
    return (opcode == Opcode::LoadShared || opcode == Opcode::StoreShared) &&
           variant != 0;
  }
  /// Whether unknown results need their ranges and exact identities.
  bool isTracked() const {
    return (steers & (kSteersSync | kSteersAddress)) != 0;
  }
};

/// Where an instruction comes from.
struct Place {
  SourceLocation location;
  std::vector<Note> calls;
  /// It is part of a pipeline's release.
  bool releases = false;
  /// It is part of an authored load, which the CTAs of a multicast split
  /// evenly.
  bool splits = false;
};

struct Role {
  std::string name;
  unsigned first, warps, instances;
};

struct Buffer {
  std::string name, layout;
  uint32_t address, bytes, stageBytes;
  /// It shares memory with a buffer of another layout.
  bool reinterpreted = false;

  bool overlaps(const Buffer &other) const {
    return address < other.address + other.bytes &&
           other.address < address + bytes;
  }
  /// How far into its stage the byte at `at` lies.
  uint32_t getStageOffset(uint32_t at) const {
    return stageBytes != 0 ? (at - address) % stageBytes : at - address;
  }
};

struct TmemBuffer {
  std::string name;
  unsigned column, columns;
};

/// One mbarrier of a CTA.
struct MbarrierName {
  std::string name, part;
  uint32_t address;
  unsigned index, count;
};

struct NamedBarrierName {
  std::string name;
  unsigned first, count;
};

/// The text of an `expect` or an `assume`.
struct Claim {
  Rule rule;
  std::string message, help, resource;
};

struct LoopInfo {
  bool counted = false;
  /// The registers that, with memory if it `polls`, decide whether it goes on.
  std::vector<Register> state;
  bool polls = false;
  /// It polls with an atomic that does not count, so another thread must end
  /// it.
  bool waits = false;
};

/// How a kernel's code uses one of its arguments.
struct ArgumentUse {
  uint8_t steers = 0;
  /// The first instruction that can write it.
  std::optional<uint32_t> writer;
  /// Something other than an atomic accesses it.
  bool plainAccess = false;
  /// The integer tensors whose contents decide which elements are written.
  llvm::SmallVector<unsigned, 2> placers;
  /// A `while` takes tickets from it, so one CTA can take any share of them.
  bool drawnInLoop = false;
};

struct Code {
  Code() = default;
  Code(const Code &) = delete;
  Code &operator=(const Code &) = delete;

  plan::Kernel kernel;
  /// Place 0 is the kernel itself.
  std::vector<Place> places;
  std::vector<Instruction> instructions;
  std::vector<Register> registers;
  unsigned numRegisters = 0;
  /// Register n holds parameter n. These hold constants.
  std::vector<std::pair<Register, int64_t>> constants;
  /// The registers that hold handles of accumulators.
  std::vector<Register> handles;

  std::vector<Role> roles;
  std::vector<Buffer> buffers;
  std::vector<TmemBuffer> tmemBuffers;
  bool usesTmem = false, waitsOnCounters = false;
  /// In the order of their addresses.
  std::vector<MbarrierName> mbarriers;
  std::vector<NamedBarrierName> named;
  std::vector<Claim> claims;
  std::vector<LoopInfo> loops;
  /// The positions of the `Converge` instructions.
  std::vector<uint32_t> convergences;

  std::vector<Site> sites;
  std::vector<ArgumentUse> arguments;
  std::vector<Influence> argumentInfluence;

  uint32_t getPosition(const Instruction &instruction) const {
    return &instruction - instructions.data();
  }
};

/// Works out what each value steers, and from that the sites. Each value must
/// still have a register of its own.
void findInfluence(Code &code);

/// The operands that decide which shared memory `op` reads; none if it reads
/// none.
llvm::ArrayRef<Register> getReadOperands(const Instruction &op);
/// Sets `Instruction::roams`. It too needs a register for each value.
void findRoamingReads(Code &code);

/// Lets values whose lives do not overlap share a register.
void allocateRegisters(Code &code);

} // namespace cake::machine

#endif // CAKE_LIB_MACHINE_CODE_H
