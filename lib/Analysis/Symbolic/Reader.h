//===- Reader.h - A kernel's integer arithmetic, as terms -----------------===//
//
// A term speaks of one thread, in one trip of each loop round its value, and is
// exact wherever that thread computes the value. What cannot be followed
// becomes an opaque variable. This class reads the upstream ops, and a subclass
// those of the authored or the derived dialects.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_LIB_ANALYSIS_SYMBOLIC_READER_H
#define CAKE_LIB_ANALYSIS_SYMBOLIC_READER_H

#include "Domain.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace cake::analysis {

/// An op whose true result may not fit its type.
struct Overflow {
  mlir::Operation *op;
  Term exact;
  /// When it does not fit, and reaches the value that carries this record.
  Term happens;
  /// No launch was found where it does, so later terms take it to fit.
  bool isDoubt;
};

struct Reading {
  Term term = 0;
  llvm::SmallVector<Overflow, 0> overflows;
};

struct Loop {
  /// Counts the trips from 0.
  Term counter = 0;
  /// Opaque where the loop is not a counted one.
  Term trips = 0;
  /// What holds in the body.
  Term inside = Terms::kTrue;
  Term induction = 0;
};

class Reader {
public:
  explicit Reader(Domain &domain) : domain(domain), terms(domain.terms) {}
  virtual ~Reader() = default;

  /// Of an integer, of one element of a vector of them, or the condition that
  /// an `i1` is true.
  Reading read(mlir::Value value, unsigned element = 0);
  Term termOf(mlir::Value value, unsigned element = 0) {
    return read(value, element).term;
  }
  /// The condition under which a thread runs `op`, with what is assumed there.
  Term pathTo(mlir::Operation *op) { return pathInto(op->getBlock()); }
  Term pathInto(mlir::Block *block);
  /// Of an `scf.for` or an `scf.while`.
  Loop loopOf(mlir::Operation *op);
  /// The condition of an integer comparison, or `left < right` for another op
  /// of two operands.
  Term compare(mlir::Operation *op, unsigned element);

protected:
  /// Reads the result of an op of CAKE's, or an argument of the kernel.
  virtual std::optional<Term> readOwn(mlir::Value value, unsigned element) = 0;
  /// When the body of an op of CAKE's runs.
  virtual Term enterOwn(mlir::Operation *) { return Terms::kTrue; }
  /// The condition of an assumption, or null for another op.
  virtual mlir::Value getAssumed(mlir::Operation *op) = 0;

  Term opaque(mlir::Value value, Source source);
  /// Some value from 0 to `limit`, or `limit` itself if that is negative.
  Term anyUpTo(mlir::Value limit);
  /// Along `axis`, the id of the first CTA of some cluster of the grid.
  Term anyCluster(unsigned axis);
  /// `value` as another lane of the warp holds it.
  Term fromOtherLane(mlir::Value value, unsigned element);

  Domain &domain;
  Terms &terms;

private:
  Reading compute(mlir::Value value, unsigned element);
  std::optional<Reading> readArithmetic(mlir::Operation *op, unsigned element);
  std::optional<Term> readBits(mlir::Operation *op, unsigned element);
  std::optional<Term> readFlags(mlir::Operation *op, unsigned element);
  std::optional<Reading> readUnsigned(mlir::Operation *op, unsigned element);
  std::optional<Reading> readDivision(mlir::Operation *op, unsigned element);
  std::optional<Reading> readVector(mlir::OpResult result, unsigned element);
  std::optional<Reading> readControl(mlir::Value value, unsigned element);
  std::optional<Reading> readCarried(mlir::Operation *loop, unsigned index,
                                     Term trips);

  Term boundCarried(mlir::Operation *loop, unsigned index);
  void settleCarried(mlir::Operation *loop, unsigned index);

  Reading choose(Term condition, const Reading &a, const Reading &b);
  Reading fit(mlir::Operation *op, Term exact, llvm::ArrayRef<Reading> inputs,
              Term path);
  bool holds(Term condition, mlir::Operation *op);
  Term toUnsigned(mlir::Operation *op, unsigned operand, unsigned element);
  Loop count(mlir::Operation *op, Term first, Term end, Term step);
  std::optional<Loop> readFor(mlir::scf::ForOp op);
  std::optional<Loop> readWhile(mlir::scf::WhileOp op);
  Term enter(mlir::Block *block);

  /// A comparison of a carried value with something that a loop never changes.
  struct Test {
    mlir::arith::CmpIPredicate predicate;
    unsigned carried;
    Term limit;
  };
  struct Tests {
    llvm::SmallVector<Test> all;
    /// Whether the loop goes on whenever all of them hold.
    bool areComplete = true;
  };
  Tests findTests(mlir::scf::WhileOp op);
  Term readFlag(mlir::scf::WhileOp op);
  Term relate(mlir::arith::CmpIPredicate predicate, Term a, Term b);

  /// What holds of a carried value in every trip.
  struct Invariant {
    Range range;
    bool isCursor = false;
  };
  /// All that has been read so far. A guess at invariants is tried on a copy.
  struct Memo {
    llvm::DenseMap<std::pair<mlir::Value, unsigned>, Reading> readings;
    llvm::DenseMap<mlir::Block *, Term> entries;
    llvm::DenseMap<mlir::Operation *, Loop> loops;
    llvm::DenseMap<std::pair<mlir::Operation *, unsigned>, Invariant>
        invariants;
  };

  Memo memo;
  /// For each loop whose invariants are being settled, the guesses so far.
  std::map<mlir::Operation *, std::map<unsigned, Invariant>> guesses;
  unsigned depth = 0;
};

} // namespace cake::analysis

#endif // CAKE_LIB_ANALYSIS_SYMBOLIC_READER_H
