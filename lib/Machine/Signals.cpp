//===- Signals.cpp - Signals and waits on global counters -----------------===//
//
// A wait for n learns from the counter's first n signals. They are the same in
// every interleaving only if each later signal is ordered after all of them.
//
//===----------------------------------------------------------------------===//

#include "Report.h"

#include "llvm/ADT/STLExtras.h"

using namespace cake;
using namespace cake::machine;

bool Counters::anyHeard(
    const Clock &clock, uint32_t cluster,
    llvm::function_ref<bool(const Clock &, bool)> visit) const {
  auto sender = senders.find(cluster);
  if (sender == senders.end())
    return false;
  for (auto [counter, position] : llvm::reverse(sender->second.sent)) {
    Clock::Heard heard = clock.getHeard(counter->id);
    if (heard.signals > position &&
        visit(counter->signals[position].clock, heard.fenced > position))
      return true;
  }
  return false;
}

static Counter &getCounter(Warp &warp, const Instruction &op, unsigned lane) {
  auto &all = warp.run.counters.all;
  auto argument = static_cast<unsigned>(op.resource);
  int64_t index = warp.getBits(op.operands[0])[lane];
  auto id = static_cast<uint32_t>(kEarlierLaunches + 1 + all.size());
  return all.try_emplace({argument, index}, Counter{id, argument, index, {}})
      .first->second;
}

llvm::StringRef machine::getCounterName(const Run &run, unsigned argument) {
  llvm::StringRef name = run.code.kernel.signature.arguments[argument].name;
  name.consume_front("counter ");
  return name;
}

static std::string nameCounter(const Run &run, const Counter &counter) {
  std::string name = ("`" + getCounterName(run, counter.argument) + "`").str();
  if (run.tensors[counter.argument]->getRowLength() > 1)
    name += formatv("[{0}]", counter.index);
  return name;
}

/// Returns false after a fault.
static bool checkOperands(Warp &warp, const Instruction &op) {
  for (unsigned n = 0; n < op.numOperands; ++n)
    if (!requireKnown(warp, op, op.operands[n],
                      n == 0 ? "the choice of a counter"
                             : "the count to wait for"))
      return false;
  int64_t length = warp.run.tensors[op.resource]->getRowLength();
  for (unsigned lane : EachLane{warp.active}) {
    int64_t index = warp.getBits(op.operands[0])[lane];
    if (index >= 0 && index < length)
      continue;
    llvm::StringRef name = getCounterName(warp.run, op.resource);
    Fault(warp, op, Rule::OutOfBounds,
          formatv("{0} uses counter {1} of `{2}`, which has {3}",
                  nameRole(warp), index, name, length))
        .resource(name);
    warp.run.stop();
    return false;
  }
  return true;
}

/// The signal at `position` can be among the first that `counter.waiter` or
/// `waiter` counts.
static void reportEarlyWait(Warp &warp, const Counter &counter, uint32_t waiter,
                            int32_t target, size_t position) {
  const Signal &extra = counter.signals[position];
  Fault(warp, waiter, Rule::EarlyWait,
        formatv("the wait for {0} to reach {1} can pass on other signals than "
                "these: nothing orders signal {2} after all of the first {1}",
                nameCounter(warp.run, counter), target, position + 1))
      .note(counter.signals[extra.follows].instruction,
            "this signal can still be missing")
      .note(extra.instruction, "while this one counts in its place")
      .resource(getCounterName(warp.run, counter.argument))
      .help("wait for all the signals that can come, let one thread signal for "
            "its team, or give each sender a counter");
}

static int32_t countFollowed(const Run &run, const Counter &counter,
                             const Signal &signal) {
  auto knows = [&](const Signal &earlier) {
    auto isDone = [&](const Clock &clock, bool = false) {
      return hasLane(clock.getKnown(Plane::Done, earlier.warp, earlier.time),
                     earlier.lane);
    };
    return earlier.cluster == signal.cluster
               ? isDone(signal.clock)
               : run.counters.anyHeard(signal.clock, earlier.cluster, isDone);
  };
  auto all = static_cast<int32_t>(counter.signals.size());
  int32_t count = signal.clock.getHeard(counter.id).signals;
  if (count < all && knows(counter.signals.back()))
    count = std::max(count, counter.signals.back().follows);
  while (count < all && knows(counter.signals[count]))
    ++count;
  return count;
}

