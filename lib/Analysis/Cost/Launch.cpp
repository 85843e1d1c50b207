//===- Launch.cpp - From a replay to the time of a whole grid -------------===//
//
// A replay has a fixed budget of steps. The trips that a trace leaves out take
// as long as those that it holds, and so do the waves that are not replayed.
//
//===----------------------------------------------------------------------===//

#include "Model.h"

#include <numeric>

using namespace cake;
using namespace cake::cost;

/// The steps of one replay.
constexpr size_t kBudget = 60'000;
constexpr uint64_t kMostWaves = 12;
/// CTAs whose mean work is this close to the heaviest count as equal.
constexpr double kEvenWork = 0.95;
/// The replay runs again if its clock was further off than this.
constexpr double kClockTolerance = 0.04;
/// What feeds the tensor cores where `tensor_fed_clock_ghz` is measured.
constexpr double kFedBytesPerCycle = 32;
/// Shared memory and L1 together, beyond the most shared memory of a CTA.
constexpr unsigned kSpareCacheBytes = 28 * 1024;

static unsigned getOccupancy(const Model &model, const Change &change) {
  unsigned registers = model.assembly.registers;
  if (change.type == Change::Type::Unspill)
    registers = std::min(std::max(registers, model.listing.registers),
                         kMaxThreadRegisters);
  return getOccupancy(model.listing.kernel, registers, change.sharedBytes);
}

void cost::traceHeaviest(Model &model) {
  const plan::Kernel &kernel = model.listing.kernel;
  auto resident = static_cast<unsigned>(std::min<uint64_t>(
      ::getOccupancy(model, {}),
      llvm::divideCeil(model.getCtas(), model.card.multiprocessors)));
  unsigned cache = findTarget(kernel.target)->sharedBytes + kSpareCacheBytes;
  model.trace = timed::trace(
      model.listing, model.launch, model.card.multiprocessors,
      model.survey.heaviest, kBudget / resident,
      std::max(cache / resident, kernel.sharedBytes) - kernel.sharedBytes);
}

namespace {
/// How a grid's work falls on the device, as runs of the heaviest cluster.
struct Spread {
  Spread(const Model &model, unsigned occupancy);

  /// The clusters that can run without sharing multiprocessors.
  uint64_t groups;
  /// How many clusters are replayed or extrapolated, and on the busiest group.
  uint64_t clusters, runs;
  /// What the uneven work makes of their time.
  double factor = 1;
  double meanShare = 1;
  std::vector<double> shares;
};

class Timer {
public:
  Timer(const Model &model, const Change &change, bool records)
      : model(model), card(model.card), change(change), records(records),
        occupancy(::getOccupancy(model, change)), spread(model, occupancy),
        stretches(schedule(model, change)),
        traffic(findTraffic(model, change)) {}

  Timing time(double ghz);

private:
  /// Replays `runs` of the busiest group's, perhaps the `last`, and perhaps
  /// `alone` on the device.
  Replayed replayRuns(uint64_t runs, bool last, double ghz,
                      bool alone = false) const;
  /// The cycles of a wave whose trace is cut. Completes the records.
  double extrapolateTrips(Replayed &replayed) const;
  double getCycles(double ghz, Replayed &replayed) const;
  /// In cycles on the busiest multiprocessor, but for L2 and DRAM.
  std::array<double, kResources> getTerms() const;
  double getClock(double tensorLoad) const;

  const Model &model;
  const Calibration &card;
  const Change &change;
  bool records;
  unsigned occupancy;
  Spread spread;
  std::vector<Stretch> stretches;
  Traffic traffic;
};
} // namespace

Spread::Spread(const Model &model, unsigned occupancy)
    : groups(getUsableMultiprocessors(model.card, model.getClusterCtas()) /
             model.getClusterCtas()),
      clusters(model.getCtas() / model.getClusterCtas()) {
  const timed::Survey &survey = model.survey;
  double most = std::max(*llvm::max_element(survey.works), 1.0);
  for (double work : survey.works)
    shares.push_back(std::max(work, 1.0) / most);
  llvm::sort(shares);
  meanShare = std::accumulate(shares.begin(), shares.end(), 0.0) /
              double(shares.size());
  uint64_t slots = groups * occupancy;
  if (clusters > slots && meanShare < kEvenWork) {
    // Unequal CTAs end at any time, the last half of one after the mean.
    double waves = double(clusters) * meanShare / double(slots);
    clusters = slots * std::max<uint64_t>(std::llround(waves), 1);
    factor =
        std::max(waves + meanShare / 2, 1.0) * double(slots) / double(clusters);
  } else if (survey.dynamic &&
             survey.lastPiece < kEvenWork * survey.longestPiece) {
    factor = std::clamp(meanShare + survey.lastPiece / most / 2,
                        std::min(survey.longestPiece / most, 1.0), 1.0);
  }
  if (clusters > slots || factor != 1)
    shares.clear();
  runs = llvm::divideCeil(clusters, groups);
}

