// RUN: cake-opt %s --cake-take-turns | FileCheck %s
// RUN: sed 's/instances 3/instances 1/' %s | cake-opt --cake-take-turns | FileCheck %s --check-prefix=SAME
// Instances that make different numbers of trips would wait for each other.
// RUN: sed 's/addi %%n, %%n/addi %%n, %%me/' %s | cake-opt --cake-take-turns | FileCheck %s --check-prefix=SAME

// SAME-NOT: cake_bar

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>

// CHECK:      cake_bar.named "math.turn" count 3 parties ["math" instances 2]
// CHECK:      scf.if
// CHECK:        cake_bar.arrive
// CHECK:      scf.for
// CHECK:        cake_bar.meet
// CHECK-NEXT:   cake.wgmma
// CHECK:        cake_bar.arrive
// CHECK-NEXT:   cake.wgmma_wait
// CHECK:      scf.if
// CHECK:        cake_bar.meet
cake.kernel @together(%n: i32) target "sm_90a" {
  %tile = cake_res.shared "tile" : !Tile
  cake_role.role "math" warps 4 instances 3 {
    %me = cake_role.instance
    %one = arith.constant 1 : i32
    %trips = arith.addi %n, %n : i32
    scf.for %k = %one to %trips step %one : i32 {
      %product = cake.wgmma %tile, %tile : !Tile, !Tile
      %dots = cake.wgmma_wait %product : !cake.token<64x64>
      %squares = cake.map %dots : !cake.fragment<64x64xf32, wgmma_acc> {
      ^bb0(%dot: f32):
        %square = arith.mulf %dot, %dot : f32
        cake.yield %square : f32
      }
    }
  }
}
