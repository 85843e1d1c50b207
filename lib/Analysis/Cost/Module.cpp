//===- Module.cpp - Estimating a module -----------------------------------===//

#include "Model.h"

#include "cake/Dialect/Base/Diagnostics.h"
#include "cake/Dialect/Cake/Cake.h"
#include "cake/Dialect/Role/Role.h"
#include "cake/Machine/Decode.h"

using namespace mlir;
using namespace cake;
using namespace cake::cost;

llvm::Expected<std::optional<Estimate>>
cost::estimate(ModuleOp authored, ModuleOp derived, const Options &options) {
  FailureOr<plan::Plan> plan = hw::getPlan(derived);
  if (failed(plan))
    return std::nullopt;
  std::vector<Subject> subjects;
  for (hw::KernelOp kernel : derived.getOps<hw::KernelOp>()) {
    std::shared_ptr<const machine::Code> code = machine::decodeValues(kernel);
    if (!code)
      return std::nullopt;
    Subject &subject = subjects.emplace_back();
    subject.listing = timed::makeListing(*code);
    for (KernelOp source : authored.getOps<KernelOp>())
      if (source.getName() == subject.listing.kernel.name)
        for (role::RoleOp role : source.getOps<role::RoleOp>())
          subject.roles[role.getName().str()] =
              getSourceLocation(role.getLoc());
  }
  llvm::Expected<Estimate> found = estimatePlan(*plan, subjects, options);
  if (!found)
    return found.takeError();
  for (const Finding &finding : found->errors)
    emitFinding(derived.getContext(), finding);
  if (!found->errors.empty())
    return std::nullopt;
  return std::move(*found);
}