Replayed Timer::replayRuns(uint64_t runs, bool last, double ghz,
                           bool alone) const {
  ReplaySetup setup = {model, change, stretches, traffic, ghz, occupancy};
  setup.weights.assign(runs, alone ? 1 : double(spread.groups));
  if (last)
    setup.weights.back() =
        double(spread.clusters - (spread.runs - 1) * spread.groups);
  setup.shares = spread.shares;
  double steps = 0;
  for (const std::vector<double> &counts : model.survey.counts)
    steps += std::accumulate(counts.begin(), counts.end(), 0.0);
  setup.coverage = double(runs) / double(spread.runs);
  if (!model.trace.complete)
    setup.coverage *= std::min(
        double(model.trace.steps) / model.getClusterCtas() / steps, 1.0);
  setup.drifts = spread.runs > occupancy;
  setup.records = records;
  return replay(setup);
}

double Timer::extrapolateTrips(Replayed &replayed) const {
  double end = replayed.end, busiest = -1;
  for (auto [team, record] : llvm::zip(model.listing.teams, replayed.teams)) {
    if (model.trace.exited[team.first])
      continue;
    double busy = 0;
    for (auto [action, count] :
         llvm::enumerate(model.survey.counts[team.first])) {
      // The first visit fills the pipelines.
      double visits = record.visits[action], &cycles = record.cycles[action];
      bool works = model.listing.actions[action].kind == Kind::Work;
      double each = visits > 1
                        ? (cycles - record.firstCycles[action]) / (visits - 1)
                    : works ? stretches[action].cycles
                            : 0;
      double more = std::max(count - visits, 0.0) * each;
      cycles += more;
      record.end += more;
      busy += count * stretches[action].cycles;
    }
    // The waits of the others are the longer, and the less regular.
    if (busy > busiest) {
      busiest = busy;
      end = std::max(replayed.end, record.end);
    }
  }
  return end;
}

double Timer::getCycles(double ghz, Replayed &replayed) const {
  uint64_t waves = llvm::divideCeil(spread.runs, occupancy);
  uint64_t rest = spread.runs - (waves - 1) * occupancy;
  uint64_t affordable = std::min<uint64_t>(
      kBudget / ((model.trace.steps + 1) * occupancy), kMostWaves);
  if (model.trace.complete && (waves <= affordable + 1 || affordable >= 2)) {
    uint64_t full = std::min(waves - 1, affordable);
    replayed = replayRuns(full * occupancy + rest, /*last=*/true, ghz);
    if (full == waves - 1)
      return replayed.end;
    auto getEnd = [&](uint64_t wave) {
      auto ends =
          llvm::ArrayRef(replayed.ends).slice(wave * occupancy, occupancy);
      return std::accumulate(ends.begin(), ends.end(), 0.0) / occupancy;
    };
    uint64_t first = (full - 1) / 3;
    double period =
        (getEnd(full - 1) - getEnd(first)) / double(full - 1 - first);
    return replayed.end + period * double(waves - 1 - full);
  }
  replayed = replayRuns(rest, /*last=*/true, ghz);
  double cycles = extrapolateTrips(replayed);
  if (waves == 1)
    return cycles;
  replayed = replayRuns(occupancy, /*last=*/false, ghz);
  return cycles + double(waves - 1) *
                      (extrapolateTrips(replayed) + model.getTurnaround());
}

std::array<double, kResources> Timer::getTerms() const {
  std::array<double, kResources> terms = {};
  double banks = 0;
  for (const std::vector<double> &counts : model.survey.counts)
    for (auto [count, stretch, action] :
         llvm::zip(counts, stretches, model.listing.actions)) {
      for (unsigned pipe = 0; pipe < kBanks; ++pipe)
        terms[pipe] += count * stretch.pipes[pipe] / kSchedulers;
      banks += count * stretch.pipes[kBanks] / kSchedulers;
      if (action.kind == Kind::Product)
        terms[indexOf(Limit::Mufu)] -=
            count * stretch.pipes[indexOf(Limit::Mufu)] / kSchedulers;
      terms[indexOf(Limit::Shared)] += count * stretch.shared;

      if (action.rows != 0)
        terms[indexOf(Limit::Tma)] +=
            count *
            std::max(card.tmaIssueCycles, action.rows * card.tmaRowCycles);
    }
  terms[indexOf(Limit::Issue)] = std::max(terms[indexOf(Limit::Issue)], banks);
  for (double &term : terms)
    term = std::max(term, 0.0) * double(spread.runs) * spread.factor;
  return terms;
}

