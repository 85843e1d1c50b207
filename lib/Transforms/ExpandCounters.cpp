//===- ExpandCounters.cpp - Memory and resets for global counters ---------===//
//
// Each counter becomes one more argument of its kernel. Each launch passes a
// workspace of its own, which a fill has just cleared. A kernel that was the
// module's entry gets a program that does so.
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"
#include "cake/Transforms/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace cake {
#define GEN_PASS_DEF_EXPANDCOUNTERS
#include "cake/Transforms/Passes.h.inc"
} // namespace cake

using namespace mlir;
using namespace cake;

/// Builds a program with the signature of `kernel`, which launches it once.
static void buildProgram(KernelOp kernel) {
  ImplicitLocOpBuilder b(kernel.getLoc(), kernel.getContext());
  b.setInsertionPointAfter(kernel);
  auto program = ProgramOp::create(b, (kernel.getSymName() + ".launch").str(),
                                   kernel.getNames());
  Block *body = b.createBlock(&program.getBodyRegion());
  for (BlockArgument argument : kernel.getBody()->getArguments())
    body->addArgument(argument.getType(), argument.getLoc());
  for (SizeOp size : kernel.getOps<SizeOp>())
    b.clone(*size);
  LaunchOp::create(b, kernel.getSymName(), body->getArguments());
}

/// `base`, with a number if `taken` says that it is in use.
static std::string getFreshName(const Twine &base,
                                function_ref<bool(StringRef)> taken) {
  std::string name = base.str();
  for (unsigned number = 2; taken(name); ++number)
    name = (base + "." + Twine(number)).str();
  return name;
}

static void passCounter(LaunchOp launch, StringRef name,
                        GlobalTensorType type) {
  auto program = launch->getParentOfType<ProgramOp>();
  auto isTaken = [&](StringRef candidate) {
    return llvm::is_contained(program.getNames().getAsValueRange<StringAttr>(),
                              candidate) ||
           llvm::any_of(program.getOps<WorkspaceOp>(), [&](WorkspaceOp other) {
             return other.getName() == candidate;
           });
  };
  ImplicitLocOpBuilder b(launch.getLoc(), launch.getContext());
  b.setInsertionPointToStart(program.getBody());
  Value memory =
      WorkspaceOp::create(b, type, getFreshName(name, isTaken), ValueRange());
  b.setInsertionPoint(launch);
  FillOp::create(b, memory, arith::ConstantIntOp::create(b, 0, 32));
  launch.getArgumentsMutable().append(memory);
}

static void expandCounter(ModuleOp module, KernelOp kernel,
                          bar::CounterOp counter) {
  Builder b(counter);
  auto type = b.getType<GlobalTensorType>(
      plan::Access::InOut,
      ArrayRef<Attribute>(b.getI64IntegerAttr(counter.getCount())),
      b.getI32Type(), /*strided=*/false, getByteWidth(DataType::I32));
  std::string name =
      getFreshName("counter " + counter.getName(), [&](StringRef candidate) {
        return llvm::is_contained(
            kernel.getNames().getAsValueRange<StringAttr>(), candidate);
      });
  SmallVector<Attribute> names(kernel.getNames().getValue());
  counter.setArgument(names.size());
  names.push_back(b.getStringAttr(name));
  kernel.setNamesAttr(b.getArrayAttr(names));
  kernel.getBody()->addArgument(type, counter.getLoc());
  for (ProgramOp program : module.getOps<ProgramOp>())
    program.walk([&](LaunchOp launch) {
      if (launch.getKernel() == kernel.getSymName())
        passCounter(launch, name, type);
    });
}

namespace {
struct ExpandCountersPass : cake::impl::ExpandCountersBase<ExpandCountersPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto kernels = llvm::to_vector(module.getOps<KernelOp>());
    for (KernelOp kernel : kernels) {
      for (bar::CounterOp counter : kernel.getOps<bar::CounterOp>()) {
        if (kernels.size() == 1 && module.getOps<ProgramOp>().empty())
          buildProgram(kernel);
        expandCounter(module, kernel, counter);
      }
    }
  }
};
} // namespace
