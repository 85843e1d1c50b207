//===- Activity.cpp - What ran on the GPU and when, from CUPTI ------------===//

#include "cake/Runtime/Activity.h"

#include "Driver.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/Endian.h"

#include <chrono>
#include <cstring>
#include <dlfcn.h>

using namespace cake;
using namespace cake::runtime;
using llvm::support::endian::read32le;
using llvm::support::endian::read64le;

namespace {
using Requested = void (*)(uint8_t **, size_t *, size_t *);
using Completed = void (*)(abi::Handle, uint32_t, uint8_t *, size_t, size_t);

struct Cupti {
  abi::Result (*getVersion)(uint32_t *);
  abi::Result (*getResultString)(abi::Result, const char **);
  abi::Result (*registerCallbacks)(Requested, Completed);
  abi::Result (*registerClock)(uint64_t (*)());
  abi::Result (*enable)(int);
  abi::Result (*disable)(int);
  abi::Result (*flush)(uint32_t);
  abi::Result (*getNextRecord)(uint8_t *, size_t, uint8_t **);
  abi::Result (*countDropped)(abi::Handle, uint32_t, size_t *);

  llvm::Error check(abi::Result result, const char *action) const {
    if (result == 0)
      return llvm::Error::success();
    const char *name = nullptr;
    getResultString(result, &name);
    return deviceError("CUPTI could not {0}: {1}", action,
                       name ? name : "error " + std::to_string(result));
  }
};

struct Recorder {
  /// Held by the public functions.
  std::mutex control;
  std::optional<Cupti> cupti;
  bool recording = false;
  /// Held by CUPTI's callbacks, on any thread.
  std::mutex delivery;
  std::vector<Activity> activities;
  size_t dropped = 0;
};

struct RecordKind {
  llvm::StringLiteral name;
  abi::RecordLayout layout;
};
} // namespace

static constexpr RecordKind kRecordKinds[] = {{"kernel", abi::kKernelRecord},
                                              {"copy", abi::kCopyRecord},
                                              {"copy", abi::kPeerCopyRecord},
                                              {"fill", abi::kFillRecord}};
static constexpr const char *kSonames[] = {"libcupti.so.13", "libcupti.so.12"};
constexpr size_t kBufferBytes = 1 << 20;

static Recorder &getRecorder() {
  // Never destroyed: CUPTI's thread may deliver a buffer during exit.
  static auto *recorder = new Recorder;
  return *recorder;
}

/// The clock that CUPTI has by default.
static uint64_t readClock() {
  return std::chrono::nanoseconds(
             std::chrono::system_clock::now().time_since_epoch())
      .count();
}

static void onRequested(uint8_t **buffer, size_t *bytes, size_t *maxRecords) {
  *buffer = static_cast<uint8_t *>(std::calloc(kBufferBytes, 1));
  *bytes = *buffer ? kBufferBytes : 0;
  *maxRecords = 0;
}

static Activity readRecord(const RecordKind &kind, const uint8_t *record) {
  const char *name = nullptr;
  if (kind.layout.kind == abi::kKernelRecord.kind)
    std::memcpy(static_cast<void *>(&name), record + abi::kKernelRecordName,
                sizeof(name));
  return {kind.name,
          name ? name : "",
          read64le(record + abi::kRecordStart),
          read64le(record + abi::kRecordEnd),
          read32le(record + kind.layout.stream),
          read32le(record + kind.layout.correlation),
          read32le(record + kind.layout.graph)};
}

static void onCompleted(abi::Handle context, uint32_t stream, uint8_t *buffer,
                        size_t /*bytes*/, size_t used) {
  Recorder &recorder = getRecorder();
  std::lock_guard lock(recorder.delivery);
  if (const std::optional<Cupti> &cupti = recorder.cupti) {
    uint8_t *record = nullptr;
    while (used != 0 && cupti->getNextRecord(buffer, used, &record) == 0)
      for (const RecordKind &kind : kRecordKinds)
        if (static_cast<int>(read32le(record)) == kind.layout.kind)
          recorder.activities.push_back(readRecord(kind, record));
    size_t dropped = 0;
    if (cupti->countDropped(context, stream, &dropped) == 0)
      recorder.dropped += dropped;
  }
  std::free(buffer);
}

