//===- Tmem.cpp - Allocating, loading and storing tensor memory -----------===//
//
// Order follows "Memory Consistency Model for 5th generation of TensorCore
// operations" in the PTX ISA. Data moves when an op is issued; the races say
// whether a later moment could have given other data.
//
//===----------------------------------------------------------------------===//

#include "Report.h"
#include "Unknown.h"

#include "llvm/ADT/STLExtras.h"

using namespace cake;
using namespace cake::machine;

/// Reports a fault that the run cannot go past, and returns false.
static bool refuse(Warp &warp, const Instruction &op, Rule rule,
                   const llvm::Twine &message) {
  Fault(warp, op, rule, message);
  warp.run.stop();
  return false;
}

//===----------------------------------------------------------------------===//
// Order
//===----------------------------------------------------------------------===//

namespace {
/// The first step that is missing between two accesses.
enum class Gap : uint8_t { None, Wait, Barrier, FenceBefore, FenceAfter };
} // namespace

static bool allKnow(const Knowledge &knowledge, Lanes lanes,
                    llvm::function_ref<bool(const Clock &)> knows) {
  return llvm::all_of(knowledge.getViews(), [&](const Knowledge::View &view) {
    return (view.lanes & lanes) == 0 || knows(view.clock);
  });
}

static Gap findGap(const Warp &warp, const Access &earlier) {
  const Cluster &cluster = warp.cluster;
  if (earlier.agent == Access::TensorCore) {
    auto retired = [&](const Clock &clock) {
      return cluster.knowsRetired(clock, earlier);
    };
    if (allKnow(warp.tmem->fenced, warp.active, retired))
      return Gap::None;
    return allKnow(warp.knowledge, warp.active, retired) ? Gap::FenceAfter
                                                         : Gap::Wait;
  }
  Time waited = cluster.completions[earlier.time];
  Time fenced = cluster.completions[earlier.time + 1];
  auto knows = [&](const Knowledge &knowledge, Time time) {
    return time != 0 &&
           allKnow(knowledge, warp.active, [&](const Clock &clock) {
             return clock.getKnown(Plane::Done, earlier.warp, time) != 0;
           });
  };
  if (earlier.warp == warp.index)
    return waited != 0 ? Gap::None : Gap::Wait;
  if (knows(warp.tmem->fenced, fenced))
    return Gap::None;
  if (knows(warp.knowledge, fenced))
    return Gap::FenceAfter;
  return knows(warp.knowledge, waited) ? Gap::FenceBefore : Gap::Barrier;
}

static std::string describe(const Cluster &cluster, const Access &access) {
  const Warp &warp = cluster.warps[access.warp];
  switch (cluster.run.code.instructions[access.instruction].opcode) {
  case Opcode::TmemLoad:
    return nameWarp(warp) + " loads";
  case Opcode::TmemStore:
    return nameWarp(warp) + " stores to";
  case Opcode::TmemDealloc:
    return nameWarp(warp) + " frees";
  case Opcode::Tcgen05Copy:
    return "a copy of " + nameRole(warp) + " writes";
  default:
    return "a product of " + nameRole(warp) +
           (access.kind == Access::Read ? " reads" : " writes");
  }
}

static const char *suggest(Gap gap, const Access &earlier) {
  if (gap == Gap::FenceBefore)
    return "put a tensor memory fence between the wait and the barrier";
  if (gap == Gap::FenceAfter)
    return "put a tensor memory fence after the barrier";
  if (earlier.agent == Access::TensorCore)
    return "commit it to a barrier, and wait on that barrier first";
  return gap == Gap::Wait ? "wait for the earlier access first"
                          : "wait for the earlier access, and then put a "
                            "barrier between the two";
}

