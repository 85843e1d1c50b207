/* Builds a kernel through the C API, and checks, simulates, costs and lowers
   it. The assertions on sizes hold the layout that compiled callers rely on. */

#include "cake-c/Builder.h"
#include "cake-c/Check.h"
#include "cake-c/Compiler.h"
#include "cake-c/Cost.h"
#include "cake-c/Mutation.h"
#include "cake-c/Runtime.h"
#include "cake-c/Target.h"

#undef NDEBUG
#include <assert.h>
#include <string.h>

static_assert(sizeof(CakeStringRef) == 16 && sizeof(CakeString) == 16, "");
static_assert(sizeof(CakeStatus) == 24 && sizeof(CakeOpState) == 56, "");
static_assert(sizeof(CakeHostValue) == 80 && sizeof(CakeTensor) == 48, "");
static_assert(sizeof(CakeOperand) == 72 && sizeof(CakeHandleRange) == 8, "");
static_assert(offsetof(CakeHostValue, data) == 40, "");
static_assert(offsetof(CakeOperand, integer) == 56, "");
static_assert(CakeStatusUsage == 1 && CakeStatusFault == 3, "");
static_assert(CakeHostReal == 2 && CakeOperandReal == 3, "");

static CakeStringRef ref(const char *text) {
  return (CakeStringRef){text, strlen(text)};
}

static bool has(CakeString text, const char *part) {
  bool found = strstr(text.data, part) != NULL;
  cakeStringDestroy(text);
  return found;
}

static CakeString result;

static bool gives(CakeStatus status, const char *part) {
  return status.code == CakeStatusOk && has(result, part);
}

/* Each thread of a warp writes its index. */
static CakeString build(void) {
  CakeBuilder *builder = cakeBuilderCreate();
  CakeHandle at = cakeBuilderGetLocation(builder, ref("iota.src"), 3, 1, 0);
  CakeOpState kernel = {ref("cake.kernel"),
                        0,
                        at,
                        NULL,
                        0,
                        ref("sym_name = \"iota\", names = [\"y\"], "
                            "target = \"sm_90a\", warps = 1 : i32")};
  CakeStringRef signature = ref("!cake.tensor<out [32] i32>");
  CakeHandleRange body, thread, none;
  assert(cakeBuilderOpenOp(builder, &kernel, &signature, 1, &body));
  CakeOpState index = {
      ref("cake_role.thread"), body.first, at, NULL, 0, ref("")};
  assert(cakeBuilderAddOp(builder, &index, NULL, &thread));
  assert(cakeBuilderGetType(builder, thread.first).size == strlen("i32"));
  CakeHandle y = cakeBuilderGetArguments(builder, body.first).first;
  CakeHandle operands[] = {thread.first, y, thread.first};
  CakeOpState store = {ref("cake.store"),
                       body.first,
                       at,
                       operands,
                       3,
                       ref("operandSegmentSizes = array<i32: 1, 1, 1, 0, 0>")};
  assert(cakeBuilderAddOp(builder, &store, NULL, &none));
  assert(cakeBuilderCloseOp(builder, NULL, &none));
  assert(has(cakeBuilderTakeFindings(builder), "[]"));
  CakeString text;
  assert(cakeBuilderFinish(builder, &text));
  cakeBuilderDestroy(builder);
  return text;
}

int main(void) {
  assert(cakeApiVersionMajor() == 1 && strlen(cakeVersion()) > 0);
  assert(has(cakeRules(), "early-release") && has(cakeTargets(), "sm_90a"));

  CakeString text = build();
  CakeStringRef ir = {text.data, text.size}, name = ref("iota.mlir");
  assert(gives(cakeCheck(ir, name, ref("{\"budget\": 9999}"), &result),
               "\"verdict\":\"pass\""));
  assert(gives(cakeCheck(ref("cake.kernel @"), name, ref(""), &result),
               "\"rule\":\"invalid-ir\""));

  int32_t y[32] = {0};
  int64_t shape = 32, stride = 1;
  CakeHostValue value = {CakeHostTensor, 0, 0,      ref("i32"), y,
                         true,           1, &shape, &stride};
  assert(gives(cakeSimulate(ir, name, &value, 1, ref("{\"seed\": 1}"), &result),
               "\"verdict\":\"pass\""));
  assert(y[31] == 31);

  assert(
      gives(cakeCost(ir, name, NULL, NULL, 0, ref("{\"shape\": {}}"), &result),
            "\"roofline\""));
  assert(
      gives(cakeLower(ir, name, ref("{\"emit\": \"ptx\", \"watchdog\": true}"),
                      &result),
            ".entry iota"));
  assert(gives(cakeListMutations(ir, name, &result), "\"mutations\""));
  assert(
      gives(cakePlanNormalize(ref("{'format': 'cake-plan', 'version': 1, "
                                  "'kernels': [{'name': 'k', 'threads': 32}]}"),
                              &result),
            "cake-plan"));

  CakeStatus refused = cakeLower(ir, name, ref("{\"emit\": 1}"), &result);
  assert(refused.code == CakeStatusUsage && refused.message.size > 0);
  cakeStringDestroy(refused.message);
  cakeStringDestroy(text);
  return 0;
}
