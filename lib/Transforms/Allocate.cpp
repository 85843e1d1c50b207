//===- Allocate.cpp - Warps, registers, shared memory and barrier ids -----===//

#include "Kernels.h"
#include "cake/Transforms/Passes.h"
#include "mlir/IR/Matchers.h"

namespace cake {
#define GEN_PASS_DEF_ALLOCATE
#include "cake/Transforms/Passes.h.inc"
} // namespace cake

using namespace mlir;
using namespace cake;

static LogicalResult allocateWarps(KernelOp kernel, const Target &target) {
  unsigned next = 0;
  for (bool whole : {true, false})
    for (role::RoleOp role : kernel.getOps<role::RoleOp>())
      if (hasOwnWarpgroups(role) == whole) {
        allocated::set(role, allocated::kFirstWarp, next);
        next += role.getWarps() * role.getInstances();
      }
  uint64_t threads = uint64_t(getCtaWarps(kernel)) * kWarpSize;
  unsigned occupancy = kernel.getOccupancy().value_or(1);
  if (threads > kMaxThreads)
    return report(kernel.getLoc(), Rule::LaunchLimit)
           << "a CTA has at most " << kMaxThreads << " threads, but needs "
           << threads;
  unsigned registers = kMaxThreadRegisters;
  while (registers >= kMinRegisterBudget &&
         target.getOccupancy(threads, registers, 0) < occupancy)
    registers = llvm::alignDown(registers - 1, kRegisterStep);
  if (registers < kMinRegisterBudget)
    return report(kernel.getLoc(), Rule::LaunchLimit)
           << "a multiprocessor cannot hold " << occupancy << " CTAs of "
           << threads << " threads";
  allocated::set(kernel, allocated::kThreads, threads);
  allocated::set(kernel, allocated::kEntryRegisters, registers);
  return success();
}

/// Budgets are granted from what the CTA was given at its launch.
static LogicalResult checkBudgets(KernelOp kernel) {
  auto roles = llvm::to_vector(kernel.getOps<role::RoleOp>());
  if (llvm::none_of(roles, [](auto role) { return role.getRegisters(); }))
    return success();
  unsigned entry = llvm::alignDown(
      allocated::get(kernel, allocated::kEntryRegisters), kRegisterStep);
  allocated::set(kernel, allocated::kEntryRegisters, entry);

  unsigned warpgroups = getCtaWarps(kernel) / kWarpgroupWarps;
  unsigned shared = warpgroups, asked = 0;
  role::RoleOp small, largest;
  std::string terms;
  auto ask = [&](unsigned count, unsigned budget) {
    asked += count * budget;
    terms += (terms.empty() ? "" : " + ") + std::to_string(count) + " x " +
             std::to_string(budget);
  };
  for (role::RoleOp role : roles) {
    if (!largest || role.getRegisters() > largest.getRegisters())
      largest = role;
    if (hasOwnWarpgroups(role)) {
      unsigned count = role.getWarps() * role.getInstances() / kWarpgroupWarps;
      shared -= count;
      ask(count, role.getRegisters().value_or(entry));
    } else if (role.getRegisters()) {
      if (small && small.getRegisters() != role.getRegisters())
        return (report(role.getLoc(), Rule::RegisterBudget)
                << "`" << role.getName() << "` asks for "
                << *role.getRegisters() << " registers, but shares warpgroups "
                << "with a role that asks for " << *small.getRegisters())
            .role(role.getName())
            .note(small.getLoc(), "that role is here")
            .help("give roles smaller than a warpgroup one budget");
      small = role;
    }
  }
  if (shared != 0)
    ask(shared, small ? *small.getRegisters() : entry);
  if (asked <= warpgroups * entry)
    return success();
  return (report(largest.getLoc(), Rule::RegisterBudget)
          << "the warpgroups ask for " << terms << " = " << asked
          << " registers a thread, but the launch gives " << warpgroups << " x "
          << entry << " = " << warpgroups * entry)
      .role(largest.getName())
      .help("lower a budget; a role without one keeps what the launch gave it");
}

static unsigned countArrivals(KernelOp kernel, ArrayAttr parties,
                              bool byThread) {
  unsigned arrivals = 0;
  for (bar::PartyAttr party : parties.getAsRange<bar::PartyAttr>()) {
    role::RoleOp role = findRole(kernel, party.getRole());
    unsigned warps = role ? role.getWarps() : getCtaWarps(kernel);
    unsigned team = byThread || party.getBy() == By::Thread ? warps * kWarpSize
                    : party.getBy() == By::Warp             ? warps
                                                            : 1;
    unsigned instances = party.getInstances();
    if (instances == 0)
      instances = role ? role.getInstances() : 1;
    unsigned ctas = kernel.getClusterSize();
    if (party.getBy() == By::Mma && isPaired(kernel))
      ctas /= 2;
    arrivals +=
        team * instances * (party.getFrom() == From::Cluster ? ctas : 1);
  }
  return arrivals;
}

