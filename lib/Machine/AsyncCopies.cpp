//===- AsyncCopies.cpp - Copies that threads start ------------------------===//
//
// A `cp.async` reads a tensor that the kernel does not write, so it may as well
// read at once. Its write lasts until the thread waits for its group, or until
// a phase that it holds open is known to have ended.
//
//===----------------------------------------------------------------------===//

#include "Report.h"

#include "llvm/ADT/STLExtras.h"

using namespace cake;
using namespace cake::machine;

bool ThreadCopies::isSignalled(Time completion, const Clock &clock) const {
  auto first = llvm::partition_point(
      signals, [&](const Signal &signal) { return signal.last < completion; });
  return std::any_of(first, signals.end(), [&](const Signal &signal) {
    return clock.getPhases(signal.mbarrier) >= signal.phases;
  });
}

/// Swaps the bytes of `piece` with those in memory.
static void exchange(Warp &warp, ThreadCopies::Piece &piece) {
  SharedMemory &memory = warp.cta.shared;
  std::swap_ranges(piece.data.begin(), piece.data.begin() + piece.size,
                   &memory.data[piece.address]);
  std::swap_ranges(piece.states.begin(), piece.states.begin() + piece.size,
                   &memory.states[piece.address]);
  ++warp.run.changes;
}

static void landUpTo(Warp &warp, Time last) {
  std::vector<ThreadCopies::Piece> &late = warp.copies.late;
  auto piece = late.begin();
  for (; piece != late.end() && piece->completion <= last; ++piece)
    exchange(warp, *piece);
  late.erase(late.begin(), piece);
}

void machine::executeAsyncStore(Warp &warp, const Instruction &op) {
  ThreadCopies &copies = warp.copies;
  copies.last = warp.cluster.addCompletion();
  copies.instruction = warp.here();
  copies.unwaited.push_back(copies.last);
  if (!warp.run.isLate(warp.run.options.copies))
    return executeStoreShared(warp, op);

  // A late copy is stored now, and taken back until a wait needs it.
  Request request;
  if (!makeRequest(warp, op, 1, request))
    return;
  SharedMemory &memory = warp.cta.shared;
  size_t first = copies.late.size();
  for (unsigned lane : EachLane{request.blurred ? 0 : request.lanes}) {
    int64_t address = request.at[lane];
    if (address < 0 || size_t(address) + request.size > memory.states.size())
      continue;
    ThreadCopies::Piece &piece = copies.late.emplace_back();
    piece.completion = copies.last;
    piece.address = address;
    piece.size = request.size;
    std::copy_n(&memory.data[address], piece.size, piece.data.begin());
    std::copy_n(&memory.states[address], piece.size, piece.states.begin());
  }
  executeStoreShared(warp, op);
  for (ThreadCopies::Piece &piece : llvm::drop_begin(copies.late, first))
    exchange(warp, piece);
}

void machine::executeAsyncCommit(Warp &warp, const Instruction &) {
  warp.copies.groups.push_back(warp.copies.last);
}

void machine::executeAsyncWait(Warp &warp, const Instruction &op) {
  ThreadCopies &copies = warp.copies;
  if (copies.groups.size() <= size_t(op.count))
    return;
  auto pending = copies.groups.end() - op.count;
  Time last = pending[-1];
  // The other warps go first, to see the bytes missing if they can.
  if (!std::exchange(warp.resumed, false) && !copies.late.empty() &&
      copies.late.front().completion <= last)
    return warp.suspend(Warp::Status::Lagging);
  copies.groups.erase(copies.groups.begin(), pending);
  landUpTo(warp, last);
  auto end = llvm::upper_bound(copies.unwaited, last);
  for (Time completion : llvm::make_range(copies.unwaited.begin(), end))
    warp.cluster.completions[completion] = warp.knowledge.now();
  copies.unwaited.erase(copies.unwaited.begin(), end);
  warp.knowledge.touch(warp.active);
}

/// To the barrier, each lane is a bulk copy of one byte.
void machine::executeAsyncSignal(Warp &warp, const Instruction &op) {
  if (!requireKnown(warp, op, op.operands[0], "the barrier of a copy"))
    return;
  std::optional<unsigned> mbarrier = findMbarrier(
      warp, op, warp.active, warp.cta.rank, warp.getBits(op.operands[0])[0]);
  if (!mbarrier)
    return;
  executeMbarrierExpect(warp, op);
  int32_t phase =
      countBytes(warp, op, 0, *mbarrier, llvm::popcount(warp.active));
  landBytes(warp.cluster, *mbarrier, phase);
  warp.copies.signals.push_back({warp.copies.last, *mbarrier, phase + 1});
}

void machine::landSignalledCopies(Cluster &cluster, unsigned mbarrier) {
  int32_t completed = cluster.mbarriers[mbarrier].completed;
  for (Warp &warp : cluster.warps) {
    const ThreadCopies &copies = warp.copies;
    for (const ThreadCopies::Signal &signal : llvm::reverse(copies.signals)) {
      if (copies.late.empty() || signal.last < copies.late.front().completion)
        break;
      if (signal.mbarrier == mbarrier && signal.phases <= completed)
        landUpTo(warp, signal.last);
    }
  }
}

void machine::exitCopies(Cluster &cluster, Cta &cta) {
  for (const Warp &warp : cluster.warps) {
    const ThreadCopies &copies = warp.copies;
    if (&warp.cta != &cta || copies.unwaited.empty() ||
        copies.isSignalled(copies.last, cta.exits))
      continue;
    Fault(warp, copies.instruction, Rule::InFlightAtExit,
          nameRole(warp) +
              " can exit while this copy still writes shared memory")
        .help(
            "commit the copy and wait for it, or issue none that nobody reads");
    return;
  }
}
