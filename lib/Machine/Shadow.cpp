//===- Shadow.cpp - Finding accesses that are not ordered -----------------===//

#include "State.h"

#include "llvm/ADT/STLExtras.h"

using namespace cake;
using namespace cake::machine;

/// A line with more reads than this has them folded, which blurs them.
constexpr size_t kMaxReads = 512;

Bytes Record::getBytes(Lanes lanes) const {
  if (size == 0 || (access.lanes & ~lanes) == 0)
    return bytes;
  Bytes result = 0;
  for (unsigned lane : EachLane{lanes & access.lanes})
    result |= getByteRange(offsets[lane], size);
  return result & bytes;
}

Bytes Footprint::getBytes(uint32_t line) const {
  if (line < getFirstLine() || line >= getEndLine())
    return 0;
  if (!chunks)
    return clipToLine(begin, end, line);
  Bytes result = 0;
  for (unsigned chunk : EachLane{chunks[line - getFirstLine()]})
    result |= getByteRange(chunk * kChunkBytes, kChunkBytes);
  return result;
}

SharedShadow::SharedShadow(unsigned bytes, unsigned warps)
    : lines(bytes / kLineBytes + 1), written(lines.size()), read(lines.size()),
      rangeReads(warps) {}

Access machine::makeAccess(Warp &warp, Access::Kind kind, Access::Agent agent,
                           Lanes lanes) {
  Access access = {};
  access.instruction = warp.here();
  access.time = warp.knowledge.now();
  access.lanes = lanes;
  access.cluster = warp.cluster.serial;
  access.warp = warp.index;
  access.kind = kind;
  access.agent = agent;
  access.conditional = (warp.maybe & lanes) != 0;
  if (!access.isAsync())
    warp.knowledge.touch(lanes);
  return access;
}

static int countBytes(Bytes bytes) {
  return llvm::popcount(static_cast<uint64_t>(bytes)) +
         llvm::popcount(static_cast<uint64_t>(bytes >> 64));
}

static bool hasSamePattern(const Record &a, const Record &b) {
  return a.access.warp == b.access.warp && a.access.lanes == b.access.lanes &&
         a.access.cluster == b.access.cluster && a.size == b.size &&
         a.access.agent == b.access.agent &&
         std::memcmp(a.offsets, b.offsets, kWarpSize) == 0;
}

namespace {

/// Judges one new access against earlier ones.
class Judge {
public:
  Judge(Warp &warp, const Access &later, const Cta *cta, const Tensor *tensor)
      : warp(warp), later(later), cta(cta), tensor(tensor) {}

  /// Judges `record`, a part of the new access, against a line.
  void judge(const Line &line, const Record &record, int64_t number);
  /// Judges it against the ranges that overlap the addresses `begin` to `end`.
  /// `getPart` gives its part in a line, if it has one.
  template <typename GetPart>
  void judgeRanges(const SharedShadow &shadow, uint32_t begin, uint32_t end,
                   GetPart getPart);

private:
  bool conflicts(const Access &earlier) const {
    return earlier.kind != later.kind || later.kind == Access::Write;
  }
  /// When its own warp knew `earlier` to be over, or 0.
  Time getEnd(const Access &earlier) const {
    return earlier.agent >= Access::ThreadCopy
               ? warp.cluster.completions[earlier.time]
               : earlier.time;
  }
  /// The lanes of `earlier` that `observers` do not know to be over.
  Lanes getUnfinished(const Access &earlier, const Clock &clock,
                      Lanes observers) const;
  Lanes getUnfenced(const Access &earlier, const Clock &clock) const;
  /// The same two for an access of another cluster, which only signals order.
  Lanes getUnheard(const Access &earlier, const Clock &clock) const;
  Lanes getUnfencedAfar(const Access &earlier, const Clock &clock) const;
  bool isOrdered(const Access &earlier) const;
  void judge(const Record &earlier, const Record &record, int64_t line);

  Warp &warp;
  const Access &later;
  const Cta *cta;
  const Tensor *tensor;
};

} // namespace

