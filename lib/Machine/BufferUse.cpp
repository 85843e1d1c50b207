//===- BufferUse.cpp - What one run fills and reads of shared memory ------===//

#include "BufferUse.h"
#include "State.h"

#include "llvm/ADT/STLExtras.h"

using namespace cake;
using namespace cake::machine;

BufferUse::BufferUse(const Code &code)
    : bytesRead(code.kernel.sharedBytes / kLineBytes + 1),
      chunksRead(bytesRead.size()), readers(code.instructions.size()),
      code(code) {}

Bytes *BufferUse::getFilled(const Instruction &op, const Buffer &buffer) {
  Filled &entry = filled[{op.place, &buffer}];
  entry.lines.resize(buffer.bytes / kLineBytes + 2);
  entry.copied =
      op.opcode == Opcode::TmaLoad || op.opcode == Opcode::AsyncStore;
  return entry.lines.data();
}

void BufferUse::store(const Instruction &op, const Buffer &buffer,
                      const Request &request, Lanes lanes) {
  if (lanes == 0)
    return;
  Bytes *lines = getFilled(op, buffer);
  for (unsigned lane : EachLane{lanes})
    lines[request.at[lane] / kLineBytes - buffer.address / kLineBytes] |=
        getByteRange(request.at[lane] % kLineBytes, request.size);
}

void BufferUse::close(OpenBox &box) {
  if (!box.reading.readers.empty())
    readings[box.name].insert(std::move(box.reading));
}

void BufferUse::load(const Instruction &op, const Buffer &buffer,
                     const Cta &cta, const Footprint &box, bool whole) {
  uint32_t first = box.getFirstLine(), end = box.getEndLine();
  std::vector<OpenBox> &boxes = open[&cta];
  llvm::erase_if(boxes, [&](OpenBox &old) {
    bool overwritten = old.firstLine < end && first < old.endLine;
    if (overwritten)
      close(old);
    return overwritten;
  });
  if (!whole)
    return;
  Bytes *lines = getFilled(op, buffer);
  lines += first - buffer.address / kLineBytes;
  std::fill_n(lines, end - first - 1, kAllBytes);
  lines[end - first - 1] |= clipToLine(box.begin, box.end, end - 1);
  boxes.push_back({{op.place, &buffer, buffer.getStageOffset(box.begin)},
                   first,
                   end,
                   {std::vector<uint8_t>(end - first), 0, {}}});
}

static void addReader(BufferUse::Reading &reading, const Instruction &op,
                      uint64_t bytes) {
  reading.volume += bytes;
  if (bytes != 0 && !llvm::is_contained(reading.readers, op.place))
    reading.readers.insert(llvm::lower_bound(reading.readers, op.place),
                           op.place);
}

void BufferUse::read(const Instruction &op, const Cta &cta,
                     const Request &request) {
  readers.set(code.getPosition(op));
  uint32_t first = UINT32_MAX, last = 0;
  for (unsigned lane : EachLane{request.lanes}) {
    auto address = static_cast<uint32_t>(request.at[lane]);
    bytesRead[address / kLineBytes] |=
        getByteRange(address % kLineBytes, request.size);
    first = std::min(first, address / kLineBytes);
    last = std::max(last, address / kLineBytes);
  }
  for (OpenBox &box : open[&cta]) {
    if (box.firstLine > last || box.endLine <= first)
      continue;
    uint64_t bytes = 0;
    for (unsigned lane : EachLane{request.lanes}) {
      auto address = static_cast<uint32_t>(request.at[lane]);
      uint32_t line = address / kLineBytes - box.firstLine;
      if (line >= box.reading.chunks.size())
        continue;
      box.reading.chunks[line] |= 1U << address % kLineBytes / kChunkBytes;
      bytes += request.size;
    }
    addReader(box.reading, op, bytes);
  }
}

/// Adds the chunks of `footprint` to those of the lines from `first` up to
/// `end`, which are at `to`. Returns how many it has there.
static unsigned addChunks(uint8_t *to, uint32_t first, uint32_t end,
                          const Footprint &footprint) {
  uint32_t start = footprint.getFirstLine();
  uint32_t stop = std::min(end, footprint.getEndLine());
  unsigned count = 0;
  uint32_t line = std::max(first, start);
  for (; footprint.chunks && line + sizeof(uint64_t) <= stop;
       line += sizeof(uint64_t)) {
    int64_t chunks = loadScalar(footprint.chunks + (line - start), 8);
    storeScalar(to + (line - first), 8,
                loadScalar(to + (line - first), 8) | chunks);
    count += llvm::popcount<uint64_t>(chunks);
  }
  for (; line < stop; ++line) {
    // A box starts on a line, and has whole chunks.
    uint32_t left = (footprint.end - line * kLineBytes) / kChunkBytes;
    uint8_t chunks = footprint.chunks ? footprint.chunks[line - start]
                                      : (1U << std::min(left, kLineChunks)) - 1;
    to[line - first] |= chunks;
    count += llvm::popcount(chunks);
  }
  return count;
}

void BufferUse::read(const Instruction &op, const Cta &cta,
                     const Footprint &footprint) {
  readers.set(code.getPosition(op));
  addChunks(chunksRead.data(), 0, chunksRead.size(), footprint);
  for (OpenBox &box : open[&cta])
    addReader(box.reading, op,
              uint64_t(kChunkBytes) * addChunks(box.reading.chunks.data(),
                                                box.firstLine, box.endLine,
                                                footprint));
}

void BufferUse::end(const Cluster &cluster) {
  for (const Cta &cta : cluster.ctas) {
    for (OpenBox &box : open[&cta])
      close(box);
    open.erase(&cta);
  }
}
