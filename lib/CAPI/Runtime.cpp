//===- Runtime.cpp - Launching and timing compiled programs ---------------===//

#include "Operands.h"
#include "Support.h"
#include "cake/Runtime/Activity.h"
#include "llvm/Support/JSON.h"

using namespace cake;
namespace json = llvm::json;

static runtime::Program *cast(CakeProgram *program) {
  return reinterpret_cast<runtime::Program *>(program);
}

static runtime::Memory *cast(CakeMemory *memory) {
  return reinterpret_cast<runtime::Memory *>(memory);
}

/// A fault of the caller's input is put down to `subject`, if there is one.
static CakeStatus toStatus(llvm::Error error, llvm::StringRef subject = {}) {
  CakeStatus status = {};
  llvm::handleAllErrors(
      std::move(error),
      [&](const runtime::DeviceError &failure) {
        status = {failure.isFault ? CakeStatusFault : CakeStatusDevice,
                  wrap(failure.text)};
      },
      [&](const llvm::ErrorInfoBase &failure) {
        std::string prefix = subject.empty() ? "" : subject.str() + ": ";
        status = {CakeStatusUsage, wrap(prefix + failure.message())};
      });
  return status;
}

static CakeString toText(const json::Value &value) {
  return wrap(llvm::formatv("{0}", value).str());
}

static std::string toUtf8(const std::string &text) {
  return json::isUTF8(text) ? text : json::fixUTF8(text);
}

CakeStatus cakePlanNormalize(CakeStringRef plan, CakeString *json) {
  llvm::Expected<plan::Plan> parsed = plan::parsePlan(unwrap(plan));
  if (parsed)
    *json = wrap(plan::toJson(*parsed));
  return toStatus(parsed.takeError());
}

CakeStatus cakeDevices(CakeString *json) {
  llvm::Expected<int> version = runtime::getDriverVersion();
  if (!version)
    return toStatus(version.takeError());
  auto devices = runtime::getDevices();
  if (!devices)
    return toStatus(devices.takeError());
  json::Array list;
  for (const runtime::DeviceInfo &info : *devices)
    list.push_back(json::Object{{"index", list.size()},
                                {"name", toUtf8(info.name)},
                                {"capability", info.capability},
                                {"multiprocessors", info.multiprocessors},
                                {"clock_khz", info.clockKhz},
                                {"l2_bytes", info.l2Bytes},
                                {"memory_bytes", info.memoryBytes},
                                {"memory_clock_khz", info.memoryClockKhz},
                                {"memory_bus_bits", info.memoryBusBits}});
  *json = toText(
      json::Object{{"driver_version", *version}, {"devices", std::move(list)}});
  return {};
}

CakeStatus cakeSynchronize(void) { return toStatus(runtime::synchronize()); }

CakeStatus cakeResetPersistingL2(void) {
  return toStatus(runtime::resetPersistingL2());
}

CakeStatus cakeMemoryCreate(int device, size_t bytes, CakeMemory **memory) {
  auto created = runtime::Memory::allocate(device, bytes);
  if (created)
    *memory = reinterpret_cast<CakeMemory *>(created->release());
  return toStatus(created.takeError());
}

void cakeMemoryDestroy(CakeMemory *memory) { delete cast(memory); }

uint64_t cakeMemoryAddress(CakeMemory *memory) {
  return cast(memory)->getAddress();
}

CakeStatus cakeMemoryUpload(CakeMemory *memory, size_t offset,
                            const void *source, size_t bytes) {
  return toStatus(cast(memory)->upload(offset, source, bytes));
}

CakeStatus cakeMemoryDownload(CakeMemory *memory, size_t offset,
                              void *destination, size_t bytes) {
  return toStatus(cast(memory)->download(offset, destination, bytes));
}

CakeStatus cakeProgramCreate(CakeStringRef plan, CakeStringRef cubin,
                             bool watchdog, CakeProgram **program) {
  llvm::Expected<plan::Plan> parsed = plan::parsePlan(unwrap(plan));
  if (!parsed)
    return toStatus(parsed.takeError());
  auto created = runtime::Program::create(std::move(*parsed),
                                          unwrap(cubin).str(), watchdog);
  if (created)
    *program = reinterpret_cast<CakeProgram *>(created->release());
  return toStatus(created.takeError());
}

void cakeProgramDestroy(CakeProgram *program) { delete cast(program); }

const char *cakeProgramArgumentName(CakeProgram *program, size_t index) {
  const auto &arguments = cast(program)->getPlan().program.signature.arguments;
  return index < arguments.size() ? arguments[index].name.c_str() : nullptr;
}

CakeStatus cakeProgramLoad(CakeProgram *program, int device) {
  return toStatus(cast(program)->load(device));
}

CakeStatus cakeProgramWorkspaceBytes(CakeProgram *program,
                                     const CakeOperand *operands, size_t count,
                                     uint64_t *bytes) {
  const plan::Program &host = cast(program)->getPlan().program;
  Operands given;
  llvm::Error error = given.read(host.signature, {operands, count});
  if (!error)
    error = cast(program)
                ->workspaceBytes(given.values, given.device)
                .moveInto(*bytes);
  return toStatus(std::move(error), host.name);
}

CakeStatus cakeProgramLaunch(CakeProgram *program, const CakeOperand *operands,
                             size_t count, void *stream,
                             const CakeOperand *workspace) {
  const plan::Program &host = cast(program)->getPlan().program;
  Operands given;
  llvm::Error error = given.read(host.signature, {operands, count});
  if (!error && workspace)
    error = given.readWorkspace(*workspace);
  if (!error)
    error = cast(program)->launch(given.values, given.device, stream,
                                  given.workspace);
  return toStatus(std::move(error), host.name);
}

bool cakeProgramTimedOut(CakeProgram *program, uint32_t *site, uint32_t *cta,
                         uint32_t *thread) {
  std::optional<runtime::Timeout> timeout = cast(program)->getTimeout();
  if (!timeout)
    return false;
  *site = timeout->site;
  *cta = timeout->cta;
  *thread = timeout->thread;
  return true;
}

CakeStatus cakeCuptiLoad(const CakeStringRef *paths, size_t count,
                         unsigned *version) {
  std::vector<std::string> candidates;
  for (CakeStringRef path : llvm::ArrayRef(paths, count))
    candidates.push_back(unwrap(path).str());
  return toStatus(runtime::loadCupti(candidates).moveInto(*version));
}

CakeStatus cakeRecordingStart(void) {
  return toStatus(runtime::startRecording());
}

CakeStatus cakeRecordingDrain(CakeString *json) {
  auto activities = runtime::drainRecording();
  if (!activities)
    return toStatus(activities.takeError());
  json::Array list;
  for (const runtime::Activity &activity : *activities)
    list.push_back(json::Array{activity.kind, toUtf8(activity.name),
                               activity.startNs, activity.endNs, activity.graph,
                               activity.stream, activity.correlation});
  *json = toText(std::move(list));
  return {};
}

void cakeRecordingStop(void) { runtime::stopRecording(); }
