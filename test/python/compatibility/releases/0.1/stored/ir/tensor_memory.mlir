module {
  cake.kernel @tensor_memory() target "sm_100a" warps 4 attributes {cake.version = 1 : i64} {
    %0 = cake_res.shared "tile" : !cake_res.buffer<128x64xbf16, swizzle 128>
    %1 = cake_res.tmem "sums" : !cake_res.tmem<2x128x128xf32>
    %2 = cake_res.transpose %0 : !cake_res.buffer<128x64xbf16, swizzle 128>
    %c0_i32 = arith.constant 0 : i32
    %3 = cake_res.tmem_stage %1[%c0_i32] : !cake_res.tmem<2x128x128xf32>
    %true = arith.constant true
    cake.tmem_mma %0, %2 into %3 accumulate %true : !cake_res.buffer<128x64xbf16, swizzle 128>, !cake_res.buffer<64x128xbf16, swizzle 128, transposed>, !cake_res.tmem<128x128xf32>
    %c1_i32 = arith.constant 1 : i32
    %4 = cake_res.tmem_stage %1[%c1_i32] : !cake_res.tmem<2x128x128xf32>
    %5 = cake_res.tmem_columns %4[%c0_i32 size 4] : !cake_res.tmem<128x128xf32>
    %6 = cake_res.shared "buffer" : !cake_res.buffer<32x4xf32>
    cake.tmem_copy %6, %5 : !cake_res.buffer<32x4xf32>, !cake_res.tmem<128x4xf32>
    %7 = cake_res.tmem_stage %1[%c1_i32] : !cake_res.tmem<2x128x128xf32>
    %8 = cake_res.tmem_bitcast %7 to i32 : !cake_res.tmem<128x128xf32>
    %9 = cake_res.tmem_stage %1[%c0_i32] : !cake_res.tmem<2x128x128xf32>
    %10 = cake.tmem_load %9 : !cake_res.tmem<128x128xf32>
    %11 = cake.tmem_wait %10 : !cake.loading<!cake.fragment<128x128xf32, tmem>>
    %12 = cake.map %11 : !cake.fragment<128x128xf32, tmem> {
    ^bb0(%arg0: f32):
      %15 = arith.fptosi %arg0 : f32 to i32
      cake.yield %15 : i32
    }
    cake.tmem_store %12, %8 : !cake.fragment<128x128xi32, tmem>, !cake_res.tmem<128x128xi32>
    cake.tmem_wait_stores
    %13 = cake_res.shared "response" : !cake_res.buffer<4xi32>
    %14 = cake_bar.mbarrier "barrier" parties ["cta"]
    cake.cluster_cancel %13 signal %14 : !cake_res.buffer<4xi32>
    %cancelled, %x, %y, %z = cake.cluster_query %13 : !cake_res.buffer<4xi32>
  }
}