Lanes Judge::getUnheard(const Access &earlier, const Clock &clock) const {
  const Counters &counters = warp.run.counters;
  Lanes lanes = earlier.lanes;
  counters.anyHeard(clock, earlier.cluster, [&](const Clock &sender, bool) {
    if (earlier.agent == Access::BulkLoad) {
      lanes = sender.getPhases(earlier.mbarrier) >= earlier.time ? 0 : lanes;
      return lanes == 0;
    }
    Time end =
        earlier.agent == Access::BulkStore
            ? (*counters.senders.at(earlier.cluster).completions)[earlier.time]
            : earlier.time;
    if (end != 0)
      lanes &= ~sender.getKnown(earlier.kind == Access::Read ? Plane::Done
                                                             : Plane::Visible,
                                earlier.warp, end);
    return lanes == 0;
  });
  return lanes;
}

Lanes Judge::getUnfencedAfar(const Access &earlier, const Clock &clock) const {
  Lanes lanes = earlier.lanes;
  warp.run.counters.anyHeard(
      clock, earlier.cluster, [&](const Clock &sender, bool fencedSince) {
        lanes &=
            ~sender.getKnown(fencedSince ? Plane::Done : Plane::FencedGlobal,
                             earlier.warp, earlier.time);
        return lanes == 0;
      });
  return lanes;
}

Lanes Judge::getUnfinished(const Access &earlier, const Clock &clock,
                           Lanes observers) const {
  if (earlier.cluster != later.cluster)
    return getUnheard(earlier, clock);
  if (earlier.agent == Access::BulkLoad)
    return clock.getPhases(earlier.mbarrier) >= earlier.time ? 0
                                                             : earlier.lanes;
  if (earlier.agent == Access::ThreadCopy &&
      warp.cluster.warps[earlier.warp].copies.isSignalled(earlier.time, clock))
    return 0;
  if (earlier.agent == Access::TensorCore)
    return warp.cluster.knowsRetired(clock, earlier) ? 0 : earlier.lanes;
  Time time = getEnd(earlier);
  if (time == 0)
    return earlier.lanes;
  bool ownWarp = earlier.warp == warp.index;
  Lanes known = clock.getKnown(earlier.kind == Access::Read ? Plane::Done
                                                            : Plane::Visible,
                               earlier.warp, time);
  if (earlier.agent == Access::Product)
    return ownWarp || known != 0 ? 0 : earlier.lanes;
  if (ownWarp && earlier.agent == Access::WholeWarp)
    known = later.agent == Access::WholeWarp ? kAllLanes : known;
  else if (ownWarp && llvm::has_single_bit(observers))
    known |= observers;
  return earlier.lanes & ~known;
}

Lanes Judge::getUnfenced(const Access &earlier, const Clock &clock) const {
  // What a tensor's reader has loaded, it has long since used.
  if (!later.isAsync() || earlier.isAsync() ||
      (tensor && earlier.kind == Access::Read))
    return 0;
  if (earlier.cluster != later.cluster)
    return getUnfencedAfar(earlier, clock);
  Time end = getEnd(earlier);
  if (end == 0)
    return earlier.lanes;
  return earlier.lanes &
         ~clock.getKnown(tensor ? Plane::FencedGlobal : Plane::FencedShared,
                         earlier.warp, end);
}

bool Judge::isOrdered(const Access &earlier) const {
  return llvm::all_of(
      warp.knowledge.getViews(), [&](const Knowledge::View &view) {
        Lanes observers = view.lanes & later.lanes;
        return observers == 0 ||
               (getUnfinished(earlier, view.clock, observers) == 0 &&
                getUnfenced(earlier, view.clock) == 0);
      });
}

