//===- Emitter.cpp - Writes one kernel as an LLVM function ----------------===//

#include "Emitter.h"

#include "Profiler.h"

using namespace mlir;
using namespace cake;
using namespace cake::nvvm;

static bool isHalf(Type type) { return type.isF16() || type.isBF16(); }

//===----------------------------------------------------------------------===//
// Lowerings
//===----------------------------------------------------------------------===//

Lowerings::Lowerings() {
  ignore<hw::ExpectOp, hw::AssumeOp, hw::ConvergeOp>();
  addArithmeticLowerings(*this);
  addFloatLowerings(*this);
  addVectorLowerings(*this);
  addControlFlowLowerings(*this);
  addThreadLowerings(*this);
  addMemoryLowerings(*this);
  addBarrierLowerings(*this);
  addGridLowerings(*this);
  addAsyncCopyLowerings(*this);
  addMmaLowerings(*this);
  addTmaLowerings(*this);
  addWgmmaLowerings(*this);
  addTcgen05Lowerings(*this);
}

const Lowerings::Function *Lowerings::find(Operation *op) const {
  auto found = table.find(op->getName().getTypeID());
  return found == table.end() ? nullptr : &found->second;
}

void Lowerings::addElementwise(TypeID id, const Element &lower, bool pairs) {
  table[id] = [lower, pairs](Emitter &e, Operation *op) {
    Type type = op->getResult(0).getType();
    unsigned count = Emitter::getElementCount(type);
    bool paired = pairs && isHalf(getElementTypeOrSelf(type));
    auto sources = llvm::map_to_vector(
        op->getOperands(), [&](Value value) { return e.getElements(value); });
    Values results;
    while (results.size() < count) {
      unsigned at = results.size();
      bool pair = paired && at + 1 < count;
      Values operands;
      for (const Values &source : sources) {
        // The condition of a select may be one scalar.
        if (source.size() == 1)
          operands.push_back(source.front());
        else
          operands.push_back(pair ? e.pack({source[at], source[at + 1]})
                                  : source[at]);
      }
      Value result = lower(e, op, operands);
      results.append(pair ? e.unpack(result) : Values{result});
    }
    e.bind(op->getResult(0), results);
  };
}

//===----------------------------------------------------------------------===//
// Assembly
//===----------------------------------------------------------------------===//

static StringRef getConstraint(Type type) {
  if (type.isF32())
    return "f";
  if (isa<LLVM::LLVMPointerType>(type) || type.isInteger(64))
    return "l";
  if (type.isInteger(1))
    return "b";
  return type.getIntOrFloatBitWidth() == kWordBits ? "r" : "h";
}

std::string Assembly::addOperand(const Twine &constraint) {
  constraints.push_back(constraint.str());
  return "$" + std::to_string(constraints.size() - 1);
}

std::string Assembly::write(Type type, unsigned count) {
  assert(inputs.empty() && "outputs come first");
  SmallVector<std::string> names;
  for (unsigned i = 0; i < count; ++i) {
    outputs.push_back(type);
    names.push_back(addOperand("=" + getConstraint(type)));
  }
  return llvm::join(names, ", ");
}

std::string Assembly::update(ValueRange values) {
  SmallVector<std::string> names;
  for (Value value : values) {
    tied.emplace_back(outputs.size(), value);
    names.push_back(write(value.getType()));
  }
  return llvm::join(names, ", ");
}

std::string Assembly::read(ValueRange values) {
  SmallVector<std::string> names;
  for (Value value : values) {
    inputs.push_back(value);
    names.push_back(addOperand(getConstraint(value.getType())));
  }
  return llvm::join(names, ", ");
}

