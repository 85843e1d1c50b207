//===- Scheduler.cpp - Starting clusters and stepping their warps ---------===//

#include "BufferUse.h"
#include "Report.h"
#include "Unknown.h"

#include "llvm/ADT/STLExtras.h"

using namespace cake;
using namespace cake::machine;

/// A warp that never blocks gives way after this many instructions, so that one
/// that polls cannot starve the others.
constexpr uint64_t kTimeSlice = 1 << 18;

using Handler = void (*)(Warp &, const Instruction &);
static constexpr Handler kHandlers[] = {
#define CAKE_MACHINE_OP(NAME, CLASS) execute##NAME,
#include "Ops.def"
#undef CAKE_MACHINE_OP
};

static Lanes getLiveLanes(const Run &run, unsigned local) {
  unsigned threads = run.code.kernel.threads - local * kWarpSize;
  return threads >= kWarpSize ? kAllLanes : laneBit(threads) - 1;
}

Warp::Warp(Cluster &cluster, Cta &cta, unsigned index)
    : run(cluster.run), cluster(cluster), cta(cta), index(index),
      local(index % run.ctaWarps), live(getLiveLanes(run, local)), active(live),
      values(run.presets), laneBits(new int64_t[values.size() * kWarpSize]),
      knowledge(index, live, cluster.makeClock()),
      registerBudget(llvm::alignTo(run.code.kernel.registers, kRegisterStep)),
      lastWaits(run.code.mbarriers.size()),
      lastReleases(run.code.mbarriers.size()),
      convergences(run.code.convergences.size()) {
  for (const Role &candidate : run.code.roles)
    if (local - candidate.first < candidate.warps * candidate.instances)
      role = &candidate;
}

Cta::Cta(Cluster &cluster, unsigned rank)
    : rank(rank), id(), shared(cluster.run.code.kernel.sharedBytes,
                               cluster.run.ctaWarps, cluster.run.simulate),
      liveWarps(cluster.run.ctaWarps), exits(cluster.makeClock()),
      visits(size_t(cluster.run.clusterCtas) * cluster.run.ctaWarps),
      convergences(cluster.run.code.convergences.size() *
                   cluster.run.ctaWarps) {
  uint64_t index = cluster.index;
  for (unsigned axis = 0; axis < 3; ++axis) {
    unsigned size = cluster.run.code.kernel.cluster[axis];
    unsigned clusters = cluster.run.launch.grid[axis] / size;
    id[axis] = index % clusters * size + rank % size;
    index /= clusters;
    rank /= size;
  }
}

Cluster::Cluster(Run &run, uint64_t index, uint32_t serial)
    : run(run), index(index), serial(serial),
      liveWarps(run.clusterCtas * run.ctaWarps),
      mbarriers(run.clusterCtas * run.code.mbarriers.size()) {
  for (unsigned rank = 0; rank < run.clusterCtas; ++rank)
    ctas.emplace_back(*this, rank);
  warps.reserve(liveWarps);
  for (unsigned n = 0; n < liveWarps; ++n)
    warps.emplace_back(*this, ctas[n / run.ctaWarps], n);
}

Clock Cluster::makeClock() const {
  unsigned all = run.clusterCtas * run.ctaWarps;
  return {all, getRetirement(run.code.usesTmem ? all : 0)};
}

void Cluster::wake(const void *object) {
  for (Warp &warp : warps)
    if (warp.status == Warp::Status::Blocked && warp.blockedOn == object)
      warp.status = Warp::Status::Ready;
}

static void presetScalar(Run &run, unsigned argument, Value &value) {
  const plan::Signature &signature = run.code.kernel.signature;
  const plan::Argument &declared = signature.arguments[argument];
  unsigned bits = 8 * getByteWidth(declared.dtype);
  bool setsSize = llvm::any_of(signature.sizes, [&](const plan::Size &size) {
    return size.name == declared.name;
  });
  if (run.simulate || setsSize ||
      (run.options.knownScalars && !isFloat(declared.dtype))) {
    value.setUniform(wrap(run.launch.arguments[argument].bits, bits));
  } else if (!isFloat(declared.dtype) &&
             isSampled(run, run.code.arguments[argument].steers)) {
    value.setUniform(sample(run, argument, 0));
  } else {
    value.setUnknown(
        Unknown::any(run.freshIdentity(), bits, Unknown::kUniform));
    if (!isFloat(declared.dtype))
      std::tie(value.data.min, value.data.max) =
          getDeclaredRange(run, argument);
  }
}

