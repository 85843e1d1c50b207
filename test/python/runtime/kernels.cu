// Kernels that test the runtime apart from CAKE's compiler.

#include <cuda.h>
#include <cuda_bf16.h>

// c = a + scale * b, for one 8 x 64 tile of bf16 a CTA, all through TMA.
extern "C" __global__ void add(const __grid_constant__ CUtensorMap a,
                               const __grid_constant__ CUtensorMap b,
                               const __grid_constant__ CUtensorMap c,
                               float scale) {
  extern __shared__ __align__(1024) __nv_bfloat16 tiles[];
  unsigned tile = __cvta_generic_to_shared(tiles), barrier = tile + 2048;
  int column = blockIdx.y * 64, row = blockIdx.x * 8;
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;"
                 "mbarrier.arrive.expect_tx.shared.b64 _, [%0], 2048;"
                 :: "r"(barrier) : "memory");
    for (int i = 0; i < 2; ++i)
      asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global"
                   ".mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                   :: "r"(tile + 1024 * i), "l"(i ? &b : &a), "r"(column),
                      "r"(row), "r"(barrier) : "memory");
  }
  __syncthreads();
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p,"
               " [%0], 0; @!p bra again; }" :: "r"(barrier) : "memory");
  for (int i = threadIdx.x; i < 512; i += blockDim.x)
    tiles[i] = float(tiles[i]) + scale * float(tiles[512 + i]);
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  if (threadIdx.x == 0)
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group"
                 " [%0, {%1, %2}], [%3]; cp.async.bulk.commit_group;"
                 "cp.async.bulk.wait_group 0;"
                 :: "l"(&c), "r"(column), "r"(row), "r"(tile) : "memory");
}

// Each CTA adds one to the count of its rank in the cluster.
extern "C" __global__ void __cluster_dims__(2) count(int *counts) {
  if (threadIdx.x == 0)
    atomicAdd(counts + __clusterRelativeBlockRank(), 1);
}

extern "C" __global__ void widen(const int *counts, long long *out,
                                 long long stride) {
  if (threadIdx.x < 2)
    out[threadIdx.x * stride] += counts[threadIdx.x];
}

extern "C" __global__ void spin(long long nanoseconds) {
  long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - start < nanoseconds);
}

// Reports as a watchdog build does.
__device__ volatile unsigned *cake_watchdog;
extern "C" __global__ void time_out() {
  if (threadIdx.x == 5) {
    cake_watchdog[2] = threadIdx.x;
    cake_watchdog[0] = 1;
    __threadfence_system();
    __trap();
  }
}