Values Assembly::build(const Twine &text, bool pure) {
  for (auto [output, value] : tied) {
    inputs.push_back(value);
    constraints.push_back(std::to_string(output));
  }
  if (!pure)
    constraints.emplace_back("~{memory}");
  SmallVector<Type> result = outputs;
  if (outputs.size() > 1)
    result = {LLVM::LLVMStructType::getLiteral(emitter.getContext(), outputs)};
  LLVM::InlineAsmOp::Properties properties;
  properties.asm_string = emitter.getStringAttr(text);
  properties.constraints = emitter.getStringAttr(llvm::join(constraints, ","));
  if (!pure)
    properties.has_side_effects = emitter.getUnitAttr();
  auto op = LLVM::InlineAsmOp::create(emitter, result, inputs, properties);
  return outputs.empty() ? Values() : emitter.getMembers(op.getRes());
}

//===----------------------------------------------------------------------===//
// Emitter
//===----------------------------------------------------------------------===//

Emitter::Emitter(const Lowerings &lowerings, LLVM::LLVMFuncOp function)
    : ImplicitLocOpBuilder(function.getLoc(), function.getContext()),
      lowerings(lowerings), function(function) {
  // The first block is kept for what `atEntry` builds.
  Block *body = addBlock();
  setInsertionPointToEnd(&function.front());
  LLVM::BrOp::create(*this, body);
  setInsertionPointToEnd(body);
}

void Emitter::lower(Block &block) {
  Location outer = getLoc();
  for (Operation &op : block) {
    setLoc(op.getLoc());
    auto lowerOp = [&] { (*lowerings.find(&op))(*this, &op); };
    if (profiler)
      profiler->surround(&op, lowerOp);
    else
      lowerOp();
  }
  setLoc(outer);
}

Block *Emitter::addBlock(TypeRange arguments) {
  Block *block = &function.getBody().emplaceBlock();
  for (Type type : arguments)
    block->addArgument(type, getLoc());
  return block;
}

void Emitter::bind(Value source, ValueRange values) {
  assert(values.size() == getElementCount(source.getType()));
  elements[source] = values;
}

Values Emitter::getElements(Value source) const { return elements.at(source); }

Value Emitter::get(Value scalar) const { return elements.at(scalar).front(); }

Type Emitter::getElementType(Type source) {
  MLIRContext *context = source.getContext();
  Type type = getElementTypeOrSelf(source);
  if (isa<hw::InFlightType>(type))
    return Float32Type::get(context);
  if (isa<hw::PointerType>(type))
    return LLVM::LLVMPointerType::get(
        context, static_cast<unsigned>(NVVM::NVVMMemorySpace::Global));
  if (isa<hw::TensorMapType, hw::VariableType>(type))
    return LLVM::LLVMPointerType::get(context);
  if (isa<Float8E4M3FNType, Float8E5M2Type>(type))
    return IntegerType::get(context, type.getIntOrFloatBitWidth());
  return type;
}

unsigned Emitter::getElementCount(Type source) {
  if (auto vector = dyn_cast<VectorType>(source))
    return vector.getNumElements();
  if (auto inFlight = dyn_cast<hw::InFlightType>(source))
    return inFlight.getRegisters();
  return 1;
}

SmallVector<Type> Emitter::getRegisterTypes(TypeRange sources) {
  SmallVector<Type> types;
  for (Type source : sources) {
    Type type = getElementType(source);
    unsigned count = getElementCount(source);
    unsigned bits = type.isIntOrFloat() ? type.getIntOrFloatBitWidth() : 0;
    if (bits > 1 && bits < kWordBits && count * bits % kWordBits == 0)
      types.append(count * bits / kWordBits,
                   IntegerType::get(type.getContext(), kWordBits));
    else
      types.append(count, type);
  }
  return types;
}

Values Emitter::getRegisters(ValueRange sources) {
  Values registers;
  for (Value source : sources)
    registers.append(regroup(getElements(source),
                             getRegisterTypes(source.getType()).front()));
  return registers;
}

void Emitter::bindRegisters(ValueRange sources, ValueRange registers) {
  for (Value source : sources) {
    size_t count = getRegisterTypes(source.getType()).size();
    bind(source, regroup(registers.take_front(count),
                         getElementType(source.getType())));
    registers = registers.drop_front(count);
  }
}

