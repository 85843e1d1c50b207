module {
  cake.kernel @across_the_grid(%x: !cake.tensor<in [1] i32>) target "sm_90a" warps 1 cooperative attributes {cake.version = 1 : i64} {
    %c2_i32 = arith.constant 2 : i32
    cake.grid %c2_i32
    cake.constant_input %x : !cake.tensor<in [1] i32>
    cake_bar.launch_dependents
    cake_bar.dependency_wait
    %0 = cake_bar.counter "ready" count 2
    %1 = cake.cta_id  x
    %2 = cake_bar.element %0[%1] : !cake_bar.counter
    cake_bar.signal %2
    %c1_i32 = arith.constant 1 : i32
    %3 = arith.subi %c1_i32, %1 : i32
    %4 = cake_bar.element %0[%3] : !cake_bar.counter
    %c32_i32 = arith.constant 32 : i32
    cake_bar.wait_until %4 reaches %c32_i32
  }
}
