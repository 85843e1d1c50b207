//===- Activity.h - What ran on the GPU and when, from CUPTI --------------===//
//
// CUPTI serves one client in a process, so there is one recording at a time,
// and none beside another profiler.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_RUNTIME_ACTIVITY_H
#define CAKE_RUNTIME_ACTIVITY_H

#include "cake/Runtime/Device.h"
#include "llvm/ADT/ArrayRef.h"

namespace cake::runtime {

struct Activity {
  /// "kernel", "copy" or "fill".
  llvm::StringRef kind;
  /// Of a kernel.
  std::string name;
  uint64_t startNs = 0, endNs = 0;
  uint32_t stream = 0;
  /// Numbers the host's calls; one replay of a graph is one call.
  uint32_t correlation = 0;
  /// Zero outside graphs.
  uint32_t graph = 0;
};

/// Loads CUPTI and returns its version. It takes $CAKE_CUPTI if that is set,
/// else a copy that the process has loaded, else the first of `paths` that
/// loads, else one on the system's library path.
llvm::Expected<unsigned> loadCupti(llvm::ArrayRef<std::string> paths);

/// Starts to record the work of the whole process, once CUPTI is loaded.
llvm::Error startRecording();

/// Waits for the devices, and returns what has run since the start or the last
/// drain, in order of start.
llvm::Expected<std::vector<Activity>> drainRecording();

/// Drops what was not drained.
void stopRecording();

} // namespace cake::runtime

#endif // CAKE_RUNTIME_ACTIVITY_H
