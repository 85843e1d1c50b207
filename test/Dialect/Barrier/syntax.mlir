// RUN: %{round-trip}

// CHECK: #cake_bar.party<"math" instances 1 by thread from peer>
cake.kernel @barriers(%i: i32) target "sm_90a" cluster [2]
    attributes {test.party = #cake_bar.party<"math" instances 1 by thread from peer>} {
  // CHECK: %[[READY:.+]] = cake_bar.mbarrier "ready" parties ["load" by elected]
  %ready = cake_bar.mbarrier "ready" parties ["load" by elected]
  // CHECK: %[[DONE:.+]] = cake_bar.mbarrier "done" count 4 parties ["math" instances 1 from cluster, "cta"]
  %done = cake_bar.mbarrier "done" count 4 parties ["math" instances 1 by warp from cluster, "cta" from local]
  // CHECK: %[[TURNS:.+]] = cake_bar.named "turns" count 2 parties ["math"]
  %turns = cake_bar.named "turns" count 2 parties ["math"]
  // CHECK: %[[ONE:.+]] = cake_bar.element %[[DONE]][%i] : !cake_bar.mbarrier
  %one = cake_bar.element %done[%i] : !cake_bar.mbarrier
  // CHECK: %[[TURN:.+]] = cake_bar.element %[[TURNS]][%i] : !cake_bar.named
  %turn = cake_bar.element %turns[%i] : !cake_bar.named
  // CHECK: cake_bar.arrive %[[ONE]] to %i : !cake_bar.mbarrier
  cake_bar.arrive %one to %i : !cake_bar.mbarrier
  // CHECK: cake_bar.arrive %[[TURN]] : !cake_bar.named
  cake_bar.arrive %turn : !cake_bar.named
  // CHECK: cake_bar.wait %[[READY]]{{$}}
  cake_bar.wait %ready
  // CHECK: cake_bar.wait %[[ONE]] use %i
  cake_bar.wait %one use %i
  // CHECK: cake_bar.meet %[[TURN]]
  cake_bar.meet %turn
  // CHECK-NEXT: cake_bar.sync warp
  // CHECK-NEXT: cake_bar.sync team
  // CHECK-NEXT: cake_bar.sync cta
  // CHECK-NEXT: cake_bar.sync cluster
  cake_bar.sync warp
  cake_bar.sync team
  cake_bar.sync cta
  cake_bar.sync cluster
  // CHECK-NEXT: cake_bar.fence_proxy shared
  // CHECK-NEXT: cake_bar.fence_proxy global
  cake_bar.fence_proxy shared
  cake_bar.fence_proxy global
  // CHECK: %[[TILES:.+]] = cake_bar.counter "tiles"
  %tiles = cake_bar.counter "tiles"
  // CHECK: = cake_bar.ticket %[[TILES]] limit %i
  %tile = cake_bar.ticket %tiles limit %i
  // CHECK: %[[FLAGS:.+]] = cake_bar.counter "flags" count 4
  // CHECK: %[[FLAG:.+]] = cake_bar.element %[[FLAGS]][%i] : !cake_bar.counter
  // CHECK-NEXT: cake_bar.signal %[[FLAG]]
  // CHECK-NEXT: cake_bar.wait_until %[[FLAG]] reaches %i
  %flags = cake_bar.counter "flags" count 4
  %flag = cake_bar.element %flags[%i] : !cake_bar.counter
  cake_bar.signal %flag
  cake_bar.wait_until %flag reaches %i
}

// CHECK-LABEL: cake.kernel @between_launches({{.*}}) target "sm_90a" cooperative {
cake.kernel @between_launches(%x: !cake.tensor<in [8] f32>) target "sm_90a" cooperative {
  // CHECK-NEXT: cake.constant_input %x : !cake.tensor<in [8] f32>
  // CHECK-NEXT: cake_bar.dependency_wait
  // CHECK-NEXT: cake_bar.launch_dependents
  cake.constant_input %x : !cake.tensor<in [8] f32>
  cake_bar.dependency_wait
  cake_bar.launch_dependents
}
