//===- GraphDriver.cpp - A mock GPU that replays graphs -------------------===//
//
// A graph is the number of launches that it captured, and they compute nothing.
//
//===----------------------------------------------------------------------===//

#include "../runtime/MockDriver.cpp"

static size_t launches;

__attribute__((constructor)) static void countLaunches() {
  mock.onLaunch = [](const char *, int, const LaunchConfig *, void **) {
    ++launches;
  };
}

// NOLINTBEGIN: the names are the driver's.
extern "C" {
Result cuStreamBeginCapture_v2(Handle, int) {
  return launches = 0, mock.capturing = 1, working();
}
Result cuStreamEndCapture(Handle, size_t *graph) {
  return *graph = launches, mock.capturing = 0, working();
}
Result cuGraphInstantiateWithFlags(size_t *executable, size_t graph, uint64_t) {
  return *executable = graph, working();
}
Result cuGraphLaunch(size_t executable, Handle) {
  while (executable--)
    record(kKernelRecord, "replayed");
  return working();
}
Result cuGraphDestroy(size_t) { return working(); }
Result cuGraphExecDestroy(size_t) { return working(); }
}
// NOLINTEND
