//===- State.h - Warps, CTAs, clusters and the run that holds them --------===//

#ifndef CAKE_LIB_MACHINE_STATE_H
#define CAKE_LIB_MACHINE_STATE_H

#include "BarrierState.h"
#include "Counters.h"
#include "InFlight.h"
#include "Memory.h"
#include "Tmem.h"
#include "llvm/ADT/DenseSet.h"

#include <deque>

namespace cake::machine {

struct Cluster;

/// A range that holds for the unknown value with this identity.
struct Fact {
  uint64_t identity;
  int64_t min, max;
};

//===----------------------------------------------------------------------===//
// Warps
//===----------------------------------------------------------------------===//

/// A branch or a loop that a warp is inside.
struct Frame {
  /// The warp's `active`, `maybe` and `doubtful` lanes outside.
  Lanes entry, maybe, doubtful;
  /// The lanes that have yet to run the else arm.
  Lanes pending;
  /// The lanes that have given results.
  Lanes done;
  /// The lanes whose condition was unknown, and what is known of it.
  Lanes undecided;
  Unknown condition;
  uint32_t facts;
  /// The position of a loop's `While`.
  uint32_t test;
  uint64_t trips;
  /// The trips made on an unknown condition.
  uint32_t guesses;
  /// A loop's state at an earlier trip, and the run's `changes` then.
  uint64_t state, changes;
};

struct Warp {
  enum class Status : uint8_t {
    Ready,
    Running,
    /// It could go on, but lets all others go first.
    Lagging,
    Blocked,
    /// It polls memory that has not changed.
    Spinning,
    /// It met a fault that it cannot go past.
    Halted,
    Exited,
  };

  Warp(Cluster &cluster, Cta &cta, unsigned index);

  Value &operator[](Register reg) { return values[reg]; }
  const Value &operator[](Register reg) const { return values[reg]; }
  LaneBits getBits(Register reg) const {
    return values[reg].varying
               ? LaneBits{&laneBits[size_t(reg) * kWarpSize], kWarpSize - 1}
               : LaneBits{&values[reg].bits, 0};
  }
  /// Where a varying value keeps its lanes.
  int64_t *getStorage(Register reg) {
    return &laneBits[size_t(reg) * kWarpSize];
  }
  /// The lanes, of any activity, whose known bits are not zero.
  Lanes getTrueLanes(Register reg) const;
  void copy(Register to, Register from) {
    values[to] = values[from];
    if (values[from].varying)
      std::memcpy(getStorage(to), getStorage(from),
                  kWarpSize * sizeof(int64_t));
  }

  /// The position of the instruction that it is running.
  uint32_t here() const { return next - 1; }
  Event makeEvent() const { return {here(), knowledge.now(), index}; }
  /// Whether all of `lanes` know that `event` has happened.
  bool knows(Lanes lanes, const Event &event) const;

  /// Its last wait on another barrier of the stage that the mbarrier with this
  /// position in a CTA belongs to.
  Time getLastStageWait(unsigned mbarrier) const;

  /// Stops at this instruction, and runs it again with `resumed` set.
  void suspend(Status reason, const void *object = nullptr) {
    --next;
    status = reason;
    blockedOn = object;
    resumed = true;
  }

  Run &run;
  Cluster &cluster;
  Cta &cta;
  /// In the cluster, and in the CTA.
  unsigned index, local;
  const Role *role = nullptr;

  Status status = Status::Ready;
  const void *blockedOn = nullptr;
  bool resumed = false;
  /// The time slices that it has used up.
  uint64_t slices = 0;
  uint32_t next = 0;
  /// The lanes that exist, and that run the current instruction.
  Lanes live, active;
  /// The lanes that are here only if unknown data says so; and those of them
  /// for which perhaps no data does.
  Lanes maybe = 0, doubtful = 0;
  llvm::SmallVector<Frame, 8> frames;
  /// What the enclosing branches say of unknown values.
  llvm::SmallVector<Fact, 0> facts;

