//===- SharedAccess.cpp - Loads and stores of shared memory ---------------===//

#include "BufferUse.h"
#include "Elementwise.h"
#include "Report.h"

using namespace cake;
using namespace cake::machine;

bool machine::checkBuffers(Warp &warp, const Instruction &op, Lanes lanes) {
  if (op.resource != kAnyBuffer && op.second != kAnyBuffer)
    return true;
  for (unsigned n = 0; n < op.numBuffers; ++n) {
    Register reg = op.operands[op.numOperands + n];
    if (!requireKnown(warp, op, reg, "the choice of a buffer"))
      return false;
    for (unsigned lane : EachLane{lanes}) {
      if (static_cast<uint64_t>(warp.getBits(reg)[lane]) <
          warp.run.code.buffers.size())
        continue;
      Fault(warp, op, Rule::InvalidIr,
            "this names a buffer that the kernel's table lacks");
      warp.run.stop();
      return false;
    }
  }
  return true;
}

const Buffer &machine::getBuffer(const Warp &warp, const Instruction &op,
                                 unsigned lane, unsigned which) {
  return warp.run.code
      .buffers[warp.getBits(op.operands[op.numOperands + which])[lane]];
}

/// Drops those of `lanes` whose addresses are at fault.
static void checkAddresses(Warp &warp, const Instruction &op, Request &request,
                           const Buffer &buffer, Lanes lanes) {
  int64_t first = buffer.address, last = first + buffer.bytes - request.size;
  auto reportBounds = [&](int64_t address, bool unsure) {
    Fault(warp, op, Rule::OutOfBounds,
          formatv("{0} accesses byte {1} of `{2}`, which has {3}",
                  nameRole(warp), address - first, buffer.name,
                  count(buffer.bytes, "byte")))
        .resource(buffer.name)
        .doubt(unsure);
  };
  if (request.blurred) {
    Unknown &range = request.address;
    if (range.min < first || range.max > last) {
      reportBounds(range.max > last ? range.max : range.min,
                   range.min <= last && range.max >= first);
      range.min = first;
      range.max = last;
    }
    return;
  }
  for (unsigned lane : EachLane{lanes}) {
    int64_t address = request.at[lane];
    if (address < first || address > last)
      reportBounds(address, !hasLane(request.certain, lane));
    else if ((address & (request.size - 1)) != 0)
      Fault(warp, op, Rule::Misaligned,
            formatv("an access of {0} bytes needs that alignment, but is at "
                    "byte {1} of `{2}`",
                    request.size, address - first, buffer.name))
          .buffer(buffer, address);
    else
      continue;
    request.lanes &= ~laneBit(lane);
    request.certain &= ~laneBit(lane);
  }
}

static Footprint getReach(const Request &request) {
  return {static_cast<uint32_t>(request.address.min),
          static_cast<uint32_t>(request.address.max + request.size)};
}

/// Constants, such as the zeros that pad a tile, are not there to be read.
static void recordUse(Warp &warp, const Instruction &op, Access::Kind kind,
                      const Cta &cta, const Request &request, BufferUse &use) {
  if (kind != Access::Write)
    return use.read(op, cta, request);
  if (op.resource == kAnyBuffer)
    return;
  Lanes data = kAllLanes;
  for (unsigned n = 2; n < op.numOperands; ++n)
    data &= warp[op.operands[n]].unknown;
  if (op.opcode == Opcode::Stmatrix && data != kAllLanes)
    return;
  use.store(op, warp.run.code.buffers[op.resource], request,
            data & request.lanes);
}

