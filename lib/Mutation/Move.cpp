//===- Move.cpp - Mutations that move synchronisation ---------------------===//
//
// Distance counts in events: ops that synchronise or access memory, and the ops
// that hold them. Arithmetic moves along as far as dominance needs.
//
//===----------------------------------------------------------------------===//

#include "Edits.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace cake;
using namespace cake::mutation;

/// How many events an op moves past one by one, before it jumps to the edge of
/// its block.
static constexpr size_t kNearEvents = 3;

static bool isAccess(Operation *op) {
  return isa_and_nonnull<CakeDialect>(op->getDialect()) &&
         !isa<PreconditionOp, ConstantInputOp>(op) &&
         llvm::any_of(
             op->getOperandTypes(),
             llvm::IsaPred<res::BufferType, res::TmemType, GlobalTensorType>);
}

static unsigned countEvents(Operation *op) {
  unsigned count = 0;
  op->walk([&](Operation *inner) {
    count += isSynchronisation(inner) || isAccess(inner);
  });
  return count;
}

static bool isEvent(Operation *op) { return countEvents(op) != 0; }

/// Whether `user`, or an op in it, uses a result of `source`.
static bool uses(Operation *user, Operation *source) {
  return llvm::any_of(source->getUsers(), [&](Operation *candidate) {
    return user->isAncestor(candidate);
  });
}

namespace {
enum class Direction : uint8_t { Earlier, Later };

class Mover {
public:
  explicit Mover(const Edits &edits) : edits(edits), op(edits.op) {}

  void run() {
    // An op that is elected alone takes its election along.
    if (Operation *parent = op->getParentOp(); isa<role::ElectOp>(parent) &&
                                               countEvents(parent) == 1 &&
                                               op->use_empty())
      op = parent;
    for (Direction direction : {Direction::Earlier, Direction::Later}) {
      addWithinBlock(direction);
      addOutOfParent(direction);
    }
  }

private:
  static Operation *step(Operation *from, Direction direction) {
    return direction == Direction::Earlier ? from->getPrevNode()
                                           : from->getNextNode();
  }

  void add(const Twine &detail, std::function<void()> apply) {
    edits.add(Mutation::Kind::Move, detail, std::move(apply));
  }

  static std::string describe(Operation *event) {
    if (event->getNumRegions() == 0)
      return quote(event);
    Operation *first = nullptr;
    event->walk([&](Operation *inner) {
      if (!first && (isSynchronisation(inner) || isAccess(inner)))
        first = inner;
    });
    return "the " + quote(event) + " with " + quote(first);
  }

  void addWithinBlock(Direction direction) {
    bool earlier = direction == Direction::Earlier;
    // The ops that move, in the order in which they are met.
    SmallVector<Operation *> group = {op};
    SmallVector<std::pair<Operation *, size_t>> stops;
    Operation *blocker = nullptr;
    for (Operation *other = step(op, direction); other && !blocker;
         other = step(other, direction)) {
      bool tied = llvm::any_of(group, [&](Operation *member) {
        return earlier ? uses(member, other) : uses(other, member);
      });
      if (!tied && isEvent(other))
        stops.emplace_back(other, group.size());
      else if (tied &&
               (isEvent(other) || other->hasTrait<OpTrait::IsTerminator>()))
        blocker = other;
      else if (tied)
        group.push_back(other);
    }
    if (stops.size() > kNearEvents + 1)
      stops.erase(stops.begin() + kNearEvents, stops.end() - 1);
    for (auto [event, size] : stops) {
      SmallVector<Operation *> moved(ArrayRef(group).take_front(size));
      add((earlier ? " before " : " after ") + describe(event),
          [moved, earlier, event = event] {
            Operation *anchor = event;
            for (Operation *member : moved) {
              earlier ? member->moveBefore(anchor) : member->moveAfter(anchor);
              anchor = member;
            }
          });
    }
    if (!stops.empty() && stops.front().second == 1)
      addIntoNeighbour(stops.front().first, earlier);
    if (!earlier && blocker && isa<pipe::WaitOp>(op) && isEvent(blocker))
      addLateWait(blocker);
  }

  /// Into the near end of a loop or a branch.
  void addIntoNeighbour(Operation *neighbour, bool earlier) {
    if (!op->use_empty() ||
        !isa<scf::ForOp, scf::WhileOp, scf::IfOp>(neighbour))
      return;
    Block &body =
        neighbour->getRegion(isa<scf::WhileOp>(neighbour) ? 1 : 0).front();
    Operation *place = earlier ? body.getTerminator() : &body.front();
    add(" into " + describe(neighbour),
        [op = op, place] { op->moveBefore(place); });
  }

  /// A wait cannot pass the users of its slot, but its waiting can.
  void addLateWait(Operation *user) {
    add(" after " + describe(user), [op = op, user] {
      OpBuilder b(op);
      auto take = pipe::TakeOp::create(b, op->getLoc(),
                                       cast<pipe::WaitOp>(op).getRingAttr());
      op->replaceAllUsesWith(take);
      b.setInsertionPointAfter(user);
      pipe::WaitPartOp::create(b, op->getLoc(), take.getSlot(), 0U);
      op->erase();
    });
  }

  void addOutOfParent(Direction direction) {
    Operation *parent = op->getParentOp();
    bool earlier = direction == Direction::Earlier;
    if (!isa<scf::ForOp, scf::WhileOp, scf::IfOp, role::ElectOp>(parent) ||
        (!earlier && !op->use_empty()))
      return;
    SetVector<Value> needed;
    needed.insert_range(op->getOperands());
    getUsedValuesDefinedAbove(op->getRegions(), needed);
    DominanceInfo dominance;
    SmallVector<Operation *> constants;
    for (Value value : needed) {
      if (dominance.properlyDominates(value, parent))
        continue;
      if (!matchPattern(value, m_Constant()))
        return;
      constants.push_back(value.getDefiningOp());
    }
    add(" out of its " + quote(parent) + (earlier ? ", earlier" : ", later"),
        [op = op, parent, earlier, constants] {
          for (Operation *constant : constants)
            constant->moveBefore(parent);
          earlier ? op->moveBefore(parent) : op->moveAfter(parent);
        });
  }

  const Edits &edits;
  Operation *op;
};
} // namespace

void mutation::addMoves(const Edits &edits) { Mover(edits).run(); }
