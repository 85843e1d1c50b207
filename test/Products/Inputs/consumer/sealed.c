// A C program lowers a kernel through libcake.so, and prints the result.

#include "cake-c/Compiler.h"

#include <stdio.h>
#include <string.h>

static CakeStringRef ref(const char *text) {
  return (CakeStringRef){text, strlen(text)};
}

int main(void) {
  static char ir[1 << 16];
  CakeStringRef text = {ir, fread(ir, 1, sizeof ir, stdin)};
  CakeString result;
  if (cakeLower(text, ref("stdin"), ref(""), &result).code != CakeStatusOk)
    return 1;
  puts(result.data);
  cakeStringDestroy(result);
  return 0;
}
