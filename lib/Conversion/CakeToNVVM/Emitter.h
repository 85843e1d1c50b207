//===- Emitter.h - Writes one kernel as an LLVM function ------------------===//
//
// The conversion walks a kernel once, in order, and builds a new function
// beside it. A vector or an accumulator becomes a list of scalars, so LLVM
// never sees an aggregate that it could put in local memory.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_LIB_CONVERSION_CAKETONVVM_EMITTER_H
#define CAKE_LIB_CONVERSION_CAKETONVVM_EMITTER_H

#include "Dialects.h"
#include "cake/Dialect/Hardware/Hardware.h"
#include "cake/Target/Target.h"

namespace cake::nvvm {

class Emitter;
class Profiler;
class Watchdog;

using Values = llvm::SmallVector<mlir::Value>;

constexpr llvm::StringLiteral kSharedSymbol = "cake_shared";
constexpr unsigned kSharedAlignment = 1024;
constexpr unsigned kWordBits = 32;
constexpr int64_t kAllLanes = -1;

/// How each op is lowered.
class Lowerings {
public:
  using Function = std::function<void(Emitter &, mlir::Operation *)>;

  Lowerings();

  template <typename Op, typename Lower> void add(Lower lower) {
    table[mlir::TypeID::get<Op>()] = [lower](Emitter &e, mlir::Operation *op) {
      lower(e, llvm::cast<Op>(op));
    };
  }

  /// Adds ops that generate no code of their own.
  template <typename... Ops> void ignore() {
    (add<Ops>([](Emitter &, Ops) {}), ...);
  }

  /// Lowers an op of one result by calling `lower` for each element.
  using Element = std::function<mlir::Value(Emitter &, mlir::Operation *,
                                            mlir::ValueRange)>;
  template <typename Op> void addElementwise(const Element &lower) {
    addElementwise(mlir::TypeID::get<Op>(), lower, /*pairs=*/false);
  }

  /// The same, but 16-bit floats come two at a time where they can.
  template <typename Op> void addPairwise(const Element &lower) {
    addElementwise(mlir::TypeID::get<Op>(), lower, /*pairs=*/true);
  }

  /// Returns null for an op that has no lowering.
  const Function *find(mlir::Operation *op) const;

private:
  void addElementwise(mlir::TypeID id, const Element &lower, bool pairs);

  llvm::DenseMap<mlir::TypeID, Function> table;
};

void addArithmeticLowerings(Lowerings &lowerings);
void addFloatLowerings(Lowerings &lowerings);
void addVectorLowerings(Lowerings &lowerings);
void addControlFlowLowerings(Lowerings &lowerings);
void addThreadLowerings(Lowerings &lowerings);
void addMemoryLowerings(Lowerings &lowerings);
void addBarrierLowerings(Lowerings &lowerings);
void addGridLowerings(Lowerings &lowerings);
void addAsyncCopyLowerings(Lowerings &lowerings);
void addMmaLowerings(Lowerings &lowerings);
void addTmaLowerings(Lowerings &lowerings);
void addWgmmaLowerings(Lowerings &lowerings);
void addTcgen05Lowerings(Lowerings &lowerings);

/// The two words of a matrix descriptor, with its address made absolute.
Values rebase(Emitter &e, mlir::Value descriptor);

/// A piece of inline PTX. Each method adds operands and returns their spelling.
/// Outputs come first.
class Assembly {
public:
  explicit Assembly(Emitter &emitter) : emitter(emitter) {}

  /// Registers that the instruction writes, separated by commas.
  std::string write(mlir::Type type, unsigned count = 1);
  /// Registers that it writes, and that start with `values`.
  std::string update(mlir::ValueRange values);
  std::string read(mlir::ValueRange values);

  /// Stays in order with all accesses to memory, and with other assembly.
  Values emit(const llvm::Twine &text) { return build(text, false); }
  /// For arithmetic, which may be moved or dropped.
  Values emitPure(const llvm::Twine &text) { return build(text, true); }

private:
  std::string addOperand(const llvm::Twine &constraint);
  Values build(const llvm::Twine &text, bool pure);

  Emitter &emitter;
  llvm::SmallVector<std::string> constraints;
  llvm::SmallVector<mlir::Type> outputs;
  Values inputs;
  /// The outputs that have a first value, with that value.
  llvm::SmallVector<std::pair<unsigned, mlir::Value>> tied;
};

class Emitter : public mlir::ImplicitLocOpBuilder {
public:
  /// Starts at the end of the entry block of `function`.
  Emitter(const Lowerings &lowerings, mlir::LLVM::LLVMFuncOp function);

