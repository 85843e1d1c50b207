// g = x x^T, and a flag once both halves of it are stored. It is written by hand, in all five
// dialects, and states no version.
!X = !cake.tensor<in [128, K] bf16>
!G = !cake.tensor<out [128, 128] f32>
!Flag = !cake.tensor<out [1] i32>
!Tiles = !cake_res.buffer<2x128x64xbf16, swizzle 128>
!Tile = !cake_res.buffer<128x64xbf16, swizzle 128>
!Rows = !cake_res.buffer<64x64xbf16, swizzle 128, of 128x64>
!Columns = !cake_res.buffer<64x128xbf16, swizzle 128, transposed>
!Sum = !cake.fragment<64x128xf32, wgmma_acc>

cake.kernel @gram(%x: !X, %g: !G, %flag: !Flag) target "sm_90a" {
  %k = cake.size "K" from 8 to 65536 multiple_of 8
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c64 = arith.constant 64 : i32
  %tiles = cake_res.shared "tiles" : !Tiles
  cake_pipe.ring "ring" stages 2 producers ["load"] consumers ["math"]
  %stored = cake_bar.mbarrier "stored" parties ["math"]

  cake_role.role "load" warps 1 registers 40 {
    scf.for %at = %c0 to %k step %c64 : i32 {
      %slot = cake_pipe.acquire "ring"
      %stage = cake_pipe.stage %slot : <"ring", producer>
      %tile = cake_res.view %tiles[%stage, :, :] : !Tiles
      %full = cake_pipe.signal %slot : <"ring", producer>
      cake.tma_load %tile, %x[%c0, %at] signal %full : !Tile, !X
      cake_pipe.commit %slot : <"ring", producer>
    }
    cake_bar.wait %stored
    cake_role.elect team {
      cake.store %c1, %flag[%c0] : i32, !Flag
    }
  }

  cake_role.role "math" warps 4 instances 2 registers 232 {
    %me = cake_role.instance
    %top = arith.muli %me, %c64 : i32
    %zero = arith.constant 0.0 : f32
    %start = cake.splat %zero : f32 -> !Sum
    %sum = scf.for %at = %c0 to %k step %c64 iter_args(%before = %start) -> !Sum : i32 {
      %slot = cake_pipe.wait "ring"
      %stage = cake_pipe.stage %slot : <"ring", consumer>
      %tile = cake_res.view %tiles[%stage, :, :] : !Tiles
      %rows = cake_res.view %tile[%top size 64, :] : !Tile
      %columns = cake_res.transpose %tile : !Tile
      %product = cake.wgmma %rows, %columns into %before : !Rows, !Columns, !Sum
      %after = cake.wgmma_wait %product : !cake.token<64x128>
      cake_pipe.release %slot : <"ring", consumer>
      scf.yield %after : !Sum
    }
    cake.store_fragment %sum, %g[%top, %c0] : !Sum, !G
    cake_bar.arrive %stored : !cake_bar.mbarrier
  }
}
