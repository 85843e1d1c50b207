//===- Kernel.cpp - Entry points and their parameters ---------------------===//

#include "Kernel.h"

using namespace mlir;
using namespace cake;
using namespace cake::nvvm;

static constexpr unsigned kTensorMapBytes = 128;
static constexpr unsigned kTensorMapAlignment = 64;

static bool hasCluster(const plan::Kernel &plan) {
  return llvm::any_of(plan.cluster, [](unsigned size) { return size > 1; });
}

/// ptxas honours `setmaxnreg` only if it knows the registers at entry.
static void describeLaunch(LLVM::LLVMFuncOp function,
                           const plan::Kernel &plan) {
  using NVVM::NVVMDialect;
  Builder b(function.getContext());
  function->setAttr(NVVMDialect::getKernelFuncAttrName(), b.getUnitAttr());
  function->setAttr(
      NVVMDialect::getReqntidAttrName(),
      b.getDenseI32ArrayAttr({static_cast<int32_t>(plan.threads), 1, 1}));
  if (plan.registers != 0)
    function->setAttr(NVVMDialect::getMaxnregAttrName(),
                      b.getI32IntegerAttr(static_cast<int32_t>(
                          std::min(plan.registers, kMaxThreadRegisters))));
  if (hasCluster(plan))
    function->setAttr(
        NVVMDialect::getClusterDimAttrName(),
        b.getDenseI32ArrayAttr(llvm::to_vector_of<int32_t>(plan.cluster)));
}

static void describeTensorMap(Emitter &e, LLVM::LLVMFuncOp function,
                              unsigned position) {
  // Without `grid_constant`, taking its address would copy it to local memory.
  Type bytes = LLVM::LLVMArrayType::get(e.getI8Type(), kTensorMapBytes);
  function.setArgAttrs(
      position,
      {{LLVM::LLVMDialect::getByValAttrName(), TypeAttr::get(bytes)},
       {LLVM::LLVMDialect::getAlignAttrName(),
        e.getI64IntegerAttr(kTensorMapAlignment)},
       {NVVM::NVVMDialect::getGridConstantAttrName(), e.getUnitAttr()}});
}

/// Every launch checks a size against its domain, so LLVM may rely on it.
static void describeSize(Emitter &e, LLVM::LLVMFuncOp function,
                         unsigned position, const plan::Size &size) {
  if (size.min >= 0 && size.min <= size.max && size.max <= INT32_MAX)
    function.setArgAttr(
        position, LLVM::LLVMDialect::getRangeAttrName(),
        LLVM::ConstantRangeAttr::get(e.getContext(), APInt(kWordBits, size.min),
                                     APInt(kWordBits, size.max + 1)));
  int64_t powerOfTwo = size.multipleOf & -size.multipleOf;
  if (powerOfTwo <= 1 || powerOfTwo > INT32_MAX)
    return;
  Value rest = LLVM::AndOp::create(e, function.getArgument(position),
                                   e.i32(powerOfTwo - 1));
  LLVM::AssumeOp::create(e, e.compare(LLVM::ICmpPredicate::eq, rest, e.i32(0)));
}

/// Drops what only ghosts used, and the halves of pairs that stayed packed.
static void eraseDeadOps(LLVM::LLVMFuncOp function) {
  for (Block &block : llvm::reverse(function.getBody()))
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
      if (isOpTriviallyDead(&op))
        op.erase();
}

LLVM::LLVMFuncOp nvvm::convertKernel(hw::KernelOp kernel, plan::Kernel &plan,
                                     const Lowerings &lowerings,
                                     WatchdogTable *watchdogTable,
                                     ProfileTable *profileTable) {
  OpBuilder builder(kernel);
  Block &body = *kernel.getBody();
  SmallVector<Type> parameters(body.getArgumentTypes());
  if (profileTable)
    parameters.push_back(builder.getType<hw::PointerType>());
  auto type =
      LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(kernel.getContext()),
                                  Emitter::getRegisterTypes(parameters));
  auto function =
      LLVM::LLVMFuncOp::create(builder, kernel.getLoc(), plan.name, type);
  function.addEntryBlock(builder);
  describeLaunch(function, plan);

  Emitter e(lowerings, function);
  e.setTarget(*findTarget(plan.target));
  e.bindRegisters(body.getArguments(), function.getArguments());
  for (auto [position, parameter] : llvm::enumerate(plan.parameters)) {
    if (parameter.kind == plan::Parameter::Kind::TensorMap)
      describeTensorMap(e, function, position);
    else if (parameter.kind == plan::Parameter::Kind::Size)
      describeSize(e, function, position,
                   plan.signature.sizes[parameter.index]);
  }
  std::optional<Watchdog> watchdog;
  if (watchdogTable)
    e.setWatchdog(&watchdog.emplace(e, *watchdogTable, kernel, plan));
  std::optional<Profiler> profiler;
  if (profileTable)
    e.setProfiler(&profiler.emplace(e, *profileTable, kernel, plan,
                                    function.getArguments().back()));
  e.lower(body);
  if (profiler)
    profiler->finish();
  LLVM::ReturnOp::create(e, ValueRange());
  eraseDeadOps(function);
  return function;
}
