// RUN: %{round-trip}

// CHECK-LABEL: cake_hw.kernel @everything plan
// CHECK-SAME: roles [#cake_hw.role<name = "math", first = 0, warps = 4, instances = 1>]
// CHECK-SAME: buffers [#cake_hw.buffer<name = "tile", address = 0, bytes = 512, stage_bytes = 0, layout = "i32">]
// CHECK-SAME: mbarriers [#cake_hw.mbarrier<name = "ring", address = 512, count = 2, part = "full">]
// CHECK-SAME: named [#cake_hw.named<name = "turn", first = 1, count = 2>]
cake_hw.kernel @everything
    plan "{'name':'everything','arguments':[{'name':'x','dtype':'i32','shape':[64,64],'access':'inout'},{'name':'wide','dtype':'i64'}],'grid':[1],'threads':128,'shared':1024,'parameters':['x','wide',{'map':'x','box':[8,16],'stores':true}]}"
    roles [#cake_hw.role<name = "math", first = 0, warps = 4, instances = 1>]
    buffers [#cake_hw.buffer<name = "tile", address = 0, bytes = 512, stage_bytes = 0, layout = "i32">]
    mbarriers [#cake_hw.mbarrier<name = "ring", address = 512, count = 2, part = "full">]
    named [#cake_hw.named<name = "turn", first = 1, count = 2>] {
// CHECK-NEXT: !cake_hw.pointer, %{{.+}}: i64, %{{.+}}: !cake_hw.tensor_map
^bb0(%x: !cake_hw.pointer, %wide: i64, %map: !cake_hw.tensor_map):
  // CHECK-NEXT: = cake_hw.thread_id
  // CHECK-NEXT: = cake_hw.cta_id y
  // CHECK-NEXT: = cake_hw.grid_size z
  // CHECK-NEXT: = cake_hw.cluster_rank
  // CHECK-NEXT: = cake_hw.elect
  // CHECK-NEXT: = cake_hw.shuffle up %{{.+}}, %{{.+}}
  // CHECK-NEXT: = cake_hw.ballot %{{.+}}
  // CHECK-NEXT: cake_hw.set_registers grow 232
  // CHECK-NEXT: cake_hw.set_registers 40
  // CHECK-NEXT: = cake_hw.variable
  // CHECK-NEXT: = cake_hw.get %{{.+}}
  // CHECK-NEXT: cake_hw.set %{{.+}}, %{{.+}}
  %id = cake_hw.thread_id
  %cta = cake_hw.cta_id y
  %ctas = cake_hw.grid_size z
  %rank = cake_hw.cluster_rank
  %won = cake_hw.elect
  %moved = cake_hw.shuffle up %id, %id
  %votes = cake_hw.ballot %won
  cake_hw.set_registers grow 232
  cake_hw.set_registers 40
  %cursor = cake_hw.variable
  %now = cake_hw.get %cursor
  cake_hw.set %cursor, %id
  // CHECK-NEXT: = cake_hw.ticket %{{.+}} limit %{{.+}}
  %ticket = cake_hw.ticket %x limit %id
  // CHECK-NEXT: cake_hw.counter_signal %{{.+}}[%{{.+}}]
  // CHECK-NEXT: cake_hw.counter_wait %{{.+}}[%{{.+}}] reaches %{{.+}}
  // CHECK-NEXT: cake_hw.dependency_wait
  // CHECK-NEXT: cake_hw.launch_dependents
  cake_hw.counter_signal %x[%id]
  cake_hw.counter_wait %x[%id] reaches %ticket
  cake_hw.dependency_wait
  cake_hw.launch_dependents

  // CHECK-NEXT: cake_hw.expect %{{.+}} "out-of-bounds" "index {0} is too large"(%{{.+}}) {help = "lower it"}
  // CHECK-NEXT: cake_hw.assume %{{.+}} "it was elected"
  // CHECK-NEXT: cake_hw.expect_converged 4(%{{.+}}, %{{.+}})
  cake_hw.expect %won "out-of-bounds" "index {0} is too large"(%id) {help = "lower it"}
  cake_hw.assume %won "it was elected"
  cake_hw.expect_converged 4(%id, %cta)

  // CHECK-NEXT: = cake_hw.load_global %{{.+}}[%{{.+}}] if %{{.+}} else %{{.+}} {cache = #cake_hw<cache evict_first>, read_only} : i32
  // CHECK-NEXT: cake_hw.store_global %{{.+}}, %{{.+}}[%{{.+}}] if %{{.+}} : i32
  // CHECK-NEXT: = cake_hw.atomic_global max %{{.+}}, %{{.+}}[%{{.+}}] : i32
  // CHECK-NEXT: = cake_hw.load_shared %{{.+}} in %{{.+}} if %{{.+}} else %{{.+}} : i32
  // CHECK-NEXT: cake_hw.store_shared %{{.+}}, %{{.+}} in %{{.+}} if %{{.+}} : i32
  // CHECK-NEXT: = cake_hw.atomic_shared exchange %{{.+}}, %{{.+}} in %{{.+}} : i32
  // CHECK-NEXT: = cake_hw.ldmatrix %{{.+}} in %{{.+}} {transposed} : vector<4xi32>
  // CHECK-NEXT: cake_hw.stmatrix %{{.+}}, %{{.+}} in %{{.+}} : vector<4xi32>
  // CHECK-NEXT: = cake_hw.pin %{{.+}} : vector<4xi32>
  %one = cake_hw.load_global %x[%wide] if %won else %id {cache = #cake_hw<cache evict_first>, read_only} : i32
  cake_hw.store_global %id, %x[%wide] if %won : i32
  %old = cake_hw.atomic_global max %id, %x[%wide] : i32
  %word = cake_hw.load_shared %id in %cta if %won else %id : i32
  cake_hw.store_shared %id, %id in %cta if %won : i32
  %older = cake_hw.atomic_shared exchange %id, %id in %cta : i32
  %quad = cake_hw.ldmatrix %id in %cta {transposed} : vector<4xi32>
  cake_hw.stmatrix %quad, %id in %cta : vector<4xi32>
  %pinned = cake_hw.pin %quad : vector<4xi32>

  // CHECK-NEXT: cake_hw.mbarrier_init %{{.+}} arrivals 4
  // CHECK-NEXT: cake_hw.mbarrier_expect %{{.+}} bytes 1024
  // CHECK-NEXT: cake_hw.mbarrier_arrive cluster %{{.+}} to %{{.+}}
  // CHECK-NEXT: cake_hw.mbarrier_wait cta %{{.+}} phase %{{.+}}
  // CHECK-NEXT: cake_hw.barrier %{{.+}} threads 256 {arrive_only}
  // CHECK-NEXT: cake_hw.warp_sync
  // CHECK-NEXT: cake_hw.cluster_arrive
  // CHECK-NEXT: cake_hw.cluster_wait
  // CHECK-NEXT: cake_hw.fence_proxy shared
  // CHECK-NEXT: cake_hw.fence_init
  cake_hw.mbarrier_init %id arrivals 4
  cake_hw.mbarrier_expect %id bytes 1024
  cake_hw.mbarrier_arrive cluster %id to %rank
  cake_hw.mbarrier_wait cta %id phase %now
  cake_hw.barrier %id threads 256 {arrive_only}
  cake_hw.warp_sync
  cake_hw.cluster_arrive
  cake_hw.cluster_wait
  cake_hw.fence_proxy shared
  cake_hw.fence_init

  // CHECK-NEXT: cake_hw.prefetch_map %{{.+}}
  // CHECK-NEXT: cake_hw.tma_load %{{.+}} in %{{.+}}, %{{.+}}[%{{.+}}, %{{.+}}] signal %{{.+}} multicast %{{.+}}
  // CHECK-NEXT: cake_hw.tma_store %{{.+}} in %{{.+}}, %{{.+}}[%{{.+}}, %{{.+}}]
  // CHECK-NEXT: cake_hw.bulk_commit
  // CHECK-NEXT: cake_hw.bulk_wait pending 1 {read}
  cake_hw.prefetch_map %map
  cake_hw.tma_load %id in %cta, %map[%id, %id] signal %id multicast %votes
  cake_hw.tma_store %id in %cta, %map[%id, %id]
  cake_hw.bulk_commit
  cake_hw.bulk_wait pending 1 {read}

  // CHECK-NEXT: = cake_hw.wgmma_hold -> !cake_hw.in_flight<4>
  // CHECK-NEXT: cake_hw.wgmma_fence
  // CHECK-NEXT: = cake_hw.wgmma bf16 %{{.+}}, %{{.+}} in %{{.+}}, %{{.+}} in %{{.+}} accumulate %{{.+}} {b_transposed} : vector<4xi32> -> !cake_hw.in_flight<4>
  // CHECK-NEXT: cake_hw.wgmma_commit
  // CHECK-NEXT: cake_hw.wgmma_wait pending 0
  // CHECK-NEXT: = cake_hw.wgmma_take %{{.+}} : !cake_hw.in_flight<4> -> vector<4xf32>
  // CHECK-NEXT: = cake_hw.wgmma_hold %{{.+}} : vector<4xf32> -> !cake_hw.in_flight<4>
  %held = cake_hw.wgmma_hold -> !cake_hw.in_flight<4>
  cake_hw.wgmma_fence
  %sum = cake_hw.wgmma bf16 %held, %quad in %id, %wide in %cta accumulate %won {b_transposed} : vector<4xi32> -> !cake_hw.in_flight<4>
  cake_hw.wgmma_commit
  cake_hw.wgmma_wait pending 0
  %done = cake_hw.wgmma_take %sum : !cake_hw.in_flight<4> -> vector<4xf32>
  %again = cake_hw.wgmma_hold %done : vector<4xf32> -> !cake_hw.in_flight<4>
}

// CHECK: cake_hw.program @nothing plan "{'name':'nothing','steps':[]}"
cake_hw.program @nothing plan "{'name':'nothing','steps':[]}"
