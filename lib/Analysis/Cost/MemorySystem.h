//===- MemorySystem.h - The way from a multiprocessor to DRAM -------------===//
//
// Each stage is a queue that serves requests in order. L2 and DRAM serve the
// whole grid, so a request counts there for all the clusters that it stands
// for.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_LIB_ANALYSIS_COST_MEMORYSYSTEM_H
#define CAKE_LIB_ANALYSIS_COST_MEMORYSYSTEM_H

#include "Model.h"

#include <random>

namespace cake::cost {

struct Queue {
  /// Returns when a request that comes at `time` has been served.
  double serve(double time, double cycles) {
    free = std::max(free, free == 0 ? time : time - drift) + cycles;
    return std::max(free, time);
  }

  double free = 0;
  /// It can make up for so many idle cycles, in which it served others.
  double drift = 0;
};

class MemorySystem {
public:
  struct Request {
    double time;
    uint32_t action;
    double bytes, weight;
    unsigned rank;
  };
  /// When the first and the last of a request's bytes can reach its reader.
  struct Answer {
    double first = 0, last = 0;
    /// The same for the first, if it were in L2.
    double earliest = 0;
  };

  explicit MemorySystem(const ReplaySetup &setup);

  Answer read(const Request &request);
  /// When the multiprocessor `rank` has taken in the bytes.
  double deliver(const Answer &answer, double bytes, unsigned rank);
  /// When L2 has taken the bytes.
  double write(const Request &request);
  /// When a multiprocessor's TMA unit starts on a box, and when it is through.
  Answer issueBox(double time, uint32_t action, unsigned rank);

  /// When the last write is over.
  double getEnd() const { return end; }

private:
  /// Returns the time before which L2 has no room, for lines to write back.
  double occupyDram(double time, double cycles);
  /// When L2 is through with a request that comes at `time`.
  double occupyL2(const Request &request, double time, bool writes);
  double draw();
  /// How much later than the mean line the last of so many comes from DRAM.
  double drawTail(double lines);

  const ReplaySetup &setup;
  const Calibration &card;
  /// In cycles, which are shorter at a lower clock than those calibrated.
  const double l2Latency, dramLatency, loadedLatency, writeBuffer;
  std::vector<Queue> readPorts, writePorts, engines;
  Queue l2Reads, l2Writes, l2Requests, dramReads, dram;
  std::mt19937 random;
  /// By multiprocessor: its reads cannot pass its writes on the way to L2.
  std::vector<double> writesEnd;
  /// L2's rate goes with these powers of the multiprocessors that use it.
  const double readPower, writePower;
  /// By tensor: when the first access to it returns.
  std::vector<double> firstAnswers;
  /// How busy DRAM has lately been, as of `loadTime`.
  double load = 0, loadTime = 0;
  double end = 0;
};

} // namespace cake::cost

#endif // CAKE_LIB_ANALYSIS_COST_MEMORYSYSTEM_H
