// RUN: %{round-trip}

!Stages = !cake_res.tmem<2x128x256xf32>
!Matrix = !cake_res.tmem<128x256xf32>
!Sums = !cake_res.tmem<128x128xf32>
!Cells = !cake_res.tmem<128x4xf32>
!Scales = !cake_res.tmem<128x16xi8>
!Rows = !cake.fragment<128x128xf32, tmem>
!A = !cake_res.buffer<128x128xf8E4M3FN, swizzle 128>
!B = !cake_res.buffer<128x128xf8E4M3FN, swizzle 128, transposed>
!Bytes = !cake_res.buffer<32x16xi8>

// CHECK-LABEL: cake.kernel @tensor_memory
cake.kernel @tensor_memory() target "sm_100a" warps 4 {
  %c0 = arith.constant 0 : i32
  %true = arith.constant true
  %a = cake_res.shared "a" : !A
  %b = cake_res.transpose %a : !A
  %bytes = cake_res.shared "bytes" : !Bytes
  // CHECK: cake_res.tmem "all" : !cake_res.tmem<2x128x256xf32>
  %all = cake_res.tmem "all" : !Stages
  %stage = cake_res.tmem_stage %all[%c0] : !Stages
  // CHECK: cake_res.tmem_columns %{{.+}}[%{{.+}} size 128]
  %sums = cake_res.tmem_columns %stage[%c0 size 128] : !Matrix
  %cells = cake_res.tmem_columns %stage[%c0 size 4] : !Matrix
  %scales = cake_res.tmem_bitcast %cells to i8 : !Cells
  cake.tmem_copy %bytes, %scales : !Bytes, !Scales
  // CHECK: cake.tmem_mma {{.*}} scales(
  cake.tmem_mma %a, %b into %sums accumulate %true scales(%scales, %scales : !Scales, !Scales) : !A, !B, !Sums
  // CHECK: parties ["cta" by mma]
  %done = cake_bar.mbarrier "done" parties ["cta" by mma]
  %load = cake.tmem_load %sums : !Sums
  // CHECK: cake.tmem_wait %{{.+}} : !cake.loading<!cake.fragment<128x128xf32, tmem>>
  %rows = cake.tmem_wait %load : !cake.loading<!Rows>
  cake.tmem_store %rows, %sums : !Rows, !Sums
  cake.tmem_wait_stores
}

!X = !cake.tensor<in [N, 128] f8E4M3FN>
!Response = !cake_res.buffer<4xi32>

// CHECK-LABEL: cake.kernel @clusters
cake.kernel @clusters(%x: !X) target "sm_100a" warps 1 cluster [2] {
  %c0 = arith.constant 0 : i32
  %a = cake_res.shared "a" : !A
  %response = cake_res.shared "response" : !Response
  %full = cake_bar.mbarrier "full" parties ["cta"]
  // CHECK: cake.tma_load {{.*}} signal %{{.+}} pair :
  cake.tma_load %a, %x[%c0, %c0] signal %full pair : !A, !X
  // CHECK: cake.cluster_cancel %{{.+}} signal %{{.+}} : !cake_res.buffer<4xi32>
  cake.cluster_cancel %response signal %full : !Response
  // CHECK: cake.cluster_query %{{.+}} : !cake_res.buffer<4xi32>
  %answer:4 = cake.cluster_query %response : !Response
}
