//===- Passes.h - From derived kernels to NVVM and PTX --------------------===//

#ifndef CAKE_CONVERSION_PASSES_H
#define CAKE_CONVERSION_PASSES_H

#include "llvm/ADT/StringRef.h"

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace mlir {
class OpPassManager;
class Pass;
} // namespace mlir

namespace cake {

// The back end leaves its results as attributes of the module.

/// Arrays of the JSON of each `plan::Kernel` and each `plan::Program`.
constexpr llvm::StringLiteral kKernelPlansAttr = "cake_hw.kernel_plans";
constexpr llvm::StringLiteral kProgramPlansAttr = "cake_hw.program_plans";
/// An array of dictionaries with a `kind`, a `kernel` and a `location`. Entry
/// `i` describes the watchdog's site `i + 1`.
constexpr llvm::StringLiteral kWatchdogSitesAttr = "cake_hw.watchdog_sites";
/// The JSON that says how to read the records of an instrumented build.
constexpr llvm::StringLiteral kProfileAttr = "cake_hw.profile";
/// The text of all kernels.
constexpr llvm::StringLiteral kPtxAttr = "cake_hw.ptx";
constexpr llvm::StringLiteral kLlvmIrAttr = "cake_hw.llvm_ir";

/// Marks the functions and globals that the conversion made, and names the
/// target that they are for.
constexpr llvm::StringLiteral kTargetAttr = "cake_hw.target";

struct ProfileOptions {
  /// Within these, the number of every event has 32 bits.
  static constexpr unsigned kMaxCtas = 1024, kMaxEvents = 65000;

  /// The most CTAs that record. A larger grid is sampled evenly.
  unsigned ctas = 160;
  /// The events that a warp has room for, at least.
  unsigned events = 8000;
  /// Otherwise only the first warp of each instance of a role records.
  bool everyWarp = false;
  /// Where a new piece of work begins: "LINE" in the kernel's own file, or
  /// "FILE:LINE", where FILE is the end of a path.
  std::vector<std::string> marks;
};

struct NVVMOptions {
  /// Bounds every wait and every loop.
  bool watchdog = false;
  unsigned watchdogMilliseconds = 2000;
  /// Records the time of every wait, and of the work between waits.
  std::optional<ProfileOptions> profile;
};

struct PTXOptions {
  /// Adds `.loc` directives, and changes no instruction.
  bool lineInfo = false;
  /// Stops at optimised LLVM IR.
  bool llvmIr = false;
  /// Where to write the text too, if anywhere. "-" is standard output.
  std::string file;
};

/// Replaces each `cake_hw.kernel` with an `llvm.func`.
std::unique_ptr<mlir::Pass>
createConvertCakeToNVVMPass(const NVVMOptions &options = {});

/// Replaces those functions with their PTX.
std::unique_ptr<mlir::Pass>
createConvertNVVMToPTXPass(const PTXOptions &options = {});

/// Derives, checks and converts. `passes` is anchored on a module.
void buildLowerToNVVMPipeline(mlir::OpPassManager &passes,
                              const NVVMOptions &options = {});
void buildLowerToPTXPipeline(mlir::OpPassManager &passes,
                             const NVVMOptions &nvvm = {},
                             const PTXOptions &ptx = {});

/// Registers the two passes and the two pipelines.
void registerConversionPasses();

} // namespace cake

#endif // CAKE_CONVERSION_PASSES_H
