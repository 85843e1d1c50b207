//===- Mutation.h - Small faults to try the verifier on -----------*- C -*-===//
//
// `ir` is the text of a module that is wholly authored or wholly derived, and
// `name` is the file of its ops that carry no location. A module that does not
// parse is a failed status.
//
//===----------------------------------------------------------------------===//

#ifndef CAKE_C_MUTATION_H
#define CAKE_C_MUTATION_H

#include "cake-c/Support.h"

#ifdef __cplusplus
extern "C" {
#endif

/// `*result` is the JSON of `{roles, mutations}`: the names of the module's
/// roles, and a list of `{kind, description, location}`.
CAKE_API CakeStatus cakeListMutations(CakeStringRef ir, CakeStringRef name,
                                      CakeString *result);

/// `*result` is the module's text after the mutation at `index` in that list.
CAKE_API CakeStatus cakeMutate(CakeStringRef ir, CakeStringRef name,
                               size_t index, CakeString *result);

#ifdef __cplusplus
}
#endif

#endif // CAKE_C_MUTATION_H
