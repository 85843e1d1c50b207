//===- Resolve.h - From a plan and arguments to concrete launches ---------===//

#ifndef CAKE_PLAN_RESOLVE_H
#define CAKE_PLAN_RESOLVE_H

#include "cake/Plan/Plan.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"

namespace cake::plan {

/// The value of one argument.
struct Value {
  DataType dtype = DataType::F32;
  bool isTensor = true;
  /// A tensor's first element: on the host for the simulator, on the device
  /// for a launch, and null when only shapes matter.
  void *data = nullptr;
  /// Strides are in elements.
  llvm::SmallVector<int64_t, 5> shape, strides;
  /// A scalar's bit pattern.
  uint64_t bits = 0;
};

/// What expressions can ask about the device.
struct Device {
  int64_t multiprocessors = 0;
  llvm::function_ref<int64_t(const Kernel &)> residentCtas;
};

/// Evaluates `expr`. `kernel` is the enclosing kernel, if there is one. Fails
/// on overflow and on division by zero.
llvm::Expected<int64_t> evaluate(const Expr &expr,
                                 llvm::ArrayRef<int64_t> sizes,
                                 const Device &device,
                                 const Kernel *kernel = nullptr);

/// Checks `values` against `signature` (count, dtype, shape, stride, alignment,
/// declared bounds, requirements) and returns the sizes that they set.
llvm::Expected<llvm::SmallVector<int64_t>>
bindSizes(const Signature &signature, llvm::ArrayRef<Value> values,
          const Device &device);

/// Dense values without data that have the given sizes. Scalars that set no
/// size are zero.
llvm::Expected<llvm::SmallVector<Value>>
valuesForSizes(const Signature &signature, llvm::ArrayRef<int64_t> sizes,
               const Device &device);

/// One launch with nothing symbolic left.
struct Launch {
  const Kernel *kernel = nullptr;
  /// Both follow the kernel's signature.
  llvm::SmallVector<int64_t> sizes;
  llvm::SmallVector<Value> arguments;
  std::array<unsigned, 3> grid = {0, 0, 0};
};

/// Binds `values` to `kernel`, and checks the grid and the tensor maps against
/// what the hardware accepts.
llvm::Expected<Launch> resolveLaunch(const Kernel &kernel,
                                     llvm::ArrayRef<Value> values,
                                     const Device &device);

/// One step with nothing symbolic left. A fill has no `launch.kernel`.
struct Action {
  Launch launch;
  Value filled;
  uint64_t bits = 0;
};

/// The bytes of workspace that `plan` needs for `values`.
llvm::Expected<uint64_t> workspaceBytes(const Plan &plan,
                                        llvm::ArrayRef<Value> values,
                                        const Device &device);

/// Checks `values` and returns the steps that run, in order.
llvm::Expected<std::vector<Action>>
resolve(const Plan &plan, llvm::ArrayRef<Value> values, void *workspace,
        uint64_t workspaceSize, const Device &device);

} // namespace cake::plan

#endif // CAKE_PLAN_RESOLVE_H