static llvm::Expected<void *> openCupti(llvm::ArrayRef<std::string> paths) {
  constexpr int kMode = RTLD_NOW | RTLD_LOCAL;
  if (const char *chosen = std::getenv("CAKE_CUPTI"); chosen && *chosen) {
    if (void *library = dlopen(chosen, kMode))
      return library;
    return deviceError("could not load CAKE_CUPTI: {0}", dlerror());
  }
  // Two copies in one process would compete for the driver's hooks.
  for (const char *soname : kSonames)
    if (void *library = dlopen(soname, kMode | RTLD_NOLOAD))
      return library;
  for (const std::string &path : paths)
    if (void *library = dlopen(path.c_str(), kMode))
      return library;
  for (const char *soname : kSonames)
    if (void *library = dlopen(soname, kMode))
      return library;
  return deviceError("timing needs CUPTI, but no libcupti.so.13 or .12 loads; "
                     "install nvidia-cuda-cupti or set CUDA_HOME");
}

llvm::Expected<unsigned> runtime::loadCupti(llvm::ArrayRef<std::string> paths) {
  Recorder &recorder = getRecorder();
  std::lock_guard lock(recorder.control);
  llvm::Expected<void *> library = openCupti(paths);
  CAKE_TRY(library.takeError());
  Cupti cupti{};
  const char *missing = nullptr;
  auto find = [&](auto &function, const char *symbol) {
    function = reinterpret_cast<std::decay_t<decltype(function)>>(
        dlsym(*library, symbol));
    missing = function ? missing : symbol;
  };
  find(cupti.getVersion, "cuptiGetVersion");
  find(cupti.getResultString, "cuptiGetResultString");
  find(cupti.registerCallbacks, "cuptiActivityRegisterCallbacks");
  find(cupti.registerClock, "cuptiActivityRegisterTimestampCallback");
  find(cupti.enable, "cuptiActivityEnable");
  find(cupti.disable, "cuptiActivityDisable");
  find(cupti.flush, "cuptiActivityFlushAll");
  find(cupti.getNextRecord, "cuptiActivityGetNextRecord");
  find(cupti.countDropped, "cuptiActivityGetNumDroppedRecords");
  if (missing)
    return deviceError("needs CUPTI, but the library has no `{0}`", missing);
  uint32_t version = 0;
  CAKE_TRY(cupti.check(cupti.getVersion(&version), "give its version"));
  if (!recorder.recording) {
    std::lock_guard delivery(recorder.delivery);
    recorder.cupti = cupti;
  }
  return version;
}

static void disableAll(const Cupti &cupti) {
  for (const RecordKind &kind : kRecordKinds)
    cupti.disable(kind.layout.kind);
  cupti.flush(abi::kFlushForced);
}

llvm::Error runtime::startRecording() {
  Recorder &recorder = getRecorder();
  std::lock_guard lock(recorder.control);
  if (recorder.recording)
    return usageError("a recording is already in progress");
  if (!recorder.cupti)
    return usageError("a recording needs CUPTI to be loaded first");
  const Cupti &cupti = *recorder.cupti;
  CAKE_TRY(synchronize());
  // Another profiler may have left its own callbacks. PyTorch's leaves a clock
  // that counts processor cycles.
  CAKE_TRY(cupti.check(cupti.registerClock(readClock), "set its clock"));
  abi::Result result = cupti.registerCallbacks(onRequested, onCompleted);
  CAKE_TRY(cupti.check(result, "start to record"));
  for (const RecordKind &kind : kRecordKinds)
    if (result == 0)
      result = cupti.enable(kind.layout.kind);
  if (result != 0)
    disableAll(cupti);
  std::lock_guard delivery(recorder.delivery);
  recorder.activities.clear();
  recorder.dropped = 0;
  recorder.recording = result == 0;
  return cupti.check(result, "start to record");
}

llvm::Expected<std::vector<Activity>> runtime::drainRecording() {
  Recorder &recorder = getRecorder();
  std::lock_guard lock(recorder.control);
  if (!recorder.recording || !recorder.cupti)
    return usageError("no recording is in progress");
  const Cupti &cupti = *recorder.cupti;
  CAKE_TRY(synchronize());
  CAKE_TRY(cupti.check(cupti.flush(abi::kFlushForced), "deliver its records"));
  std::lock_guard delivery(recorder.delivery);
  std::vector<Activity> activities = std::exchange(recorder.activities, {});
  size_t lost =
      std::exchange(recorder.dropped, 0) +
      llvm::count_if(activities, [](const Activity &activity) {
        return activity.startNs == 0 || activity.endNs < activity.startNs;
      });
  if (lost != 0)
    return deviceError("CUPTI lost the times of {0} operations", lost);
  llvm::sort(activities, [](const Activity &a, const Activity &b) {
    return std::tie(a.startNs, a.endNs) < std::tie(b.startNs, b.endNs);
  });
  return activities;
}

void runtime::stopRecording() {
  Recorder &recorder = getRecorder();
  std::lock_guard lock(recorder.control);
  if (std::exchange(recorder.recording, false) && recorder.cupti)
    disableAll(*recorder.cupti);
}