Run::Run(const Code &code, const plan::Launch &launch,
         llvm::ArrayRef<Tensor *> tensors, const Options &options,
         Result &result)
    : code(code), launch(launch), tensors(tensors), options(options),
      result(result), simulate(options.use == Use::Simulate),
      preempts(options.warps != Timing::Early || !options.eagerRole.empty() ||
               !options.lazyRole.empty()),
      ctaWarps(llvm::divideCeil(code.kernel.threads, kWarpSize)),
      clusterCtas(code.kernel.cluster[0] * code.kernel.cluster[1] *
                  code.kernel.cluster[2]),
      presets(code.numRegisters), randomState(options.seed) {
  if (!simulate)
    result.sites.assign(code.sites.size(), {});
  for (auto [reg, bits] : code.constants)
    presets[reg].setUniform(bits);
  for (auto [parameter, value] : llvm::zip(code.kernel.parameters, presets)) {
    if (parameter.kind == plan::Parameter::Kind::Size)
      value.setUniform(launch.sizes[parameter.index]);
    else if (parameter.kind == plan::Parameter::Kind::Stride)
      value.setUniform(
          launch.arguments[parameter.index].strides[parameter.dimension]);
    else if (parameter.kind == plan::Parameter::Kind::Scalar)
      presetScalar(*this, parameter.index, value);
  }
}

static void reportDivergence(Warp &warp, const Instruction &op) {
  Fault(
      warp, op, Rule::Divergence,
      formatv("this op needs all {0} lanes of a warp, but {1} reaches it with "
              "{2}",
              llvm::popcount(warp.live), nameWarp(warp),
              llvm::popcount(warp.active)))
      .help("move it out of the branch or the loop that the lanes disagree on");
  warp.run.stop();
}

/// Runs `warp` until it stops. Returns whether it used up its slice.
static bool step(Warp &warp) {
  Run &run = warp.run;
  const Instruction *instructions = run.code.instructions.data();
  uint64_t slice = kTimeSlice, steps = 0;
  if (run.options.budget != 0)
    slice = std::min(slice, run.options.budget - run.result.steps);
  run.running = &warp;
  warp.status = Warp::Status::Running;
  for (; warp.status == Warp::Status::Running && steps < slice; ++steps) {
    const Instruction &op = instructions[warp.next++];
    if (warp.active != warp.live && op.getClass() == OpClass::Collective)
      reportDivergence(warp, op);
    else
      kHandlers[static_cast<unsigned>(op.opcode)](warp, op);
  }
  run.result.steps += steps;
  run.running = nullptr;
  if (warp.status != Warp::Status::Running)
    return false;
  warp.status = Warp::Status::Ready;
  if (run.result.steps == run.options.budget) {
    Fault(warp, warp.frames.empty() ? warp.next : warp.here(), Rule::Undecided,
          formatv("the budget of {0} instructions ran out here",
                  run.options.budget))
        .help("check a smaller shape, or raise the budget");
    run.result.exhausted = true;
    run.stop();
  }
  return true;
}

/// Lower runs sooner. Returns nothing for a warp that cannot run.
static std::optional<uint64_t> getTurn(Run &run, const Warp &warp,
                                       uint64_t position) {
  bool spins = warp.status == Warp::Status::Spinning;
  if (spins ? warp.frames.back().changes == run.changes
            : warp.status > Warp::Status::Lagging)
    return std::nullopt;
  const Options &options = run.options;
  uint64_t tier = 1;
  if (spins || warp.status == Warp::Status::Lagging)
    tier = 3;
  else if (run.preempts && warp.role)
    tier = warp.role->name == options.eagerRole  ? 0
           : warp.role->name == options.lazyRole ? 2
                                                 : 1;
  uint32_t place = options.warps == Timing::Early  ? position
                   : options.warps == Timing::Late ? ~position
                                                   : run.random();
  return (warp.slices * 4 + tier) << 32 | place;
}

static Warp *pickWarp(Run &run) {
  Warp *best = nullptr;
  uint64_t bestTurn = UINT64_MAX, position = 0;
  for (const std::unique_ptr<Cluster> &cluster : run.resident) {
    for (Warp &warp : cluster->warps) {
      std::optional<uint64_t> turn = getTurn(run, warp, position++);
      if (turn && *turn < bestTurn) {
        bestTurn = *turn;
        best = &warp;
      }
    }
  }
  return best;
}

