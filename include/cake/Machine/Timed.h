//===- Timed.h - What a launch does that takes time -----------------------===//
//
// The machine's timed use runs only the instructions that steer a kernel. It
// counts what the whole grid does, and records what one cluster does, step by
// step. It knows no clock: the cost model replays the record. See docs/cost.md.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_MACHINE_TIMED_H
#define CAKE_MACHINE_TIMED_H

#include "cake/Machine/Machine.h"

namespace cake::timed {

constexpr unsigned kSectorBytes = 32;
/// Of a line of the caches, and of one pass over the banks of shared memory.
constexpr unsigned kWavefrontBytes = 128;

//===----------------------------------------------------------------------===//
// Listings
//===----------------------------------------------------------------------===//

/// The part of a multiprocessor that an instruction needs.
enum class Unit : uint8_t {
  /// The assembler leaves no instruction for it.
  None,
  /// The same integer for all lanes.
  Scalar,
  Fma,
  Imad,
  Alu,
  Mufu,
  Pack,
  Convert,
  Shuffle,
  Shared,
  Global,
  Mma,
  /// These two follow all that stands before them.
  Control,
  Branch,
};

/// One instruction, as the assembler is likely to write it.
struct Operation {
  Unit unit = Unit::None;
  /// The cycles that it takes to issue: two operands in one bank of the
  /// register file are read in turn.
  uint8_t turns = 1;
  uint32_t place = 0;
  /// The action of an access to memory.
  int32_t access = -1;
  llvm::SmallVector<uint32_t, 3> inputs, outputs;
};

/// A place in a kernel where time passes.
struct Action {
  enum class Kind : uint8_t {
    /// The operations from `begin` to `end`, which never wait for another warp.
    Work,
    /// The first use of what `loads` fetch.
    Await,
    /// An access to shared memory, which is part of some `Work`.
    Shared,
    Load,
    Store,
    AsyncLoad,
    AsyncCommit,
    AsyncWait,
    BulkLoad,
    /// In a trace: the bytes of the last `BulkLoad` reach a CTA.
    Land,
    BulkStore,
    BulkCommit,
    BulkWait,
    /// A group of `count` instructions of `columns` columns each.
    Product,
    ProductWait,
    Fence,
    /// A signal to other CTAs, or a wait for one that has been given.
    Counter,
    /// An arrival; and one that is made when the warp's `cp.async` have landed.
    Signal,
    AsyncSignal,
    Wait,
    /// Something that the cost model has no times for.
    Other,
  };
  Kind kind = Kind::Work;
  uint32_t place = 0;
  bool inLoop = false;
  /// The tensor's argument, or the buffer.
  int32_t resource = -1;
  /// The most that one warp moves, or for a `Product` what one instruction
  /// reads from shared memory. A bulk copy moves it in `rows` pieces.
  uint32_t bytes = 0, rows = 0;
  /// Of a wait for groups: how many may stay in flight.
  uint32_t count = 0;
  uint32_t columns = 0;
  uint32_t begin = 0, end = 0;
  /// A warp's matrix operations, and how many of them the tensor cores do in
  /// the time of one on 16 bits.
  double flops = 0, rate = 1;
  bool atomic = false;
  /// Of a `BulkWait`: the source need only have been read.
  bool sourceOnly = false;
  /// A `Signal` orders memory for the whole cluster, a `BulkLoad` is
  /// multicast, or a `Shared` access names a peer.
  bool far = false;
  /// Of a `Load`: it passes through L1.
  bool cached = false;
  llvm::SmallVector<uint32_t, 2> loads;
};

/// An array of mbarriers.
struct Ring {
  std::string name, part;
  unsigned stages = 1;
  uint32_t place = 0;
};

struct Team {
  std::string role;
  unsigned instance = 0, first = 0, warps = 0;
};

struct Slice;

/// A kernel without what a compiler would remove.
struct Listing {
  plan::Kernel kernel;
  std::vector<SourceLocation> places;
  /// For each place, the calls that lead to it.
  std::vector<std::vector<Note>> calls;
  std::vector<Operation> operations;
  uint32_t numValues = 0;
  std::vector<Action> actions;
  std::vector<Ring> rings;
  std::vector<std::string> buffers;
  /// One team without a role, if the kernel has none.
  std::vector<Team> teams;
  /// An estimate of the registers that a thread needs, and the `Work` that
  /// needs the most.
  unsigned registers = 0;
  uint32_t fullest = 0;
  /// Its roles have register budgets, so it starts with all that it may have.
  bool hasBudgets = false;
  /// The first instruction that is an `Other`.
  std::string unmodelled;
  std::shared_ptr<const Slice> slice;
};

/// `code` must come from `decodeValues`.
Listing makeListing(const machine::Code &code);

//===----------------------------------------------------------------------===//
// Surveys
//===----------------------------------------------------------------------===//

/// What a grid does, from a sample of its CTAs and of their loops' trips. Work
/// is a rough count of cycles, and only its ratios mean anything.
struct Survey {
  /// The work of each CTA of the sample.
  std::vector<double> works;
  /// CTAs draw their work from a counter. The longest piece of it, and the
  /// mean of the last that each CTA takes.
  bool dynamic = false;
  double longestPiece = 0, lastPiece = 0;
  /// The cluster with the most work. For each warp of its first CTA, how often
  /// it takes each action.
  uint64_t heaviest = 0;
  std::vector<std::vector<double>> counts;
  /// By action: how often the warps of the mean CTA take it, together.
  std::vector<double> executions;
  /// By action: how many of the first `neighbours` CTAs begin at one address.
  std::vector<double> sharing;
  /// By action: the same among a few CTAs that follow each other.
  std::vector<double> adjacency;
  /// By bulk copy: the bytes of the box around what those CTAs copy for their
  /// first piece of work, and how often they copy.
  std::vector<double> reach, reachVisits;
  unsigned neighbours = 1;
  /// What had to be guessed.
  std::vector<machine::Assumption> assumptions;
};

/// `resident` CTAs run at once. Tensors need no data.
Survey survey(const Listing &listing, const plan::Launch &launch,
              unsigned multiprocessors, uint64_t resident);

//===----------------------------------------------------------------------===//
// Traces
//===----------------------------------------------------------------------===//

constexpr uint32_t kNoLatch = UINT32_MAX;

/// One phase of an mbarrier, or one round of another barrier.
struct Latch {
  enum class Kind : uint8_t { Mbarrier, Named, Cluster };
  Kind kind = Kind::Mbarrier;
  /// The CTA that holds it.
  uint8_t rank = 0;
  /// The trace holds all its signals.
  bool complete = false;
  uint32_t signals = 0;
  /// Of an mbarrier: its array, and the latch of the slot before it.
  uint32_t ring = 0, previous = kNoLatch;
  /// What copies bring to it.
  uint32_t bytes = 0;
};

struct Step {
  Action::Kind kind;
  uint32_t action;
  /// A latch, or the bytes that go to or come from L2.
  uint32_t value;
};

/// The sums over the samples of one access.
struct Footprint {
  double samples = 0;
  /// The bytes that the lanes ask for, the sectors that L2 serves, and the
  /// pairs of sectors that DRAM would.
  double usefulBytes = 0, movedBytes = 0, burstBytes = 0;
  /// The passes over the banks or the lines, and the fewest for so many bytes.
  double wavefronts = 0, idealWavefronts = 0;
  /// The lines that L2 is asked for.
  double requests = 0;

  double mean(double sum) const { return samples == 0 ? 0 : sum / samples; }
};

/// The start, or all, of what one cluster does.
struct Trace {
  /// CTA by CTA.
  std::vector<std::vector<Step>> warps;
  std::vector<bool> exited;
  std::vector<Latch> latches;
  /// By action.
  std::vector<Footprint> footprints;
  size_t steps = 0;
  bool complete = false;
  /// A wait that never ends, if the cluster hangs.
  std::optional<uint32_t> stuck;
};

/// Stops after about `budget` steps. Each CTA has `cacheBytes` of L1.
Trace trace(const Listing &listing, const plan::Launch &launch,
            unsigned multiprocessors, uint64_t cluster, size_t budget,
            unsigned cacheBytes);

} // namespace cake::timed

#endif // CAKE_MACHINE_TIMED_H
