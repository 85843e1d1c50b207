//===- DecodeUpstream.cpp - The instructions of upstream ops --------------===//
//
// The dispatcher is made from the list of allowed ops, so an op that has no
// `decodeOp` here stops the build.
//
//===----------------------------------------------------------------------===//

#include "Decoder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace cake;
using namespace cake::machine;
namespace arith = mlir::arith;
namespace math = mlir::math;
namespace scf = mlir::scf;
namespace vector = mlir::vector;

#define ELEMENTWISE(OP, OPCODE)                                                \
  static void decodeOp(Decoder &d, OP op) {                                    \
    d.emitElementwise(Opcode::OPCODE, op);                                     \
  }
ELEMENTWISE(arith::AddIOp, AddI)
ELEMENTWISE(arith::SubIOp, SubI)
ELEMENTWISE(arith::MulIOp, MulI)
ELEMENTWISE(arith::DivSIOp, DivSI)
ELEMENTWISE(arith::DivUIOp, DivUI)
ELEMENTWISE(arith::RemSIOp, RemSI)
ELEMENTWISE(arith::RemUIOp, RemUI)
ELEMENTWISE(arith::CeilDivSIOp, CeilDivSI)
ELEMENTWISE(arith::FloorDivSIOp, FloorDivSI)
ELEMENTWISE(arith::MinSIOp, MinSI)
ELEMENTWISE(arith::MinUIOp, MinUI)
ELEMENTWISE(arith::MaxSIOp, MaxSI)
ELEMENTWISE(arith::MaxUIOp, MaxUI)
ELEMENTWISE(arith::AndIOp, AndI)
ELEMENTWISE(arith::OrIOp, OrI)
ELEMENTWISE(arith::XOrIOp, XOrI)
ELEMENTWISE(arith::ShLIOp, ShLI)
ELEMENTWISE(arith::ShRSIOp, ShRSI)
ELEMENTWISE(arith::ShRUIOp, ShRUI)
ELEMENTWISE(arith::SelectOp, Select)
ELEMENTWISE(arith::ExtSIOp, Resize)
ELEMENTWISE(arith::ExtUIOp, ExtUI)
ELEMENTWISE(arith::TruncIOp, Resize)
ELEMENTWISE(arith::AddFOp, AddF)
ELEMENTWISE(arith::SubFOp, SubF)
ELEMENTWISE(arith::MulFOp, MulF)
ELEMENTWISE(arith::NegFOp, NegF)
ELEMENTWISE(arith::MinNumFOp, MinNumF)
ELEMENTWISE(arith::MaxNumFOp, MaxNumF)
ELEMENTWISE(arith::MinimumFOp, MinimumF)
ELEMENTWISE(arith::MaximumFOp, MaximumF)
ELEMENTWISE(arith::SIToFPOp, SIToFP)
ELEMENTWISE(arith::UIToFPOp, UIToFP)
ELEMENTWISE(arith::FPToSIOp, FPToSI)
ELEMENTWISE(arith::FPToUIOp, FPToUI)
ELEMENTWISE(math::AbsFOp, AbsF)
ELEMENTWISE(math::AbsIOp, AbsI)
ELEMENTWISE(math::CopySignOp, CopySign)
ELEMENTWISE(math::FmaOp, Fma)
ELEMENTWISE(math::FloorOp, Floor)
ELEMENTWISE(math::CeilOp, Ceil)
ELEMENTWISE(math::RoundEvenOp, RoundEven)
ELEMENTWISE(math::RsqrtOp, Rsqrt)
ELEMENTWISE(math::ExpOp, Exp)
ELEMENTWISE(math::Exp2Op, Exp2)
ELEMENTWISE(math::LogOp, Log)
ELEMENTWISE(math::Log2Op, Log2)
ELEMENTWISE(math::TanhOp, Tanh)
ELEMENTWISE(math::SinOp, Sin)
ELEMENTWISE(math::CosOp, Cos)
ELEMENTWISE(math::CtPopOp, CountOnes)
ELEMENTWISE(math::CountLeadingZerosOp, LeadingZeros)
ELEMENTWISE(math::CountTrailingZerosOp, TrailingZeros)
#undef ELEMENTWISE

static void decodeOp(Decoder &d, arith::ExtFOp op) {
  d.emitElementwise(Opcode::ConvertF, op, getByteFormat(op.getIn().getType()));
}

static void decodeOp(Decoder &d, arith::TruncFOp op) {
  d.emitElementwise(Opcode::ConvertF, op, getByteFormat(op.getType()));
}

// The variant says that these may be approximate, which only changes their
// time.
static void decodeOp(Decoder &d, arith::DivFOp op) {
  d.emitElementwise(Opcode::DivF, op,
                    op.getFastmath() != arith::FastMathFlags::none);
}

static void decodeOp(Decoder &d, math::SqrtOp op) {
  d.emitElementwise(Opcode::Sqrt, op,
                    op.getFastmath() != arith::FastMathFlags::none);
}

