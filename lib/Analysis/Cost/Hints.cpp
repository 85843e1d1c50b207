//===- Hints.cpp - Changes that would make a launch faster ----------------===//
//
// Each rule looks for its sign in the replay, and proposes one change. Its gain
// is what a replay with that change alone saves.
//
//===----------------------------------------------------------------------===//

#include "Model.h"

#include "llvm/Support/FormatVariadic.h"

using namespace cake;
using namespace cake::cost;
using llvm::formatv;
using timed::Footprint;
using timed::Unit;

/// The least stall to look into, as a part of a warp's time.
constexpr double kLeastStall = 0.08;
/// An access is wasteful if it takes this many times the passes or the bytes
/// that it needs.
constexpr double kWaste = 1.5;
/// A role is a candidate if it works for this part of its time, and another
/// waits for this part of its own.
constexpr double kOverworked = 0.7, kIdle = 0.4;
constexpr unsigned kMostStages = 8;

namespace {
class Adviser {
public:
  Adviser(const Model &model, const Timing &timing)
      : model(model), listing(model.listing), timing(timing) {}

  void findFewStages();
  void findBlockingWait();
  void findWastefulAccess(bool shared);
  void findPoorLastWave();
  void findUnbalancedRole(const std::map<std::string, SourceLocation> &roles);
  void findSpills();

  std::vector<Hint> hints;

private:
  /// The microseconds that `change` saves.
  double tryChange(const Change &change) const {
    Timing changed = timeLaunch(model, change, timing.ghz);
    return changed.replayed.finished ? timing.timeUs - changed.timeUs : 0;
  }
  bool isWorthIt(double savedUs) const {
    return savedUs >= kLeastGain * timing.timeUs;
  }
  Finding &add(Rule rule, uint32_t place, double savedUs, std::string message,
               std::string help);
  /// The part of a team's life that it spends in the actions that `matches`.
  double getShare(size_t team,
                  llvm::function_ref<bool(uint32_t action)> matches) const;
  /// Whether arithmetic needs the results of this wait in the same trip.
  bool feedsArithmetic(uint32_t wait) const;

  const Model &model;
  const timed::Listing &listing;
  const Timing &timing;
};
} // namespace

Finding &Adviser::add(Rule rule, uint32_t place, double savedUs,
                      std::string message, std::string help) {
  Hint &hint = hints.emplace_back();
  hint.savedUs = savedUs;
  hint.finding.rule = rule;
  hint.finding.message = std::move(message);
  hint.finding.help = std::move(help);
  hint.finding.location = listing.places[place];
  hint.finding.notes = listing.calls[place];
  return hint.finding;
}

double Adviser::getShare(size_t team,
                         llvm::function_ref<bool(uint32_t)> matches) const {
  double all = 0, part = 0;
  for (auto [action, cycles] :
       llvm::enumerate(timing.replayed.teams[team].cycles)) {
    all += cycles;
    part += matches(action) ? cycles : 0;
  }
  return all == 0 ? 0 : part / all;
}

void Adviser::findFewStages() {
  // The ring whose consumers wait the longest, of those whose producers wait.
  std::optional<uint32_t> worst;
  double worstShare = kLeastStall;
  auto getWaiting = [&](const std::string &name, bool empty) {
    double most = 0;
    for (size_t team = 0; team < listing.teams.size(); ++team)
      most = std::max(
          most, getShare(team, [&](uint32_t action) {
            uint32_t latch = timing.replayed.teams[team].latches[action];
            if (latch == timed::kNoLatch ||
                model.trace.latches[latch].kind != timed::Latch::Kind::Mbarrier)
              return false;
            const timed::Ring &ring =
                listing.rings[model.trace.latches[latch].ring];
            return ring.name == name && (ring.part == "empty") == empty;
          }));
    return most;
  };
  for (auto [index, ring] : llvm::enumerate(listing.rings)) {
    if (ring.part != "empty" || getWaiting(ring.name, true) < kLeastStall)
      continue;
    if (double share = getWaiting(ring.name, false); share > worstShare) {
      worstShare = share;
      worst = index;
    }
  }
  if (!worst)
    return;
  const timed::Ring &ring = listing.rings[*worst];
  std::map<uint32_t, unsigned> parts;
  for (const timed::Latch &latch : model.trace.latches)
    if (latch.bytes != 0 && listing.rings[latch.ring].name == ring.name)
      parts[latch.ring] = std::max(parts[latch.ring], latch.bytes);
  unsigned bytes = parts.empty() ? listing.kernel.sharedBytes / ring.stages : 0;
  for (auto [part, partBytes] : parts)
    bytes += partBytes;
  unsigned room = findTarget(listing.kernel.target)->sharedBytes -
                  listing.kernel.sharedBytes;
  unsigned more = std::min(
      std::max(std::min(4 * ring.stages, kMostStages), ring.stages + 2) -
          ring.stages,
      room / std::max(bytes, 1U));
  if (more == 0)
    return;
  double saved = tryChange({Change::Type::Stages, *worst, more, more * bytes});
  // Many stages can cost a resident CTA, where one more would not.
  if (more > 1 && getOccupancy(listing.kernel, model.assembly.registers,
                               more * bytes) < timing.occupancy) {
    double little = tryChange({Change::Type::Stages, *worst, 1, bytes});
    more = little >= saved ? 1 : more;
    saved = std::max(saved, little);
  }
  if (isWorthIt(saved))
    add(Rule::FewStages, ring.place, saved,
        formatv("the consumers of `{0}` wait for {1:P0} of their time, while "
                "its producer waits for its {2} stage{3} to come free",
                ring.name, worstShare, ring.stages,
                ring.stages == 1 ? "" : "s"),
        formatv(
            "give it {0} stages, which take {1} more bytes of shared memory",
            ring.stages + more, more * bytes))
        .resource = ring.name;
}

