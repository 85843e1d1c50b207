// RUN: %{ptx} %s > %t.ptx
// RUN: FileCheck %s --implicit-check-not=__local_depot < %t.ptx
// RUN: %if ptxas %{ %{ptxas} %t.ptx %}

// CHECK-LABEL: .entry threads(
// CHECK: .reqntid 256, 1, 1
// CHECK-DAG: .maxnreg 128
// CHECK-DAG: .reqnctapercluster 2, 1, 1
cake_hw.kernel @threads
    plan "{'name':'threads','arguments':[{'name':'out','dtype':'i32','shape':[4096],'access':'inout'},{'name':'a','dtype':'i32'}],'grid':[2],'cluster':[2],'threads':256,'registers':128,'parameters':['out','a']}"
    roles [] buffers [] mbarriers [] named [] {
^bb0(%out: !cake_hw.pointer, %a: i32):
  %at = arith.constant 0 : i64
  %keep = cake_hw.elect
  %two = arith.constant 2 : i32
  %pair = vector.broadcast %a : i32 to vector<2xi32>
  // CHECK: %tid.x
  %0 = cake_hw.thread_id
  cake_hw.store_global %0, %out[%at] if %keep : i32
  // CHECK: %ctaid.y
  %1 = cake_hw.cta_id y
  cake_hw.store_global %1, %out[%at] if %keep : i32
  // CHECK: %nctaid.z
  %2 = cake_hw.grid_size z
  cake_hw.store_global %2, %out[%at] if %keep : i32
  // CHECK: %cluster_ctarank
  %3 = cake_hw.cluster_rank
  cake_hw.store_global %3, %out[%at] if %keep : i32
  // CHECK: shfl.sync.idx.b32 {{.*}}, 2, 31, -1;
  %4 = cake_hw.shuffle index %0, %two
  cake_hw.store_global %4, %out[%at] if %keep : i32
  // CHECK: shfl.sync.up.b32 {{.*}}, 2, 0, -1;
  %5 = cake_hw.shuffle up %0, %two
  cake_hw.store_global %5, %out[%at] if %keep : i32
  // CHECK: shfl.sync.down.b32 {{.*}}, 2, 31, -1;
  %6 = cake_hw.shuffle down %0, %two
  cake_hw.store_global %6, %out[%at] if %keep : i32
  // CHECK: shfl.sync.bfly.b32 {{.*}}, 2, 31, -1;
  %7 = cake_hw.shuffle xor %0, %two
  cake_hw.store_global %7, %out[%at] if %keep : i32
  // CHECK: vote.sync.ballot.b32
  %8 = cake_hw.ballot %keep
  cake_hw.store_global %8, %out[%at] if %keep : i32
  // CHECK: begin inline asm
  %9 = cake_hw.pin %pair : vector<2xi32>
  cake_hw.store_global %9, %out[%at] if %keep : vector<2xi32>
  // CHECK-NOT: pmevent
  // CHECK: st.global
  // CHECK: pmevent 0;
  %strict = cake_hw.pin strict %pair : vector<2xi32>
  // CHECK: setmaxnreg.dec.sync.aligned.u32 40;
  cake_hw.set_registers 40
  // CHECK-NEXT: setmaxnreg.inc.sync.aligned.u32 128;
  cake_hw.set_registers grow 128
  // Ghosts generate no code.
  // CHECK-NEXT: ret;
  %odd = arith.trunci %a : i32 to i1
  cake_hw.expect %odd "out-of-bounds" "is even"
  cake_hw.assume %odd "is odd"
  cake_hw.expect_converged 1 (%a)
}
