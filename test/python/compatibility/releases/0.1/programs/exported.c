/* Calls an exported package of scale.py, on a host without a driver. */

#include "scale.h"

#undef NDEBUG
#include <assert.h>
#include <string.h>

int main(void) {
  cake_tensor x = {(void *)4096, CAKE_F32, 1, (int64_t[]){64}};
  cake_tensor y = {(void *)8192, CAKE_F32, 1, (int64_t[]){64}};
  size_t bytes = 0;
  assert(scale_workspace_bytes(&x, &y, 2.5, &bytes) == CAKE_BAD_DEVICE);
  assert(scale_launch(&x, &y, 2.5, NULL, 0, NULL) == CAKE_BAD_DEVICE);
  assert(strlen(scale_error()) > 0);
  assert(scale_load(0) != CAKE_OK);
  return 0;
}
