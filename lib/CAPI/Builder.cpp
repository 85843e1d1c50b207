//===- Builder.cpp - A generic builder of ops, for front ends -------------===//
//
// MLIR trusts its callers, so nothing reaches it unchecked: handles, scopes,
// properties and operand types are tested before any of an op's own code runs.
//
//===----------------------------------------------------------------------===//

#include "cake-c/Builder.h"

#include "Prune.h"
#include "Session.h"
#include "Support.h"
#include "cake/Dialect/Base/Diagnostics.h"
#include "cake/Dialect/Cake/Cake.h"
#include "cake/Dialect/Cake/Version.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/StringSaver.h"

using namespace mlir;
using namespace cake;

// MLIR walks regions, locations and text by recursion.
static constexpr size_t kMaxDepth = 256;
static constexpr int64_t kMaxVectorElements = 4096;

struct CakeBuilder {
  CakeBuilder() : module(ModuleOp::create(UnknownLoc::get(getContext()))) {
    locations.push_back({module->getLoc(), 0});
    blocks.push_back({module->getBody(), {0, 0}});
  }

  ~CakeBuilder() {
    for (Operation *op : discarded)
      op->destroy();
  }

  MLIRContext *getContext() { return session.getContext(); }

  CakeHandle getLocation(StringRef file, unsigned line, unsigned column,
                         CakeHandle caller);
  LogicalResult add(const CakeOpState &state, const CakeStringRef *types,
                    CakeHandleRange &results);
  LogicalResult open(const CakeOpState &state, ArrayRef<CakeStringRef> regions,
                     CakeHandleRange &handles);
  LogicalResult close(const CakeStringRef *types, CakeHandleRange &results);
  void discardOpen();
  CakeHandleRange getArguments(CakeHandle block) const;
  StringRef getType(CakeHandle value);
  FailureOr<std::string> finish();
  std::string takeFindings();

private:
  struct LocationEntry {
    Location loc;
    size_t depth;
  };
  struct BlockEntry {
    Block *block;
    CakeHandleRange arguments;
  };

  Attribute parse(const Twine &text, Location loc);
  FailureOr<TypeRange> parseTypes(CakeStringRef text, Location loc);
  bool isOpen(Block *block) const;
  Operation *place(const CakeOpState &state, unsigned numRegions);
  LogicalResult complete(Operation *draft, const CakeStringRef *types,
                         CakeHandleRange &results);
  FailureOr<SmallVector<Type>> inferTypes(Operation *&draft);
  CakeHandleRange keep(ValueRange range);
  void discard(Operation *op);

  Session session;
  OwningOpRef<ModuleOp> module;
  std::vector<LocationEntry> locations;
  std::vector<BlockEntry> blocks;
  std::vector<Value> values;
  /// Outermost first.
  SmallVector<Operation *> openOps;
  /// Out of the module but alive, since handles may point into them.
  std::vector<Operation *> discarded;
  llvm::StringMap<Attribute> parsed;
  llvm::DenseMap<Type, StringRef> typeNames;
  llvm::BumpPtrAllocator allocator;
};

/// Replaces `op`, whose results are unused, by one with other result types.
static Operation *withResults(Operation *op, TypeRange types) {
  Operation *result = Operation::create(
      op->getLoc(), op->getName(), types, op->getOperands(), NamedAttrList(),
      op->getPropertiesStorage(), BlockRange(), op->getNumRegions());
  for (auto [to, from] : llvm::zip(result->getRegions(), op->getRegions()))
    to.takeBody(from);
  op->getBlock()->getOperations().insert(op->getIterator(), result);
  op->erase();
  return result;
}

static bool isVisible(Value value, Block *block) {
  while (block != value.getParentBlock()) {
    Operation *parent = block->getParentOp();
    if (parent->hasTrait<OpTrait::IsIsolatedFromAbove>())
      return false;
    block = parent->getBlock();
  }
  return true;
}

