//===- EntryOps.cpp - Kernels and programs --------------------------------===//

#include "cake/Dialect/Base/Diagnostics.h"
#include "cake/Dialect/Cake/Cake.h"
#include "cake/Dialect/Cake/Version.h"
#include "cake/Target/Target.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace cake;

static LogicalResult verifyVersion(Location loc, Attribute stated) {
  if (!stated)
    return success();
  auto version = dyn_cast<IntegerAttr>(stated);
  if (!version || !version.getValue().isStrictlyPositive())
    return report(loc, Rule::InvalidIr)
           << "`" << kIrVersionName << "` must be a positive integer, but got "
           << stated;
  if (version.getValue().sgt(kIrVersion))
    return (report(loc, Rule::InvalidIr)
            << "this has version " << version.getValue().getLimitedValue()
            << " of cake-ir, but this CAKE reads up to version " << kIrVersion)
        .help("upgrade CAKE");
  return success();
}

//===----------------------------------------------------------------------===//
// Syntax
//===----------------------------------------------------------------------===//

/// Parses `@name(%a: type, %b: type as "name")`. An argument without `as` is
/// named after its value.
static ParseResult
parseSignature(OpAsmParser &parser, OperationState &state,
               SmallVectorImpl<OpAsmParser::Argument> &arguments) {
  StringAttr symbol;
  SmallVector<Attribute> names;
  auto parseArgument = [&]() -> ParseResult {
    OpAsmParser::Argument &argument = arguments.emplace_back();
    if (parser.parseArgument(argument, /*allowType=*/true))
      return failure();
    std::string name = argument.ssaName.name.drop_front().str();
    if (succeeded(parser.parseOptionalKeyword("as")) &&
        parser.parseString(&name))
      return failure();
    names.push_back(parser.getBuilder().getStringAttr(name));
    return success();
  };
  if (parser.parseSymbolName(symbol, SymbolTable::getSymbolAttrName(),
                             state.attributes) ||
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren,
                                     parseArgument))
    return failure();
  state.addAttribute("names", parser.getBuilder().getArrayAttr(names));
  return success();
}

static ParseResult parseBody(OpAsmParser &parser, OperationState &state,
                             ArrayRef<OpAsmParser::Argument> arguments) {
  Region *body = state.addRegion();
  // The body of a later version may not even parse.
  if (parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
      failed(verifyVersion(state.location,
                           state.attributes.get(kIrVersionName))) ||
      parser.parseRegion(*body, arguments))
    return failure();
  if (body->empty())
    body->emplaceBlock();
  return success();
}

template <typename Entry>
static void printSignature(OpAsmPrinter &printer, Entry op) {
  printer << " ";
  printer.printSymbolName(op.getSymName());
  printer << "(";
  llvm::interleaveComma(
      op.getBody()->getArguments(), printer, [&](BlockArgument argument) {
        std::string printed;
        llvm::raw_string_ostream stream(printed);
        printer.printOperand(argument, stream);
        printer.printRegionArgument(argument);
        auto name = cast<StringAttr>(op.getNames()[argument.getArgNumber()]);
        if (StringRef(printed).drop_front() != name)
          printer << " as " << name;
      });
  printer << ")";
}

template <typename Entry>
static void printBody(OpAsmPrinter &printer, Entry op) {
  printer.printOptionalAttrDictWithKeyword(op->getAttrs(),
                                           Entry::getAttributeNames());
  printer << " ";
  printer.printRegion(op.getBodyRegion(), /*printEntryBlockArgs=*/false);
}

static void nameArguments(Region &region, ArrayAttr names,
                          OpAsmSetValueNameFn setName) {
  if (!names)
    return;
  for (auto [argument, name] : llvm::zip(region.getArguments(), names))
    if (auto text = dyn_cast<StringAttr>(name))
      setName(argument, text);
}

ParseResult KernelOp::parse(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::Argument> arguments;
  std::string target;
  if (parseSignature(parser, state, arguments) ||
      parser.parseKeyword("target") || parser.parseString(&target))
    return failure();
  Builder &builder = parser.getBuilder();
  state.addAttribute("target", builder.getStringAttr(target));
  StringRef clause;
  while (succeeded(parser.parseOptionalKeyword(
      &clause, {"warps", "cluster", "occupancy", "cooperative"}))) {
    Attribute value;
    int32_t count = 0;
    if (clause == "cooperative")
      value = builder.getUnitAttr();
    else if (clause == "cluster")
      value = DenseI64ArrayAttr::parse(parser, Type());
    else if (succeeded(parser.parseInteger(count)))
      value = builder.getI32IntegerAttr(count);
    if (!value)
      return failure();
    state.attributes.set(clause, value);
  }
  return parseBody(parser, state, arguments);
}

void KernelOp::print(OpAsmPrinter &printer) {
  printSignature(printer, *this);
  printer << " target " << getTargetAttr();
  if (std::optional<uint32_t> warps = getWarps())
    printer << " warps " << *warps;
  if (DenseI64ArrayAttr cluster = getClusterAttr()) {
    printer << " cluster ";
    cluster.print(printer);
  }
  if (std::optional<uint32_t> occupancy = getOccupancy())
    printer << " occupancy " << *occupancy;
  if (getCooperative())
    printer << " cooperative";
  printBody(printer, *this);
}

