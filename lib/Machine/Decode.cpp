//===- Decode.cpp - Values, regions and tables of a kernel ----------------===//

#include "cake/Machine/Decode.h"

#include "Decoder.h"
#include "cake/Dialect/Base/Diagnostics.h"
#include "cake/Target/Target.h"
#include "mlir/IR/TypeUtilities.h"

using namespace cake;
using namespace cake::machine;
using llvm::ArrayRef;
using mlir::Operation;
using mlir::ValueRange;
namespace scf = mlir::scf;

static std::optional<Type> findScalarType(mlir::Type type) {
  type = mlir::getElementTypeOrSelf(type);
  if (type.isInteger(1))
    return Type::I1;
  std::optional<DataType> data = getDataType(type);
  if (!data)
    return std::nullopt;
  return getScalarType(*data);
}

uint8_t machine::getByteFormat(mlir::Type type) {
  type = mlir::getElementTypeOrSelf(type);
  return (isa<mlir::Float8E4M3FNType>(type) ? kE4M3 : 0) |
         (isa<mlir::Float8E5M2Type>(type) ? kE5M2 : 0);
}

Type machine::getScalarType(DataType type) {
  // In the order of `DataType`.
  constexpr Type kTypes[] = {Type::I8,  Type::I16,  Type::I32,
                             Type::I64, Type::I8,   Type::I8,
                             Type::F16, Type::BF16, Type::F32};
  return kTypes[static_cast<unsigned>(type)];
}

Type machine::getScalarType(mlir::Type type) {
  return findScalarType(type).value_or(Type::I64);
}

/// Whether `op` may give a result of this type.
static bool isSupported(Operation *op, mlir::Type type) {
  if (isa<hw::InFlightType>(type))
    return true;
  if (isa<hw::VariableType>(type))
    return isa<hw::VariableOp>(op);
  auto vector = dyn_cast<mlir::VectorType>(type);
  if (vector && (vector.getRank() != 1 || vector.isScalable()))
    return false;
  return findScalarType(type).has_value();
}

static unsigned countElements(mlir::Value value) {
  auto vector = dyn_cast<mlir::VectorType>(value.getType());
  return vector ? vector.getNumElements() : 1;
}

Registers Decoder::get(ValueRange range) const {
  Registers registers;
  for (mlir::Value value : range)
    llvm::append_range(registers, values.at(value));
  return registers;
}

Registers Decoder::define(ValueRange range) {
  Registers registers;
  for (mlir::Value value : range) {
    for (unsigned n = countElements(value); n > 0; --n)
      registers.push_back(newRegister());
    if (isa<hw::InFlightType>(value.getType()))
      code.handles.push_back(registers.back());
  }
  bind(range, registers);
  return registers;
}

void Decoder::bind(ValueRange range, ArrayRef<Register> registers) {
  for (mlir::Value value : range) {
    values[value] = Registers(registers.take_front(countElements(value)));
    registers = registers.drop_front(countElements(value));
  }
}

Register Decoder::getConstant(int64_t bits) {
  auto [entry, isNew] = constants.try_emplace(bits, code.numRegisters);
  if (isNew)
    code.constants.emplace_back(newRegister(), bits);
  return entry->second;
}

void Decoder::refuse(Rule rule, const llvm::Twine &message) {
  if (!refused)
    report(current->getLoc(), rule)
        << "`" << current->getName().getStringRef() << "` " << message;
  refused = true;
}

void Decoder::setPlace(Operation *op) {
  auto origin = op->getAttrOfType<mlir::StringAttr>(kOriginAttr);
  bool releases = origin && origin == "cake_pipe.release";
  bool splits = origin && origin == "cake.tma_load";
  auto [entry, isNew] = places.try_emplace({op->getLoc(), releases ? 1
                                                          : splits ? 2
                                                                   : 0},
                                           code.places.size());
  if (isNew)
    code.places.push_back({getSourceLocation(op->getLoc()),
                           getCallNotes(op->getLoc()), releases, splits});
  place = entry->second;
  current = op;
}

Instruction &Decoder::emit(Opcode opcode, ArrayRef<Register> results,
                           ArrayRef<Register> operands) {
  Instruction &instruction = code.instructions.emplace_back();
  instruction.opcode = opcode;
  instruction.numResults = results.size();
  instruction.numOperands = operands.size();
  instruction.first = code.registers.size();
  instruction.place = place;
  instruction.source = positions.lookup(current);
  llvm::append_range(code.registers, results);
  llvm::append_range(code.registers, operands);
  return instruction;
}

Instruction &Decoder::emit(Opcode opcode, Operation *op) {
  return emit(opcode, define(op->getResults()), get(op->getOperands()));
}

