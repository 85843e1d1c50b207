//===- ProfileSites.cpp - Where an instrumented build reads the clock -----===//

#include "ProfileSites.h"

#include "cake/Dialect/Base/Diagnostics.h"
#include "cake/Target/Target.h"

using namespace mlir;
using namespace cake;
using namespace cake::nvvm;
namespace json = llvm::json;

bool nvvm::isWait(Operation *op) {
  if (auto barrier = dyn_cast<hw::BarrierOp>(op))
    return !barrier.getArriveOnly();
  if (auto budget = dyn_cast<hw::SetRegistersOp>(op))
    return budget.getGrow();
  return isa<hw::MbarrierWaitOp, hw::ClusterWaitOp, hw::WgmmaWaitOp,
             hw::BulkWaitOp, hw::AsyncWaitOp, hw::TmemWaitLoadOp,
             hw::TmemWaitStoreOp, hw::CounterWaitOp, hw::DependencyWaitOp>(op);
}

static bool isLoop(Operation *op) { return isa<scf::ForOp, scf::WhileOp>(op); }

static bool hasNoCode(Operation *op) {
  return op->hasTrait<OpTrait::IsTerminator>() ||
         isa<arith::ConstantOp, hw::ExpectOp, hw::AssumeOp, hw::ConvergeOp,
             hw::VariableOp, hw::GetOp, hw::SetOp, hw::WgmmaTakeOp,
             vector::ToElementsOp, vector::FromElementsOp, vector::BitCastOp>(
             op);
}

/// The ops that say what a piece of work is for.
static bool isTelling(Operation *op) {
  return isa<hw::WgmmaOp, hw::MmaOp, hw::Tcgen05MmaOp, hw::TmaLoadOp,
             hw::TmaStoreOp, hw::AsyncCopyOp, hw::LoadGlobalOp,
             hw::StoreGlobalOp, hw::AtomicGlobalOp, hw::TicketOp,
             hw::LoadSharedOp, hw::StoreSharedOp, hw::AtomicSharedOp,
             hw::LdmatrixOp, hw::StmatrixOp, hw::TmemLoadOp, hw::TmemStoreOp>(
      op);
}

/// The file and line of an op, and then those of its callers.
using Frames = std::vector<std::pair<std::string, unsigned>>;

static Frames getFrames(Location loc) {
  SourceLocation place = getSourceLocation(loc);
  Frames frames{{place.file, place.line}};
  for (const Note &note : getCallNotes(loc))
    frames.emplace_back(note.location.file, note.location.line);
  return frames;
}

static json::Value describeFrames(const Frames &frames) {
  json::Array result;
  for (const auto &[file, line] : frames)
    result.push_back(json::Array{json::fixUTF8(file), line});
  return result;
}

ProfileSites::ProfileSites(hw::KernelOp kernel, ArrayRef<std::string> marks)
    : kernel(kernel), file(getSourceLocation(kernel.getLoc()).file) {
  if (!marks.empty())
    findMarks(*kernel.getBody(), marks);
  Work work;
  visit(*kernel.getBody(), work, /*inLoop=*/false);
  sites[nullptr] = std::move(work);
}

void ProfileSites::Work::add(const Work &other) {
  locations.insert_range(other.locations);
  instructions.insert(other.instructions.begin(), other.instructions.end());
}

void ProfileSites::Work::add(Operation *op) {
  if (hasNoCode(op))
    return;
  locations.insert(op->getLoc());
  if (isTelling(op))
    instructions.insert(op->getName().stripDialect());
  else if (op->hasTrait<OpTrait::Elementwise>() &&
           isa<FloatType>(getElementTypeOrSelf(op->getOperand(0))))
    instructions.insert("arithmetic");
}

bool ProfileSites::isAt(Operation *op, StringRef mark) const {
  std::string wanted =
      mark.contains(':') ? mark.str() : (file + ":" + mark).str();
  return llvm::any_of(getFrames(op->getLoc()), [&](const auto &frame) {
    std::string place = frame.first + ":" + std::to_string(frame.second);
    return place == wanted || StringRef(place).ends_with("/" + wanted);
  });
}

/// Finds the first op of each run of ops that come from a marked line.
void ProfileSites::findMarks(Block &block, ArrayRef<std::string> marks) {
  SmallVector<std::string> before;
  for (Operation &op : block) {
    if (hasNoCode(&op))
      continue;
    SmallVector<std::string> here, others;
    for (const std::string &mark : marks) {
      bool matches = isAt(&op, mark);
      (matches ? here : others).push_back(mark);
      if (matches && !llvm::is_contained(before, mark)) {
        marked.insert(&op);
        placedMarks.insert(mark);
      }
    }
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        findMarks(inner, others);
    before = std::move(here);
  }
}

