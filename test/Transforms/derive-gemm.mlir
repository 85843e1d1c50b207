// RUN: cake-opt %s | cake-opt --mlir-print-op-generic | cake-opt --cake-derive | cake-opt | FileCheck %s

// A whole pipelined kernel: two CTAs share each tile of B.

// CHECK-LABEL: cake_hw.kernel @gemm
// CHECK-SAME: name = "math", first = 0, warps = 4, instances = 2
// CHECK-SAME: name = "load", first = 8, warps = 1, instances = 1
// CHECK-COUNT-2: cake_hw.mbarrier_init {{.*}} arrivals 1
// CHECK-COUNT-2: cake_hw.mbarrier_init {{.*}} arrivals 16
// CHECK: cake_hw.cluster_arrive
// CHECK: cake_hw.set_registers grow 232
// CHECK: cake_hw.wgmma_wait pending 1
// CHECK: cake_hw.wgmma_wait pending 0
// CHECK: cake_hw.stmatrix
// CHECK: cake_hw.set_registers 40
// CHECK: cake_hw.mbarrier_expect {{.*}} bytes 16384
// CHECK: cake_hw.mbarrier_expect {{.*}} bytes 8192
// CHECK: cake_hw.tma_load {{.*}} multicast

!A = !cake.tensor<in [M, K] bf16>
!B = !cake.tensor<in [64, K] bf16>
!C = !cake.tensor<out [M, 64] bf16>
!As = !cake_res.buffer<2x128x64xbf16, swizzle 128>
!Bs = !cake_res.buffer<2x64x64xbf16, swizzle 128>
!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
!Rows = !cake_res.buffer<64x64xbf16, swizzle 128, of 128x64>
!TileT = !cake_res.buffer<64x64xbf16, swizzle 128, transposed>
!Filling = !cake_pipe.slot<"ring", producer>
!Full = !cake_pipe.slot<"ring", consumer>

cake.kernel @gemm(%a: !A, %b: !B, %c: !C) target "sm_90a" cluster [2] {
  %c0 = arith.constant 0 : i32
  %c2 = arith.constant 2 : i32
  %c64 = arith.constant 64 : i32
  %c128 = arith.constant 128 : i32
  %c256 = arith.constant 256 : i32
  %M = cake.size "M"
  %K = cake.size "K" multiple_of 8
  %pairs = arith.ceildivsi %M, %c256 : i32
  %ctas = arith.muli %pairs, %c2 : i32
  cake.grid %ctas
  %a_tiles = cake_res.shared "a_tiles" : !As
  %b_tiles = cake_res.shared "b_tiles" : !Bs
  %c_tiles = cake_res.shared "c_tiles" : !Bs
  cake_pipe.ring "ring" stages 2 producers ["load"] consumers ["math" from cluster]
  %cta = cake.cta_id x
  %m = arith.muli %cta, %c128 : i32

  cake_role.role "load" warps 1 registers 40 {
    scf.for %k = %c0 to %K step %c64 : i32 {
      %slot = cake_pipe.acquire "ring"
      %stage = cake_pipe.stage %slot : !Filling
      %full = cake_pipe.signal %slot : !Filling
      %at = cake_res.view %a_tiles[%stage, :, :] : !As
      %bt = cake_res.view %b_tiles[%stage, :, :] : !Bs
      cake.tma_load %at, %a[%m, %k] signal %full : !cake_res.buffer<128x64xbf16, swizzle 128>, !A
      cake.tma_load %bt, %b[%c0, %k] signal %full multicast cluster : !Tile, !B
      cake_pipe.commit %slot : !Filling
    }
    cake_pipe.drain "ring"
  }

  cake_role.role "math" warps 4 instances 2 registers 232 {
    %me = cake_role.instance
    %row = arith.muli %me, %c64 : i32
    %first = cake_pipe.wait "ring"
    %s0 = cake_pipe.stage %first : !Full
    %a0 = cake_res.view %a_tiles[%s0, %row size 64, :] : !As
    %b0 = cake_res.view %b_tiles[%s0, :, :] : !Bs
    %t0 = cake_res.transpose %b0 : !Tile
    %p0 = cake.wgmma %a0, %t0 : !Rows, !TileT
    %last, %product = scf.for %k = %c64 to %K step %c64
        iter_args(%held = %first, %older = %p0) -> (!Full, !cake.token<64x64>) : i32 {
      %slot = cake_pipe.wait "ring"
      %stage = cake_pipe.stage %slot : !Full
      %at = cake_res.view %a_tiles[%stage, %row size 64, :] : !As
      %bt = cake_res.view %b_tiles[%stage, :, :] : !Bs
      %tt = cake_res.transpose %bt : !Tile
      %newer = cake.wgmma %at, %tt into %older : !Rows, !TileT, !cake.token<64x64>
      %unused = cake.wgmma_wait %older : !cake.token<64x64>
      cake_pipe.release %held : !Full
      scf.yield %slot, %newer : !Full, !cake.token<64x64>
    }
    %acc = cake.wgmma_wait %product : !cake.token<64x64>
    cake_pipe.release %last : !Full
    %out = cake.map %acc : !cake.fragment<64x64xf32, wgmma_acc> {
    ^bb0(%x: f32):
      %y = arith.truncf %x : f32 to bf16
      cake.yield %y : bf16
    }
    %mine = cake_res.view %c_tiles[%me, :, :] : !Bs
    cake.stmatrix %out, %mine : !cake.fragment<64x64xbf16, wgmma_acc>, !Tile
    cake_bar.fence_proxy shared
    cake_bar.sync team
    %top = arith.addi %m, %row : i32
    cake.tma_store %mine, %c[%top, %c0] : !Tile, !C
    cake.tma_commit
    cake.tma_wait pending 0
  }
}