static LogicalResult checkTerminators(Operation *op) {
  if (op->hasTrait<OpTrait::NoTerminator>())
    return success();
  for (Region &region : op->getRegions())
    if (region.front().empty() ||
        !region.front().back().hasTrait<OpTrait::IsTerminator>())
      return op->emitOpError("needs a terminator in each region");
  return success();
}

CakeHandle CakeBuilder::getLocation(StringRef file, unsigned line,
                                    unsigned column, CakeHandle caller) {
  LocationEntry entry{FileLineColLoc::get(getContext(), file, line, column), 0};
  if (caller != 0 && caller < locations.size() &&
      locations[caller].depth < kMaxDepth)
    entry = {CallSiteLoc::get(entry.loc, locations[caller].loc),
             locations[caller].depth + 1};
  locations.push_back(entry);
  return locations.size() - 1;
}

Attribute CakeBuilder::parse(const Twine &twine, Location loc) {
  std::string text = twine.str();
  Attribute &result = parsed[text];
  if (result)
    return result;
  size_t brackets = llvm::count_if(
      text, [](char c) { return StringRef("([{<").contains(c); });
  if (brackets > 4 * kMaxDepth) {
    emitError(loc) << "needs attributes and types of at most " << 4 * kMaxDepth
                   << " brackets, but got " << brackets;
    return {};
  }
  std::vector<Finding> &findings = session.getFindings();
  size_t before = findings.size();
  size_t read = 0;
  Attribute attribute = parseAttribute(text, getContext(), {}, &read);
  if (findings.size() == before && (!attribute || read != text.size()))
    emitError(loc) << "cannot parse `" << text << "`";
  if (findings.size() == before)
    return result = attribute;
  // The first finding has the cause, but a place in the text.
  findings.resize(before + 1);
  findings.back().location = getSourceLocation(loc);
  findings.back().notes = getCallNotes(loc);
  return {};
}

FailureOr<TypeRange> CakeBuilder::parseTypes(CakeStringRef text, Location loc) {
  Attribute attribute = parse("tuple<" + unwrap(text) + ">", loc);
  if (!attribute)
    return failure();
  ArrayRef<Type> types =
      cast<TupleType>(cast<TypeAttr>(attribute).getValue()).getTypes();
  return TypeRange(types);
}

bool CakeBuilder::isOpen(Block *block) const {
  return block == blocks.front().block ||
         llvm::is_contained(openOps, block->getParentOp());
}

CakeHandleRange CakeBuilder::keep(ValueRange range) {
  CakeHandleRange handles{static_cast<CakeHandle>(values.size()),
                          static_cast<uint32_t>(range.size())};
  llvm::append_range(values, range);
  return handles;
}

void CakeBuilder::discard(Operation *op) {
  op->dropAllReferences();
  op->remove();
  discarded.push_back(op);
}

/// Inserts a draft of the op: without results, and not yet verified.
Operation *CakeBuilder::place(const CakeOpState &state, unsigned numRegions) {
  Location loc =
      locations[state.location < locations.size() ? state.location : 0].loc;
  auto fail = [&](const Twine &message) -> Operation * {
    emitError(loc) << "`" << unwrap(state.name) << "` " << message.str();
    return nullptr;
  };
  std::optional<RegisteredOperationName> name =
      RegisteredOperationName::lookup(unwrap(state.name), getContext());
  if (!name)
    return fail("is not an op");
  if (state.block >= blocks.size() || !isOpen(blocks[state.block].block))
    return fail("needs a block of an op that is still open");
  Block *block = blocks[state.block].block;

  SmallVector<Value> operands;
  for (CakeHandle handle : ArrayRef(state.operands, state.numOperands)) {
    if (handle >= values.size() || !isVisible(values[handle], block))
      return fail("uses a value outside the block that defines it");
    auto vector = dyn_cast<VectorType>(values[handle].getType());
    if (vector &&
        (vector.getRank() != 1 || vector.getDimSize(0) > kMaxVectorElements))
      return fail("needs vectors of one dimension and at most " +
                  Twine(kMaxVectorElements) + " elements");
    operands.push_back(values[handle]);
  }

  auto attributes = cast_or_null<DictionaryAttr>(
      parse("{" + unwrap(state.attributes) + "}", loc));
  if (!attributes)
    return nullptr;
  for (NamedAttribute attribute : attributes)
    if (!llvm::is_contained(name->getAttributeNames(), attribute.getName()))
      return fail("has no attribute `" + attribute.getName().getValue() + "`");

  Operation *op = Operation::create(loc, *name, {}, operands, NamedAttrList(),
                                    nullptr, BlockRange(), numRegions);
  Block::iterator position = block->end();
  for (Operation *open : openOps)
    if (open->getBlock() == block)
      position = open->getIterator();
  block->getOperations().insert(position, op);
  if (!attributes.empty() &&
      failed(op->setPropertiesFromAttribute(
          attributes, [&] { return op->emitOpError(); }))) {
    op->erase();
    return nullptr;
  }
  return op;
}

