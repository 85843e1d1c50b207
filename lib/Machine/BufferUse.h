//===- BufferUse.h - What one run fills and reads of shared memory --------===//
//
// All the CTAs of a run share one record, since they have the same addresses.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_LIB_MACHINE_BUFFERUSE_H
#define CAKE_LIB_MACHINE_BUFFERUSE_H

#include "Memory.h"

namespace cake::machine {

struct Cluster;

struct BufferUse {
  /// What one place puts in one buffer.
  struct Filled {
    /// By line, from that of the buffer's first byte.
    std::vector<Bytes> lines;
    /// It is a copy, which cannot leave out part of a chunk.
    bool copied = false;
  };

  /// What was read of a box between one TMA load and the next.
  struct Reading {
    /// For each line of the box, a set of its chunks.
    std::vector<uint8_t> chunks;
    /// The bytes that were read, counted as often as they were.
    uint64_t volume = 0;
    /// The places that read them, in order.
    llvm::SmallVector<uint32_t, 2> readers;

    bool operator<(const Reading &other) const {
      return std::tie(volume, chunks, readers) <
             std::tie(other.volume, other.chunks, other.readers);
    }
  };
  /// The place that loads a box, its buffer, and where in a stage it starts.
  using BoxName = std::tuple<uint32_t, const Buffer *, uint32_t>;

  explicit BufferUse(const Code &code);

  /// `lanes` of `request` store data from a tensor.
  void store(const Instruction &op, const Buffer &buffer,
             const Request &request, Lanes lanes);
  /// A TMA load starts; `whole` if all of its box lies inside the tensor.
  void load(const Instruction &op, const Buffer &buffer, const Cta &cta,
            const Footprint &box, bool whole);
  void read(const Instruction &op, const Cta &cta, const Request &request);
  void read(const Instruction &op, const Cta &cta, const Footprint &footprint);
  void end(const Cluster &cluster);

  /// By place and buffer.
  std::map<std::pair<uint32_t, const Buffer *>, Filled> filled;
  /// By line: the bytes that lanes have read, and the chunks that others have.
  std::vector<Bytes> bytesRead;
  std::vector<uint8_t> chunksRead;
  /// The instructions that have read.
  llvm::BitVector readers;
  std::map<BoxName, std::set<Reading>> readings;

private:
  struct OpenBox {
    BoxName name;
    uint32_t firstLine, endLine;
    Reading reading;
  };

  Bytes *getFilled(const Instruction &op, const Buffer &buffer);
  void close(OpenBox &box);

  const Code &code;
  llvm::DenseMap<const Cta *, std::vector<OpenBox>> open;
};

} // namespace cake::machine

#endif // CAKE_LIB_MACHINE_BUFFERUSE_H
