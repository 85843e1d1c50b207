// RUN: not %{check} < %s | %{only}=CHECK %s

// CHECK: error: [unsupported-op] `math.erf` is not an op that kernels can use

cake_hw.kernel @outside
    plan "{'name':'outside','target':'sm_90a','arguments':[],'grid':[1],'threads':32,'registers':32,'parameters':[]}"
    roles [] buffers [] mbarriers [] named [] {
  %x = arith.constant 1.0 : f32
  %y = math.erf %x : f32
}
