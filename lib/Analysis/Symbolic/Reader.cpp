//===- Reader.cpp - A kernel's integer arithmetic, as terms ---------------===//

#include "Reader.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace cake::analysis;
using Predicate = arith::CmpIPredicate;

/// Longer chains of ops are not followed, which keeps the stack small.
static constexpr unsigned kMaxDepth = 256;
static constexpr size_t kMaxOverflows = 16;
/// The widest integers whose wrapping terms can spell out.
static constexpr unsigned kMaxWrappedBits = 32;

static unsigned widthOf(Value value) {
  return getElementTypeOrSelf(value).getIntOrFloatBitWidth();
}

static bool isInteger(Value value) {
  return getElementTypeOrSelf(value).isSignlessInteger();
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

Term Reader::opaque(Value value, Source source) {
  unsigned bits = widthOf(value);
  if (bits == 1)
    return terms.less(Terms::kFalse, terms.fresh(source, {0, 1}));
  return terms.fresh(source, Range::ofWidth(bits));
}

Term Reader::anyCluster(unsigned axis) {
  int64_t size = domain.kernel->cluster[axis];
  Term clusters = terms.floorDivide(domain.grid[axis], terms.constant(size));
  return terms.scale(
      terms.fresh(Source::Untracked, Terms::kFalse, terms.offset(clusters, -1)),
      size);
}

Term Reader::anyUpTo(Value limit) {
  Term most = termOf(limit);
  return terms.fresh(Source::Untracked, terms.min(most, Terms::kFalse), most);
}

Term Reader::fromOtherLane(Value value, unsigned element) {
  Term own = termOf(value, element);
  if (!terms.dependsOn(own, kOpaque | setOf(Source::Lane)))
    return own;
  Range type = Range::ofWidth(widthOf(value)), range = terms.range(own);
  return terms.fresh(terms.dependsOn(own, setOf(Source::Cursor))
                         ? Source::Cursor
                         : Source::Untracked,
                     type.contains(range) ? range : type);
}

Reading Reader::read(Value value, unsigned element) {
  if (!isa<VectorType>(value.getType()))
    element = 0;
  if (auto found = memo.readings.find({value, element});
      found != memo.readings.end())
    return found->second;
  if (depth == kMaxDepth)
    return {opaque(value, Source::Untracked), {}};
  llvm::SaveAndRestore deeper(depth, depth + 1);
  Reading reading = compute(value, element);
  return memo.readings.try_emplace({value, element}, reading).first->second;
}

static std::optional<APInt> matchConstant(Value value, unsigned element) {
  Attribute attribute;
  if (!matchPattern(value, m_Constant(&attribute)))
    return std::nullopt;
  if (auto elements = dyn_cast<DenseIntElementsAttr>(attribute))
    return elements.getValues<APInt>()[element];
  if (auto integer = dyn_cast<IntegerAttr>(attribute))
    return integer.getValue();
  return std::nullopt;
}

Reading Reader::compute(Value value, unsigned element) {
  if (std::optional<APInt> bits = matchConstant(value, element)) {
    int64_t number = bits->getBitWidth() == 1 ? int64_t{bits->isOne()}
                                              : bits->getSExtValue();
    if (Range{number, number}.isBounded())
      return {terms.constant(number), {}};
  }
  if (std::optional<Term> own = readOwn(value, element))
    return {*own, {}};
  std::optional<Reading> reading = readControl(value, element);
  Operation *op = value.getDefiningOp();
  if (!reading && op)
    reading = readVector(cast<OpResult>(value), element);
  if (reading)
    return *reading;
  if (!op || op->getNumRegions() != 0 || op->getNumResults() != 1)
    return {opaque(value, Source::Untracked), {}};
  if (llvm::any_of(op->getOperandTypes(), [](Type type) {
        return isa<FloatType>(getElementTypeOrSelf(type));
      }))
    return {opaque(value, Source::Data), {}};
  if (llvm::all_of(op->getOperands(), isInteger))
    reading = readArithmetic(op, element);
  return reading ? *reading : Reading{opaque(value, Source::Untracked), {}};
}

static void inherit(Reading &reading, const Overflow &overflow) {
  if (reading.overflows.size() < kMaxOverflows &&
      llvm::none_of(reading.overflows, [&](const Overflow &other) {
        return other.op == overflow.op && other.happens == overflow.happens;
      }))
    reading.overflows.push_back(overflow);
}

static Reading derive(Term term, ArrayRef<Reading> inputs) {
  Reading reading{term, {}};
  for (const Reading &input : inputs)
    for (const Overflow &overflow : input.overflows)
      inherit(reading, overflow);
  return reading;
}

Reading Reader::choose(Term condition, const Reading &a, const Reading &b) {
  Reading reading{terms.select(condition, a.term, b.term), {}};
  for (const Reading *input : {&a, &b}) {
    for (Overflow overflow : input->overflows) {
      overflow.happens =
          terms.all({overflow.happens,
                     input == &a ? condition : terms.negate(condition)});
      inherit(reading, overflow);
    }
  }
  return reading;
}

/// The result of `op`, whose true value is `exact` where `path` holds.
Reading Reader::fit(Operation *op, Term exact, ArrayRef<Reading> inputs,
                    Term path) {
  Reading reading = derive(exact, inputs);
  Value result = op->getResult(0);
  unsigned bits = widthOf(result);
  if (bits > kMaxWrappedBits) {
    if (!terms.range(exact).isBounded())
      reading.term = opaque(result, Source::Untracked);
    return reading;
  }
  Term outside = terms.negate(terms.within(exact, Range::ofWidth(bits)));
  Term goal = terms.all({path, outside});
  bool isCursor = terms.dependsOn(exact, setOf(Source::Cursor));
  if (outside == Terms::kFalse || (!isCursor && domain.isImpossible(goal)))
    return reading;
  bool isDoubt =
      !terms.dependsOn(exact, kOpaque) && !domain.solve(goal, false).point;
  if (!isDoubt)
    reading.term = terms.wrap(exact, bits);
  // Narrower integers are cut on purpose.
  if (bits == kMaxWrappedBits)
    inherit(reading, {op, exact, outside, isDoubt});
  return reading;
}

bool Reader::holds(Term condition, Operation *op) {
  return condition == Terms::kTrue ||
         (!terms.dependsOn(condition, setOf(Source::Cursor)) &&
          domain.isImpossible(
              terms.all({pathTo(op), terms.negate(condition)})));
}

Term Reader::toUnsigned(Operation *op, unsigned operand, unsigned element) {
  Value value = op->getOperand(operand);
  Term term = termOf(value, element);
  if (widthOf(value) == 1)
    return terms.toInteger(term);
  if (holds(terms.nonNegative(term), op))
    return term;
  if (widthOf(value) > kMaxWrappedBits)
    return terms.select(terms.nonNegative(term), term,
                        terms.fresh(Source::Untracked, {0, kHuge}));
  return terms.select(terms.nonNegative(term), term,
                      terms.offset(term, int64_t{1} << widthOf(value)));
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

Term Reader::compare(Operation *op, unsigned element) {
  Predicate predicate =
      isa<arith::MinUIOp, arith::MaxUIOp>(op) ? Predicate::ult : Predicate::slt;
  if (auto comparison = dyn_cast<arith::CmpIOp>(op))
    predicate = comparison.getPredicate();
  bool isUnsigned = llvm::is_contained(
      {Predicate::ult, Predicate::ule, Predicate::ugt, Predicate::uge},
      predicate);
  auto operand = [&](unsigned index) {
    if (isUnsigned)
      return toUnsigned(op, index, element);
    Term term = termOf(op->getOperand(index), element);
    return widthOf(op->getOperand(index)) == 1
               ? terms.scale(terms.toInteger(term), -1)
               : term;
  };
  Term a = operand(0), b = operand(1);
  return relate(predicate, a, b);
}

/// The operands of an unsigned predicate are already unsigned.
Term Reader::relate(Predicate predicate, Term a, Term b) {
  switch (predicate) {
  case Predicate::eq:
    return terms.equal(a, b);
  case Predicate::ne:
    return terms.negate(terms.equal(a, b));
  case Predicate::slt:
  case Predicate::ult:
    return terms.less(a, b);
  case Predicate::sle:
  case Predicate::ule:
    return terms.lessEqual(a, b);
  case Predicate::sgt:
  case Predicate::ugt:
    return terms.less(b, a);
  case Predicate::sge:
  case Predicate::uge:
    return terms.lessEqual(b, a);
  }
  llvm_unreachable("unknown predicate");
}

/// Ops that give an `i1`.
std::optional<Term> Reader::readFlags(Operation *op, unsigned element) {
  auto in = [&](unsigned index) {
    return termOf(op->getOperand(index), element);
  };
  auto either = [&](Term condition, Term a, Term b) {
    return terms.any(
        {terms.all({condition, a}), terms.all({terms.negate(condition), b})});
  };
  if (isa<arith::CmpIOp>(op))
    return compare(op, element);
  if (isa<arith::AndIOp>(op))
    return terms.all({in(0), in(1)});
  if (isa<arith::OrIOp>(op))
    return terms.any({in(0), in(1)});
  if (isa<arith::XOrIOp>(op))
    return either(in(0), terms.negate(in(1)), in(1));
  if (isa<arith::SelectOp>(op))
    return either(in(0), in(1), in(2));
  if (isa<arith::TruncIOp>(op))
    return terms.less(Terms::kFalse, terms.modulo(in(0), terms.constant(2)));
  return std::nullopt;
}

/// Ops that treat their operands as bits or as unsigned.
std::optional<Term> Reader::readBits(Operation *op, unsigned element) {
  auto in = [&](unsigned index) {
    return termOf(op->getOperand(index), element);
  };
  auto raw = [&](unsigned index) { return toUnsigned(op, index, element); };
  unsigned bits = widthOf(op->getResult(0));
  auto toSigned = [&](Term term) {
    return bits > kMaxWrappedBits ||
                   holds(terms.within(term, Range::ofWidth(bits)), op)
               ? term
               : terms.wrap(term, bits);
  };
  if (isa<arith::AndIOp>(op))
    return terms.bitwise(Node::Kind::BitAnd, in(0), in(1));
  if (isa<arith::OrIOp>(op))
    return terms.bitwise(Node::Kind::BitOr, in(0), in(1));
  if (isa<arith::XOrIOp>(op))
    return terms.bitwise(Node::Kind::BitXor, in(0), in(1));
  if (isa<arith::ExtUIOp>(op))
    return raw(0);
  if (isa<arith::MinUIOp>(op))
    return toSigned(terms.min(raw(0), raw(1)));
  if (isa<arith::MaxUIOp>(op))
    return toSigned(terms.max(raw(0), raw(1)));
  if (isa<arith::ShRUIOp>(op) && holds(terms.within(in(1), {0, bits - 1}), op))
    return toSigned(terms.floorDivide(raw(0), terms.powerOfTwo(in(1))));
  if (isa<arith::DivUIOp>(op))
    return toSigned(terms.floorDivide(raw(0), raw(1)));
  if (isa<arith::RemUIOp>(op))
    return toSigned(terms.modulo(raw(0), raw(1)));
  // The headers of the math dialect are not worth their compile time here.
  StringRef name = op->getName().getStringRef();
  if (llvm::is_contained({"math.ctpop", "math.ctlz", "math.cttz"}, name))
    return terms.fresh(Source::Untracked, {0, bits});
  if (name == "math.absi")
    return toSigned(terms.max(in(0), terms.scale(in(0), -1)));
  return std::nullopt;
}

/// Hashes wrap on purpose, and then keep some of their bits. So of these ops
/// only quotients, and remainders that are no mask, pass an overflow on.
std::optional<Reading> Reader::readUnsigned(Operation *op, unsigned element) {
  std::optional<Term> term = readBits(op, element);
  if (!term)
    return std::nullopt;
  if (!isa<arith::DivUIOp, arith::RemUIOp>(op))
    return Reading{*term, {}};
  Reading divisor = read(op->getOperand(1), element);
  if (isa<arith::RemUIOp>(op) &&
      llvm::isPowerOf2_64(terms.asConstant(divisor.term).value_or(0)))
    return Reading{*term, {}};
  return derive(*term, {read(op->getOperand(0), element), divisor});
}

std::optional<Reading> Reader::readDivision(Operation *op, unsigned element) {
  Reading a = read(op->getOperand(0), element);
  Reading b = read(op->getOperand(1), element);
  // A divisor of zero is a fault of its own, so any result will do there.
  if (!holds(terms.nonNegative(b.term), op))
    return std::nullopt;
  if (isa<arith::FloorDivSIOp>(op))
    return derive(terms.floorDivide(a.term, b.term), {a, b});
  if (isa<arith::CeilDivSIOp>(op))
    return derive(terms.ceilDivide(a.term, b.term), {a, b});
  bool roundsDown = holds(terms.nonNegative(a.term), op);
  if (isa<arith::DivSIOp>(op))
    return derive(roundsDown ? terms.floorDivide(a.term, b.term)
                             : terms.truncatingDivide(a.term, b.term),
                  {a, b});
  return derive(roundsDown ? terms.modulo(a.term, b.term)
                           : terms.truncatingModulo(a.term, b.term),
                {a, b});
}

std::optional<Reading> Reader::readArithmetic(Operation *op, unsigned element) {
  unsigned bits = widthOf(op->getResult(0));
  if (bits == 1) {
    std::optional<Term> flag = readFlags(op, element);
    return flag ? std::optional(Reading{*flag, {}}) : std::nullopt;
  }
  if (isa<arith::DivSIOp, arith::RemSIOp, arith::FloorDivSIOp,
          arith::CeilDivSIOp>(op))
    return readDivision(op, element);
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::ShLIOp,
           arith::ShRSIOp, arith::MinSIOp, arith::MaxSIOp, arith::SelectOp,
           arith::ExtSIOp, arith::TruncIOp>(op))
    return readUnsigned(op, element);

  SmallVector<Reading, 3> in;
  for (Value operand : op->getOperands())
    in.push_back(read(operand, element));
  Term a = in.front().term, b = in.back().term;
  if (isa<arith::SelectOp>(op))
    return choose(a, in[1], in[2]);
  if (isa<arith::ExtSIOp>(op))
    return derive(widthOf(op->getOperand(0)) == 1
                      ? terms.scale(terms.toInteger(a), -1)
                      : a,
                  in);
  if (isa<arith::MinSIOp>(op))
    return derive(terms.min(a, b), in);
  if (isa<arith::MaxSIOp>(op))
    return derive(terms.max(a, b), in);
  if (isa<arith::ShLIOp, arith::ShRSIOp>(op) &&
      !holds(terms.within(b, {0, std::min(bits - 1, 61U)}), op))
    return std::nullopt;
  if (isa<arith::ShRSIOp>(op))
    return derive(terms.floorDivide(a, terms.powerOfTwo(b)), in);
  Term exact = isa<arith::AddIOp>(op)   ? terms.add(a, b)
               : isa<arith::SubIOp>(op) ? terms.subtract(a, b)
               : isa<arith::MulIOp>(op) ? terms.multiply(a, b)
               : isa<arith::ShLIOp>(op) ? terms.multiply(a, terms.powerOfTwo(b))
                                        : a;
  return fit(op, exact, in, pathTo(op));
}

/// Goes by name, since the headers of the vector dialect are slow to compile.
std::optional<Reading> Reader::readVector(OpResult result, unsigned element) {
  Operation *op = result.getOwner();
  StringRef name = op->getName().getStringRef();
  if (name == "vector.broadcast") {
    auto source = dyn_cast<VectorType>(op->getOperand(0).getType());
    return read(op->getOperand(0),
                source && source.getNumElements() > 1 ? element : 0);
  }
  if (name == "vector.from_elements")
    return read(op->getOperand(element));
  if (name == "vector.to_elements")
    return read(op->getOperand(0), result.getResultNumber());
  auto position = op->getAttrOfType<DenseI64ArrayAttr>("static_position");
  if (!position || position.size() != 1 || position[0] < 0)
    return std::nullopt;
  if (name == "vector.extract")
    return read(op->getOperand(0), position[0]);
  if (name == "vector.insert")
    return read(op->getOperand(position[0] == element ? 0 : 1), element);
  return std::nullopt;
}
