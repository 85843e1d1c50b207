//===- Memory.h - The contents of shared memory and of tensors ------------===//

#ifndef CAKE_LIB_MACHINE_MEMORY_H
#define CAKE_LIB_MACHINE_MEMORY_H

#include "Code.h"
#include "Shadow.h"
#include "llvm/ADT/DenseMap.h"

#include <map>
#include <set>

namespace cake::machine {

struct Run;

/// What one thread loads or stores for one register.
struct Element {
  int64_t bits = 0;
  bool unknown = false;
  /// Bit 0 for the low half, and bit 1 for the high half.
  uint8_t poison = 0;
  uint32_t poisonSource = 0;
  Unknown data = {};
};

/// One CTA's shared memory.
class SharedMemory {
public:
  /// What a byte holds, as a set. A byte with none is known.
  enum State : uint8_t {
    kUnknown = 1,
    kPoisoned = 2,
    /// With `kPoisoned`: nothing has written it.
    kUnwritten = 4,
    /// With `kUnknown`: it is part of an element whose `Unknown` is kept.
    kTracked = 8,
  };

  SharedMemory(unsigned bytes, unsigned warps, bool simulate);

  /// `reader` is the source of poison from bytes that nothing has written.
  Element read(uint32_t address, unsigned size, uint32_t reader) const;
  /// With `keep`, a later read gives back the `Unknown` of the element.
  void write(uint32_t address, unsigned size, const Element &element,
             bool keep);
  /// Gives whole bytes a state without poison.
  void setState(uint32_t address, unsigned size, uint8_t state) {
    std::memset(&states[address], state, size);
  }
  /// As `setState`, for a range of many lines.
  void fill(uint32_t begin, uint32_t end, uint8_t state);
  /// Whether any byte of `footprint` holds poison.
  bool mayHoldPoison(const Footprint &footprint);

  /// Notes the writer of buffers that are `reinterpreted`.
  void setWriter(uint32_t begin, uint32_t end, uint32_t instruction,
                 const Buffer &buffer);
  /// Reports a read through `buffer` of what was written in another layout.
  void checkLayout(Warp &warp, const Buffer &buffer, uint32_t begin,
                   uint32_t end) const;

  std::unique_ptr<uint8_t[]> data;
  std::vector<uint8_t> states;
  SharedShadow shadow;

private:
  /// The lines that may hold poison.
  llvm::BitVector suspect;
  /// By chunk: the source of stored poison.
  llvm::DenseMap<uint32_t, uint32_t> poisonSources;
  /// By chunk: the last instruction to write it, and through which buffer.
  /// Empty until needed.
  std::vector<std::pair<uint32_t, const Buffer *>> writers;
  /// By address: the size of an element, and what is known of it.
  llvm::DenseMap<uint32_t, std::pair<unsigned, Unknown>> tracked;
};

/// A tensor, through all the launches that use it. Addresses are in bytes from
/// its first element.
struct Tensor {
  struct TensorLine {
    /// The bytes that hold something other than poison.
    Bytes defined = 0;
    /// The bytes that this launch has written.
    Bytes changed = 0;
    /// Defined bytes whose one write happens only for some data.
    Bytes tentative = 0;
    Line shadow;
  };

  Tensor(std::string name, const plan::Value &value);

  TensorLine &getLine(int64_t line);
  /// The bytes of `line` that are defined, and that this launch has written.
  std::pair<Bytes, Bytes> getState(int64_t line) const;
  bool isDefined(int64_t address, unsigned size) const;
  /// Marks bytes of one line as written, those in `poison` with poison.
  void setWritten(int64_t line, Bytes bytes, Bytes poison = 0);
  /// As `setWritten`, for a write that some data skips. A second such write is
  /// taken for the other arm of the branch.
  void setWrittenPerhaps(int64_t line, Bytes bytes);
  /// The bytes of `line` that can be left without a value.
  Bytes getGaps(int64_t line) const;
  /// From now on all of it counts as written.
  void defineAll();
  /// Forgets the accesses of the launch that has ended.
  void endLaunch();

