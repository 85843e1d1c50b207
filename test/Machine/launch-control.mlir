// RUN: %{check} < %s | count 0
// RUN: sed '/^ *cake_hw.mbarrier_wait/d' %s | not %{check} | %{only}=WAIT %s
// RUN: sed 's/scf.condition(.cancelled)/%%more = arith.cmpi slt, %%phase, %%answered : i32 scf.condition(%%more)/; s/store_global\(.*\)%%true/store_global\1%%false/' %s | not %{check} | %{only}=AGAIN %s
// RUN: sed 's/condition(.cancelled)/condition(%%false)/' %s | not %{check} | %{only}=DROPPED %s
// RUN: sed 's/cluster_cancel .c0/cluster_cancel %%c1/' %s | not %{check} | %{only}=ALIGN %s

// WAIT: error: [shared-race]
// AGAIN: error: [misplaced] a CTA may not try to cancel a cluster after it has seen a failure
// DROPPED: error: [unwritten-output]
// ALIGN: error: [misaligned] a response needs an address that is a multiple of 16, but has 1

// A CTA writes its own element, and then those of the CTAs that it cancels.
cake_hw.kernel @steal
    plan "{'name':'steal','target':'sm_100a','arguments':[{'name':'y','dtype':'i32','shape':[3],'access':'out'}],'grid':[3],'threads':32,'shared':24,'registers':32,'parameters':['y']}"
    roles []
    buffers [#cake_hw.buffer<name = "response", address = 0, bytes = 16, stage_bytes = 0, layout = "i32">]
    mbarriers [#cake_hw.mbarrier<name = "answered", address = 16, count = 1>]
    named [] {
^bb0(%y: !cake_hw.pointer):
  %true = arith.constant true
  %false = arith.constant false
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %answered = arith.constant 16 : i32
  %own = cake_hw.cta_id x
  %elected = cake_hw.elect
  scf.if %elected {
    cake_hw.mbarrier_init %answered arrivals 1
    %last:2 = scf.while (%tile = %own, %phase = %c0) : (i32, i32) -> (i32, i32) {
      %offset = arith.extsi %tile : i32 to i64
      cake_hw.store_global %tile, %y[%offset] if %true : i32
      cake_hw.mbarrier_expect %answered bytes 16
      cake_hw.cluster_cancel %c0 in %c0 signal %answered
      cake_hw.mbarrier_arrive cta %answered
      cake_hw.mbarrier_wait cta %answered phase %phase
      %nothing = arith.constant dense<0> : vector<4xi32>
      %response = cake_hw.load_shared %c0 in %c0 if %true else %nothing : vector<4xi32>
      cake_hw.fence_proxy shared
      %cancelled, %x, %id_y, %id_z = cake_hw.cluster_query %response : vector<4xi32>
      %next = arith.addi %phase, %c1 : i32
      scf.condition(%cancelled) %x, %next : i32, i32
    } do {
    ^bb0(%tile: i32, %phase: i32):
      scf.yield %tile, %phase : i32, i32
    }
  }
}
