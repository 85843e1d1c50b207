// RUN: cake-opt %s --split-input-file --verify-diagnostics --cake-check-schedule | FileCheck %s

// CHECK-LABEL: cake.kernel @well_placed
cake.kernel @well_placed() target "sm_90a" {
  %ready = cake_bar.mbarrier "ready" parties ["load" by elected]
  cake_bar.sync cta
  cake_role.role "load" warps 4 {
    cake_role.elect team {
      cake_bar.arrive %ready : !cake_bar.mbarrier
    }
  }
  %late = cake_res.shared "late" : !cake_res.buffer<8xf32>
  cake_role.role "math" warps 4 {
    cake_bar.wait %ready
    cake_bar.sync team
  }
  cake_bar.sync cta
}

// -----

// Only a declaration's own list of parties is read as one.
// CHECK-LABEL: cake.kernel @stray_attribute
cake.kernel @stray_attribute() target "sm_90a" {
  %lane = cake.lane {parties = [1]}
}

// -----

cake.kernel @declared_in_a_role() target "sm_90a" {
  cake_role.role "math" warps 4 {
    // expected-error @below {{[misplaced] `shared` must be declared at the top level, outside roles, loops}}
    %b = cake_res.shared "b" : !cake_res.buffer<8xf32>
  }
}

// -----

cake.kernel @two_grids(%n: i32) target "sm_90a" {
  cake.grid %n
  // expected-error @below {{[misplaced] `grid` is declared twice}}
  cake.grid %n
}

// -----

cake.kernel @two_roles_of_one_name() target "sm_90a" {
  // expected-note @below {{it is first declared here}}
  cake_role.role "math" warps 4 {}
  // expected-error @below {{[invalid-ir] `math` is declared twice}}
  cake_role.role "math" warps 4 {}
}

// -----

// expected-error @below {{[invalid-ir] a kernel with roles takes its warps from them, but it also asks}}
cake.kernel @warps_and_roles() target "sm_90a" warps 4 {
  cake_role.role "math" warps 4 {}
}

// -----

cake.kernel @code_between_roles() target "sm_90a" {
  cake_role.role "load" warps 4 {}
  // expected-error @below {{[misplaced] `sync` stands between two roles}}
  // expected-note @below {{help: move it before the}}
  cake_bar.sync cta
  cake_role.role "math" warps 4 {}
}

// -----

cake.kernel @unknown_party() target "sm_90a" {
  // expected-error @below {{[not-a-party] `b` names `nobody`, which is no role of this kernel}}
  %b = cake_bar.mbarrier "b" parties ["nobody"]
}

// -----

cake.kernel @repeated_party() target "sm_90a" {
  // expected-error @below {{[not-a-party] `b` names `cta` twice}}
  %b = cake_bar.named "b" parties ["cta", "cta"]
}

// -----

cake.kernel @more_instances_than_there_are() target "sm_90a" {
  // expected-error @below {{[not-a-party] `ring` names `math` with 3 instances, but it has 2}}
  cake_pipe.ring "ring" stages 2 producers ["math"] consumers ["math" instances 3]
  cake_role.role "math" warps 4 instances 2 {}
}

// -----

cake.kernel @host_code() target "sm_90a" {
  // expected-error @below {{[misplaced] `workspace` is host code, and cannot run in a kernel}}
  %w = cake.workspace "w" : !cake.tensor<inout [8] f32>
}

// -----

cake.kernel @host_value(%x: !cake.tensor<out [1] i32>) target "sm_90a" {
  // expected-error @below {{[misplaced] `multiprocessors` is known only to the host}}
  // expected-note @below {{help: use the size of}}
  %sms = cake.multiprocessors
  %zero = arith.subi %sms, %sms : i32
  // expected-note @below {{the kernel uses it here}}
  cake.store %sms, %x[%zero] : i32, !cake.tensor<out [1] i32>
}

// -----

cake.kernel @collective_in_an_election() target "sm_90a" {
  // expected-note @below {{the thread is elected here}}
  cake_role.elect warp {
    // expected-error @below {{[misplaced] `sync` needs whole warps, but one thread runs it}}
    cake_bar.sync warp
  }
}

// -----

cake.kernel @cta_sync_in_a_role() target "sm_90a" {
  cake_role.role "math" warps 4 {
    // expected-error @below {{[misplaced] `sync` waits for the whole cta, but only `math` runs it}}
    // expected-note @below {{help: sync the team, or}}
    cake_bar.sync cta
  }
}

