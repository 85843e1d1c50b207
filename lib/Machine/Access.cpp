//===- Access.cpp - What loads and stores of both spaces share ------------===//

#include "Elementwise.h"
#include "Report.h"

using namespace cake;
using namespace cake::machine;

bool machine::makeRequest(Warp &warp, const Instruction &op, unsigned scale,
                          Request &request) {
  Register address = op.operands[0], mask = op.operands[1];
  if (!requireClean(warp, op, mask, warp.active, "the mask of an access"))
    return false;
  Lanes open = warp[mask].unknown & warp.active;
  request.certain = warp.getTrueLanes(mask) & warp.active & ~open;
  request.lanes = request.certain | open;
  request.size = op.count;
  // Only the first lanes give the rows of fewer than four matrices.
  if (op.opcode == Opcode::Ldmatrix || op.opcode == Opcode::Stmatrix) {
    unsigned matrices = op.numResults + op.numOperands - 2;
    request.certain = request.lanes &= kAllLanes >> (kWarpSize - 8 * matrices);
  }
  if (!requireClean(warp, op, address, request.lanes, "an address"))
    return false;

  // Far beyond any tensor, and small enough to scale.
  constexpr int64_t kFar = int64_t(1) << 58;
  request.blurred = (warp[address].unknown & request.lanes) != 0;
  if (!request.blurred) {
    LaneBits bits = warp.getBits(address);
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      request.at[lane] = std::clamp(bits[lane], -kFar, kFar) * scale;
    return true;
  }
  size_t facts = warp.facts.size();
  if (request.certain == 0)
    llvm::append_range(warp.facts,
                       getImplied(warp.run, summarise(warp, mask, open), true));
  Unknown &range = request.address = summarise(warp, address, request.lanes);
  warp.facts.truncate(facts);
  range.min = std::clamp(range.min, -kFar, kFar) * scale;
  range.max = std::clamp(range.max, -kFar, kFar) * scale;
  range.zeros += llvm::countr_zero(scale);
  if (range.min == range.max) {
    request.blurred = false;
    std::fill_n(request.at, kWarpSize, range.min);
  } else if (range.zeros < llvm::countr_zero(request.size)) {
    Fault(warp, op, Rule::Misaligned,
          formatv("an access of {0} bytes is not aligned to its size",
                  request.size))
        .doubt();
  }
  return true;
}

Access machine::makeAccess(Warp &warp, Access::Kind kind,
                           const Request &request) {
  Access access = makeAccess(warp, kind, Access::Threads, request.lanes);
  access.conditional |= request.certain != request.lanes;
  access.blurred = request.blurred;
  return access;
}

bool machine::isBroadcast(const Request &request) {
  if (request.blurred)
    return request.address.isUniform();
  for (unsigned lane : EachLane{request.lanes})
    if (request.at[lane] != request.at[firstLane(request.lanes)])
      return false;
  return true;
}

void machine::gather(Warp &warp, Register result, const Instruction &op,
                     Lanes lanes, llvm::function_ref<Element(unsigned)> load) {
  Value &value = warp[result];
  int64_t *out = warp.getStorage(result);
  std::fill_n(out, kWarpSize, 0);
  value.setUniform(0);
  value.varying = true;
  uint64_t identities[kWarpSize] = {};
  for (unsigned lane : EachLane{lanes}) {
    Element element = load(lane);
    out[lane] = element.bits;
    if (element.poison != 0) {
      value.poison |= ((element.poison & 1) | Poison(element.poison & 2) << 31)
                      << lane;
      value.poisonSource = element.poisonSource;
    }
    if (!element.unknown)
      continue;
    identities[lane] = element.data.identity;
    value.data =
        value.unknown == 0 ? element.data : hull(value.data, element.data);
    value.unknown |= laneBit(lane);
  }
  if (value.unknown == 0) {
    if (op.steers != 0 && lanes == warp.active)
      compress(warp, result);
    return;
  }
  value.varying = value.unknown != lanes;
  uint64_t first = identities[firstLane(value.unknown)], all = 0;
  bool uniform = true;
  uint8_t symmetry = value.unknown == kAllLanes ? Unknown::kUniform : 0;
  for (unsigned lane : EachLane{value.unknown}) {
    uniform &= identities[lane] == first;
    all = all * 31 + identities[lane];
    for (unsigned bit : EachLane{symmetry})
      if (identities[lane] != identities[lane ^ laneBit(bit)])
        symmetry &= ~laneBit(bit);
  }
  value.data.identity = uniform ? first : mix(all, value.unknown);
  value.data.symmetry = uniform ? Unknown::kUniform : symmetry;
}