static bool syncsTeams(role::RoleOp role) {
  return role.getWarps() > 1 && role.walk([](bar::SyncOp sync) {
                                      return sync.getGroup() == Group::Team
                                                 ? WalkResult::interrupt()
                                                 : WalkResult::advance();
                                    })
                                    .wasInterrupted();
}

static LogicalResult allocateBarriers(KernelOp kernel) {
  // Barrier 0 is the CTA's.
  unsigned next = 1;
  Operation *beyond = nullptr;
  SmallVector<std::pair<Operation *, unsigned>> owners;
  for (Operation &op : *kernel.getBody()) {
    if (isa<bar::MbarrierOp, bar::NamedOp>(op))
      allocated::set(&op, allocated::kArrivals,
                     countArrivals(kernel,
                                   op.getAttrOfType<ArrayAttr>("parties"),
                                   isa<bar::NamedOp>(op)));
    if (auto named = dyn_cast<bar::NamedOp>(op))
      owners.emplace_back(named, named.getCount());
    else if (auto role = dyn_cast<role::RoleOp>(op); role && syncsTeams(role))
      owners.emplace_back(role, role.getInstances());
    else
      continue;
    allocated::set(&op, allocated::kFirstId, next);
    next += owners.back().second;
    if (next > kNamedBarriers && !beyond)
      beyond = &op;
  }
  if (!beyond)
    return success();
  InFlightFinding finding = report(beyond->getLoc(), Rule::TooManyBarriers);
  finding << "needs " << next << " named barriers with the CTA's own, but has "
          << kNamedBarriers;
  for (auto [owner, count] : owners)
    finding.note(owner->getLoc(),
                 Twine(isa<role::RoleOp>(owner) ? "this role's team syncs take "
                                                : "this declaration takes ") +
                     Twine(count));
  return finding.help("use mbarriers for some of them");
}

/// The address of a view whose offsets are constants.
static std::optional<int64_t> getConstantAddress(Value view) {
  Operation *op = view.getDefiningOp();
  if (isa_and_nonnull<res::SharedOp, res::AliasOp>(op))
    return allocated::get(op, allocated::kAddress);
  if (isa_and_nonnull<res::TransposeOp, res::ReshapeOp, res::BitcastOp>(op))
    return getConstantAddress(op->getOperand(0));
  auto part = dyn_cast_or_null<res::ViewOp>(op);
  if (!part)
    return std::nullopt;
  std::optional<int64_t> address = getConstantAddress(part.getSource());
  SmallVector<int64_t> indices;
  for (Value offset : part.getSubscripts()) {
    APInt index(32, 0);
    if (offset && !matchPattern(offset, m_ConstantInt(&index)))
      return std::nullopt;
    indices.push_back(index.getSExtValue());
  }
  if (address)
    *address += part.getSource().getType().getByteOffset(indices);
  return address;
}

static LogicalResult placeAlias(res::AliasOp alias) {
  std::optional<int64_t> address = getConstantAddress(alias.getSource());
  if (!address)
    return (report(alias.getLoc(), Rule::Misplaced)
            << "an alias needs a view with constant offsets")
        .resource(alias.getName());
  res::BufferType type = alias.getType();
  unsigned alignment =
      type.getSwizzle() != 0 ? type.getAlignment() : kMaxAccessBytes;
  if (*address % alignment != 0)
    return (report(alias.getLoc(), Rule::Misaligned)
            << "`" << alias.getName() << "` needs an alignment of " << alignment
            << " bytes, but starts " << *address % alignment
            << " bytes past one")
        .resource(alias.getName());
  allocated::set(alias, allocated::kAddress, *address);
  return success();
}

/// Buffers with equal keys stay in the order of their declarations.
static void sortDescending(MutableArrayRef<res::SharedOp> buffers,
                           function_ref<int64_t(res::SharedOp)> key) {
  llvm::sort(buffers, [&](res::SharedOp a, res::SharedOp b) {
    return key(a) != key(b) ? key(a) > key(b) : a->isBeforeInBlock(b);
  });
}

