/*===- Random.c - arc4random for older C libraries ------------------------===*/

/* LLVM's archives call arc4random, the only symbol that would raise the glibc
 * floor from 2.34 to 2.36. They use it to name temporary files. */

#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

uint32_t arc4random(void) {
  uint32_t value = 0;
  if (getentropy(&value, sizeof value) != 0)
    abort();
  return value;
}