/// The vector of `type` that `values` were unpacked from, if there is one.
static Value findWhole(ValueRange values, VectorType type) {
  Value whole;
  for (auto [position, value] : llvm::enumerate(values)) {
    auto extract = value.getDefiningOp<LLVM::ExtractElementOp>();
    APInt index;
    if (!extract || extract.getVector().getType() != type ||
        !matchPattern(extract.getPosition(), m_ConstantInt(&index)) ||
        index != position || (whole && whole != extract.getVector()))
      return {};
    whole = extract.getVector();
  }
  return whole;
}

/// The call that rounded a float to `byte`, if there is one.
static LLVM::CallIntrinsicOp findRounding(Value byte) {
  auto low = byte.getDefiningOp<LLVM::TruncOp>();
  auto call = low ? low.getArg().getDefiningOp<LLVM::CallIntrinsicOp>()
                  : LLVM::CallIntrinsicOp();
  if (call && call.getIntrin().starts_with("llvm.nvvm.ff.to."))
    return call;
  return {};
}

/// One `cvt` for each two of `bytes`. Empty unless all are rounded floats.
static Values roundInPairs(Emitter &e, ValueRange bytes) {
  Values pairs;
  for (; bytes.size() >= 2; bytes = bytes.drop_front(2)) {
    LLVM::CallIntrinsicOp low = findRounding(bytes[0]);
    LLVM::CallIntrinsicOp high = findRounding(bytes[1]);
    if (!low || !high || low.getIntrin() != high.getIntrin())
      break;
    pairs.push_back(e.call(low.getIntrin(), e.getI16Type(),
                           {high.getArgs().back(), low.getArgs().back()}));
  }
  return bytes.empty() ? pairs : Values();
}

Value Emitter::pack(ValueRange values) {
  auto type = VectorType::get(static_cast<int64_t>(values.size()),
                              values.front().getType());
  if (Value whole = findWhole(values, type))
    return whole;
  if (Values pairs = roundInPairs(*this, values); !pairs.empty())
    return bitcast(pairs.size() == 1 ? pairs.front() : pack(pairs), type);
  if (values.size() == 2 && isHalf(type.getElementType())) {
    // One `cvt` rounds and packs two floats.
    auto low = values[0].getDefiningOp<LLVM::FPTruncOp>();
    auto high = values[1].getDefiningOp<LLVM::FPTruncOp>();
    if (low && high)
      return LLVM::FPTruncOp::create(*this, type,
                                     pack({low.getArg(), high.getArg()}));
  }
  Value vector = LLVM::PoisonOp::create(*this, type);
  for (auto [position, value] : llvm::enumerate(values))
    vector = LLVM::InsertElementOp::create(*this, vector, value,
                                           i32(static_cast<int64_t>(position)));
  return vector;
}

Values Emitter::unpack(Value vector) {
  Values values;
  for (int64_t i : llvm::seq<int64_t>(getElementCount(vector.getType())))
    values.push_back(LLVM::ExtractElementOp::create(*this, vector, i32(i)));
  return values;
}

Value Emitter::bitcast(Value value, Type type) {
  if (auto earlier = value.getDefiningOp<LLVM::BitcastOp>())
    value = earlier.getArg();
  if (value.getType() == type)
    return value;
  return LLVM::BitcastOp::create(*this, type, value);
}

Values Emitter::regroup(ValueRange values, Type type) {
  if (values.front().getType() == type)
    return values;
  unsigned from = values.front().getType().getIntOrFloatBitWidth();
  unsigned to = type.getIntOrFloatBitWidth();
  Values results;
  if (from < to) {
    for (; !values.empty(); values = values.drop_front(to / from))
      results.push_back(bitcast(pack(values.take_front(to / from)), type));
    return results;
  }
  for (Value value : values) {
    if (from == to)
      results.push_back(bitcast(value, type));
    else
      results.append(unpack(bitcast(value, VectorType::get(from / to, type))));
  }
  return results;
}

Values Emitter::getMembers(Value value) {
  auto type = dyn_cast<LLVM::LLVMStructType>(value.getType());
  if (!type)
    return {value};
  Values members;
  for (int64_t i : llvm::seq(static_cast<int64_t>(type.getBody().size())))
    members.push_back(LLVM::ExtractValueOp::create(*this, value, i));
  return members;
}

