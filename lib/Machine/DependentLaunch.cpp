//===- DependentLaunch.cpp - Overlapping the launch before ----------------===//
//
// The launch before a dependent one can be any kernel, which may use any tensor
// but the constant ones. So one launch is judged alone.
//
//===----------------------------------------------------------------------===//

#include "Report.h"

#include "llvm/ADT/STLExtras.h"

using namespace cake;
using namespace cake::machine;

static bool hasWaited(const Warp &warp, Lanes lanes) {
  return llvm::all_of(
      warp.knowledge.getViews(), [&](const Knowledge::View &view) {
        return (view.lanes & lanes) == 0 ||
               view.clock.getHeard(kEarlierLaunches).signals != 0;
      });
}

void machine::executeDependencyWait(Warp &warp, const Instruction &) {
  Clock learned = warp.cluster.makeClock();
  learned.hear({kEarlierLaunches, 1, 0});
  warp.knowledge.acquire(warp.active, learned);
  warp.run.awaitedEarlier = true;
}

void machine::executeLaunchDependents(Warp &warp, const Instruction &) {
  warp.run.passedOnEarly |= !hasWaited(warp, warp.active);
}

void machine::checkEarlierLaunches(Warp &warp, unsigned argument,
                                   Access::Kind kind, Lanes lanes) {
  Run &run = warp.run;
  const plan::Argument &declared =
      run.code.kernel.signature.arguments[argument];
  if (!run.code.kernel.dependent || hasWaited(warp, lanes))
    return;
  if (declared.constant) {
    if (run.isFirstAssumption(warp.here()))
      run.assume("constant-input", "no launch that may still be running "
                                   "writes `" +
                                       declared.name + "`");
    return;
  }
  if (!run.isFirst(warp.here(), Rule::GlobalRace))
    return;
  bool reads = kind == Access::Read;
  Fault(warp, warp.here(), Rule::GlobalRace,
        formatv("{0} {1} `{2}` while the launch before may still {3} it",
                nameRole(warp), reads ? "reads" : "writes", declared.name,
                reads ? "write" : "use"))
      .resource(declared.name)
      .help(llvm::Twine("put a `dependency_wait` before the access, or before "
                        "a barrier that orders it") +
            (declared.access == plan::Access::In
                 ? "; or declare the input as `constant`"
                 : ""));
}

void machine::checkConstants(Run &run) {
  const plan::Kernel &kernel = run.code.kernel;
  for (auto [declared, tensor] :
       llvm::zip(kernel.signature.arguments, run.tensors)) {
    if (!kernel.overlaps() || !declared.constant || !tensor ||
        !tensor->unsettled)
      continue;
    Finding finding;
    finding.rule = Rule::GlobalRace;
    finding.message =
        formatv("`{0}` declares `{1}` as constant, but a launch that may still "
                "be running writes it",
                kernel.name, declared.name);
    finding.location = run.code.places.front().location;
    finding.notes.push_back({tensor->writer, "it is written here"});
    finding.resource = declared.name;
    finding.help = "drop the declaration, and read it after the wait";
    run.submit(std::move(finding));
  }
}
