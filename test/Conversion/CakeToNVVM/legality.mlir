// RUN: cake-opt %s --convert-cake-to-nvvm=watchdog --split-input-file --verify-diagnostics

cake_hw.kernel @forms
    plan "{'name':'forms','arguments':[{'name':'out','dtype':'i32','shape':[4096],'access':'inout'},{'name':'n','dtype':'i32'},{'name':'x','dtype':'f32'}],'grid':[1],'threads':128,'parameters':['out','n','x']}"
    roles [] buffers [] mbarriers [] named [] {
^bb0(%out: !cake_hw.pointer, %n: i32, %x: f32):
  %true = arith.constant true
  %at = arith.constant 0 : i64
  %three = arith.constant dense<0> : vector<3xi32>
  %sixteen = arith.constant 16 : i32
  // expected-error @below {{[unsupported-op] `math.erf` cannot be used in a kernel}}
  %0 = math.erf %x : f32
  // expected-error @below {{[unsupported-op] `arith.extf` uses 'f64'}}
  %1 = arith.extf %x : f32 to f64
  // expected-error @below {{[unsupported-op] `arith.sitofp` computes with 'f8E5M2'}}
  %2 = arith.sitofp %n : i32 to f8E5M2
  // expected-error @below {{needs to round to nearest even}}
  %3 = arith.truncf %x upward : f32 to f16
  // expected-error @below {{needs a constant position inside the vector}}
  %4 = vector.extract %three[-1] : i32 from vector<3xi32>
  // expected-error @below {{needs 1, 2, 4, 8 or 16 bytes, but 'vector<3xi32>' has 12}}
  cake_hw.store_global %three, %out[%at] if %true : vector<3xi32>
  // expected-error @below {{needs `add` or `exchange` for f32}}
  %5 = cake_hw.atomic_global max %x, %out[%at] : f32
  // expected-error @below {{needs `cta` or `cluster` scope}}
  cake_hw.mbarrier_arrive gpu %n
  // expected-error @below {{needs an id from 0 to 15, but got 16}}
  cake_hw.barrier %sixteen threads 32
  // expected-error @below {{needs threads from 32 to 1024 in steps of 32, but got 48}}
  cake_hw.barrier %n threads 48
  // expected-error @below {{needs registers from 24 to 256 in steps of 8, but got 100}}
  cake_hw.set_registers 100
  // expected-error @below {{uses '!cake_hw.in_flight<130>'}}
  %6 = cake_hw.wgmma_hold -> !cake_hw.in_flight<130>
  %held = cake_hw.wgmma_hold -> !cake_hw.in_flight<4>
  // expected-error @below {{needs 8-bit operands to be K-major}}
  %7 = cake_hw.wgmma f8E5M2 %held, %at in %n, %at in %n accumulate %true {b_transposed} : i64 -> !cake_hw.in_flight<4>
}

// -----

// expected-error @below {{`cake_shared` cannot name an entry point}}
// expected-note @below {{help: choose another name}}
cake_hw.kernel @cake_shared
    plan "{'name':'cake_shared','grid':[1],'threads':128}"
    roles [] buffers [] mbarriers [] named [] {
}

// -----

// expected-error @below {{[smem-overflow] with the watchdog's counters, `full` needs 232512 bytes}}
cake_hw.kernel @full
    plan "{'name':'full','grid':[1],'threads':128,'shared':232448}"
    roles [] buffers [] mbarriers [] named [] {
  %id = arith.constant 0 : i32
  cake_hw.barrier %id threads 128
}
