//===- Unread.h - Data that is put in shared memory for nothing -----------===//

#ifndef CAKE_MACHINE_UNREAD_H
#define CAKE_MACHINE_UNREAD_H

#include "cake/Machine/Machine.h"

namespace cake::machine {

/// Finds the data that some of the runs of `code` put in a buffer, and that
/// none of them read. Each run must have finished.
std::vector<Finding>
findUnreadData(const Code &code,
               llvm::ArrayRef<std::shared_ptr<const BufferUse>> runs);

} // namespace cake::machine

#endif // CAKE_MACHINE_UNREAD_H
