// RUN: cake-opt %s --convert-cake-to-nvvm="watchdog watchdog-ms=8" --mlir-print-local-scope | FileCheck %s --check-prefix=TABLE
// RUN: cake-opt %s --convert-cake-to-nvvm="watchdog watchdog-ms=8" --cake-nvvm-to-ptx=file=%t.ptx -o /dev/null
// RUN: FileCheck %s --implicit-check-not=barrier.sync --implicit-check-not=__local_depot < %t.ptx
// RUN: %if ptxas %{ %{ptxas} %t.ptx %}
// RUN: %{ptx} %s | FileCheck %s --check-prefix=PLAIN

// PLAIN-NOT: {{globaltimer|cake_watchdog}}

// The counters of the named barriers follow the kernel's own shared memory.
// TABLE: cake_hw.kernel_plans = [{{.*}}shared\22:1088
// TABLE-SAME: cake_hw.watchdog_sites = [
// TABLE-SAME: {kernel = "stuck", kind = "mbarrier wait", location = loc("stuck.py":2:1)}
// TABLE-SAME: {kernel = "stuck", kind = "loop", location = loc("stuck.py":1:1)}
// TABLE-SAME: {kernel = "stuck", kind = "barrier", location = loc("stuck.py":3:1)}
// TABLE-SAME: {kernel = "stuck", kind = "cluster barrier", location = loc("stuck.py":4:1)}
// TABLE-SAME: {kernel = "stuck", kind = "cluster barrier", location = loc("stuck.py":5:1)}]

// CHECK: .visible .global .align 8 .u64 cake_watchdog;
// CHECK-LABEL: .entry stuck(
// CHECK-DAG: %globaltimer
// CHECK-DAG: setp.{{.*}}, {{8000000|7999999}};
// CHECK-DAG: setp.{{.*}}, {{9000000|8999999}};
// CHECK-DAG: setp.{{.*}}, {{10000000|9999999}};
// CHECK-DAG: atom.acq_rel.cta.shared.add.u32
// CHECK-DAG: barrier.cluster.wait
// CHECK-DAG: trap;
cake_hw.kernel @stuck
    plan "{'name':'stuck','arguments':[{'name':'n','dtype':'i32'}],'grid':[1],'threads':128,'shared':1024,'parameters':['n']}"
    roles [] buffers [] mbarriers [] named [] {
^bb0(%n: i32):
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  scf.for %i = %zero to %n step %one : i32 {
    cake_hw.mbarrier_wait cta %zero phase %i loc("stuck.py":2:1)
  } loc("stuck.py":1:1)
  cake_hw.barrier %one threads 128 {arrive_only}
  cake_hw.barrier %zero threads 128 loc("stuck.py":3:1)
  cake_hw.cluster_arrive loc("stuck.py":4:1)
  cake_hw.cluster_wait loc("stuck.py":5:1)
}
