//===- Races.cpp - Naming the cause of a conflict -------------------------===//

#include "Report.h"

using namespace cake;
using namespace cake::machine;

/// What is said of the access in "a wgmma reads".
static std::string describe(const Access &access, const Warp &warp) {
  const char *verb = access.kind == Access::Read    ? "reads"
                     : access.kind == Access::Write ? "writes"
                                                    : "updates";
  bool cancels = warp.run.code.instructions[access.instruction].opcode ==
                 Opcode::ClusterCancel;
  const char *agent = cancels ? "the response to a request of "
                      : access.agent == Access::Product    ? "a wgmma of "
                      : access.agent == Access::TensorCore ? "a tcgen05 op of "
                      : access.agent == Access::BulkLoad   ? "a TMA load of "
                      : access.agent == Access::BulkStore  ? "a TMA store of "
                      : access.agent == Access::ThreadCopy
                          ? "an asynchronous copy of "
                          : "";
  return formatv(
      "{0}{1} {2}", agent,
      access.isAsync() && warp.role
          ? nameRole(warp) +
                (warp.run.clusterCtas > 1
                     ? formatv(" in CTA {0} of the cluster", warp.cta.rank)
                           .str()
                     : "")
          : nameWarp(warp),
      verb);
}

/// The buffer that `access` went through to reach `address`.
static const Buffer &findBuffer(const Code &code, const Access &access,
                                int64_t address) {
  const Instruction &op = code.instructions[access.instruction];
  auto holds = [&](const Buffer &buffer) {
    return address >= buffer.address && address < buffer.address + buffer.bytes;
  };
  for (int32_t index : {op.resource, op.numBuffers > 1 ? op.second : -1})
    if (index >= 0 && index != kAnyBuffer && holds(code.buffers[index]))
      return code.buffers[index];
  return *llvm::find_if(code.buffers, holds);
}

static std::string describePlace(const Buffer &buffer, int64_t address) {
  if (buffer.stageBytes == 0)
    return "`" + buffer.name + "`";
  return formatv("stage {0} of `{1}`",
                 (address - buffer.address) / buffer.stageBytes, buffer.name);
}

std::optional<unsigned> machine::findRelease(const Warp &reader,
                                             const Warp &writer,
                                             bool writerIsRunning) {
  const std::vector<MbarrierName> &names = reader.run.code.mbarriers;
  std::optional<unsigned> found;
  for (unsigned n = 0; n < names.size(); ++n) {
    const Event &release = reader.lastReleases[n];
    if (release.time == 0 || writer.lastWaits[n].time == 0 ||
        (writerIsRunning && !writer.knows(writer.active, release)))
      continue;
    if (reader.getLastStageWait(n) <= release.time &&
        (!found || writer.lastWaits[n].time > writer.lastWaits[*found].time))
      found = n;
  }
  return found;
}

static bool reportEarlyRelease(Warp &warp, const Conflict &conflict) {
  const Code &code = warp.run.code;
  bool writesNow = conflict.earlier.kind == Access::Read;
  const Access &read = writesNow ? conflict.earlier : conflict.later;
  const Access &write = writesNow ? conflict.later : conflict.earlier;
  if (read.kind != Access::Read)
    return false;
  const Warp &reader = warp.cluster.warps[read.warp];
  const Warp &writer = warp.cluster.warps[write.warp];
  std::optional<unsigned> barrier = findRelease(reader, writer, writesNow);
  if (!barrier)
    return false;
  const MbarrierName &slot = code.mbarriers[*barrier];
  const Buffer &buffer = findBuffer(code, write, conflict.address);
  if (buffer.bytes == buffer.stageBytes * slot.count &&
      (conflict.address - buffer.address) / buffer.stageBytes != slot.index)
    return false;

  const char *agent = read.agent == Access::Product      ? "wgmma"
                      : read.agent == Access::TensorCore ? "tcgen05 op"
                                                         : "TMA store";
  Fault fault(
      reader, reader.lastReleases[*barrier].instruction, Rule::EarlyRelease,
      formatv("{0} releases stage {1} of `{2}` {3}", nameRole(reader),
              slot.index, slot.name,
              read.isAsync()
                  ? formatv("while a {0} may still read it", agent).str()
                  : "before it has finished reading it"));
  fault.resource(slot.name, slot.index);
  if (read.isAsync())
    fault.note(read.instruction, formatv("the {0} starts here", agent))
        .help(formatv("wait for the {0} before releasing the slot", agent));
  else
    fault.note(read.instruction, "the slot is read here")
        .help("release the slot after its last read");
  fault
      .note(write.instruction,
            formatv("{0}{1} can then overwrite `{2}` here", nameRole(writer),
                    nameCta(writer.cta, reader), buffer.name))
      .doubt(read.blurred || write.blurred);
  return true;
}

