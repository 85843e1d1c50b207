module {
  cake.kernel @one_warp(%x: !cake.tensor<in [16, 16] bf16>, %y: !cake.tensor<inout [16, 16] f32>) target "sm_80" warps 1 attributes {cake.version = 1 : i64} {
    %0 = cake_res.shared "tile" : !cake_res.buffer<16x16xbf16>
    %c0_i32 = arith.constant 0 : i32
    cake.async_load %0, %x[%c0_i32, %c0_i32] : !cake_res.buffer<16x16xbf16>, !cake.tensor<in [16, 16] bf16>
    cake.async_commit
    cake.async_wait pending 0
    cake_bar.sync  warp
    %1 = cake.ldmatrix %0 as  mma_a : !cake_res.buffer<16x16xbf16>
    %2 = cake.movmatrix %1 : !cake.fragment<16x16xbf16, mma_a>
    %3 = cake.as_operand_b %1 : !cake.fragment<16x16xbf16, mma_a>
    %cst = arith.constant 0.000000e+00 : f32
    %4 = cake.splat %cst : f32 -> !cake.fragment<16x16xf32, mma_acc>
    %5 = cake.mma %2, %3 into %4 : !cake.fragment<16x16xbf16, mma_a>, !cake.fragment<16x16xbf16, mma_b> -> !cake.fragment<16x16xf32, mma_acc>
    cake.store_fragment %5, %y[%c0_i32, %c0_i32] : !cake.fragment<16x16xf32, mma_acc>, !cake.tensor<inout [16, 16] f32>
  }
}