/// A kernel that uses the tensor cores gets a lower clock, and the lower the
/// busier they are and the more is copied to feed them.
double Timer::getClock(double tensorLoad) const {
  double flops = 0, fastFlops = 0, bytes = 0, cycles = 0;
  for (auto [action, times, stretch] :
       llvm::zip(model.listing.actions, model.survey.executions, stretches)) {
    flops += times * action.flops;
    fastFlops += action.rate > 1 ? times * action.flops : 0;
    cycles += times * stretch.pipes[indexOf(Limit::Tensor)] / kSchedulers;
    if (action.kind == Kind::BulkLoad || action.kind == Kind::AsyncLoad)
      bytes += times * action.bytes;
  }
  if (cycles == 0)
    return card.clockGhz;
  double load = std::min(tensorLoad, 1.0);
  double light = card.tensorLightClockGhz;
  double full =
      card.tensorClockGhz +
      (card.tensorFp8ClockGhz - card.tensorClockGhz) * fastFlops / flops +
      (card.tensorFedClockGhz - card.tensorClockGhz) *
          std::min(bytes / cycles / kFedBytesPerCycle, 1.0);
  // The power of the load that gives the drop at half of it.
  double half =
      (light - card.tensorHalfClockGhz) / (light - card.tensorClockGhz);
  double power = half > 0 && half < 1 ? -std::log2(half) : 1;
  return std::max(light - (light - full) * std::pow(load, power), light / 2);
}

Timing Timer::time(double ghz) {
  Timing timing;
  auto ctas = static_cast<double>(model.getCtas());
  timing.occupancy = occupancy;
  timing.waves =
      ctas / double(spread.groups * model.getClusterCtas() * occupancy);
  timing.balance = std::min(ctas * spread.meanShare / card.multiprocessors /
                                (double(spread.runs) * spread.factor),
                            1.0);
  std::array<double, kResources> terms = getTerms();
  double tensor = terms[indexOf(Limit::Tensor)] * timing.balance;
  double local = *llvm::max_element(terms);
  double l2Ns = traffic.l2Ns;
  double dramNs =
      traffic.dramReads / card.dramReadGbs +
      std::max(traffic.dramWrites - card.l2DirtyBytes, 0.0) * traffic.writeNs;
  double memoryNs = std::max(l2Ns, dramNs);
  if (ghz == 0)
    ghz = getClock(tensor / std::max({local, memoryNs * card.clockGhz, 1.0}));

  double ns = 0;
  for (unsigned tries = 2; tries-- > 0;) {
    double cycles = getCycles(ghz, timing.replayed) * spread.factor;
    ns = cycles / ghz;
    timing.ghz = ghz;
    ghz = getClock(tensor / std::max(cycles, 1.0));
    // What the multiprocessor limits follows its clock.
    double error = timing.ghz / ghz - 1;
    ns *= 1 + error * std::min(local / std::max(cycles, 1.0), 1.0);
    if (std::abs(error) < kClockTolerance)
      break;
  }
  // DRAM is not quite fair, and the CTAs that fall behind end at their own
  // pace.
  double servedNs = dramNs + card.firstLoadUs * kNsPerUs;
  if (traffic.dramReads != 0 && servedNs + card.dramLagShare * ns > ns) {
    Replayed alone = replayRuns(1, /*last=*/false, ghz, /*alone=*/true);
    ns = std::max(ns,
                  servedNs + card.dramLagShare * extrapolateTrips(alone) / ghz);
  }
  timing.timeUs = card.launchUs + std::max(ns, memoryNs) / kNsPerUs;
  for (auto [us, cycles] : llvm::zip(timing.termsUs, terms))
    us = cycles / ghz / kNsPerUs;
  timing.termsUs[indexOf(Limit::L2)] = l2Ns / kNsPerUs;
  timing.termsUs[indexOf(Limit::Dram)] = dramNs / kNsPerUs;
  return timing;
}

Timing cost::timeLaunch(const Model &model, const Change &change, double ghz,
                        bool records) {
  return Timer(model, change, records).time(ghz);
}
