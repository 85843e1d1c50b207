//===- Report.cpp - A verdict and what it rests on ------------------------===//

#include "cake/Analysis/Report.h"

#include "llvm/Support/JSON.h"

using namespace cake;
using namespace cake::analysis;
namespace json = llvm::json;

std::string analysis::describe(const Shape &shape) {
  std::string text;
  for (const auto &[name, value] : shape)
    text += (text.empty() ? "" : ", ") + name + "=" + std::to_string(value);
  return text;
}

static bool samePlace(const SourceLocation &a, const SourceLocation &b) {
  return a.line == b.line && a.column == b.column && a.file == b.file;
}

template <typename Entry>
static void addOnce(std::vector<Entry> &entries, const Entry &entry) {
  if (llvm::none_of(entries, [&](const Entry &other) {
        return samePlace(other.location, entry.location) &&
               other.name == entry.name && other.message == entry.message;
      }))
    entries.push_back(entry);
}

void Coverage::assume(const machine::Assumption &assumption) {
  addOnce(assumptions, assumption);
}

// Unrolled code makes one claim many times, and it holds only if each copy
// does.
void Coverage::claim(const Claim &claim, bool isProved) {
  auto same = [&](const Claim &other) {
    return samePlace(other.location, claim.location) &&
           other.name == claim.name && other.message == claim.message;
  };
  if (!isProved)
    llvm::erase_if(proved, same);
  if (llvm::none_of(unproved, same))
    addOnce(isProved ? proved : unproved, claim);
}

void Report::add(Finding finding) {
  if (llvm::none_of(findings, [&](const Finding &other) {
        return other.rule == finding.rule &&
               samePlace(other.location, finding.location) &&
               (other.location.line != 0 || other.message == finding.message);
      }))
    findings.push_back(std::move(finding));
}

Verdict Report::getVerdict() const {
  if (failed)
    return Verdict::Fail;
  Verdict verdict = Verdict::Pass;
  for (const Finding &finding : findings) {
    if (finding.isError())
      return Verdict::Fail;
    if (finding.rule == Rule::Undecided)
      verdict = Verdict::Undecided;
  }
  return verdict;
}

static std::string text(llvm::StringRef value) {
  return json::isUTF8(value) ? value.str() : json::fixUTF8(value);
}

static json::Value print(const Finding &finding) { return toJSON(finding); }

static json::Value print(const CaseRecord &record) {
  json::Object shape;
  for (const auto &[name, value] : record.shape)
    shape[text(name)] = value;
  json::Object result{{"entry", text(record.entry)},
                      {"purpose", text(record.purpose)},
                      {"shape", std::move(shape)},
                      {"multiprocessors", record.multiprocessors},
                      {"clusters", "all"},
                      {"sampled_values", record.sampledValues},
                      {"steps", record.steps},
                      {"finished", record.finished}};
  if (record.grid != CaseRecord().grid)
    result["grid"] = json::Array(record.grid);
  if (!record.clusters.empty())
    result["clusters"] = json::Array(record.clusters);
  return result;
}

static json::Value print(const LoopRecord &loop) {
  constexpr unsigned kLastBit = 63;
  json::Array trips;
  for (unsigned count = 0; count < kLastBit; ++count)
    if ((loop.tripCounts >> count & 1) != 0)
      trips.push_back(count);
  return json::Object{{"location", loop.location},
                      {"synchronises", loop.synchronises},
                      {"trips", std::move(trips)},
                      {"longer", loop.tripCounts >> kLastBit != 0}};
}

template <typename Entry> static json::Value print(const Entry &entry) {
  return json::Object{{"name", entry.name},
                      {"message", text(entry.message)},
                      {"location", entry.location}};
}

template <typename Entry>
static json::Array printAll(const std::vector<Entry> &entries) {
  json::Array array;
  for (const Entry &entry : entries)
    array.push_back(print(entry));
  return array;
}

json::Value analysis::toJSON(const Report &report) {
  static constexpr llvm::StringLiteral kVerdicts[] = {"pass", "fail",
                                                      "undecided"};
  const Coverage &coverage = report.coverage;
  return json::Object{
      {"verdict", kVerdicts[static_cast<unsigned>(report.getVerdict())]},
      {"findings", printAll(report.findings)},
      {"coverage", json::Object{{"bounded", coverage.bounded},
                                {"cases", printAll(coverage.cases)},
                                {"loops", printAll(coverage.loops)},
                                {"assumptions", printAll(coverage.assumptions)},
                                {"proved", printAll(coverage.proved)},
                                {"unproved", printAll(coverage.unproved)}}}};
}
