//===- Case.h - One launch for the machine to check -----------------------===//

#ifndef CAKE_LIB_ANALYSIS_CASE_H
#define CAKE_LIB_ANALYSIS_CASE_H

#include "cake/Analysis/Report.h"

#include <map>

namespace cake::analysis {

struct Case {
  /// Follows the kernel's signature.
  llvm::SmallVector<int64_t> sizes;
  unsigned multiprocessors = 1;
  /// What the sizes and the device make of the grid.
  std::array<int64_t, 3> grid = {0, 0, 0};
  /// Empty for the whole grid.
  std::vector<uint64_t> clusters;
  /// The integer scalars that set no size, by argument.
  std::map<unsigned, int64_t> scalars;
  /// By argument and offset.
  std::map<std::pair<unsigned, int64_t>, int64_t> elements;
  /// How other unknown data is chosen: as steps above the least that is
  /// allowed, in a cycle, or else from the seed.
  std::vector<int64_t> pattern;
  uint64_t seed = 0;
  /// Offsets start and end at their bounds.
  bool spanning = false;

  /// A case that no verdict depends on may be cut short after so many steps.
  uint64_t prefix = 0;

  std::string purpose;
  /// An estimate of the loop trips that all its clusters make together.
  double work = 0;

  /// What decides the run.
  auto key() const {
    return std::tie(sizes, grid, clusters, scalars, elements, pattern, seed,
                    spanning);
  }
};

struct Outcome {
  machine::Result result;
  CaseRecord record;
};

/// Arguments without data. Free strides are the least that are aligned.
llvm::Expected<llvm::SmallVector<plan::Value>>
makeArguments(const plan::Signature &signature, const Case &chosen);

llvm::Expected<plan::Launch> makeLaunch(const plan::Kernel &kernel,
                                        const Case &chosen);

/// The machine's options for `chosen`, which must outlive them.
machine::Options makeOptions(const Case &chosen, uint64_t budget);

/// The sizes and the scalars, by name.
Shape getShape(const plan::Signature &signature, const Case &chosen);

/// Returns nothing if the kernel refuses the launch.
std::optional<Outcome> runCase(const machine::Code &code, const Case &chosen,
                               uint64_t budget);

/// Runs `cases` side by side. Returns the outcomes in order, up to the first
/// that has an error or runs out of budget, whatever the number of threads.
std::vector<std::optional<Outcome>> runCases(const machine::Code &code,
                                             llvm::ArrayRef<Case> cases,
                                             uint64_t budget);

} // namespace cake::analysis

#endif // CAKE_LIB_ANALYSIS_CASE_H