bool Adviser::feedsArithmetic(uint32_t wait) const {
  std::vector<bool> taken(listing.numValues);
  for (const Action &work : llvm::drop_begin(listing.actions, wait))
    for (uint32_t at = work.begin; at < work.end; ++at) {
      const timed::Operation &operation = listing.operations[at];
      if (operation.unit == Unit::Branch)
        return false;
      bool uses = llvm::any_of(operation.inputs, [&](uint32_t value) -> bool {
        return taken[value];
      });
      if (uses && operation.unit != Unit::None)
        return true;
      // Only the registers of an accumulator come from one value in such
      // numbers.
      if (uses ||
          (operation.inputs.size() == 1 && operation.outputs.size() > 2))
        for (uint32_t value : operation.outputs)
          taken[value] = true;
    }
  return false;
}

void Adviser::findBlockingWait() {
  std::optional<uint32_t> worst;
  size_t worstTeam = 0;
  double worstShare = kLeastStall;
  for (auto [index, action] : llvm::enumerate(listing.actions)) {
    bool forGroups = action.kind == Kind::AsyncWait ||
                     action.kind == Kind::BulkWait ||
                     (action.kind == Kind::ProductWait && action.count == 0);
    if (!action.inLoop || !(forGroups || action.kind == Kind::Await))
      continue;
    for (size_t team = 0; team < listing.teams.size(); ++team) {
      double share = getShare(
          team, [wait = index](uint32_t other) { return other == wait; });
      if (share > worstShare &&
          (action.kind != Kind::ProductWait || !feedsArithmetic(index)))
        std::tie(worst, worstTeam, worstShare) = std::tuple(index, team, share);
    }
  }
  double saved = worst ? tryChange({Change::Type::Lag, *worst}) : 0;
  if (!isWorthIt(saved))
    return;
  const Action &wait = listing.actions[*worst];
  bool isRing = wait.kind == Kind::AsyncWait && wait.count != 0;
  auto [what, help] =
      wait.kind == Kind::ProductWait
          ? std::pair("the product that it has just started",
                      "start the next product before waiting for this one, and "
                      "release its slot a trip later")
      : wait.kind == Kind::Await
          ? std::pair("this load", "load the next trip's values before using "
                                   "these, or several trips' at once")
      : wait.kind == Kind::BulkWait
          ? std::pair("its stores", "store through one more buffer, and leave "
                                    "one more group pending")
          : std::pair("its copies", "copy through one more stage, and leave "
                                    "one more group pending");
  const std::string &role = listing.teams[worstTeam].role;
  add(isRing ? Rule::FewStages : Rule::BlockingWait, wait.place, saved,
      formatv("{0} spends {1:P0} of its time waiting for {2}",
              role.empty() ? "each warp" : "`" + role + "`", worstShare, what),
      help)
      .role = role;
}

void Adviser::findWastefulAccess(bool shared) {
  // By place: the passes or the sectors that it wastes, and its worst access.
  std::map<uint32_t, std::pair<double, uint32_t>> places;
  for (auto [index, action, seen] :
       llvm::enumerate(listing.actions, model.trace.footprints)) {
    if (seen.wavefronts == 0 || (action.kind == Kind::Shared) != shared)
      continue;
    double waste = 0;
    if (seen.wavefronts >= kWaste * seen.idealWavefronts)
      waste += seen.wavefronts - seen.idealWavefronts;
    if (seen.movedBytes >= kWaste * seen.usefulBytes)
      waste += (seen.movedBytes - seen.usefulBytes) / timed::kSectorBytes;
    if (waste != 0)
      places.try_emplace(action.place, 0, index).first->second.first +=
          seen.mean(waste) * model.survey.executions[index];
  }
  double saved =
      places.empty()
          ? 0
          : tryChange({shared ? Change::Type::Spread : Change::Type::Coalesce});
  if (!isWorthIt(saved))
    return;
  auto worst = llvm::max_element(places, [](const auto &a, const auto &b) {
    return a.second.first < b.second.first;
  });
  const Action &action = listing.actions[worst->second.second];
  const Footprint &seen = model.trace.footprints[worst->second.second];
  std::string name =
      !shared ? listing.kernel.signature.arguments[action.resource].name
      : size_t(action.resource) < listing.buffers.size()
          ? listing.buffers[action.resource]
          : "";
  Finding &finding =
      shared
          ? add(Rule::BankConflict, action.place, saved,
                formatv("this access takes {0:f1} passes over the banks of "
                        "shared memory, where {1:f1} would do",
                        seen.mean(seen.wavefronts),
                        seen.mean(seen.idealWavefronts)),
                "pad or swizzle the buffer, so that the lanes meet different "
                "banks")
          : add(Rule::UncoalescedAccess, action.place, saved,
                formatv("a warp touches {0:f1} cache lines of `{1}` for {2:f0} "
                        "bytes, where {3:f1} would do",
                        seen.mean(seen.wavefronts), name,
                        seen.mean(seen.usefulBytes),
                        seen.mean(seen.idealWavefronts)),
                "let neighbouring lanes access neighbouring elements, or go "
                "through shared memory");
  finding.resource = name;
  for (const auto &[place, waste] : places)
    if (listing.places[place].line != finding.location.line)
      finding.notes.push_back(
          {listing.places[place], "the gain includes mending this access too"});
}