/// Lands one load, if possible one that a warp is waiting for.
static bool landOneLoad(Run &run) {
  Cluster *fallback = nullptr;
  for (const std::unique_ptr<Cluster> &cluster : run.resident) {
    for (auto [position, load] : llvm::enumerate(cluster->loads)) {
      fallback = fallback ? fallback : cluster.get();
      const void *barrier = &cluster->mbarriers[load.mbarrier];
      if (llvm::any_of(cluster->warps, [&](const Warp &warp) {
            return warp.status == Warp::Status::Blocked &&
                   warp.blockedOn == barrier;
          })) {
        landLoad(*cluster, position);
        return true;
      }
    }
  }
  if (fallback)
    landLoad(*fallback, 0);
  return fallback != nullptr;
}

static bool waitsForCounter(const Warp &warp) {
  return warp.status == Warp::Status::Blocked &&
         warp.run.code.instructions[warp.next].opcode == Opcode::CounterWait;
}

/// Runs until a cluster has ended, and returns it; or null if none can.
static Cluster *runResident(Run &run) {
  while (!run.stopped) {
    if (run.options.copies == Timing::Random && run.random() % 4 == 0)
      landOneLoad(run);
    if (Warp *warp = pickWarp(run)) {
      warp->slices += step(*warp) ? 1 : 0;
      if (warp->cluster.liveWarps == 0)
        return &warp->cluster;
    } else if (!landOneLoad(run)) {
      // A cluster that waits for another is the victim, if any is not.
      auto cause = llvm::find_if(run.resident, [](const auto &cluster) {
        return llvm::none_of(cluster->warps, waitsForCounter);
      });
      reportStall(cause != run.resident.end() ? **cause
                                              : *run.resident.front());
      run.stop();
    }
  }
  return nullptr;
}

std::optional<uint64_t> Run::takeCluster() {
  if (started == totalClusters)
    return std::nullopt;
  uint64_t n =
      options.warps == Timing::Late ? totalClusters - 1 - started : started;
  ++started;
  return wholeGrid ? n : chosen[n];
}

/// Each warp runs at least one instruction, so a grid may be too large to
/// start.
static void checkGridSize(Run &run) {
  uint64_t budget = run.options.budget,
           ctas = run.totalClusters * run.clusterCtas;
  if (!run.simulate || budget == 0 || ctas <= budget / run.ctaWarps)
    return;
  Finding &finding = run.result.findings.emplace_back();
  finding.rule = Rule::Undecided;
  finding.location = run.code.places.front().location;
  finding.message = formatv(
      "a grid of {0} CTAs needs more than the budget of {1} instructions", ctas,
      budget);
  finding.help = "simulate a smaller shape, or raise the budget";
  run.result.exhausted = true;
  run.stop();
}

void Run::execute() {
  uint64_t all =
      uint64_t(launch.grid[0]) * launch.grid[1] * launch.grid[2] / clusterCtas;
  llvm::copy_if(options.clusters, std::back_inserter(chosen),
                [&](uint64_t index) { return index < all; });
  llvm::sort(chosen);
  chosen.erase(llvm::unique(chosen), chosen.end());
  bool needsAll = options.use == Use::Check && code.waitsOnCounters;
  uint64_t total = options.clusters.empty() || needsAll ? all : chosen.size();
  totalClusters = total;
  wholeGrid = total == all;
  checkGridSize(*this);
  uint64_t room = code.kernel.cooperative && code.waitsOnCounters
                      ? total
                      : std::max(options.residentClusters, 1U);

  while (!stopped && (started < total || !resident.empty())) {
    while (resident.size() < room) {
      std::optional<uint64_t> index = takeCluster();
      if (!index)
        break;
      resident.push_back(std::make_unique<Cluster>(*this, *index, started - 1));
    }
    Cluster *ended = runResident(*this);
    if (!ended)
      break;
    for (Warp &warp : ended->warps)
      finishStores(warp);
    if (result.buffers)
      result.buffers->end(*ended);
    exitSignals(*ended);
    llvm::erase_if(resident,
                   [&](const auto &cluster) { return cluster.get() == ended; });
  }
  result.finished = !stopped;
  if (provisional)
    result.findings.push_back(*std::exchange(provisional, std::nullopt));
}
