//===- Unread.cpp - Data that is put in shared memory for nothing ---------===//
//
// Cases are few, so they show that a byte is never read only where all readers
// of its buffer keep to the same bytes of a stage, whatever the sizes and the
// data. `findRoamingReads` marks those that may not.
//
//===----------------------------------------------------------------------===//

#include "cake/Machine/Unread.h"

#include "BufferUse.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace cake;
using namespace cake::machine;
using llvm::ArrayRef;
using llvm::formatv;

/// Whether `op` can read some of `buffer`, through it or through an alias.
static bool canRead(const Code &code, const Instruction &op,
                    const Buffer &buffer) {
  auto meets = [&](int32_t index) {
    return index == kAnyBuffer || code.buffers[index].overlaps(buffer);
  };
  return !getReadOperands(op).empty() &&
         (meets(op.resource) || (op.numBuffers > 1 && meets(op.second)));
}

namespace {
/// All runs together, for one buffer.
class Search {
public:
  Search(const Code &code, const Buffer &buffer,
         ArrayRef<std::shared_ptr<const BufferUse>> runs)
      : code(code), buffer(buffer), runs(runs) {}

  /// Whether the runs have seen all that can be read of the buffer.
  bool findReaders();
  std::optional<Finding> findNeverRead() const;
  std::optional<Finding> findLopsidedReader() const;

private:
  /// Folds lines, from that of the buffer's first byte, onto one stage.
  llvm::BitVector fold(ArrayRef<Bytes> lines) const;
  Finding makeFinding(uint32_t place, std::string message) const;
  std::string nameStage() const {
    return (buffer.stageBytes != 0 ? "each stage of `" : "`") + buffer.name +
           "`";
  }

  const Code &code;
  const Buffer &buffer;
  ArrayRef<std::shared_ptr<const BufferUse>> runs;
  /// Places, in the order of the code.
  llvm::SmallVector<uint32_t> readers;
};
} // namespace

bool Search::findReaders() {
  for (auto [at, op] : llvm::enumerate(code.instructions)) {
    if (!canRead(code, op, buffer))
      continue;
    if (op.roams || llvm::none_of(runs, [at = at](const auto &run) {
          return run->readers.test(at);
        }))
      return false;
    if (!llvm::is_contained(readers, op.place))
      readers.push_back(op.place);
  }
  return !readers.empty();
}

llvm::BitVector Search::fold(ArrayRef<Bytes> lines) const {
  llvm::BitVector stage(buffer.stageBytes != 0 ? buffer.stageBytes
                                               : buffer.bytes);
  uint32_t start = buffer.address / kLineBytes * kLineBytes;
  for (auto [n, all] : llvm::enumerate(lines)) {
    uint32_t address = start + n * kLineBytes;
    Bytes bytes =
        all & clipToLine(buffer.address, buffer.address + buffer.bytes,
                         address / kLineBytes);
    if (bytes == kAllBytes &&
        buffer.getStageOffset(address) + kLineBytes <= stage.size())
      stage.set(buffer.getStageOffset(address),
                buffer.getStageOffset(address) + kLineBytes);
    else
      for (; bytes != 0; bytes &= bytes - 1)
        stage.set(buffer.getStageOffset(address + firstByte(bytes)));
  }
  return stage;
}

Finding Search::makeFinding(uint32_t place, std::string message) const {
  Finding finding;
  finding.rule = Rule::UnreadData;
  finding.message = std::move(message);
  finding.location = code.places[place].location;
  finding.notes = code.places[place].calls;
  finding.resource = buffer.name;
  return finding;
}