  std::vector<Value> values;
  std::unique_ptr<int64_t[]> laneBits;
  Knowledge knowledge;
  /// When its lanes last waited for each other without ordering memory.
  Time converged = 0;
  unsigned registerBudget;

  /// The round of a named barrier that it waits for.
  uint32_t round = 0;
  /// Its arrivals at the cluster's barrier, and its waits.
  uint32_t clusterArrivals = 0, clusterWaits = 0;
  /// By the mbarrier's position in a CTA: its last wait, and its last release
  /// of a pipeline's slot.
  std::vector<Event> lastWaits, lastReleases;
  /// How often it has run each `Converge`.
  std::vector<uint32_t> convergences;

  ThreadCopies copies;
  std::vector<BulkStore> stores;
  std::array<uint32_t, kWarpSize> bulkGroups = {};

  std::vector<Accumulator> accumulators;
  std::vector<Product> products;
  /// The completions of its committed groups of products that no wait has
  /// covered, and of the open group or 0.
  llvm::SmallVector<Time, 4> productGroups;
  Time openGroup = 0;
  uint32_t productFences = 0;

  /// Made when it learns where tensor memory is.
  std::unique_ptr<TmemUser> tmem;
};

struct Cta {
  Cta(Cluster &cluster, unsigned rank);

  unsigned rank;
  std::array<unsigned, 3> id;
  SharedMemory shared;
  /// Made when it is allocated.
  std::unique_ptr<TensorMemory> tmem;
  /// The query that showed it that no cluster was left to cancel.
  std::optional<uint32_t> failedCancel;
  std::array<RoundBarrier, kNamedBarriers> named;
  unsigned liveWarps;
  /// Registers, for each lane of a warp, that no warp holds.
  unsigned freeRegisters = 0;
  /// What its warps knew when they exited.
  Clock exits;
  /// For each warp of another CTA, its last arrival here and on which mbarrier.
  std::vector<std::pair<Event, unsigned>> visits;
  /// The last loads and stores that warps of other CTAs have made here.
  std::vector<Access> peerAccesses;
  /// For each `Converge` and first warp of a group: the values of each visit.
  std::vector<std::vector<uint64_t>> convergences;
};

struct Cluster {
  Cluster(Run &run, uint64_t index, uint32_t serial);
  Cluster(const Cluster &) = delete;
  Cluster &operator=(const Cluster &) = delete;

  Clock makeClock() const;
  /// The number of a new completion, which no wait has seen.
  Time addCompletion() {
    completions.push_back(0);
    return static_cast<Time>(completions.size() - 1);
  }
  /// After those of the mbarriers, a clock has a count for each warp: the time
  /// up to which its `tcgen05` products and copies are done.
  unsigned getRetirement(unsigned warp) const {
    return mbarriers.size() + warp;
  }
  bool knowsRetired(const Clock &clock, const Access &access) const {
    return clock.getPhases(getRetirement(access.warp)) >= access.time;
  }
  /// Readies the warps that are blocked on `object`.
  void wake(const void *object);

  Run &run;
  uint64_t index;
  uint32_t serial;
  std::deque<Cta> ctas;
  std::vector<Warp> warps;
  unsigned liveWarps;
  /// CTA by CTA.
  std::vector<Mbarrier> mbarriers;
  RoundBarrier barrier;
  /// For each completion, when its issuer's wait saw it, or 0.
  std::vector<Time> completions = {0};
  /// Simulate use: the loads whose bytes have yet to land.
  std::deque<BulkLoad> loads;
  /// Check use: by counter, how many more tickets it gets.
  llvm::SmallDenseMap<unsigned, int64_t, 1> ticketShares;
  /// How many more clusters it can cancel, once it has tried.
  std::optional<uint64_t> cancels;
};

/// One launch.
struct Run {
  Run(const Code &code, const plan::Launch &launch,
      llvm::ArrayRef<Tensor *> tensors, const Options &options, Result &result);