// -----

// What uses the misplaced product is not reported again.
!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
cake.kernel @product_without_a_warpgroup() target "sm_90a" warps 2 {
  %a = cake_res.shared "a" : !Tile
  // expected-error @below {{[misplaced] `wgmma` needs whole warpgroups of 4 warps, but its team has 2}}
  %t = cake.wgmma %a, %a : !Tile, !Tile
  %sum = cake.wgmma_wait %t : !cake.token<64x64>
}

// -----

cake.kernel @arrival_of_a_stranger() target "sm_90a" {
  // expected-note @below {{the parties are declared here}}
  %b = cake_bar.mbarrier "b" parties ["load"]
  cake_role.role "load" warps 1 {}
  cake_role.role "math" warps 4 {
    // expected-error @below {{[not-a-party] `arrive` needs a party of `b`, but `math` is none}}
    cake_bar.arrive %b : !cake_bar.mbarrier
  }
}

// -----

cake.kernel @remote_arrival_of_a_local_party(%rank: i32) target "sm_90a" cluster [2] {
  // expected-note @below {{the parties are declared here}}
  %b = cake_bar.mbarrier "b" parties ["cta"]
  // expected-error @below {{[not-a-party] the arrival names a CTA, but its party is declared `from}}
  cake_bar.arrive %b to %rank : !cake_bar.mbarrier
}

// -----

cake.kernel @peer_without_a_rank() target "sm_90a" cluster [2] {
  // expected-note @below {{the parties are declared here}}
  %b = cake_bar.mbarrier "b" parties ["cta" from peer]
  // expected-error @below {{[not-a-party] the arrival names no CTA, but its party is declared `from}}
  cake_bar.arrive %b : !cake_bar.mbarrier
}

// -----

cake.kernel @one_thread_arrives_for_warps() target "sm_90a" {
  %b = cake_bar.mbarrier "b" parties ["cta"]
  // expected-note @below {{the thread is elected here}}
  cake_role.elect team {
    // expected-error @below {{[misplaced] `arrive` arrives by warp, but one thread of each team runs it}}
    // expected-note @below {{help: move it out of}}
    cake_bar.arrive %b : !cake_bar.mbarrier
  }
}

// -----

cake.kernel @bare_arrival_on_a_slot() target "sm_90a" {
  cake_pipe.ring "ring" stages 2 producers ["cta"] consumers ["cta"]
  %slot = cake_pipe.acquire "ring"
  %full = cake_pipe.signal %slot : !cake_pipe.slot<"ring", producer>
  // expected-error @below {{[misplaced] `arrive` cannot use a pipeline's barrier}}
  // expected-note @below {{help: commit the slot}}
  cake_bar.arrive %full : !cake_bar.mbarrier
}

// -----

cake.kernel @unknown_pipeline() target "sm_90a" {
  // expected-error @below {{[invalid-ir] there is no pipeline `ring`}}
  %slot = cake_pipe.wait "ring"
}

// -----

cake.kernel @consumer_drains() target "sm_90a" {
  // expected-note @below {{the parties are declared here}}
  cake_pipe.ring "ring" stages 2 producers ["load"] consumers ["math"]
  cake_role.role "load" warps 1 {}
  cake_role.role "math" warps 4 {
    // expected-error @below {{[not-a-party] `drain` needs a producer of `ring`, but `math` is none}}
    cake_pipe.drain "ring"
  }
}

// -----

cake.kernel @missing_part() target "sm_90a" {
  cake_pipe.ring "ring" stages 2 producers ["cta"] consumers ["cta"]
  %slot = cake_pipe.acquire "ring"
  // expected-error @below {{[out-of-bounds] `ring` has 1 parts, and so no part 1}}
  cake_pipe.commit %slot part 1 : !cake_pipe.slot<"ring", producer>
}

// -----

cake.kernel @pipeline_with_a_peer() target "sm_90a" cluster [2] {
  // expected-error @below {{[not-a-party] a pipeline's parties are local or from the whole cluster}}
  cake_pipe.ring "ring" stages 2 producers ["cta"] consumers ["cta" from peer]
  %slot = cake_pipe.wait "ring"
}

// -----

cake.program @device_code() {
  // expected-error @below {{[misplaced] `lane` cannot run in a program, which is host code}}
  %lane = cake.lane
}
