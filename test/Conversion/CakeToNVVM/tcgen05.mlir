// RUN: %{ptx} %s > %t.ptx
// RUN: FileCheck %s --implicit-check-not=__local_depot < %t.ptx
// RUN: %if ptxas %{ ptxas -arch=sm_100a -o /dev/null %t.ptx %}
// RUN: sed 's/sm_100a/sm_90a/' %s | not %{ptx} 2>&1 | FileCheck %s --check-prefix=HOPPER

// The forms are those of the PTX ISA 9.1: 9.7.16.7.1 (alloc), 9.7.16.8 (ld, st, wait), 9.7.16.9.2 (cp),
// 9.7.16.10.9.1 (mma), 9.7.16.11.1 (fence), 9.7.16.12.1 (commit), 9.7.13.17 and 9.7.13.18 (launch
// control), and 9.7.9.27.1.2 (cp.async.bulk.tensor).

// HOPPER: error: [unsupported-op] `cake_hw.tmem_alloc` has no instruction on sm_90a
// HOPPER: error: [unsupported-op] `cake_hw.cluster_cancel` has no instruction on sm_90a

// CHECK: .target sm_100a
// CHECK-LABEL: .entry single(
cake_hw.kernel @single
    plan "{'name':'single','target':'sm_100a','arguments':[{'name':'n','dtype':'i32'}],'grid':[1],'threads':128,'shared':65536,'parameters':['n']}"
    roles [] buffers [] mbarriers [] named [] {
^bb0(%n: i32):
  %true = arith.constant true
  %zero = arith.constant 0 : i32
  %held = arith.constant 256 : i32
  %form = arith.constant 0x08400490 : i32
  %a = arith.constant 0x4000404000010000 : i64
  %b = arith.constant 0x4000404000010400 : i64
  %adds = arith.cmpi ne, %n, %zero : i32
  // CHECK: tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%r{{[0-9]+}}], 512;
  cake_hw.tmem_alloc %zero columns 512
  // CHECK: tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;
  cake_hw.tmem_relinquish
  // CHECK: ld.shared.b32 [[BASE:%r[0-9]+]],
  cake_hw.tmem_attach %zero
  // CHECK: tcgen05.mma.cta_group::1.kind::f16 {{\[}}[[BASE]]], a, b, {{[^,]+}}, %p{{[0-9]+}};
  cake_hw.tcgen05_mma %zero, %a in %zero, %b in %zero as %form accumulate %adds : i64
  // CHECK: add.s32 [[HELD:%r[0-9]+]], [[BASE]], 256;
  // CHECK: tcgen05.mma.cta_group::1.kind::f8f6f4 {{\[}}[[BASE]]], {{\[}}[[HELD]]], b,
  cake_hw.tcgen05_mma %zero, %held in %zero, %b in %zero as %form accumulate %true {f8} : i32
  // CHECK: tcgen05.cp.cta_group::1.32x128b.warpx4 {{\[}}[[HELD]]], source;
  cake_hw.tcgen05_copy %held, %a in %zero
  // CHECK: tcgen05.mma.cta_group::1.kind::mxf8f6f4.block_scale.scale_vec::1X {{\[}}[[BASE]]], a, b, {{[^,]+}}, {{\[}}[[HELD]]], [%r{{[0-9]+}}], %p
  cake_hw.tcgen05_mma %zero, %a in %zero, %b in %zero as %form accumulate %adds scales %held, %n {f8} : i64
  // CHECK: tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%r{{[0-9]+}}];
  cake_hw.tcgen05_commit %held
  // CHECK: tcgen05.fence::after_thread_sync;
  cake_hw.tmem_fence after
  // CHECK: tcgen05.ld.sync.aligned.32x32b.x2.b32 {%r{{[0-9]+}}, %r{{[0-9]+}}}, {{\[}}[[BASE]]];
  %pending = cake_hw.tmem_load %zero : vector<2xf32>
  // CHECK: tcgen05.wait::ld.sync.aligned;
  %loaded = cake_hw.tmem_wait_load (%pending : vector<2xf32>) -> vector<2xf32>
  // CHECK: tcgen05.st.sync.aligned.32x32b.x2.b32 {{\[}}[[HELD]]], {%r{{[0-9]+}}, %r{{[0-9]+}}};
  cake_hw.tmem_store %held, %loaded : vector<2xf32>
  // CHECK: tcgen05.wait::st.sync.aligned;
  cake_hw.tmem_wait_store
  // CHECK: tcgen05.fence::before_thread_sync;
  cake_hw.tmem_fence
  // CHECK: tcgen05.dealloc.cta_group::1.sync.aligned.b32 [[BASE]], 512;
  cake_hw.tmem_dealloc columns 512
}