void Judge::judge(const Record &earlier, const Record &record, int64_t line) {
  const Access &access = earlier.access;
  // A thread is ordered with itself, but for its copies in flight.
  bool inOrder = record.size != 0 &&
                 (access.agent != Access::ThreadCopy || getEnd(access) != 0);
  // Each lane meets only itself, or reads what all of them wrote alike.
  if (inOrder && hasSamePattern(earlier, record) &&
      ((access.kind == Access::Write && later.kind == Access::Read) ||
       countBytes(record.bytes) ==
           record.size * llvm::popcount(record.access.lanes)))
    return;
  bool ownLanes = access.cluster == later.cluster &&
                  access.warp == later.warp && earlier.size != 0 && inOrder;
  for (const Knowledge::View &view : warp.knowledge.getViews()) {
    Lanes observers = view.lanes & later.lanes;
    if (observers == 0)
      continue;
    Bytes racing = 0;
    if (Lanes lanes = getUnfinished(access, view.clock, observers))
      racing = earlier.getBytes(lanes) & record.getBytes(observers);
    if (racing != 0 && ownLanes) {
      racing = 0;
      for (unsigned lane :
           EachLane{getUnfinished(access, view.clock, observers)})
        for (unsigned other : EachLane{observers & ~laneBit(lane)})
          if (earlier.offsets[lane] < record.offsets[other] + record.size &&
              record.offsets[other] < earlier.offsets[lane] + earlier.size)
            racing |= earlier.getBytes(laneBit(lane)) &
                      record.getBytes(laneBit(other));
    }
    Bytes bytes = racing;
    if (Lanes lanes = racing == 0 ? getUnfenced(access, view.clock) : 0)
      bytes = earlier.getBytes(lanes) & record.bytes;
    if (bytes != 0)
      return reportConflict(warp, {access, later, racing == 0, cta, tensor,
                                   line * kLineBytes + firstByte(bytes)});
  }
}

void Judge::judge(const Line &line, const Record &record, int64_t number) {
  auto judgeAll = [&](llvm::ArrayRef<Record> records) {
    for (const Record &earlier : records)
      if ((earlier.bytes & record.bytes) != 0 && conflicts(earlier.access))
        judge(earlier, record, number);
  };
  judgeAll(line.writes);
  judgeAll(line.others);
}

template <typename GetPart>
void Judge::judgeRanges(const SharedShadow &shadow, uint32_t begin,
                        uint32_t end, GetPart getPart) {
  auto judgeAll = [&](llvm::ArrayRef<RangeRecord> ranges) {
    for (const auto &[footprint, access] : ranges) {
      if (footprint.begin >= end || footprint.end <= begin ||
          !conflicts(access) || isOrdered(access))
        continue;
      for (uint32_t line = std::max(begin, footprint.begin) / kLineBytes;
           line * kLineBytes < std::min(end, footprint.end); ++line) {
        Record earlier = {footprint.getBytes(line), access, 0, {}};
        Record record = getPart(line);
        if ((earlier.bytes & record.bytes) != 0)
          judge(earlier, record, line);
      }
    }
  };
  judgeAll(shadow.rangeWrites);
  if (later.kind != Access::Read)
    for (const std::vector<RangeRecord> &reads : shadow.rangeReads)
      judgeAll(reads);
}

//===----------------------------------------------------------------------===//
// Recording
//===----------------------------------------------------------------------===//

/// Whatever is ordered after a write is ordered after all that it followed, so
/// those accesses can be forgotten.
static void forget(Line &line, Bytes bytes) {
  auto trim = [&](Record &record) { return (record.bytes &= ~bytes) == 0; };
  llvm::erase_if(line.writes, trim);
  llvm::erase_if(line.others, trim);
}

/// Merges the records that `select` picks, where `same` says that they may be.
template <typename Select, typename Same>
static void fold(llvm::SmallVectorImpl<Record> &records, Select select,
                 Same same, bool blurs) {
  size_t kept = 0;
  for (const Record &record : records) {
    Record *into = records.begin();
    while (into != records.begin() + kept &&
           !(select(record) && select(*into) &&
             into->access.kind == record.access.kind && same(*into, record)))
      ++into;
    if (into == records.begin() + kept) {
      records[kept++] = record;
      continue;
    }
    into->bytes |= record.bytes;
    into->size = 0;
    into->access.lanes |= record.access.lanes;
    into->access.time = std::max(into->access.time, record.access.time);
    into->access.blurred |= blurs;
  }
  records.truncate(kept);
}

