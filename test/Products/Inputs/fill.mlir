cake_hw.kernel @fill
    plan "{'name':'fill','arguments':[{'name':'out','dtype':'i32','shape':[32],'access':'out'}],'grid':[1],'threads':32,'parameters':['out']}"
    roles [] buffers [] mbarriers [] named [] {
^bb0(%out: !cake_hw.pointer):
  %true = arith.constant true
  %thread = cake_hw.thread_id
  %at = arith.extui %thread : i32 to i64
  cake_hw.store_global %thread, %out[%at] if %true : i32
}
