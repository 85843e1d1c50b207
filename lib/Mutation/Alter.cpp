//===- Alter.cpp - Mutations of operands and attributes -------------------===//

#include "Edits.h"

using namespace mlir;
using namespace cake;
using namespace cake::mutation;

static constexpr int64_t kMaxWgmmaPending = 7;
static constexpr int64_t kMaxTmaPending = 63;
static constexpr int64_t kMaxCount = 1024;
/// How many other slots or barriers an op is given in place of its own.
static constexpr size_t kSubstitutes = 2;

static Value makeConstant(Operation *before, Type type, int64_t value) {
  OpBuilder b(before);
  return arith::ConstantOp::create(b, before->getLoc(),
                                   b.getIntegerAttr(type, value));
}

/// Adds `amount` to an operand, or subtracts it, just ahead of its user.
static void adjust(OpOperand &operand, Value amount, bool subtract = false) {
  OpBuilder b(operand.getOwner());
  Location loc = operand.getOwner()->getLoc();
  operand.set(subtract
                  ? b.createOrFold<arith::SubIOp>(loc, operand.get(), amount)
                  : b.createOrFold<arith::AddIOp>(loc, operand.get(), amount));
}

namespace {
class Alterer {
public:
  explicit Alterer(const Edits &edits) : edits(edits), op(edits.op) {}

  void alterDeclaration() {
    if (auto counter = dyn_cast<bar::CounterOp>(op))
      if (auto kernel = op->getParentOfType<KernelOp>();
          kernel.getCooperative() &&
          counter == *kernel.getOps<bar::CounterOp>().begin())
        add("in a kernel that is not `cooperative`",
            [kernel]() mutable { kernel.setCooperative(false); });
    if (isa<bar::MbarrierOp, bar::NamedOp>(op))
      alterParties("parties");
    if (isa<pipe::RingOp>(op)) {
      alterParties("producers");
      alterParties("consumers");
      alterCount("stages", 1, 1, kMaxCount);
    }
  }

