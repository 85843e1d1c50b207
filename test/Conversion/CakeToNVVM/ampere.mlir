// RUN: %{ptx} %s > %t.ptx
// RUN: FileCheck %s --implicit-check-not=elect.sync --implicit-check-not=try_wait < %t.ptx
// RUN: %if ptxas %{ ptxas -arch=sm_80 -o /dev/null %t.ptx %}

// CHECK: .target sm_80
cake_hw.kernel @warp
    plan "{'name':'warp','target':'sm_80','arguments':[{'name':'x','dtype':'f32','shape':[256],'access':'in'}],'grid':[1],'threads':32,'shared':1024,'parameters':['x']}"
    roles [] buffers [] mbarriers [] named [] {
^bb0(%x: !cake_hw.pointer):
  %zero = arith.constant 0 : i32
  %offset = arith.constant 0 : i64
  %true = arith.constant true
  // CHECK: bar.warp.sync
  // CHECK: %laneid
  %one = cake_hw.elect
  // CHECK: cp.async.cg.shared.global [{{.*}}], [{{.*}}], 16, %r
  cake_hw.async_copy %zero in %zero if %true, %x[%offset] if %one : vector<4xf32>
  // CHECK: @%p{{[0-9]+}} cp.async.ca.shared.global [{{.*}}], [{{.*}}], 4, %r
  cake_hw.async_copy %zero in %zero if %one, %x[%offset] if %true : vector<1xf32>
  // CHECK: cp.async.commit_group;
  cake_hw.async_commit
  // CHECK: cp.async.wait_group 2;
  cake_hw.async_wait pending 2
  // CHECK: cp.async.mbarrier.arrive.shared.b64 [
  cake_hw.async_signal %zero
  // CHECK: mbarrier.arrive.shared.b64 state, [
  cake_hw.mbarrier_arrive cta %zero
  // CHECK: mbarrier.test_wait.parity.shared.b64
  cake_hw.mbarrier_wait cta %zero phase %zero

  %a = cake_hw.ldmatrix %zero in %zero : vector<4xi32>
  %b = cake_hw.ldmatrix %zero in %zero : vector<2xi32>
  %sums = arith.constant dense<0.0> : vector<4xf32>
  // CHECK: mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
  %0 = cake_hw.mma f16 %sums, %a, %b : vector<4xi32>, vector<2xi32> -> vector<4xf32>
  // CHECK: mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32
  %1 = cake_hw.mma bf16 %0, %a, %b : vector<4xi32>, vector<2xi32> -> vector<4xf32>
  // CHECK: mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32
  %2 = cake_hw.mma f32 %1, %a, %b : vector<4xi32>, vector<2xi32> -> vector<4xf32>
  // CHECK: mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32
  %3 = cake_hw.mma i8 %a, %a, %b : vector<4xi32>, vector<2xi32> -> vector<4xi32>
  // CHECK: movmatrix.sync.aligned.m8n8.trans.b16
  %4 = cake_hw.movmatrix %zero
}