  void execute();
  /// The index of the next cluster of this run, which then counts as started.
  std::optional<uint64_t> takeCluster();
  /// How many clusters have yet to start.
  uint64_t countUnstarted() const { return totalClusters - started; }
  /// The index of a cluster that now never starts, if one can be spared.
  std::optional<uint64_t> cancelCluster();

  /// Takes a finding, unless its cause has one already.
  void submit(Finding finding);
  /// Ends the run, whatever the options say.
  void stop();
  void assume(llvm::StringRef name, const llvm::Twine &message,
              uint32_t place = 0);
  /// Whether this is the first time that `instruction` breaks `rule`, against
  /// the instruction `other`. It saves wording the same thing again.
  bool isFirst(uint32_t instruction, Rule rule, uint32_t other = 0) {
    return mentioned
        .insert(
            {instruction, uint64_t(other) << 8 | static_cast<unsigned>(rule)})
        .second;
  }
  /// The same for an assumption that `instruction` relies on.
  bool isFirstAssumption(uint32_t instruction) {
    return isFirst(instruction, Rule::BrokenAssumption);
  }

  uint64_t random() { return randomState = mix(randomState, 1); }
  /// An identity that nothing else has.
  uint64_t freshIdentity() { return mix(++identities, UINT64_MAX); }
  bool isLate(Timing timing) {
    return simulate && (timing == Timing::Late ||
                        (timing == Timing::Random && random() % 2 == 0));
  }
  /// Lets the scheduler choose again after `warp` may have woken others.
  void offerTurn(Warp &warp) const {
    if (preempts && warp.status == Warp::Status::Running)
      warp.status = Warp::Status::Ready;
  }

  const Code &code;
  const plan::Launch &launch;
  /// For each argument; null for a scalar.
  llvm::ArrayRef<Tensor *> tensors;
  const Options &options;
  Result &result;
  const bool simulate;
  const bool preempts;
  const unsigned ctaWarps, clusterCtas;

  /// The registers that every warp starts with.
  std::vector<Value> presets;
  std::vector<std::unique_ptr<Cluster>> resident;
  /// How many clusters run, and whether they are all of the grid.
  uint64_t totalClusters = 0;
  bool wholeGrid = true;
  /// By argument: the next ticket of a counter.
  llvm::SmallDenseMap<unsigned, int64_t, 1> tickets;
  Counters counters;
  /// Some thread has waited for the launch before; and some thread has let the
  /// next one start without knowing of such a wait.
  bool awaitedEarlier = false, passedOnEarly = false;
  Warp *running = nullptr;
  bool stopped = false;
  /// A finding that a race may yet explain.
  std::optional<Finding> provisional;
  /// Goes up when memory changes.
  uint64_t changes = 0;
  /// Check use: some data was chosen, and may have decided what is written.
  bool hasChosen = false;

