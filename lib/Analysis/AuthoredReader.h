//===- AuthoredReader.h - The integers of authored ops, as terms ----------===//

#ifndef CAKE_LIB_ANALYSIS_AUTHOREDREADER_H
#define CAKE_LIB_ANALYSIS_AUTHOREDREADER_H

#include "Symbolic/Reader.h"
#include "cake/Dialect/Cake/Cake.h"
#include "cake/Dialect/Hardware/Hardware.h"

namespace cake::analysis {

/// The position of `value` among its kernel's arguments, if it is one.
std::optional<unsigned> getArgumentIndex(mlir::Value value);

/// The derived kernel says which warps each role has.
class AuthoredReader : public Reader {
public:
  AuthoredReader(Domain &domain, hw::KernelOp derived)
      : Reader(domain), derived(derived) {}

private:
  std::optional<Term> readOwn(mlir::Value value, unsigned element) override;
  Term enterOwn(mlir::Operation *op) override;
  mlir::Value getAssumed(mlir::Operation *op) override {
    auto assume = mlir::dyn_cast<AssumeOp>(op);
    return assume ? assume.getCondition() : mlir::Value();
  }

  /// The role that runs `op`, or null.
  hw::RoleAttr findRole(mlir::Operation *op);
  Term getWarpInTeam(mlir::Operation *op);

  hw::KernelOp derived;
};

} // namespace cake::analysis

#endif // CAKE_LIB_ANALYSIS_AUTHOREDREADER_H
