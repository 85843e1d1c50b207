//===- Screen.cpp - Text that MLIR's parser must not see ------------------===//

#include "Screen.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace cake;
using llvm::StringRef;

/// The parser, and all that walks its result, recurses on each bracket.
static constexpr unsigned kMaxNesting = 256;
/// An alias that names another twice doubles what a walk must visit.
static constexpr unsigned kMaxAliasUses = 1 << 16;
/// The parser makes room for all results up to the one that a use names.
static constexpr unsigned kMaxResultNumber = 1 << 16;

namespace {
/// What an alias amounts to, once the aliases in it are written out.
struct Alias {
  unsigned depth = 0, uses = 0;
};

class Screener {
public:
  /// Takes one token from the front of `rest`, and says what is wrong with it.
  std::string take(StringRef &rest);

private:
  std::string takeName(StringRef name, StringRef rest);
  std::string reach(unsigned nesting);

  llvm::StringMap<Alias> aliases;
  /// The alias whose definition is being read.
  Alias *defined = nullptr;
  unsigned depth = 0;
};
} // namespace

std::string Screener::reach(unsigned nesting) {
  if (defined)
    defined->depth = std::max(defined->depth, nesting);
  if (nesting <= kMaxNesting)
    return "";
  return llvm::formatv("brackets are nested more than {0} deep", kMaxNesting);
}

std::string Screener::takeName(StringRef name, StringRef rest) {
  // Their expressions nest without brackets.
  if ((name == "affine_map" || name == "affine_set") &&
      rest.ltrim().starts_with("<"))
    return llvm::formatv("`{0}` is not part of the language", name);
  // The parser asks for the width of the elements, which `index` lacks.
  if (StringRef inner = rest.ltrim();
      name == "array" && inner.consume_front("<") &&
      (inner.ltrim().starts_with("index") || inner.ltrim().starts_with("!")))
    return "an `array` needs the name of an integer or a float type";
  if (!name.starts_with("#") && !name.starts_with("!"))
    return "";
  if (depth == 0 && rest.ltrim().starts_with("=")) {
    defined = &aliases[name];
    return "";
  }
  auto found = aliases.find(name);
  if (found == aliases.end()) {
    StringRef digits = name.drop_front();
    uint64_t number = 0;
    if (digits.consumeInteger(10, number) || number < kMaxResultNumber)
      return "";
    return llvm::formatv("a result's number must be below {0}",
                         kMaxResultNumber);
  }
  // The end of a definition without brackets shows only at the end of its line.
  if (&found->second == defined)
    defined = nullptr;
  Alias used = found->second;
  if (defined && (defined->uses += used.uses + 1) > kMaxAliasUses)
    return llvm::formatv("this alias stands for more than {0} others",
                         kMaxAliasUses);
  return reach(depth + used.depth);
}

/// Names and messages end up in JSON, which holds only UTF-8.
static std::string takeString(StringRef &rest) {
  std::string bytes;
  for (rest = rest.substr(1); !rest.empty() && !rest.consume_front("\"");) {
    uint8_t byte = rest.front();
    size_t length = byte == '\\' ? 2 : 1;
    if (byte == '\\' && rest.size() > 2 &&
        llvm::tryGetHexFromNibbles(rest[1], rest[2], byte))
      length = 3;
    bytes.push_back(static_cast<char>(byte));
    rest = rest.substr(length);
  }
  return llvm::json::isUTF8(bytes) ? "" : "this string is not UTF-8";
}

std::string Screener::take(StringRef &rest) {
  auto advance = [&](size_t length) {
    StringRef token = rest.take_front(length);
    rest = rest.substr(token.size());
    return token;
  };
  char first = rest.front();
  bool hasSigil = StringRef("#!%^").contains(first);
  if (hasSigil || llvm::isAlpha(first)) {
    auto continues = [&](char c) {
      return llvm::isAlnum(c) || StringRef("_$.").contains(c) ||
             (hasSigil && c == '-');
    };
    StringRef name = advance(rest.find_if_not(continues, 1));
    return takeName(name, rest);
  }
  if (first == '"')
    return takeString(rest);
  if (rest.starts_with("//"))
    advance(rest.find_first_of("\r\n"));
  else
    advance(rest.starts_with("->") ? 2 : 1);
  if (StringRef("([{<").contains(first))
    return reach(++depth);
  bool closes = StringRef(")]}>").contains(first) && depth > 0;
  depth -= closes ? 1 : 0;
  if (first == '=')
    rest = rest.ltrim();
  if ((closes || first == '\n') && depth == 0 &&
      !rest.ltrim(' ').starts_with("->"))
    defined = nullptr;
  return "";
}

std::optional<Objection> cake::screen(StringRef ir) {
  Screener screener;
  for (StringRef rest = ir; !rest.empty();) {
    size_t offset = ir.size() - rest.size();
    if (std::string message = screener.take(rest); !message.empty())
      return Objection{offset, std::move(message)};
  }
  return std::nullopt;
}
