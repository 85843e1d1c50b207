// RUN: cake-opt %s --cake-verify=shape=N=32 | FileCheck %s
// RUN: cake-opt %s --cake-verify --verify-diagnostics
// RUN: cake-opt %s --cake-derive --cake-check-machine=shape=N=32
// RUN: not cake-opt %s --cake-derive --cake-check-machine 2>&1 | FileCheck %s --check-prefix=FAULT
// RUN: not cake-opt %s --cake-lower-to-ptx 2>&1 | FileCheck %s --check-prefix=FAULT
// RUN: not cake-opt %s --cake-verify=shape=M=32 2>&1 | FileCheck %s --check-prefix=SHAPE
// RUN: not cake-opt %s --cake-check-machine 2>&1 | FileCheck %s --check-prefix=AUTHORED
// RUN: cake-opt %S/derive-gemm.mlir --cake-verify -o /dev/null 2>&1 | count 0

// FAULT: error: [unwritten-output] {{.*}} (with N=33)
// SHAPE: error: there is no size `M`; the sizes are: N
// AUTHORED: error: needs derived kernels

// The input stays as it was.
// CHECK: cake.kernel @one_warp
// CHECK-NOT: cake_hw

cake.kernel @one_warp(%y: !cake.tensor<out [N] i32>) target "sm_90a" warps 1 {
  %n = cake.size "N"
  %lane = cake.lane
  %mask = arith.cmpi slt, %lane, %n : i32
  // expected-error @+2 {{[unwritten-output]}}
  // expected-note @+1 {{help:}}
  cake.store %lane, %y[%lane] if %mask : i32, !cake.tensor<out [N] i32>
}
