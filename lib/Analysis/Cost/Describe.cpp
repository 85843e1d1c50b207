//===- Describe.cpp - A launch's time, by resource, role and line ---------===//

#include "Model.h"

using namespace cake;
using namespace cake::cost;

/// A resource that is busy for this part of the time is what limits a launch,
/// unless the mean multiprocessor has less than `kPoorBalance` of the busiest
/// one's work.
constexpr double kSaturated = 0.7, kPoorBalance = 0.7;

llvm::StringRef cost::getName(Limit limit) {
  static constexpr llvm::StringLiteral kNames[] = {
      "tensor", "issue", "fma",  "alu",     "mufu",  "shared",
      "tma",    "l2",    "dram", "latency", "waves", "launch"};
  return kNames[indexOf(limit)];
}

static Limit findBottleneck(const Model &model, const Timing &timing) {
  double running = timing.timeUs - model.card.launchUs;
  double dispatch =
      double(model.getCtas()) * model.card.ctaDispatchNs / kNsPerUs;
  if (running < model.card.launchUs || dispatch > 0.9 * running)
    return Limit::Launch;
  const auto *busiest = llvm::max_element(timing.termsUs);
  auto limit = static_cast<Limit>(busiest - timing.termsUs.begin());
  if (*busiest < kSaturated * running)
    return Limit::Latency;
  return limit < Limit::L2 && timing.balance < kPoorBalance ? Limit::Waves
                                                            : limit;
}

/// What a step that is not work waits for, or what it starts.
static std::string getReason(const Model &model, const TeamRecord &record,
                             uint32_t index) {
  const Action &action = model.listing.actions[index];
  auto getTensor = [&](const Action &access) {
    return model.listing.kernel.signature.arguments[access.resource].name;
  };
  switch (action.kind) {
  case Kind::Wait: {
    if (record.latches[index] == timed::kNoLatch)
      return "mbarrier";
    const timed::Latch &latch = model.trace.latches[record.latches[index]];
    if (latch.kind != timed::Latch::Kind::Mbarrier)
      return latch.kind == timed::Latch::Kind::Named ? "barrier" : "cluster";
    const timed::Ring &ring = model.listing.rings[latch.ring];
    return ring.part.empty() ? ring.name : ring.name + "." + ring.part;
  }
  case Kind::Await:
    return "load " + getTensor(model.listing.actions[action.loads.front()]);
  case Kind::BulkLoad:
    return "load " + getTensor(action);
  case Kind::Store:
  case Kind::BulkStore:
    return "store " + getTensor(action);
  case Kind::Product:
  case Kind::ProductWait:
    return "wgmma";
  case Kind::AsyncWait:
    return "cp.async";
  case Kind::BulkWait:
    return "tma_store";
  case Kind::Counter:
    return "counter";
  case Kind::Fence:
    return "fence";
  default:
    return "";
  }
}

/// The part of a stretch's time that each place has, by its instructions.
static std::map<uint32_t, double> getShares(const Model &model,
                                            const Action &work) {
  std::map<uint32_t, double> shares;
  double all = 0;
  for (uint32_t at = work.begin; at < work.end; ++at) {
    const timed::Operation &operation = model.listing.operations[at];
    double cycles = operation.unit == timed::Unit::None ? 0
                    : operation.unit == timed::Unit::Mufu
                        ? model.card.mufuCycles
                    : operation.unit == timed::Unit::Mma ? model.card.mmaCycles
                                                         : 1;
    if (operation.access >= 0) {
      const timed::Footprint &seen = model.trace.footprints[operation.access];
      cycles = std::max(cycles, seen.mean(seen.wavefronts));
    }
    shares[operation.place] += cycles;
    all += cycles;
  }
  for (auto &[place, share] : shares)
    share = all == 0 ? 1.0 / double(shares.size()) : share / all;
  return shares;
}

static RoleTime describeRole(const Model &model, const Timing &timing,
                             const std::string &name) {
  const timed::Listing &listing = model.listing;
  auto isMine = [&](const timed::Team &team) { return team.role == name; };
  double scale = 1 / (timing.ghz * kNsPerUs *
                      double(llvm::count_if(listing.teams, isMine)));
  RoleTime role;
  role.role = name;
  // With each line, its longest stall.
  std::map<std::pair<std::string, unsigned>, std::pair<LineTime, double>> lines;
  auto getLine = [&](uint32_t place) -> std::pair<LineTime, double> & {
    const SourceLocation &at = listing.places[place];
    return lines.try_emplace({at.file, at.line}, LineTime{at}, 0).first->second;
  };
  for (auto [team, record] : llvm::zip(listing.teams, timing.replayed.teams))
    for (auto [index, action] : llvm::enumerate(listing.actions)) {
      double us = record.cycles[index] * scale;
      if (!isMine(team) || us == 0)
        continue;
      if (action.kind == Kind::Work) {
        role.busyUs += us;
        for (auto [place, share] : getShares(model, action))
          getLine(place).first.busyUs += us * share;
        continue;
      }
      auto &[line, longest] = getLine(action.place);
      role.stalledUs += us;
      line.stalledUs += us;
      if (us > longest)
        line.reason = getReason(model, record, index);
      longest = std::max(longest, us);
    }
  for (auto &[key, line] : lines)
    if (line.first.busyUs + line.first.stalledUs > 0)
      role.lines.push_back(std::move(line.first));
  return role;
}

static std::vector<Event> makeTimeline(const Model &model,
                                       const Timing &timing) {
  const timed::Listing &listing = model.listing;
  std::vector<Event> events;
  for (const Span &span : timing.replayed.spans) {
    const Action &action = listing.actions[span.action];
    const timed::Team &team = listing.teams[span.team];
    Event &event = events.emplace_back();
    event.kind = action.kind == Kind::Work      ? "work"
                 : !span.async                  ? "wait"
                 : action.kind == Kind::Product ? "product"
                                                : "copy";
    event.role = team.role;
    event.name =
        getReason(model, timing.replayed.teams[span.team], span.action);
    event.instance = team.instance;
    event.instances =
        llvm::count_if(listing.teams, [&](const timed::Team &other) {
          return other.role == team.role;
        });
    event.warp = team.first;
    event.location = listing.places[action.place];
    event.startUs = span.start / timing.ghz / kNsPerUs;
    event.endUs = span.end / timing.ghz / kNsPerUs;
  }
  return events;
}

LaunchTime cost::describeLaunch(const Model &model, const Timing &timing) {
  LaunchTime launch;
  launch.kernel = model.listing.kernel.name;
  launch.timeUs = timing.timeUs;
  launch.bottleneck = findBottleneck(model, timing);
  launch.ctas = model.getCtas();
  launch.occupancy = timing.occupancy;
  launch.registers = model.assembly.registers;
  launch.waves = timing.waves;
  launch.clockGhz = timing.ghz;
  launch.termsUs = timing.termsUs;
  for (const timed::Team &team : model.listing.teams)
    if (team.instance == 0)
      launch.roles.push_back(describeRole(model, timing, team.role));
  launch.timeline = makeTimeline(model, timing);
  return launch;
}
