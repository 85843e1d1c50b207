//===- Domain.cpp - The launches that a signature accepts, as terms -------===//

#include "Domain.h"

#include "cake/Target/Target.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace cake;
using namespace cake::analysis;
using llvm::ArrayRef;
using llvm::SmallVector;
using Operator = plan::Expr::Kind;

/// Past this many questions about one kernel, the rest stay open.
static constexpr size_t kMaxProofs = 4000;
static constexpr size_t kMaxSearches = 1000;
/// Of a goal's elements, this many are tied to each other pair by pair.
static constexpr size_t kMaxRelatedElements = 12;

void Progression::keepMultiples(int64_t multiple) {
  if (multiple <= 0 || multiple > INT32_MAX || first % step != 0)
    return;
  int64_t common = std::lcm(step, multiple);
  auto start = static_cast<int64_t>(llvm::alignTo(first, common));
  if (start <= last)
    *this = {start, common, last};
}

/// Narrows the sizes by the parts of `condition` that say `size % n == 0`.
static void keepRequiredMultiples(const plan::Expr &condition,
                                  llvm::MutableArrayRef<Progression> all) {
  if (condition.kind == Operator::And)
    for (const plan::Expr &part : condition.operands)
      keepRequiredMultiples(part, all);
  if (condition.kind != Operator::Equal)
    return;
  const plan::Expr &left = condition.operands[0];
  const plan::Expr &right = condition.operands[1];
  if (right.kind == Operator::Constant && right.value == 0 &&
      left.kind == Operator::Rem && left.operands[0].kind == Operator::Size &&
      left.operands[1].kind == Operator::Constant)
    all[left.operands[0].value].keepMultiples(left.operands[1].value);
}

SmallVector<Progression>
analysis::getProgressions(const plan::Signature &signature,
                          const Shape &shape) {
  SmallVector<Progression> all;
  for (const plan::Size &size : signature.sizes) {
    Progression &values = all.emplace_back(Progression{size.min, 1, size.max});
    values.keepMultiples(size.multipleOf);
    for (const auto &[name, value] : shape)
      if (name == size.name)
        values = {value, 1, value};
  }
  for (const plan::Requirement &requirement : signature.requirements)
    keepRequiredMultiples(requirement.condition, all);
  return all;
}

Domain::Domain(const plan::Signature &signature, const plan::Kernel *kernel,
               ArrayRef<Progression> progressions, unsigned maxMultiprocessors)
    : signature(signature), kernel(kernel), progressions(progressions) {
  auto upTo = [&](Source source, int64_t index, int64_t last) {
    return terms.variable(source, index, Terms::kFalse, terms.constant(last));
  };
  for (auto [index, values] : llvm::enumerate(progressions)) {
    Term steps = upTo(Source::Size, static_cast<int64_t>(index),
                      (values.last - values.first) / values.step);
    sizes.push_back(
        terms.offset(terms.scale(steps, values.step), values.first));
  }
  multiprocessors = terms.variable(Source::Multiprocessors, 0, Terms::kTrue,
                                   terms.constant(maxMultiprocessors));
  addTensorLimits();
  for (const plan::Requirement &requirement : signature.requirements)
    accepted =
        terms.all({accepted, isNonZero(translate(requirement.condition))});
  if (!kernel)
    return;
  addLaunchRules();
  warp = upTo(Source::Warp, 0, kernel->threads / kWarpSize - 1);
  lane = upTo(Source::Lane, 0, kWarpSize - 1);
}

void Domain::addTensorLimits() {
  for (const plan::Argument &argument : signature.arguments) {
    SmallVector<Term> extents;
    int64_t limit = kMaxTensorBytes / getByteWidth(argument.dtype);
    for (const plan::Expr &expr : argument.shape) {
      Term extent = translate(expr);
      if (std::optional<int64_t> fixed = terms.asConstant(extent))
        limit = *fixed == 0 ? kHuge : limit / *fixed;
      else
        extents.push_back(extent);
    }
    int64_t least = 1, most = 1;
    for (Term extent : extents) {
      least =
          std::min<__int128>(__int128{least} * terms.range(extent).min, kHuge);
      most =
          std::min<__int128>(__int128{most} * terms.range(extent).max, kHuge);
    }
    // A domain of nothing but larger tensors is taken at its word.
    if (most <= limit || least > limit)
      continue;
    limitsTensors = true;
    // The product's own range must not already rest on the limit.
    Term room = terms.constant(limit);
    for (Term extent : ArrayRef(extents).drop_back())
      room = terms.floorDivide(room, extent);
    fits = terms.all({fits, terms.lessEqual(extents.back(), room)});
    terms.limitProduct(extents, limit);
  }
}

