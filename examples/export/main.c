// Uses two exported packages from C: from two threads, each with a stream of
// its own, both directly and through a CUDA graph. The inputs are small
// integers, so the right answers are exact.

#include "gemm_bf16.h"
#include "knn_search.h"

#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { M = 200, N = 4104, D = 64, K = 5, ROUNDS = 20 };

static void must(int succeeded, const char *message) {
  if (!succeeded) {
    fprintf(stderr, "error: %s\n", message);
    exit(1);
  }
}

static void cuda(cudaError_t error) {
  must(error == cudaSuccess, cudaGetErrorString(error));
}

static uint16_t to_bf16(float number) {
  uint32_t bits;
  memcpy(&bits, &number, sizeof bits);
  return bits >> 16;
}

// One thread's problem. The host reads and writes the GPU's memory by copies.
typedef struct {
  unsigned seed;
  int a[M][D], b[N][D], neighbours[M][K];
  uint16_t staged[N * D], c[M][N];
  float distances[M][K];
} problem;

static void *allocate(size_t bytes) {
  void *memory;
  cuda(cudaMalloc(&memory, bytes));
  return memory;
}

static void copy(void *to, const void *from, size_t bytes, cudaStream_t on) {
  cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, on));
  cuda(cudaStreamSynchronize(on));
}

static void draw(problem *p, int (*rows)[D], const cake_tensor *to,
                 cudaStream_t stream) {
  for (int i = 0; i < to->shape[0]; ++i)
    for (int d = 0; d < D; ++d) {
      p->seed = p->seed * 1664525 + 1013904223;
      rows[i][d] = (int)(p->seed >> 30) - 2;
      p->staged[i * D + d] = to_bf16((float)rows[i][d]);
    }
  copy(to->data, p->staged, to->shape[0] * D * sizeof *p->staged, stream);
}

static void verify(const problem *p) {
  for (int m = 0; m < M; ++m) {
    int distances[N], nearer[K] = {0};
    for (int n = 0; n < N; ++n) {
      int product = 0, distance = 0;
      for (int d = 0; d < D; ++d) {
        product += p->a[m][d] * p->b[n][d];
        distance += (p->a[m][d] - p->b[n][d]) * (p->a[m][d] - p->b[n][d]);
      }
      must(p->c[m][n] == to_bf16((float)product), "a product is wrong");
      distances[n] = distance;
      for (int k = 0; k < K; ++k)
        nearer[k] += (float)distance < p->distances[m][k];
    }
    for (int k = 0; k < K; ++k) {
      int n = p->neighbours[m][k];
      must(n >= 0 && n < N && (float)distances[n] == p->distances[m][k] &&
               nearer[k] <= k,
           "a neighbour is wrong");
      for (int j = 0; j < k; ++j)
        must(p->neighbours[m][j] != n, "a neighbour is repeated");
    }
  }
}

static void *work(void *argument) {
  problem *p = argument;
  cudaStream_t stream;
  cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
#define MATRIX(type, bytes, rows, columns)                                     \
  {                                                                            \
    .data = allocate((size_t)(bytes) * (rows) * (columns)), .dtype = (type),   \
    .rank = 2, .shape = (int64_t[]) {                                          \
      rows, columns                                                            \
    }                                                                          \
  }
  cake_tensor a = MATRIX(CAKE_BF16, 2, M, D), b = MATRIX(CAKE_BF16, 2, N, D);
  cake_tensor c = MATRIX(CAKE_BF16, 2, M, N), found = MATRIX(CAKE_I32, 4, M, K);
  cake_tensor distances = MATRIX(CAKE_F32, 4, M, K);
  size_t bytes;
  must(!knn_search_workspace_bytes(&a, &b, &found, &distances, &bytes),
       knn_search_error());
  void *workspace = allocate(bytes);
  must(gemm_bf16_launch(&a, &b, &a, NULL, 0, stream) == CAKE_BAD_ARGUMENT,
       "an output of the wrong shape was accepted");

  for (int captures = 1; captures >= 0; --captures) {
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    draw(p, p->a, &a, stream);
    draw(p, p->b, &b, stream);
    if (captures)
      cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    for (int round = 0; round < ROUNDS; ++round) {
      must(!gemm_bf16_launch(&a, &b, &c, NULL, 0, stream), gemm_bf16_error());
      must(!knn_search_launch(&a, &b, &found, &distances, workspace, bytes,
                              stream),
           knn_search_error());
    }
    if (captures) {
      cuda(cudaStreamEndCapture(stream, &graph));
      cuda(cudaGraphInstantiate(&replay, graph, 0));
      draw(p, p->a, &a, stream);
      cuda(cudaGraphLaunch(replay, stream));
    }
    copy(p->c, c.data, sizeof p->c, stream);
    copy(p->neighbours, found.data, sizeof p->neighbours, stream);
    copy(p->distances, distances.data, sizeof p->distances, stream);
    verify(p);
  }
  return NULL;
}

int main(void) {
  static problem problems[2];
  pthread_t threads[2];
  for (int i = 0; i < 2; ++i) {
    problems[i].seed = i + 1;
    must(!pthread_create(&threads[i], NULL, work, &problems[i]), "no thread");
  }
  for (int i = 0; i < 2; ++i)
    pthread_join(threads[i], NULL);
  puts("right answers from two threads, directly and from graphs");
  return 0;
}
