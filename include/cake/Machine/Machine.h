//===- Machine.h - Running a derived kernel warp by warp ------------------===//
//
// The machine runs a grid with real addresses, barriers and asynchronous
// agents, and judges it by the order that its synchronisation guarantees. See
// docs/verifier.md. Runs share nothing but their code, so they may run on
// several threads at once.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_MACHINE_MACHINE_H
#define CAKE_MACHINE_MACHINE_H

#include "cake/Findings/Finding.h"
#include "cake/Plan/Resolve.h"

#include <functional>
#include <memory>

namespace cake::machine {

//===----------------------------------------------------------------------===//
// Code
//===----------------------------------------------------------------------===//

/// A decoded kernel. It is immutable and refers to no IR.
struct Code;

/// What a value can decide, through arithmetic, branches and shared memory.
struct Influence {
  /// Whether, how often or on which barrier an op that synchronises, is
  /// collective or is asynchronous runs.
  bool synchronisation = false;
  /// Whether or where memory is accessed.
  bool addresses = false;
};

/// A place where runs of different sizes can part ways. Only those that have
/// some influence are listed.
struct Site {
  enum class Kind : uint8_t {
    /// An `scf.if`.
    Branch,
    /// An `scf.for` or an `scf.while`.
    Loop,
    /// An integer comparison. A minimum or a maximum counts as `left < right`.
    Comparison,
    /// A remainder, which counts as true when it is zero.
    Remainder,
  };
  Kind kind = Kind::Branch;
  SourceLocation location;
  Influence influence;
  /// How many loops enclose it.
  unsigned depth = 0;
  /// The number of its op in a pre-order walk of the kernel, which is 0 itself.
  unsigned position = 0;
};

const plan::Kernel &getKernel(const Code &code);
llvm::ArrayRef<Site> getSites(const Code &code);

/// The influence of the contents of each argument of the kernel's signature.
llvm::ArrayRef<Influence> getArgumentInfluence(const Code &code);

/// The length of the longest array of mbarriers, and at least 1.
unsigned getMaxStages(const Code &code);

/// Whether clusters wait for each other, so that the check use always runs the
/// whole grid.
bool waitsOnCounters(const Code &code);

//===----------------------------------------------------------------------===//
// Options
//===----------------------------------------------------------------------===//

enum class Use : uint8_t {
  /// Data is unknown, except in tensors whose `data` is not null and that the
  /// kernel only reads. Nothing is written through `data`.
  Check,
  /// Every tensor has `data`, and outputs are written in place.
  Simulate,
};

/// When something happens, among the times that synchronisation allows.
enum class Timing : uint8_t { Early, Late, Random };

/// Unknown data that the check use must fix to go on. Each is asked once in a
/// run, and the answer holds wherever the same value turns up again.
struct Question {
  enum class Kind : uint8_t {
    /// Element `element` of the integer argument `argument`.
    Element,
    /// The condition at `location`, as 0 or 1.
    Condition,
    /// The bound of a loop, or an integer made from a float, at `location`.
    Bound,
    /// How many tickets of the counter `argument` a cluster takes.
    Tickets,
  };
  Kind kind = Kind::Element;
  unsigned argument = 0;
  int64_t element = 0;
  SourceLocation location;
  /// The inclusive range of answers that the preconditions leave.
  int64_t min = 0, max = 0;
  /// What the machine would choose from its seed; in a result, what was chosen.
  int64_t answer = 0;
};

struct Options {
  Use use = Use::Check;

  /// The clusters to run, counted along x first; empty for the whole grid. A
  /// kernel without clusters has one CTA in each.
  std::vector<uint64_t> clusters;
  /// How many clusters run side by side; all do in a cooperative launch.
  unsigned residentClusters = 1;
  /// The size of the device that `runPlan` resolves grids for.
  unsigned multiprocessors = 4;

  /// The most warp instructions to run; 0 for no limit. A run that needs more
  /// is undecided.
  uint64_t budget = 0;

