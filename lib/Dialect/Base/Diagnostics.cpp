//===- Diagnostics.cpp - Findings as MLIR diagnostics, and back -----------===//
//
// The text of a diagnostic starts with "[rule] ". Its help is a note that
// starts with "help: ". The other fields travel as metadata: pairs of name and
// value.
//
//===----------------------------------------------------------------------===//

#include "cake/Dialect/Base/Diagnostics.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace cake;

static constexpr llvm::StringLiteral kHelp = "help: ";
static constexpr llvm::StringLiteral kSize = "size ";

static InFlightDiagnostic begin(Location loc, Rule rule) {
  const RuleInfo &info = getInfo(rule);
  InFlightDiagnostic diagnostic =
      info.severity == Severity::Error     ? emitError(loc)
      : info.severity == Severity::Warning ? emitWarning(loc)
                                           : emitRemark(loc);
  diagnostic << "[" << info.name << "] ";
  return diagnostic;
}

static void addField(InFlightDiagnostic &diagnostic, const Twine &name,
                     Attribute value) {
  auto &metadata = diagnostic.getUnderlyingDiagnostic()->getMetadata();
  metadata.emplace_back(Attribute(StringAttr::get(value.getContext(), name)));
  metadata.emplace_back(value);
}

InFlightFinding::InFlightFinding(Location loc, Rule rule)
    : loc(loc), diagnostic(begin(loc, rule)) {}

InFlightFinding &InFlightFinding::note(Location at, const Twine &message) {
  diagnostic.attachNote(at) << message;
  return *this;
}

InFlightFinding &InFlightFinding::help(const Twine &message) {
  return note(loc, kHelp + message);
}

InFlightFinding &InFlightFinding::role(StringRef name) {
  addField(diagnostic, "role", StringAttr::get(loc.getContext(), name));
  return *this;
}

InFlightFinding &InFlightFinding::resource(StringRef name) {
  addField(diagnostic, "resource", StringAttr::get(loc.getContext(), name));
  return *this;
}

void cake::emitFinding(MLIRContext *context, const Finding &finding) {
  auto locate = [&](const SourceLocation &place) -> Location {
    if (place.file.empty())
      return UnknownLoc::get(context);
    return FileLineColLoc::get(context, place.file, place.line, place.column);
  };
  Builder builder(context);
  Location loc = locate(finding.location);
  InFlightDiagnostic diagnostic = begin(loc, finding.rule);
  diagnostic << Twine(finding.message);
  for (const Note &note : finding.notes)
    diagnostic.attachNote(locate(note.location)) << Twine(note.message);
  if (!finding.help.empty())
    diagnostic.attachNote(loc) << Twine(kHelp) + finding.help;
  addField(diagnostic, "role", builder.getStringAttr(finding.role));
  addField(diagnostic, "resource", builder.getStringAttr(finding.resource));
  if (finding.stage)
    addField(diagnostic, "stage", builder.getI64IntegerAttr(*finding.stage));
  for (const auto &[name, value] : finding.shape)
    addField(diagnostic, Twine(kSize) + name, builder.getI64IntegerAttr(value));
}

static void readField(Finding &finding, StringRef name, Attribute value) {
  if (auto text = dyn_cast<StringAttr>(value)) {
    if (name == "role")
      finding.role = text.str();
    else if (name == "resource")
      finding.resource = text.str();
  } else if (auto number = dyn_cast<IntegerAttr>(value)) {
    if (name == "stage")
      finding.stage = number.getInt();
    else if (name.consume_front(kSize))
      finding.shape.emplace_back(name.str(), number.getInt());
  }
}

Finding cake::toFinding(Diagnostic &diagnostic) {
  Finding finding;
  finding.message = diagnostic.str();
  auto [tag, text] = StringRef(finding.message).split("] ");
  std::optional<Rule> rule =
      tag.consume_front("[") ? findRule(tag) : std::nullopt;
  if (rule) {
    finding.rule = *rule;
    finding.message = text.str();
    ArrayRef<DiagnosticArgument> fields = diagnostic.getMetadata();
    for (; fields.size() >= 2; fields = fields.drop_front(2))
      readField(finding, cast<StringAttr>(fields[0].getAsAttribute()),
                fields[1].getAsAttribute());
  }
  finding.location = getSourceLocation(diagnostic.getLocation());
  finding.notes = getCallNotes(diagnostic.getLocation());
  for (Diagnostic &note : diagnostic.getNotes()) {
    std::string message = note.str();
    if (StringRef(message).starts_with(kHelp))
      finding.help = message.substr(kHelp.size());
    else
      finding.notes.push_back({getSourceLocation(note.getLocation()), message});
  }
  return finding;
}

SourceLocation cake::getSourceLocation(Location loc) {
  auto place = loc->findInstanceOf<FileLineColRange>();
  if (!place)
    return {};
  return {place.getFilename().str(), place.getStartLine(),
          place.getStartColumn()};
}

std::vector<Note> cake::getCallNotes(Location loc) {
  auto call = dyn_cast<CallSiteLoc>(loc);
  if (!call)
    return {};
  std::vector<Note> notes = getCallNotes(call.getCallee());
  notes.push_back({getSourceLocation(call.getCaller()), "called from here"});
  llvm::append_range(notes, getCallNotes(call.getCaller()));
  return notes;
}
