//===- Nodes.h - A kernel's instructions, on the way to a listing ---------===//

#ifndef CAKE_LIB_MACHINE_TIMED_NODES_H
#define CAKE_LIB_MACHINE_TIMED_NODES_H

#include "../Code.h"
#include "cake/Machine/Timed.h"
#include "cake/Target/Target.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/STLExtras.h"

namespace cake::timed {

using machine::Code;
using machine::Instruction;
using machine::OpClass;
using machine::Opcode;
using machine::Register;

/// What a walk does at an instruction, beyond running it.
struct Duty {
  /// The actions of the stretch that ends here, in `Slice::scripts`.
  uint32_t scriptBegin = 0, scriptEnd = 0;
  int32_t action = -1;
  /// Its results, or its condition, depend on data that a walk does not have.
  bool guessed = false;
  /// It is a comparison that decides whether a loop goes on.
  bool endsLoop = false;
};

/// An instruction that owns its registers. Its `op` points to none.
struct Node {
  Instruction op;
  llvm::SmallVector<Register, 2> results;
  llvm::SmallVector<Register, 4> operands;
  Duty duty;

  bool is(Opcode opcode) const { return op.opcode == opcode; }
  bool isMove() const { return op.getClass() == OpClass::Move; }
  bool isArithmetic() const { return op.getClass() <= OpClass::Division; }
};

struct Body {
  explicit Body(const Code &code) : code(code), constants(code.numRegisters) {
    for (auto [reg, bits] : code.constants)
      constants[reg] = bits;
  }

  const Code &code;
  /// By register.
  std::vector<std::optional<int64_t>> constants;
  std::vector<Node> nodes;
  std::vector<uint32_t> scripts;
};

/// Which instructions a walk runs. Each includes those before it.
enum class Detail : uint8_t { Control, Loads, Addresses };

/// The instructions that steer a kernel, as code for the machine.
struct Slice {
  Code code;
  /// Both follow the instructions.
  std::vector<Duty> duties;
  std::vector<Detail> details;
  std::vector<uint32_t> scripts;
  std::vector<machine::MbarrierName> mbarriers;
  /// By argument: its contents decide a branch or a loop.
  std::vector<bool> steers;
};

/// Fills `body.nodes`, without ghosts, repeats and dead code, and with what
/// does not change in a loop before it.
void simplify(Body &body);

/// Removes the results of a move that `keep` refuses, with their operands.
void pruneMove(Node &node, llvm::function_ref<bool(Register)> keep);

/// Needs the duties that a listing gives the nodes.
std::shared_ptr<const Slice> makeSlice(Body &body);

} // namespace cake::timed

#endif // CAKE_LIB_MACHINE_TIMED_NODES_H