Element machine::getElement(const Warp &warp, Register reg, unsigned lane) {
  const Value &value = warp[reg];
  Element element;
  element.bits = warp.getBits(reg)[lane];
  element.poison =
      (value.poison >> lane & 1) | (value.poison >> (31 + lane) & 2);
  element.poisonSource = value.poisonSource;
  element.unknown = hasLane(value.unknown, lane);
  if (element.unknown) {
    element.data = value.data;
    if (!value.data.isUniform())
      element.data.identity = getShuffled(
          value.data.identity, ShuffleMode::Index, lane & ~value.data.symmetry);
  }
  return element;
}

void machine::fillMasked(Warp &warp, const Instruction &op,
                         const Request &request) {
  Lanes masked = warp.active & ~request.certain;
  for (unsigned n = 0; masked != 0 && n < op.numResults; ++n)
    merge(warp, op, op.results[n], op.operands[2 + n], request.lanes, masked,
          warp[op.operands[1]].data);
}

void machine::checkLaneCollisions(Warp &warp, const Instruction &op,
                                  const Request &request, Rule rule,
                                  llvm::StringRef resource) {
  for (unsigned lane : EachLane{request.lanes}) {
    unsigned other = 0;
    while (!hasLane(request.lanes, other) ||
           request.at[other] != request.at[lane])
      ++other;
    for (unsigned n = 2; other != lane && n < op.numOperands; ++n) {
      Element a = getElement(warp, op.operands[n], lane);
      Element b = getElement(warp, op.operands[n], other);
      if (op.opcode != Opcode::Stmatrix && a.unknown == b.unknown &&
          (a.unknown ? a.data.identity == b.data.identity : a.bits == b.bits))
        continue;
      Lanes open = (warp.maybe | ~request.certain);
      if (warp.run.isFirst(warp.here(), rule))
        Fault(warp, op, rule,
              formatv("lanes {0} and {1} of {2} write different values to the "
                      "same place in `{3}`",
                      other, lane, nameWarp(warp), resource))
            .resource(resource)
            .help("give each lane its own element, or let one lane write")
            .doubt((hasLane(open, lane) && hasLane(open, other)) ||
                   (a.data.traits & (Unknown::Shuffled | Unknown::Opaque)) !=
                       0);
      return;
    }
  }
}

int64_t machine::applyAtomic(const Instruction &op, int64_t old,
                             int64_t value) {
  auto kind = static_cast<Atomic>(op.variant);
  if (!isInteger(op.type) && kind <= Atomic::Max) {
    float a = toFloat(old, op.type), b = toFloat(value, op.type);
    return fromFloat(kind == Atomic::Add   ? a + b
                     : kind == Atomic::Min ? std::fmin(a, b)
                                           : std::fmax(a, b),
                     op.type);
  }
  switch (kind) {
  case Atomic::Add:
    return wrap(static_cast<uint64_t>(old) + value, getBits(op.type));
  case Atomic::Min:
    return std::min(old, value);
  case Atomic::Max:
    return std::max(old, value);
  case Atomic::And:
    return old & value;
  case Atomic::Or:
    return old | value;
  case Atomic::Xor:
    return old ^ value;
  case Atomic::Exchange:
    return value;
  }
  llvm_unreachable("unknown atomic");
}