// CHECK-LABEL: .entry pair(
cake_hw.kernel @pair
    plan "{'name':'pair','target':'sm_100a','grid':[4],'cluster':[4],'threads':128,'shared':65536,'arguments':[{'name':'x','dtype':'bf16','shape':[256,256]}],'parameters':[{'map':'x','box':[64,64],'swizzle':128}]}"
    roles [] buffers [] mbarriers [] named [] {
^bb0(%map: !cake_hw.tensor_map):
  %true = arith.constant true
  %false = arith.constant false
  %zero = arith.constant 0 : i32
  %both = arith.constant 3 : i32
  %barrier = arith.constant 16 : i32
  %form = arith.constant 0x10400490 : i32
  %a = arith.constant 0x4000404000010000 : i64
  // CHECK: tcgen05.alloc.cta_group::2.
  cake_hw.tmem_alloc %zero columns 256 {pair}
  // CHECK: tcgen05.relinquish_alloc_permit.cta_group::2.
  cake_hw.tmem_relinquish {pair}
  cake_hw.tmem_attach %zero
  // CHECK: and.b32 [[EVEN:%r[0-9]+]], %r{{[0-9]+}}, {{-2|[0-9]+}};
  // CHECK: mapa.shared::cluster.u32 even, %r{{[0-9]+}}, [[EVEN]];
  // CHECK-NEXT: cp.async.bulk.tensor.2d.shared::cluster.global.tile.mbarrier::complete_tx::bytes.cta_group::2 [{{.*}}], [even];
  cake_hw.tma_load %zero in %zero, %map[%zero, %both] signal %barrier {pair}
  // CHECK: bytes.multicast::cluster.cta_group::2.L2::cache_hint [{{.*}}], [even], {{[^,]+}}, {{[^,]+}};
  cake_hw.tma_load %zero in %zero, %map[%zero, %both] signal %barrier multicast %both {pair, cache = #cake_hw<cache evict_last>}
  // CHECK: tcgen05.cp.cta_group::2.
  cake_hw.tcgen05_copy %zero, %a in %zero {pair}
  // CHECK: tcgen05.mma.cta_group::2.kind::f16
  cake_hw.tcgen05_mma %zero, %a in %zero, %a in %zero as %form accumulate %false {pair} : i64
  // CHECK: tcgen05.commit.cta_group::2.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [%r{{[0-9]+}}],
  cake_hw.tcgen05_commit %barrier multicast %both {pair}
  // CHECK: tcgen05.dealloc.cta_group::2.
  cake_hw.tmem_dealloc columns 256 {pair}

  // CHECK: clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128 [
  cake_hw.cluster_cancel %zero in %zero signal %barrier
  // CHECK: complete_tx::bytes.multicast::cluster::all.b128 [
  cake_hw.cluster_cancel %zero in %zero signal %barrier {multicast}
  %nothing = arith.constant dense<0> : vector<4xi32>
  %response = cake_hw.load_shared %zero in %zero if %true else %nothing : vector<4xi32>
  // CHECK: clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 [[WON:%p[0-9]+]], response;
  // CHECK-NEXT: @[[WON]] clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128
  %cancelled, %x, %y, %z = cake_hw.cluster_query %response : vector<4xi32>
  cake_hw.store_shared %x, %zero in %zero if %cancelled : i32
}