static LogicalResult allocateMemory(KernelOp kernel, const Target &target) {
  // A buffer is aligned for every alias over it too.
  DenseMap<Operation *, unsigned> alignments;
  for (Operation &op : llvm::reverse(*kernel.getBody())) {
    if (!isa<res::SharedOp, res::AliasOp>(op))
      continue;
    auto type = cast<res::BufferType>(op.getResult(0).getType());
    unsigned alignment = std::max(alignments[&op], type.getAlignment());
    alignments[&op] = alignment;
    if (auto alias = dyn_cast<res::AliasOp>(op))
      for (Operation *under :
           res::getViewOrigins(alias.getSource()).declarations)
        alignments[under] = std::max(alignments[under], alignment);
  }
  auto buffers = llvm::to_vector(kernel.getOps<res::SharedOp>());
  sortDescending(buffers, [&](res::SharedOp op) { return alignments[op]; });

  uint64_t bytes = 0;
  auto place = [&](Operation *op, uint64_t size, unsigned alignment) {
    bytes = llvm::alignTo(bytes, alignment);
    allocated::set(op, allocated::kAddress, bytes);
    bytes += size;
  };
  for (res::SharedOp buffer : buffers)
    place(buffer, buffer.getType().getStorageBytes(), alignments[buffer]);
  for (bar::MbarrierOp barrier : kernel.getOps<bar::MbarrierOp>())
    place(barrier, uint64_t(barrier.getCount()) * kMbarrierBytes,
          kMbarrierBytes);
  if (hasTmem(kernel)) {
    bytes = llvm::alignTo(bytes, kMaxAccessBytes);
    allocated::set(kernel, allocated::kTmemSlot, bytes);
    bytes += sizeof(uint32_t);
  }

  unsigned occupancy = kernel.getOccupancy().value_or(1);
  uint64_t limit = (target.sharedBytes + kReservedSharedBytes) / occupancy -
                   kReservedSharedBytes;
  if (bytes > limit) {
    auto size = [](res::SharedOp op) { return op.getType().getStorageBytes(); };
    sortDescending(buffers, size);
    InFlightFinding finding =
        report(buffers.empty() ? kernel.getLoc() : buffers.front().getLoc(),
               Rule::SmemOverflow);
    finding << "needs " << bytes << " bytes of shared memory, but a CTA has "
            << limit << " on " << target.name;
    if (occupancy > 1)
      finding << " with " << occupancy << " to a multiprocessor";
    for (res::SharedOp buffer : buffers)
      finding.note(buffer.getLoc(), "`" + buffer.getName() + "` takes " +
                                        Twine(size(buffer)) + " bytes");
    return finding.help("use fewer stages or smaller tiles, or alias buffers "
                        "whose lifetimes do not overlap");
  }
  allocated::set(kernel, allocated::kSharedBytes, bytes);
  return success(llvm::all_of(kernel.getOps<res::AliasOp>(), [](auto alias) {
    return succeeded(placeAlias(alias));
  }));
}

/// Tensor memory is granted in powers of two. A CTA that asks for more than its
/// share would wait for another to exit.
static LogicalResult allocateTmem(KernelOp kernel) {
  constexpr uint64_t kLeastCells = kMinTmemColumns;
  auto buffers = llvm::to_vector(kernel.getOps<res::TmemOp>());
  if (buffers.empty())
    return success();
  auto size = [](res::TmemOp op) {
    return op.getType().getStages() * op.getType().getCells();
  };
  uint64_t cells = 0;
  for (res::TmemOp buffer : buffers) {
    cells = llvm::alignTo(
        cells, std::min(kLeastCells, llvm::PowerOf2Ceil(size(buffer))));
    allocated::set(buffer, allocated::kAddress, cells);
    cells += size(buffer);
  }
  unsigned occupancy = kernel.getOccupancy().value_or(1);
  uint64_t limit = llvm::bit_floor(kTmemColumns / occupancy);
  if (std::max(cells, kLeastCells) <= limit) {
    allocated::set(kernel, allocated::kTmemCells,
                   std::max(llvm::PowerOf2Ceil(cells), kLeastCells));
    return success();
  }
  InFlightFinding finding = report(buffers.back().getLoc(), Rule::TmemOverflow);
  finding << "needs " << std::max(cells, kLeastCells)
          << " cells in each lane of tensor memory, but a CTA has " << limit;
  if (occupancy > 1)
    finding << " with " << occupancy << " to a multiprocessor";
  for (res::TmemOp buffer : buffers)
    finding.note(buffer.getLoc(), "`" + buffer.getName() + "` takes " +
                                      Twine(size(buffer)) + " cells");
  return finding.help("use fewer stages or narrower tiles");
}

static LogicalResult allocate(KernelOp kernel) {
  for (pipe::RingOp ring : kernel.getOps<pipe::RingOp>())
    return reportSkippedPass(ring, "--cake-expand-pipelines");
  const Target &target = *findTarget(kernel.getTarget());
  if (failed(allocateWarps(kernel, target)))
    return failure();
  LogicalResult results[] = {checkBudgets(kernel), allocateBarriers(kernel),
                             allocateMemory(kernel, target),
                             allocateTmem(kernel)};
  return success(llvm::all_of(results, succeeded));
}

namespace {
struct AllocatePass : cake::impl::AllocateBase<AllocatePass> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), allocate)))
      signalPassFailure();
  }
};
} // namespace