/// Judges the request that `op` makes of `cta`. Returns false after a fault.
static bool judge(Warp &warp, const Instruction &op, Access::Kind kind,
                  Cta &cta, Request &request) {
  if (!checkBuffers(warp, op, request.lanes))
    return false;
  if (op.resource != kAnyBuffer)
    checkAddresses(warp, op, request, warp.run.code.buffers[op.resource],
                   request.lanes);
  else
    for (unsigned lane : EachLane{request.lanes})
      checkAddresses(warp, op, request, getBuffer(warp, op, lane),
                     laneBit(lane));
  if (request.lanes == 0)
    return true;
  Access access = makeAccess(warp, kind, request);
  if (op.opcode == Opcode::AsyncStore) {
    access.agent = Access::ThreadCopy;
    access.time = warp.copies.last;
  } else if (op.getClass() == OpClass::Collective) {
    access = makeAccess(warp, kind, Access::WholeWarp, warp.active);
    access.blurred = request.blurred;
  }
  if (&cta != &warp.cta)
    visitPeer(warp, access, cta);
  SharedMemory &memory = cta.shared;
  const Buffer &buffer = getBuffer(warp, op, firstLane(request.lanes));
  if (request.blurred) {
    accessShared(warp, access, cta, getReach(request));
    if (kind == Access::Write && !request.address.isUniform())
      Fault(warp, op, Rule::SharedRace,
            "two lanes write to the same place in `" + buffer.name + "`")
          .resource(buffer.name)
          .doubt();
    if (kind != Access::Write && memory.mayHoldPoison(getReach(request)))
      Fault(warp, op, Rule::UninitializedRead,
            "this reads a part of `" + buffer.name +
                "` that nothing has written")
          .resource(buffer.name)
          .doubt();
    return true;
  }
  if (BufferUse *use = warp.run.result.buffers.get())
    recordUse(warp, op, kind, cta, request, *use);
  if (accessShared(warp, access, cta, request))
    checkLaneCollisions(warp, op, request, Rule::SharedRace, buffer.name);
  if (!buffer.reinterpreted && op.resource != kAnyBuffer)
    return true;
  for (unsigned lane : EachLane{request.lanes}) {
    uint32_t address = request.at[lane];
    const Buffer &through = getBuffer(warp, op, lane);
    if (kind == Access::Write)
      memory.setWriter(address, address + request.size, warp.here(), through);
    else
      memory.checkLayout(warp, through, address, address + request.size);
  }
  return true;
}

/// Makes the request of `op` in its own CTA, and judges it.
static bool begin(Warp &warp, const Instruction &op, Access::Kind kind,
                  Request &request) {
  return makeRequest(warp, op, 1, request) &&
         judge(warp, op, kind, warp.cta, request);
}

/// The state that all the bytes of `request` share, if they share one.
static std::optional<uint8_t> getCommonState(const SharedMemory &memory,
                                             const Request &request) {
  const uint8_t *states = memory.states.data();
  uint8_t state = states[request.at[firstLane(request.lanes)]];
  uint64_t pattern = state * 0x0101010101010101ULL, differences = 0;
  uint64_t mask = toUnsigned(-1, 8 * std::min(request.size, 8U));
  unsigned upper = request.size > 8 ? 8 : 0;
  for (unsigned lane : EachLane{request.lanes})
    differences |= (loadScalar(states + request.at[lane], 8) ^ pattern) |
                   (loadScalar(states + request.at[lane] + upper, 8) ^ pattern);
  if ((differences & mask) != 0)
    return std::nullopt;
  return state;
}

static void giveUnknown(Warp &warp, const Instruction &op, uint8_t symmetry,
                        uint8_t traits) {
  for (unsigned n = 0; n < op.numResults; ++n)
    warp[op.results[n]].setUnknown(Unknown::any(
        warp.run.freshIdentity(), getBits(op.type), symmetry, traits));
}

/// Whether a load can give unknown data without a look at single elements.
static bool loadsPlainUnknown(const Warp &warp, const Instruction &op,
                              const Request &request) {
  return request.blurred ||
         (!warp.run.simulate && !op.isTracked() &&
          getCommonState(warp.cta.shared, request) == SharedMemory::kUnknown);
}

static void loadFromPeers(Warp &warp, const Instruction &op) {
  Request request;
  const SharedMemory *memories[kWarpSize] = {};
  int64_t addresses[kWarpSize] = {};
  Lanes lanes = 0;
  auto locate = [&](Cta &cta, Request &part) {
    if (!judge(warp, op, Access::Read, cta, part))
      return false;
    lanes |= part.lanes;
    for (unsigned lane : EachLane{part.blurred ? 0 : part.lanes}) {
      memories[lane] = &cta.shared;
      addresses[lane] = part.at[lane];
    }
    return true;
  };
  if (!makeRequest(warp, op, 1, request) ||
      !forEachPeer(warp, op, request, locate))
    return;
  request.lanes = lanes;
  request.certain &= lanes;
  unsigned size = getBytes(op.type);
  if (request.blurred)
    giveUnknown(warp, op, 0, Unknown::Opaque);
  for (unsigned n = 0; n < op.numResults && !request.blurred; ++n)
    gather(warp, op.results[n], op, lanes, [&](unsigned lane) {
      return memories[lane]->read(addresses[lane] + size_t(n) * size, size,
                                  warp.here());
    });
  fillMasked(warp, op, request);
}

