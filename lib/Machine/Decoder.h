//===- Decoder.h - Builds the machine's code from IR ----------------------===//

#ifndef CAKE_LIB_MACHINE_DECODER_H
#define CAKE_LIB_MACHINE_DECODER_H

#include "Code.h"
#include "cake/Dialect/Hardware/Hardware.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <map>

namespace cake::machine {

using llvm::cast;
using llvm::dyn_cast;
using llvm::isa;

/// A value is a list of registers, one for each element.
using Registers = llvm::SmallVector<Register, 4>;

class Decoder {
public:
  explicit Decoder(Code &code) : code(code) {}

  mlir::LogicalResult decodeKernel(hw::KernelOp kernel);

  // What the semantics of single ops are built from.

  /// Appends an instruction. The reference lasts until the next one.
  Instruction &emit(Opcode opcode, llvm::ArrayRef<Register> results,
                    llvm::ArrayRef<Register> operands);
  /// Appends an instruction on all the results and operands of `op`.
  Instruction &emit(Opcode opcode, mlir::Operation *op);
  /// Appends one instruction for each element of the result of `op`.
  void emitElementwise(Opcode opcode, mlir::Operation *op, uint8_t variant = 0);

  /// The registers of `values`, one after the other.
  Registers get(mlir::ValueRange values) const;
  /// Gives `values` new registers.
  Registers define(mlir::ValueRange values);
  /// Makes `values` further names for `registers`.
  void bind(mlir::ValueRange values, llvm::ArrayRef<Register> registers);
  /// Makes the results of `op` further names for its operands.
  void rename(mlir::Operation *op) {
    bind(op->getResults(), get(op->getOperands()));
  }
  Register getConstant(int64_t bits);
  Register newRegister() { return code.numRegisters++; }

  /// Reports that the op at hand cannot be decoded.
  void refuse(Rule rule, const llvm::Twine &message);

  void decodeIf(mlir::scf::IfOp op);
  void decodeFor(mlir::scf::ForOp op);
  void decodeWhile(mlir::scf::WhileOp op);

  Code &code;

private:
  void decodeBlock(mlir::Block &block);
  void setPlace(mlir::Operation *op);
  uint32_t beginLoop(llvm::ArrayRef<Register> carried,
                     llvm::ArrayRef<Register> initial, bool counted);
  void endLoop(uint32_t begin, uint32_t test, llvm::ArrayRef<Register> carried,
               Registers next);

  llvm::DenseMap<mlir::Value, Registers> values;
  std::map<int64_t, Register> constants;
  llvm::DenseMap<std::pair<mlir::Location, unsigned>, uint32_t> places;
  mlir::Operation *current = nullptr;
  llvm::DenseMap<mlir::Operation *, uint32_t> positions;
  uint32_t place = 0;
  bool refused = false;
};

/// The type of a scalar, or of a vector's elements.
Type getScalarType(mlir::Type type);
Type getScalarType(DataType type);

/// Which 8-bit float `type` holds, if any.
uint8_t getByteFormat(mlir::Type type);

/// Each returns false if `op` is not among those that it knows.
bool decodeUpstreamOp(Decoder &decoder, mlir::Operation *op);
bool decodeHardwareOp(Decoder &decoder, mlir::Operation *op);

} // namespace cake::machine

#endif // CAKE_LIB_MACHINE_DECODER_H