void KernelOp::getAsmBlockArgumentNames(Region &region,
                                        OpAsmSetValueNameFn setName) {
  nameArguments(region, getNamesAttr(), setName);
}

ParseResult ProgramOp::parse(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::Argument> arguments;
  return failure(parseSignature(parser, state, arguments) ||
                 parseBody(parser, state, arguments));
}

void ProgramOp::print(OpAsmPrinter &printer) {
  printSignature(printer, *this);
  printBody(printer, *this);
}

void ProgramOp::getAsmBlockArgumentNames(Region &region,
                                         OpAsmSetValueNameFn setName) {
  nameArguments(region, getNamesAttr(), setName);
}

//===----------------------------------------------------------------------===//
// Verifiers
//===----------------------------------------------------------------------===//

/// Checks the version, the arguments, and that they set each size that the body
/// names.
static LogicalResult verifySignature(Operation *op, ArrayAttr names) {
  if (failed(verifyVersion(op->getLoc(), op->getAttr(kIrVersionName))))
    return failure();
  Block &body = op->getRegion(0).front();
  if (names.size() != body.getNumArguments())
    return op->emitOpError() << "needs one name for each argument";
  llvm::StringSet<> seen, settable, declared;
  for (auto [argument, name] :
       llvm::zip(body.getArguments(), names.getAsValueRange<StringAttr>())) {
    if (name.empty() || !seen.insert(name).second)
      return report(op->getLoc(), Rule::InvalidIr)
             << "each argument needs a name of its own, but got `" << name
             << "`";
    Type type = argument.getType();
    if (type.isSignlessInteger(32))
      settable.insert(name);
    if (type.isSignlessInteger(32) || type.isSignlessInteger(64) ||
        type.isF32())
      continue;
    auto tensor = dyn_cast<GlobalTensorType>(type);
    if (!tensor || llvm::any_of(tensor.getShape(), llvm::IsaPred<UnitAttr>))
      return report(op->getLoc(), Rule::UnsupportedOp)
             << "`" << name << "` must be an i32, an i64, an f32, or a tensor "
             << "of constant or named sizes, but got " << type;
    for (Attribute dimension : tensor.getShape())
      if (auto size = dyn_cast<StringAttr>(dimension))
        settable.insert(size.getValue());
  }

  auto verifySet = [&](Location loc, StringRef name) -> LogicalResult {
    if (settable.contains(name))
      return success();
    return (report(loc, Rule::InvalidIr)
            << "no argument sets the size `" << name << "`")
        .help("name it in a tensor's shape, or add an i32 argument of that "
              "name");
  };
  for (SizeOp size : body.getOps<SizeOp>()) {
    if (failed(verifySet(size.getLoc(), size.getName())))
      return failure();
    if (!declared.insert(size.getName()).second)
      return report(size.getLoc(), Rule::InvalidIr)
             << "the size `" << size.getName() << "` is declared twice";
  }
  auto workspaces = llvm::to_vector(body.getOps<WorkspaceOp>());
  for (RouteOp route : body.getOps<RouteOp>())
    llvm::append_range(workspaces, route.getOps<WorkspaceOp>());
  for (WorkspaceOp workspace : workspaces)
    for (Attribute dimension : workspace.getType().getShape())
      if (auto size = dyn_cast<StringAttr>(dimension))
        if (failed(verifySet(workspace.getLoc(), size)))
          return failure();
  return success();
}

LogicalResult ProgramOp::verifyRegions() {
  if (getSymName().empty())
    return emitOpError() << "needs a name";
  return verifySignature(*this, getNames());
}

LogicalResult KernelOp::verifyRegions() {
  StringRef name = getSymName();
  if (name.empty() || llvm::isDigit(name.front()) ||
      !llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; }))
    return report(getLoc(), Rule::InvalidIr)
           << "a kernel's name must be an ASCII identifier, but got `" << name
           << "`";
  const Target *target = findTarget(getTarget());
  if (!target) {
    InFlightFinding finding = report(getLoc(), Rule::UnsupportedOp);
    finding << "unknown target `" << getTarget() << "`; the targets are";
    for (const Target &known : getTargets())
      finding << " " << known.name;
    return finding;
  }
  ArrayRef<int64_t> cluster = getCluster().value_or(ArrayRef<int64_t>());
  int64_t limit = target->maxClusterSize;
  if (cluster.size() > 3 ||
      llvm::any_of(cluster, [&](int64_t n) { return n < 1 || n > limit; }) ||
      getClusterSize() > limit)
    return report(getLoc(), Rule::LaunchLimit)
           << "needs a cluster of at most 3 dimensions and 1 to " << limit
           << " CTAs, but got [" << cluster << "]";
  return verifySignature(*this, getNames());
}

std::array<unsigned, 3> KernelOp::getClusterShape() {
  std::array<unsigned, 3> shape = {1, 1, 1};
  if (std::optional<ArrayRef<int64_t>> cluster = getCluster())
    llvm::copy(cluster->take_front(shape.size()), shape.begin());
  return shape;
}

unsigned KernelOp::getClusterSize() {
  return llvm::product_of(getClusterShape());
}