  /// What holds everywhere of unknown values, by identity.
  llvm::DenseMap<uint64_t, std::pair<int64_t, int64_t>> ranges;
  /// What follows if an unknown condition is false, and if it is true.
  llvm::DenseMap<uint64_t, std::array<llvm::SmallVector<Fact, 1>, 2>> implied;
  /// The questions of earlier launches come before this one.
  size_t firstQuestion = result.questions.size();
  /// The first few answers that are not elements of an argument.
  std::vector<Note> choices;
  llvm::DenseMap<std::pair<uint64_t, uint32_t>, std::unique_ptr<OperandShape>>
      operandShapes;

private:
  llvm::DenseSet<std::pair<uint32_t, uint64_t>> mentioned;
  /// The clusters that run, unless all do, and how many have been taken.
  std::vector<uint64_t> chosen;
  uint64_t started = 0;
  /// How far from the grid's end the clusters that do not run are cancelled.
  uint64_t passedOver = 0;
  uint64_t randomState, identities = 0;
};

#define CAKE_MACHINE_OP(NAME, CLASS)                                           \
  void execute##NAME(Warp &warp, const Instruction &op);
#include "Ops.def"
#undef CAKE_MACHINE_OP

//===----------------------------------------------------------------------===//
// What the topics need from each other
//===----------------------------------------------------------------------===//

/// Gives `to` the value of `from` in the lanes `take`, and keeps its own in the
/// lanes `keep`. In lanes of both, `condition` decides.
void merge(Warp &warp, const Instruction &op, Register to, Register from,
           Lanes keep, Lanes take, const Unknown &condition);

/// Returns false, after a finding, unless each active lane of `reg` is known
/// and free of poison. `what` is what it decides.
bool requireKnown(Warp &warp, const Instruction &op, Register reg,
                  const char *what);

/// The position in the cluster of the initialised mbarrier at `address` in CTA
/// `rank`. Returns nothing after a fault.
std::optional<unsigned> findMbarrier(Warp &warp, const Instruction &op,
                                     Lanes lanes, int64_t rank,
                                     int64_t address);
/// Blames a fault of an mbarrier's pipeline on a slot that was released twice.
/// Returns false if none was.
bool reportRepeatedRelease(const Cluster &cluster, unsigned position);
/// One arrival for each of `lanes`, on the mbarrier at this position.
void arrive(Warp &warp, const Instruction &op, Lanes lanes, unsigned position);
/// Finds the release by `reader` that let `writer` in: one of a slot that
/// `writer` has acquired, and that `reader` has not waited for since. Returns
/// the position of its barrier in a CTA.
std::optional<unsigned> findRelease(const Warp &reader, const Warp &writer,
                                    bool writerIsRunning);
/// Counts the bytes of a copy that `lane` issues, and returns their phase.
int32_t countBytes(Warp &warp, const Instruction &op, unsigned lane,
                   unsigned mbarrier, uint32_t bytes);
/// The bytes of a copy that was counted in `phase` have landed.
void landBytes(Cluster &cluster, unsigned mbarrier, int32_t phase);
void landLoad(Cluster &cluster, size_t position);
/// Lands the `cp.async` that the completed phases of an mbarrier waited for.
void landSignalledCopies(Cluster &cluster, unsigned mbarrier);

/// Calls `visit` for each CTA that a request with addresses in the cluster
/// reaches, with the lanes and the addresses there. Returns false after a
/// fault.
bool forEachPeer(Warp &warp, const Instruction &op, const Request &request,
                 llvm::function_ref<bool(Cta &, Request &)> visit);
/// Reports an access to another CTA that can miss that CTA's life.
void visitPeer(Warp &warp, const Access &access, Cta &peer);

/// Reports an access to the tensor `argument` that can overlap the launch
/// before.
void checkEarlierLaunches(Warp &warp, unsigned argument, Access::Kind kind,
                          Lanes lanes);
/// Reports the constant inputs that are `unsettled`.
void checkConstants(Run &run);

/// What each topic does and checks when a warp, and then its CTA, exits.
void exitProducts(Warp &warp);
void exitStores(Warp &warp);
void exitClusterBarrier(Warp &warp);
void exitConvergence(Cluster &cluster, Cta &cta);
void exitCopies(Cluster &cluster, Cta &cta);
void exitTmem(Cluster &cluster, Cta &cta);
void exitMbarriers(Cluster &cluster, Cta &cta);
void exitPeerAccesses(Cluster &cluster, Cta &cta);
/// Lets the stores that no wait covered reach their tensors.
void finishStores(Warp &warp);
/// Keeps what the signals of a cluster that has ended refer to.
void exitSignals(Cluster &cluster);

/// Reports why no warp of `cluster` can go on.
void reportStall(Cluster &cluster);

} // namespace cake::machine

#endif // CAKE_LIB_MACHINE_STATE_H
