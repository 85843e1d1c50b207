//===- Tmem.cpp - Tensor memory and its products --------------------------===//
//
// A view of tensor memory becomes the number of its first cell. The bit fields
// are those of the PTX ISA's sections "Shared memory descriptor" and
// "Instruction descriptor" of the fifth generation of tensor cores.
//
//===----------------------------------------------------------------------===//

#include "Expander.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace cake;

/// What a shared-memory descriptor has beyond that of a wgmma. The swizzle's
/// field is a bit wider, but its values lie in the same two bits.
static constexpr int64_t kDescriptorVersion = int64_t(1) << 46;
/// The cells of operand A for one instruction, and those of one copy.
static constexpr int64_t kOperandCells = 8;
static constexpr int64_t kCopyCells = 4;

static StringRef getTmemName(Value view) {
  Operation *op = view.getDefiningOp();
  while (
      isa_and_nonnull<res::TmemStageOp, res::TmemColumnsOp, res::TmemBitcastOp>(
          op))
    op = op->getOperand(0).getDefiningOp();
  auto declared = dyn_cast_or_null<res::TmemOp>(op);
  return declared ? declared.getName() : "tensor memory";
}

//===----------------------------------------------------------------------===//
// Allocation and hand-offs
//===----------------------------------------------------------------------===//

void Expander::attachTmem() {
  if (!hasTmem(kernel))
    return;
  emit<hw::TmemFenceOp>(/*after=*/true);
  emit<hw::TmemAttachOp>(b.i32(allocated::get(kernel, allocated::kTmemSlot)));
  kernel.walk([&](Operation *op) {
    if (isa<TmemLoadOp, TmemStoreOp, TmemCopyOp, TmemMmaOp>(op))
      tmemUsers.insert(op->getParentOfType<role::RoleOp>());
  });
  // Code outside the roles is run by the warps of all of them.
  tmemUsers.insert(nullptr);
}

void Expander::allocateTmem() {
  if (!hasTmem(kernel))
    return;
  // The allocation of a pair needs the other CTA to have started.
  if (isPaired(kernel))
    syncCluster();
  b.when(b.equal(ctaWarp, int64_t(0)), [&] {
    emit<hw::TmemAllocOp>(b.i32(allocated::get(kernel, allocated::kTmemSlot)),
                          allocated::get(kernel, allocated::kTmemCells),
                          isPaired(kernel));
    emit<hw::TmemRelinquishOp>(isPaired(kernel));
  });
  emit<hw::TmemFenceOp>(/*after=*/false);
}

void Expander::freeTmem() {
  if (!hasTmem(kernel))
    return;
  b.setLoc((*kernel.getOps<res::TmemOp>().begin()).getLoc());
  emit<hw::TmemFenceOp>(/*after=*/false);
  if (isPaired(kernel))
    syncCluster();
  else
    emit<hw::BarrierOp>(b.i32(0), plan.threads, /*arriveOnly=*/false,
                        /*aligned=*/true);
  b.when(b.equal(ctaWarp, int64_t(0)), [&] {
    emit<hw::TmemFenceOp>(/*after=*/true);
    emit<hw::TmemDeallocOp>(allocated::get(kernel, allocated::kTmemCells),
                            isPaired(kernel));
  });
  result->setAttr("tmem", b.getArrayAttr(tmemBuffers));
  b.setLoc(kernel.getLoc());
}

static bool meetsOtherWarps(Operation *op) {
  auto sync = dyn_cast<bar::SyncOp>(op);
  return isa<bar::MeetOp>(op) || (sync && sync.getGroup() != Group::Warp);
}

void Expander::fenceTmemBefore(Operation *op) {
  if (tmemUsers.contains(team.role) &&
      (isa<bar::ArriveOp>(op) || meetsOtherWarps(op)))
    emit<hw::TmemFenceOp>(/*after=*/false);
}

void Expander::fenceTmemAfter(Operation *op) {
  if (tmemUsers.contains(team.role) &&
      (isa<bar::WaitOp>(op) || meetsOtherWarps(op)))
    emit<hw::TmemFenceOp>(/*after=*/true);
}

