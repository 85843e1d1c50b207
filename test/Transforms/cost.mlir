// DEFINE: %{card} = %{source}/python/cake/calibration/cards/h100.json
// RUN: cake-opt %s --cake-cost="shape=N=1000000 calibration=%{card}" 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=TIMED < %t
// RUN: cake-opt %s --cake-derive --cake-cost="shape=N=1000000 calibration=%{card}" 2>&1 | FileCheck %s --check-prefix=TIMED
// RUN: cake-opt %s --cake-cost=shape=N=1000000 2>&1 | FileCheck %s --check-prefix=ROOFLINE
// RUN: not cake-opt %s --cake-cost 2>&1 | FileCheck %s --check-prefix=SHAPE
// RUN: not cake-opt %s --cake-cost="shape=N=1 calibration=%s" 2>&1 | FileCheck %s --check-prefix=FILE

// TIMED: remark: `one_warp` takes {{[0-9]+\.[0-9]+}} us, limited by latency
// TIMED: [blocking-wait] {{.*}} (saves {{[0-9]+}}%)
// ROOFLINE: remark: `one_warp` is not calibrated, {{.*}} limited by dram
// SHAPE: error: an estimate needs every size, but the shape lacks N
// FILE: error: the calibration {{.*}} is not JSON

// The input stays as it was.
// CHECK: cake.kernel @one_warp
// CHECK-NOT: cake_hw

cake.kernel @one_warp(%x: !cake.tensor<in [N] i32>, %y: !cake.tensor<out [N] i32>) target "sm_90a" warps 1 {
  %n = cake.size "N"
  %lane = cake.lane
  %step = arith.constant 32 : i32
  scf.for %i = %lane to %n step %step : i32 {
    %value = cake.load %x[%i] : !cake.tensor<in [N] i32> 
    cake.store %value, %y[%i] : i32, !cake.tensor<out [N] i32>
  }
}