  /// Lowers the ops of `block` at the insertion point.
  void lower(mlir::Block &block);

  /// A new block at the end of the function.
  mlir::Block *addBlock(mlir::TypeRange arguments = {});

  /// Null in an ordinary build.
  Watchdog *getWatchdog() { return watchdog; }
  void setWatchdog(Watchdog *value) { watchdog = value; }
  void setProfiler(Profiler *value) { profiler = value; }

  void setTarget(const Target &value) { target = &value; }
  /// Such a target has no `elect.sync`, no `try_wait` and no scopes on
  /// mbarriers.
  bool precedesHopper() const { return target->capability < 90; }

  // The lowered form of the kernel's values.

  void bind(mlir::Value source, mlir::ValueRange elements);
  Values getElements(mlir::Value source) const;
  mlir::Value get(mlir::Value scalar) const;
  /// What one element of `source` becomes, and how many there are.
  static mlir::Type getElementType(mlir::Type source);
  static unsigned getElementCount(mlir::Type source);

  // Registers: narrow elements share 32-bit words, as they do in memory.

  static llvm::SmallVector<mlir::Type>
  getRegisterTypes(mlir::TypeRange sources);
  Values getRegisters(mlir::ValueRange sources);
  void bindRegisters(mlir::ValueRange sources, mlir::ValueRange registers);

  /// An LLVM vector of `elements`, and back.
  mlir::Value pack(mlir::ValueRange elements);
  Values unpack(mlir::Value vector);
  /// The bits of `elements`, as scalars of `type`.
  Values regroup(mlir::ValueRange elements, mlir::Type type);
  /// The members of a structure, or else the value itself.
  Values getMembers(mlir::Value value);

  // Building blocks.

  mlir::Value constant(mlir::TypedAttr value);
  mlir::Value constant(mlir::Type type, int64_t value);
  mlir::Value i32(int64_t value) { return constant(getI32Type(), value); }
  mlir::Value compare(mlir::LLVM::ICmpPredicate predicate, mlir::Value lhs,
                      mlir::Value rhs);
  /// Calls an LLVM intrinsic. `result` is null if it has none.
  mlir::Value call(const llvm::Twine &intrinsic, mlir::Type result,
                   mlir::ValueRange operands);
  /// The same registers, which LLVM can neither compute later nor use sooner.
  Values pin(mlir::ValueRange registers);
  /// An i32 in memory that starts at zero, which LLVM turns into a register.
  mlir::Value addVariable();

  mlir::Type getPointerType(mlir::NVVM::NVVMMemorySpace space);
  /// From an offset in the kernel's allocation, for LLVM and for assembly.
  mlir::Value getSharedPointer(mlir::Value offset);
  mlir::Value getSharedAddress(mlir::Value offset);
  /// The variable that holds the address of the kernel's tensor memory.
  mlir::Value getTmemVariable();
  /// The operand of `.L2::cache_hint`, or null for the default policy.
  mlir::Value getCachePolicy(CacheHint hint);

private:
  /// Runs `build` at the top of the function, the first time for each `key`.
  mlir::Value atEntry(mlir::Attribute key,
                      llvm::function_ref<mlir::Value()> build);
  mlir::Value getSharedBase();
  mlir::Value bitcast(mlir::Value value, mlir::Type type);

  const Lowerings &lowerings;
  mlir::LLVM::LLVMFuncOp function;
  Watchdog *watchdog = nullptr;
  Profiler *profiler = nullptr;
  const Target *target = nullptr;
  llvm::DenseMap<mlir::Value, Values> elements;
  llvm::DenseMap<mlir::Attribute, mlir::Value> entryValues;
};

/// Lowers an element to the LLVM op of the same meaning.
template <typename Op>
mlir::Value lowerAs(Emitter &e, mlir::Operation *, mlir::ValueRange operands) {
  return Op::create(e, mlir::TypeRange(operands.front().getType()), operands)
      ->getResult(0);
}

/// The same, for an op that changes the type.
template <typename Op>
mlir::Value lowerAsCast(Emitter &e, mlir::Operation *op,
                        mlir::ValueRange operands) {
  return Op::create(e, Emitter::getElementType(op->getResult(0).getType()),
                    operands.front());
}

} // namespace cake::nvvm

#endif // CAKE_LIB_CONVERSION_CAKETONVVM_EMITTER_H
