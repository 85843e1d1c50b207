//===- Walker.h - Running the instructions that steer a kernel ------------===//
//
// Arithmetic and control flow mean what they do in the machine's other uses.
// Memory and barriers keep no history, so nothing is judged.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_LIB_MACHINE_TIMED_WALKER_H
#define CAKE_LIB_MACHINE_TIMED_WALKER_H

#include "../State.h"
#include "Nodes.h"

namespace cake::timed {

using machine::Lanes;
using machine::Warp;

class Walker {
public:
  Walker(const Listing &listing, const plan::Launch &launch,
         unsigned multiprocessors);
  Walker(const Walker &) = delete;
  Walker &operator=(const Walker &) = delete;
  virtual ~Walker() = default;

protected:
  /// Puts `warp` at the start of the cluster with this number.
  void start(Warp &warp, uint64_t number);
  /// Runs `warp` until it stops being `Running`, or for `limit` instructions.
  void walk(Warp &warp, uint64_t limit);
  /// The active lanes of an access that its mask lets through.
  static Lanes getLanes(const Warp &warp, const Instruction &op) {
    return warp.active & warp.getTrueLanes(op.operands[1]);
  }
  void assume(llvm::StringRef name, const llvm::Twine &message, uint32_t place);

  /// The warp has come to the end of a stretch with these actions.
  virtual void perform(Warp &warp, llvm::ArrayRef<uint32_t> script) = 0;
  /// An access, a copy or a synchronisation. `action` is -1 if it has none.
  virtual void act(Warp &warp, const Instruction &op, int32_t action) = 0;
  /// Comes before the parts of a loop, and after its `Advance`.
  virtual void steer(Warp &, const Instruction &, const Duty &) {}
  virtual int64_t readShared(Warp &warp, int64_t address) = 0;
  virtual void writeShared(Warp &warp, int64_t address, int64_t value) = 0;

  const Listing &listing;
  const Slice &slice;
  const plan::Launch &launch;
  machine::Options options;
  machine::Result result;
  std::vector<machine::Tensor *> noTensors;
  machine::Run run;
  machine::Cluster cluster;
  const uint64_t clusters;

  /// The detail of the first `freshTrips` of each loop, and of the others.
  Detail freshDetail = Detail::Addresses, laterDetail = Detail::Loads;
  unsigned freshTrips = 2;
  /// By warp.
  std::vector<Detail> details;
  /// How many instructions have run.
  uint64_t instructions = 0;
  /// How many tickets the cluster has drawn.
  int64_t tickets = 0;

private:
  void execute(Warp &warp, const Instruction &op, const Duty &duty);
  void guessCondition(Warp &warp, const Instruction &op);
  int64_t readTensor(const Instruction &op, int64_t element);
  int64_t drawTicket() {
    return static_cast<int64_t>(cluster.index + tickets++ * clusters);
  }
  void access(Warp &warp, const Instruction &op, const Duty &duty);

  /// By argument: the range of its precondition.
  std::vector<std::pair<int64_t, int64_t>> ranges;
  /// By warp and position: how often a branch on data has been reached.
  llvm::DenseMap<std::pair<unsigned, uint32_t>, unsigned> visits;
};

} // namespace cake::timed

#endif // CAKE_LIB_MACHINE_TIMED_WALKER_H