static void decodeOp(Decoder &d, arith::ConstantOp op) {
  Registers registers;
  auto add = [&](mlir::Attribute element) {
    auto real = dyn_cast<mlir::FloatAttr>(element);
    llvm::APInt bits = real ? real.getValue().bitcastToAPInt()
                            : cast<mlir::IntegerAttr>(element).getValue();
    registers.push_back(d.getConstant(bits.getSExtValue()));
  };
  if (auto elements = dyn_cast<mlir::DenseElementsAttr>(op.getValue()))
    llvm::for_each(elements.getValues<mlir::Attribute>(), add);
  else if (isa<mlir::FloatAttr, mlir::IntegerAttr>(op.getValue()))
    add(op.getValue());
  else
    return d.refuse(Rule::UnsupportedOp, "needs a scalar or dense elements");
  d.bind(op.getResult(), registers);
}

static void decodeOp(Decoder &d, arith::CmpIOp op) {
  // eq, ne, then lt, le, gt, ge signed and again unsigned.
  constexpr uint8_t kOrders[] = {kLess, kLess | kEqual, kGreater,
                                 kGreater | kEqual};
  auto n = static_cast<unsigned>(op.getPredicate());
  d.emitElementwise(Opcode::CmpI, op,
                    n == 0   ? kEqual
                    : n == 1 ? kLess | kGreater
                             : kOrders[(n - 2) % 4] | (n >= 6 ? kUnsigned : 0));
}

static void decodeOp(Decoder &d, arith::CmpFOp op) {
  // false, then eq, gt, ge, lt, le, ne ordered, ord, the six unordered, uno
  // and true.
  constexpr uint8_t kOrders[] = {kEqual, kGreater,       kGreater | kEqual,
                                 kLess,  kLess | kEqual, kLess | kGreater};
  constexpr uint8_t kOrdered = kLess | kEqual | kGreater;
  auto n = static_cast<unsigned>(op.getPredicate());
  d.emitElementwise(Opcode::CmpF, op,
                    n == 0    ? 0
                    : n < 7   ? kOrders[n - 1]
                    : n == 7  ? kOrdered
                    : n < 14  ? kOrders[n - 8] | kUnordered
                    : n == 14 ? kUnordered
                              : kOrdered | kUnordered);
}

static void decodeOp(Decoder &d, arith::BitcastOp op) { d.rename(op); }
static void decodeOp(Decoder &d, vector::FromElementsOp op) { d.rename(op); }
static void decodeOp(Decoder &d, vector::ToElementsOp op) { d.rename(op); }

static void decodeOp(Decoder &d, vector::BroadcastOp op) {
  Registers source = d.get(op.getSource());
  source.resize(op.getResultVectorType().getNumElements(), source.front());
  d.bind(op.getResult(), source);
}

static bool checkPosition(Decoder &d, llvm::ArrayRef<int64_t> position) {
  if (position.size() == 1 && position.front() >= 0)
    return true;
  d.refuse(Rule::UnsupportedOp, "needs one constant position");
  return false;
}

static void decodeOp(Decoder &d, vector::ExtractOp op) {
  if (checkPosition(d, op.getStaticPosition()))
    d.bind(op.getResult(), d.get(op.getSource())[op.getStaticPosition()[0]]);
}

static void decodeOp(Decoder &d, vector::InsertOp op) {
  if (!checkPosition(d, op.getStaticPosition()))
    return;
  Registers elements = d.get(op.getDest());
  elements[op.getStaticPosition()[0]] = d.get(op.getValueToStore()).front();
  d.bind(op.getResult(), elements);
}

static void decodeOp(Decoder &d, vector::BitCastOp op) {
  Type from = getScalarType(op.getSource().getType());
  Type to = getScalarType(op.getType());
  if (getBits(from) == getBits(to))
    return d.rename(op);
  bool packs = getBits(from) < getBits(to);
  Registers sources = d.get(op.getSource()), results = d.define(op.getResult());
  size_t count = std::min(sources.size(), results.size());
  auto part = [&](llvm::ArrayRef<Register> registers, size_t n) {
    return registers.slice(n * registers.size() / count,
                           registers.size() / count);
  };
  for (size_t n = 0; n < count; ++n) {
    Instruction &instruction = d.emit(packs ? Opcode::Pack : Opcode::Unpack,
                                      part(results, n), part(sources, n));
    instruction.type = to;
    instruction.from = from;
  }
}

static void decodeOp(Decoder &d, scf::IfOp op) { d.decodeIf(op); }
static void decodeOp(Decoder &d, scf::ForOp op) { d.decodeFor(op); }
static void decodeOp(Decoder &d, scf::WhileOp op) { d.decodeWhile(op); }
// A terminator is decoded with its parent.
static void decodeOp(Decoder &, scf::ConditionOp) {}
static void decodeOp(Decoder &, scf::YieldOp) {}

bool machine::decodeUpstreamOp(Decoder &decoder, mlir::Operation *op) {
#define CAKE_UPSTREAM_OP(DIALECT, CLASS)                                       \
  if (auto known = dyn_cast<DIALECT::CLASS>(op)) {                             \
    decodeOp(decoder, known);                                                  \
    return true;                                                               \
  }
#include "cake/Dialect/Base/UpstreamOps.def"
#undef CAKE_UPSTREAM_OP
  return false;
}