/// Inference may take the operands and attributes for granted. An op's
/// generated verifier checks those first, then its results, then how they all
/// relate. So a draft with a result of no use is fit for inference if its first
/// fault is of the later kinds.
FailureOr<SmallVector<Type>> CakeBuilder::inferTypes(Operation *&draft) {
  SmallVector<Type> types;
  if (!isa<InferTypeOpInterface>(draft))
    return types;
  draft = withResults(draft, NoneType::get(getContext()));
  std::vector<Finding> &findings = session.getFindings();
  size_t before = findings.size();
  if (failed(draft->getName().verifyInvariants(draft))) {
    if (findings.size() == before)
      return failure();
    StringRef complaint =
        StringRef(findings.back().message).split(" op ").second;
    if (!complaint.starts_with("result #0") &&
        !complaint.starts_with("failed to verify that"))
      return failure();
    findings.resize(before);
  }
  if (succeeded(cast<InferTypeOpInterface>(draft).inferReturnTypes(
          getContext(), draft->getLoc(), draft->getOperands(),
          draft->getRawDictionaryAttrs(), draft->getPropertiesStorage(),
          draft->getRegions(), types)))
    return types;
  if (findings.size() == before)
    draft->emitOpError("has no result type for these operands");
  return failure();
}

LogicalResult CakeBuilder::complete(Operation *draft,
                                    const CakeStringRef *types,
                                    CakeHandleRange &results) {
  auto build = [&]() -> LogicalResult {
    if (failed(checkTerminators(draft)))
      return failure();
    if (types) {
      FailureOr<TypeRange> given = parseTypes(*types, draft->getLoc());
      if (failed(given))
        return failure();
      draft = withResults(draft, *given);
    } else {
      FailureOr<SmallVector<Type>> inferred = inferTypes(draft);
      if (failed(inferred))
        return failure();
      draft = withResults(draft, *inferred);
    }
    // A terminator is verified with its parent, which has no results yet.
    if (draft->hasTrait<OpTrait::IsTerminator>() &&
        draft->getNumResults() == 0 && draft->getNumRegions() == 0)
      return success();
    return verify(draft);
  };
  if (failed(build())) {
    discard(draft);
    return failure();
  }
  results = keep(draft->getResults());
  return success();
}

LogicalResult CakeBuilder::add(const CakeOpState &state,
                               const CakeStringRef *types,
                               CakeHandleRange &results) {
  Operation *draft = place(state, 0);
  return draft ? complete(draft, types, results) : failure();
}

LogicalResult CakeBuilder::open(const CakeOpState &state,
                                ArrayRef<CakeStringRef> regions,
                                CakeHandleRange &handles) {
  Operation *op = place(state, regions.size());
  if (!op)
    return failure();
  auto build = [&]() -> LogicalResult {
    if (openOps.size() >= kMaxDepth)
      return op->emitOpError()
             << "is nested more than " << kMaxDepth << " deep";
    for (auto [region, text] : llvm::zip(op->getRegions(), regions)) {
      FailureOr<TypeRange> types = parseTypes(text, op->getLoc());
      if (failed(types))
        return failure();
      Block &block = region.emplaceBlock();
      for (Type type : *types)
        block.addArgument(type, op->getLoc());
    }
    // The ops inside ask such a parent for its attributes.
    if (op->hasTrait<OpTrait::NoTerminator>())
      return op->getName().verifyInvariants(op);
    return success();
  };
  if (failed(build())) {
    op->erase();
    return failure();
  }
  handles = {static_cast<CakeHandle>(blocks.size()), op->getNumRegions()};
  for (Region &region : op->getRegions())
    blocks.push_back({&region.front(), keep(region.getArguments())});
  openOps.push_back(op);
  return success();
}