void Decoder::emitElementwise(Opcode opcode, Operation *op, uint8_t variant) {
  mlir::Type result = op->getResult(0).getType();
  mlir::Type operand = op->getOperand(0).getType();
  for (mlir::Type type : {result, operand})
    if (opcode != Opcode::Select && opcode != Opcode::ConvertF &&
        mlir::getElementTypeOrSelf(type).isFloat(8))
      return refuse(Rule::UnsupportedOp, "cannot compute on 8-bit floats, "
                                         "which are only stored and converted");
  for (auto [n, reg] : llvm::enumerate(define(op->getResults()))) {
    Registers operands;
    for (mlir::Value value : op->getOperands()) {
      const Registers &elements = values.at(value);
      operands.push_back(elements[elements.size() == 1 ? 0 : n]);
    }
    Instruction &instruction = emit(opcode, reg, operands);
    instruction.type = getScalarType(result);
    instruction.from = getScalarType(operand);
    instruction.variant = variant;
  }
}

void Decoder::decodeBlock(mlir::Block &block) {
  for (Operation &op : block) {
    if (refused)
      return;
    setPlace(&op);
    if (!llvm::all_of(op.getResultTypes(),
                      [&](mlir::Type type) { return isSupported(&op, type); }))
      return refuse(Rule::UnsupportedOp,
                    "gives a type that kernels cannot use");
    if (!decodeUpstreamOp(*this, &op) && !decodeHardwareOp(*this, &op))
      refuse(Rule::UnsupportedOp, "is not an op that kernels can use");
  }
}

void Decoder::decodeIf(scf::IfOp op) {
  Registers results = define(op.getResults());
  uint32_t previous = code.instructions.size();
  emit(Opcode::If, {}, get(op.getCondition()));
  for (auto [block, end] : {std::pair(op.thenBlock(), Opcode::Else),
                            std::pair(op.elseBlock(), Opcode::EndIf)}) {
    if (block)
      decodeBlock(*block);
    if (refused)
      return;
    setPlace(op);
    previous = code.instructions[previous].target = code.instructions.size();
    emit(end, results,
         block ? get(block->getTerminator()->getOperands()) : Registers());
  }
}

uint32_t Decoder::beginLoop(ArrayRef<Register> carried,
                            ArrayRef<Register> initial, bool counted) {
  emit(Opcode::Loop, carried, initial).resource =
      static_cast<int32_t>(code.loops.size());
  code.loops.emplace_back().counted = counted;
  return code.instructions.size() - 1;
}

void Decoder::endLoop(uint32_t begin, uint32_t test, ArrayRef<Register> carried,
                      Registers next) {
  // The moves happen in order, so save what an earlier one would overwrite.
  llvm::SmallDenseSet<Register> overwritten;
  Registers to, from;
  for (auto [target, source] : llvm::zip(carried, next)) {
    if (target == source)
      continue;
    to.push_back(target);
    from.push_back(overwritten.contains(source) ? newRegister() : source);
    if (from.back() != source)
      emit(Opcode::Copy, from.back(), source);
    overwritten.insert(target);
  }
  code.instructions[test].target = code.instructions.size();
  emit(Opcode::Repeat, to, from).target = begin;
}

void Decoder::decodeFor(scf::ForOp op) {
  if (!op.getInductionVar().getType().isSignlessInteger())
    return refuse(Rule::UnsupportedOp, "needs an integer counter");
  Type type = getScalarType(op.getInductionVar().getType());
  auto emitTyped = [&](Opcode opcode, ArrayRef<Register> operands) {
    Register result = newRegister();
    Instruction &instruction = emit(opcode, result, operands);
    instruction.type = instruction.from = type;
    instruction.variant = op.getUnsignedCmp() ? kUnsigned : 0;
    return result;
  };
  Registers initial = {emitTyped(Opcode::Bound, get(op.getLowerBound()))};
  Register limit = emitTyped(Opcode::Bound, get(op.getUpperBound()));
  Register step = get(op.getStep()).front();
  initial.append(get(op.getInitArgs()));
  Registers carried = define(op.getBody()->getArguments());
  uint32_t begin = beginLoop(carried, initial, /*counted=*/true);

  Registers leaving(ArrayRef(carried).drop_front());
  leaving.push_back(emitTyped(Opcode::CmpI, {carried.front(), limit}));
  Instruction &comparison = code.instructions.back();
  comparison.type = Type::I1;
  comparison.variant |= kLess;
  comparison.count = 1;
  uint32_t test = code.instructions.size();
  emit(Opcode::While, define(op.getResults()), leaving);

  decodeBlock(*op.getBody());
  if (refused)
    return;
  setPlace(op);
  Registers next = {emitTyped(Opcode::Advance, {carried.front(), step})};
  next.append(get(op.getYieldedValues()));
  endLoop(begin, test, carried, next);
}

