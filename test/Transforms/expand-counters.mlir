// RUN: cake-opt %s --split-input-file --verify-diagnostics --cake-expand-counters | FileCheck %s

// A kernel that stands alone gets a program, which resets its counter.
// CHECK-LABEL: cake.kernel @alone(%n: i32, %{{.+}}: !cake.tensor<inout [1] i32, align 4> as "counter tiles")
// CHECK: cake_bar.counter "tiles" {argument = 1 : i32}
// CHECK-LABEL: cake.program @alone.launch(%n: i32)
// CHECK: %[[MEMORY:.+]] = cake.workspace "counter tiles"
// CHECK: cake.fill %[[MEMORY]] with %c0_i32
// CHECK-NEXT: cake.launch @alone(%n, %[[MEMORY]])
cake.kernel @alone(%n: i32) target "sm_90a" {
  %tiles = cake_bar.counter "tiles"
  %tile = cake_bar.ticket %tiles limit %n
}

// -----

// CHECK-LABEL: cake.program @twice
// CHECK-DAG: %[[FIRST:.+]] = cake.workspace "counter tiles" :
// CHECK-DAG: %[[SECOND:.+]] = cake.workspace "counter tiles.2" :
// CHECK: cake.launch @step(%[[FIRST]])
// CHECK: cake.fill %[[SECOND]]
// CHECK-NEXT: cake.launch @step(%[[SECOND]])
cake.kernel @step() target "sm_90a" {
  %tiles = cake_bar.counter "tiles"
}
cake.program @twice() {
  cake.launch @step()
  cake.launch @step()
}