  /// Decides `Random` timings and the answers to questions. With 0 each answer
  /// is the allowed one nearest to 0; other seeds mix extremes with small
  /// values.
  uint64_t seed = 0;
  /// When warps run: `Early` favours low warps and low ranks, `Late` high ones.
  Timing warps = Timing::Early;
  /// A role that runs whenever it can, and one that runs only when nothing
  /// else can.
  std::string eagerRole, lazyRole;
  /// When asynchronous copies, and asynchronous matrix products, take effect.
  Timing copies = Timing::Late;
  Timing products = Timing::Late;
  /// Whether to run on as the hardware would after an error, until the kernel
  /// ends or hangs. Later findings may then be mere consequences.
  bool keepGoing = false;

  /// Check use: overrides the answer to a question. It is clamped to the range.
  std::function<int64_t(const Question &)> choose;
  /// Check use: integer inputs that steer synchronisation are always asked
  /// for. This asks for those that only steer addresses too; otherwise they
  /// stay ranges, which may prove their bounds or leave them undecided.
  bool sampleAddresses = true;
  /// Check use: each row of offsets starts and ends at its bounds.
  bool spanningOffsets = false;
  /// Check use: whether integer scalars that set no size hold their `bits`,
  /// rather than being unknown.
  bool knownScalars = false;
};

//===----------------------------------------------------------------------===//
// Results
//===----------------------------------------------------------------------===//

/// What a run saw at one site, over all threads.
struct SiteCoverage {
  bool reached = false;
  bool sawTrue = false, sawFalse = false;
  /// It met unknown data, and both sides were followed at once.
  bool sawUnknown = false;
  /// Of a loop: bit n is set if it made n trips; bit 63 stands for more too.
  uint64_t tripCounts = 0;
  /// Of a comparison or a remainder: the ranges of its known operands.
  int64_t minLeft = INT64_MAX, maxLeft = INT64_MIN;
  int64_t minRight = INT64_MAX, maxRight = INT64_MIN;
};

/// Something that a run relied on, beyond what PTX promises.
struct Assumption {
  /// `remote-release`, `sampled-data`, `precondition`, `assume`, and so on.
  std::string name;
  std::string message;
  SourceLocation location;
};

/// What a run filled and read of its buffers; see Unread.h.
struct BufferUse;

struct Result {
  /// One for each cause, with the launch's sizes as its `shape`. What could not
  /// be followed is a finding of the rule `undecided`.
  std::vector<Finding> findings;
  std::vector<Assumption> assumptions;
  /// Follows `getSites`. Only the check use of `run` fills it in.
  std::vector<SiteCoverage> sites;
  /// Only the check use of `run` records it.
  std::shared_ptr<BufferUse> buffers;
  /// In the order in which they were asked.
  std::vector<Question> questions;
  /// Warp instructions run.
  uint64_t steps = 0;
  /// Whether every thread that was asked for ran to its end.
  bool finished = false;
  /// Whether the run stopped on its budget.
  bool exhausted = false;
  /// Check use: the answers or the given contents broke an `assume` or a
  /// precondition, so the run stopped there and shows nothing.
  bool infeasible = false;

  bool hasErrors() const;
};

//===----------------------------------------------------------------------===//
// Running
//===----------------------------------------------------------------------===//

/// How many CTAs of `kernel`, in whole clusters and at least one cluster, a
/// device with so many multiprocessors holds at once.
int64_t getResidentCtas(const plan::Kernel &kernel, unsigned multiprocessors);

/// Runs one launch of `code`. Its `out` tensors start unwritten, and must end
/// written if the whole grid runs.
Result run(const Code &code, const plan::Launch &launch,
           const Options &options);

/// Runs the steps of `plan` in order, on a workspace of its own, and carries
/// what is unwritten from one step to the next. `codes` follows `plan.kernels`.
/// In the check use `values` need no data, and a grid of more clusters than
/// `options.clusters` lists runs only those. Fails if `values` do not fit.
llvm::Expected<Result>
runPlan(const plan::Plan &plan,
        llvm::ArrayRef<std::shared_ptr<const Code>> codes,
        llvm::ArrayRef<plan::Value> values, const Options &options);

} // namespace cake::machine

#endif // CAKE_MACHINE_MACHINE_H
