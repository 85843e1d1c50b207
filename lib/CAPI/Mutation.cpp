//===- Mutation.cpp - Listing and applying mutations ----------------------===//

#include "cake-c/Mutation.h"

#include "Session.h"
#include "Support.h"
#include "cake/Dialect/Base/Diagnostics.h"
#include "cake/Dialect/Role/Role.h"
#include "cake/Mutation/Mutation.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace cake;
namespace json = llvm::json;

static CakeStatus refuse(const Twine &message) {
  return {CakeStatusUsage, wrap(message.str())};
}

static CakeStatus refuseIr(Session &session) {
  return refuse("only valid IR can be mutated: " +
                session.getFindings().front().message);
}

CakeStatus cakeListMutations(CakeStringRef ir, CakeStringRef name,
                             CakeString *result) {
  Session session;
  OwningOpRef<ModuleOp> module = session.parse(unwrap(ir), unwrap(name));
  if (!module)
    return refuseIr(session);
  json::Array roles, mutations;
  module->walk([&](role::RoleOp role) {
    roles.push_back(json::fixUTF8(role.getName()));
  });
  for (const mutation::Mutation &entry : mutation::enumerate(*module))
    mutations.push_back(json::Object{
        {"kind", getName(entry.kind)},
        {"description", json::fixUTF8(entry.description)},
        {"location", toJSON(getSourceLocation(entry.op->getLoc()))}});
  json::Value value = json::Object{{"roles", std::move(roles)},
                                   {"mutations", std::move(mutations)}};
  *result = wrap(llvm::formatv("{0}", value).str());
  return {CakeStatusOk, {}};
}

CakeStatus cakeMutate(CakeStringRef ir, CakeStringRef name, size_t index,
                      CakeString *result) {
  Session session;
  OwningOpRef<ModuleOp> module = session.parse(unwrap(ir), unwrap(name));
  if (!module)
    return refuseIr(session);
  std::vector<mutation::Mutation> list = mutation::enumerate(*module);
  if (index >= list.size())
    return refuse("there is no mutation " + Twine(index) + "; the module has " +
                  Twine(list.size()));
  list[index].apply();
  *result = wrap(printWithLocations(*module));
  return {CakeStatusOk, {}};
}
