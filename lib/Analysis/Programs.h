//===- Programs.h - Launches against their kernels' signatures ------------===//

#ifndef CAKE_LIB_ANALYSIS_PROGRAMS_H
#define CAKE_LIB_ANALYSIS_PROGRAMS_H

#include "Symbolic/Domain.h"

namespace cake::analysis {

/// A kernel's sizes at one launch, in terms of the program's.
struct Binding {
  llvm::SmallVector<Term> sizes;
  Term accepted = Terms::kTrue;
};

Binding bindLaunch(Domain &domain, const plan::Program &program,
                   const plan::Step &step, const plan::Signature &wanted);

/// Why `plan` refuses `chosen`, or nothing if it accepts it.
std::string findRefusal(const plan::Plan &plan, const Case &chosen);

} // namespace cake::analysis

#endif // CAKE_LIB_ANALYSIS_PROGRAMS_H