void machine::executeLoadShared(Warp &warp, const Instruction &op) {
  if (op.reachesPeers())
    return loadFromPeers(warp, op);
  Request request;
  if (!begin(warp, op, Access::Read, request))
    return;
  const SharedMemory &memory = warp.cta.shared;
  unsigned size = getBytes(op.type);
  if (request.lanes != 0 && loadsPlainUnknown(warp, op, request)) {
    giveUnknown(warp, op, isBroadcast(request) ? Unknown::kUniform : 0,
                Unknown::Opaque);
  } else if (request.lanes == kAllLanes &&
             getCommonState(memory, request) == 0) {
    for (unsigned n = 0; n < op.numResults; ++n) {
      int64_t *bits = warp.getStorage(op.results[n]);
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        bits[lane] =
            loadScalar(&memory.data[request.at[lane] + size_t(n) * size], size);
      warp[op.results[n]].setUniform(0);
      warp[op.results[n]].varying = true;
      compress(warp, op.results[n]);
    }
  } else {
    for (unsigned n = 0; n < op.numResults; ++n)
      gather(warp, op.results[n], op, request.lanes, [&](unsigned lane) {
        return memory.read(request.at[lane] + size_t(n) * size, size,
                           warp.here());
      });
  }
  fillMasked(warp, op, request);
}

/// Makes every byte that `request` can reach unknown.
static void blur(SharedMemory &memory, const Request &request) {
  Footprint reach = getReach(request);
  memory.fill(reach.begin, reach.end, SharedMemory::kUnknown);
}

/// Stores unknown data that steers nothing, if that is all that `op` stores.
static bool storePlainUnknown(Warp &warp, const Instruction &op,
                              SharedMemory &memory, const Request &request) {
  if (request.blurred) {
    blur(memory, request);
    return true;
  }
  Lanes givers = op.opcode == Opcode::Stmatrix ? warp.active : request.lanes;
  for (unsigned n = 2; n < op.numOperands; ++n) {
    const Value &value = warp[op.operands[n]];
    if (op.isTracked() || (givers & ~value.unknown) != 0 || value.poison != 0)
      return false;
  }
  for (unsigned lane : EachLane{request.lanes})
    memory.setState(request.at[lane], request.size, SharedMemory::kUnknown);
  return true;
}

static void noteConditionalWrite(Warp &warp, const Instruction &op) {
  if (warp.run.isFirstAssumption(warp.here()))
    warp.run.assume("conditional-write",
                    "shared memory that is written only for some data counts "
                    "as written",
                    op.place);
}

static void store(Warp &warp, const Instruction &op, SharedMemory &memory,
                  const Request &request) {
  if (request.lanes == 0)
    return;
  ++warp.run.changes;
  Lanes open = request.lanes & (warp.maybe | ~request.certain);
  if (open != 0 || request.blurred)
    noteConditionalWrite(warp, op);
  if (storePlainUnknown(warp, op, memory, request))
    return;
  unsigned size = getBytes(op.type);
  for (unsigned n = 2; n < op.numOperands; ++n) {
    for (unsigned lane : EachLane{request.lanes}) {
      Element element = getElement(warp, op.operands[n], lane);
      element.unknown |= hasLane(open, lane);
      memory.write(request.at[lane] + size_t(n - 2) * size, size, element,
                   op.isTracked() && !hasLane(open, lane));
    }
  }
}

void machine::executeStoreShared(Warp &warp, const Instruction &op) {
  auto storeIn = [&](Cta &cta, Request &part) {
    if (!judge(warp, op, Access::Write, cta, part))
      return false;
    store(warp, op, cta.shared, part);
    return true;
  };
  Request request;
  if (!makeRequest(warp, op, 1, request))
    return;
  if (op.reachesPeers())
    forEachPeer(warp, op, request, storeIn);
  else
    storeIn(warp.cta, request);
}

