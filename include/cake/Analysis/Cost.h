//===- Cost.h - How long a program takes, and why -------------------------===//
//
// See docs/cost.md for what is modelled and what is left out.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_ANALYSIS_COST_H
#define CAKE_ANALYSIS_COST_H

#include "cake/Analysis/Report.h"

#include <map>

namespace mlir {
class ModuleOp;
class Operation;
} // namespace mlir

namespace cake::cost {

/// What `cake calibrate` measured on one card. A constant that its file lacks
/// is 0.
struct Calibration {
  std::string device, target;
  unsigned multiprocessors = 0;
#define CAKE_CONSTANT(MEMBER, NAME, NEED) double MEMBER = 0;
#include "cake/Analysis/Constants.def"
#undef CAKE_CONSTANT
};

llvm::Expected<Calibration> parseCalibration(const llvm::json::Value &json);

/// What the assembler reported of one kernel.
struct Assembly {
  unsigned registers = 0;
  /// Of the stores and the loads in its code.
  unsigned spillBytes = 0;
  bool serialized = false;
};

struct Options {
  analysis::Shape shape;
  /// By argument: the contents of integer tensors, and integer scalars.
  std::map<std::string, plan::Value> data;
  std::optional<Calibration> calibration;
  /// By kernel. The others have their registers estimated, and do not spill.
  std::map<std::string, Assembly> assemblies;
  bool hints = true, timeline = false;
};

/// What can limit a launch. The first `kResources` can each be busy.
enum class Limit : uint8_t {
  Tensor,
  Issue,
  Fma,
  Alu,
  Mufu,
  Shared,
  Tma,
  L2,
  Dram,
  Latency,
  Waves,
  Launch,
};
constexpr unsigned kResources = static_cast<unsigned>(Limit::Latency);

llvm::StringRef getName(Limit limit);

struct LineTime {
  SourceLocation location;
  double busyUs = 0, stalledUs = 0;
  /// What it stalls on the longest.
  std::string reason;
};

/// The life of the first warp of a role's mean instance, in the longest CTA.
struct RoleTime {
  std::string role;
  double busyUs = 0, stalledUs = 0;
  std::vector<LineTime> lines;
};

struct Event {
  /// `work` or `wait` of a team, or a `product` or a `copy` that it started.
  llvm::StringRef kind;
  std::string role, name;
  unsigned instance = 0, instances = 1, warp = 0;
  SourceLocation location;
  double startUs = 0, endUs = 0;
};

struct LaunchTime {
  std::string kernel;
  double timeUs = 0;
  Limit bottleneck = Limit::Launch;
  uint64_t ctas = 0;
  unsigned occupancy = 0, registers = 0;
  double waves = 0, clockGhz = 0;
  /// How long each resource is busy; one of a multiprocessor, on the busiest.
  std::array<double, kResources> termsUs = {};
  std::vector<RoleTime> roles;
  std::vector<Event> timeline;
};

struct Hint {
  Finding finding;
  double savedUs = 0;
};

/// The least time for the matrix operations, and for moving each tensor once.
struct Roofline {
  double flops = 0, bytes = 0, tensorUs = 0, dramUs = 0;

  double getTimeUs() const { return std::max(tensorUs, dramUs); }
  Limit getBound() const {
    return tensorUs > dramUs ? Limit::Tensor : Limit::Dram;
  }
};

struct Estimate {
  std::string name, device;
  analysis::Shape shape;
  /// Why there is only the roofline; empty if the estimate is calibrated.
  std::string uncalibrated;
  double timeUs = 0;
  Limit bottleneck = Limit::Launch;
  Roofline roofline;
  std::vector<LaunchTime> launches;
  /// The greatest gain first.
  std::vector<Hint> hints;
  std::vector<machine::Assumption> assumptions;
  /// Faults that leave no estimate.
  std::vector<Finding> errors;
};

llvm::json::Value toJSON(const Estimate &estimate);

/// Estimates the program of `derived`, or its one kernel. `authored` only says
/// where roles stand. Returns an error if the options do not fit the module,
/// and nothing if the module's own faults were emitted as diagnostics.
llvm::Expected<std::optional<Estimate>> estimate(mlir::ModuleOp authored,
                                                 mlir::ModuleOp derived,
                                                 const Options &options);

} // namespace cake::cost

#endif // CAKE_ANALYSIS_COST_H