LogicalResult CakeBuilder::close(const CakeStringRef *types,
                                 CakeHandleRange &results) {
  if (openOps.empty())
    return emitError(module->getLoc(), "no op is open");
  return complete(openOps.pop_back_val(), types, results);
}

void CakeBuilder::discardOpen() {
  if (!openOps.empty())
    discard(openOps.pop_back_val());
}

CakeHandleRange CakeBuilder::getArguments(CakeHandle block) const {
  return block < blocks.size() ? blocks[block].arguments
                               : CakeHandleRange{0, 0};
}

StringRef CakeBuilder::getType(CakeHandle value) {
  if (value >= values.size())
    return "";
  Type type = values[value].getType();
  StringRef &name = typeNames[type];
  if (name.empty()) {
    std::string text;
    llvm::raw_string_ostream(text) << type;
    name = llvm::StringSaver(allocator).save(text);
  }
  return name;
}

FailureOr<std::string> CakeBuilder::finish() {
  if (!openOps.empty())
    return LogicalResult(openOps.back()->emitOpError("is still open"));
  if (failed(verify(*module)))
    return failure();
  blocks.clear();
  values.clear();
  pruneUnused(*module);
  for (Operation &entry : *module)
    if (isa<KernelOp, ProgramOp>(entry))
      entry.setAttr(kIrVersionName,
                    Builder(getContext()).getI64IntegerAttr(kIrVersion));
  return printWithLocations(*module);
}

std::string CakeBuilder::takeFindings() {
  llvm::json::Value findings = session.getFindingsJson();
  session.getFindings().clear();
  return llvm::formatv("{0}", findings).str();
}

CakeBuilder *cakeBuilderCreate(void) { return new CakeBuilder(); }

void cakeBuilderDestroy(CakeBuilder *builder) { delete builder; }

CakeHandle cakeBuilderGetLocation(CakeBuilder *builder, CakeStringRef file,
                                  uint32_t line, uint32_t column,
                                  CakeHandle caller) {
  return builder->getLocation(unwrap(file), line, column, caller);
}

bool cakeBuilderAddOp(CakeBuilder *builder, const CakeOpState *state,
                      const CakeStringRef *types, CakeHandleRange *results) {
  return succeeded(builder->add(*state, types, *results));
}

bool cakeBuilderOpenOp(CakeBuilder *builder, const CakeOpState *state,
                       const CakeStringRef *regions, size_t numRegions,
                       CakeHandleRange *blocks) {
  return succeeded(builder->open(*state, {regions, numRegions}, *blocks));
}

bool cakeBuilderCloseOp(CakeBuilder *builder, const CakeStringRef *types,
                        CakeHandleRange *results) {
  return succeeded(builder->close(types, *results));
}

void cakeBuilderDiscardOp(CakeBuilder *builder) { builder->discardOpen(); }

CakeHandleRange cakeBuilderGetArguments(CakeBuilder *builder,
                                        CakeHandle block) {
  return builder->getArguments(block);
}

CakeStringRef cakeBuilderGetType(CakeBuilder *builder, CakeHandle value) {
  StringRef name = builder->getType(value);
  return {name.data(), name.size()};
}

bool cakeBuilderFinish(CakeBuilder *builder, CakeString *text) {
  FailureOr<std::string> result = builder->finish();
  if (succeeded(result))
    *text = wrap(*result);
  return succeeded(result);
}

CakeString cakeBuilderTakeFindings(CakeBuilder *builder) {
  return wrap(builder->takeFindings());
}
