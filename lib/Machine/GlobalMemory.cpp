//===- GlobalMemory.cpp - Loads and stores of tensors ---------------------===//

#include "Report.h"
#include "Unknown.h"

using namespace cake;
using namespace cake::machine;

static uint8_t *getData(const Tensor &tensor) {
  return static_cast<uint8_t *>(tensor.value.data);
}

/// What is known of contents that the check use does not have.
static Unknown describeContents(Run &run, const Instruction &op,
                                unsigned argument, uint64_t where,
                                unsigned size, bool changed) {
  const Tensor &tensor = *run.tensors[argument];
  Unknown data = Unknown::any(mix(mix(argument, size), where), 8 * size, 0,
                              changed ? Unknown::Opaque : 0);
  if (op.isTracked() && !changed && !isFloat(tensor.value.dtype) &&
      size == tensor.elementBytes)
    std::tie(data.min, data.max) = getDeclaredRange(run, argument);
  return data;
}

static bool isSampled(const Run &run, const Instruction &op,
                      unsigned argument) {
  const Tensor &tensor = *run.tensors[argument];
  const plan::Precondition &promise =
      run.code.kernel.signature.arguments[argument].precondition;
  // An earlier launch does not write just any value.
  return !isFloat(tensor.value.dtype) && isSampled(run, op.steers) &&
         (!tensor.produced || (promise.min && promise.max));
}

Element machine::readTensor(Warp &warp, const Instruction &op,
                            unsigned argument, int64_t address, unsigned size) {
  Run &run = warp.run;
  const Tensor &tensor = *run.tensors[argument];
  Element element;
  bool changed = false;
  if (tensor.mayBeUndefined || (tensor.writable && !run.simulate)) {
    auto [defined, written] = tensor.getState(address / kLineBytes);
    Bytes bytes = getByteRange(address % kLineBytes, size);
    changed = (written & bytes) != 0;
    if ((bytes & ~defined) != 0) {
      element.bits = -1;
      element.poison = 3;
      element.poisonSource = run.code.getPosition(op);
      return element;
    }
  }
  bool whole = !changed && size == tensor.elementBytes;
  if (getData(tensor)) {
    element.bits = loadScalar(getData(tensor) + address, size);
  } else if (whole && tensor.fill) {
    element.bits = *tensor.fill;
  } else if (whole && ::isSampled(run, op, argument)) {
    element.bits = sample(run, argument, address / size);
  } else {
    element.unknown = true;
    element.data = describeContents(run, op, argument, address, size, changed);
  }
  return element;
}

bool machine::checkWritable(Warp &warp, const Instruction &op,
                            unsigned argument) {
  const plan::Argument &declared =
      warp.run.code.kernel.signature.arguments[argument];
  if (declared.access != plan::Access::In)
    return true;
  Fault(warp, op, Rule::WrongAccess,
        "the kernel writes `" + declared.name + "`, which it declares as `in`")
      .resource(declared.name)
      .help("declare it as `out` or `inout`");
  return false;
}

static void reportBounds(Warp &warp, const Instruction &op, int64_t address,
                         bool unsure) {
  const Tensor &tensor = *warp.run.tensors[op.resource];
  int64_t element = address / tensor.elementBytes;
  // A vector that starts inside is at fault with its last element.
  if (tensor.contains(address, 1))
    element += op.count / tensor.elementBytes - 1;
  Fault(warp, op, Rule::OutOfBounds,
        formatv("{0} {1} at offset {2} of `{3}`, outside its {4} elements",
                nameRole(warp),
                op.opcode == Opcode::LoadGlobal ? "reads" : "writes", element,
                tensor.name, tensor.describeShape()))
      .resource(tensor.name)
      .help("mask the access, or declare the sizes that the kernel needs")
      .doubt(unsure);
}

