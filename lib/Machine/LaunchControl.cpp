//===- LaunchControl.cpp - Taking over clusters that have not started -----===//
//
// A response is opaque. Here it is a flag and the three parts of an id. The
// hardware may refuse any request, so each cluster gets only a few.
//
//===----------------------------------------------------------------------===//

#include "Report.h"
#include "Unknown.h"

#include "llvm/ADT/STLExtras.h"

using namespace cake;
using namespace cake::machine;

using Response = std::array<uint32_t, 4>;

std::optional<uint64_t> Run::cancelCluster() {
  // On a device with room for it, the check use leaves one cluster to start,
  // since it may race with the others.
  bool leavesOne = !simulate && options.multiprocessors > 1;
  if (wholeGrid)
    return leavesOne && started + 1 >= totalClusters ? std::nullopt
                                                     : takeCluster();
  uint64_t all =
      uint64_t(launch.grid[0]) * launch.grid[1] * launch.grid[2] / clusterCtas;
  while (passedOver < all)
    if (uint64_t index = all - ++passedOver; !llvm::is_contained(chosen, index))
      return index;
  return std::nullopt;
}

static Response cancel(Warp &warp, const Instruction &op) {
  Run &run = warp.run;
  std::optional<uint64_t> &left = warp.cluster.cancels;
  if (!left) {
    uint64_t few = 2 * getMaxStages(run.code) + 1;
    left = run.options.seed == 0 ? few : run.random() % (few + 1);
    run.assume("sampled-data",
               "the ways to share out clusters were sampled, not enumerated",
               op.place);
  }
  std::optional<uint64_t> index =
      *left == 0 ? std::nullopt : run.cancelCluster();
  if (!index)
    return {};
  --*left;
  ++run.changes;
  Response response = {1};
  for (unsigned axis = 0; axis < 3; ++axis) {
    unsigned size = run.code.kernel.cluster[axis];
    unsigned clusters = run.launch.grid[axis] / size;
    response[axis + 1] = *index % clusters * size;
    *index /= clusters;
  }
  return response;
}

static bool checkRequest(Warp &warp, const Instruction &op, int64_t address,
                         const Buffer &buffer) {
  if (!llvm::has_single_bit(warp.active))
    Fault(warp, op, Rule::Divergence,
          formatv("one thread must issue this op, but {0} lanes of {1} do",
                  llvm::popcount(warp.active), nameWarp(warp)))
        .help("elect one lane");
  else if (address % sizeof(Response) != 0)
    Fault(warp, op, Rule::Misaligned,
          formatv("a response needs an address that is a multiple of {0}, but "
                  "has {1}",
                  sizeof(Response), address));
  else if (address < buffer.address ||
           address + sizeof(Response) > buffer.address + buffer.bytes)
    Fault(warp, op, Rule::OutOfBounds,
          formatv("a response goes to byte {0} of `{1}`, which has {2}",
                  address - buffer.address, buffer.name, buffer.bytes))
        .resource(buffer.name);
  else if (warp.cta.failedCancel)
    Fault(warp, op, Rule::Misplaced,
          "a CTA may not try to cancel a cluster after it has seen a failure")
        .note(*warp.cta.failedCancel, "it sees the failure here");
  else
    return true;
  warp.run.stop();
  return false;
}

void machine::executeClusterCancel(Warp &warp, const Instruction &op) {
  if (!requireKnown(warp, op, op.operands[0], "the address of a response") ||
      !requireKnown(warp, op, op.operands[1], "the choice of a barrier") ||
      !checkBuffers(warp, op, warp.active))
    return;
  unsigned lane = firstLane(warp.active);
  int64_t address = warp.getBits(op.operands[0])[lane];
  if (!checkRequest(warp, op, address, getBuffer(warp, op, lane)))
    return;
  Cluster &cluster = warp.cluster;
  Response response = cancel(warp, op);
  auto begin = static_cast<uint32_t>(address);
  uint32_t bytes = sizeof(Response);
  for (Cta &cta : cluster.ctas) {
    if (op.variant == 0 && &cta != &warp.cta)
      continue;
    std::optional<unsigned> mbarrier = findMbarrier(
        warp, op, warp.active, cta.rank, warp.getBits(op.operands[1])[lane]);
    if (!mbarrier)
      return;
    Access access =
        makeAccess(warp, Access::Write, Access::BulkLoad, warp.active);
    access.mbarrier = *mbarrier;
    access.time = cluster.mbarriers[*mbarrier].completed + 1;
    accessShared(warp, access, cta, Footprint{begin, begin + bytes});
    for (auto [n, word] : llvm::enumerate(response))
      cta.shared.write(begin + n * sizeof(word), sizeof(word), {word},
                       /*keep=*/false);
    landBytes(cluster, *mbarrier, countBytes(warp, op, lane, *mbarrier, bytes));
  }
}

void machine::executeClusterQuery(Warp &warp, const Instruction &op) {
  for (unsigned n = 0; n < op.numOperands; ++n)
    if (!requireKnown(warp, op, op.operands[n], "a cancelled cluster"))
      return;
  std::array<std::array<int64_t, kWarpSize>, 4> answers = {};
  for (unsigned lane : EachLane{warp.active}) {
    if (warp.getBits(op.operands[0])[lane] == 0) {
      warp.cta.failedCancel = warp.here();
      continue;
    }
    for (unsigned n = 0; n < answers.size(); ++n)
      answers[n][lane] = n == 0 ? -1 : warp.getBits(op.operands[n])[lane];
  }
  for (auto [n, answer] : llvm::enumerate(answers)) {
    warp[op.results[n]].setUniform(0);
    warp[op.results[n]].varying = true;
    llvm::copy(answer, warp.getStorage(op.results[n]));
  }
}