/// Blames a load that a product can overwrite on the release that let it.
static bool reportEarlyRelease(Warp &warp, const Access &earlier,
                               const Access &later) {
  bool writesNow = earlier.kind == Access::Read;
  const Access &read = writesNow ? earlier : later;
  const Access &write = writesNow ? later : earlier;
  if (read.kind != Access::Read || read.agent != Access::WholeWarp ||
      write.agent != Access::TensorCore)
    return false;
  const Warp &reader = warp.cluster.warps[read.warp];
  std::optional<unsigned> barrier =
      findRelease(reader, warp.cluster.warps[write.warp], writesNow);
  if (!barrier)
    return false;
  const MbarrierName &slot = warp.run.code.mbarriers[*barrier];
  Fault(reader, reader.lastReleases[*barrier].instruction, Rule::EarlyRelease,
        formatv("{0} releases stage {1} of `{2}` while a load from tensor "
                "memory may still read it",
                nameRole(reader), slot.index, slot.name))
      .resource(slot.name, slot.index)
      .note(read.instruction, "the load starts here")
      .note(write.instruction, "the columns can then be overwritten here")
      .help("wait for the load before releasing the slot");
  return true;
}

static void reportRace(Warp &warp, const Access &earlier, const Access &later,
                       const Cta &cta, unsigned column, Gap gap) {
  bool unfenced = gap >= Gap::FenceBefore;
  if (warp.run.stopped ||
      !warp.run.isFirst(later.instruction, Rule::TmemRace,
                        earlier.instruction + 1) ||
      (!unfenced && reportEarlyRelease(warp, earlier, later)))
    return;
  const std::vector<TmemBuffer> &buffers = warp.run.code.tmemBuffers;
  auto buffer = llvm::find_if(buffers, [&](const TmemBuffer &candidate) {
    return column - candidate.column < candidate.columns;
  });
  bool named = buffer != buffers.end();
  std::string other = describe(warp.cluster, earlier);
  Fault(warp, later.instruction, Rule::TmemRace,
        formatv("{0} column {1} of {2}{3} {4} {5} it{6}",
                describe(warp.cluster, later),
                named ? column - buffer->column : column,
                named ? "`" + buffer->name + "`" : "tensor memory",
                nameCta(cta, warp), unfenced ? "after" : "while", other,
                unfenced ? ", with no fence between" : ""))
      .note(earlier.instruction, other + " it here")
      .resource(named ? buffer->name : "")
      .help(suggest(gap, earlier));
}

/// Whether the ISA itself keeps two ops of one thread in order: a product after
/// a copy, or after a product into the same columns.
static bool isPipelined(const Code &code, const TensorMemory::Use &earlier,
                        const Access &later, TmemRange range) {
  auto isProduct = [&](const Access &access) {
    return code.instructions[access.instruction].opcode == Opcode::Tcgen05Mma;
  };
  return isProduct(later) &&
         (!isProduct(earlier.access) || (earlier.access.kind == later.kind &&
                                         earlier.range.begin == range.begin &&
                                         earlier.range.end == range.end));
}

void machine::accessTmem(Warp &warp, const Access &access, Cta &cta,
                         TmemRange range) {
  Run &run = warp.run;
  std::vector<TensorMemory::Use> &uses = cta.tmem->uses;
  for (const TensorMemory::Use &use : uses) {
    const Access &earlier = use.access;
    unsigned first = std::max(use.range.begin, range.begin);
    if ((use.range.quarters & range.quarters) == 0 ||
        first >= std::min(use.range.end, range.end) ||
        (earlier.kind == Access::Read && access.kind == Access::Read))
      continue;
    Gap gap = findGap(warp, earlier);
    if (gap == Gap::None)
      continue;
    if (earlier.agent != Access::TensorCore ||
        access.agent != Access::TensorCore || earlier.warp != access.warp)
      reportRace(warp, earlier, access, cta, first, gap);
    else if (!isPipelined(run.code, use, access, range) &&
             run.isFirstAssumption(access.instruction))
      run.assume("tensor-core-order",
                 "the products and copies of one thread use tensor memory in "
                 "program order",
                 run.code.instructions[access.instruction].place);
  }
  // What follows a write follows all that the write did. The accesses of one
  // kind by one warp end in order.
  llvm::erase_if(uses, [&](const TensorMemory::Use &use) {
    return (use.range.quarters & ~range.quarters) == 0 &&
           use.range.begin >= range.begin && use.range.end <= range.end &&
           (access.kind == Access::Write || (use.access.kind == Access::Read &&
                                             use.access.warp == access.warp &&
                                             use.access.agent == access.agent));
  });
  uses.push_back({range, access});
}

