//===- Finding.h - Faults and hints as data -------------------------------===//

#ifndef CAKE_FINDINGS_FINDING_H
#define CAKE_FINDINGS_FINDING_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace llvm::json {
class Value;
} // namespace llvm::json

namespace cake {

enum class Gate : uint8_t { Safety, Conformance, Consistency, Schedule, Hint };
enum class Severity : uint8_t { Error, Warning, Hint };

enum class Rule : uint8_t {
#define CAKE_RULE(ID, NAME, GATE, SEVERITY, SUMMARY) ID,
#include "cake/Findings/Rules.def"
#undef CAKE_RULE
};

struct RuleInfo {
  Rule rule;
  llvm::StringLiteral name;
  Gate gate;
  Severity severity;
  llvm::StringLiteral summary;
};

llvm::ArrayRef<RuleInfo> getRules();
const RuleInfo &getInfo(Rule rule);
std::optional<Rule> findRule(llvm::StringRef name);
llvm::StringRef getName(Gate gate);
llvm::StringRef getName(Severity severity);

/// A place in the author's source. Lines and columns count from 1.
struct SourceLocation {
  std::string file;
  unsigned line = 0;
  unsigned column = 0;
};

struct Note {
  SourceLocation location;
  std::string message;
};

/// One cause of trouble. Empty fields do not apply.
struct Finding {
  Rule rule = Rule::InvalidIr;
  std::string message;
  SourceLocation location;
  /// The other parties, and the calls that led to `location`.
  std::vector<Note> notes;
  /// A proposed fix.
  std::string help;
  std::string role;
  std::string resource;
  std::optional<int64_t> stage;
  /// The sizes that show it.
  std::vector<std::pair<std::string, int64_t>> shape;

  bool isError() const { return getInfo(rule).severity == Severity::Error; }
};

llvm::json::Value toJSON(const SourceLocation &location);
llvm::json::Value toJSON(const Finding &finding);

} // namespace cake

#endif // CAKE_FINDINGS_FINDING_H
