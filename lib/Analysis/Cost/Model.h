//===- Model.h - The parts of the cost model ------------------------------===//
//
// A launch is timed by replaying the trace of its heaviest cluster on a model
// of that cluster's multiprocessors. The rest of the grid is there as load on
// L2 and DRAM. Times are in the multiprocessor's cycles unless they are named
// otherwise.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_LIB_ANALYSIS_COST_MODEL_H
#define CAKE_LIB_ANALYSIS_COST_MODEL_H

#include "cake/Analysis/Cost.h"
#include "cake/Machine/Timed.h"
#include "cake/Target/Target.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>

namespace cake::cost {

using timed::Action;
using Kind = Action::Kind;

constexpr unsigned kSchedulers = 4;
/// Each scheduler has its own of the first few resources. Its last pipe is the
/// banks of the register file, which count as issue slots in a report.
constexpr unsigned kBanks = static_cast<unsigned>(Limit::Shared),
                   kPipes = kBanks + 1;
constexpr double kNsPerUs = 1000;
/// The least gain that a hint reports, as a part of the time.
constexpr double kLeastGain = 0.05;

constexpr unsigned indexOf(Limit limit) { return static_cast<unsigned>(limit); }

/// One launch, with all that no hint changes.
struct Model {
  const timed::Listing &listing;
  const plan::Launch &launch;
  const Calibration &card;
  Assembly assembly;
  /// By argument: an earlier launch has left it in L2.
  std::vector<bool> warm;
  timed::Survey survey;
  timed::Trace trace;