void machine::executeAtomicShared(Warp &warp, const Instruction &op) {
  Request request;
  if (!begin(warp, op, Access::Update, request))
    return;
  SharedMemory &memory = warp.cta.shared;
  if (request.blurred) {
    blur(memory, request);
    return giveUnknown(warp, op, 0, 0);
  }
  gather(warp, op.results[0], op, request.lanes, [&](unsigned lane) {
    Element old = memory.read(request.at[lane], request.size, warp.here());
    Element next = getElement(warp, op.operands[2], lane);
    if (old.poison != 0 &&
        static_cast<Atomic>(op.variant) != Atomic::Exchange) {
      next.poison = 3;
      next.poisonSource = old.poisonSource;
    }
    next.bits = applyAtomic(op, old.bits, next.bits);
    warp.run.changes += next.bits != old.bits ? 1 : 0;
    // What an atomic finds depends on the interleaving.
    old.unknown = next.unknown = !warp.run.simulate;
    old.data = Unknown::any(warp.run.freshIdentity(), getBits(op.type));
    memory.write(request.at[lane], request.size, next, false);
    return old;
  });
}

/// Where half `half` of a lane's register for `matrix` lies. Lane 4r + c holds
/// columns 2c and 2c + 1 of row r, or those rows of column r when transposed.
static uint32_t locateHalf(const Instruction &op, const Request &request,
                           unsigned matrix, unsigned lane, unsigned half) {
  unsigned row = lane / 4, column = lane % 4 * 2 + half;
  if (op.variant != 0)
    std::swap(row, column);
  return request.at[8 * matrix + row] + size_t(2) * column;
}

/// Whether no row of the matrices was refused; if one was, the run ends.
static bool hasAllRows(Warp &warp, const Request &request, unsigned matrices) {
  if (static_cast<unsigned>(llvm::popcount(request.lanes)) == 8 * matrices)
    return true;
  warp.run.stop();
  return false;
}

void machine::executeLdmatrix(Warp &warp, const Instruction &op) {
  Request request;
  if (!begin(warp, op, Access::Read, request) ||
      !hasAllRows(warp, request, op.numResults))
    return;
  if (loadsPlainUnknown(warp, op, request))
    return giveUnknown(warp, op, 0, Unknown::Opaque);
  for (unsigned n = 0; n < op.numResults; ++n) {
    gather(warp, op.results[n], op, warp.active, [&](unsigned lane) {
      auto read = [&](unsigned half) {
        return warp.cta.shared.read(locateHalf(op, request, n, lane, half), 2,
                                    warp.here());
      };
      Element low = read(0), high = read(1), both;
      both.bits =
          wrap(toUnsigned(low.bits, 16) | uint64_t(high.bits) << 16, 32);
      both.unknown = low.unknown || high.unknown;
      both.poison = (low.poison != 0 ? 1 : 0) | (high.poison != 0 ? 2 : 0);
      both.poisonSource = (low.poison != 0 ? low : high).poisonSource;
      both.data = Unknown::any(mix(low.data.identity, high.data.identity), 32,
                               0, Unknown::Opaque);
      return both;
    });
  }
}

void machine::executeStmatrix(Warp &warp, const Instruction &op) {
  Request request;
  if (!begin(warp, op, Access::Write, request) ||
      !hasAllRows(warp, request, op.numOperands - 2))
    return;
  ++warp.run.changes;
  if (storePlainUnknown(warp, op, warp.cta.shared, request))
    return;
  for (unsigned n = 2; n < op.numOperands; ++n) {
    for (unsigned lane : EachLane{warp.active}) {
      Element both = getElement(warp, op.operands[n], lane);
      for (unsigned half = 0; half < 2; ++half) {
        Element element = both;
        element.bits = both.bits >> 16 * half;
        element.poison = (both.poison >> half & 1) * 3;
        warp.cta.shared.write(locateHalf(op, request, n - 2, lane, half), 2,
                              element, false);
      }
    }
  }
}
