// RUN: %{ptx} %s > %t.ptx
// RUN: FileCheck %s < %t.ptx
// RUN: %if ptxas %{ %{ptxas} %t.ptx %}

// CHECK-LABEL: .entry between_ctas(
cake_hw.kernel @between_ctas
    plan "{'name':'between_ctas','arguments':[{'name':'flags','dtype':'i32','shape':[128],'access':'inout'}],'threads':128,'parameters':['flags'],'dependent':true}"
    roles [] buffers [] mbarriers [] named [] {
^bb0(%flags: !cake_hw.pointer):
  %id = cake_hw.thread_id
  %two = arith.constant 2 : i32
  // CHECK: griddepcontrol.launch_dependents;
  cake_hw.launch_dependents
  // CHECK: griddepcontrol.wait;
  cake_hw.dependency_wait
  // CHECK: red.release.gpu.global.add.u32 [%{{.+}}], 1;
  cake_hw.counter_signal %flags[%id]
  // CHECK: retry: ld.acquire.gpu.global.b32 count, [%{{.+}}]; setp.ge.s32 done, count, {{.+}}; @!done bra retry;
  cake_hw.counter_wait %flags[%id] reaches %two
}