/// Drops the lanes whose addresses are at fault.
static void checkAddresses(Warp &warp, const Instruction &op,
                           Request &request) {
  const Tensor &tensor = *warp.run.tensors[op.resource];
  unsigned alignment =
      warp.run.code.kernel.signature.arguments[op.resource].alignment;
  if (request.lanes != 0 &&
      request.size > std::max(alignment, tensor.elementBytes))
    Fault(warp, op, Rule::Misaligned,
          formatv("an access of {0} bytes needs that alignment, but `{1}` "
                  "declares {2}",
                  request.size, tensor.name, alignment))
        .resource(tensor.name);
  if (request.blurred) {
    const Unknown &range = request.address;
    int64_t last = tensor.extent - request.size;
    if (range.min < 0 || range.max > last)
      reportBounds(warp, op, range.max > last ? range.max : range.min,
                   range.min <= last && range.max >= 0);
    return;
  }
  for (unsigned lane : EachLane{request.lanes}) {
    int64_t address = request.at[lane];
    if (!tensor.contains(address, request.size))
      reportBounds(warp, op, address, !hasLane(request.certain, lane));
    else if ((address & (request.size - 1)) != 0)
      Fault(warp, op, Rule::Misaligned,
            formatv("an access of {0} bytes needs that alignment, but {1} is "
                    "at byte {2}",
                    request.size, tensor.describe(address), address))
          .resource(tensor.name)
          .help("access fewer elements at once, or declare sizes that are "
                "multiples of the vector");
    else
      continue;
    request.lanes &= ~laneBit(lane);
    request.certain &= ~laneBit(lane);
  }
}

/// Makes the request of `op` and judges it. Returns false after a fault.
static bool begin(Warp &warp, const Instruction &op, Access::Kind kind,
                  Request &request) {
  Run &run = warp.run;
  if (!makeRequest(warp, op, getBytes(op.type), request))
    return false;
  if (kind != Access::Read && request.lanes != 0 &&
      !checkWritable(warp, op, op.resource))
    request.lanes = request.certain = 0;
  checkAddresses(warp, op, request);
  Tensor &tensor = *run.tensors[op.resource];
  if (request.lanes == 0)
    return true;
  checkEarlierLaunches(warp, op.resource, kind, request.lanes);
  if (!request.blurred) {
    if (tensor.writable &&
        accessGlobal(warp, makeAccess(warp, kind, request), tensor, request))
      checkLaneCollisions(warp, op, request, Rule::GlobalRace, tensor.name);
    return true;
  }
  tensor.blurred |= kind != Access::Read;
  if (tensor.writable && run.code.arguments[op.resource].plainAccess)
    Fault(warp, op, Rule::GlobalRace,
          "another thread accesses the same element of `" + tensor.name + "`")
        .resource(tensor.name)
        .doubt();
  else if (tensor.mayBeUndefined)
    Fault(warp, op, Rule::UninitializedRead,
          "this reads a part of `" + tensor.name + "` that nothing has written")
        .resource(tensor.name)
        .doubt();
  return true;
}

void machine::executeLoadGlobal(Warp &warp, const Instruction &op) {
  Request request;
  if (!begin(warp, op, Access::Read, request))
    return;
  Run &run = warp.run;
  const Tensor &tensor = *run.tensors[op.resource];
  unsigned size = getBytes(op.type);
  bool plain = !getData(tensor) && !tensor.mayBeUndefined && !op.isTracked() &&
               !::isSampled(run, op, op.resource);
  if (request.lanes != 0 && (request.blurred || plain)) {
    uint64_t where = request.blurred ? request.address.identity
                                     : request.at[firstLane(request.lanes)];
    uint8_t symmetry = isBroadcast(request) ? Unknown::kUniform : 0;
    for (unsigned n = 0; n < op.numResults; ++n) {
      Unknown data = describeContents(run, op, op.resource, mix(where, n), size,
                                      tensor.writable && request.blurred);
      data.symmetry = symmetry;
      warp[op.results[n]].setUnknown(data);
    }
  } else {
    for (unsigned n = 0; n < op.numResults; ++n)
      gather(warp, op.results[n], op, request.lanes, [&](unsigned lane) {
        return readTensor(warp, op, op.resource,
                          request.at[lane] + int64_t(n) * size, size);
      });
  }
  fillMasked(warp, op, request);
}

