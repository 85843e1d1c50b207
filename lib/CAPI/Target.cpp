//===- Target.cpp - The target table as JSON ------------------------------===//

#include "cake-c/Target.h"

#include "Support.h"
#include "cake/Target/Target.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace cake;
namespace json = llvm::json;

CakeString cakeTargets(void) {
  json::Array rows;
  for (const Target &target : getTargets())
    rows.push_back(json::Object{{"name", target.name},
                                {"capability", target.capability},
                                {"shared_bytes", target.sharedBytes},
                                {"max_cluster_size", target.maxClusterSize}});
  json::Value table =
      json::Object{{"warp_size", kWarpSize}, {"targets", std::move(rows)}};
  return wrap(llvm::formatv("{0}", table).str());
}
