//===- Counters.cpp - Tickets from global counters ------------------------===//
//
// Tickets order nothing, so any way to share them out in increasing order is a
// possible run. The check use gives each cluster a share of its own, although
// clusters run one after the other.
//
//===----------------------------------------------------------------------===//

#include "Report.h"

using namespace cake;
using namespace cake::machine;

/// How many of the `left` tickets the cluster of `warp` takes.
static int64_t chooseShare(Warp &warp, const Instruction &op, int64_t left) {
  Run &run = warp.run;
  auto clusters = static_cast<int64_t>(run.totalClusters - warp.cluster.serial);
  if (run.wholeGrid && clusters == 1)
    return left;
  Question question;
  question.kind = Question::Kind::Tickets;
  question.argument = op.resource;
  question.max = left;
  int64_t few = std::min<int64_t>(left, 2 * getMaxStages(run.code) + 1);
  if (run.options.seed != 0)
    question.answer = static_cast<int64_t>(run.random() % (few + 1));
  else
    question.answer = run.wholeGrid ? (left + clusters - 1) / clusters : few;
  if (run.options.choose)
    question.answer =
        std::clamp<int64_t>(run.options.choose(question), 0, left);
  run.result.questions.push_back(question);
  run.assume("sampled-data",
             "the ways to share out tickets were sampled, not enumerated",
             op.place);
  return question.answer;
}

void machine::executeTicket(Warp &warp, const Instruction &op) {
  if (!requireKnown(warp, op, op.operands[0], "the limit of a ticket"))
    return;
  Run &run = warp.run;
  int64_t limit = warp.getBits(op.operands[0])[0];
  int64_t &next = run.tickets[op.resource];
  bool gets = next < limit;
  if (gets && !run.simulate && run.code.arguments[op.resource].drawnInLoop) {
    auto [share, isNew] = warp.cluster.ticketShares.try_emplace(op.resource);
    if (isNew)
      share->second = chooseShare(warp, op, limit - next);
    gets = share->second-- > 0;
    // The clusters that do not run take tickets too. The last may be ragged.
    if (gets && !run.wholeGrid && share->second == 0 &&
        warp.cluster.serial + 1 == run.totalClusters)
      next = limit - 1;
  }
  warp[op.results[0]].setUniform(gets ? next++ : limit);
  run.changes += gets ? 1 : 0;
  // Let the other resident clusters draw too.
  if (gets && run.resident.size() > 1) {
    for (Warp &member : warp.cluster.warps)
      ++member.slices;
    warp.status = Warp::Status::Ready;
  }
}
