demo.row_sum @totals of f16 on "sm_90a"

// Host code beside it, which CAKE leaves alone.
func.func @twice(%x: i32) -> i32 {
  %sum = arith.addi %x, %x : i32
  return %sum : i32
}
