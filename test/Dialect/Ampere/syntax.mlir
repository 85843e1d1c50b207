// RUN: %{round-trip}

!X = !cake.tensor<in [N, 2, 16] f16>
!Tile = !cake_res.buffer<16x16xf16>
!A = !cake.fragment<16x16xf16, mma_a>
!B = !cake.fragment<16x16xf16, mma_b>
!Sums = !cake.fragment<16x16xf32, mma_acc>

// CHECK-LABEL: cake.kernel @authored
cake.kernel @authored(%x: !X) target "sm_80" warps 1 {
  %c0 = arith.constant 0 : i32
  %zero = arith.constant 0.0 : f32
  %tile = cake_res.shared "tile" : !Tile
  %full = cake_bar.mbarrier "full" parties ["cta"]
  // CHECK: cake.async_load {{.*}} dims [0, 2] bytes 8 signal %
  cake.async_load %tile, %x[%c0, %c0, %c0] dims [0, 2] bytes 8 signal %full : !Tile, !X
  // CHECK: cake.async_commit
  cake.async_commit
  // CHECK: cake.async_wait pending 1
  cake.async_wait pending 1
  %a = cake.ldmatrix %tile as mma_a : !Tile
  %b = cake.ldmatrix %tile as mma_b : !Tile
  %zeros = cake.splat %zero : f32 -> !Sums
  // CHECK: cake.mma {{.*}} into {{.*}} mma_a>, {{.*}} mma_b> -> {{.*}} mma_acc>
  %sums = cake.mma %a, %b into %zeros : !A, !B -> !Sums
  // CHECK: cake.movmatrix %{{.+}} : !cake.fragment<16x16xf16, mma_a>
  %turned = cake.movmatrix %a : !A
  // CHECK: cake.as_operand_b %{{.+}} transposed : !cake.fragment<16x16xf16, mma_a>
  %other = cake.as_operand_b %a transposed : !A
}

// CHECK-LABEL: cake_hw.kernel @derived
cake_hw.kernel @derived
    plan "{'name':'derived','target':'sm_80','arguments':[{'name':'x','dtype':'i8','shape':[64],'access':'in'}],'grid':[1],'threads':32,'shared':1024,'parameters':['x']}"
    roles [] buffers [] mbarriers [] named [] {
^bb0(%x: !cake_hw.pointer):
  %c0 = arith.constant 0 : i32
  %offset = arith.constant 0 : i64
  %true = arith.constant true
  // CHECK: cake_hw.async_copy {{.*}} : vector<16xi8>
  cake_hw.async_copy %c0 in %c0 if %true, %x[%offset] if %true : vector<16xi8>
  // CHECK: cake_hw.async_commit
  cake_hw.async_commit
  // CHECK: cake_hw.async_wait pending 0
  cake_hw.async_wait pending 0
  // CHECK: cake_hw.async_signal
  cake_hw.async_signal %c0
  %a = arith.constant dense<0> : vector<4xi32>
  %b = arith.constant dense<0> : vector<2xi32>
  // CHECK: cake_hw.mma i8
  %sums = cake_hw.mma i8 %a, %a, %b : vector<4xi32>, vector<2xi32> -> vector<4xi32>
  // CHECK: cake_hw.movmatrix %
  %turned = cake_hw.movmatrix %c0
}
