//===- Calibration.cpp - Reading a card's constants -----------------------===//

#include "Model.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace cake;
using namespace cake::cost;

constexpr int64_t kVersion = 1, kMaxMultiprocessors = 4096;
/// No constant of any card lies outside these, and within them no time
/// overflows.
constexpr double kLeast = 1e-3, kMost = 1e12, kMostCycles = 1e5;

namespace {
enum class Need : uint8_t {
  Always,
  Mbarriers,
  Clusters,
  Tensor,
  Wgmma,
  Mma,
  Tma
};

struct Constant {
  double Calibration::*member;
  llvm::StringLiteral name;
  Need need;
};
} // namespace

static constexpr Constant kConstants[] = {
#define CAKE_CONSTANT(MEMBER, NAME, NEED)                                      \
  {&Calibration::MEMBER, NAME, Need::NEED},
#include "cake/Analysis/Constants.def"
#undef CAKE_CONSTANT
};

llvm::Expected<Calibration>
cost::parseCalibration(const llvm::json::Value &json) {
  auto fail = [](const llvm::Twine &needed) {
    return llvm::createStringError("a calibration needs " + needed);
  };
  const llvm::json::Object *file = json.getAsObject();
  if (!file || file->getString("format") != "cake-calibration")
    return fail("the format `cake-calibration`");
  if (file->getInteger("version") != kVersion)
    return fail("version " + llvm::Twine(kVersion) +
                "; make it again with `cake calibrate`");
  Calibration card;
  card.device = file->getString("device").value_or("");
  card.target = file->getString("target").value_or("");
  int64_t multiprocessors = file->getInteger("multiprocessors").value_or(0);
  if (multiprocessors < 1 || multiprocessors > kMaxMultiprocessors)
    return fail("1 to " + llvm::Twine(kMaxMultiprocessors) +
                " `multiprocessors`");
  card.multiprocessors = multiprocessors;
  const llvm::json::Object *constants = file->getObject("constants");
  if (!constants || !findTarget(card.target))
    return fail("`constants`, and a known `target`");
  for (const Constant &constant : kConstants) {
    const llvm::json::Value *value = constants->get(constant.name);
    if (!value)
      continue;
    double number = value->getAsNumber().value_or(0);
    double most = constant.name.ends_with("_cycles") ? kMostCycles : kMost;
    if (number < kLeast || number > most)
      return fail(llvm::formatv("a number from {0:f3} to {1:e0} for `{2}`, but "
                                "has {3}",
                                kLeast, most, constant.name, *value));
    card.*constant.member = number;
  }
  return card;
}

static bool has(const timed::Listing &listing, Need need) {
  auto takes = [&](Kind kind) {
    return llvm::any_of(listing.actions, [&](const Action &action) {
      return action.kind == kind;
    });
  };
  switch (need) {
  case Need::Always:
    return true;
  case Need::Mbarriers:
    return !listing.rings.empty();
  case Need::Clusters:
    return llvm::any_of(listing.kernel.cluster,
                        [](unsigned size) { return size > 1; });
  case Need::Tensor:
    return has(listing, Need::Wgmma) || has(listing, Need::Mma);
  case Need::Wgmma:
    return takes(Kind::Product);
  case Need::Mma:
    return llvm::any_of(listing.operations, [](const timed::Operation &op) {
      return op.unit == timed::Unit::Mma;
    });
  case Need::Tma:
    return takes(Kind::BulkLoad) || takes(Kind::BulkStore) ||
           takes(Kind::Fence);
  }
  llvm_unreachable("unknown need");
}

std::string cost::findGap(const Calibration &card,
                          const timed::Listing &listing) {
  const plan::Kernel &kernel = listing.kernel;
  // Code for a target without a letter also runs on newer cards.
  const Target &own = *findTarget(kernel.target);
  if (kernel.target != card.target &&
      (own.name.ends_with("a") ||
       own.capability > findTarget(card.target)->capability))
    return llvm::formatv("the calibration is of a card for {0}, which cannot "
                         "run code for {1}",
                         card.target, kernel.target);
  if (!listing.unmodelled.empty())
    return llvm::formatv("`{0}` uses the instruction {1}, which no calibration "
                         "has a time for",
                         kernel.name, listing.unmodelled);
  for (const Constant &constant : kConstants)
    if (card.*constant.member == 0 && has(listing, constant.need))
      return llvm::formatv("`{0}` needs `{1}`, which the calibration lacks",
                           kernel.name, constant.name);
  return "";
}

unsigned cost::getUsableMultiprocessors(const Calibration &card,
                                        unsigned ctas) {
  double usable = ctas > 4   ? card.cluster8Multiprocessors
                  : ctas > 2 ? card.cluster4Multiprocessors
                  : ctas > 1 ? card.cluster2Multiprocessors
                             : 0;
  if (usable == 0 || usable > card.multiprocessors)
    usable = card.multiprocessors;
  return std::max(static_cast<unsigned>(usable) / ctas, 1U) * ctas;
}

unsigned cost::getOccupancy(const plan::Kernel &kernel, unsigned registers,
                            unsigned moreSharedBytes) {
  return std::max(findTarget(kernel.target)
                      ->getOccupancy(kernel.threads, registers,
                                     kernel.sharedBytes + moreSharedBytes),
                  1U);
}
