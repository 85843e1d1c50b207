//===- Traffic.cpp - Which bytes come from L2, and which from DRAM --------===//
//
// CTAs that run side by side and begin at one address are taken to read the
// same bytes together, so DRAM serves those once. What is read again later is
// still in L2 if little has passed through it since.
//
//===----------------------------------------------------------------------===//

#include "Model.h"

using namespace cake;
using namespace cake::cost;
using timed::Footprint;

/// What stays in L1 from one CTA to the next.
constexpr double kCommonBytes = 32 * 1024;
/// Stores that fill less than this of their sectors leave them incomplete.
constexpr double kWholeSectors = 0.75;

static bool reads(const Action &action) {
  return action.kind == Kind::Load || action.kind == Kind::AsyncLoad ||
         action.kind == Kind::BulkLoad;
}

static bool writes(const Action &action) {
  return action.kind == Kind::Store || action.kind == Kind::BulkStore;
}

namespace {
/// One tensor's bytes, for the whole grid.
struct Flow {
  double size = 0;
  /// What is read if nothing stays in L2, and what is written.
  double fetched = 0, written = 0;
  /// The written bytes that are not padding in a sector.
  double stored = 0;
  /// What is read if all that the resident CTAs work on stays in L2, and the
  /// size of that.
  double reached = 0, reach = 0;
  /// The part of those that DRAM serves.
  double misses = 0, writeBacks = 0;
};
} // namespace

Traffic cost::findTraffic(const Model &model, const Change &change) {
  const Calibration &card = model.card;
  const timed::Survey &survey = model.survey;
  const std::vector<Action> &actions = model.listing.actions;
  auto ctas = static_cast<double>(model.getCtas());
  std::vector<Flow> flows;
  for (const plan::Value &value : model.launch.arguments) {
    double &size = flows.emplace_back().size = getByteWidth(value.dtype);
    for (int64_t extent : value.shape)
      size *= double(extent);
  }

  Traffic traffic;
  traffic.routes.resize(actions.size());
  double readNs = 0, writeNs = 0, requestNs = 0;
  for (auto [index, action, route] : llvm::enumerate(actions, traffic.routes)) {
    double moved = model.getBytes(index, &Footprint::movedBytes);
    if (!(reads(action) || writes(action)) || moved == 0)
      continue;
    double burst = model.getBytes(index, &Footprint::burstBytes);
    if (change.type == Change::Type::Coalesce) {
      route.scale =
          std::min(model.getBytes(index, &Footprint::usefulBytes) / moved, 1.0);
      burst = moved *= route.scale;
    }
    double sharing = survey.sharing[index], times = survey.executions[index];
    Flow &flow = flows[action.resource];
    route.common = action.cached && sharing == survey.neighbours &&
                   sharing > 1 && flow.size <= kCommonBytes;
    route.contention = action.atomic ? (sharing - 1) / survey.neighbours : 0;
    double all =
        moved * times *
        (route.common ? std::min<double>(ctas, card.multiprocessors) : ctas);
    route.dram = reads(action) ? burst / moved / sharing : 1;
    // Neighbours that ask for one tile together share L2's answer.
    double merged = reads(action) && !action.far
                        ? std::min(survey.adjacency[index],
                                   card.l2SharedReadGbs / card.l2ReadGbs)
                        : 1;
    route.dataNs = 1 / merged /
                   (reads(action)   ? card.l2ReadGbs
                    : action.atomic ? card.l2ReduceGbs
                                    : card.l2WriteGbs);
    route.lines = 1.0 / timed::kWavefrontBytes;
    if (change.type != Change::Type::Coalesce &&
        !model.trace.footprints.empty() &&
        model.trace.footprints[index].samples != 0)
      route.lines = model.getBytes(index, &Footprint::requests) / moved;
    route.requestNs =
        route.lines / merged *
        (reads(action) ? card.l2ReadRequestNs : card.l2WriteRequestNs);
    (reads(action) ? readNs : writeNs) += all * route.dataNs;
    requestNs += all * route.requestNs;
    (reads(action) ? flow.fetched : flow.written) += all * route.dram;
    if (writes(action))
      flow.stored +=
          ctas * times * model.getBytes(index, &Footprint::usefulBytes);
    if (action.atomic && writes(action))
      flow.fetched += all;
    if (reads(action) || action.atomic) {
      double visited = survey.reachVisits[index] * moved;
      flow.reach = std::max(flow.reach, std::min(survey.reach[index], visited));
      flow.reached +=
          all * (survey.reach[index] == 0
                     ? route.dram
                     : std::min(route.dram, survey.reach[index] / visited));
    }
  }

  traffic.l2Ns = std::max({readNs, writeNs, requestNs});

  // Of what is used again after so many other bytes, the part that L2 has lost.
  auto getLoss = [&](double distance) {
    double held = card.l2ReuseBytes / std::max(distance, 1.0);
    return std::max(1 - held * held, 0.0);
  };
  double streamed = 0, reach = 0;
  for (const Flow &flow : flows)
    reach += flow.reach;
  for (Flow &flow : flows) {
    flow.reached += (flow.fetched - flow.reached) * getLoss(reach);
    streamed += flow.reached + std::min(flow.written, flow.size);
  }
  for (auto [flow, warm] : llvm::zip(flows, model.warm)) {
    double once = std::min(flow.fetched, flow.size);
    double kept = std::min(flow.written, flow.size);
    traffic.leastBytes += once + kept;

    if (flow.fetched != 0) {
      // Sectors of one burst that different warps read are no second pass.
      double passes = std::max(flow.reached / once, 1.0);
      double again = passes > 2 ? flow.reached - once : 0;
      double missed = (warm ? 0 : once) + again * getLoss(streamed / passes);
      flow.misses = missed / flow.fetched;
      traffic.dramReads += missed;
    }
    if (flow.written != 0) {
      // A sector that is never written whole has to be read first.
      double cost = flow.stored < kWholeSectors * kept ? 2 * kept : kept;
      flow.writeBacks = cost / flow.written;
      traffic.dramWrites += cost;
    }
  }
  for (auto [action, route] : llvm::zip(actions, traffic.routes)) {
    if (reads(action))
      route.misses = flows[action.resource].misses;
    if (reads(action) || writes(action))
      route.dram *=
          reads(action) ? route.misses : flows[action.resource].writeBacks;
  }

  // Turning the bus round costs most where reads and writes are even.
  double mixed = std::min(traffic.dramReads / (traffic.dramWrites + 1), 1.0);
  traffic.writeNs =
      (1 - mixed) / card.dramWriteGbs +
      mixed * std::max(2 / card.dramCopyGbs - 1 / card.dramReadGbs, 0.0);
  return traffic;
}
