// RUN: cake-opt %s --cake-pipeline-depth=stages=5 | FileCheck %s
// RUN: cake-opt %s --cake-pipeline-depth="stages=3 ring=outer" | FileCheck %s --check-prefix=NAMED
// RUN: not cake-opt %s --cake-pipeline-depth=stages=0 2>&1 | FileCheck %s --check-prefix=BAD

// BAD: needs from 1 to 1024 stages, but got 0

!Outer = !cake_pipe.slot<"outer", producer>
!Inner = !cake_pipe.slot<"inner", producer>
!Two = !cake_res.buffer<2x32xf32>

// CHECK-LABEL: cake.kernel @innermost
// CHECK: "held" : !cake_res.buffer<2x32xf32>
// CHECK: "streamed" : !cake_res.buffer<5x32xf32>
// CHECK: "outer" stages 2
// CHECK: "inner" stages 5
// NAMED-LABEL: cake.kernel @innermost
// NAMED: "held" : !cake_res.buffer<3x32xf32>
// NAMED: "streamed" : !cake_res.buffer<2x32xf32>
// NAMED: "outer" stages 3
// NAMED: "inner" stages 2
cake.kernel @innermost(%n: i32) target "sm_90a" {
  %held = cake_res.shared "held" : !Two
  %streamed = cake_res.shared "streamed" : !Two
  cake_pipe.ring "outer" stages 2 producers ["load"] consumers ["load"]
  cake_pipe.ring "inner" stages 2 producers ["load"] consumers ["load"]
  cake_role.role "load" warps 1 {
    %outer = cake_pipe.acquire "outer"
    %i = cake_pipe.stage %outer : !Outer
    %a = cake_res.view %held[%i, :] : !Two
    scf.for %k = %n to %n step %n : i32 {
      %inner = cake_pipe.acquire "inner"
      %j = cake_pipe.stage %inner : !Inner
      %b = cake_res.view %streamed[%j, :] : !Two
    }
  }
}

// CHECK-LABEL: cake.kernel @stage_in_arithmetic
// CHECK: "inner" stages 2
cake.kernel @stage_in_arithmetic() target "sm_90a" {
  %streamed = cake_res.shared "streamed" : !Two
  cake_pipe.ring "inner" stages 2 producers ["load"] consumers ["load"]
  cake_role.role "load" warps 1 {
    %inner = cake_pipe.acquire "inner"
    %j = cake_pipe.stage %inner : !Inner
    %b = cake_res.view %streamed[%j, :] : !Two
    %twice = arith.addi %j, %j : i32
  }
}

// CHECK-LABEL: cake.kernel @buffer_used_without_a_slot
// CHECK: "inner" stages 2
cake.kernel @buffer_used_without_a_slot(%n: i32) target "sm_90a" {
  %streamed = cake_res.shared "streamed" : !Two
  cake_pipe.ring "inner" stages 2 producers ["load"] consumers ["load"]
  cake_role.role "load" warps 1 {
    %inner = cake_pipe.acquire "inner"
    %j = cake_pipe.stage %inner : !Inner
    %b = cake_res.view %streamed[%j, :] : !Two
    %other = cake_res.view %streamed[%n, :] : !Two
  }
}
