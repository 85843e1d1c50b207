//===- Terms.h - Integer expressions over the unknowns of a launch --------===//
//
// Terms are mathematical integers: whoever builds one spells out any wrapping.
// Equal terms are one node, and a node's operands come before it. A condition
// is a term that is 0 or 1.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_LIB_ANALYSIS_SYMBOLIC_TERMS_H
#define CAKE_LIB_ANALYSIS_SYMBOLIC_TERMS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallVector.h"

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

namespace cake::analysis {

using Term = uint32_t;

/// Values saturate here, and a bound of this size is no bound.
constexpr int64_t kHuge = int64_t{1} << 62;

/// Inclusive bounds.
struct Range {
  int64_t min = -kHuge, max = kHuge;

  static Range ofWidth(unsigned bits);
  bool contains(Range other) const {
    return min <= other.min && other.max <= max;
  }
  bool isBounded() const { return min > -kHuge && max < kHuge; }
};

/// What a variable stands for.
enum class Source : uint8_t {
  Size,
  Multiprocessors,
  /// An integer argument that sets no size.
  Scalar,
  Cta,
  Warp,
  Lane,
  /// The number of a loop's trip.
  Counter,
  /// An element of an integer input.
  Element,
  // The rest stand for more values than a kernel may really give them.
  /// Computed from floats, or read from a tensor that changes.
  Data,
  /// A pipeline's cursor, which the compiler keeps.
  Cursor,
  /// Anything else that is not followed.
  Untracked,
};

using Sources = uint16_t;
template <typename... Each> constexpr Sources setOf(Each... sources) {
  return ((1U << static_cast<unsigned>(sources)) | ...);
}
constexpr Sources kOpaque =
    setOf(Source::Data, Source::Cursor, Source::Untracked);

struct Node {
  enum class Kind : uint8_t {
    /// `constant` plus each operand times its coefficient.
    Sum,
    /// Lies from operand 0 to the greater of operands 0 and 1. The other
    /// operands are the position of an element. `constant` is the index of the
    /// size, the argument or the axis.
    Variable,
    Product,
    /// Both round down, and have a positive divisor.
    Quotient,
    Remainder,
    Min,
    Max,
    Select,
    BitAnd,
    BitOr,
    BitXor,
    PowerOfTwo,
    NonNegative,
    All,
    Any,
  };
  Kind kind = Kind::Sum;
  Source source = Source::Untracked;
  int64_t constant = 0;
  llvm::SmallVector<Term, 3> operands;
  llvm::SmallVector<int64_t, 3> coefficients;
  Range range;
  /// Of the variables that the value depends on.
  Sources sources = 0;

  /// The value of a node that is not a variable, from those of all terms.
  int64_t evaluate(const int64_t *values) const;
};

class Terms {
public:
  static constexpr Term kFalse = 0, kTrue = 1;

  Terms();

  const Node &operator[](Term term) const { return nodes[term]; }
  size_t size() const { return nodes.size(); }
  Range range(Term term) const { return nodes[term].range; }
  std::optional<int64_t> asConstant(Term term) const;
  bool dependsOn(Term term, Sources sources) const {
    return (nodes[term].sources & sources) != 0;
  }

  Term constant(int64_t value);
  /// The same variable each time for the same arguments.
  Term variable(Source source, int64_t index, Term min, Term max,
                llvm::ArrayRef<Term> position = {});
  /// A new variable each time.
  Term fresh(Source source, Term min, Term max);
  Term fresh(Source source, Range range);

  Term add(Term a, Term b) { return combine(a, 1, b, 1); }
  Term subtract(Term a, Term b) { return combine(a, 1, b, -1); }
  Term offset(Term a, int64_t by) { return combine(a, 1, kTrue, by); }
  Term scale(Term a, int64_t by) { return combine(a, by, kFalse, 0); }
  Term multiply(Term a, Term b);
  Term product(llvm::ArrayRef<Term> factors);
  /// A divisor below 1 counts as 1.
  Term floorDivide(Term a, Term b);
  Term ceilDivide(Term a, Term b);
  Term modulo(Term a, Term b);
  Term truncatingDivide(Term a, Term b);
  Term truncatingModulo(Term a, Term b);
  Term min(Term a, Term b);
  Term max(Term a, Term b);
  Term select(Term condition, Term a, Term b);
  Term bitwise(Node::Kind kind, Term a, Term b);
  /// The exponent is clamped to 0 to 61.
  Term powerOfTwo(Term exponent);
  /// The signed value of the low `bits` bits, fewer than 62.
  Term wrap(Term a, unsigned bits);

  Term nonNegative(Term a);
  Term lessEqual(Term a, Term b) { return nonNegative(subtract(b, a)); }
  Term less(Term a, Term b) { return lessEqual(offset(a, 1), b); }
  Term equal(Term a, Term b) { return all({lessEqual(a, b), lessEqual(b, a)}); }
  Term within(Term a, Range bounds);
  Term all(llvm::ArrayRef<Term> conditions);
  Term any(llvm::ArrayRef<Term> conditions);
  Term negate(Term condition);
  Term implies(Term a, Term b) { return any({negate(a), b}); }
  Term toInteger(Term condition) { return select(condition, kTrue, kFalse); }

  /// `term` with `replacement` in the place of `variable`.
  Term substitute(Term term, Term variable, Term replacement);

  /// `roots` and all that they are made of, operands first.
  std::vector<Term> cone(llvm::ArrayRef<Term> roots) const;

  /// Promises that the product of `sizes`, each of which is linear in one
  /// variable, is at most `limit`. That narrows the ranges of later products.
  void limitProduct(llvm::ArrayRef<Term> sizes, int64_t limit);

private:
  struct ProductLimit {
    llvm::SmallVector<Term> sizes;
    int64_t limit;
  };

  Term combine(Term a, int64_t timesA, Term b, int64_t timesB);
  Term sum(int64_t constant, llvm::ArrayRef<std::pair<Term, int64_t>> addends);
  /// Splits `a` into `divisor * whole + rest`.
  std::pair<Term, Term> divideOut(Term a, int64_t divisor);
  Term junction(Node::Kind kind, llvm::ArrayRef<Term> conditions);
  Term make(Node::Kind kind, llvm::ArrayRef<Term> operands);
  Term intern(Node node);
  Term rebuild(const Node &node, llvm::ArrayRef<Term> operands);
  Range computeRange(const Node &node) const;
  int64_t limitOf(llvm::ArrayRef<Term> factors) const;

  std::deque<Node> nodes;
  std::map<llvm::SmallVector<int64_t, 8>, Term> known;
  llvm::DenseMap<Term, Term> negations;
  std::vector<ProductLimit> productLimits;
  int64_t freshCount = 0;
};

} // namespace cake::analysis

#endif // CAKE_LIB_ANALYSIS_SYMBOLIC_TERMS_H
