//===- Finding.cpp - Faults and hints as data -----------------------------===//

#include "cake/Findings/Finding.h"

#include "llvm/Support/JSON.h"

using namespace cake;
namespace json = llvm::json;

static constexpr RuleInfo kRules[] = {
#define CAKE_RULE(ID, NAME, GATE, SEVERITY, SUMMARY)                           \
  {Rule::ID, NAME, Gate::GATE, Severity::SEVERITY, SUMMARY},
#include "cake/Findings/Rules.def"
#undef CAKE_RULE
};

llvm::ArrayRef<RuleInfo> cake::getRules() { return kRules; }

const RuleInfo &cake::getInfo(Rule rule) {
  return kRules[static_cast<unsigned>(rule)];
}

std::optional<Rule> cake::findRule(llvm::StringRef name) {
  for (const RuleInfo &info : kRules)
    if (info.name == name)
      return info.rule;
  return std::nullopt;
}

llvm::StringRef cake::getName(Gate gate) {
  static constexpr llvm::StringLiteral kNames[] = {
      "safety", "conformance", "consistency", "schedule", "hint"};
  return kNames[static_cast<unsigned>(gate)];
}

llvm::StringRef cake::getName(Severity severity) {
  static constexpr llvm::StringLiteral kNames[] = {"error", "warning", "hint"};
  return kNames[static_cast<unsigned>(severity)];
}

/// Names and messages quote the author's text, which may not be UTF-8.
static std::string text(llvm::StringRef value) {
  return json::isUTF8(value) ? value.str() : json::fixUTF8(value);
}

json::Value cake::toJSON(const SourceLocation &location) {
  return json::Object{{"file", text(location.file)},
                      {"line", location.line},
                      {"column", location.column}};
}

json::Value cake::toJSON(const Finding &finding) {
  const RuleInfo &info = getInfo(finding.rule);
  json::Array notes;
  for (const Note &note : finding.notes)
    notes.push_back(json::Object{{"location", note.location},
                                 {"message", text(note.message)}});
  json::Object result{{"rule", info.name},
                      {"gate", getName(info.gate)},
                      {"severity", getName(info.severity)},
                      {"message", text(finding.message)},
                      {"location", finding.location},
                      {"notes", std::move(notes)},
                      {"help", text(finding.help)}};
  if (!finding.role.empty())
    result["role"] = text(finding.role);
  if (!finding.resource.empty())
    result["resource"] = text(finding.resource);
  if (finding.stage)
    result["stage"] = *finding.stage;
  if (!finding.shape.empty()) {
    json::Object shape;
    for (const auto &[name, value] : finding.shape)
      shape[text(name)] = value;
    result["shape"] = std::move(shape);
  }
  return result;
}
