// RUN: cake-opt %s --convert-cake-to-nvvm --cake-nvvm-to-ptx="line-info file=%t.lines.ptx" -o /dev/null
// RUN: FileCheck %s < %t.lines.ptx
// RUN: %if ptxas %{ %{ptxas} -lineinfo %t.lines.ptx %}

// The instructions are those of an ordinary build.
// RUN: grep ';$' %t.lines.ptx > %t.lines
// RUN: %{ptx} %s | grep ';$' | diff - %t.lines

// CHECK: .target sm_90a{{$}}
cake_hw.kernel @lines
    plan "{'name':'lines','arguments':[{'name':'out','dtype':'i32','shape':[4096],'access':'inout'}],'grid':[1],'threads':128,'parameters':['out']}"
    roles [] buffers [] mbarriers [] named [] {
^bb0(%out: !cake_hw.pointer):
  %true = arith.constant true
  %at = arith.constant 0 : i64
  // CHECK: .loc [[MAIN:[0-9]+]] 7 5
  // CHECK-NEXT: %tid.x
  %thread = cake_hw.thread_id loc("main.py":7:5)
  // CHECK: .loc [[HELPER:[0-9]+]] 20 9
  // CHECK-NEXT: st.global
  cake_hw.store_global %thread, %out[%at] if %true : i32 loc(callsite("helper.py":20:9 at "main.py":8:5))
} loc("main.py":5:1)
// CHECK-DAG: .file [[MAIN]] "main.py"
// CHECK-DAG: .file [[HELPER]] "helper.py"
