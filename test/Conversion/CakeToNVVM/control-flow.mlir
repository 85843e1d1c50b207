// RUN: %{ptx} %s > %t.ptx
// RUN: FileCheck %s --implicit-check-not=__local_depot --implicit-check-not=prmt < %t.ptx
// RUN: %if ptxas %{ %{ptxas} %t.ptx %}

// CHECK-LABEL: .entry loops(
cake_hw.kernel @loops
    plan "{'name':'loops','arguments':[{'name':'out','dtype':'i32','shape':[4096],'access':'inout'},{'name':'n','dtype':'i32'}],'grid':[1],'threads':128,'parameters':['out','n']}"
    roles [] buffers [] mbarriers [] named [] {
^bb0(%out: !cake_hw.pointer, %n: i32):
  %true = arith.constant true
  %at = arith.constant 0 : i64
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %four = arith.constant 4 : i32
  %start = arith.constant dense<1.0> : vector<2xf16>
  %count = cake_hw.variable
  // A loop with a constant trip count stays a loop, and carries pairs whole.
  // CHECK: [[LOOP:\$L__BB[0-9_]+]]:
  // CHECK: .pragma "nounroll"
  // CHECK: bar.warp.sync
  // CHECK-NOT: bar.warp.sync
  // CHECK: bra [[LOOP]]
  %sum = scf.for %i = %zero to %four step %one iter_args(%x = %start) -> vector<2xf16> : i32 {
    cake_hw.warp_sync
    %y = cake_hw.load_global %out[%at] if %true else %x : vector<2xf16>
    %next = arith.addf %x, %y : vector<2xf16>
    scf.yield %next : vector<2xf16>
  }
  cake_hw.store_global %sum, %out[%at] if %true : vector<2xf16>
  // CHECK: .pragma "nounroll"
  // CHECK: vote.sync.ballot
  %last = scf.while (%x = %n) : (i32) -> i32 {
    %more = arith.cmpi sgt, %x, %zero : i32
    scf.condition(%more) %x : i32
  } do {
  ^bb0(%x: i32):
    %old = cake_hw.get %count
    %odd = arith.trunci %x : i32 to i1
    %votes = cake_hw.ballot %odd
    %new = arith.addi %old, %votes : i32
    cake_hw.set %count, %new
    %half = arith.shrsi %x, %one : i32
    scf.yield %half : i32
  }
  // CHECK: elect.sync
  // CHECK: bra
  // CHECK: atom
  %leads = cake_hw.elect
  %result = scf.if %leads -> i32 {
    %total = cake_hw.get %count
    %old = cake_hw.atomic_global add %total, %out[%at] : i32
    scf.yield %old : i32
  } else {
    scf.yield %last : i32
  }
  cake_hw.store_global %result, %out[%at] if %true : i32
}