void machine::executeCounterSignal(Warp &warp, const Instruction &op) {
  if (!checkOperands(warp, op))
    return;
  Run &run = warp.run;
  Sender &sender = run.counters.senders[warp.cluster.serial];
  sender.completions = &warp.cluster.completions;
  warp.knowledge.touch(warp.active);
  for (unsigned lane : EachLane{warp.active}) {
    Counter &counter = getCounter(warp, op, lane);
    auto position = static_cast<int32_t>(counter.signals.size());
    Signal signal = {warp.here(),
                     warp.cluster.serial,
                     warp.index,
                     lane,
                     warp.knowledge.now(),
                     warp.cluster.makeClock(),
                     position > 0 ? counter.signals.back().heard : Clock(),
                     0};
    warp.knowledge.release(laneBit(lane), signal.clock);
    signal.follows = countFollowed(run, counter, signal);
    signal.heard.joinHeard(signal.clock);
    signal.heard.hear({counter.id, position + 1, 0});
    counter.signals.push_back(std::move(signal));
    sender.sent.emplace_back(&counter, position);
    if (counter.signals.back().follows < counter.waited)
      reportEarlyWait(warp, counter, counter.waiter, counter.waited, position);
    if (position + 1 < counter.awaited)
      continue;
    counter.awaited = INT64_MAX;
    for (const std::unique_ptr<Cluster> &cluster : run.resident)
      cluster->wake(&counter);
  }
  ++run.changes;
  run.offerTurn(warp);
}

static void pass(Warp &warp, Counter &counter, int32_t target, Lanes lanes) {
  for (size_t n = target; n < counter.signals.size(); ++n)
    if (counter.signals[n].follows < target)
      return reportEarlyWait(warp, counter, warp.here(), target, n);
  if (target > counter.waited) {
    counter.waited = target;
    counter.waiter = warp.here();
  }
  Clock learned = warp.cluster.makeClock();
  const Clock &heard = counter.signals[target - 1].heard;
  learned.joinHeard(heard);
  warp.run.counters.anyHeard(heard, warp.cluster.serial,
                             [&](const Clock &own, bool) {
                               learned.join(own);
                               return false;
                             });
  warp.knowledge.acquire(lanes, learned);
}

void machine::executeCounterWait(Warp &warp, const Instruction &op) {
  warp.resumed = false;
  // Part of a grid lacks the signals of the rest. The check use runs all of it.
  if (!checkOperands(warp, op) || !warp.run.wholeGrid)
    return;
  LaneBits indices = warp.getBits(op.operands[0]);
  LaneBits targets = warp.getBits(op.operands[1]);
  for (unsigned lane : EachLane{warp.active}) {
    Counter &counter = getCounter(warp, op, lane);
    if (targets[lane] <= static_cast<int64_t>(counter.signals.size()))
      continue;
    counter.awaited = std::min(counter.awaited, targets[lane]);
    return warp.suspend(Warp::Status::Blocked, &counter);
  }
  for (Lanes rest = warp.active; rest != 0;) {
    unsigned first = firstLane(rest);
    Lanes alike = 0;
    for (unsigned lane : EachLane{rest})
      if (indices[lane] == indices[first] && targets[lane] == targets[first])
        alike |= laneBit(lane);
    if (targets[first] > 0)
      pass(warp, getCounter(warp, op, first),
           static_cast<int32_t>(targets[first]), alike);
    rest &= ~alike;
  }
}

std::string machine::describeCounterWait(const Warp &warp) {
  const auto &counter = *static_cast<const Counter *>(warp.blockedOn);
  const Instruction &op = warp.run.code.instructions[warp.next];
  int64_t target = 0;
  for (unsigned lane : EachLane{warp.active})
    if (warp.getBits(op.operands[0])[lane] == counter.index)
      target = std::max(target, warp.getBits(op.operands[1])[lane]);
  return formatv("in CTA ({0}, {1}, {2}) for {3} to reach {4}, which is at {5}",
                 warp.cta.id[0], warp.cta.id[1], warp.cta.id[2],
                 nameCounter(warp.run, counter), target,
                 counter.signals.size());
}

void machine::exitSignals(Cluster &cluster) {
  auto found = cluster.run.counters.senders.find(cluster.serial);
  if (found == cluster.run.counters.senders.end())
    return;
  found->second.kept = std::move(cluster.completions);
  found->second.completions = &found->second.kept;
}
