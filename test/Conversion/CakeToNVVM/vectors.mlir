// RUN: %{ptx} %s > %t.ptx
// RUN: FileCheck %s --implicit-check-not=__local_depot --implicit-check-not=prmt < %t.ptx
// RUN: %if ptxas %{ %{ptxas} %t.ptx %}

// 16-bit floats stay packed, and are converted two at a time.
// CHECK-LABEL: .entry pairs(
cake_hw.kernel @pairs
    plan "{'name':'pairs','arguments':[{'name':'out','dtype':'i32','shape':[4096],'access':'inout'}],'grid':[1],'threads':128,'parameters':['out']}"
    roles [] buffers [] mbarriers [] named [] {
^bb0(%out: !cake_hw.pointer):
  %true = arith.constant true
  %at = arith.constant 0 : i64
  %zero = arith.constant dense<0.0> : vector<4xbf16>
  // CHECK: ld.global.v2.b32
  %x = cake_hw.load_global %out[%at] if %true else %zero : vector<4xbf16>
  // CHECK-COUNT-2: mul.rn.bf16x2
  %square = arith.mulf %x, %x : vector<4xbf16>
  // CHECK-COUNT-2: and.b32 {{.*}}, -65536;
  %wide = arith.extf %square : vector<4xbf16> to vector<4xf32>
  %root = math.sqrt %wide : vector<4xf32>
  // CHECK-COUNT-2: cvt.rn.f16x2.f32
  %narrow = arith.truncf %root : vector<4xf32> to vector<4xf16>
  // CHECK: st.global.v2.b32
  cake_hw.store_global %narrow, %out[%at] if %true : vector<4xf16>
}

// Scalars that are rounded apart and then put together still share a `cvt`.
// CHECK-LABEL: .entry elements(
cake_hw.kernel @elements
    plan "{'name':'elements','arguments':[{'name':'out','dtype':'i32','shape':[4096],'access':'inout'},{'name':'a','dtype':'f32'},{'name':'b','dtype':'f32'}],'grid':[1],'threads':128,'parameters':['out','a','b']}"
    roles [] buffers [] mbarriers [] named [] {
^bb0(%out: !cake_hw.pointer, %a: f32, %b: f32):
  %true = arith.constant true
  %at = arith.constant 0 : i64
  // CHECK-DAG: ld.param.b32 %[[A:.+]], [elements_param_1]
  // CHECK-DAG: ld.param.b32 %[[B:.+]], [elements_param_2]
  // CHECK: cvt.rn.bf16x2.f32 %[[WORD:.+]], %[[B]], %[[A]]
  %low = arith.truncf %a : f32 to bf16
  %high = arith.truncf %b : f32 to bf16
  %pair = vector.from_elements %low, %high : vector<2xbf16>
  %words = vector.bitcast %pair : vector<2xbf16> to vector<1xf32>
  %word = vector.extract %words[0] : f32 from vector<1xf32>
  %all = vector.broadcast %a : f32 to vector<4xf32>
  %mixed = vector.insert %word, %all[1] : f32 into vector<4xf32>
  %parts:4 = vector.to_elements %mixed : vector<4xf32>
  %result = vector.from_elements %parts#1, %parts#0 : vector<2xf32>
  // CHECK: st.global.v2.b32 {{.*}}, {%[[WORD]], %[[A]]}
  cake_hw.store_global %result, %out[%at] if %true : vector<2xf32>
}
