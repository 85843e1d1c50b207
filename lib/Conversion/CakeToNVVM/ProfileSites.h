//===- ProfileSites.h - Where an instrumented build reads the clock -------===//
//
// A site lies just before an op. It ends a stretch of work, and if the op is a
// wait it measures that too. Sites are at every wait, on both sides of loops,
// at the end of each role, and at the lines that the user marks. A loop with
// none of these inside is one piece of work, and is not slowed.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_LIB_CONVERSION_CAKETONVVM_PROFILESITES_H
#define CAKE_LIB_CONVERSION_CAKETONVVM_PROFILESITES_H

#include "Dialects.h"
#include "cake/Dialect/Hardware/Hardware.h"
#include "llvm/Support/JSON.h"

#include <set>

namespace cake::nvvm {

/// Whether a warp can be held at `op` until something else has happened.
bool isWait(mlir::Operation *op);

class ProfileSites {
public:
  /// `marks` are those of `ProfileOptions`.
  ProfileSites(hw::KernelOp kernel, llvm::ArrayRef<std::string> marks);

  /// The number of the site before `op`. Null stands for the kernel's end.
  std::optional<unsigned> find(mlir::Operation *op) const;
  unsigned size() const { return sites.size(); }

  llvm::json::Array describe() const;
  /// The marks that have code at their line.
  const std::set<std::string> &getPlacedMarks() const { return placedMarks; }

private:
  /// The code that can have run since the last site.
  struct Work {
    llvm::SetVector<mlir::Location> locations;
    std::set<llvm::StringRef> instructions;

    void add(const Work &other);
    void add(mlir::Operation *op);
  };

  void findMarks(mlir::Block &block, llvm::ArrayRef<std::string> marks);
  bool holdsSite(mlir::Operation *op) const;
  void visit(mlir::Block &block, Work &work, bool inLoop);
  void visitLoop(mlir::Operation *loop, Work &work);
  void visitBranch(mlir::scf::IfOp branch, Work &work, bool inLoop);
  void cut(mlir::Operation *before, Work &work);
  bool isAt(mlir::Operation *op, llvm::StringRef mark) const;
  llvm::json::Value describeWait(mlir::Operation *op) const;

  hw::KernelOp kernel;
  std::string file;
  llvm::DenseSet<mlir::Operation *> marked;
  std::set<std::string> placedMarks;
  llvm::MapVector<mlir::Operation *, Work> sites;
};

} // namespace cake::nvvm

#endif // CAKE_LIB_CONVERSION_CAKETONVVM_PROFILESITES_H
