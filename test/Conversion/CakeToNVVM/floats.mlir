// RUN: %{ptx} %s > %t.ptx
// RUN: FileCheck %s --implicit-check-not=__local_depot < %t.ptx
// RUN: %if ptxas %{ %{ptxas} %t.ptx %}

// CHECK-LABEL: .entry floats(
cake_hw.kernel @floats
    plan "{'name':'floats','arguments':[{'name':'out','dtype':'i32','shape':[4096],'access':'inout'},{'name':'a','dtype':'f32'},{'name':'b','dtype':'f32'},{'name':'n','dtype':'i32'}],'grid':[1],'threads':128,'parameters':['out','a','b','n']}"
    roles [] buffers [] mbarriers [] named [] {
^bb0(%out: !cake_hw.pointer, %a: f32, %b: f32, %n: i32):
  %at = arith.constant 0 : i64
  %keep = cake_hw.elect
  %one = arith.constant 1.0 : f32
  %less = arith.cmpf olt, %a, %b : f32
  // CHECK: mul.rn.f32
  %0 = arith.mulf %a, %b fastmath<fast> : f32
  cake_hw.store_global %0, %out[%at] if %keep : f32
  // CHECK: add.rn.f32
  %1 = arith.addf %0, %b fastmath<fast> : f32
  cake_hw.store_global %1, %out[%at] if %keep : f32
  // CHECK: sub.rn.f32
  %2 = arith.subf %a, %b : f32
  cake_hw.store_global %2, %out[%at] if %keep : f32
  // CHECK: div.rn.f32
  %3 = arith.divf %a, %b : f32
  cake_hw.store_global %3, %out[%at] if %keep : f32
  // CHECK: min.f32
  %4 = arith.minnumf %a, %b : f32
  cake_hw.store_global %4, %out[%at] if %keep : f32
  // CHECK: max.f32
  %5 = arith.maxnumf %a, %b : f32
  cake_hw.store_global %5, %out[%at] if %keep : f32
  // CHECK: min.NaN.f32
  %6 = arith.minimumf %a, %b : f32
  cake_hw.store_global %6, %out[%at] if %keep : f32
  // CHECK: max.NaN.f32
  %7 = arith.maximumf %a, %b : f32
  cake_hw.store_global %7, %out[%at] if %keep : f32
  // CHECK: copysign.f32
  %8 = math.copysign %a, %b : f32
  cake_hw.store_global %8, %out[%at] if %keep : f32
  // CHECK: fma.rn.f32
  %9 = math.fma %a, %b, %a : f32
  cake_hw.store_global %9, %out[%at] if %keep : f32
  // CHECK: div.approx.ftz.f32
  %10 = arith.divf %a, %b fastmath<arcp> : f32
  cake_hw.store_global %10, %out[%at] if %keep : f32
  // CHECK: rcp.approx.ftz.f32
  %11 = arith.divf %one, %b fastmath<afn> : f32
  cake_hw.store_global %11, %out[%at] if %keep : f32
  // CHECK: sqrt.approx.ftz.f32
  %12 = math.sqrt %a fastmath<afn> : f32
  cake_hw.store_global %12, %out[%at] if %keep : f32
  // CHECK: xor.b32 {{.*}}, -2147483648;
  %13 = arith.negf %a : f32
  cake_hw.store_global %13, %out[%at] if %keep : f32
  // CHECK: and.b32 {{.*}}, 2147483647;
  %14 = math.absf %a : f32
  cake_hw.store_global %14, %out[%at] if %keep : f32
  // CHECK: cvt.rmi.f32.f32
  %15 = math.floor %a : f32
  cake_hw.store_global %15, %out[%at] if %keep : f32
  // CHECK: cvt.rpi.f32.f32
  %16 = math.ceil %a : f32
  cake_hw.store_global %16, %out[%at] if %keep : f32
  // CHECK: cvt.rni.f32.f32
  %17 = math.roundeven %a : f32
  cake_hw.store_global %17, %out[%at] if %keep : f32
  // CHECK: sqrt.rn.f32
  %18 = math.sqrt %a : f32
  cake_hw.store_global %18, %out[%at] if %keep : f32
  // CHECK: rsqrt.approx.ftz.f32
  %19 = math.rsqrt %a : f32
  cake_hw.store_global %19, %out[%at] if %keep : f32
  // CHECK: mul.rn.f32 {{.*}}, 0f3FB8AA3B
  // CHECK: ex2.approx.ftz.f32
  %20 = math.exp %a : f32
  cake_hw.store_global %20, %out[%at] if %keep : f32
  // CHECK: ex2.approx.ftz.f32
  %21 = math.exp2 %a : f32
  cake_hw.store_global %21, %out[%at] if %keep : f32
  // CHECK: lg2.approx.ftz.f32
  // CHECK: mul.rn.f32 {{.*}}, 0f3F317218
  %22 = math.log %a : f32
  cake_hw.store_global %22, %out[%at] if %keep : f32
  // CHECK: tanh.approx.f32
  %23 = math.tanh %a : f32
  cake_hw.store_global %23, %out[%at] if %keep : f32
  // CHECK: sin.approx.ftz.f32
  %24 = math.sin %a : f32
  cake_hw.store_global %24, %out[%at] if %keep : f32
  // CHECK: cos.approx.ftz.f32
  %25 = math.cos %a : f32
  cake_hw.store_global %25, %out[%at] if %keep : f32
  // CHECK: lg2.approx.ftz.f32
  %26 = math.log2 %b : f32
  cake_hw.store_global %26, %out[%at] if %keep : f32
  // CHECK: selp.{{[bf]}}32
  %27 = arith.select %less, %a, %one : f32
  cake_hw.store_global %27, %out[%at] if %keep : f32
  // CHECK: cvt.rn.f32.s32
  %28 = arith.sitofp %n : i32 to f32
  cake_hw.store_global %28, %out[%at] if %keep : f32
  // CHECK: cvt.rn.f32.u32
  %29 = arith.uitofp %n : i32 to f32
  cake_hw.store_global %29, %out[%at] if %keep : f32
  // CHECK: cvt.rzi.s32.f32
  %30 = arith.fptosi %a : f32 to i32
  cake_hw.store_global %30, %out[%at] if %keep : i32
  // CHECK: cvt.rzi.u32.f32
  %31 = arith.fptoui %a : f32 to i32
  cake_hw.store_global %31, %out[%at] if %keep : i32
  // CHECK: st.global.b32
  %32 = arith.bitcast %a : f32 to i32
  cake_hw.store_global %32, %out[%at] if %keep : i32
}