void Expander::commitProducts(bar::ArriveOp op, bar::PartyAttr party) {
  unsigned ctas = kernel.getClusterSize();
  Value ranks;
  if (party.getFrom() == From::Cluster && ctas > 1)
    ranks = b.i32((int64_t(1) << ctas) - 1);
  else if (isPaired(kernel))
    ranks = b.binary<arith::ShLIOp>(
        b.i32(3), b.bitAnd(hw::ClusterRankOp::create(b), int64_t(-2)));
  Value barrier = get(op.getBarrier());
  asElected(op, Among::Team, barrier, [&] {
    emit<hw::Tcgen05CommitOp>(barrier, ranks, isPaired(kernel));
  });
}

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

void Expander::expand(res::TmemOp op) {
  unsigned first = allocated::get(op, allocated::kAddress);
  set(op, b.i32(first));
  tmemBuffers.push_back(b.getAttr<hw::TmemBufferAttr>(
      op.getNameAttr(), first,
      unsigned(op.getType().getStages() * op.getType().getCells())));
}

void Expander::expand(res::TmemStageOp op) {
  res::TmemType type = op.getSource().getType();
  Value index = get(op.getIndex());
  expectInside(index, 1, b.i32(type.getStages()), b.i1(true), getTmemName(op),
               0);
  set(op, b.add(b.mul(index, type.getCells()), get(op.getSource())));
}

void Expander::expand(res::TmemColumnsOp op) {
  res::TmemType type = op.getSource().getType();
  Value first = get(op.getFirst());
  expectInside(first, op.getSize(), b.i32(type.getColumns()), b.i1(true),
               getTmemName(op), 1);
  expect(b.equal(b.rem(first, type.getPacking()), int64_t(0)), Rule::Misaligned,
         "a cell holds " + Twine(type.getPacking()) +
             " columns, so no view starts at column {0}",
         first, getTmemName(op));
  set(op, b.add(b.div(first, type.getPacking()), get(op.getSource())));
}

//===----------------------------------------------------------------------===//
// Loads and stores
//===----------------------------------------------------------------------===//

void Expander::forEachCellRun(
    TypedValue<res::TmemType> view,
    function_ref<void(Value, unsigned, unsigned)> visit) {
  emit<hw::ConvergeOp>(1, ValueRange(get(view)));
  Value lanes =
      b.mul(b.rem(ctaWarp, kWarpgroupWarps), kWarpSize << kTmemLaneShift);
  Value address = b.add(lanes, get(view));
  unsigned cells = view.getType().getCells();
  for (unsigned first = 0; first < cells;) {
    unsigned count =
        std::min(llvm::bit_floor(cells - first), kMaxTmemRegisters);
    visit(b.add(address, first), first, count);
    first += count;
  }
}

void Expander::expand(TmemLoadOp op) {
  Type element = op.getView().getType().getElementType();
  Type word = element.isF32() ? element : Type(b.getI32Type());
  Values runs;
  forEachCellRun(op.getView(), [&](Value address, unsigned, unsigned count) {
    runs.push_back(emit<hw::TmemLoadOp>(VectorType::get(count, word), address));
  });
  set(op, runs);
}

void Expander::expand(TmemWaitOp op) {
  Values runs = getAll(op.getLoad()), words;
  auto wait =
      emit<hw::TmemWaitLoadOp>(TypeRange(ValueRange(runs)), ValueRange(runs));
  for (Value run : wait.getLoaded())
    words.append(b.toElements(run));
  Type element = op.getType().getElementType();
  if (getByteWidth(element) == 1)
    words = b.fromRegisters(words, element, op.getType().getColumns());
  set(op, words);
}

void Expander::expand(TmemStoreOp op) {
  Values words = getAll(op.getValue());
  if (getByteWidth(words.front().getType()) == 1)
    words = b.toRegisters(words);
  forEachCellRun(
      op.getView(), [&](Value address, unsigned first, unsigned count) {
        emit<hw::TmemStoreOp>(
            address, b.fromElements(ValueRange(words).slice(first, count)));
      });
}

//===----------------------------------------------------------------------===//
// Copies and products
//===----------------------------------------------------------------------===//

