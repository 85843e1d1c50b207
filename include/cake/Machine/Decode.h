//===- Decode.h - From a derived kernel to the machine's code -------------===//

#ifndef CAKE_MACHINE_DECODE_H
#define CAKE_MACHINE_DECODE_H

#include "cake/Dialect/Hardware/Hardware.h"
#include "cake/Machine/Machine.h"

namespace cake::machine {

/// Decodes a verified kernel. Reports `unsupported-op` and returns null if the
/// kernel holds an op or a type that has no semantics.
std::shared_ptr<const Code> decode(hw::KernelOp kernel);

/// As `decode`, for the timed use: each value keeps a register of its own.
std::shared_ptr<const Code> decodeValues(hw::KernelOp kernel);

} // namespace cake::machine

#endif // CAKE_MACHINE_DECODE_H
