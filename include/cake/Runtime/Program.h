//===- Program.h - A plan and its cubin, ready to launch ------------------===//

#ifndef CAKE_RUNTIME_PROGRAM_H
#define CAKE_RUNTIME_PROGRAM_H

#include "cake/Plan/Resolve.h"
#include "cake/Runtime/Device.h"

#include <atomic>
#include <mutex>

namespace cake::runtime {

class Driver;

/// Device memory that the caller lends to a launch.
struct Workspace {
  void *data = nullptr;
  uint64_t bytes = 0;
};

/// What the first thread to time out in a watchdog build wrote.
struct Timeout {
  /// Counts from 1.
  uint32_t site;
  uint32_t cta;
  uint32_t thread;
};

/// Threads may share a program. A `device` of -1 means the calling thread's
/// current device.
class Program {
public:
  /// `watchdog` says whether `cubin` is a watchdog build.
  static llvm::Expected<std::unique_ptr<Program>>
  create(plan::Plan plan, std::string cubin, bool watchdog);
  ~Program();

  const plan::Plan &getPlan() const { return plan; }

  /// Loads the code onto `device`, as the first launch there would.
  llvm::Error load(int device);

  llvm::Expected<uint64_t> workspaceBytes(llvm::ArrayRef<plan::Value> values,
                                          int device);

  /// Checks everything, then queues the steps on `stream`. It never waits for
  /// the device, and with a `workspace` it allocates nothing there. Without
  /// one it uses a buffer kept for the stream, unless that is being captured.
  llvm::Error launch(llvm::ArrayRef<plan::Value> values, int device,
                     void *stream, std::optional<Workspace> workspace);

  /// Works after the kernel has trapped and its context is lost.
  std::optional<Timeout> getTimeout() const;

private:
  class Loaded;

  Program(Driver &driver, plan::Plan plan, std::string cubin, bool watchdog);
  llvm::Expected<Loaded *> getLoaded(int device);

  Driver &driver;
  plan::Plan plan;
  std::string cubin;
  bool watchdog;
  /// One for each device, set once under `loading`.
  std::vector<std::atomic<Loaded *>> loaded;
  std::mutex loading;
};

} // namespace cake::runtime

#endif // CAKE_RUNTIME_PROGRAM_H
