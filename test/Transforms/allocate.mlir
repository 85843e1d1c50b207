// RUN: cake-opt %s --split-input-file --verify-diagnostics --cake-allocate | FileCheck %s

// Whole warpgroups come first, and budgets fill the last one up.
// CHECK-LABEL: cake.kernel @warps
// CHECK-SAME: entry_registers = 168 : i32, shared_bytes = 0 : i32, threads = 384
// CHECK: "load" {{.*}} {first_warp = 8 : i32}
// CHECK: "math" {{.*}} {first_id = 1 : i32, first_warp = 0 : i32}
// CHECK: "store" {{.*}} {first_warp = 9 : i32}
cake.kernel @warps() target "sm_90a" {
  cake_role.role "load" warps 1 registers 40 {
    cake_bar.sync team
  }
  cake_role.role "math" warps 4 instances 2 registers 232 {
    cake_bar.sync team
  }
  cake_role.role "store" warps 2 {}
}

// -----

// CHECK-LABEL: cake.kernel @occupancy
// CHECK-SAME: entry_registers = 64 : i32
cake.kernel @occupancy() target "sm_90a" warps 8 occupancy 4 {}

// -----

// The strictest alignment comes first, an alias's too, and barriers last.
// CHECK-LABEL: cake.kernel @memory
// CHECK-SAME: shared_bytes = 16424
// CHECK: "small" {address = 16384 : i32}
// CHECK: "tile" {address = 0 : i32}
// CHECK: "plain" {address = 8192 : i32}
// CHECK: "swizzled" {{.*}} {address = 8192 : i32}
// CHECK: "full" {{.*}} {address = 16400 : i32, arrivals = 4 : i32}
!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
cake.kernel @memory() target "sm_90a" {
  %small = cake_res.shared "small" : !cake_res.buffer<3xf32>
  %tile = cake_res.shared "tile" : !Tile
  %plain = cake_res.shared "plain" : !cake_res.buffer<2048xf32>
  %swizzled = cake_res.alias "swizzled" over %plain : !cake_res.buffer<2048xf32> -> !Tile
  %full = cake_bar.mbarrier "full" count 3 parties ["cta"]
}

// -----

// CHECK-LABEL: cake.kernel @arrivals
// CHECK: "warps" {{.*}} arrivals = 8 :
// CHECK: "threads" {{.*}} arrivals = 129 :
// CHECK: "cluster" {{.*}} arrivals = 32 :
// CHECK: "peer" {{.*}} arrivals = 2 :
// CHECK: "turn" {{.*}} {arrivals = 288 : i32, first_id = 1 : i32}
// CHECK: "next" {{.*}} {arrivals = 128 : i32, first_id = 3 : i32}
cake.kernel @arrivals() target "sm_90a" cluster [4] {
  %warps = cake_bar.mbarrier "warps" parties ["math"]
  %threads = cake_bar.mbarrier "threads" parties ["math" instances 1 by thread, "load" by elected]
  %cluster = cake_bar.mbarrier "cluster" parties ["math" from cluster]
  %peer = cake_bar.mbarrier "peer" parties ["math" by elected from peer]
  %turn = cake_bar.named "turn" count 2 parties ["math", "load"]
  %next = cake_bar.named "next" parties ["math" instances 1]
  cake_role.role "load" warps 1 {}
  cake_role.role "math" warps 4 instances 2 {}
}

// -----

// expected-error @below {{[launch-limit] a CTA has at most 1024 threads, but needs 1056}}
cake.kernel @too_many_threads() target "sm_90a" warps 33 {}

// -----

// expected-error @below {{[launch-limit] a multiprocessor cannot hold 3 CTAs of 1024 threads}}
cake.kernel @too_many_ctas() target "sm_90a" warps 32 occupancy 3 {}

// -----

cake.kernel @budgets_above_the_launch() target "sm_90a" {
  cake_role.role "load" warps 4 registers 24 {}
  // expected-error @below {{[register-budget] the warpgroups ask for 1 x 24 + 3 x 240 = 744 registers a}}
  // expected-note @below {{help: lower a budget; a}}
  cake_role.role "math" warps 4 instances 3 registers 240 {}
}

// -----

cake.kernel @two_budgets_in_a_warpgroup() target "sm_90a" {
  // expected-note @below {{that role is here}}
  cake_role.role "load" warps 1 registers 24 {}
  // expected-error @below {{[register-budget] `store` asks for 40 registers, but shares warpgroups with}}
  // expected-note @below {{help: give roles smaller than}}
  cake_role.role "store" warps 1 registers 40 {}
}

// -----

cake.kernel @instances_that_fill_a_warpgroup_have_their_own_budget() target "sm_90a" {
  cake_role.role "load" warps 1 registers 24 {}
  cake_role.role "prepare" warps 1 instances 4 registers 40 {}
}

// -----

cake.kernel @too_many_barriers() target "sm_90a" {
  // expected-note @below {{this declaration takes 14}}
  %turns = cake_bar.named "turns" count 14 parties ["math"]
  // expected-error @below {{[too-many-barriers] needs 17 named barriers with the CTA's own, but has 16}}
  // expected-note @below {{this role's team syncs take 2}}
  // expected-note @below {{help: use mbarriers for some}}
  cake_role.role "math" warps 4 instances 2 {
    cake_bar.sync team
  }
}

// -----

cake.kernel @too_much_memory() target "sm_90a" occupancy 2 {
  // expected-note @below {{`small` takes 8192 bytes}}
  %small = cake_res.shared "small" : !cake_res.buffer<64x64xbf16, swizzle 128>
  // expected-error @below {{[smem-overflow] needs 122880 bytes of shared memory, but a CTA has 115712 on}}
  // expected-note @below {{`large` takes 114688 bytes}}
  // expected-note @below {{help: use fewer stages or}}
  %large = cake_res.shared "large" : !cake_res.buffer<14x64x64xbf16, swizzle 128>
}

// -----

cake.kernel @alias_that_moves(%i: i32) target "sm_90a" {
  %pool = cake_res.shared "pool" : !cake_res.buffer<64xf32>
  %part = cake_res.view %pool[%i size 8] : !cake_res.buffer<64xf32>
  // expected-error @below {{[misplaced] an alias needs a view with constant offsets}}
  %words = cake_res.alias "words" over %part : !cake_res.buffer<8xf32> -> !cake_res.buffer<8xi32>
}

// -----

cake.kernel @alias_inside_an_atom() target "sm_90a" {
  %start = arith.constant 128 : i32
  %pool = cake_res.shared "pool" : !cake_res.buffer<16384xi8>
  %part = cake_res.view %pool[%start size 8192] : !cake_res.buffer<16384xi8>
  // expected-error @below {{[misaligned] `tile` needs an alignment of 1024 bytes, but starts 128 bytes}}
  %tile = cake_res.alias "tile" over %part : !cake_res.buffer<8192xi8> -> !cake_res.buffer<64x64xbf16, swizzle 128>
}

// -----

cake.kernel @out_of_order() target "sm_90a" {
  // expected-error @below {{[invalid-ir] `cake_pipe.ring` needs --cake-expand-pipelines to run first}}
  cake_pipe.ring "ring" stages 2 producers ["cta"] consumers ["cta"]
}
