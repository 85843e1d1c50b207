// RUN: cake-opt %s --convert-cake-to-nvvm=profile | sed 's/\\22//g' | FileCheck %s --check-prefix=TABLE
// RUN: cake-opt %s --convert-cake-to-nvvm=profile --cake-nvvm-to-ptx=file=%t.ptx -o /dev/null
// RUN: FileCheck %s --implicit-check-not=__local_depot < %t.ptx
// RUN: %if ptxas %{ %{ptxas} %t.ptx %}
// RUN: %{ptx} %s | FileCheck %s --check-prefix=PLAIN

// PLAIN-NOT: {{globaltimer|%clock}}

// TABLE: cake_hw.kernel_plans = [{{.*}}name:profile records
// TABLE-SAME: cake_hw.profile =
// TABLE-SAME: wait:{frames:{{.}}[timed.py,2]],name:ring.full}
// TABLE-SAME: tracks:[{instance:0,role:math,warp:0},{instance:1,role:math,warp:2}]

// The store comes before the wait, and only a reading of the clock after it.
// CHECK-LABEL: .entry timed(
// CHECK: %globaltimer_lo
// CHECK: @stores st.global.v4.b32
// CHECK: mbarrier.try_wait
// CHECK-NOT: {{st|red}}.global
// CHECK: %clock;
// CHECK: %globaltimer_lo
cake_hw.kernel @timed
    plan "{'name':'timed','arguments':[{'name':'n','dtype':'i32'}],'grid':[1],'threads':128,'shared':1024,'parameters':['n']}"
    roles [#cake_hw.role<name = "math", first = 0, warps = 2, instances = 2>] buffers []
    mbarriers [#cake_hw.mbarrier<name = "ring", address = 64, count = 2, part = "full">] named [] {
^bb0(%n: i32):
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %second = arith.constant 72 : i32
  scf.for %i = %zero to %n step %one : i32 {
    cake_hw.mbarrier_wait cta %second phase %i loc("timed.py":2:1)
  }
} loc("timed.py":1:1)
