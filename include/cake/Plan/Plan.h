//===- Plan.h - The host side of a compiled program -----------------------===//
//
// A plan says what a program accepts and what it launches. The runtime, the
// simulator and the checker all read the same plan. It is stored as JSON.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_PLAN_PLAN_H
#define CAKE_PLAN_PLAN_H

#include "cake/Target/DataType.h"
#include "llvm/Support/Error.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cake::plan {

/// An integer expression that the host evaluates in 64 bits. Comparisons give
/// 0 or 1.
struct Expr {
  enum class Kind : uint8_t {
    Constant,
    /// The size at position `value` of the enclosing signature.
    Size,
    /// How many multiprocessors the device has.
    Multiprocessors,
    /// How many CTAs of the enclosing kernel, in whole clusters, the device
    /// holds at once.
    ResidentCtas,
    Add,
    Sub,
    Mul,
    /// `Div` and `Rem` round towards zero.
    Div,
    Rem,
    FloorDiv,
    CeilDiv,
    Min,
    Max,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Select,
  };
  Kind kind = Kind::Constant;
  int64_t value = 0;
  std::vector<Expr> operands;

  bool operator==(const Expr &other) const {
    return kind == other.kind && value == other.value &&
           operands == other.operands;
  }
};

/// A named size and its declared domain.
struct Size {
  std::string name;
  int64_t min = 1;
  int64_t max = INT32_MAX;
  int64_t multipleOf = 1;
};

enum class Access : uint8_t { In, Out, InOut };

/// What the author promises about the contents of an integer tensor.
struct Precondition {
  /// Inclusive bounds on every element.
  std::optional<Expr> min, max;
  /// Elements never decrease along the last dimension.
  bool sorted = false;
  /// No value occurs twice.
  bool distinct = false;

  /// Whether the elements cut a known range into runs.
  bool describesOffsets() const { return sorted && min && max; }
};

/// A tensor or a scalar. An i32 scalar that has the name of a size sets it.
struct Argument {
  std::string name;
  DataType dtype = DataType::F32;
  bool isTensor = true;
  /// Constants and sizes; any expression for a workspace.
  std::vector<Expr> shape;
  Access access = Access::In;
  /// Whether outer strides are free. The last stride is always 1.
  bool strided = false;
  /// In bytes, of the first element and of each free stride.
  unsigned alignment = 16;
  Precondition precondition;
  /// No launch that may still be running writes this input.
  bool constant = false;
  /// Of a workspace: it takes room only in calls that take this route.
  std::optional<unsigned> route;
};

/// A condition on the sizes that every launch checks.
struct Requirement {
  Expr condition;
  std::string message;
};

/// What a program or a kernel accepts.
struct Signature {
  std::vector<Size> sizes;
  std::vector<Argument> arguments;
  std::vector<Requirement> requirements;
};

/// One parameter of the compiled entry point.
struct Parameter {
  enum class Kind : uint8_t {
    /// The address of tensor argument `index`.
    Pointer,
    /// The value of scalar argument `index`.
    Scalar,
    /// Size `index`, as an i32.
    Size,
    /// The stride of tensor argument `index` along `dimension`, in elements,
    /// as an i64.
    Stride,
    /// A tiled tensor map over all of tensor argument `index`, which fills
    /// what lies outside the tensor with zeros.
    TensorMap,
  };
  Kind kind = Kind::Pointer;
  unsigned index = 0;
  unsigned dimension = 0;
  /// Elements along each dimension of the tensor, outermost first.
  std::vector<unsigned> box;
  /// The swizzle span in bytes, or 0.
  unsigned swizzle = 0;
  /// Whether the kernel stores through this tensor map.
  bool stores = false;
};

/// One kernel. Its expressions refer to its own signature.
struct Kernel {
  std::string name;
  std::string target;
  Signature signature;
  /// In CTAs. A launch with an empty grid does nothing.
  std::array<Expr, 3> grid;
  std::array<unsigned, 3> cluster = {1, 1, 1};
  unsigned threads = 0;
  unsigned sharedBytes = 0;
  /// The most registers that a thread holds at entry.
  unsigned registers = 0;
  std::vector<Parameter> parameters;
  /// All its CTAs are resident at once.
  bool cooperative = false;
  /// It waits for the launch before it itself.
  bool dependent = false;

  /// Whether it may start before the kernel before it has ended.
  bool overlaps() const { return dependent && !cooperative; }
};

/// What a step passes for one argument of a kernel.
struct Operand {
  enum class Kind : uint8_t { Argument, Workspace, Integer, Bits };
  Kind kind = Kind::Argument;
  /// The position of the program's argument or workspace.
  unsigned index = 0;
  /// The value of an `Integer`.
  Expr value;
  /// The bit pattern of a `Bits` constant.
  uint64_t bits = 0;
};

/// A launch, or a fill of the tensor `operands[0]` with the constant
/// `operands[1]`. Its expressions refer to the program's signature.
struct Step {
  enum class Kind : uint8_t { Launch, Fill };
  Kind kind = Kind::Launch;
  /// The step runs only where this is not zero.
  Expr guard = {Expr::Kind::Constant, 1, {}};
  std::string kernel;
  std::vector<Operand> operands;
  /// The step runs only in calls that take this route.
  std::optional<unsigned> route;
};

/// One way through a dispatcher.
struct Route {
  std::string name;
  Expr guard = {Expr::Kind::Constant, 1, {}};
  std::vector<Requirement> requirements;
};

struct Program {
  std::string name;
  Signature signature;
  /// If there are any, a call takes the first whose guard is not zero.
  std::vector<Route> routes;
  /// Dense scratch tensors, carved from one buffer that the caller owns.
  std::vector<Argument> workspaces;
  std::vector<Step> steps;
};

struct Plan {
  Program program;
  std::vector<Kernel> kernels;
};

/// The plan that launches `kernel` once, on its own arguments.
Plan planForKernel(Kernel kernel);

/// A whole plan's JSON carries its format's name and version; a kernel's and a
/// program's are parts of it.
std::string toJson(const Plan &plan);
std::string toJson(const Kernel &kernel);
std::string toJson(const Program &program);
llvm::Expected<Plan> parsePlan(llvm::StringRef json);
llvm::Expected<Kernel> parseKernel(llvm::StringRef json);
llvm::Expected<Program> parseProgram(llvm::StringRef json);

} // namespace cake::plan

#endif // CAKE_PLAN_PLAN_H
