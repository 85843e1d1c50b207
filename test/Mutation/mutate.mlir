// RUN: cake-opt %s --cake-mutate -o /dev/null 2>&1 | FileCheck %s --check-prefix=LIST
// RUN: not cake-opt %s --cake-mutate=index=1000 2>&1 | FileCheck %s --check-prefix=RANGE
// RUN: cake-opt %s --cake-mutate=index=8 | FileCheck %s

// RANGE: there is no mutation 1000; the module has

!Cell = !cake_res.buffer<32xf32>

// CHECK-LABEL: cake.kernel @hand_over
cake.kernel @hand_over(%y: !cake.tensor<out [32] f32>) target "sm_90a" {
  %one = arith.constant 1.0 : f32
  %lane = cake.lane
  %cell = cake_res.shared "cell" : !Cell
  // LIST: :[[@LINE+1]]:{{.*}} mutation 0: alter `mbarrier`: `writer` by thread
  %full = cake_bar.mbarrier "full" parties ["writer"]
  cake_role.role "writer" warps 1 {
    cake.store %one, %cell[%lane] : f32, !Cell
    cake_bar.arrive %full : !cake_bar.mbarrier
  }
  cake_role.role "reader" warps 1 {
    cake_bar.wait %full
    %value = cake.load %cell[%lane] : !Cell
    cake.store %value, %y[%lane] : f32, !cake.tensor<out [32] f32>
  }
}
// LIST: mutation 8: move `arrive` before `store`
// LIST: delete `wait`
// LIST: duplicate `wait`
// LIST: move `wait` after `load`

// CHECK: cake_bar.arrive
// CHECK-NEXT: cake.store
