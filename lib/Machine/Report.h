//===- Report.h - Wording the machine's findings --------------------------===//

#ifndef CAKE_LIB_MACHINE_REPORT_H
#define CAKE_LIB_MACHINE_REPORT_H

#include "State.h"
#include "llvm/Support/FormatVariadic.h"

namespace cake::machine {

using llvm::formatv;

/// A finding that is being worded, and goes to the run when it is destroyed.
class Fault {
public:
  /// `warp` is at fault, at the instruction with the position `at`.
  Fault(const Warp &warp, uint32_t at, Rule rule, const llvm::Twine &message);
  Fault(const Warp &warp, const Instruction &op, Rule rule,
        const llvm::Twine &message)
      : Fault(warp, warp.run.code.getPosition(op), rule, message) {}
  Fault(const Fault &) = delete;
  Fault &operator=(const Fault &) = delete;
  ~Fault();

  Fault &note(uint32_t at, const llvm::Twine &message);
  Fault &help(const llvm::Twine &message);
  Fault &resource(llvm::StringRef name, std::optional<int64_t> stage = {});
  Fault &buffer(const Buffer &buffer, int64_t address);
  /// `mbarrier` is a position in the cluster.
  Fault &mbarrier(unsigned mbarrier);
  /// If `unsure`, it is only something that could not be ruled out.
  Fault &doubt(bool unsure = true);

private:
  Run &run;
  uint32_t at;
  Finding finding;
  bool doubted;
};

/// Adds a note for each sampled argument, with its latest values.
void noteSamples(const Run &run, std::vector<Note> &notes);

/// Reports that the check use cannot follow `op`.
void giveUp(Warp &warp, const Instruction &op, const llvm::Twine &message);

/// Reports that poison from the instruction `source` reaches `what`.
void reportPoison(Warp &warp, const Instruction &op, uint32_t source,
                  const llvm::Twine &what);
/// Returns false, after a finding that halts the warp, if any of `lanes` holds
/// poison.
inline bool requireClean(Warp &warp, const Instruction &op, Register reg,
                         Lanes lanes, const char *what) {
  if ((warp[reg].poison & poisonIn(lanes)) == 0)
    return true;
  reportPoison(warp, op, warp[reg].poisonSource, what);
  if (warp.run.options.keepGoing)
    return true;
  warp.status = Warp::Status::Halted;
  return false;
}

/// Its role, such as "`math`", or else "warp 3".
std::string nameRole(const Warp &warp);
/// Such as "warp 3 of `math` in CTA 1 of the cluster".
std::string nameWarp(const Warp &warp);
/// " in CTA 1 of the cluster", or nothing if `cta` is that of `viewer`.
std::string nameCta(const Cta &cta, const Warp &viewer);
/// Such as "the full barrier of stage 2 of `ring`".
std::string nameMbarrier(const Warp &viewer, unsigned mbarrier);
/// The declared name of a named barrier; empty for the CTA's own.
llvm::StringRef getBarrierName(const Code &code, unsigned id);
std::string nameBarrier(const Code &code, unsigned id);
/// The declared name of the counters in `argument`.
llvm::StringRef getCounterName(const Run &run, unsigned argument);
/// What `warp`, which is blocked on a counter, waits for.
std::string describeCounterWait(const Warp &warp);
/// Such as "1 arrival" or "2 arrivals".
std::string count(int64_t number, llvm::StringRef noun);

} // namespace cake::machine

#endif // CAKE_LIB_MACHINE_REPORT_H
