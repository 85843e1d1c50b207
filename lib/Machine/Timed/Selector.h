//===- Selector.h - From instructions to operations and actions -----------===//

#ifndef CAKE_LIB_MACHINE_TIMED_SELECTOR_H
#define CAKE_LIB_MACHINE_TIMED_SELECTOR_H

#include "Nodes.h"

namespace cake::timed {

/// The units that one instruction passes through, each after the one before.
using Chain = llvm::SmallVector<Unit, 4>;

/// Guesses the instructions that the assembler writes for arithmetic. It must
/// see the nodes in order.
class ArithmeticSelector {
public:
  explicit ArithmeticSelector(const Body &body);

  Chain select(const Node &node);
  /// Whether no earlier access to `tensor` is a constant away from `offset`.
  bool needsPointer(unsigned tensor, Register offset);
  /// The constant part of a sum.
  int64_t getConstantPart(Register reg) const { return sums[reg].constant; }
  bool isUniform(Register reg) const { return uniform[reg]; }

private:
  /// A value as another, or none, plus a constant.
  struct Sum {
    uint64_t base;
    int64_t constant;
  };

  bool isLinear(const Node &node) const;
  /// Whether the linear `node` disappears into the offsets of accesses.
  bool folds(const Node &node);
  Chain selectInteger(const Node &node);
  Chain selectFloat(const Node &node);
  /// Two 16-bit results share one instruction.
  Chain everyOther(const Node &node, Unit unit, Unit other = Unit::None);

  const Body &body;
  std::vector<Sum> sums;
  /// Something other than an address needs the register.
  std::vector<bool> exact;
  std::vector<bool> uniform;
  llvm::DenseMap<uint64_t, unsigned> seen;
};

} // namespace cake::timed

#endif // CAKE_LIB_MACHINE_TIMED_SELECTOR_H
