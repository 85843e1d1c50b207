// RUN: %{ptx} %s > %t.ptx
// RUN: FileCheck %s --implicit-check-not=__local_depot < %t.ptx
// RUN: %if ptxas %{ %{ptxas} %t.ptx %}

// CHECK-LABEL: .entry products(
cake_hw.kernel @products
    plan "{'name':'products','arguments':[{'name':'out','dtype':'i32','shape':[4096],'access':'inout'},{'name':'n','dtype':'i32'}],'grid':[1],'threads':128,'shared':65536,'parameters':['out','n']}"
    roles [] buffers [] mbarriers [] named [] {
^bb0(%out: !cake_hw.pointer, %n: i32):
  %true = arith.constant true
  %at = arith.constant 0 : i64
  %false = arith.constant false
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %a = arith.constant 0x4000004000010000 : i64
  %b = arith.constant 0x4000004000010200 : i64
  %words = vector.broadcast %n : i32 to vector<4xi32>
  %fresh = cake_hw.wgmma_hold -> !cake_hw.in_flight<8>
  // CHECK: wgmma.fence.sync.aligned;
  cake_hw.wgmma_fence
  // CHECK: wgmma.mma_async.sync.aligned.m64n16k16.f32.bf16.bf16 [[ACC:{[^}]+}]], a, b, 0, 1, 1, 1, 0;
  %first = cake_hw.wgmma bf16 %fresh, %a in %zero, %b in %one accumulate %false {a_transposed} : i64 -> !cake_hw.in_flight<8>
  // CHECK: wgmma.mma_async.sync.aligned.m64n16k16.f32.bf16.bf16 [[ACC]], a, b, 1, 1, 1, 0, 0;
  %second = cake_hw.wgmma bf16 %first, %b in %one, %a in %zero accumulate %true : i64 -> !cake_hw.in_flight<8>
  // CHECK: wgmma.commit_group.sync.aligned;
  cake_hw.wgmma_commit
  // CHECK: wgmma.wait_group.sync.aligned 0;
  cake_hw.wgmma_wait pending 0
  %start = cake_hw.wgmma_take %second : !cake_hw.in_flight<8> -> vector<8xf32>
  %held = cake_hw.wgmma_hold %start : vector<8xf32> -> !cake_hw.in_flight<8>
  %registers = cake_hw.pin %words : vector<4xi32>
  // The accumulator stays in flight, in the same registers, around the loop.
  %last = scf.for %i = %zero to %n step %one iter_args(%acc = %held) -> !cake_hw.in_flight<8> : i32 {
    %later = arith.cmpi ne, %i, %zero : i32
    cake_hw.wgmma_fence
    // CHECK: wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 [[ACC]], {{{[^}]+}}}, b, %p{{[0-9]+}}, 1, 1, 1;
    %next = cake_hw.wgmma f16 %acc, %registers in %zero, %b in %one accumulate %later {b_transposed} : vector<4xi32> -> !cake_hw.in_flight<8>
    cake_hw.wgmma_commit
    // CHECK: wgmma.wait_group.sync.aligned 1;
    cake_hw.wgmma_wait pending 1
    scf.yield %next : !cake_hw.in_flight<8>
  }
  // CHECK: wgmma.wait_group.sync.aligned 0;
  cake_hw.wgmma_wait pending 0
  %done = cake_hw.wgmma_take %last : !cake_hw.in_flight<8> -> vector<8xf32>
  // CHECK-COUNT-4: cvt.rn.bf16x2.f32
  %result = arith.truncf %done : vector<8xf32> to vector<8xbf16>
  cake_hw.store_global %result, %out[%at] if %true : vector<8xbf16>
}

// Products that take turns on two accumulators keep them apart.
// CHECK-LABEL: .entry interleaved(
cake_hw.kernel @interleaved
    plan "{'name':'interleaved','grid':[1],'threads':128,'shared':65536}"
    roles [] buffers [] mbarriers [] named [] {
  %true = arith.constant true
  %zero = arith.constant 0 : i32
  %a = arith.constant 0x4000004000010000 : i64
  %x0 = cake_hw.wgmma_hold -> !cake_hw.in_flight<4>
  %y0 = cake_hw.wgmma_hold -> !cake_hw.in_flight<4>
  cake_hw.wgmma_fence
  // CHECK: m64n8k32.f32.e4m3.e4m3 [[X:{[^}]+}]], a, b, 1, 1, 1;
  // CHECK: m64n8k32.f32.e5m2.e5m2 {[[Y0:%r[0-9]+]], [[Y:[^}]+]]}
  // CHECK: m64n8k32.f32.e4m3.e4m3 [[X]]
  // CHECK: m64n8k32.f32.e5m2.e5m2 {[[Y0]], [[Y]]}
  %x1 = cake_hw.wgmma f8E4M3FN %x0, %a in %zero, %a in %zero accumulate %true : i64 -> !cake_hw.in_flight<4>
  %y1 = cake_hw.wgmma f8E5M2 %y0, %a in %zero, %a in %zero accumulate %true : i64 -> !cake_hw.in_flight<4>
  %x2 = cake_hw.wgmma f8E4M3FN %x1, %a in %zero, %a in %zero accumulate %true : i64 -> !cake_hw.in_flight<4>
  %y2 = cake_hw.wgmma f8E5M2 %y1, %a in %zero, %a in %zero accumulate %true : i64 -> !cake_hw.in_flight<4>
  cake_hw.wgmma_commit
  cake_hw.wgmma_wait pending 0
  %y = cake_hw.wgmma_take %y2 : !cake_hw.in_flight<4> -> vector<4xf32>
  // CHECK: st.shared.v4.b32 {{.*}}, {[[Y0]], [[Y]]}
  cake_hw.store_shared %y, %zero in %zero if %true : vector<4xf32>
}
