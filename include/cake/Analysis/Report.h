//===- Report.h - A verdict and what it rests on --------------------------===//

#ifndef CAKE_ANALYSIS_REPORT_H
#define CAKE_ANALYSIS_REPORT_H

#include "cake/Machine/Machine.h"

namespace cake::analysis {

using Shape = std::vector<std::pair<std::string, int64_t>>;

/// Such as "M=128, N=64".
std::string describe(const Shape &shape);

/// One run of the machine.
struct CaseRecord {
  /// The kernel or the program.
  std::string entry;
  /// Why it was picked.
  std::string purpose;
  /// The sizes, and the integer scalars that were given a value.
  Shape shape;
  unsigned multiprocessors = 0;
  /// All zero for a program.
  std::array<unsigned, 3> grid = {0, 0, 0};
  /// The clusters that ran, counted along x first; empty for all of them.
  std::vector<uint64_t> clusters;
  /// How many values of unknown data it had to choose.
  size_t sampledValues = 0;
  uint64_t steps = 0;
  bool finished = false;
};

/// The trip counts that the cases gave a loop.
struct LoopRecord {
  SourceLocation location;
  bool synchronises = false;
  /// As in `machine::SiteCoverage`.
  uint64_t tripCounts = 0;
};

/// Something said of one place, for all sizes of the domain.
struct Claim {
  /// Such as `in-bounds`, `no-overflow` or `dead-side`.
  std::string name;
  std::string message;
  SourceLocation location;
};

struct Coverage {
  /// Whether the verdict rests on some of the launches that it speaks of.
  bool bounded = false;
  std::vector<CaseRecord> cases;
  std::vector<LoopRecord> loops;
  std::vector<machine::Assumption> assumptions;
  std::vector<Claim> proved;
  /// Neither proved nor refuted: these hold in the cases, and maybe no further.
  std::vector<Claim> unproved;

  /// Both leave out what is already there.
  void assume(const machine::Assumption &assumption);
  void claim(const Claim &claim, bool isProved);
};

enum class Verdict : uint8_t { Pass, Fail, Undecided };

struct Report {
  std::vector<Finding> findings;
  Coverage coverage;
  /// Whether an error has gone out as a diagnostic instead.
  bool failed = false;

  /// Leaves out a finding whose rule is already reported at its place.
  void add(Finding finding);
  Verdict getVerdict() const;
};

llvm::json::Value toJSON(const Report &report);

} // namespace cake::analysis

#endif // CAKE_ANALYSIS_REPORT_H
