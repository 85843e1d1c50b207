module {
  cake.kernel @scale_1(%x: !cake.tensor<in [N] f32>, %y: !cake.tensor<out [N] f32>, %a: f32) target "sm_90a" warps 8 attributes {cake.version = 1 : i64} {
    %0 = cake.size "N"
    %c255_i32 = arith.constant 255 : i32
    %1 = arith.addi %0, %c255_i32 : i32
    %c256_i32 = arith.constant 256 : i32
    %2 = arith.divui %1, %c256_i32 : i32
    cake.grid %2
    %3 = cake.cta_id  x
    %c32_i32 = arith.constant 32 : i32
    %4 = arith.muli %3, %c32_i32 : i32
    %c8_i32 = arith.constant 8 : i32
    %5 = arith.muli %4, %c8_i32 : i32
    %6 = cake_role.thread
    %7 = arith.addi %5, %6 : i32
    %8 = arith.cmpi slt, %7, %0 : i32
    scf.if %8 {
      %9 = cake.load %x[%7] : !cake.tensor<in [N] f32>
      %10 = arith.mulf %a, %9 : f32
      cake.store %10, %y[%7] : f32, !cake.tensor<out [N] f32>
    }
  }
  cake.kernel @scale_2(%x: !cake.tensor<in [N] f32>, %y: !cake.tensor<out [N] f32>, %a: f32) target "sm_90a" warps 1 attributes {cake.version = 1 : i64} {
    %0 = cake.size "N"
    %c31_i32 = arith.constant 31 : i32
    %1 = arith.addi %0, %c31_i32 : i32
    %c32_i32 = arith.constant 32 : i32
    %2 = arith.divui %1, %c32_i32 : i32
    cake.grid %2
    %3 = cake.cta_id  x
    %4 = arith.muli %3, %c32_i32 : i32
    %5 = cake_role.thread
    %6 = arith.addi %4, %5 : i32
    %7 = arith.cmpi slt, %6, %0 : i32
    scf.if %7 {
      %8 = cake.load %x[%6] : !cake.tensor<in [N] f32>
      %9 = arith.mulf %a, %8 : f32
      cake.store %9, %y[%6] : f32, !cake.tensor<out [N] f32>
    }
  }
  cake.kernel @scale_3(%x: !cake.tensor<in [N] f32>, %y: !cake.tensor<out [N] f32>, %a: f32) target "sm_90a" warps 4 attributes {cake.version = 1 : i64} {
    %0 = cake.size "N"
    %c127_i32 = arith.constant 127 : i32
    %1 = arith.addi %0, %c127_i32 : i32
    %c128_i32 = arith.constant 128 : i32
    %2 = arith.divui %1, %c128_i32 : i32
    cake.grid %2
    %3 = cake.cta_id  x
    %c32_i32 = arith.constant 32 : i32
    %4 = arith.muli %3, %c32_i32 : i32
    %c4_i32 = arith.constant 4 : i32
    %5 = arith.muli %4, %c4_i32 : i32
    %6 = cake_role.thread
    %7 = arith.addi %5, %6 : i32
    %8 = arith.cmpi slt, %7, %0 : i32
    scf.if %8 {
      %9 = cake.load %x[%7] : !cake.tensor<in [N] f32>
      %10 = arith.mulf %a, %9 : f32
      cake.store %10, %y[%7] : f32, !cake.tensor<out [N] f32>
    }
  }
  cake.program @scale(%x: !cake.tensor<in [N] f32>, %y: !cake.tensor<out [N] f32>, %a: f32) attributes {cake.version = 1 : i64} {
    %0 = cake.size "N" to 16777216
    %c32_i32 = arith.constant 32 : i32
    %1 = arith.cmpi sge, %0, %c32_i32 : i32
    %c1048576_i32 = arith.constant 1048576 : i32
    %2 = arith.cmpi sle, %0, %c1048576_i32 : i32
    %3 = arith.andi %1, %2 : i1
    %c4_i32 = arith.constant 4 : i32
    %4 = arith.remui %0, %c4_i32 : i32
    %c0_i32 = arith.constant 0 : i32
    %5 = arith.cmpi eq, %4, %c0_i32 : i32
    %6 = arith.andi %3, %5 : i1
    %7 = arith.extsi %0 : i32 to i64
    %c524288_i64 = arith.constant 524288 : i64
    %8 = arith.cmpi sle, %7, %c524288_i64 : i64
    %9 = arith.andi %6, %8 : i1
    %true = arith.constant true
    %10 = arith.xori %9, %true : i1
    cake.route "fallback warps=8" when %10 {
      cake.launch @scale_1(%x, %y, %a) : !cake.tensor<in [N] f32>, !cake.tensor<out [N] f32>, f32
    }
    %c4096_i32 = arith.constant 4096 : i32
    %11 = arith.cmpi sle, %0, %c4096_i32 : i32
    cake.route "warps=1" when %11 {
      cake.launch @scale_2(%x, %y, %a) : !cake.tensor<in [N] f32>, !cake.tensor<out [N] f32>, f32
    }
    %12 = arith.cmpi sgt, %0, %c4096_i32 : i32
    cake.route "warps=4" when %12 {
      cake.launch @scale_3(%x, %y, %a) : !cake.tensor<in [N] f32>, !cake.tensor<out [N] f32>, f32
    }
  }
}
