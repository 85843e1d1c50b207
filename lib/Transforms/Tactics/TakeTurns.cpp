//===- TakeTurns.cpp - Stagger the products of a role's instances ---------===//
//
// Instances that wait for the same slots start their products together, and
// then all do their own arithmetic while the tensor cores idle. A turn that
// goes round them, on named barriers, keeps their phases apart.
//
//===----------------------------------------------------------------------===//

#include "cake/Dialect/Cake/Cake.h"
#include "cake/Dialect/Role/Role.h"
#include "cake/Transforms/Tactics.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace cake;

/// Whether the instance's index can decide how often `product` runs.
static bool dependsOnInstance(WgmmaOp product, role::RoleOp role) {
  SetVector<Value> sources;
  auto addYields = [&](Operation *op, unsigned position) {
    for (Region &region : op->getRegions())
      for (Block &block : region)
        if (block.mightHaveTerminator()) {
          Operation *end = block.getTerminator();
          ValueRange values = end->getOperands();
          if (auto condition = dyn_cast<scf::ConditionOp>(end))
            values = condition.getArgs();
          if (isa<scf::WhileOp>(op))
            sources.insert(values.begin(), values.end());
          else if (position < values.size())
            sources.insert(values[position]);
        }
  };
  auto addControl = [&](Operation *op) {
    if (auto loop = dyn_cast<scf::WhileOp>(op))
      sources.insert(loop.getConditionOp().getCondition());
    else if (auto loop = dyn_cast<scf::ForOp>(op))
      sources.insert_range(SmallVector<Value>{
          loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
    else
      sources.insert(op->operand_begin(), op->operand_end());
  };
  for (Operation *op = product->getParentOp(); op != role;
       op = op->getParentOp())
    addControl(op);

  // The set grows while it is walked.
  for (size_t next = 0; next != sources.size();) {
    Value value = sources[next++];
    auto result = dyn_cast<OpResult>(value);
    Operation *op =
        result ? result.getOwner() : value.getParentBlock()->getParentOp();
    if (isa<role::InstanceOp>(op))
      return true;
    addControl(op);
    unsigned position = result ? result.getResultNumber()
                               : cast<BlockArgument>(value).getArgNumber();
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      if (value == loop.getInductionVar())
        continue;
      position -= result ? 0 : 1;
      sources.insert(loop.getInitArgs()[position]);
    } else {
      sources.insert(op->operand_begin(), op->operand_end());
    }
    addYields(op, position);
  }
  return false;
}

/// The role's only product, if the role does other work between its trips.
static WgmmaOp findProduct(role::RoleOp role) {
  SmallVector<WgmmaOp> products;
  bool takesTurns = false;
  role.walk([&](Operation *op) {
    if (auto product = dyn_cast<WgmmaOp>(op))
      products.push_back(product);
    takesTurns |= isa<bar::MeetOp>(op);
  });
  if (role.getInstances() < 2 || takesTurns || products.size() != 1 ||
      products.front()->getBlock()->getOps<MapOp>().empty() ||
      dependsOnInstance(products.front(), role))
    return nullptr;
  return products.front();
}

static void takeTurns(role::RoleOp role, WgmmaOp product) {
  Location loc = product.getLoc();
  int64_t count = role.getInstances();
  auto builder = OpBuilder::atBlockBegin(role->getBlock());
  auto pair = bar::PartyAttr::get(role.getContext(), role.getNameAttr(), 2,
                                  By::Warp, From::Local);
  Value turns = bar::NamedOp::create(
      builder, loc, bar::NamedType::get(role.getContext()),
      builder.getStringAttr(role.getName() + ".turn"),
      builder.getI32IntegerAttr(static_cast<int32_t>(count)),
      builder.getArrayAttr(pair));

  builder.setInsertionPointToStart(role.getBody());
  Value me = role::InstanceOp::create(builder, loc, builder.getI32Type());
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(builder, loc, value, 32);
  };
  auto turnOf = [&](Value index) -> Value {
    return bar::ElementOp::create(builder, loc, turns.getType(), turns, index);
  };
  auto take = [&] { bar::MeetOp::create(builder, loc, turnOf(me)); };
  auto handOn = [&] {
    Value after = arith::AddIOp::create(builder, loc, me, constant(1));
    Value next = arith::RemUIOp::create(builder, loc, after, constant(count));
    bar::ArriveOp::create(builder, loc, turnOf(next), Value());
  };
  auto inInstance = [&](int64_t index, function_ref<void()> body) {
    Value chosen = arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::eq,
                                         me, constant(index));
    auto branch =
        scf::IfOp::create(builder, loc, chosen, /*withElseRegion=*/false);
    builder.setInsertionPointToStart(branch.thenBlock());
    body();
  };
  inInstance(count - 1, handOn);
  builder.setInsertionPoint(product);
  take();
  builder.setInsertionPointAfter(product);
  handOn();
  builder.setInsertionPointToEnd(role.getBody());
  inInstance(0, take);
}

namespace {
struct TakeTurnsPass : PassWrapper<TakeTurnsPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TakeTurnsPass)

  StringRef getArgument() const override { return "cake-take-turns"; }
  StringRef getDescription() const override {
    return "Make the instances of a role start their wgmma one after another";
  }

  void runOnOperation() override {
    for (KernelOp kernel : getOperation().getOps<KernelOp>())
      for (role::RoleOp role : kernel.getOps<role::RoleOp>())
        if (WgmmaOp product = findProduct(role))
          takeTurns(role, product);
  }
};
} // namespace

std::unique_ptr<Pass> cake::createTakeTurnsPass() {
  return std::make_unique<TakeTurnsPass>();
}