void machine::executeTmemWait(Warp &warp, const Instruction &op) {
  if (!warp.tmem)
    return;
  if (Time completion = std::exchange(warp.tmem->open[op.count], 0)) {
    warp.cluster.completions[completion] = warp.knowledge.now();
    warp.tmem->unfenced.push_back(completion + 1);
  }
}

void machine::executeTmemFence(Warp &warp, const Instruction &op) {
  if (!warp.tmem)
    return;
  if (op.count != 0) {
    for (const Knowledge::View &view : warp.knowledge.getViews())
      warp.tmem->fenced.acquire(view.lanes & warp.active, view.clock);
    return;
  }
  for (Time completion : warp.tmem->unfenced)
    warp.cluster.completions[completion] = warp.knowledge.now();
  warp.tmem->unfenced.clear();
}

//===----------------------------------------------------------------------===//
// The allocation
//===----------------------------------------------------------------------===//

/// The one value of the first operand.
static std::optional<int64_t> getAddress(Warp &warp, const Instruction &op) {
  Register reg = op.operands[0];
  if (!requireKnown(warp, op, reg, "an address in tensor memory"))
    return std::nullopt;
  if (!warp[reg].varying || summarise(warp, reg, warp.active).isUniform())
    return warp.getBits(reg)[0];
  refuse(warp, op, Rule::Divergence,
         "the lanes of " + nameRole(warp) +
             " must agree on an address in tensor memory, but differ");
  return std::nullopt;
}

static bool seesAllocation(Warp &warp, const Instruction &op, const Cta &cta) {
  if (cta.tmem && warp.knows(warp.active, {cta.tmem->allocation.instruction,
                                           cta.tmem->allocation.time,
                                           cta.tmem->allocation.warp}))
    return true;
  return refuse(warp, op, Rule::TmemRace,
                formatv("{0} can use tensor memory{1} before it is allocated",
                        nameRole(warp), nameCta(cta, warp)));
}

bool machine::checkAllocated(Warp &warp, const Instruction &op,
                             const Cta &cta) {
  if (!warp.tmem)
    return refuse(warp, op, Rule::InvalidIr,
                  nameRole(warp) +
                      " uses tensor memory without having read its address");
  if (&cta != &warp.cta && !seesAllocation(warp, op, cta))
    return false;
  if (!cta.tmem->deallocation)
    return true;
  Fault(warp, op, Rule::TmemRace,
        formatv("{0} can use tensor memory{1} after it is freed",
                nameRole(warp), nameCta(cta, warp)))
      .note(*cta.tmem->deallocation, "it is freed here")
      .help("put a barrier between its last use and its deallocation");
  warp.run.stop();
  return false;
}

bool machine::checkGroup(Warp &warp, const Instruction &op) {
  return warp.cta.tmem->pair == ((op.variant & kPair) != 0) ||
         refuse(warp, op, Rule::InstructionForm,
                "the tcgen05 ops of a kernel must all be for one CTA or all "
                "for a pair, but this one differs from the allocation");
}

static bool isFreeSlot(const Code &code, int64_t slot) {
  constexpr int64_t kBytes = sizeof(uint32_t);
  auto meets = [&](int64_t address, int64_t bytes) {
    return slot < address + bytes && address < slot + kBytes;
  };
  return slot >= 0 && slot % kBytes == 0 &&
         slot + kBytes <= code.kernel.sharedBytes &&
         llvm::none_of(code.buffers,
                       [&](const Buffer &buffer) {
                         return meets(buffer.address, buffer.bytes);
                       }) &&
         llvm::none_of(code.mbarriers, [&](const MbarrierName &name) {
           return meets(name.address, kMbarrierBytes);
         });
}