static void remember(Warp &warp, Line &line, const Record &record) {
  const Access &access = record.access;
  if (access.kind == Access::Write) {
    if (access.isCertain())
      forget(line, record.bytes);
    else
      llvm::erase_if(line.writes, [&](const Record &old) {
        return old.access.conditional && hasSamePattern(old, record);
      });
    line.writes.push_back(record);
    return;
  }
  for (Record &old : line.others) {
    if (old.access.warp != access.warp || old.access.kind != access.kind ||
        (old.bytes & ~record.bytes) != 0 ||
        old.access.cluster != access.cluster ||
        (access.conditional && !old.access.conditional))
      continue;
    bool superseded =
        access.isAsync() ? old.access.agent == access.agent &&
                               old.access.mbarrier == access.mbarrier
                         : !old.access.isAsync() &&
                               (old.access.time <= warp.knowledge.getSynced() ||
                                hasSamePattern(old, record));
    if (superseded) {
      old = record;
      return;
    }
  }
  if (line.others.size() >= kMaxReads)
    fold(
        line.others, [](const Record &old) { return !old.access.isAsync(); },
        [](const Record &a, const Record &b) {
          return a.access.warp == b.access.warp &&
                 a.access.cluster == b.access.cluster;
        },
        /*blurs=*/true);
  line.others.push_back(record);
}

namespace {
/// One instruction's access, cut into lines.
struct Parts {
  Parts(const Access &access, const LaneAddresses &addresses);

  unsigned count = 0;
  bool collide = false;
  int64_t lines[kWarpSize];
  Record records[kWarpSize];
};
} // namespace

Parts::Parts(const Access &access, const LaneAddresses &addresses) {
  bool byLane =
      access.agent == Access::Threads || access.agent == Access::ThreadCopy;
  uint64_t unit = toUnsigned(-1, addresses.size);
  // Lanes mostly come in runs that share a line.
  for (EachLane rest{addresses.lanes}; rest.lanes != 0;) {
    uint64_t line = uint64_t(addresses.at[*rest]) / kLineBytes;
    unsigned n = std::find(lines, lines + count, line) - lines;
    Record &record = records[n];
    if (n == count) {
      lines[count++] = static_cast<int64_t>(line);
      record = {
          0, access, static_cast<uint8_t>(byLane ? addresses.size : 0), {}};
      record.access.lanes = 0;
    }
    uint64_t low = 0, high = 0;
    Lanes before = rest.lanes;
    for (;
         rest.lanes != 0 && uint64_t(addresses.at[*rest]) / kLineBytes == line;
         ++rest) {
      unsigned offset = uint64_t(addresses.at[*rest]) % kLineBytes;
      uint64_t bytes = unit << offset % 64;
      low |= offset < 64 ? bytes : 0;
      high |= offset < 64 ? 0 : bytes;
      record.offsets[*rest] = offset;
    }
    record.bytes |= Bytes(high) << 64 | low;
    record.access.lanes |= byLane ? before & ~rest.lanes : access.lanes;
  }
  if (access.kind != Access::Write)
    return;
  int bytes = 0;
  for (unsigned n = 0; n < count; ++n)
    bytes += countBytes(records[n].bytes);
  collide = bytes <
            llvm::popcount(addresses.lanes) * static_cast<int>(addresses.size);
}

bool machine::accessShared(Warp &warp, const Access &access, Cta &cta,
                           const LaneAddresses &addresses) {
  SharedShadow &shadow = cta.shared.shadow;
  Parts parts(access, addresses);
  if (parts.count == 0)
    return false;
  Judge judge(warp, access, &cta, nullptr);
  auto [first, last] =
      std::minmax_element(parts.lines, parts.lines + parts.count);
  judge.judgeRanges(shadow, *first * kLineBytes, (*last + 1) * kLineBytes,
                    [&](int64_t line) {
                      for (unsigned n = 0; n < parts.count; ++n)
                        if (parts.lines[n] == line)
                          return parts.records[n];
                      return Record{};
                    });
  for (unsigned n = 0; n < parts.count; ++n) {
    int64_t number = parts.lines[n];
    std::unique_ptr<Line> &line = shadow.lines[number];
    if (!line)
      line = std::make_unique<Line>();
    if (access.kind != Access::Read || shadow.written.test(number))
      judge.judge(*line, parts.records[n], number);
    remember(warp, *line, parts.records[n]);
    (access.kind == Access::Read ? shadow.read : shadow.written).set(number);
  }
  return parts.collide;
}

