// RUN: %{round-trip}

!Lengths = !cake.tensor<in [B] i32, align 4>
!Matrix = !cake.tensor<inout [B, N, 64] bf16, strided>
!Sums = !cake.tensor<inout [N] f32>
!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
!Acc = !cake.fragment<64x64xf32, wgmma_acc>
!Half = !cake.fragment<64x64xbf16, wgmma_acc>
!Rows = !cake.fragment<64x1xi32, wgmma_acc>
!Mask = !cake.fragment<64x1xi1, wgmma_acc>

// CHECK-LABEL: cake.kernel @declarations(
// CHECK-SAME: %lengths: !cake.tensor<in [B] i32, align 4>,
// CHECK-SAME: %{{.+}}: !cake.tensor<out ["the size", 8] f8E4M3FN, strided> as "two words", %scale: f32)
// CHECK-SAME: target "sm_90a" warps 8 cluster [2, 1] occupancy 2 {
cake.kernel @declarations(%lengths: !Lengths, %y: !cake.tensor<out ["the size", 8] f8E4M3FN, strided> as "two words",
                          %scale: f32) target "sm_90a" occupancy 2 cluster [2, 1] warps 8 {
  // CHECK: %[[B:.+]] = cake.size "B" from 0 to 4096 multiple_of 8
  %b = cake.size "B" from 0 to 4096 multiple_of 8
  // CHECK: %[[S:.+]] = cake.size "the size"{{$}}
  %s = cake.size "the size"
  // CHECK: %[[SMS:.+]] = cake.multiprocessors
  %sms = cake.multiprocessors
  // CHECK: %[[CTAS:.+]] = cake.resident_ctas
  %ctas = cake.resident_ctas
  // CHECK: cake.grid %[[CTAS]], %[[SMS]]
  cake.grid %ctas, %sms
  %fits = arith.cmpi sle, %b, %s : i32
  // CHECK: cake.require %{{.+}} "B fits"
  cake.require %fits "B fits"
  // CHECK: cake.precondition %lengths from %[[B]] to %[[S]] sorted distinct :
  cake.precondition %lengths from %b to %s sorted distinct : !Lengths
  // CHECK: cake.precondition %lengths to %[[S]] :
  cake.precondition %lengths to %s : !Lengths
}

// CHECK-LABEL: cake.kernel @threads(
cake.kernel @threads(%sums: !Sums, %i: i32) target "sm_90a" {
  // CHECK-NEXT: = cake.lane
  // CHECK-NEXT: = cake.cta_id y
  // CHECK-NEXT: = cake.grid_size z
  // CHECK-NEXT: = cake.cluster_rank
  %lane = cake.lane
  %cta = cake.cta_id y
  %ctas = cake.grid_size z
  %rank = cake.cluster_rank
  // CHECK: %[[IF:.+]] = arith.cmpi
  %if = arith.cmpi slt, %lane, %i : i32
  // CHECK: = cake.ballot %[[IF]]
  %votes = cake.ballot %if
  // CHECK: cake.assume %[[IF]] "it is inside"
  cake.assume %if "it is inside"
  // CHECK: %[[ONE:.+]] = cake.load %sums[%i] : !cake.tensor<inout [N] f32>
  %one = cake.load %sums[%i] : !Sums
  // CHECK: %[[FOUR:.+]] = cake.load %sums[%i] width 4 if %[[IF]] cache evict_first :
  %four = cake.load %sums[%i] width 4 if %if cache evict_first : !Sums
  // CHECK: = cake.shuffle xor %[[FOUR]], %i : vector<4xf32>
  %other = cake.shuffle xor %four, %i : vector<4xf32>
  // CHECK: cake.store %[[FOUR]], %sums[%i] if %[[IF]] cache no_allocate : vector<4xf32>,
  cake.store %four, %sums[%i] if %if cache no_allocate : vector<4xf32>, !Sums
  // CHECK: = cake.atomic add %[[ONE]], %sums[%i] : f32,
  %old = cake.atomic add %one, %sums[%i] : f32, !Sums
}

// CHECK-LABEL: cake.kernel @copies_and_products(
cake.kernel @copies_and_products(%x: !Matrix, %i: i32) target "sm_90a" cluster [2] {
  // CHECK: %[[TILE:.+]] = cake_res.shared
  %tile = cake_res.shared "tile" : !Tile
  // CHECK: %[[FULL:.+]] = cake_bar.mbarrier
  %full = cake_bar.mbarrier "full" parties ["cta"]
  // CHECK: cake.tma_load %[[TILE]], %x[%i, %i, %i] signal %[[FULL]] :
  cake.tma_load %tile, %x[%i, %i, %i] signal %full : !Tile, !Matrix
  // CHECK: cake.tma_load %[[TILE]], %x[%i, %i, %i] dims [0, 2] signal %[[FULL]] multicast x cache evict_last :
  cake.tma_load %tile, %x[%i, %i, %i] dims [0, 2] signal %full multicast x cache evict_last : !Tile, !Matrix
  // CHECK: cake.tma_store %[[TILE]], %x[%i, %i, %i] dims [0, 2] reduce add cache evict_first :
  cake.tma_store %tile, %x[%i, %i, %i] dims [0, 2] reduce add cache evict_first : !Tile, !Matrix
  // CHECK-NEXT: cake.tma_commit
  // CHECK-NEXT: cake.tma_wait read pending 1
  // CHECK-NEXT: cake.tma_wait pending 0
  cake.tma_commit
  cake.tma_wait read pending 1
  cake.tma_wait pending 0

  // CHECK: %[[A:.+]] = cake.ldmatrix %[[TILE]] as wgmma_a :
  %a = cake.ldmatrix %tile as wgmma_a : !Tile
  // CHECK: cake.stmatrix %[[A]], %[[TILE]] : !cake.fragment<64x64xbf16, wgmma_a>,
  cake.stmatrix %a, %tile : !cake.fragment<64x64xbf16, wgmma_a>, !Tile
  // CHECK: %[[FIRST:.+]] = cake.wgmma %[[TILE]], %[[TILE]] :
  %first = cake.wgmma %tile, %tile : !Tile, !Tile
  %later = arith.cmpi ne, %i, %i : i32
  // CHECK: %[[SECOND:.+]] = cake.wgmma %[[A]], %[[TILE]] into %[[FIRST]] accumulate %{{.+}} : {{.*}}, !cake.token<64x64>
  %second = cake.wgmma %a, %tile into %first accumulate %later
      : !cake.fragment<64x64xbf16, wgmma_a>, !Tile, !cake.token<64x64>
  // CHECK: %{{.+}}:2 = cake.wgmma_wait %[[FIRST]], %[[SECOND]] pending 0 :
  %sums:2 = cake.wgmma_wait %first, %second pending 0 : !cake.token<64x64>, !cake.token<64x64>
}