static bool checkAllocation(Warp &warp, const Instruction &op, int64_t slot) {
  if (warp.cta.tmem)
    return refuse(warp, op, Rule::InvalidIr,
                  "a CTA has one allocation of tensor memory, but " +
                      nameWarp(warp) + " makes a second");
  if ((op.variant & kPair) != 0 && warp.run.clusterCtas % 2 != 0)
    return refuse(warp, op, Rule::LaunchLimit,
                  "a pair needs a cluster of an even size, but this one has " +
                      count(warp.run.clusterCtas, "CTA"));
  if ((op.variant & kPair) != 0 && warp.clusterWaits == 0)
    return refuse(warp, op, Rule::TmemRace,
                  "a pair can allocate tensor memory before both of its CTAs "
                  "have started, as no barrier over the cluster comes first");
  return isFreeSlot(warp.run.code, slot) ||
         refuse(warp, op, Rule::OutOfBounds,
                formatv("the address of tensor memory needs an aligned word of "
                        "shared memory to itself, but goes to byte {0}",
                        slot));
}

void machine::executeTmemAlloc(Warp &warp, const Instruction &op) {
  std::optional<int64_t> slot = getAddress(warp, op);
  if (!slot || !checkAllocation(warp, op, *slot))
    return;
  warp.cta.tmem = std::make_unique<TensorMemory>();
  TensorMemory &memory = *warp.cta.tmem;
  memory.columns = op.count;
  memory.pair = (op.variant & kPair) != 0;
  memory.slot = *slot;
  memory.allocation =
      makeAccess(warp, Access::Write, Access::WholeWarp, warp.active);
  memory.cells.resize(size_t(kQuarters) * memory.columns);
  if (warp.run.simulate)
    memory.data.assign(size_t(kTmemLanes) * memory.columns, UINT32_MAX);
}

void machine::executeTmemRelinquish(Warp &warp, const Instruction &op) {
  if (seesAllocation(warp, op, warp.cta))
    checkGroup(warp, op);
}

void machine::executeTmemAttach(Warp &warp, const Instruction &op) {
  std::optional<int64_t> slot = getAddress(warp, op);
  if (!slot || !seesAllocation(warp, op, warp.cta))
    return;
  if (*slot != warp.cta.tmem->slot)
    refuse(warp, op, Rule::InvalidIr,
           formatv("the address of tensor memory is at byte {0}, not {1}",
                   warp.cta.tmem->slot, *slot));
  else if (!warp.tmem)
    warp.tmem = std::make_unique<TmemUser>(
        TmemUser{Knowledge(warp.index, warp.live, warp.cluster.makeClock())});
}

void machine::executeTmemDealloc(Warp &warp, const Instruction &op) {
  if (!checkAllocated(warp, op, warp.cta) || !checkGroup(warp, op))
    return;
  TensorMemory &memory = *warp.cta.tmem;
  if (static_cast<unsigned>(op.count) != memory.columns)
    Fault(warp, op, Rule::InvalidIr,
          formatv("this frees {0} columns of tensor memory, but {1} are "
                  "allocated",
                  op.count, memory.columns));
  accessTmem(warp,
             makeAccess(warp, Access::Write, Access::WholeWarp, warp.active),
             warp.cta, {kAllQuarters, 0, memory.columns});
  memory.deallocation = warp.here();
}

void machine::exitTmem(Cluster &cluster, Cta &cta) {
  if (cta.tmem && !cta.tmem->deallocation)
    Fault(cluster.warps[cta.tmem->allocation.warp],
          cta.tmem->allocation.instruction, Rule::InFlightAtExit,
          "a CTA can exit without freeing this tensor memory")
        .help("free it after its last use");
}