  void alterSynchronisation() {
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](pipe::ReleaseOp) { toggle("unfenced"); })
        .Case([&](pipe::SkipOp) { shift(0, "the count", 1); })
        .Case([&](bar::TicketOp) { shift(1, "the limit", 1); })
        .Case([&](bar::WaitUntilOp) { shift(1, "the target", 1); })
        .Case([&](bar::ElementOp) { shift(1, "the index", 1); })
        .Case([&](bar::WaitOp wait) {
          if (wait.getUse())
            return shift(1, "the use", 1);
          add("always for use 0", [wait]() mutable {
            wait.getUseMutable().assign(
                makeConstant(wait, Builder(wait).getI32Type(), 0));
          });
        })
        .Case([&](bar::ArriveOp arrive) {
          if (arrive.getRank())
            shift(1, "the rank", 1);
          if (isa<bar::NamedType>(arrive.getBarrier().getType()))
            replace<bar::MeetOp>("meet", arrive.getBarrier());
        })
        .Case([&](bar::MeetOp meet) {
          replace<bar::ArriveOp>("only arrive", meet.getBarrier(), Value());
        })
        .Case([&](bar::SyncOp sync) {
          for (Group group : {Group::Warp, Group::Team, Group::Cta})
            if (group != sync.getGroup())
              add("over the " + stringifyEnum(group),
                  [sync, group]() mutable { sync.setGroup(group); });
        })
        .Case([&](bar::FenceProxyOp fence) {
          Space other =
              fence.getSpace() == Space::Shared ? Space::Global : Space::Shared;
          add("for " + stringifyEnum(other) + " memory",
              [fence, other]() mutable { fence.setSpace(other); });
        })
        .Case([&](AsyncWaitOp) { alterCount("pending", 1, 0, kMaxTmaPending); })
        .Case([&](TmaWaitOp) {
          alterCount("pending", 1, 0, kMaxTmaPending);
          toggle("read");
        });
    if (isa<pipe::SignalOp, pipe::CommitOp, pipe::WaitPartOp>(op))
      alterCount("part", 1, 0, getParts() - 1);
    if (isSynchronisation(op) || isa<pipe::StageOp, pipe::SignalOp>(op))
      substitute();
  }

  void alterPending(int64_t pending) {
    for (int64_t count = 0; count <= kMaxWgmmaPending; ++count)
      if (count != pending &&
          (std::abs(count - pending) == 1 || count == kMaxWgmmaPending))
        setCount("pending", count);
  }

  void alterOffsets() {
    if (isa<res::TmemStageOp, res::TmemColumnsOp>(op)) {
      auto columns = dyn_cast<res::TmemColumnsOp>(op);
      shift(1, "the offset", columns ? columns.getSize() : 1);
      zero(1, "the offset");
    }
    if (auto view = dyn_cast<res::ViewOp>(op)) {
      unsigned operand = 1;
      for (auto [dimension, size] : llvm::enumerate(view.getSizes())) {
        if (size == res::ViewOp::kWhole)
          continue;
        std::string name = "offset " + std::to_string(dimension);
        shift(operand, name, 1);
        // A swizzle atom has 8 rows.
        if (size > 8)
          shift(operand, name, 8);
        if (size > 1)
          shift(operand, name, size);
        zero(operand++, name);
      }
    }
    llvm::TypeSwitch<Operation *>(op).Case<LoadOp, StoreOp>([&](auto access) {
      // The peer is the last operand.
      if (access.getPeer()) {
        shift(op->getNumOperands() - 1, "peer", 1);
        zero(op->getNumOperands() - 1, "peer");
      }
    });
    llvm::TypeSwitch<Operation *>(op).Case<LoadOp, StoreOp, AtomicOp>(
        [&](auto access) {
          if (!isa<res::BufferType>(access.getMemory().getType()))
            return;
          unsigned first = access.getIndices().getBeginOperandIndex();
          for (unsigned i = 0; i < access.getIndices().size(); ++i) {
            shift(first + i, "index " + std::to_string(i), 1);
            zero(first + i, "index " + std::to_string(i));
          }
        });
  }

  void alterTripCount() {
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      auto moveBound = [&](StringRef detail, unsigned bound, bool down) {
        add(detail, [loop, bound, down]() mutable {
          adjust(loop->getOpOperand(bound), loop.getStep(), down);
        });
      };
      moveBound("one trip earlier", 0, true);
      moveBound("without its first trip", 0, false);
      moveBound("without its last trip", 1, true);
      moveBound("one trip further", 1, false);
    }
    if (auto loop = dyn_cast<scf::WhileOp>(op)) {
      scf::ConditionOp condition = loop.getConditionOp();
      add("with no trips", [condition]() mutable {
        condition.getConditionMutable().set(
            makeConstant(condition, condition.getCondition().getType(), 0));
      });
      if (auto test = condition.getCondition().getDefiningOp<arith::CmpIOp>())
        shift(test.getRhsMutable(), "the bound", 1);
    }
  }

  void alterDerived() {
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](hw::MbarrierInitOp) { alterCount("arrivals", 1, 1); })
        .Case([&](hw::MbarrierExpectOp) { alterCount("bytes", 16, 1); })
        .Case([&](hw::MbarrierWaitOp) { shift(1, "the phase", 1); })
        .Case([&](hw::BarrierOp) { alterCount("threads", 32, 1); });
  }

