module {
  cake.kernel @per_thread(%x: !cake.tensor<inout [N, 8] f32>, %index: !cake.tensor<in [N] i32>, %total: !cake.tensor<inout [1] i64>) target "sm_90a" warps 2 attributes {cake.version = 1 : i64} {
    %0 = cake.size "N"
    cake.grid %0
    %c2_i32 = arith.constant 2 : i32
    %1 = arith.remui %0, %c2_i32 : i32
    %c0_i32 = arith.constant 0 : i32
    %2 = arith.cmpi eq, %1, %c0_i32 : i32
    %c8_i32 = arith.constant 8 : i32
    %3 = arith.cmpi slt, %0, %c8_i32 : i32
    %4 = arith.ori %2, %3 : i1
    cake.require %4 "N is small or even"
    %c1_i32 = arith.constant 1 : i32
    %5 = arith.subi %0, %c1_i32 : i32
    cake.precondition %index from %c0_i32 to %5 distinct : !cake.tensor<in [N] i32>
    %6 = cake_bar.counter "rows"
    %7 = cake_bar.ticket %6 limit %0
    %8 = arith.minsi %7, %5 : i32
    %9 = cake.load %index[%8] : !cake.tensor<in [N] i32>
    %10 = cake.grid_size  x
    %11 = arith.cmpi slt, %9, %10 : i32
    cake.assume %11 "one CTA for each row"
    %12 = cake.lane
    %c4_i32 = arith.constant 4 : i32
    %13 = arith.cmpi slt, %12, %c4_i32 : i32
    %14 = cake.load %x[%9, %c0_i32] width 4 if %13 cache  no_allocate : !cake.tensor<inout [N, 8] f32>
    %15 = cake.shuffle  xor %14, %c1_i32 : vector<4xf32>
    %cst = arith.constant 2.000000e+00 : f32
    %16 = vector.broadcast %cst : f32 to vector<4xf32>
    %17 = arith.mulf %15, %16 : vector<4xf32>
    %18 = vector.extract %14[0] : f32 from vector<4xf32>
    %19 = cake.shuffle  down %18, %c1_i32 : f32
    %20 = vector.broadcast %19 : f32 to vector<4xf32>
    %21 = arith.addf %17, %20 : vector<4xf32>
    %cst_0 = arith.constant 5.000000e-01 : f32
    %22 = vector.insert %cst_0, %21 [1] : f32 into vector<4xf32>
    %23 = arith.truncf %22 : vector<4xf32> to vector<4xbf16>
    %24 = vector.bitcast %23 : vector<4xbf16> to vector<2xi32>
    %25 = vector.bitcast %24 : vector<2xi32> to vector<4xbf16>
    %26 = arith.extf %25 : vector<4xbf16> to vector<4xf32>
    cake.store %26, %x[%9, %c4_i32] : vector<4xf32>, !cake.tensor<inout [N, 8] f32>
    %27 = vector.extract %21[2] : f32 from vector<4xf32>
    %cst_1 = arith.constant 0.000000e+00 : f32
    %28 = arith.cmpf ogt, %27, %cst_1 : f32
    %29 = cake.ballot %28
    %30 = math.ctpop %29 : i32
    %31 = arith.extsi %30 : i32 to i64
    %32 = cake.atomic  add %31, %total[%c0_i32] : i64, !cake.tensor<inout [1] i64>
  }
  cake.kernel @per_thread_2(%x: !cake.tensor<inout [N, 8] f32>, %index: !cake.tensor<in [N] i32>, %total: !cake.tensor<inout [1] i64>) target "sm_90a" warps 4 attributes {cake.version = 1 : i64} {
    %0 = cake.size "N"
    cake.grid %0
    %c2_i32 = arith.constant 2 : i32
    %1 = arith.remui %0, %c2_i32 : i32
    %c0_i32 = arith.constant 0 : i32
    %2 = arith.cmpi eq, %1, %c0_i32 : i32
    %c8_i32 = arith.constant 8 : i32
    %3 = arith.cmpi slt, %0, %c8_i32 : i32
    %4 = arith.ori %2, %3 : i1
    cake.require %4 "N is small or even"
    %c1_i32 = arith.constant 1 : i32
    %5 = arith.subi %0, %c1_i32 : i32
    cake.precondition %index from %c0_i32 to %5 distinct : !cake.tensor<in [N] i32>
    %6 = cake_bar.counter "rows"
    %7 = cake_bar.ticket %6 limit %0
    %8 = arith.minsi %7, %5 : i32
    %9 = cake.load %index[%8] : !cake.tensor<in [N] i32>
    %10 = cake.grid_size  x
    %11 = arith.cmpi slt, %9, %10 : i32
    cake.assume %11 "one CTA for each row"
    %12 = cake.lane
    %c4_i32 = arith.constant 4 : i32
    %13 = arith.cmpi slt, %12, %c4_i32 : i32
    %14 = cake.load %x[%9, %c0_i32] width 4 if %13 cache  no_allocate : !cake.tensor<inout [N, 8] f32>
    %15 = cake.shuffle  xor %14, %c1_i32 : vector<4xf32>
    %cst = arith.constant 2.000000e+00 : f32
    %16 = vector.broadcast %cst : f32 to vector<4xf32>
    %17 = arith.mulf %15, %16 : vector<4xf32>
    %18 = vector.extract %14[0] : f32 from vector<4xf32>
    %19 = cake.shuffle  down %18, %c1_i32 : f32
    %20 = vector.broadcast %19 : f32 to vector<4xf32>
    %21 = arith.addf %17, %20 : vector<4xf32>
    %cst_0 = arith.constant 5.000000e-01 : f32
    %22 = vector.insert %cst_0, %21 [1] : f32 into vector<4xf32>
    %23 = arith.truncf %22 : vector<4xf32> to vector<4xbf16>
    %24 = vector.bitcast %23 : vector<4xbf16> to vector<2xi32>
    %25 = vector.bitcast %24 : vector<2xi32> to vector<4xbf16>
    %26 = arith.extf %25 : vector<4xbf16> to vector<4xf32>
    cake.store %26, %x[%9, %c4_i32] : vector<4xf32>, !cake.tensor<inout [N, 8] f32>
    %27 = vector.extract %21[2] : f32 from vector<4xf32>
    %cst_1 = arith.constant 0.000000e+00 : f32
    %28 = arith.cmpf ogt, %27, %cst_1 : f32
    %29 = cake.ballot %28
    %30 = math.ctpop %29 : i32
    %31 = arith.extsi %30 : i32 to i64
    %32 = cake.atomic  add %31, %total[%c0_i32] : i64, !cake.tensor<inout [1] i64>
  }
  cake.program @twice(%x: !cake.tensor<inout [N, 8] f32>, %index: !cake.tensor<in [N] i32>) attributes {cake.version = 1 : i64} {
    %0 = cake.workspace "total" : !cake.tensor<inout [1] i64>
    %c0_i64 = arith.constant 0 : i64
    cake.fill %0 with %c0_i64 : !cake.tensor<inout [1] i64>, i64
    cake.launch @per_thread(%x, %index, %0) : !cake.tensor<inout [N, 8] f32>, !cake.tensor<in [N] i32>, !cake.tensor<inout [1] i64>
    %1 = cake.size "N"
    %2 = cake.multiprocessors
    %c4_i32 = arith.constant 4 : i32
    %3 = arith.muli %c4_i32, %2 : i32
    %4 = arith.cmpi sgt, %1, %3 : i32
    scf.if %4 {
      cake.launch @per_thread_2(%x, %index, %0) : !cake.tensor<inout [N, 8] f32>, !cake.tensor<in [N] i32>, !cake.tensor<inout [1] i64>
    }
    cake.launch @per_thread(%x, %index, %0) : !cake.tensor<inout [N, 8] f32>, !cake.tensor<in [N] i32>, !cake.tensor<inout [1] i64>
  }
}
