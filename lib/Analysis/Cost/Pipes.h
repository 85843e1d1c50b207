//===- Pipes.h - Warps that share one scheduler ---------------------------===//
//
// A job would take so many cycles alone, and uses each pipe for a part of them.
// Where a pipe is asked for more than it has, the jobs that use it most slow
// down until it is shared fairly.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_LIB_ANALYSIS_COST_PIPES_H
#define CAKE_LIB_ANALYSIS_COST_PIPES_H

#include "Model.h"

namespace cake::cost {

class Pipes {
public:
  struct Job {
    uint32_t warp;
    bool isProduct;
    double left, rate = 1;
    std::array<float, kPipes> use = {};
  };

  /// Adds a job at `now`, which must not be before the last call's.
  void start(double now, uint32_t warp, bool isProduct,
             const Stretch &stretch) {
    advance(now);
    Job &job = jobs.emplace_back(Job{warp, isProduct, stretch.cycles});
    for (auto [use, cycles] : llvm::zip(job.use, stretch.pipes))
      use = static_cast<float>(cycles / stretch.cycles);
  }

  /// Moves the jobs that are over at `now` to `ended`.
  void finish(double now, llvm::SmallVectorImpl<Job> &ended) {
    constexpr double kRounding = 0.25;
    advance(now);
    llvm::erase_if(jobs, [&](const Job &job) {
      if (job.left <= kRounding)
        ended.push_back(job);
      return job.left <= kRounding;
    });
  }

  /// Sets the rates after a change, and returns when the next job ends.
  double share() {
    for (Job &job : jobs)
      job.rate = 1;
    for (unsigned pipe = 0; pipe < kPipes && jobs.size() > 1; ++pipe)
      sharePipe(pipe);
    double next = INFINITY;
    for (const Job &job : jobs)
      next = std::min(next, job.left / job.rate);
    return updated + std::max(next, 0.0);
  }

private:
  static constexpr double kLeastCapacity = 0.01;
  void advance(double now) {
    for (Job &job : jobs)
      job.left -= job.rate * (now - updated);
    updated = now;
  }

  void sharePipe(unsigned pipe) {
    // A product goes first.
    double asked = 0, capacity = 1;
    auto getWanted = [&](const Job &job) {
      return job.isProduct ? 0 : job.use[pipe] * job.rate;
    };
    for (const Job &job : jobs) {
      asked += getWanted(job);
      capacity -= job.isProduct ? job.use[pipe] : 0;
    }
    if (asked <= capacity)
      return;
    capacity = std::max(capacity, kLeastCapacity);
    // Those below the level keep what they ask for, which raises it.
    double level = capacity / double(jobs.size());
    for (size_t greedy = jobs.size(), before = 0; greedy != before;) {
      before = std::exchange(greedy, 0);
      double left = capacity;
      for (const Job &job : jobs) {
        double wanted = getWanted(job);
        greedy += wanted > level ? 1 : 0;
        left -= wanted > level ? 0 : wanted;
      }
      level = std::max(level, left / double(std::max<size_t>(greedy, 1)));
    }
    for (Job &job : jobs)
      if (getWanted(job) > level)
        job.rate = level / job.use[pipe];
  }

  llvm::SmallVector<Job, 4> jobs;
  double updated = 0;
};

} // namespace cake::cost

#endif // CAKE_LIB_ANALYSIS_COST_PIPES_H