void Adviser::findPoorLastWave() {
  const Calibration &card = model.card;
  double start = card.launchUs + card.firstLoadUs;
  double memory = std::max(timing.termsUs[indexOf(Limit::L2)],
                           timing.termsUs[indexOf(Limit::Dram)]);
  // CTAs that wait more than they work run side by side at no cost.
  double busiest = *llvm::max_element(
      llvm::ArrayRef(timing.termsUs).take_front(indexOf(Limit::L2)));
  double running = timing.timeUs - start;
  double even = std::max(running - busiest * (1 - timing.balance), memory);
  if (!isWorthIt((running - even) / 2))
    return;
  add(Rule::PoorLastWave, 0, running - even,
      formatv("with {0} CTAs on {1} multiprocessors, the mean one has {2:P0} "
              "of the busiest one's work",
              model.getCtas(), card.multiprocessors, timing.balance),
      "cut the work into tiles that fill the last wave, or split the longest "
      "loop among CTAs");
}

void Adviser::findUnbalancedRole(
    const std::map<std::string, SourceLocation> &roles) {
  std::optional<size_t> busiest;
  double most = kOverworked, idle = 0;
  auto getWorking = [&](size_t team) {
    return getShare(team, [&](uint32_t action) {
      Kind kind = listing.actions[action].kind;
      return kind == Kind::Work || kind == Kind::Await || kind == Kind::Fence;
    });
  };
  for (size_t team = 0; team < listing.teams.size(); ++team)
    if (double share = getWorking(team); share > most)
      std::tie(busiest, most) = std::tuple(team, share);
  if (!busiest)
    return;
  const timed::Team &team = listing.teams[*busiest];
  for (auto [index, other] : llvm::enumerate(listing.teams))
    if (other.role != team.role)
      idle = std::max(idle, 1 - getWorking(index));
  unsigned added = 0;
  for (const timed::Team &other : listing.teams)
    added += other.role == team.role ? other.warps * kWarpSize : 0;
  if (idle < kIdle || listing.kernel.threads + added > kMaxThreads)
    return;
  double saved = tryChange({Change::Type::Widen, uint32_t(*busiest)});
  if (!isWorthIt(saved))
    return;
  const std::vector<double> &cycles = timing.replayed.teams[*busiest].cycles;
  uint32_t hottest =
      listing.actions[llvm::max_element(cycles) - cycles.begin()].place;
  Finding &finding =
      add(Rule::UnbalancedRole, hottest, saved,
          formatv("`{0}` works for {1:P0} of its time, while another role "
                  "waits for {2:P0} of its own",
                  team.role, most, idle),
          formatv("give `{0}` twice the warps, or move some of its work to a "
                  "role that waits",
                  team.role));
  finding.role = team.role;
  if (auto declared = roles.find(team.role); declared != roles.end())
    finding.notes = {{std::exchange(finding.location, declared->second),
                      "its longest stretch ends here"}};
}

void Adviser::findSpills() {
  if (model.assembly.spillBytes == 0)
    return;
  add(Rule::RegisterSpill, 0, std::max(tryChange({Change::Type::Unspill}), 0.0),
      formatv("`{0}` spills registers: {1} bytes of stores and loads, with {2} "
              "registers a thread",
              listing.kernel.name, model.assembly.spillBytes,
              model.assembly.registers),
      "hold fewer values at once, or allow more registers by the role's budget "
      "or a lower `occupancy`")
      .notes = {{listing.places[listing.actions[listing.fullest].place],
                 "the stretch that holds the most values ends here"}};
}

std::vector<Hint>
cost::findHints(const Model &model, const Timing &timing,
                const std::map<std::string, SourceLocation> &roles) {
  Adviser adviser(model, timing);
  adviser.findFewStages();
  adviser.findBlockingWait();
  adviser.findWastefulAccess(/*shared=*/true);
  adviser.findWastefulAccess(/*shared=*/false);
  adviser.findPoorLastWave();
  adviser.findUnbalancedRole(roles);
  adviser.findSpills();
  return std::move(adviser.hints);
}
