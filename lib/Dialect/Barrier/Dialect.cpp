//===- Dialect.cpp - Generated code and syntax of the cake_bar dialect ----===//

#include "cake/Dialect/Barrier/Barrier.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace cake;
using namespace cake::bar;

#include "cake/Dialect/Barrier/Dialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "cake/Dialect/Barrier/Types.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "cake/Dialect/Barrier/Attrs.cpp.inc"
#define GET_OP_CLASSES
#include "cake/Dialect/Barrier/Ops.cpp.inc"

void BarrierDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "cake/Dialect/Barrier/Types.cpp.inc"
      >();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "cake/Dialect/Barrier/Attrs.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "cake/Dialect/Barrier/Ops.cpp.inc"
      >();
}

/// Parses `keyword case` into `value`, if the keyword is there.
template <typename Enum>
static ParseResult parseClause(AsmParser &parser, StringRef keyword,
                               Enum &value) {
  if (failed(parser.parseOptionalKeyword(keyword)))
    return success();
  FailureOr<Enum> parsed = FieldParser<Enum>::parse(parser);
  value = parsed.value_or(value);
  return failure(failed(parsed));
}

static PartyAttr parseParty(AsmParser &parser) {
  std::string role;
  unsigned instances = 0;
  By by = By::Warp;
  From from = From::Local;
  if (parser.parseString(&role) ||
      (succeeded(parser.parseOptionalKeyword("instances")) &&
       parser.parseInteger(instances)) ||
      parseClause(parser, "by", by) || parseClause(parser, "from", from))
    return {};
  return PartyAttr::get(parser.getContext(),
                        parser.getBuilder().getStringAttr(role), instances, by,
                        from);
}

static void printParty(AsmPrinter &printer, PartyAttr party) {
  printer << party.getRole();
  if (party.getInstances() != 0)
    printer << " instances " << party.getInstances();
  if (party.getBy() != By::Warp)
    printer << " by " << stringifyEnum(party.getBy());
  if (party.getFrom() != From::Local)
    printer << " from " << stringifyEnum(party.getFrom());
}

Attribute PartyAttr::parse(AsmParser &parser, Type) {
  if (parser.parseLess())
    return {};
  PartyAttr party = parseParty(parser);
  return party && !parser.parseGreater() ? party : nullptr;
}

void PartyAttr::print(AsmPrinter &printer) const {
  printer << "<";
  printParty(printer, *this);
  printer << ">";
}

ParseResult bar::parseParties(OpAsmParser &parser, ArrayAttr &parties) {
  SmallVector<Attribute> list;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
        return success(list.emplace_back(parseParty(parser)) != nullptr);
      }))
    return failure();
  parties = parser.getBuilder().getArrayAttr(list);
  return success();
}

void bar::printParties(OpAsmPrinter &printer, Operation *, ArrayAttr parties) {
  printer << "[";
  llvm::interleaveComma(parties.getAsRange<PartyAttr>(), printer,
                        [&](PartyAttr party) { printParty(printer, party); });
  printer << "]";
}