void Domain::addLaunchRules() {
  SmallVector<Term> rules = {accepted};
  for (unsigned axis = 0; axis < 3; ++axis) {
    Term count = translate(kernel->grid[axis]);
    rules.push_back(terms.within(count, {1, kMaxGrid[axis]}));
    rules.push_back(terms.lessEqual(
        terms.modulo(count, terms.constant(kernel->cluster[axis])),
        Terms::kFalse));
    grid[axis] = terms.max(terms.min(count, terms.constant(kMaxGrid[axis])),
                           Terms::kTrue);
    cta[axis] = terms.variable(Source::Cta, axis, Terms::kFalse,
                               terms.offset(grid[axis], -1));
  }
  if (kernel->cooperative)
    rules.push_back(terms.lessEqual(terms.product(grid), getResidentCtas()));
  rules.push_back(fitsTensorMaps(*kernel, sizes));
  accepted = terms.all(rules);
}

Term Domain::fitsTensorMaps(const plan::Kernel &launched,
                            ArrayRef<Term> bound) {
  SmallVector<Term> rules;
  for (const plan::Parameter &map : launched.parameters) {
    if (map.kind != plan::Parameter::Kind::TensorMap)
      continue;
    const plan::Argument &tensor = launched.signature.arguments[map.index];
    auto isAligned = [&](Term bytes) {
      return terms.lessEqual(
          terms.modulo(bytes, terms.constant(kTmaGlobalAlignment)),
          Terms::kFalse);
    };
    SmallVector<Term> aligned, empty;
    Term bytes = terms.constant(getByteWidth(tensor.dtype));
    for (size_t d = tensor.shape.size(); d-- > 0;) {
      Term extent = translate(tensor.shape[d], bound);
      bool isLast = d + 1 == tensor.shape.size();
      empty.push_back(terms.lessEqual(extent, Terms::kFalse));
      if (!isLast && !tensor.strided)
        aligned.push_back(terms.any(
            {isAligned(bytes), terms.lessEqual(extent, Terms::kTrue)}));
      if (isAligned(bytes) == Terms::kTrue)
        continue;
      bytes = terms.multiply(bytes, extent);
      if (isLast && map.stores)
        aligned.push_back(isAligned(bytes));
    }
    rules.push_back(terms.any({terms.any(empty), terms.all(aligned)}));
  }
  return terms.all(rules);
}

Term Domain::getResidentCtas() {
  unsigned cluster =
      kernel->cluster[0] * kernel->cluster[1] * kernel->cluster[2];
  int64_t occupancy = machine::getResidentCtas(*kernel, cluster) / cluster;
  Term clusters = terms.floorDivide(terms.scale(multiprocessors, occupancy),
                                    terms.constant(cluster));
  return terms.scale(terms.max(clusters, Terms::kTrue), cluster);
}

Term Domain::isNonZero(Term value) {
  const Node &node = terms[value];
  if (node.kind == Node::Kind::Select && node.operands[1] == Terms::kTrue &&
      node.operands[2] == Terms::kFalse)
    return node.operands[0];
  return terms.negate(terms.equal(value, Terms::kFalse));
}

