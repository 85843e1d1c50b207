//===- Json.cpp - An estimate as JSON -------------------------------------===//

#include "Model.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace cake;
using namespace cake::cost;
namespace json = llvm::json;

constexpr int kVersion = 1;

static json::Value describeRole(const std::string &role) {
  return role.empty() ? json::Value(nullptr) : json::Value(role);
}

static json::Value describe(const Event &event) {
  std::string lane = event.role.empty() ? "cta" : event.role;
  if (event.instances > 1)
    lane += "[" + std::to_string(event.instance) + "]";
  return json::Object{{"lane", event.kind == "product" ? "tensor cores"
                               : event.kind == "copy"  ? "copies"
                                                       : lane},
                      {"role", describeRole(event.role)},
                      {"instance", event.instance},
                      {"warp", event.warp},
                      {"kind", event.kind},
                      {"name", event.name},
                      {"file", event.location.file},
                      {"line", event.location.line},
                      {"start_us", event.startUs},
                      {"end_us", event.endUs}};
}

static json::Value describe(const RoleTime &role) {
  json::Array lines;
  for (const LineTime &line : role.lines)
    lines.push_back(json::Object{{"file", line.location.file},
                                 {"line", line.location.line},
                                 {"busy_us", line.busyUs},
                                 {"stalled_us", line.stalledUs},
                                 {"reason", line.reason}});
  return json::Object{{"role", describeRole(role.role)},
                      {"busy_us", role.busyUs},
                      {"stalled_us", role.stalledUs},
                      {"lines", std::move(lines)}};
}

template <typename T> static json::Array describeAll(const std::vector<T> &all);

static json::Value describe(const LaunchTime &launch) {
  json::Object terms;
  for (auto [index, us] : llvm::enumerate(launch.termsUs))
    terms[getName(static_cast<Limit>(index))] = us;
  json::Object result{{"kernel", launch.kernel},
                      {"time_us", launch.timeUs},
                      {"bottleneck", getName(launch.bottleneck)},
                      {"ctas", launch.ctas},
                      {"occupancy", launch.occupancy},
                      {"registers", launch.registers},
                      {"waves", launch.waves},
                      {"clock_ghz", launch.clockGhz},
                      {"terms", std::move(terms)},
                      {"roles", describeAll(launch.roles)}};
  if (!launch.timeline.empty())
    result["timeline"] = describeAll(launch.timeline);
  return result;
}

template <typename T>
static json::Array describeAll(const std::vector<T> &all) {
  json::Array array;
  for (const T &one : all)
    array.push_back(describe(one));
  return array;
}

json::Value cost::toJSON(const Estimate &estimate) {
  json::Object shape;
  for (const auto &[name, size] : estimate.shape)
    shape[name] = size;
  json::Array hints, assumptions;
  for (const Hint &hint : estimate.hints) {
    hints.push_back(cake::toJSON(hint.finding));
    json::Object &object = *hints.back().getAsObject();
    object["gain"] = hint.savedUs / estimate.timeUs;
    object["time_us"] = estimate.timeUs - hint.savedUs;
  }
  for (const machine::Assumption &assumption : estimate.assumptions) {
    const SourceLocation &at = assumption.location;
    json::Value text = at.line == 0 || assumption.name == "no-data"
                           ? assumption.message
                           : llvm::formatv("{0}:{1}: {2}", at.file, at.line,
                                           assumption.message)
                                 .str();
    if (!llvm::is_contained(assumptions, text))
      assumptions.push_back(std::move(text));
  }
  const Roofline &roofline = estimate.roofline;
  bool calibrated = estimate.uncalibrated.empty();
  return json::Object{
      {"format", "cake-cost"},
      {"version", kVersion},
      {"kernel", estimate.name},
      {"shape", std::move(shape)},
      {"device", estimate.device},
      {"calibrated", calibrated},
      {"reason",
       calibrated ? json::Value(nullptr) : json::Value(estimate.uncalibrated)},
      {"time_us", estimate.timeUs},
      {"bottleneck", getName(estimate.bottleneck)},
      {"roofline", json::Object{{"time_us", roofline.getTimeUs()},
                                {"flops", roofline.flops},
                                {"bytes", roofline.bytes},
                                {"bound", getName(roofline.getBound())}}},
      {"hints", std::move(hints)},
      {"assumptions", std::move(assumptions)},
      {"launches", describeAll(estimate.launches)}};
}
