// RUN: %{round-trip}

!Filling = !cake_pipe.slot<"ring", producer>
!Full = !cake_pipe.slot<"ring", consumer>

cake.kernel @pipelines(%n: i32) target "sm_90a" {
  // CHECK: cake_pipe.ring "plain" stages 1 producers ["a"] consumers ["b"]
  cake_pipe.ring "plain" stages 1 producers ["a"] consumers ["b"]
  // CHECK: cake_pipe.ring "ring" stages 3 parts 2 producers ["a" by elected] consumers ["b" from cluster, "c"]
  cake_pipe.ring "ring" stages 3 parts 2 producers ["a" by elected] consumers ["b" from cluster, "c"]

  // CHECK: %[[FILLING:.+]] = cake_pipe.acquire "ring"
  %filling = cake_pipe.acquire "ring"
  // CHECK: = cake_pipe.signal %[[FILLING]] part 1 : <"ring", producer>
  %barrier = cake_pipe.signal %filling part 1 : !Filling
  // CHECK: cake_pipe.commit %[[FILLING]] :
  cake_pipe.commit %filling : !Filling
  // CHECK: cake_pipe.skip "ring" producer %n
  cake_pipe.skip "ring" producer %n
  // CHECK: cake_pipe.drain "ring"
  cake_pipe.drain "ring"

  // CHECK: %[[FULL:.+]] = cake_pipe.wait "ring"
  %full = cake_pipe.wait "ring"
  // CHECK: cake_pipe.wait_part %[[FULL]] part 1 : <"ring", consumer>
  cake_pipe.wait_part %full part 1 : !Full
  // CHECK: = cake_pipe.stage %[[FULL]] :
  %stage = cake_pipe.stage %full : !Full
  // CHECK: cake_pipe.release %[[FULL]] :
  cake_pipe.release %full : !Full
  // CHECK: %[[TAKEN:.+]] = cake_pipe.take "ring"
  %taken = cake_pipe.take "ring"
  // CHECK: cake_pipe.release %[[TAKEN]] unfenced :
  cake_pipe.release %taken unfenced : !Full
}
