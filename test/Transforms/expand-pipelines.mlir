// RUN: cake-opt %s --split-input-file --verify-diagnostics --cake-expand-pipelines | FileCheck %s

// CHECK-LABEL: cake.kernel @cursors
// CHECK-NEXT: %[[FIRST:.+]] = cake_bar.mbarrier "ring" count 3 parties ["load"] {part = "full"}
// CHECK-NEXT: %[[SECOND:.+]] = cake_bar.mbarrier "ring" count 3 parties ["load"] {part = "full"}
// CHECK-NEXT: %[[EMPTY:.+]] = cake_bar.mbarrier "ring" count 3 parties ["math"] {part = "empty"}
// CHECK-NOT: = cake_pipe
!Full = !cake_pipe.slot<"ring", consumer>
cake.kernel @cursors(%n: i32) target "sm_90a" {
  cake_pipe.ring "ring" stages 3 parts 2 producers ["load"] consumers ["math"]
  cake_role.role "load" warps 1 {
    // CHECK: %[[STAGE:.+]] = cake_hw.get
    // CHECK: %[[LAP:.+]] = cake_hw.get
    // CHECK-DAG: %[[FREE:.+]] = cake_bar.element %[[EMPTY]][%[[STAGE]]]
    // CHECK-DAG: %[[BEFORE:.+]] = arith.subi %[[LAP]], %c1
    // CHECK: cake_bar.wait %[[FREE]] use %[[BEFORE]] {origin = "cake_pipe.acquire"}
    %slot = cake_pipe.acquire "ring"
    // CHECK: %[[FULL:.+]] = cake_bar.element %[[SECOND]][%[[STAGE]]]
    // CHECK: cake_bar.arrive %[[FULL]] {origin = "cake_pipe.commit"}
    cake_pipe.commit %slot part 1 : !cake_pipe.slot<"ring", producer>
    // CHECK-COUNT-3: cake_bar.wait {{.*}} {origin = "cake_pipe.drain"}
    // CHECK-NOT: cake_bar.wait
    cake_pipe.drain "ring"
  }
  // CHECK: cake_role.role "math"
  cake_role.role "math" warps 4 {
    // CHECK: cake_hw.expect {{.*}} "a cursor only moves forward
    // CHECK: arith.remui
    cake_pipe.skip "ring" consumer %n
    // CHECK: %[[STAGE:.+]] = cake_hw.get
    // CHECK: %[[LAP:.+]] = cake_hw.get
    // CHECK: %[[FULL:.+]] = cake_bar.element %[[FIRST]][%[[STAGE]]]
    // CHECK: cake_bar.wait %[[FULL]] use %[[LAP]] {origin = "cake_pipe.wait"}
    %slot = cake_pipe.wait "ring"
    // CHECK: %[[FULL:.+]] = cake_bar.element %[[SECOND]][%[[STAGE]]]
    // CHECK: cake_bar.wait %[[FULL]] use %[[LAP]] {origin = "cake_pipe.wait_part"}
    cake_pipe.wait_part %slot part 1 : !Full
    // A slot that a loop carries is its stage and its lap.
    // CHECK: scf.for {{.*}} -> (vector<2xi32>)
    // CHECK-NOT: cake_bar.wait
    // CHECK: cake_bar.arrive {{.*}} {origin = "cake_pipe.release"}
    %last = scf.for %k = %n to %n step %n iter_args(%held = %slot) -> !Full : i32 {
      %next = cake_pipe.take "ring"
      cake_pipe.release %held : !Full
      scf.yield %next : !Full
    }
  }
}

// -----

// A release fences only where ordinary loads meet a buffer that TMA refills.
// CHECK-LABEL: cake.kernel @fence_before_release
!X = !cake.tensor<in [M, 64] bf16>
!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
!Filling = !cake_pipe.slot<"ring", producer>
!Full = !cake_pipe.slot<"ring", consumer>
!Tiles = !cake_res.buffer<2x64x64xbf16, swizzle 128>
cake.kernel @fence_before_release(%x: !X, %i: i32) target "sm_90a" {
  %tiles = cake_res.shared "tiles" : !Tiles
  cake_pipe.ring "ring" stages 2 producers ["load"] consumers ["loads", "products"]
  // CHECK-NOT: fence_proxy
  cake_role.role "load" warps 1 {
    %slot = cake_pipe.acquire "ring"
    %stage = cake_pipe.stage %slot : !Filling
    %full = cake_pipe.signal %slot : !Filling
    %tile = cake_res.view %tiles[%stage, :, :] : !Tiles
    cake.tma_load %tile, %x[%i, %i] signal %full : !Tile, !X
    cake_pipe.commit %slot : !Filling
  }
  // CHECK: cake_role.role "loads"
  cake_role.role "loads" warps 4 {
    %slot = cake_pipe.wait "ring"
    %stage = cake_pipe.stage %slot : !Full
    %value = cake.load %tiles[%stage, %i, %i] : !Tiles
    // CHECK: cake_bar.fence_proxy shared {origin = "cake_pipe.release"}
    // CHECK-NOT: fence_proxy
    cake_pipe.release %slot : !Full
    cake_pipe.release %slot unfenced : !Full
  }
  cake_role.role "products" warps 4 {
    %slot = cake_pipe.wait "ring"
    %stage = cake_pipe.stage %slot : !Full
    %tile = cake_res.view %tiles[%stage, :, :] : !Tiles
    %product = cake.wgmma %tile, %tile : !Tile, !Tile
    cake_pipe.release %slot : !Full
  }
}

// -----

// CHECK-LABEL: cake.kernel @fence_before_commit
!Y = !cake.tensor<out [M, 64] bf16>
!Filling = !cake_pipe.slot<"ring", producer>
!Tiles = !cake_res.buffer<2x64x64xbf16, swizzle 128>
cake.kernel @fence_before_commit(%y: !Y, %i: i32) target "sm_90a" {
  %tiles = cake_res.shared "tiles" : !Tiles
  cake_pipe.ring "ring" stages 2 producers ["math"] consumers ["store"]
  cake_role.role "math" warps 4 {
    %slot = cake_pipe.acquire "ring"
    %stage = cake_pipe.stage %slot : !Filling
    %zero = arith.constant 0.0 : bf16
    cake.store %zero, %tiles[%stage, %i, %i] : bf16, !Tiles
    // CHECK: cake_bar.fence_proxy shared {origin = "cake_pipe.commit"}
    cake_pipe.commit %slot : !Filling
  }
  cake_role.role "store" warps 1 {
    %slot = cake_pipe.wait "ring"
    %stage = cake_pipe.stage %slot : !cake_pipe.slot<"ring", consumer>
    %tile = cake_res.view %tiles[%stage, :, :] : !Tiles
    cake.tma_store %tile, %y[%i, %i] : !cake_res.buffer<64x64xbf16, swizzle 128>, !Y
  }
}

// -----

// Run alone, the pass still refuses what it cannot expand.
cake.kernel @unknown_pipeline() target "sm_90a" {
  // expected-error @below {{[invalid-ir] there is no pipeline `ring`}}
  %slot = cake_pipe.wait "ring"
}

// -----

!Full = !cake_pipe.slot<"ring", consumer>
cake.kernel @slot_from_nowhere() target "sm_90a" {
  // expected-error @below {{[unsupported-op] `builtin.unrealized_conversion_cast` is not part of the}}
  %slot = builtin.unrealized_conversion_cast to !Full
  %stage = cake_pipe.stage %slot : !Full
}
