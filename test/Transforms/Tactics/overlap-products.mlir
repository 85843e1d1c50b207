// RUN: cake-opt %s --cake-overlap-products | FileCheck %s
// With one stage, the next slot would never fill while the last is held.
// RUN: sed 's/stages 2/stages 1/' %s | cake-opt --cake-overlap-products | FileCheck %s --check-prefix=SAME
// RUN: sed 's|// sync|cake_bar.sync team|' %s | cake-opt --cake-overlap-products | FileCheck %s --check-prefix=SAME

// SAME-NOT: scf.if

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
!Sum = !cake.fragment<64x64xf32, wgmma_acc>

// CHECK:      scf.if
// CHECK-NEXT:   %[[FIRST_SLOT:.+]] = cake_pipe.wait "ring"
// CHECK-NEXT:   %[[FIRST:.+]] = cake.wgmma
// CHECK:        %[[LAST:.+]]:2 = scf.for {{.*}} iter_args(%[[OLD:.+]] = %[[FIRST]], %[[OLD_SLOT:.+]] = %[[FIRST_SLOT]])
// CHECK-NEXT:     %[[SLOT:.+]] = cake_pipe.wait "ring"
// CHECK-NEXT:     %[[NEW:.+]] = cake.wgmma {{.*}} into %[[OLD]]
// CHECK-NEXT:     cake.wgmma_wait %[[OLD]]
// CHECK-NEXT:     cake_pipe.release %[[OLD_SLOT]]
// CHECK-NEXT:     scf.yield %[[NEW]], %[[SLOT]]
// CHECK:        %[[SUM:.+]] = cake.wgmma_wait %[[LAST]]#0
// CHECK-NEXT:   cake_pipe.release %[[LAST]]#1
// CHECK-NEXT:   scf.yield %[[SUM]]
cake.kernel @blocking(%n: i32, %value: f32) target "sm_90a" {
  %tile = cake_res.shared "tile" : !Tile
  cake_pipe.ring "ring" stages 2 producers ["math"] consumers ["math"]
  cake_role.role "math" warps 4 {
    %one = arith.constant 1 : i32
    %start = cake.splat %value : f32 -> !Sum
    %total = scf.for %k = %one to %n step %one iter_args(%sum = %start) -> !Sum : i32 {
      %slot = cake_pipe.wait "ring"
      // sync
      %product = cake.wgmma %tile, %tile into %sum : !Tile, !Tile, !Sum
      %next = cake.wgmma_wait %product : !cake.token<64x64>
      cake_pipe.release %slot : !cake_pipe.slot<"ring", consumer>
      scf.yield %next : !Sum
    }
  }
}
