// RUN: %{ptx} %s > %t.ptx
// RUN: FileCheck %s --implicit-check-not=__local_depot < %t.ptx
// RUN: %if ptxas %{ %{ptxas} %t.ptx %}

// CHECK-LABEL: .entry integers(
cake_hw.kernel @integers
    plan "{'name':'integers','arguments':[{'name':'out','dtype':'i32','shape':[4096],'access':'inout'},{'name':'a','dtype':'i32'},{'name':'b','dtype':'i32'}],'grid':[1],'threads':128,'parameters':['out','a','b']}"
    roles [] buffers [] mbarriers [] named [] {
^bb0(%out: !cake_hw.pointer, %a: i32, %b: i32):
  %at = arith.constant 0 : i64
  %keep = cake_hw.elect
  %eight = arith.constant 8 : i32
  %less = arith.cmpi ult, %a, %b : i32
  %short = arith.trunci %a : i32 to i16
  // CHECK: add.s32
  %0 = arith.addi %a, %b : i32
  cake_hw.store_global %0, %out[%at] if %keep : i32
  // CHECK: sub.s32
  %1 = arith.subi %a, %b : i32
  cake_hw.store_global %1, %out[%at] if %keep : i32
  // CHECK: mul.lo.s32
  %2 = arith.muli %a, %b : i32
  cake_hw.store_global %2, %out[%at] if %keep : i32
  // CHECK: div.s32
  %3 = arith.divsi %a, %b : i32
  cake_hw.store_global %3, %out[%at] if %keep : i32
  // CHECK: div.u32
  %4 = arith.divui %a, %b : i32
  cake_hw.store_global %4, %out[%at] if %keep : i32
  // CHECK: sub.s32
  %5 = arith.remsi %a, %b : i32
  cake_hw.store_global %5, %out[%at] if %keep : i32
  // CHECK: sub.s32
  %6 = arith.remui %a, %b : i32
  cake_hw.store_global %6, %out[%at] if %keep : i32
  // CHECK: setp.
  %7 = arith.ceildivsi %a, %b : i32
  cake_hw.store_global %7, %out[%at] if %keep : i32
  // CHECK: selp.
  %8 = arith.floordivsi %a, %b : i32
  cake_hw.store_global %8, %out[%at] if %keep : i32
  // CHECK: min.s32
  %9 = arith.minsi %a, %b : i32
  cake_hw.store_global %9, %out[%at] if %keep : i32
  // CHECK: min.u32
  %10 = arith.minui %a, %b : i32
  cake_hw.store_global %10, %out[%at] if %keep : i32
  // CHECK: max.s32
  %11 = arith.maxsi %a, %b : i32
  cake_hw.store_global %11, %out[%at] if %keep : i32
  // CHECK: max.u32
  %12 = arith.maxui %a, %b : i32
  cake_hw.store_global %12, %out[%at] if %keep : i32
  // CHECK: and.b32
  %13 = arith.andi %a, %b : i32
  cake_hw.store_global %13, %out[%at] if %keep : i32
  // CHECK: or.b32
  %14 = arith.ori %a, %b : i32
  cake_hw.store_global %14, %out[%at] if %keep : i32
  // CHECK: xor.b32
  %15 = arith.xori %a, %b : i32
  cake_hw.store_global %15, %out[%at] if %keep : i32
  // CHECK: shl.b32
  %16 = arith.shli %a, %b : i32
  cake_hw.store_global %16, %out[%at] if %keep : i32
  // CHECK: shr.s32
  %17 = arith.shrsi %a, %b : i32
  cake_hw.store_global %17, %out[%at] if %keep : i32
  // CHECK: shr.u32
  %18 = arith.shrui %a, %b : i32
  cake_hw.store_global %18, %out[%at] if %keep : i32
  // CHECK: shr.s32 {{.*}}, 3;
  %19 = arith.floordivsi %a, %eight : i32
  cake_hw.store_global %19, %out[%at] if %keep : i32
  // CHECK: selp.b32 {{.*}}, 8, 
  %20 = arith.select %less, %eight, %b : i32
  cake_hw.store_global %20, %out[%at] if %keep : i32
  // CHECK: cvt.s64.s32
  %21 = arith.extsi %a : i32 to i64
  cake_hw.store_global %21, %out[%at] if %keep : i64
  // CHECK: 65535
  %22 = arith.extui %short : i16 to i32
  cake_hw.store_global %22, %out[%at] if %keep : i32
  // CHECK: abs.s32
  %23 = math.absi %a : i32
  cake_hw.store_global %23, %out[%at] if %keep : i32
  // CHECK: popc.b32
  %24 = math.ctpop %a : i32
  cake_hw.store_global %24, %out[%at] if %keep : i32
  // CHECK: clz.b32
  %25 = math.ctlz %a : i32
  cake_hw.store_global %25, %out[%at] if %keep : i32
  // CHECK: popc.b32
  %26 = math.cttz %a : i32
  cake_hw.store_global %26, %out[%at] if %keep : i32
}

// What LLVM would make poison of has the hardware's value.
// CHECK-LABEL: .entry edges(
cake_hw.kernel @edges
    plan "{'name':'edges','arguments':[{'name':'out','dtype':'i32','shape':[4],'access':'out'}],'grid':[1],'threads':32,'parameters':['out']}"
    roles [] buffers [] mbarriers [] named [] {
^bb0(%out: !cake_hw.pointer):
  %true = arith.constant true
  %at = arith.constant 0 : i64
  %value = arith.constant -7 : i32
  %far = arith.constant 40 : i32
  %huge = arith.constant 1.0e20 : f32
  %two = arith.constant 2 : i32
  %minusTwo = arith.constant -2 : i32
  %left = arith.shli %value, %far : i32
  %right = arith.shrsi %value, %far : i32
  %most = arith.fptosi %huge : f32 to i32
  %floor = arith.floordivsi %value, %minusTwo : i32
  %ceiling = arith.ceildivsi %value, %two : i32
  // CHECK: st.global.b32 [{{.*}}], 0;
  // CHECK: st.global.b32 [{{.*}}], -1;
  // CHECK: st.global.b32 [{{.*}}], 2147483647;
  // CHECK: st.global.b32 [{{.*}}], 3;
  // CHECK: st.global.b32 [{{.*}}], -3;
  cake_hw.store_global %left, %out[%at] if %true : i32
  cake_hw.fence_proxy global
  cake_hw.store_global %right, %out[%at] if %true : i32
  cake_hw.fence_proxy global
  cake_hw.store_global %most, %out[%at] if %true : i32
  cake_hw.fence_proxy global
  cake_hw.store_global %floor, %out[%at] if %true : i32
  cake_hw.fence_proxy global
  cake_hw.store_global %ceiling, %out[%at] if %true : i32
  cake_hw.fence_proxy global
}