void Decoder::decodeWhile(scf::WhileOp op) {
  Registers carried = define(op.getBeforeArguments());
  uint32_t begin = beginLoop(carried, get(op.getInits()), /*counted=*/false);
  decodeBlock(*op.getBeforeBody());
  if (refused)
    return;
  setPlace(op);
  Registers leaving = get(op.getConditionOp().getArgs());
  bind(op.getAfterArguments(), leaving);
  leaving.append(get(op.getConditionOp().getCondition()));
  uint32_t test = code.instructions.size();
  emit(Opcode::While, define(op.getResults()), leaving);
  decodeBlock(*op.getAfterBody());
  if (refused)
    return;
  setPlace(op);
  endLoop(begin, test, carried, get(op.getYieldOp().getOperands()));
}

static void decodeTables(Code &code, hw::KernelOp kernel) {
  for (auto role : kernel.getRoles().getAsRange<hw::RoleAttr>())
    code.roles.push_back({role.getName().str(), role.getFirst(),
                          role.getWarps(), role.getInstances()});
  for (auto buffer : kernel.getBuffers().getAsRange<hw::BufferAttr>())
    code.buffers.push_back({buffer.getName().str(), buffer.getLayout().str(),
                            buffer.getAddress(), buffer.getBytes(),
                            buffer.getStageBytes()});
  for (auto array : kernel.getMbarriers().getAsRange<hw::MbarrierAttr>())
    for (unsigned n = 0; n < array.getCount(); ++n)
      code.mbarriers.push_back(
          {array.getName().str(), array.getPart() ? array.getPart().str() : "",
           array.getAddress() + n * kMbarrierBytes, n, array.getCount()});
  llvm::sort(code.mbarriers, [](const MbarrierName &a, const MbarrierName &b) {
    return a.address < b.address;
  });
  if (auto table = kernel->getAttrOfType<mlir::ArrayAttr>("tmem"))
    for (mlir::Attribute entry : table)
      if (auto buffer = dyn_cast<hw::TmemBufferAttr>(entry))
        code.tmemBuffers.push_back(
            {buffer.getName().str(), buffer.getColumn(), buffer.getColumns()});
  for (auto array : kernel.getNamed().getAsRange<hw::NamedAttr>())
    code.named.push_back(
        {array.getName().str(), array.getFirst(), array.getCount()});
}

mlir::LogicalResult Decoder::decodeKernel(hw::KernelOp kernel) {
  code.kernel = kernel.parsePlan();
  setPlace(kernel);
  const plan::Kernel &plan = code.kernel;
  const Target &target = *findTarget(plan.target);
  uint64_t ctas = uint64_t(plan.cluster[0]) * plan.cluster[1] * plan.cluster[2];
  if (plan.threads == 0 || plan.threads > kMaxThreads || ctas == 0 ||
      ctas > target.maxClusterSize || plan.sharedBytes > target.sharedBytes)
    refuse(Rule::LaunchLimit, "has a CTA or a cluster that its target lacks");
  for (auto buffer : kernel.getBuffers().getAsRange<hw::BufferAttr>())
    if (uint64_t(buffer.getAddress()) + buffer.getBytes() > plan.sharedBytes)
      refuse(Rule::InvalidIr, "has a buffer beyond its shared memory");
  for (auto array : kernel.getMbarriers().getAsRange<hw::MbarrierAttr>())
    if (array.getAddress() + uint64_t(array.getCount()) * kMbarrierBytes >
        plan.sharedBytes)
      refuse(Rule::InvalidIr, "has an mbarrier beyond its shared memory");
  if (refused)
    return mlir::failure();

  decodeTables(code, kernel);
  kernel->walk<mlir::WalkOrder::PreOrder>(
      [&](Operation *op) { positions.try_emplace(op, positions.size()); });
  define(kernel.getBody()->getArguments());
  decodeBlock(*kernel.getBody());
  setPlace(kernel);
  emit(Opcode::Exit, {}, {});
  for (Instruction &instruction : code.instructions) {
    instruction.results = code.registers.data() + instruction.first;
    instruction.operands = instruction.results + instruction.numResults;
  }
  return mlir::failure(refused);
}

std::shared_ptr<const Code> machine::decode(hw::KernelOp kernel) {
  auto code = std::make_shared<Code>();
  if (failed(Decoder(*code).decodeKernel(kernel)))
    return nullptr;
  findInfluence(*code);
  allocateRegisters(*code);
  return code;
}

std::shared_ptr<const Code> machine::decodeValues(hw::KernelOp kernel) {
  auto code = std::make_shared<Code>();
  return succeeded(Decoder(*code).decodeKernel(kernel)) ? code : nullptr;
}