/// Marks what `op` stores as written; only workspace may take poison.
static void markWritten(Warp &warp, const Instruction &op,
                        const Request &request) {
  Run &run = warp.run;
  Tensor &tensor = *run.tensors[op.resource];
  ++run.changes;
  if ((request.lanes & (warp.maybe | ~request.certain)) != 0 &&
      tensor.mayBeUndefined && run.isFirstAssumption(warp.here()))
    run.assume("conditional-write",
               "elements of `" + tensor.name +
                   "` that are written only for some data count as written",
               op.place);

  Lanes lanes = request.blurred ? 0 : request.lanes;
  Lanes skippable = warp.maybe;
  if ((warp[op.operands[1]].data.traits & Unknown::Free) != 0)
    skippable |= ~request.certain;
  skippable &= lanes & ~warp.doubtful;
  for (unsigned lane : EachLane{skippable})
    tensor.setWrittenPerhaps(
        request.at[lane] / kLineBytes,
        getByteRange(request.at[lane] % kLineBytes, request.size));
  int64_t line = 0;
  Bytes bytes = 0;
  for (unsigned lane : EachLane{lanes & ~skippable}) {
    if (bytes != 0 && request.at[lane] / kLineBytes != line)
      tensor.setWritten(line, std::exchange(bytes, 0));
    line = request.at[lane] / kLineBytes;
    bytes |= getByteRange(request.at[lane] % kLineBytes, request.size);
  }
  if (bytes != 0)
    tensor.setWritten(line, bytes);

  unsigned size = getBytes(op.type);
  for (unsigned n = 2; n < op.numOperands; ++n) {
    const Value &value = warp[op.operands[n]];
    for (unsigned lane :
         EachLane{poisonedLanes(value.poison) & request.lanes}) {
      if (request.blurred)
        return reportPoison(warp, op, value.poisonSource,
                            "`" + tensor.name + "`");
      int64_t address = request.at[lane] + int64_t(n - 2) * size;
      if (!tensor.scratch)
        return reportPoison(warp, op, value.poisonSource,
                            tensor.describe(address));
      tensor.setWritten(address / kLineBytes, 0,
                        getByteRange(address % kLineBytes, size));
    }
  }
}

void machine::executeStoreGlobal(Warp &warp, const Instruction &op) {
  Request request;
  if (!begin(warp, op, Access::Write, request) || request.lanes == 0)
    return;
  markWritten(warp, op, request);
  uint8_t *data = getData(*warp.run.tensors[op.resource]);
  unsigned size = getBytes(op.type);
  for (unsigned n = 2; warp.run.simulate && n < op.numOperands; ++n) {
    LaneBits bits = warp.getBits(op.operands[n]);
    for (unsigned lane : EachLane{request.lanes})
      storeScalar(data + request.at[lane] + size_t(n - 2) * size, size,
                  bits[lane]);
  }
}

void machine::executeAtomicGlobal(Warp &warp, const Instruction &op) {
  Request request;
  if (!begin(warp, op, Access::Update, request))
    return;
  Run &run = warp.run;
  Tensor &tensor = *run.tensors[op.resource];
  Lanes undefined = 0;
  bool changes = false;
  LaneBits bits = warp.getBits(op.operands[2]);
  gather(warp, op.results[0], op, request.lanes, [&](unsigned lane) {
    Element old;
    if (!request.blurred && !tensor.isDefined(request.at[lane], request.size)) {
      undefined |= laneBit(lane);
      old.poison = 3;
      old.poisonSource = warp.here();
    }
    if (!run.simulate) {
      // What an atomic finds depends on the interleaving.
      old.unknown = true;
      old.data = Unknown::any(run.freshIdentity(), getBits(op.type));
      return old;
    }
    uint8_t *data = getData(tensor) + request.at[lane];
    old.bits = loadScalar(data, request.size);
    int64_t next = applyAtomic(op, old.bits, bits[lane]);
    storeScalar(data, request.size, next);
    changes |= next != old.bits;
    return old;
  });
  markWritten(warp, op, request);
  run.changes -= changes ? 0 : 1;
  if (undefined != 0 && static_cast<Atomic>(op.variant) != Atomic::Exchange)
    Fault(warp, op, Rule::UninitializedRead,
          formatv("{0} updates {1}, which nothing has written", nameRole(warp),
                  tensor.describe(request.at[firstLane(undefined)])))
        .resource(tensor.name)
        .help("fill the tensor first, or declare it as `inout`");
}