static const char *suggestOrder(const Conflict &conflict, bool remote,
                                bool signals) {
  const Access &earlier = conflict.earlier, &later = conflict.later;
  if (earlier.cluster != later.cluster && !signals)
    return "give each CTA its own elements, or use atomics, a counter or a "
           "second launch";
  if (earlier.cluster != later.cluster && earlier.agent != Access::BulkStore)
    return "put a barrier between the first access and the signal, and let the "
           "wait, and a barrier after it, come before the second";
  switch (earlier.agent) {
  case Access::Product:
    return "wait for the wgmma, and then synchronise with the writer";
  case Access::ThreadCopy:
    return "commit the copy before the wait, leave only younger groups "
           "pending, and then synchronise; or wait on a barrier that it "
           "signals";
  case Access::TensorCore:
    return "commit the product to a barrier, and let the writer wait for it";
  case Access::BulkLoad:
    if (later.agent == Access::BulkLoad && remote)
      return "a multicast refills every CTA: declare the consumers as parties "
             "from the cluster";
    return "wait on the barrier that the load signals first";
  case Access::BulkStore:
    return earlier.kind == Access::Read
               ? "let the thread that issued the store commit it and wait for "
                 "it, and then synchronise with the writer"
               : "wait for the store's write, not only for its read, and then "
                 "synchronise";
  default:
    if (later.agent == Access::BulkLoad && earlier.kind == Access::Read)
      return "order the two with a barrier: wait for the load before reading, "
             "and finish reading before loading again";
    if (later.agent == Access::ThreadCopy && earlier.kind == Access::Read)
      return "order the two with a barrier: wait for the copy before reading, "
             "and finish reading before copying again";
    return earlier.warp == later.warp
               ? "the lanes of a warp are threads of their own: put a warp "
                 "sync between the two"
               : "put a barrier between the two";
  }
}

void machine::reportConflict(Warp &warp, const Conflict &conflict) {
  Run &run = warp.run;
  const Access &earlier = conflict.earlier, &later = conflict.later;
  if (run.stopped || !run.isFirst(later.instruction,
                                  conflict.unfenced ? Rule::MissingProxyFence
                                                    : Rule::SharedRace,
                                  earlier.instruction + 1))
    return;
  for (const Access *access : {&earlier, &later})
    if (conflict.cta && !conflict.unfenced &&
        access->agent == Access::BulkLoad &&
        reportRepeatedRelease(warp.cluster, access->mbarrier))
      return;
  if (conflict.cta && !conflict.unfenced && reportEarlyRelease(warp, conflict))
    return;

  const Buffer *buffer =
      conflict.cta ? &findBuffer(run.code, later, conflict.address) : nullptr;
  std::string place = buffer ? describePlace(*buffer, conflict.address) +
                                   nameCta(*conflict.cta, warp)
                             : conflict.tensor->describe(conflict.address);
  std::string other = describe(earlier, warp.cluster.warps[earlier.warp]);
  if (earlier.cluster != later.cluster)
    other = formatv("another {0} {1}", run.clusterCtas > 1 ? "cluster" : "CTA",
                    llvm::StringRef(other).rsplit(' ').second);
  else if (earlier.warp == later.warp && earlier.agent < Access::ThreadCopy &&
           !conflict.unfenced)
    other = "another lane of " + other;
  std::string there = "it";
  if (buffer && &findBuffer(run.code, earlier, conflict.address) != buffer)
    there = "the same bytes, as `" +
            findBuffer(run.code, earlier, conflict.address).name + "`,";

  Rule rule = !conflict.unfenced
                  ? (buffer ? Rule::SharedRace : Rule::GlobalRace)
              : earlier.kind == Access::Read ? Rule::UnfencedRelease
                                             : Rule::MissingProxyFence;
  // The line to change is that of the release, where there is one.
  const Warp &reader = warp.cluster.warps[earlier.warp];
  std::optional<unsigned> release =
      rule == Rule::UnfencedRelease && buffer
          ? findRelease(reader, warp, /*writerIsRunning=*/true)
          : std::nullopt;
  Fault fault(
      release ? reader : warp,
      release ? reader.lastReleases[*release].instruction : later.instruction,
      rule,
      conflict.unfenced
          ? formatv("{0} {1} after {2} it, with no proxy fence between",
                    describe(later, warp), place, other)
                .str()
          : formatv("{0} {1} while {2} it", describe(later, warp), place, other)
                .str());
  if (release)
    fault.note(later.instruction, "the refill starts here");
  fault.note(earlier.instruction, formatv("{0} {1} here", other, there))
      .help(!conflict.unfenced
                ? suggestOrder(conflict,
                               conflict.cta && conflict.cta != &warp.cta,
                               run.code.waitsOnCounters)
            : rule == Rule::UnfencedRelease
                ? "keep the proxy fence in the release, or put one after the "
                  "last read"
            : earlier.agent == Access::ThreadCopy
                ? "wait for the copy's group, and put a proxy fence between "
                  "that wait and the barrier that hands it over"
                : "put a proxy fence after the writes, before the barrier that "
                  "hands them over")
      .doubt(earlier.blurred || later.blurred ||
             (earlier.conditional && later.conditional));
  if (buffer)
    fault.buffer(*buffer, conflict.address);
  else
    fault.resource(conflict.tensor->name);
}
