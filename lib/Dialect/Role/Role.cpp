//===- Role.cpp - The cake_role dialect -----------------------------------===//

#include "cake/Dialect/Role/Role.h"

#include "cake/Dialect/Base/Diagnostics.h"
#include "cake/Target/Target.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace cake;
using namespace cake::role;

#include "cake/Dialect/Role/Dialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "cake/Dialect/Role/Attrs.cpp.inc"
#define GET_OP_CLASSES
#include "cake/Dialect/Role/Ops.cpp.inc"

void RoleDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "cake/Dialect/Role/Attrs.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "cake/Dialect/Role/Ops.cpp.inc"
      >();
}

StringRef role::getRoleName(Operation *op) {
  auto parent = op->getParentOfType<RoleOp>();
  return parent ? parent.getName() : StringRef(kCta);
}

LogicalResult RoleOp::verify() {
  if (getName().empty() || getName() == kCta)
    return report(getLoc(), Rule::InvalidIr)
           << "a role needs a name, and `cta` stands for the whole CTA";
  std::optional<uint32_t> budget = getRegisters();
  if (budget && (*budget < kMinRegisterBudget || *budget > kMaxRegisterBudget ||
                 *budget % kRegisterStep != 0))
    return (report(getLoc(), Rule::RegisterBudget)
            << "needs a budget that is a multiple of " << kRegisterStep
            << " from " << kMinRegisterBudget << " to " << kMaxRegisterBudget
            << " registers, but got " << *budget)
        .role(getName());
  return success();
}
