//===- MemorySystem.cpp - The way from a multiprocessor to DRAM -----------===//

#include "MemorySystem.h"

using namespace cake;
using namespace cake::cost;

/// The load at which `dram_loaded_latency_cycles` is measured.
constexpr double kCalibratedLoad = 0.75;
/// Beyond this load, it is the rate that holds requests up.
constexpr double kMostLoad = 0.9;
/// The load is a mean over about so many latencies.
constexpr double kLoadWindow = 4;

static double getPower(double rate, double halfRate) {
  return std::clamp(std::log2(rate / halfRate), 0.0, 1.0);
}

MemorySystem::MemorySystem(const ReplaySetup &setup)
    : setup(setup), card(setup.model.card),
      l2Latency(card.l2LatencyCycles * setup.ghz / card.clockGhz),
      dramLatency(card.dramLatencyCycles * setup.ghz / card.clockGhz),
      loadedLatency(card.dramLoadedLatencyCycles * setup.ghz / card.clockGhz),
      writeBuffer(card.l2DirtyBytes * setup.coverage * setup.traffic.writeNs *
                  setup.ghz),
      readPorts(setup.model.getClusterCtas()), writePorts(readPorts),
      engines(readPorts), writesEnd(readPorts.size()),
      readPower(getPower(card.l2ReadGbs, card.l2HalfReadGbs)),
      writePower(getPower(card.l2WriteGbs, card.l2HalfWriteGbs)),
      firstAnswers(setup.model.launch.arguments.size()) {
  // While one multiprocessor changes CTAs, others use the memory.
  for (Queue *queue : {&l2Reads, &l2Writes, &l2Requests, &dramReads, &dram})
    queue->drift =
        setup.drifts ? setup.model.getTurnaround() + 2 * dramLatency : 0;
}

double MemorySystem::occupyDram(double time, double cycles) {
  double window = kLoadWindow * dramLatency;
  load = load / (1 + std::max(time - loadTime, 0.0) / window) + cycles / window;
  loadTime = std::max(loadTime, time);
  return dram.serve(time, cycles) - writeBuffer;
}

double MemorySystem::occupyL2(const Request &request, double time,
                              bool writes) {
  const Route &route = setup.traffic.routes[request.action];
  double all = request.bytes * request.weight * setup.ghz;
  // Groups of multiprocessors share a path, and CTAs do not spread evenly over
  // them.
  double users = setup.weights.front() * setup.model.getClusterCtas() /
                 card.multiprocessors;
  double rate =
      users >= 1 ? 1 : std::pow(users, writes ? writePower : readPower);
  return std::max(
      (writes ? l2Writes : l2Reads).serve(time, all * route.dataNs / rate),
      l2Requests.serve(time, all * route.requestNs + route.contention *
                                                         request.weight *
                                                         card.atomicCycles));
}

/// A number between 0 and 1, the same in every replay.
double MemorySystem::draw() { return (double(random()) + 0.5) * 0x1p-32; }

/// Each line's delay is exponential.
double MemorySystem::drawTail(double lines) {
  double delay = -std::log(1 - std::pow(draw(), 1 / std::max(lines, 1.0)));
  return card.dramTailCycles * (delay - 1);
}

MemorySystem::Answer MemorySystem::read(const Request &request) {
  double time = request.time;
  if (request.bytes == 0)
    return {time + card.l1LatencyCycles, 0};
  const Route &route = setup.traffic.routes[request.action];
  double all = request.bytes * request.weight * setup.ghz;
  double dramCycles = all * route.dram / card.dramReadGbs;
  double room = occupyDram(time, dramCycles);
  auto getQueueing = [](double busy) { return busy / (1 - busy); };
  double pressure =
      getQueueing(std::min(load, kMostLoad)) / getQueueing(kCalibratedLoad);
  double missLatency = dramLatency + drawTail(request.bytes * route.lines) +
                       std::max(loadedLatency - dramLatency, 0.0) * pressure;
  time = std::max(time, writesEnd[request.rank]);
  double first = time + (draw() < route.misses ? missLatency : l2Latency);

  const Action &action = setup.model.listing.actions[request.action];
  if (action.atomic)
    first += std::max(card.atomicLatencyCycles - card.l2LatencyCycles, 0.0);

  // Nothing of a tensor comes before its address has been translated.
  double &cold = firstAnswers[action.resource];
  if (cold == 0)
    cold = route.misses == 0 ? first
                             : time + card.firstLoadUs * kNsPerUs * setup.ghz;
  time = std::max(time, cold);
  double last = occupyL2(request, time, /*writes=*/false);
  if (dramCycles != 0)
    last = std::max({last, dramReads.serve(time, dramCycles), room});
  return {std::max(first, cold), last,
          std::max(request.time + l2Latency, cold)};
}

double MemorySystem::deliver(const Answer &answer, double bytes,
                             unsigned rank) {
  if (bytes == 0)
    return answer.first;
  // Answers overtake each other, so a late one does not hold up the port.
  double cycles = bytes / card.smReadBytesPerCycle;
  return std::max({answer.last, answer.first + cycles,
                   readPorts[rank].serve(answer.earliest, cycles)});
}

double MemorySystem::write(const Request &request) {
  const Route &route = setup.traffic.routes[request.action];
  double all = request.bytes * request.weight * setup.ghz;
  double taken = std::max(
      {writePorts[request.rank].serve(
           request.time, request.bytes / card.smWriteBytesPerCycle),
       occupyL2(request, request.time, /*writes=*/true),
       occupyDram(request.time, all * route.dram * setup.traffic.writeNs)});
  writesEnd[request.rank] = taken;
  end = std::max(end, taken);
  return taken;
}

MemorySystem::Answer MemorySystem::issueBox(double time, uint32_t action,
                                            unsigned rank) {
  double cycles =
      std::max(card.tmaIssueCycles,
               setup.model.listing.actions[action].rows * card.tmaRowCycles);
  double through = engines[rank].serve(time, cycles);
  return {through - cycles, through};
}