void machine::accessShared(Warp &warp, const Access &access, Cta &cta,
                           const Footprint &footprint) {
  SharedShadow &shadow = cta.shared.shadow;
  Judge judge(warp, access, &cta, nullptr);
  auto getPart = [&](int64_t line) {
    return Record{footprint.getBytes(line), access, 0, {}};
  };
  judge.judgeRanges(shadow, footprint.begin, footprint.end, getPart);

  bool overwrites = access.kind == Access::Write && access.isCertain();
  auto judgeLines = [&](llvm::BitVector &lines) {
    unsigned end = footprint.getEndLine();
    for (int number = lines.find_first_in(footprint.getFirstLine(), end);
         number >= 0; number = lines.find_first_in(number + 1, end)) {
      Line &line = *shadow.lines[number];
      Record record = getPart(number);
      judge.judge(line, record, number);
      if (overwrites)
        forget(line, record.bytes);
      if (line.writes.empty() && line.others.empty())
        lines.reset(number);
    }
  };
  judgeLines(shadow.written);
  if (access.kind != Access::Read)
    judgeLines(shadow.read);

  auto isRepeated = [&](const RangeRecord &old) {
    return old.footprint.begin == footprint.begin &&
           old.footprint.end == footprint.end &&
           old.footprint.chunks == footprint.chunks &&
           old.access.warp == access.warp && old.access.lanes == access.lanes &&
           old.access.kind == access.kind && old.access.agent == access.agent;
  };
  std::vector<RangeRecord> &ranges = access.kind == Access::Read
                                         ? shadow.rangeReads[warp.local]
                                         : shadow.rangeWrites;
  if (overwrites)
    llvm::erase_if(ranges, [&](const RangeRecord &old) {
      return old.footprint.begin >= footprint.begin &&
             old.footprint.end <= footprint.end;
    });
  // A thread's products, and its groups of stores, complete in order.
  auto old = llvm::find_if(ranges, isRepeated);
  if (old != ranges.end())
    old->access = access;
  else
    ranges.push_back({footprint, access});
}

static void accessLine(Warp &warp, Judge &judge, Tensor &tensor,
                       const Record &record, int64_t number) {
  Line &line = tensor.getLine(number).shadow;
  // Without counters nothing orders the accesses of a cluster that has ended,
  // so one record for each instruction says all there is to say.
  uint32_t oldest = warp.run.resident.front()->serial;
  auto hasEnded = [&](const Record &old) {
    return old.access.cluster < oldest;
  };
  if (!warp.run.code.waitsOnCounters && line.others.size() > 1 &&
      hasEnded(line.others.back()))
    fold(
        line.others, hasEnded,
        [](const Record &a, const Record &b) {
          return a.access.instruction == b.access.instruction;
        },
        /*blurs=*/false);
  judge.judge(line, record, number);
  remember(warp, line, record);
}

bool machine::accessGlobal(Warp &warp, const Access &access, Tensor &tensor,
                           const LaneAddresses &addresses) {
  Parts parts(access, addresses);
  Judge judge(warp, access, nullptr, &tensor);
  for (unsigned n = 0; n < parts.count; ++n)
    accessLine(warp, judge, tensor, parts.records[n], parts.lines[n]);
  return parts.collide;
}

void machine::accessGlobal(Warp &warp, const Access &access, Tensor &tensor,
                           int64_t begin, int64_t end) {
  Judge judge(warp, access, nullptr, &tensor);
  for (int64_t line = begin / kLineBytes; line * kLineBytes < end; ++line)
    accessLine(warp, judge, tensor,
               {clipToLine(begin, end, line), access, 0, {}}, line);
}
