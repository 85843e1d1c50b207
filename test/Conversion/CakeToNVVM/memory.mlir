// RUN: %{ptx} %s > %t.ptx
// RUN: FileCheck %s --implicit-check-not=__local_depot --implicit-check-not=bra < %t.ptx
// RUN: %if ptxas %{ %{ptxas} %t.ptx %}

// CHECK: .extern .shared .align 1024 .b8 cake_shared[];
// CHECK-LABEL: .entry global_memory(
cake_hw.kernel @global_memory
    plan "{'name':'global_memory','arguments':[{'name':'out','dtype':'i32','shape':[4096],'access':'inout'},{'name':'i','dtype':'i64'}],'grid':[1],'threads':128,'parameters':['out','i']}"
    roles [] buffers [] mbarriers [] named [] {
^bb0(%out: !cake_hw.pointer, %i: i64):
  %true = arith.constant true
  %at = arith.constant 0 : i64
  %mask = cake_hw.elect
  %none = arith.constant dense<0.0> : vector<8xbf16>
  %byte = arith.constant 1.0 : f8E4M3FN
  %one = arith.constant 1.0 : f32
  // CHECK: ld.global.nc.v4.b32
  %0 = cake_hw.load_global %out[%i] if %true else %none {read_only} : vector<8xbf16>
  // CHECK: @%p{{[0-9]+}} ld.global.v4.b32
  %1 = cake_hw.load_global %out[%at] if %mask else %0 : vector<8xbf16>
  // CHECK: @%p{{[0-9]+}} st.global.v4.b32
  cake_hw.store_global %1, %out[%i] if %mask : vector<8xbf16>
  // CHECK: {{^[[:space:]]*}}ld.global.nc.L1::evict_first.L2::cache_hint.v4.b32
  %2 = cake_hw.load_global %out[%i] if %true else %none {read_only, cache = #cake_hw<cache evict_first>} : vector<8xbf16>
  // CHECK: st.global.L1::no_allocate.v4.b32
  cake_hw.store_global %2, %out[%i] if %true {cache = #cake_hw<cache no_allocate>} : vector<8xbf16>
  // CHECK: ld.global.b8
  %3 = cake_hw.load_global %out[%i] if %mask else %byte : f8E4M3FN
  // CHECK: st.global.L1::evict_last.L2::cache_hint.b8
  cake_hw.store_global %3, %out[%at] if %mask {cache = #cake_hw<cache evict_last>} : f8E4M3FN
  // CHECK: atom.relaxed.gpu.global.add.f32
  %4 = cake_hw.atomic_global add %one, %out[%i] : f32
  // CHECK: atom.relaxed.gpu.global.exch.b32
  %5 = cake_hw.atomic_global exchange %4, %out[%i] : f32
  // CHECK: atom.relaxed.gpu.global.min.s64
  %6 = cake_hw.atomic_global min %i, %out[%at] : i64
  // CHECK: @p atom.relaxed.gpu.global.add.u32
  // CHECK: shfl.sync.idx.b32
  // CHECK: min.u32 {{.*}}, 99;
  %limit = arith.constant 99 : i32
  %7 = cake_hw.ticket %out limit %limit
  cake_hw.store_global %7, %out[%i] if %true : i32
}

// Shared addresses have 32 bits.
// CHECK-LABEL: .entry shared_memory(
// CHECK-NOT: .b64
cake_hw.kernel @shared_memory
    plan "{'name':'shared_memory','arguments':[{'name':'a','dtype':'i32'}],'grid':[1],'threads':128,'shared':65536,'parameters':['a']}"
    roles [] buffers [] mbarriers [] named [] {
^bb0(%a: i32):
  %true = arith.constant true
  %buffer = arith.constant 0 : i32
  %fixed = arith.constant 4096 : i32
  %mask = cake_hw.elect
  %none = arith.constant dense<0> : vector<4xi32>
  // CHECK: ld.shared.v4.b32 {{.*}}, [%r{{[0-9]+}}+4096];
  %0 = cake_hw.load_shared %fixed in %buffer if %true else %none : vector<4xi32>
  // CHECK: @%p{{[0-9]+}} ld.shared.v4.b32
  %1 = cake_hw.load_shared %a in %buffer if %mask else %0 : vector<4xi32>
  // CHECK: @%p{{[0-9]+}} st.shared.v4.b32
  cake_hw.store_shared %1, %a in %buffer if %mask : vector<4xi32>
  // CHECK: atom.relaxed.cta.shared.xor.b32
  %2 = cake_hw.atomic_shared xor %a, %fixed in %buffer : i32
  // CHECK: ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16
  %3 = cake_hw.ldmatrix %a in %buffer {transposed} : vector<4xi32>
  // CHECK: stmatrix.sync.aligned.m8n8.x4.shared.b16
  cake_hw.stmatrix %3, %a in %buffer : vector<4xi32>
}
