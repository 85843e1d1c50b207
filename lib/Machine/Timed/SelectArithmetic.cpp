//===- SelectArithmetic.cpp - The instructions behind arithmetic ----------===//

#include "Selector.h"

using namespace cake;
using namespace cake::timed;
using machine::mix;
using machine::Type;

/// The lengths of the sequences that stand for instructions which the hardware
/// lacks, roughly as the assembler writes them.
constexpr unsigned kExactDivisionSteps = 8, kIntegerDivisionSteps = 6,
                   kWideDivisionSteps = 60, kConstantDivisionSteps = 3;

static bool takesAddress(const Node &node) {
  return node.op.getClass() == OpClass::Memory || node.is(Opcode::Ldmatrix) ||
         node.is(Opcode::Stmatrix) || node.is(Opcode::AsyncStore) ||
         node.is(Opcode::MbarrierWait) || node.is(Opcode::MbarrierArrive) ||
         node.is(Opcode::MbarrierExpect);
}

static bool givesUniform(const Node &node, const std::vector<bool> &uniform) {
  auto isUniform = [&](Register reg) -> bool { return uniform[reg]; };
  if (node.is(Opcode::Shuffle))
    return node.op.variant == uint8_t(machine::ShuffleMode::Index) &&
           isUniform(node.operands[1]);
  return node.isArithmetic() && !node.is(Opcode::ThreadId) &&
         llvm::all_of(node.operands, isUniform);
}

ArithmeticSelector::ArithmeticSelector(const Body &body)
    : body(body), exact(body.code.numRegisters),
      uniform(body.code.numRegisters, true) {
  for (auto [reg, constant] : llvm::enumerate(body.constants))
    sums.push_back(constant ? Sum{0, *constant} : Sum{reg + 1, 0});
  for (const Node &node : body.nodes)
    if (!isLinear(node))
      for (Register reg :
           llvm::drop_begin(node.operands, takesAddress(node) ? 1 : 0))
        exact[reg] = true;
  for (bool changed = true; std::exchange(changed, false);)
    for (const Node &node : body.nodes)
      for (auto [n, reg] : llvm::enumerate(node.results))
        if (uniform[reg] && !(node.isMove() ? uniform[node.operands[n]]
                                            : givesUniform(node, uniform))) {
          uniform[reg] = false;
          changed = true;
        }
}

bool ArithmeticSelector::isLinear(const Node &node) const {
  switch (node.op.opcode) {
  case Opcode::AddI:
  case Opcode::Resize:
  case Opcode::ExtUI:
    return node.op.from != Type::I1;
  case Opcode::SubI:
  case Opcode::OrI:
  case Opcode::MulI:
  case Opcode::ShLI:
    return body.constants[node.operands[1]].has_value();
  default:
    return false;
  }
}

bool ArithmeticSelector::folds(const Node &node) {
  Sum a = sums[node.operands.front()], b = sums[node.operands.back()];
  Sum &result = sums[node.results.front()];
  if (node.operands.size() == 1) {
    result = a;
    return true;
  }
  bool scales = node.is(Opcode::MulI) || node.is(Opcode::ShLI);
  if (!scales && (a.base == 0 || b.base == 0)) {
    result = {a.base | b.base, static_cast<int64_t>(uint64_t(a.constant) +
                                                    uint64_t(b.constant))};
    // The high half of a descriptor is a register of its own.
    return !exact[node.results.front()] ||
           (node.is(Opcode::OrI) && node.op.type == Type::I64);
  }
  result = {
      mix(mix(a.base, unsigned(node.op.opcode)), scales ? b.constant : b.base),
      0};
  return seen[result.base]++ != 0 && !exact[node.results.front()];
}

bool ArithmeticSelector::needsPointer(unsigned tensor, Register offset) {
  return seen[mix(sums[offset].base, ~uint64_t(tensor))]++ == 0;
}

Chain ArithmeticSelector::everyOther(const Node &node, Unit unit, Unit other) {
  return {seen[mix(node.op.place, unsigned(node.op.opcode))]++ % 2 == 0
              ? unit
              : other};
}

