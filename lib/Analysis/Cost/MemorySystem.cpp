//===- MemorySystem.cpp - The way from a multiprocessor to DRAM -----------===//

#include "MemorySystem.h"

using namespace cake;
using namespace cake::cost;

/// The load at which `dram_loaded_latency_cycles` is measured.
constexpr double kCalibratedLoad = 0.75;
/// The load is a mean over about so many latencies.
constexpr double kLoadWindow = 4;

MemorySystem::MemorySystem(const ReplaySetup &setup)
    : setup(setup), card(setup.model.card),
      l2Latency(card.l2LatencyCycles * setup.ghz / card.clockGhz),
      dramLatency(card.dramLatencyCycles * setup.ghz / card.clockGhz),
      loadedLatency(card.dramLoadedLatencyCycles * setup.ghz / card.clockGhz),
      writeBuffer(card.l2DirtyBytes * setup.coverage * setup.traffic.writeNs *
                  setup.ghz),
      readPorts(setup.model.getClusterCtas()), writePorts(readPorts),
      engines(readPorts), firstAnswers(setup.model.launch.arguments.size()) {}

double MemorySystem::occupyDram(double time, double cycles) {
  double window = kLoadWindow * dramLatency;
  load = load / (1 + std::max(time - loadTime, 0.0) / window) + cycles / window;
  loadTime = std::max(loadTime, time);
  return dram.serve(time, cycles) - writeBuffer;
}

double MemorySystem::getContention(const Request &request) const {
  return setup.traffic.routes[request.action].contention * request.weight *
         card.atomicCycles;
}

MemorySystem::Answer MemorySystem::read(const Request &request) {
  double time = request.time;
  if (request.bytes == 0)
    return {time + card.l1LatencyCycles, 0};
  const Route &route = setup.traffic.routes[request.action];
  double all = request.bytes * request.weight * setup.ghz;
  double dramCycles = all * route.dram / card.dramReadGbs;
  double room = occupyDram(time, dramCycles);
  double pressure = std::min(load, 1.0) / kCalibratedLoad;
  double missLatency =
      dramLatency + std::max(loadedLatency - dramLatency, 0.0) * pressure *
                        pressure * pressure;
  double first = time + l2Latency + route.misses * (missLatency - l2Latency);

  const Action &action = setup.model.listing.actions[request.action];
  if (action.atomic)
    first += std::max(card.atomicLatencyCycles - card.l2LatencyCycles, 0.0);

  // Nothing of a tensor comes before its address has been translated.
  double &cold = firstAnswers[action.resource];
  if (cold == 0)
    cold = route.misses == 0 ? first
                             : time + card.firstLoadUs * kNsPerUs * setup.ghz;
  time = std::max(time, cold);
  double last = l2.serve(time, all * route.l2Ns + getContention(request));
  if (dramCycles != 0)
    last = std::max({last, dramReads.serve(time, dramCycles), room});
  return {std::max(first, cold), last};
}

double MemorySystem::deliver(const Answer &answer, double bytes,
                             unsigned rank) {
  if (bytes == 0)
    return answer.first;
  // Answers come out of order, so the port is held from the earliest time.
  double cycles = bytes / card.smReadBytesPerCycle;
  return std::max(answer.last, readPorts[rank].serve(answer.first, cycles));
}

double MemorySystem::write(const Request &request) {
  const Route &route = setup.traffic.routes[request.action];
  double all = request.bytes * request.weight * setup.ghz;
  double taken = std::max(
      {writePorts[request.rank].serve(
           request.time, request.bytes / card.smWriteBytesPerCycle),
       l2.serve(request.time, all * route.l2Ns + getContention(request)),
       occupyDram(request.time, all * route.dram * setup.traffic.writeNs)});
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
