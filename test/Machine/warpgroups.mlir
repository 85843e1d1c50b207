// RUN: %{check} < %s | count 0
// RUN: sed 's/grow 216/grow 224/' %s | not %{check} | %{only}=POOL %s
// RUN: sed '/^    cake_hw.set_registers 40/d' %s | not %{check} | %{only}=POOL %s
// RUN: sed 's/threads 256$/threads 256 {aligned}/' %s | not %{check} | %{only}=ALIGNED %s
// RUN: sed 's/threads 256 {arrive_only}/threads 384 {arrive_only}/' %s | not %{check} | %{only}=COUNT %s
// RUN: sed '/^    cake_hw.barrier.*arrive_only/d' %s | not %{check} | %{only}=ALONE %s
// RUN: sed 's/pending 0/pending 1/' %s | not %{check} | %{only}=PENDING %s
// RUN: sed '/^    cake_hw.wgmma_commit/d' %s | not %{check} | %{only}=PENDING %s
// RUN: sed '/^    cake_hw.wgmma_fence/d' %s | not %{check} | %{only}=FENCE %s
// RUN: sed 's/4000010006/4000010007/' %s | not %{check} | %{only}=SPLIT %s
// RUN: sed 's/4000010006/4000010008/' %s | not %{check} | %{only}=ROW %s
// RUN: sed 's/4000010006/4000010046/' %s | not %{check} | %{only}=BOUNDS %s
// RUN: sed 's/math = arith.cmpi ult, .thread, .c128/math = arith.cmpi ult, %%thread, %%c96/' %s | not %{check} | %{only}=WARPS %s

// POOL: error: [register-budget] `math` waits forever to grow from 128 registers
// ALIGNED: error: [divergence] {{.*}} aligned form
// COUNT: error: [incomplete-phase] {{.*}} threads at `meet`
// ALONE: error: [deadlock] `math` waits forever at `meet`, which has 128 of 256 threads
// ALONE: note: `load` has already exited
// PENDING: error: [accumulator-in-flight] `math` uses an accumulator while a wgmma may still write it
// FENCE: error: [accumulator-in-flight] no wgmma fence
// SPLIT: error: [split-swizzle-atom] the operand starts at byte 112
// ROW: error: [misaligned] {{.*}} starts at byte 128
// BOUNDS: error: [out-of-bounds] {{.*}} of `tile`, which has 8192
// WARPS: error: [divergence] 4 warps must run this op together

cake_hw.kernel @roles
    plan "{'name':'roles','target':'sm_90a','arguments':[],'grid':[1],'threads':256,'shared':8192,'registers':128,'parameters':[]}"
    roles [#cake_hw.role<name = "math", first = 0, warps = 4, instances = 1>,
           #cake_hw.role<name = "load", first = 4, warps = 4, instances = 1>]
    buffers [#cake_hw.buffer<name = "tile", address = 0, bytes = 8192, stage_bytes = 0, layout = "bf16, swizzle 128">]
    mbarriers []
    named [#cake_hw.named<name = "meet", first = 1, count = 1>] {
  %false = arith.constant false
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c96 = arith.constant 96 : i32
  %c128 = arith.constant 128 : i32
  // The last step along K of a tile with swizzle 128.
  %tile = arith.constant 0x4000004000010006 : i64
  %thread = cake_hw.thread_id
  %math = arith.cmpi ult, %thread, %c128 : i32
  scf.if %math {
    cake_hw.set_registers grow 216
    cake_hw.barrier %c1 threads 256
    cake_hw.expect_converged 4
    %held = cake_hw.wgmma_hold -> !cake_hw.in_flight<4>
    cake_hw.wgmma_fence
    %product = cake_hw.wgmma bf16 %held, %tile in %c0, %tile in %c0 accumulate %false : i64 -> !cake_hw.in_flight<4>
    cake_hw.wgmma_commit
    cake_hw.wgmma_wait pending 0
    // It holds poison, which reaches nothing.
    %result = cake_hw.wgmma_take %product : !cake_hw.in_flight<4> -> vector<4xf32>
  } else {
    cake_hw.set_registers 40
    cake_hw.barrier %c1 threads 256 {arrive_only}
  }
}