private:
  void add(const Twine &detail, std::function<void()> apply) {
    edits.add(Mutation::Kind::Alter, ": " + detail, std::move(apply));
  }

  /// Moves an operand down by `amount`, and up.
  void shift(OpOperand &operand, StringRef name, int64_t amount) {
    for (bool down : {true, false})
      add(name + (down ? " - " : " + ") + Twine(amount),
          [&operand, amount, down] {
            adjust(operand,
                   makeConstant(operand.getOwner(), operand.get().getType(),
                                amount),
                   down);
          });
  }

  void shift(unsigned operand, StringRef name, int64_t amount) {
    shift(op->getOpOperand(operand), name, amount);
  }

  void zero(unsigned operand, StringRef name) {
    Value value = op->getOperand(operand);
    if (!matchPattern(value, m_Zero()))
      add(name + " = 0", [op = op, operand, value] {
        op->setOperand(operand, makeConstant(op, value.getType(), 0));
      });
  }

  void setCount(StringRef name, int64_t count) {
    add(name + " = " + Twine(count), [op = op, name, count] {
      op->setAttr(name, Builder(op).getI32IntegerAttr(int32_t(count)));
    });
  }

  void alterCount(StringRef name, int64_t amount, int64_t min,
                  int64_t max = INT32_MAX) {
    auto attribute = op->getAttrOfType<IntegerAttr>(name);
    int64_t own = attribute ? attribute.getInt() : 0;
    for (int64_t count : {own - amount, own + amount})
      if (count >= min && count <= max)
        setCount(name, count);
  }

  void toggle(StringRef name) {
    bool has = op->hasAttr(name);
    add((has ? "without `" : "with `") + name + "`", [op = op, name, has] {
      if (has)
        op->removeAttr(name);
      else
        op->setAttr(name, Builder(op).getUnitAttr());
    });
  }

  template <typename Op, typename... Operands>
  void replace(StringRef detail, Operands... operands) {
    add(detail, [op = op, operands...] {
      OpBuilder b(op);
      Op::create(b, op->getLoc(), operands...);
      op->erase();
    });
  }

  /// The parts of the pipeline of the op's slot.
  int64_t getParts() {
    auto slot = cast<pipe::SlotType>(op->getOperand(0).getType());
    if (auto kernel = op->getParentOfType<KernelOp>())
      for (pipe::RingOp ring : kernel.getOps<pipe::RingOp>())
        if (ring.getNameAttr() == slot.getRing())
          return ring.getParts();
    return 1;
  }

  /// Gives the op the nearest other slots or barriers of its own type.
  void substitute() {
    if (op->getNumOperands() == 0 ||
        !isa<pipe::SlotType, bar::MbarrierType, bar::NamedType>(
            op->getOperand(0).getType()))
      return;
    Value own = op->getOperand(0);
    SmallVector<Value> others;
    auto consider = [&](ValueRange values) {
      for (Value value : values) {
        Operation *source = value.getDefiningOp();
        auto count = source ? source->getAttrOfType<IntegerAttr>("count")
                            : IntegerAttr();
        bool isArray = count && count.getInt() > 1;
        if (value != own && value.getType() == own.getType() && !isArray)
          others.push_back(value);
      }
    };
    for (Operation *at = op; at->getBlock(); at = at->getParentOp()) {
      for (Operation *prior = at->getPrevNode(); prior;
           prior = prior->getPrevNode())
        consider(prior->getResults());
      consider(at->getBlock()->getArguments());
    }
    for (Value other : ArrayRef(others).take_front(kSubstitutes))
      add(other.getDefiningOp()
              ? "on the result of another " + quote(other.getDefiningOp())
              : "on what its loop carries",
          [op = op, other] { op->setOperand(0, other); });
  }

  unsigned getInstances(StringAttr name) {
    for (Operation &sibling : *op->getBlock())
      if (auto role = dyn_cast<role::RoleOp>(sibling);
          role && role.getNameAttr() == name)
        return role.getInstances();
    return 1;
  }

  void alterParties(StringRef list) {
    auto parties = op->getAttrOfType<ArrayAttr>(list);
    for (unsigned i = 0; i < parties.size(); ++i) {
      auto party = cast<bar::PartyAttr>(parties[i]);
      StringAttr role = party.getRole();
      auto set = [&](const Twine &detail, ArrayRef<Attribute> changed) {
        add("`" + role.getValue() + "` " + detail,
            [op = op, list, value = Builder(op).getArrayAttr(changed)] {
              op->setAttr(list, value);
            });
      };
      auto change = [&](const Twine &detail, unsigned instances, By by,
                        From from) {
        SmallVector<Attribute> changed(parties.getValue());
        changed[i] =
            bar::PartyAttr::get(op->getContext(), role, instances, by, from);
        set(detail, changed);
      };
      unsigned all = getInstances(role);
      unsigned own = party.getInstances() != 0 ? party.getInstances() : all;
      for (unsigned count : {own - 1, own + 1})
        if (count >= 1 && count <= all)
          change("instances " + Twine(count), count, party.getBy(),
                 party.getFrom());
      if (parties.size() > 1) {
        SmallVector<Attribute> rest(parties.getValue());
        rest.erase(rest.begin() + i);
        set("is no party", rest);
      }
      if (isa<bar::NamedOp>(op))
        continue;
      for (By by : {By::Warp, By::Thread, By::Elected})
        if (by != party.getBy())
          change("by " + stringifyEnum(by), party.getInstances(), by,
                 party.getFrom());
      From from = party.getFrom() == From::Local ? From::Cluster : From::Local;
      change("from " + stringifyEnum(from), party.getInstances(), party.getBy(),
             from);
    }
  }

  const Edits &edits;
  Operation *op;
};
} // namespace

void mutation::addAlterations(const Edits &edits,
                              const DenseMap<Operation *, unsigned> &pending) {
  Alterer alterer(edits);
  if (!edits.op->getParentOfType<KernelOp>())
    return alterer.alterDerived();
  alterer.alterDeclaration();
  alterer.alterSynchronisation();
  if (auto found = pending.find(edits.op); found != pending.end())
    alterer.alterPending(found->second);
  alterer.alterOffsets();
  alterer.alterTripCount();
}
