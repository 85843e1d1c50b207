// RUN: %{ptx} %s > %t.ptx
// RUN: FileCheck %s --implicit-check-not=__local_depot --implicit-check-not=cvta.shared < %t.ptx
// RUN: %if ptxas %{ %{ptxas} %t.ptx %}

// CHECK-LABEL: .entry copies(
// CHECK-NEXT: .param .align 64 .b8 copies_param_0[128]
cake_hw.kernel @copies
    plan "{'name':'copies','arguments':[{'name':'x','dtype':'bf16','shape':[256,256],'access':'inout'}],'grid':[1],'threads':128,'shared':65536,'parameters':[{'map':'x','box':[64,64],'swizzle':128,'stores':true}]}"
    roles [] buffers [] mbarriers [] named [] {
^bb0(%map: !cake_hw.tensor_map):
  %zero = arith.constant 0 : i32
  %both = arith.constant 3 : i32
  %barrier = arith.constant 8192 : i32
  // CHECK: prefetch.tensormap
  cake_hw.prefetch_map %map
  // CHECK-DAG: mov.u32 %[[ROW:.+]], %ctaid.x
  // CHECK-DAG: mov.u32 %[[COLUMN:.+]], %ctaid.y
  %row = cake_hw.cta_id x
  %column = cake_hw.cta_id y
  // CHECK: cp.async.bulk.tensor.2d.shared::cluster.global.tile.mbarrier::complete_tx::bytes [{{.*}}, {%[[COLUMN]], %[[ROW]]}], [%r{{[0-9]+}}+8192];
  cake_hw.tma_load %zero in %zero, %map[%row, %column] signal %barrier
  // CHECK: cp.async.bulk.tensor.2d{{.*}}.multicast::cluster.L2::cache_hint
  cake_hw.tma_load %zero in %zero, %map[%row, %column] signal %barrier multicast %both {cache = #cake_hw<cache evict_last>}
  // CHECK: cp.async.bulk.tensor.2d.global.shared::cta.tile.bulk_group [{{.*}}, {%[[COLUMN]], %[[ROW]]}], [%r{{[0-9]+}}];
  cake_hw.tma_store %zero in %zero, %map[%row, %column]
  // CHECK: cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.tile.bulk_group.L2::cache_hint [{{.*}}, {%[[COLUMN]], %[[ROW]]}]
  cake_hw.tma_store %zero in %zero, %map[%row, %column] {reduce = #cake_hw<atomic add>, cache = #cake_hw<cache evict_first>}
  // CHECK: cp.async.bulk.commit_group;
  cake_hw.bulk_commit
  // CHECK: cp.async.bulk.wait_group.read 1;
  cake_hw.bulk_wait pending 1 {read}
  // CHECK: cp.async.bulk.wait_group 0;
  cake_hw.bulk_wait pending 0
}
