// RUN: %{check} < %s | count 0
// RUN: sed '/stored$/d' %s | not %{check} | %{only}=STORE %s
// RUN: sed '/before$/d' %s | not %{check} | %{only}=BEFORE %s
// RUN: sed '/acquired$/d' %s | not %{check} | %{only}=AFTER %s
// RUN: sed '/product$/d' %s | not %{check} | %{only}=PRODUCT %s
// RUN: sed '/loaded$/d' %s | not %{check} | %{only}=FREE %s
// RUN: sed '/allocated$/d' %s | not %{check} | %{only}=ALLOCATE %s
// RUN: sed '/^  *cake_hw.tmem_dealloc/d' %s | not %{check} | %{only}=LEAK %s
// RUN: sed '/^  cake_hw.fence_proxy/d' %s | not %{check} | %{only}=PROXY %s
// RUN: sed 's/tmem_load .lanes/tmem_load %%c0/' %s | not %{check} | %{only}=QUARTER %s
// RUN: sed 's/held = arith.constant 16/held = arith.constant 28/' %s | not %{check} | %{only}=COLUMNS %s
// RUN: sed 's/held = arith.constant 16/held = arith.constant 8/' %s | not %{check} | %{only}=OWN %s
// RUN: sed 's/adds = arith.constant false/adds = arith.constant true/' %s | not %{check} | %{only}=FRESH %s
// RUN: sed 's/0x08040490/0x04040490/' %s | not %{check} | %{only}=ROWS %s
// RUN: sed 's/0x0000400800100000/0x0000000800100000/' %s | not %{check} | %{only}=VERSION %s
// RUN: sed 's/scf.if .issuer/scf.if %%leads/' %s | not %{check} | %{only}=LANES %s
// RUN: sed 's/tcgen05_commit .done/& {pair}/' %s | not %{check} | %{only}=GROUP %s

// STORE: error: [tmem-race] a product of warp 0 reads column 0 of `a` while warp {{.}} stores to it
// BEFORE: error: [tmem-race] a product {{.*}} stores to it, with no fence between
// AFTER: error: [tmem-race] a product {{.*}} stores to it, with no fence between
// PRODUCT: error: [tmem-race] a product of warp 0 writes column 0 of `d` while warp {{.}} loads it
// FREE: error: [tmem-race] warp {{.*}} free
// ALLOCATE: error: [tmem-race] warp 1 can use tensor memory before it is allocated
// LEAK: error: [in-flight-at-exit] a CTA can exit without freeing this tensor memory
// PROXY: error: [missing-proxy-fence] a tcgen05 op of warp 0 reads `b`
// QUARTER: error: [out-of-bounds] warp 1 reaches tensor memory from lane 32 here, but names lane 0
// COLUMNS: error: [out-of-bounds] {{.*}} columns 28 to 35 of tensor memory, but 32 are allocated
// OWN: error: [tmem-race] this product overwrites its own operand
// FRESH: error: [uninitialized-read] a product of unwritten memory reaches
// ROWS: error: [instruction-form] a tcgen05 product needs M to be 128
// VERSION: error: [instruction-form] {{.*}} is no shared-memory descriptor
// LANES: error: [divergence] one thread must issue this op, but 32 lanes
// GROUP: error: [instruction-form] the tcgen05 ops of a kernel must all be for one CTA or all for a pair

cake_hw.kernel @multiply
    plan "{'name':'multiply','target':'sm_100a','arguments':[{'name':'y','dtype':'f32','shape':[128],'access':'out'}],'grid':[1],'threads':128,'shared':524,'registers':32,'parameters':['y']}"
    roles []
    buffers [#cake_hw.buffer<name = "b", address = 0, bytes = 512, stage_bytes = 0, layout = "bf16">]
    mbarriers [#cake_hw.mbarrier<name = "done", address = 512, count = 1>]
    named []
    attributes {tmem = [#cake_hw.tmem_buffer<name = "d", column = 0, columns = 16>,
                        #cake_hw.tmem_buffer<name = "a", column = 16, columns = 8>]} {
^bb0(%y: !cake_hw.pointer):
  %c0 = arith.constant 0 : i32
  %c4 = arith.constant 4 : i32
  %c16 = arith.constant 16 : i32
  %c32 = arith.constant 32 : i32
  %c96 = arith.constant 96 : i32
  %none = arith.constant -1 : i32
  %done = arith.constant 512 : i32
  %slot = arith.constant 520 : i32
  %held = arith.constant 16 : i32
  %true = arith.constant true
  %adds = arith.constant false
  %form = arith.constant 0x08040490 : i32
  %b = arith.constant 0x0000400800100000 : i64
  %thread = cake_hw.thread_id
  %first = arith.cmpi eq, %thread, %c0 : i32
  %leads = arith.cmpi slt, %thread, %c32 : i32
  %elected = cake_hw.elect
  %issuer = arith.andi %leads, %elected : i1
  scf.if %first {
    cake_hw.mbarrier_init %done arrivals 1
  }
  scf.if %leads {
    cake_hw.tmem_alloc %slot columns 32
    cake_hw.tmem_relinquish
  }
  cake_hw.barrier %c0 threads 128 {aligned} // allocated
  cake_hw.tmem_attach %slot

  %lane = arith.andi %thread, %c96 : i32
  %lanes = arith.shli %lane, %c16 : i32
  %a = arith.addi %lanes, %held : i32
  %words = vector.broadcast %thread : i32 to vector<8xi32>
  %byte = arith.muli %thread, %c4 : i32
  cake_hw.store_shared %thread, %byte in %c0 if %true : i32
  cake_hw.fence_proxy shared
  cake_hw.tmem_store %a, %words : vector<8xi32>
  cake_hw.tmem_wait_store // stored
  cake_hw.tmem_fence // before
  cake_hw.barrier %c0 threads 128 {aligned}
  cake_hw.tmem_fence after // acquired
  scf.if %issuer {
    cake_hw.tcgen05_mma %c0, %held in %none, %b in %c0 as %form accumulate %adds : i32
    cake_hw.tcgen05_commit %done
  }
  cake_hw.mbarrier_wait cta %done phase %c0 // product
  cake_hw.tmem_fence after
  %pending = cake_hw.tmem_load %lanes : vector<16xf32>
  %row = cake_hw.tmem_wait_load (%pending : vector<16xf32>) -> vector<16xf32>
  %value = vector.extract %row[3] : f32 from vector<16xf32>
  %offset = arith.extsi %thread : i32 to i64
  cake_hw.store_global %value, %y[%offset] if %true : f32

  cake_hw.tmem_fence
  cake_hw.barrier %c0 threads 128 {aligned} // loaded
  scf.if %leads {
    cake_hw.tmem_fence after
    cake_hw.tmem_dealloc columns 32
  }
}