Value Emitter::atEntry(Attribute key, function_ref<Value()> build) {
  if (Value known = entryValues.lookup(key))
    return known;
  InsertionGuard guard(*this);
  Location place = getLoc();
  setInsertionPoint(function.front().getTerminator());
  setLoc(function.getLoc());
  Value value = build();
  setLoc(place);
  if (key)
    entryValues[key] = value;
  return value;
}

Value Emitter::constant(TypedAttr value) {
  return atEntry(value, [&] {
    return LLVM::ConstantOp::create(*this, value.getType(), value);
  });
}

Value Emitter::constant(Type type, int64_t value) {
  return constant(getIntegerAttr(type, value));
}

Value Emitter::compare(LLVM::ICmpPredicate predicate, Value lhs, Value rhs) {
  return LLVM::ICmpOp::create(*this, predicate, lhs, rhs);
}

Value Emitter::call(const Twine &intrinsic, Type result, ValueRange operands) {
  StringAttr name = getStringAttr(intrinsic);
  if (result)
    return LLVM::CallIntrinsicOp::create(*this, result, name, operands)
        .getResult(0);
  LLVM::CallIntrinsicOp::create(*this, name, operands);
  return {};
}

Values Emitter::pin(ValueRange registers) {
  // LLVM's time for a piece of assembly grows as the square of its operands.
  constexpr size_t kChunk = 16;
  Values pinned;
  for (size_t at = 0; at < registers.size(); at += kChunk) {
    Assembly ptx(*this);
    ptx.update(registers.drop_front(at).take_front(kChunk));
    pinned.append(ptx.emit(""));
  }
  return pinned;
}

Value Emitter::addVariable() {
  Value variable = atEntry({}, [&] {
    return LLVM::AllocaOp::create(
        *this, LLVM::LLVMPointerType::get(getContext()), getI32Type(), i32(1));
  });
  LLVM::StoreOp::create(*this, i32(0), variable);
  return variable;
}

Value Emitter::getTmemVariable() {
  return atEntry(getStringAttr("tmem"), [&] { return addVariable(); });
}

Type Emitter::getPointerType(NVVM::NVVMMemorySpace space) {
  return LLVM::LLVMPointerType::get(getContext(), static_cast<unsigned>(space));
}

/// The symbol is read once, and hidden from LLVM. ptxas expands each mention of
/// it anew, and one inside a divergent branch makes it keep every shared
/// address, and all that follows a wait, out of the uniform registers.
Value Emitter::getSharedBase() {
  return atEntry(getStringAttr(kSharedSymbol), [&] {
    Value symbol = LLVM::AddressOfOp::create(
        *this, getPointerType(NVVM::NVVMMemorySpace::Shared), kSharedSymbol);
    Value address = LLVM::PtrToIntOp::create(*this, getI32Type(), symbol);
    return pin(address).front();
  });
}

Value Emitter::getSharedPointer(Value offset) {
  Type type = getPointerType(NVVM::NVVMMemorySpace::Shared);
  Value base = atEntry(TypeAttr::get(type), [&] {
    return LLVM::IntToPtrOp::create(*this, type, getSharedBase());
  });
  return LLVM::GEPOp::create(*this, type, getI8Type(), base, offset);
}

Value Emitter::getSharedAddress(Value offset) {
  return LLVM::AddOp::create(*this, offset, getSharedBase());
}

Value Emitter::getCachePolicy(CacheHint hint) {
  // What `createpolicy.fractional` gives for a fraction of 1. ptxas would spend
  // five instructions on computing it.
  constexpr int64_t kEvictFirst = 0x12F0000000000000;
  constexpr int64_t kEvictLast = 0x14F0000000000000;
  if (hint != CacheHint::EvictFirst && hint != CacheHint::EvictLast)
    return {};
  return constant(getI64Type(),
                  hint == CacheHint::EvictFirst ? kEvictFirst : kEvictLast);
}