// CHECK-LABEL: cake.kernel @fragments(
cake.kernel @fragments(%x: !Matrix, %i: i32, %scale: f32) target "sm_90a" {
  // CHECK: %[[ACC:.+]] = cake.splat %scale : f32 -> !cake.fragment<64x64xf32, wgmma_acc>
  %acc = cake.splat %scale : f32 -> !Acc
  // CHECK: %[[ROWS:.+]] = cake.coordinates : !cake.fragment<64x1xi32, wgmma_acc>
  %rows = cake.coordinates : !Rows
  // CHECK: %[[MASK:.+]] = cake.map %[[ROWS]] :
  %mask = cake.map %rows : !Rows {
  ^bb0(%row: i32):
    %inside = arith.cmpi slt, %row, %i : i32
    // CHECK: cake.yield %{{.+}} : i1
    cake.yield %inside : i1
  }
  // CHECK: %[[PART:.+]] = cake.reduce %[[ACC]] axis 1 partial :
  %part = cake.reduce %acc axis 1 partial : !Acc {
  ^bb0(%a: f32, %b: f32):
    cake.yield %a : f32
  }
  // CHECK: cake.pin %[[PART]] : !cake.fragment<64x1xf32, wgmma_acc, partial>
  %pinned = cake.pin %part : !cake.fragment<64x1xf32, wgmma_acc, partial>
  // CHECK: %[[HALF:.+]] = cake.load_fragment %x[%i, %i, %i] dims [0, 2] if(%[[MASK]] : {{.*}}) cache evict_last :
  %half = cake.load_fragment %x[%i, %i, %i] dims [0, 2] if (%mask : !Mask) cache evict_last : !Matrix -> !Half
  // CHECK: cake.store_fragment %[[HALF]], %x[%i, %i, %i] :
  cake.store_fragment %half, %x[%i, %i, %i] : !Half, !Matrix
  // CHECK: cake.as_operand %[[HALF]] :
  %a = cake.as_operand %half : !Half
  // CHECK: %[[RIGHT:.+]] = cake.slice %[[ACC]] at [0, 32] size [64, 16] :
  %right = cake.slice %acc at [0, 32] size [64, 16] : !Acc
  // CHECK: %[[MINE:.+]] = cake.warp_slice %[[RIGHT]] : !cake.fragment<64x16xf32, wgmma_acc>
  %mine = cake.warp_slice %right : !cake.fragment<64x16xf32, wgmma_acc>
  // CHECK: %[[REGISTERS:.+]] = cake.unpack %[[MINE]] : !cake.fragment<16x16xf32, mma_acc>
  %registers = cake.unpack %mine : !cake.fragment<16x16xf32, mma_acc>
  // CHECK: cake.pack %[[REGISTERS]] : vector<8xf32> -> !cake.fragment<32x8xf32, mma_acc>
  %tall = cake.pack %registers : vector<8xf32> -> !cake.fragment<32x8xf32, mma_acc>
}

// CHECK-LABEL: cake.program @program(%rows: i32, %scale: f32) {
cake.program @program(%rows: i32, %scale: f32) {
  // CHECK: %[[SUMS:.+]] = cake.workspace "sums"(%rows) : !cake.tensor<inout [?] f32>
  %sums = cake.workspace "sums"(%rows) : !cake.tensor<inout [?] f32>
  %zero = arith.constant 0.0 : f32
  // CHECK: cake.fill %[[SUMS]] with %{{.+}} : !cake.tensor<inout [?] f32>, f32
  cake.fill %sums with %zero : !cake.tensor<inout [?] f32>, f32
  // CHECK: cake.launch @threads(%[[SUMS]], %rows) : !cake.tensor<inout [?] f32>, i32
  cake.launch @threads(%sums, %rows) : !cake.tensor<inout [?] f32>, i32
  %never = arith.constant false
  // CHECK: cake.route "first" when %{{.+}} {
  cake.route "first" when %never {
    cake.require %never "is never taken"
  }
  // CHECK: cake.route "fallback" {
  cake.route "fallback" {}
}