bool ProfileSites::holdsSite(Operation *op) const {
  return op
      ->walk([&](Operation *inner) {
        return inner != op && (isWait(inner) || marked.contains(inner))
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

/// `before` is null at the end of the kernel, which always has a site.
void ProfileSites::cut(Operation *before, Work &work) {
  if (!before || (work.locations.empty() && !isWait(before)))
    return;
  sites[before].add(work);
  work = {};
}

void ProfileSites::visit(Block &block, Work &work, bool inLoop) {
  for (Operation &op : block) {
    if (isWait(&op) || isLoop(&op) || marked.contains(&op))
      cut(&op, work);
    if (isLoop(&op))
      visitLoop(&op, work);
    else if (auto branch = dyn_cast<scf::IfOp>(op))
      visitBranch(branch, work, inLoop);
    else if (!isWait(&op))
      work.add(&op);
  }
}

void ProfileSites::visitLoop(Operation *loop, Work &work) {
  if (holdsSite(loop)) {
    // The second trip brings the end of the body round to its first site.
    Work leaving;
    for (int trip = 0; trip < 2; ++trip) {
      for (Region &region : loop->getRegions()) {
        visit(region.front(), work, /*inLoop=*/true);
        if (region.getRegionNumber() == 0)
          leaving.add(work);
      }
    }
    work = std::move(leaving);
  } else {
    loop->walk([&](Operation *op) { work.add(op); });
  }
  cut(loop->getNextNode(), work);
}

void ProfileSites::visitBranch(scf::IfOp branch, Work &work, bool inLoop) {
  // The lane that records is the elected one.
  if (branch.getCondition().getDefiningOp<hw::ElectOp>())
    return visit(*branch.thenBlock(), work, inLoop);
  Work joined;
  for (Region &region : branch->getRegions()) {
    Work arm = work;
    if (!region.empty()) {
      unsigned known = sites.size();
      visit(region.front(), arm, inLoop);
      // Roles are branches, and each must keep its last lines to itself.
      if (!inLoop && sites.size() > known)
        cut(region.front().getTerminator(), arm);
    }
    joined.add(arm);
  }
  work = std::move(joined);
}

std::optional<unsigned> ProfileSites::find(Operation *op) const {
  const auto *found = sites.find(op);
  if (found == sites.end())
    return std::nullopt;
  return found - sites.begin();
}

/// The constant part of an address or an id, which lies in its array.
static int64_t getConstantPart(Value value) {
  APInt number;
  if (matchPattern(value, m_ConstantInt(&number)))
    return number.getSExtValue();
  if (auto sum = value.getDefiningOp<arith::AddIOp>())
    return getConstantPart(sum.getLhs()) + getConstantPart(sum.getRhs());
  return 0;
}

static std::string nameMbarrier(hw::KernelOp kernel, Value address) {
  int64_t at = getConstantPart(address);
  for (auto array : kernel.getMbarriers().getAsRange<hw::MbarrierAttr>()) {
    int64_t offset = at - array.getAddress();
    if (offset < 0 || offset >= int64_t{array.getCount()} * kMbarrierBytes)
      continue;
    std::string name = array.getName().str();
    return array.getPart() ? name + "." + array.getPart().str() : name;
  }
  return "mbarrier";
}

static std::string nameBarrier(hw::KernelOp kernel, hw::BarrierOp op) {
  if (op.getAligned())
    return "sync";
  int64_t id = getConstantPart(op.getId());
  for (auto array : kernel.getNamed().getAsRange<hw::NamedAttr>())
    if (id >= array.getFirst() && id < array.getFirst() + array.getCount())
      return array.getName().str();
  return "barrier";
}

json::Value ProfileSites::describeWait(Operation *op) const {
  if (!op || !isWait(op))
    return nullptr;
  std::string name =
      llvm::TypeSwitch<Operation *, std::string>(op)
          .Case([&](hw::MbarrierWaitOp wait) {
            return nameMbarrier(kernel, wait.getAddress());
          })
          .Case([&](hw::BarrierOp wait) { return nameBarrier(kernel, wait); })
          .Case([](hw::ClusterWaitOp) { return "cluster sync"; })
          .Case([](hw::CounterWaitOp) { return "counter"; })
          .Case([](hw::DependencyWaitOp) { return "launch before"; })
          .Case([](hw::WgmmaWaitOp) { return "wgmma"; })
          .Case([](hw::BulkWaitOp) { return "tma_store"; })
          .Case([](hw::AsyncWaitOp) { return "async_load"; })
          .Case([](hw::SetRegistersOp) { return "registers"; })
          .Default([](Operation *) { return "tensor memory"; });
  return json::Object{{"name", json::fixUTF8(name)},
                      {"frames", describeFrames(getFrames(op->getLoc()))}};
}

json::Array ProfileSites::describe() const {
  json::Array result;
  for (const auto &[op, work] : sites) {
    std::set<Frames> lines;
    for (Location loc : work.locations)
      lines.insert(getFrames(loc));
    result.push_back(json::Object{
        {"wait", describeWait(op)},
        {"lines", json::Array(llvm::map_range(lines, describeFrames))},
        {"instructions", json::Array(work.instructions)}});
  }
  return result;
}
