//===- SharedMemory.cpp - The bytes of a CTA's shared memory --------------===//

#include "Report.h"

using namespace cake;
using namespace cake::machine;

SharedMemory::SharedMemory(unsigned bytes, unsigned warps, bool simulate)
    : data(new uint8_t[bytes + kLineBytes]),
      states(bytes + kLineBytes, kPoisoned | kUnwritten), shadow(bytes, warps),
      suspect(bytes / kLineBytes + 1, true) {
  // As a float of any width this is a NaN.
  if (simulate)
    std::memset(data.get(), 0xFF, bytes + kLineBytes);
}

/// The union of the states of these bytes, and their intersection.
static std::pair<uint8_t, uint8_t> foldStates(const uint8_t *states,
                                              unsigned size) {
  uint8_t any = 0, all = UINT8_MAX;
  for (unsigned n = 0; n < size; ++n) {
    any |= states[n];
    all &= states[n];
  }
  return {any, all};
}

Element SharedMemory::read(uint32_t address, unsigned size,
                           uint32_t reader) const {
  Element element;
  if (loadScalar(&states[address], size) == 0) {
    element.bits = loadScalar(&data[address], size);
    return element;
  }
  auto [any, all] = foldStates(&states[address], size);
  if ((any & kPoisoned) != 0) {
    uint8_t bytes[sizeof(int64_t)];
    for (unsigned n = 0; n < size; ++n) {
      bytes[n] = states[address + n] == 0 ? data[address + n] : UINT8_MAX;
      if ((states[address + n] & kPoisoned) != 0)
        element.poison |= size == 1 ? 3 : 2 * n < size ? 1 : 2;
    }
    element.bits = loadScalar(bytes, size);
    element.poisonSource = (any & kUnwritten) != 0
                               ? reader
                               : poisonSources.lookup(address / kChunkBytes);
  }
  element.unknown = (any & kUnknown) != 0;
  if (!element.unknown)
    return element;
  element.data = Unknown::any(mix(address, size), 8 * size, 0, Unknown::Opaque);
  if ((all & kTracked) != 0) {
    auto found = tracked.find(address);
    if (found != tracked.end() && found->second.first == size)
      element.data = found->second.second;
  }
  return element;
}

void SharedMemory::write(uint32_t address, unsigned size,
                         const Element &element, bool keep) {
  uint8_t state = !element.unknown ? 0 : keep ? kUnknown | kTracked : kUnknown;
  if ((state & kTracked) != 0) {
    // Forget the elements that this one overlaps.
    for (uint32_t at = address & ~7U; at < address + size; ++at)
      if (auto found = tracked.find(at);
          found != tracked.end() && at + found->second.first > address)
        tracked.erase(found);
    tracked[address] = {size, element.data};
  }
  if (!element.unknown)
    storeScalar(&data[address], size, element.bits);
  for (unsigned n = 0; n < size; ++n) {
    bool poisoned = (element.poison & (size == 1      ? 3
                                       : 2 * n < size ? 1
                                                      : 2)) != 0;
    states[address + n] = state | (poisoned ? kPoisoned : 0);
  }
  if (element.poison != 0) {
    poisonSources[address / kChunkBytes] = element.poisonSource;
    suspect.set(address / kLineBytes);
  }
}

void SharedMemory::fill(uint32_t begin, uint32_t end, uint8_t state) {
  setState(begin, end - begin, state);
  uint32_t first = (begin + kLineBytes - 1) / kLineBytes;
  suspect.reset(first, std::max(first, end / kLineBytes));
}

bool SharedMemory::mayHoldPoison(const Footprint &footprint) {
  unsigned end = footprint.getEndLine();
  bool found = false;
  for (int line = suspect.find_first_in(footprint.getFirstLine(), end);
       line >= 0; line = suspect.find_first_in(line + 1, end)) {
    const uint8_t *bytes = &states[size_t(line) * kLineBytes];
    if ((foldStates(bytes, kLineBytes).first & kPoisoned) == 0) {
      suspect.reset(line);
      continue;
    }
    Bytes wanted = footprint.getBytes(line);
    for (unsigned n = 0; n < kLineBytes && !found; ++n)
      found = (wanted >> n & 1) != 0 && (bytes[n] & kPoisoned) != 0;
  }
  return found;
}

void SharedMemory::setWriter(uint32_t begin, uint32_t end, uint32_t instruction,
                             const Buffer &buffer) {
  writers.resize(states.size() / kChunkBytes);
  std::fill(&writers[begin / kChunkBytes],
            &writers[(end - 1) / kChunkBytes] + 1,
            std::pair(instruction, &buffer));
}

void SharedMemory::checkLayout(Warp &warp, const Buffer &buffer, uint32_t begin,
                               uint32_t end) const {
  for (uint32_t chunk = begin / kChunkBytes;
       !writers.empty() && chunk * kChunkBytes < end; ++chunk) {
    auto [writer, through] = writers[chunk];
    if (!through || through == &buffer || through->layout == buffer.layout)
      continue;
    const Buffer &other = *through;
    if (warp.run.isFirst(warp.here(), Rule::LayoutMismatch))
      Fault(warp, warp.here(), Rule::LayoutMismatch,
            formatv("{0} reads `{1}` as {2}, but the memory was written as {3}",
                    nameRole(warp), buffer.name, buffer.layout, other.layout))
          .note(writer, "it is written here, through `" + other.name + "`")
          .buffer(buffer, chunk * kChunkBytes)
          .help("write and read through declarations of the same layout");
    return;
  }
}