Term Domain::translate(const plan::Expr &expr, ArrayRef<Term> bound) {
  SmallVector<Term, 3> in;
  for (const plan::Expr &operand : expr.operands)
    in.push_back(translate(operand, bound));
  auto areFlags = [&] {
    return llvm::all_of(
        in, [&](Term term) { return Range{0, 1}.contains(terms.range(term)); });
  };
  // A launch with a divisor of zero is refused, so any result will do there.
  auto divide = [&](Term (Terms::*positive)(Term, Term), int64_t sign) {
    Term flipped =
        (terms.*positive)(terms.scale(in[0], -1), terms.scale(in[1], -1));
    return terms.select(terms.nonNegative(in[1]),
                        (terms.*positive)(in[0], in[1]),
                        terms.scale(flipped, sign));
  };
  switch (expr.kind) {
  case Operator::Constant:
    return terms.constant(expr.value);
  case Operator::Size:
    return bound[expr.value];
  case Operator::Multiprocessors:
    return multiprocessors;
  case Operator::ResidentCtas:
    return kernel ? getResidentCtas() : multiprocessors;
  case Operator::Add:
    return terms.add(in[0], in[1]);
  case Operator::Sub:
    return terms.subtract(in[0], in[1]);
  case Operator::Mul:
    return terms.multiply(in[0], in[1]);
  case Operator::Div:
    return divide(&Terms::truncatingDivide, 1);
  case Operator::Rem:
    return divide(&Terms::truncatingModulo, -1);
  case Operator::FloorDiv:
    return divide(&Terms::floorDivide, 1);
  case Operator::CeilDiv:
    return divide(&Terms::ceilDivide, 1);
  case Operator::Min:
    return terms.min(in[0], in[1]);
  case Operator::Max:
    return terms.max(in[0], in[1]);
  case Operator::And:
    return areFlags() ? terms.toInteger(
                            terms.all({isNonZero(in[0]), isNonZero(in[1])}))
                      : terms.bitwise(Node::Kind::BitAnd, in[0], in[1]);
  case Operator::Or:
    return areFlags() ? terms.toInteger(
                            terms.any({isNonZero(in[0]), isNonZero(in[1])}))
                      : terms.bitwise(Node::Kind::BitOr, in[0], in[1]);
  case Operator::Xor:
    return terms.bitwise(Node::Kind::BitXor, in[0], in[1]);
  case Operator::ShiftLeft:
    return terms.multiply(in[0], terms.powerOfTwo(in[1]));
  case Operator::ShiftRight:
    return terms.floorDivide(in[0], terms.powerOfTwo(in[1]));
  case Operator::Equal:
    return terms.toInteger(terms.equal(in[0], in[1]));
  case Operator::NotEqual:
    return terms.toInteger(terms.negate(terms.equal(in[0], in[1])));
  case Operator::Less:
    return terms.toInteger(terms.less(in[0], in[1]));
  case Operator::LessEqual:
    return terms.toInteger(terms.lessEqual(in[0], in[1]));
  case Operator::Select:
    return terms.select(isNonZero(in[0]), in[1], in[2]);
  }
  llvm_unreachable("unknown operator");
}

Term Domain::getClusterRank() {
  Term rank = Terms::kFalse;
  for (unsigned axis = 3; axis-- > 0;)
    rank = terms.add(
        terms.scale(rank, kernel->cluster[axis]),
        terms.modulo(cta[axis], terms.constant(kernel->cluster[axis])));
  return rank;
}

Term Domain::getScalar(unsigned argument) {
  const plan::Argument &scalar = signature.arguments[argument];
  for (auto [size, term] : llvm::zip(signature.sizes, sizes))
    if (scalar.dtype == DataType::I32 && size.name == scalar.name)
      return term;
  Range range = Range::ofWidth(8 * getByteWidth(scalar.dtype));
  return terms.variable(Source::Scalar, argument, terms.constant(range.min),
                        terms.constant(range.max));
}

Term Domain::getElement(unsigned argument, ArrayRef<Term> position) {
  const plan::Argument &tensor = signature.arguments[argument];
  const plan::Precondition &promise = tensor.precondition;
  Range range = Range::ofWidth(8 * getByteWidth(tensor.dtype));
  if (tensor.access != plan::Access::In)
    return terms.fresh(Source::Untracked, range);
  Term min = terms.constant(range.min), max = terms.constant(range.max);
  if (promise.min)
    min = terms.max(min, translate(*promise.min));
  if (promise.max)
    max = terms.min(max, translate(*promise.max));
  return terms.variable(Source::Element, argument, min, max, position);
}

std::optional<Term> Domain::getVariable(unsigned size) const {
  const Node &node = terms[sizes[size]];
  if (node.operands.empty())
    return std::nullopt;
  return node.kind == Node::Kind::Sum ? node.operands.front() : sizes[size];
}

Point Domain::pointAt(ArrayRef<int64_t> values, unsigned devices) const {
  Point point = {{multiprocessors, devices}};
  for (auto [index, allowed] : llvm::enumerate(progressions))
    if (std::optional<Term> variable = getVariable(index))
      point[*variable] =
          llvm::divideCeilSigned(values[index] - allowed.first, allowed.step);
  return point;
}

static SmallVector<Term> findVariables(const Terms &terms, Term root,
                                       Source source) {
  SmallVector<Term> found;
  if (terms.dependsOn(root, setOf(source)))
    for (Term term : terms.cone(root))
      if (terms[term].kind == Node::Kind::Variable &&
          terms[term].source == source)
        found.push_back(term);
  return found;
}

