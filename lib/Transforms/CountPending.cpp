//===- CountPending.cpp - Pending counts from the ages of tokens ----------===//
//
// A token's age is the number of groups committed after it. A wait may leave
// as many groups in flight as the least age that its tokens have on any path.
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"
#include "cake/Transforms/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

namespace cake {
#define GEN_PASS_DEF_COUNTPENDING
#include "cake/Transforms/Passes.h.inc"
} // namespace cake

using namespace mlir;
using namespace cake;

/// The largest pending count of `wgmma.wait_group`.
static constexpr unsigned kOldest = 7;

namespace {
struct Token {
  unsigned age = kOldest;
  /// A product that may have taken over its registers.
  Operation *heir = nullptr;

  bool operator!=(const Token &other) const {
    return age != other.age || heir != other.heir;
  }
};

/// What holds at one point, over all paths to it.
struct State {
  DenseMap<Value, Token> tokens;
  /// The ages of products that may still be reading operand A's registers.
  DenseMap<Operation *, unsigned> readers;

  static void join(Token &token, const Token &other) {
    token.age = std::min(token.age, other.age);
    token.heir = token.heir ? token.heir : other.heir;
  }

  /// Returns whether anything changed.
  bool join(const State &other) {
    State before = *this;
    for (const auto &[value, token] : other.tokens)
      join(tokens[value], token);
    for (auto [op, age] : other.readers) {
      unsigned &known = readers.try_emplace(op, age).first->second;
      known = std::min(known, age);
    }
    return tokens != before.tokens || readers != before.readers;
  }

  void assign(ValueRange to, ValueRange from) {
    SmallVector<std::pair<Value, Token>> copies;
    for (auto [target, source] : llvm::zip(to, from))
      if (isa<TokenType>(source.getType()))
        copies.emplace_back(target, tokens.lookup(source));
    for (const auto &[target, token] : copies)
      tokens[target] = token;
  }
};

class TokenTracker {
public:
  LogicalResult run(KernelOp kernel) {
    State start;
    visit(*kernel.getBody(), start);
    for (auto [op, count] : counts)
      if (auto wait = cast<WgmmaWaitOp>(op); !wait.getPending())
        wait.setPending(count);
    // With the counts settled, what each wait retires is known.
    checking = true;
    start = State();
    visit(*kernel.getBody(), start);
    return success(reported.empty());
  }

private:
  void visit(Block &block, State &state) {
    checkRewrites(block.getArguments(), state);
    for (Operation &op : block) {
      llvm::TypeSwitch<Operation *>(&op)
          .Case<WgmmaOp, WgmmaWaitOp, scf::ForOp, scf::WhileOp, scf::IfOp,
                arith::SelectOp>([&](auto known) { visit(known, state); })
          .Case([&](role::RoleOp role) {
            State inside = state;
            visit(*role.getBody(), inside);
          });
      checkRewrites(op.getResults(), state);
    }
  }

  void visit(WgmmaOp product, State &state) {
    for (auto &[value, token] : state.tokens)
      token.age = std::min(token.age + 1, kOldest);
    for (auto &[reader, age] : state.readers)
      age = std::min(age + 1, kOldest);
    Value earlier = product.getAccumulator();
    if (earlier && isa<TokenType>(earlier.getType())) {
      checkOwnsRegisters(product, state.tokens[earlier]);
      state.tokens[earlier].heir = product;
    }
    state.tokens[product] = {0, nullptr};
    if (checking &&
        (isa<FragmentType>(product.getA().getType()) || product.getMetadata()))
      state.readers[product] = 0;
  }

  void visit(WgmmaWaitOp wait, State &state) {
    unsigned &count = counts.try_emplace(wait, kOldest).first->second;
    for (auto [token, result] :
         llvm::zip(wait.getTokens(), wait.getResults())) {
      count = std::min(count, state.tokens[token].age);
      if (!result.use_empty())
        checkOwnsRegisters(wait, state.tokens[token]);
    }
    for (auto [product, age] : llvm::make_early_inc_range(state.readers))
      if (age >= *wait.getPending())
        state.readers.erase(product);
  }

  void visit(scf::ForOp loop, State &state) {
    state.assign(loop.getRegionIterArgs(), loop.getInitArgs());
    for (bool changed = true; changed;) {
      State body = state;
      visit(*loop.getBody(), body);
      body.assign(loop.getRegionIterArgs(), loop.getYieldedValues());
      changed = state.join(body);
    }
    state.assign(loop.getResults(), loop.getRegionIterArgs());
  }

  void visit(scf::WhileOp loop, State &state) {
    State head = state;
    head.assign(loop.getBeforeArguments(), loop.getInits());
    ValueRange passed = loop.getConditionOp().getArgs();
    for (bool changed = true; changed;) {
      state = head;
      visit(*loop.getBeforeBody(), state);
      State body = state;
      body.assign(loop.getAfterArguments(), passed);
      visit(*loop.getAfterBody(), body);
      body.assign(loop.getBeforeArguments(), loop.getYieldOp().getOperands());
      changed = head.join(body);
    }
    state.assign(loop.getResults(), passed);
  }

  void visit(scf::IfOp branch, State &state) {
    State other = state;
    for (auto [block, arm] : {std::pair(branch.thenBlock(), &state),
                              std::pair(branch.elseBlock(), &other)}) {
      if (!block)
        continue;
      visit(*block, *arm);
      arm->assign(branch.getResults(), block->getTerminator()->getOperands());
    }
    state.join(other);
  }

  static void visit(arith::SelectOp select, State &state) {
    if (!isa<TokenType>(select.getType()))
      return;
    Token token = state.tokens.lookup(select.getTrueValue());
    State::join(token, state.tokens.lookup(select.getFalseValue()));
    state.tokens[select] = token;
  }

  void checkOwnsRegisters(Operation *user, const Token &token) {
    if (checking && token.heir && reported.insert(user).second)
      (report(user->getLoc(), Rule::AccumulatorInFlight)
       << "the token's accumulator is used after it was handed on")
          .role(role::getRoleName(user))
          .note(token.heir->getLoc(), "this wgmma took it over")
          .help("use the newer token");
  }

  /// Reports products whose operand A or metadata is among `values`, which are
  /// defined anew.
  void checkRewrites(ValueRange values, const State &state) {
    for (Operation *product : state.readers.keys()) {
      Value operand = cast<WgmmaOp>(product).getA();
      while (isa_and_nonnull<AsOperandOp, SliceOp>(operand.getDefiningOp()))
        operand = operand.getDefiningOp()->getOperand(0);
      bool isA = isa<FragmentType>(operand.getType()) &&
                 llvm::is_contained(values, operand);
      if (!isA)
        operand = cast<WgmmaOp>(product).getMetadata();
      if (llvm::is_contained(values, operand) &&
          reported.insert(product).second)
        (report(product->getLoc(), Rule::AccumulatorInFlight)
         << "the registers of " << (isA ? "operand A" : "the metadata")
         << " are rewritten while this wgmma may still read them")
            .role(role::getRoleName(product))
            .note(operand.getLoc(), "the next iteration rewrites them here")
            .help("wait for the product first");
    }
  }

  bool checking = false;
  DenseMap<Operation *, unsigned> counts;
  DenseSet<Operation *> reported;
};

struct CountPendingPass : cake::impl::CountPendingBase<CountPendingPass> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), [](KernelOp kernel) {
          return TokenTracker().run(kernel);
        })))
      signalPassFailure();
  }
};
} // namespace