//===----------------------------------------------------------------------===//
// Loads and stores
//===----------------------------------------------------------------------===//

std::optional<TmemRange> machine::locateTmem(Warp &warp, const Instruction &op,
                                             int64_t address, uint8_t quarters,
                                             unsigned columns) {
  unsigned lane = static_cast<uint32_t>(address) >> kTmemLaneShift;
  unsigned column = toUnsigned(address, kTmemLaneShift);
  unsigned first = firstLane(quarters) * kWarpSize;
  if (lane != first)
    refuse(warp, op, Rule::OutOfBounds,
           formatv("{0} reaches tensor memory from lane {1} here, but names "
                   "lane {2}",
                   nameWarp(warp), first, lane));
  else if (column + columns > warp.cta.tmem->columns)
    refuse(warp, op, Rule::OutOfBounds,
           formatv("{0} accesses columns {1} to {2} of tensor memory, but {3} "
                   "are allocated",
                   nameRole(warp), column, column + columns - 1,
                   warp.cta.tmem->columns));
  else
    return TmemRange{quarters, column, column + columns};
  return std::nullopt;
}

/// Judges a load or a store, and returns its first column.
static std::optional<unsigned> beginAccess(Warp &warp, const Instruction &op,
                                           Access::Kind kind,
                                           unsigned columns) {
  std::optional<int64_t> address = getAddress(warp, op);
  if (!address || !checkAllocated(warp, op, warp.cta))
    return std::nullopt;
  std::optional<TmemRange> range =
      locateTmem(warp, op, *address, 1U << warp.local % kQuarters, columns);
  if (!range)
    return std::nullopt;
  Time &completion = warp.tmem->open[kind == Access::Write ? 1 : 0];
  if (completion == 0) {
    completion = warp.cluster.addCompletion();
    warp.cluster.addCompletion();
  }
  Access access = makeAccess(warp, kind, Access::WholeWarp, warp.active);
  access.time = completion;
  accessTmem(warp, access, warp.cta, *range);
  return range->begin;
}

void machine::executeTmemLoad(Warp &warp, const Instruction &op) {
  std::optional<unsigned> first =
      beginAccess(warp, op, Access::Read, op.numResults);
  if (!first)
    return;
  TensorMemory &memory = *warp.cta.tmem;
  unsigned quarter = warp.local % kQuarters;
  for (unsigned n = 0; n < op.numResults; ++n) {
    Value &value = warp[op.results[n]];
    const TensorMemory::Cell &cell = memory.getCell(quarter, *first + n);
    if (warp.run.simulate) {
      value.setUniform(0);
      value.varying = true;
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        warp.getStorage(op.results[n])[lane] =
            wrap(memory.getLane(quarter * kWarpSize + lane)[*first + n], 32);
    } else if (cell.identity != 0) {
      value.setUnknown(Unknown::any(cell.identity, 32));
    } else {
      value.setUnknown(
          Unknown::any(warp.run.freshIdentity(), 32, 0, Unknown::Opaque));
    }
    value.poison = cell.poison;
    value.poisonSource = cell.source.value_or(warp.here());
  }
}

void machine::executeTmemStore(Warp &warp, const Instruction &op) {
  std::optional<unsigned> first =
      beginAccess(warp, op, Access::Write, op.numOperands - 1);
  if (!first)
    return;
  TensorMemory &memory = *warp.cta.tmem;
  unsigned quarter = warp.local % kQuarters;
  for (unsigned n = 0; n + 1 < op.numOperands; ++n) {
    Register reg = op.operands[n + 1];
    memory.getCell(quarter, *first + n) = {warp[reg].poison,
                                           warp[reg].poisonSource};
    for (unsigned lane = 0; warp.run.simulate && lane < kWarpSize; ++lane)
      memory.getLane(quarter * kWarpSize + lane)[*first + n] =
          warp.getBits(reg)[lane];
  }
}