std::optional<Finding> Search::findNeverRead() const {
  constexpr size_t kMaxNotes = 3;
  size_t first = buffer.address / kLineBytes;
  size_t count = (buffer.address + buffer.bytes - 1) / kLineBytes + 1 - first;
  std::vector<Bytes> bytes(count), wholeChunks(count);
  std::vector<uint8_t> chunks(count);
  std::map<uint32_t, BufferUse::Filled> writers;
  for (const std::shared_ptr<const BufferUse> &run : runs) {
    for (size_t n = 0; n < count; ++n) {
      bytes[n] |= run->bytesRead[first + n];
      chunks[n] |= run->chunksRead[first + n];
    }
    for (const auto &[name, filled] : run->filled) {
      if (name.second != &buffer)
        continue;
      BufferUse::Filled &all = writers[name.first];
      all.copied = filled.copied;
      all.lines.resize(count);
      for (size_t n = 0; n < count; ++n)
        all.lines[n] |= filled.lines[n];
    }
  }
  for (size_t n = 0; n < count; ++n) {
    for (unsigned chunk = 0; chunk < kLineChunks; ++chunk) {
      Bytes whole = getByteRange(chunk * kChunkBytes, kChunkBytes);
      bytes[n] |= hasLane(chunks[n], chunk) ? whole : 0;
      wholeChunks[n] |= (bytes[n] & whole) != 0 ? whole : 0;
    }
  }

  llvm::BitVector read = fold(bytes), touched = fold(wholeChunks);
  for (const auto &[place, filled] : writers) {
    llvm::BitVector unread = fold(filled.lines);
    size_t written = unread.count();
    if (unread.reset(filled.copied ? touched : read).none())
      continue;
    Finding finding = makeFinding(
        place,
        formatv("nothing ever reads {0} of the {1} bytes that this puts "
                "in {2}, starting at byte {3}",
                unread.count(), written, nameStage(), unread.find_first()));
    for (uint32_t reader : ArrayRef(readers).take_front(kMaxNotes)) {
      const SourceLocation &at = code.places[reader].location;
      if (llvm::none_of(finding.notes, [&](const Note &note) {
            return note.location.line == at.line &&
                   note.location.file == at.file;
          }))
        finding.notes.push_back({at, "the rest is read here"});
    }
    finding.help = "check the offsets of the views that read it, or fill only "
                   "what is needed";
    return finding;
  }
  return std::nullopt;
}

static void addTo(std::vector<uint8_t> &all, ArrayRef<uint8_t> more) {
  all.resize(std::max(all.size(), more.size()));
  for (auto [to, from] : llvm::zip(all, more))
    to |= from;
}

/// Where one place serves some trips and another the others, the second hides
/// a wrong offset in the first. Code for a tail also leaves part of a box
/// unread, but then it reads less.
std::optional<Finding> Search::findLopsidedReader() const {
  std::map<BufferUse::BoxName, std::set<BufferUse::Reading>> boxes;
  for (const std::shared_ptr<const BufferUse> &run : runs)
    for (const auto &[name, readings] : run->readings)
      if (std::get<const Buffer *>(name) == &buffer)
        boxes[name].insert(readings.begin(), readings.end());

  for (const auto &[name, readings] : boxes) {
    std::vector<uint8_t> wanted;
    for (const BufferUse::Reading &reading : readings)
      addTo(wanted, reading.chunks);
    auto complete = llvm::find_if(readings, [&](const auto &reading) {
      return reading.chunks == wanted;
    });
    if (complete == readings.end())
      continue;
    for (uint32_t reader : readers) {
      std::vector<uint8_t> reached;
      bool readsLess = false;
      for (const BufferUse::Reading &reading : readings) {
        if (!llvm::is_contained(reading.readers, reader))
          continue;
        addTo(reached, reading.chunks);
        readsLess |= reading.volume < complete->volume;
      }
      if (reached.empty() || reached == wanted || readsLess)
        continue;
      unsigned missed = 0;
      for (auto [all, some] : llvm::zip(wanted, reached))
        missed += kChunkBytes * llvm::popcount<uint8_t>(all ^ some);
      Finding finding = makeFinding(
          reader,
          formatv("whenever this reads a tile of `{0}`, {1} of its bytes go "
                  "unread while others are read again",
                  buffer.name, missed));
      finding.notes.push_back(
          {code.places[std::get<0>(name)].location, "the tile is loaded here"});
      const Place &other = code.places[complete->readers.front()];
      finding.notes.push_back(
          {other.calls.empty() ? other.location : other.calls.back().location,
           "the tiles that are read here are read whole"});
      finding.help = "give each team its own part of the tile";
      return finding;
    }
  }
  return std::nullopt;
}

std::vector<Finding>
machine::findUnreadData(const Code &code,
                        ArrayRef<std::shared_ptr<const BufferUse>> runs) {
  std::vector<Finding> findings;
  for (const Buffer &buffer : code.buffers) {
    Search search(code, buffer, runs);
    if (buffer.bytes == 0 || !search.findReaders())
      continue;
    std::optional<Finding> finding = search.findNeverRead();
    if (!finding)
      finding = search.findLopsidedReader();
    if (finding)
      findings.push_back(std::move(*finding));
  }
  return findings;
}
