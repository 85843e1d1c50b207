// RUN: %{check} < %s | count 0
// RUN: sed '/^  cake_hw.cluster_/d' %s | not %{check} | %{only}=INIT %s
// RUN: sed '/^  cake_hw.cluster_arrive/d' %s | not %{check} | %{only}=ARRIVE %s
// RUN: sed 's/mbarrier_arrive cluster/mbarrier_arrive cta/' %s | not %{check} | %{only}=SCOPE %s
// RUN: sed 's/mbarrier_wait cluster/mbarrier_wait cta/' %s | not %{check} | %{only}=SCOPE %s
// RUN: sed '/^  cake_hw.mbarrier_wait/,/^  cake_hw.store_global/d' %s | not %{check} | %{only}=EXIT %s
// RUN: sed 's/arrivals 32/arrivals 33/' %s | not %{check} | %{only}=SHORT %s
// RUN: sed 's/arrivals 32/arrivals 31/' %s | not %{check} | %{only}=OVER %s

// INIT: error: [uninitialized-barrier] {{.*}} `ready` in CTA 1 of the cluster
// ARRIVE: error: [deadlock] {{.*}} without having arrived
// SCOPE: error: [global-race]
// EXIT: error: [in-flight-at-exit] {{.*}} that CTA can have exited
// SHORT: error: [deadlock] {{.*}} 32 of 33 arrivals
// OVER: error: [barrier-overrun] {{.*}} takes 31 arrivals, but gets 32

// Each CTA writes its half of a tensor, and then overwrites its peer's.
cake_hw.kernel @swap
    plan "{'name':'swap','target':'sm_90a','arguments':[{'name':'y','dtype':'i32','shape':[64],'access':'out'}],'grid':[2],'cluster':[2],'threads':32,'shared':8,'registers':32,'parameters':['y']}"
    roles [] buffers []
    mbarriers [#cake_hw.mbarrier<name = "ready", address = 0, count = 1>]
    named [] {
^bb0(%y: !cake_hw.pointer):
  %true = arith.constant true
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c32 = arith.constant 32 : i32
  %half = arith.constant 32 : i64
  %thread = cake_hw.thread_id
  %rank = cake_hw.cluster_rank
  %peer = arith.xori %rank, %c1 : i32
  %base = arith.muli %rank, %c32 : i32
  %index = arith.addi %base, %thread : i32
  %mine = arith.extsi %index : i32 to i64
  %theirs = arith.xori %mine, %half : i64
  %first = arith.cmpi eq, %thread, %c0 : i32
  scf.if %first {
    cake_hw.mbarrier_init %c0 arrivals 32
    cake_hw.fence_init
  }
  cake_hw.cluster_arrive
  cake_hw.cluster_wait
  cake_hw.store_global %rank, %y[%mine] if %true : i32
  cake_hw.mbarrier_arrive cluster %c0 to %peer
  cake_hw.mbarrier_wait cluster %c0 phase %c0
  cake_hw.store_global %rank, %y[%theirs] if %true : i32
}
