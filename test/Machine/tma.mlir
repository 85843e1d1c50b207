// RUN: %{check} < %s | count 0
// RUN: sed 's/bytes 2048 /bytes 1024 /' %s | not %{check} | %{only}=FEW %s
// RUN: sed 's/bytes 2048 /bytes 4096 /' %s | not %{check} | %{only}=MANY %s
// RUN: sed 's/tile = arith.constant 0/tile = arith.constant 128/' %s | not %{check} | %{only}=ATOM %s
// RUN: sed 's/column = arith.constant 8/column = arith.constant 4/' %s | not %{check} | %{only}=COLUMN %s
// RUN: sed '/^  cake_hw.barrier/d' %s | not %{check} | %{only}=INIT %s
// RUN: sed 's/phase .c0/phase %%c1/' %s | not %{check} | %{only}=EARLY %s
// RUN: sed 's/scf.if .issuer { ...wait/scf.if %%first {/' %s | not %{check} | %{only}=LANE %s

// FEW: error: [incomplete-phase] phase 0 of `full` expects 1024 bytes, but its copies deliver 2048
// MANY: error: [incomplete-phase] {{.*}} 1 of 1 arrival and 2048 of 4096 bytes
// ATOM: error: [misaligned] a box with swizzle 128 needs a shared address that is a multiple of 1024, but has 128
// COLUMN: error: [misaligned] {{.*}} starts at byte 8
// INIT: error: [uninitialized-barrier]
// EARLY: error: [early-wait] {{.*}} waits for phase 1 of `full` before phase 0
// LANE: error: [in-flight-at-exit] {{.*}} this store still reads `tile`

cake_hw.kernel @copy
    plan "{'name':'copy','target':'sm_90a','arguments':[{'name':'x','dtype':'bf16','shape':[16,72]},{'name':'y','dtype':'bf16','shape':[16,64],'access':'out'}],'grid':[1],'threads':32,'shared':4104,'registers':32,'parameters':[{'map':'x','box':[16,64],'swizzle':128},{'map':'y','box':[16,64],'swizzle':128,'stores':true}]}"
    roles []
    buffers [#cake_hw.buffer<name = "tile", address = 0, bytes = 4096, stage_bytes = 0, layout = "bf16, swizzle 128">]
    mbarriers [#cake_hw.mbarrier<name = "full", address = 4096, count = 1>]
    named [] {
^bb0(%x: !cake_hw.tensor_map, %y: !cake_hw.tensor_map):
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %tile = arith.constant 0 : i32
  %column = arith.constant 8 : i32
  %full = arith.constant 4096 : i32
  %thread = cake_hw.thread_id
  %first = arith.cmpi eq, %thread, %c0 : i32
  %issuer = cake_hw.elect
  scf.if %first {
    cake_hw.mbarrier_init %full arrivals 1
  }
  cake_hw.barrier %c0 threads 32 {aligned}
  scf.if %issuer {
    // Bytes may be announced after their copy, while an arrival is pending.
    cake_hw.tma_load %tile in %c0, %x[%c0, %column] signal %full
    cake_hw.mbarrier_expect %full bytes 2048 // of the box
    cake_hw.mbarrier_arrive cta %full
  }
  cake_hw.mbarrier_wait cta %full phase %c0
  scf.if %issuer {
    cake_hw.tma_store %tile in %c0, %y[%c0, %c0]
    cake_hw.bulk_commit
  }
  scf.if %issuer { // wait
    cake_hw.bulk_wait pending 0 {read}
  }
}