  /// Whether all these bytes belong to elements.
  bool contains(int64_t address, unsigned size) const {
    return address >= 0 && address <= extent - size &&
           (dense || isInRow(address, size));
  }
  /// Calls `visit` with the address of each row until it returns false.
  void forEachRow(llvm::function_ref<bool(int64_t)> visit) const;
  int64_t getRowLength() const {
    return value.shape.empty() ? 1 : value.shape.back();
  }
  /// The last index of the element at `address`.
  int64_t getColumn(int64_t address) const;
  /// The element at `address`, such as "`c`[3, 17]".
  std::string describe(int64_t address) const;
  /// Its sizes, such as "128x64".
  std::string describeShape() const;

  std::string name;
  /// Its `data` is null where the contents are unknown.
  plan::Value value;
  unsigned elementBytes;
  /// The bytes from its first element to the end of its last.
  int64_t extent = 0;
  bool dense = true;
  /// It is workspace, so that poison may rest in it.
  bool scratch = false;
  /// Whether bytes that have no line are defined.
  bool startsDefined = true;
  /// Some byte may be undefined.
  bool mayBeUndefined = false;
  /// The current launch can write it.
  bool writable = false;
  /// The current launch has written it at addresses that are not known.
  bool blurred = false;
  /// An earlier launch wrote it, so its contents cannot be chosen freely.
  bool produced = false;
  /// A launch that a dependent one can overlap has written it.
  bool unsettled = false;
  /// Check use: what a fill put in every element.
  std::optional<int64_t> fill;
  /// Check use: the values chosen for elements.
  std::map<int64_t, int64_t> samples;
  std::set<int64_t> sampleValues;
  /// The last kernel's first write to it.
  SourceLocation writer;
  /// Check use: the data that placed that kernel's writes.
  std::vector<Note> placement;

private:
  static constexpr unsigned kPageLines = 4;
  using Page = std::array<TensorLine, kPageLines>;

  bool isInRow(int64_t address, unsigned size) const;
  /// The indices of the element at or before `address`, and what is left over.
  int64_t split(int64_t address, llvm::SmallVectorImpl<int64_t> &indices) const;

  /// The dimensions, from the largest stride down.
  llvm::SmallVector<size_t, 5> order;
  llvm::DenseMap<int64_t, std::unique_ptr<Page>> pages;
};

/// Returns false, after a finding that ends the run, unless `lanes` know which
/// buffers `op` goes through.
bool checkBuffers(Warp &warp, const Instruction &op, Lanes lanes);
/// The buffer that `lane` goes through; `which` is 1 for a wgmma's operand A.
const Buffer &getBuffer(const Warp &warp, const Instruction &op, unsigned lane,
                        unsigned which = 0);

/// The lanes and addresses of a load, a store or an atomic.
struct Request : LaneAddresses {
  /// The lanes that access memory whatever the data.
  Lanes certain;
  /// Some address is unknown. All lie in the range of `address`, and `at` is
  /// not set.
  bool blurred;
  Unknown address;
};

/// Reads the address and the mask of `op`, and scales addresses by `scale`.
/// Returns false after a fault.
bool makeRequest(Warp &warp, const Instruction &op, unsigned scale,
                 Request &request);
Access makeAccess(Warp &warp, Access::Kind kind, const Request &request);

/// The elements that a load gives to one register, lane by lane.
void gather(Warp &warp, Register result, const Instruction &op, Lanes lanes,
            llvm::function_ref<Element(unsigned lane)> load);
/// The element that one lane of a register holds.
Element getElement(const Warp &warp, Register reg, unsigned lane);
/// Gives the lanes that a load masks off their `other` values.
void fillMasked(Warp &warp, const Instruction &op, const Request &request);
/// Whether all the lanes of `request` have the same address.
bool isBroadcast(const Request &request);
/// Reports lanes of one store that put different values in the same place.
void checkLaneCollisions(Warp &warp, const Instruction &op,
                         const Request &request, Rule rule,
                         llvm::StringRef resource);

int64_t applyAtomic(const Instruction &op, int64_t old, int64_t value);

/// Reads `size` bytes of the tensor `argument` for `op`, and asks for them if
/// they are unknown and steer.
Element readTensor(Warp &warp, const Instruction &op, unsigned argument,
                   int64_t address, unsigned size);
/// Returns false, after a finding, if `op` may not write `argument`.
bool checkWritable(Warp &warp, const Instruction &op, unsigned argument);

} // namespace cake::machine

#endif // CAKE_LIB_MACHINE_MEMORY_H