/// Adds what the launch checks, and what ties elements of one tensor together.
Term Domain::withFacts(Term goal) {
  SmallVector<Term> facts = {goal, accepted};
  SmallVector<Term> elements = findVariables(terms, goal, Source::Element);
  if (elements.size() > kMaxRelatedElements)
    elements.resize(kMaxRelatedElements);
  for (auto [count, a] : llvm::enumerate(elements)) {
    for (Term b : ArrayRef(elements).take_front(count)) {
      ArrayRef<Term> at = ArrayRef(terms[a].operands).drop_front(2);
      ArrayRef<Term> other = ArrayRef(terms[b].operands).drop_front(2);
      if (terms[a].constant != terms[b].constant || at.empty())
        continue;
      const plan::Argument &tensor = signature.arguments[terms[a].constant];
      Term sameRow = Terms::kTrue;
      for (auto [i, j] : llvm::zip(at.drop_back(), other))
        sameRow = terms.all({sameRow, terms.equal(i, j)});
      Term same = terms.all({sameRow, terms.equal(at.back(), other.back())});
      facts.push_back(terms.implies(same, terms.equal(a, b)));
      if (tensor.precondition.distinct)
        facts.push_back(terms.implies(
            terms.all({terms.equal(a, b), terms.nonNegative(a)}), same));
      if (!tensor.precondition.sorted || at.size() != tensor.shape.size())
        continue;
      facts.push_back(terms.implies(
          terms.all({sameRow, terms.less(at.back(), other.back())}),
          terms.lessEqual(a, b)));
      facts.push_back(terms.implies(
          terms.all({sameRow, terms.less(other.back(), at.back())}),
          terms.lessEqual(b, a)));
    }
  }
  return terms.all(facts);
}

bool Domain::isImpossible(Term goal) {
  if (goal == Terms::kFalse)
    return true;
  if (auto found = hints.find(goal); found != hints.end())
    return !found->second;
  Point hint;
  bool refuted = false;
  if (hints.size() < kMaxProofs) {
    Term condition = withFacts(goal);
    if (std::optional<Point> point = glance(terms, withLimits(goal)))
      hint = std::move(*point);
    else
      refuted = refute(terms, condition, &hint);
  }
  hints[goal] = refuted ? std::nullopt : std::optional(std::move(hint));
  return refuted;
}

Solution Domain::solve(Term goal, bool likely) {
  if (goal == Terms::kFalse || (!likely && isImpossible(goal)))
    return {true, std::nullopt};
  auto [place, isNew] = solutions.try_emplace({goal, likely});
  Solution &solution = place->second;
  if (!isNew || solutions.size() > kMaxSearches)
    return solution;
  Term condition = withLimits(goal);
  std::optional<Point> point = climb(terms, condition, {});
  if (!point && isImpossible(goal))
    return solution = {true, std::nullopt};
  if (!point)
    point = climb(terms, condition, hints[goal].value_or(Point()));
  if (!point)
    point = search(terms, condition);
  if (point)
    solution.point = shrink(terms, condition, *point);
  return solution;
}

std::optional<Point> Domain::solveFrom(Term goal, const Point &start) {
  return climb(terms, withLimits(goal), start);
}

bool Domain::meets(Term goal, const Point &point) {
  return evaluate(withLimits(goal), point) != 0;
}

int64_t Domain::evaluate(Term term, const Point &point) const {
  Evaluator evaluator(terms, term);
  evaluator.evaluate(point);
  return evaluator[term];
}

Case Domain::toCase(const Point &point, Term goal) {
  SmallVector<Term> roots = {goal, multiprocessors};
  llvm::append_range(roots, sizes);
  llvm::append_range(roots, grid);
  llvm::append_range(roots, cta);
  Evaluator values(terms, roots);
  values.evaluate(point);

  Case chosen;
  for (Term size : sizes)
    chosen.sizes.push_back(values[size]);
  chosen.multiprocessors = values[multiprocessors];
  for (auto [index, argument] : llvm::enumerate(signature.arguments))
    if (!argument.isTensor && !isFloat(argument.dtype) &&
        terms.dependsOn(getScalar(index), setOf(Source::Scalar)))
      chosen.scalars[index] = evaluate(getScalar(index), point);
  if (!kernel)
    return chosen;
  chosen.grid = {values[grid[0]], values[grid[1]], values[grid[2]]};
  uint64_t cluster = 0;
  for (unsigned axis = 3; axis-- > 0;)
    cluster = cluster * (values[grid[axis]] / kernel->cluster[axis]) +
              values[cta[axis]] / kernel->cluster[axis];
  chosen.clusters = {cluster};
  for (Term element : findVariables(terms, goal, Source::Element)) {
    const Node &node = terms[element];
    const plan::Argument &tensor = signature.arguments[node.constant];
    uint64_t offset = 0;
    for (auto [index, extent] :
         llvm::zip(ArrayRef(node.operands).drop_front(2), tensor.shape))
      offset = offset * evaluate(translate(extent), point) + values[index];
    chosen.elements[{node.constant, offset}] = values[element];
  }
  return chosen;
}