void Expander::expand(TmemCopyOp op) {
  View source = getView(op.getSource());
  Value cell = get(op.getView());
  // Without a swizzle, each 8 rows are one core matrix. Units are 16 bytes.
  constexpr int64_t kHigh = kDescriptorVersion | int64_t(kSwizzleRows) << 32;
  expect(b.equal(b.rem(source.address, kMaxAccessBytes), int64_t(0)),
         Rule::Misaligned,
         "a copy to tensor memory must start on a multiple of 16 bytes", {},
         getTmemName(op.getView()));
  Value start = b.div(source.address, kMaxAccessBytes);
  asElected(op, Among::Team, Values{start, cell}, [&] {
    for (int64_t i = 0; i < source.type.getShape()[0] / kWarpSize; ++i) {
      Value low = b.zeroExtend(b.add(start, i * kWarpSize), b.getI64Type());
      emit<hw::Tcgen05CopyOp>(b.add(cell, i * kCopyCells), b.bitOr(low, kHigh),
                              source.buffer, isPaired(kernel));
    }
  });
}

/// The instruction descriptor for one step along the depth.
static int64_t describeProduct(TmemMmaOp op, bool paired, int64_t step) {
  auto a = dyn_cast<res::BufferType>(op.getA().getType());
  res::BufferType b = op.getB().getType();
  int64_t format = isa<BFloat16Type, Float8E5M2Type>(b.getElementType());
  int64_t rows = paired ? 2 * kTmemLanes : kTmemLanes;
  int64_t fields =
      format << 7 | format << 10 | int64_t(a && a.getTransposed()) << 15 |
      int64_t(!b.getTransposed()) << 16 |
      op.getAccumulator().getType().getColumns() / 8 << 17 | rows / 16 << 24;
  constexpr int64_t kResultF32 = 1 << 4, kScalesUe8m0 = 1 << 23;
  if (op.getScales().empty())
    return fields | kResultF32;
  return fields | kScalesUe8m0 | step << 4 | step << 29;
}

void Expander::expand(TmemMmaOp op) {
  res::BufferType bType = op.getB().getType();
  auto aType = dyn_cast<res::BufferType>(op.getA().getType());
  int64_t depth = kWgmmaDepthBytes / bType.getElementBytes();
  Value bStart = getDescriptorStart(op.getB(), bType.getTransposed());
  Value aStart = aType ? getDescriptorStart(op.getA(), !aType.getTransposed())
                       : get(op.getA());
  Value aBuffer = aType ? getView(op.getA()).buffer : b.i32(-1);
  Value accumulate = get(op.getAccumulate());
  Values scales = getAll(op.getScales());
  Values uniform = {aStart, bStart, get(op.getAccumulator()),
                    b.zeroExtend(accumulate, b.getI32Type())};
  uniform.append(scales);
  auto describe = [&](Value start, res::BufferType type, int64_t row,
                      int64_t column) {
    return b.bitOr(getDescriptor(start, type, row, column), kDescriptorVersion);
  };
  asElected(op, Among::Team, uniform, [&] {
    for (int64_t step = 0; step < bType.getShape()[0] / depth; ++step) {
      Value a = aType ? describe(aStart, aType, 0, step * depth)
                      : b.add(aStart, step * kOperandCells);
      Value bOperand = describe(bStart, bType, step * depth, 0);
      emit<hw::Tcgen05MmaOp>(get(op.getAccumulator()), a, aBuffer, bOperand,
                             getView(op.getB()).buffer,
                             b.i32(describeProduct(op, isPaired(kernel), step)),
                             step == 0 ? accumulate : b.i1(true),
                             ValueRange(scales), isPaired(kernel),
                             /*f8=*/bType.getElementBytes() == 1);
    }
  });
}

bool Expander::expandTmemOp(Operation *op) {
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case<res::TmemOp, res::TmemStageOp, res::TmemColumnsOp, TmemLoadOp,
            TmemWaitOp, TmemStoreOp, TmemCopyOp, TmemMmaOp>(
          [&](auto own) { expand(own); })
      .Case([&](res::TmemBitcastOp same) { set(same, get(same.getSource())); })
      .Case([&](TmemWaitStoresOp) { emit<hw::TmemWaitStoreOp>(); })
      .Default([&](Operation *) { known = false; });
  return known;
}