Chain ArithmeticSelector::selectInteger(const Node &node) {
  const Instruction &op = node.op;
  if (isLinear(node) && folds(node))
    return {Unit::None};
  bool wide = op.from == Type::I64;
  bool scalar = uniform[node.results.front()];
  Unit logic = scalar ? Unit::Scalar : Unit::Alu;
  Unit product = scalar ? Unit::Scalar : Unit::Imad;
  if (op.getClass() == OpClass::Division) {
    std::optional<int64_t> divisor = body.constants[node.operands[1]];
    bool isUnsigned = node.is(Opcode::DivUI) || node.is(Opcode::RemUI);
    if (divisor && isUnsigned && llvm::has_single_bit(uint64_t(*divisor)))
      return {logic};
    if (divisor)
      return Chain(kConstantDivisionSteps, product);
    Chain chain = {Unit::Convert, Unit::Mufu, Unit::Convert};
    chain.append(wide ? kWideDivisionSteps : kIntegerDivisionSteps, Unit::Imad);
    return chain;
  }
  switch (op.opcode) {
  case Opcode::Pack:
  case Opcode::Unpack:
  case Opcode::Set:
  case Opcode::GridSize:
    return {Unit::None};
  case Opcode::AndI:
  case Opcode::OrI:
  case Opcode::XOrI:
    // A comparison can combine its result with another predicate.
    return {op.type == Type::I1 ? Unit::None : logic};
  case Opcode::AddI:
  case Opcode::SubI:
    // The assembler spreads sums over both pipes.
    return wide ? Chain{logic, product} : everyOther(node, logic, product);
  case Opcode::MulI:
  case Opcode::ShLI:
    return Chain(wide ? 2 : 1, product);
  case Opcode::CountOnes:
  case Opcode::LeadingZeros:
  case Opcode::TrailingZeros:
    return {Unit::Convert};
  default:
    return Chain(wide ? 2 : 1, logic);
  }
}

Chain ArithmeticSelector::selectFloat(const Node &node) {
  const Instruction &op = node.op;
  bool paired = op.type != Type::F32 && !machine::isInteger(op.type);
  switch (op.opcode) {
  case Opcode::NegF:
  case Opcode::AbsF:
  case Opcode::Pack:
  case Opcode::Unpack:
    return {Unit::None};
  case Opcode::AddF:
  case Opcode::SubF:
  case Opcode::MulF:
  case Opcode::Fma:
    return paired ? everyOther(node, Unit::Fma) : Chain{Unit::Fma};
  case Opcode::ConvertF:
    if (op.type == Type::I8)
      return everyOther(node, Unit::Pack);
    if (op.from == Type::I8) {
      // Two bytes become two f16, and each of those is widened alone.
      Chain chain = everyOther(node, Unit::Pack);
      if (op.type != Type::F16)
        chain.push_back(Unit::Fma);
      return chain;
    }
    return paired ? everyOther(node, Unit::Pack)
                  : everyOther(node, Unit::Imad, Unit::Alu);
  case Opcode::SIToFP:
  case Opcode::UIToFP:
    return {op.from == Type::I32 ? Unit::Alu : Unit::Convert};
  case Opcode::FPToSI:
  case Opcode::FPToUI:
  case Opcode::Floor:
  case Opcode::Ceil:
  case Opcode::RoundEven:
    return {Unit::Convert};
  case Opcode::DivF:
  case Opcode::Sqrt: {
    if (op.variant != 0)
      return {Unit::Mufu, Unit::Fma};
    // The exact form branches round its slow path, so two never overlap.
    Chain chain = {Unit::Control, Unit::Mufu};
    chain.append(kExactDivisionSteps, Unit::Fma);
    return chain;
  }
  case Opcode::Exp:
  case Opcode::Log:
  case Opcode::Sin:
  case Opcode::Cos:
    return {Unit::Fma, Unit::Mufu};
  case Opcode::Rsqrt:
  case Opcode::Exp2:
  case Opcode::Log2:
  case Opcode::Tanh:
    return {Unit::Mufu};
  default:
    return paired ? everyOther(node, Unit::Alu) : Chain{Unit::Alu};
  }
}

Chain ArithmeticSelector::select(const Node &node) {
  return machine::isInteger(node.op.type) && machine::isInteger(node.op.from)
             ? selectInteger(node)
             : selectFloat(node);
}