  unsigned getClusterCtas() const {
    const std::array<unsigned, 3> &cluster = listing.kernel.cluster;
    return cluster[0] * cluster[1] * cluster[2];
  }
  uint64_t getCtas() const {
    return uint64_t(launch.grid[0]) * launch.grid[1] * launch.grid[2];
  }
  /// From the end of a CTA to the start of the next in its place.
  double getTurnaround() const {
    double warps =
        std::max(double(listing.kernel.threads) / kWarpSize - kSchedulers, 0.0);
    return card.ctaTurnaroundCycles + warps * card.ctaWarpCycles;
  }
  /// The bytes of one execution, which are nominal if the trace has none.
  double getBytes(uint32_t action, double timed::Footprint::*sum) const {
    if (trace.footprints.empty() || trace.footprints[action].samples == 0)
      return listing.actions[action].bytes;
    return trace.footprints[action].mean(trace.footprints[action].*sum);
  }
};

/// How many CTAs a multiprocessor holds.
unsigned getOccupancy(const plan::Kernel &kernel, unsigned registers,
                      unsigned moreSharedBytes = 0);
/// How many multiprocessors clusters of this size can use.
unsigned getUsableMultiprocessors(const Calibration &card, unsigned ctas);

/// Why `card` cannot time `listing`, or nothing.
std::string findGap(const Calibration &card, const timed::Listing &listing);

/// One thing that a hint proposes. `target` is given with each kind.
struct Change {
  enum class Type : uint8_t {
    None,
    /// The array of empty barriers, which gets `stages` more.
    Stages,
    /// The action of a wait, which then waits for what is one older.
    Lag,
    /// Accesses to shared or to global memory, all of them.
    Spread,
    Coalesce,
    /// The first team of a role, which gets twice the warps.
    Widen,
    Unspill,
  };
  Type type = Type::None;
  uint32_t target = 0;
  unsigned stages = 0, sharedBytes = 0;
};

//===----------------------------------------------------------------------===//
// Stretches
//===----------------------------------------------------------------------===//

/// What one warp's `Work` or `Product` takes.
struct Stretch {
  /// With the multiprocessor to itself.
  double cycles = 0;
  std::array<double, kPipes> pipes = {};
  /// Of the path to shared memory and L1, which all schedulers share.
  double shared = 0;
};

/// By action.
std::vector<Stretch> schedule(const Model &model, const Change &change);

//===----------------------------------------------------------------------===//
// Traffic
//===----------------------------------------------------------------------===//

/// Where the bytes of one access go.
struct Route {
  /// The part of a trace's bytes that moves at all.
  double scale = 1;
  /// For each byte: what L2 takes for the data and for the requests, and the
  /// lines.
  double dataNs = 0, requestNs = 0, lines = 0;
  /// The bytes of DRAM for each of L2, and the part of the requests that waits
  /// for DRAM.
  double dram = 0, misses = 0;
  /// All CTAs read the same few bytes, so only the first on a multiprocessor
  /// misses L1.
  bool common = false;
  /// Of an atomic: the part of the CTAs that meets on one address.
  double contention = 0;
};

/// Of the whole grid.
struct Traffic {
  /// By action.
  std::vector<Route> routes;
  double l2Ns = 0, dramReads = 0, dramWrites = 0;
  /// Each tensor once, or as much of it as is accessed.
  double leastBytes = 0;
  /// What DRAM takes for a written byte, among this launch's reads.
  double writeNs = 0;
};

Traffic findTraffic(const Model &model, const Change &change);

//===----------------------------------------------------------------------===//
// Replays
//===----------------------------------------------------------------------===//

struct ReplaySetup {
  const Model &model;
  const Change &change;
  const std::vector<Stretch> &stretches;
  const Traffic &traffic;
  double ghz;
  unsigned occupancy;
  /// The trace runs once for each, and stands for so many clusters.
  std::vector<double> weights;
  /// In order: the part of the trace's work that each CTA of the grid does.
  /// Empty if others take the place of those that end.
  std::vector<double> shares;
  /// The part of the launch that is replayed.
  double coverage = 1;
  /// CTAs follow each other, so the multiprocessors drift apart.
  bool drifts = false;
  bool records = false;
};

/// What the first warp of a team did, by action.
struct TeamRecord {
  std::vector<double> cycles, visits, firstCycles;
  /// The last latch that each wait was for.
  std::vector<uint32_t> latches;
  double end = 0;
};

struct Span {
  /// A copy or a product, rather than the warp's own step.
  bool async;
  uint32_t team, action;
  double start, end;
};

struct Replayed {
  /// For each run of the trace.
  std::vector<double> ends;
  double end = 0;
  bool finished = false;
  /// Of the first run.
  std::vector<TeamRecord> teams;
  std::vector<Span> spans;
};

Replayed replay(const ReplaySetup &setup);

//===----------------------------------------------------------------------===//
// Launches
//===----------------------------------------------------------------------===//

struct Timing {
  double timeUs = 0, ghz = 0;
  unsigned occupancy = 0;
  double waves = 0;
  /// The mean multiprocessor's work, as a part of the busiest one's.
  double balance = 1;
  std::array<double, kResources> termsUs = {};
  /// The records are for the CTA's whole life.
  Replayed replayed;
};

/// Fills in `model.trace`.
void traceHeaviest(Model &model);
/// `ghz` is a first guess at the clock, or 0.
Timing timeLaunch(const Model &model, const Change &change, double ghz = 0,
                  bool records = false);

LaunchTime describeLaunch(const Model &model, const Timing &timing);

/// `roles` says where each role stands in the source, if that is known.
std::vector<Hint> findHints(const Model &model, const Timing &timing,
                            const std::map<std::string, SourceLocation> &roles);

/// One of a plan's kernels, ready to be estimated.
struct Subject {
  timed::Listing listing;
  std::map<std::string, SourceLocation> roles;
};

/// `subjects` follows `plan.kernels`.
llvm::Expected<Estimate> estimatePlan(const plan::Plan &plan,
                                      llvm::ArrayRef<Subject> subjects,
                                      const Options &options);

} // namespace cake::cost

#endif // CAKE_LIB_ANALYSIS_COST_MODEL_H
