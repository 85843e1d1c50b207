/*===- sealed.c - Checks and lowers a kernel through the C API ------------===*/

/* It reads IR on standard input, and prints the JSON of each result. */

#include "cake-c/Check.h"
#include "cake-c/Compiler.h"

#include <stdio.h>
#include <string.h>

static CakeStringRef ref(const char *text) {
  return (CakeStringRef){text, strlen(text)};
}

/* A kernel's faults are in the result. Only the caller's are a failure. */
static bool print(CakeStatus status, const CakeString *result) {
  bool good = status.code == CakeStatusOk;
  CakeString text = good ? *result : status.message;
  fprintf(good ? stdout : stderr, "%s\n", text.data);
  cakeStringDestroy(text);
  return good;
}

int main(void) {
  if (cakeApiVersionMajor() != CAKE_API_VERSION_MAJOR ||
      cakeApiVersionMinor() < CAKE_API_VERSION_MINOR) {
    fprintf(stderr, "CAKE %s has another C API\n", cakeVersion());
    return 2;
  }
  static char text[1 << 20];
  CakeStringRef ir = {text, fread(text, 1, sizeof text, stdin)};
  if (ir.size == sizeof text) {
    fprintf(stderr, "the input is too long\n");
    return 2;
  }
  CakeString result;
  bool good = print(cakeCheck(ir, ref("stdin"), ref(""), &result), &result) &&
              print(cakeLower(ir, ref("stdin"), ref(""), &result), &result);
  return good ? 0 : 2;
}
