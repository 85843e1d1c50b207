//===- ScriptedDriver.cpp - A mock GPU for whole commands -----------------===//
//
// Every launch is taken to be `axpy`. MOCK_GPU says how the GPU behaves, since
// a test cannot reach into a command's child process.
//
//===----------------------------------------------------------------------===//

#include "../runtime/MockDriver.cpp"

#include <cmath>
#include <csignal>
#include <unistd.h>

static bool behaves(const char *how) {
  const char *chosen = std::getenv("MOCK_GPU");
  return chosen && std::strcmp(chosen, how) == 0;
}

static void launch(const char *, int, const LaunchConfig *, void **parameters) {
  float a = *static_cast<float *>(parameters[0]);
  int size = *static_cast<int *>(parameters[1]);
  float *x = *static_cast<float **>(parameters[2]);
  float *y = *static_cast<float **>(parameters[3]);
  for (int i = 0; i < size; ++i)
    y[i] = std::fma(a, x[i], y[i]);
  if (behaves("overruns"))
    y[size] = 0;
  if (behaves("overwrites"))
    x[0] = 0;
  // These spoil only the sizes that leave a tail.
  if (size % 128 == 0)
    return;
  if (behaves("hangs"))
    sleep(60);
  if (behaves("crashes"))
    std::raise(SIGKILL);
  if (behaves("traps"))
    mock.fault = kFaults[0];
}

__attribute__((constructor)) static void script() {
  mock.onLaunch = launch;
  mock.major = behaves("ampere") ? 8 : 9;
  if (behaves("full"))
    mock.mostBytes = 0;
}
