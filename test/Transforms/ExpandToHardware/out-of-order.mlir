// RUN: cake-opt %s --split-input-file --verify-diagnostics --cake-expand-to-hardware

// expected-error @below {{[invalid-ir] `cake.kernel` needs --cake-allocate to run first}}
cake.kernel @not_allocated() target "sm_90a" {}

// -----

cake.kernel @pipeline_left() target "sm_90a" attributes {threads = 128 : i32} {
  // expected-error @below {{[invalid-ir] `cake_pipe.ring` needs --cake-expand-pipelines to run first}}
  cake_pipe.ring "ring" stages 2 producers ["cta"] consumers ["cta"]
  %slot = cake_pipe.acquire "ring"
}

// -----

cake.kernel @counter_without_memory() target "sm_90a" attributes {threads = 128 : i32} {
  // expected-error @below {{[invalid-ir] `cake_bar.counter` needs --cake-expand-counters to run first}}
  %tiles = cake_bar.counter "tiles"
}

// -----

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
cake.kernel @not_counted() target "sm_90a" attributes {threads = 128 : i32} {
  %a = cake_res.shared "a" : !Tile
  %product = cake.wgmma %a, %a : !Tile, !Tile
  // expected-error @below {{[invalid-ir] `cake.wgmma_wait` needs --cake-count-pending to run first}}
  %sum = cake.wgmma_wait %product : !cake.token<64x64>
}

// -----

!F = !cake.tensor<inout [N] f32>
cake.kernel @vocabulary_not_checked(%a: !F, %i: i32) target "sm_90a" attributes {threads = 128 : i32} {
  %flag = arith.constant true
  // expected-error @below {{[unsupported-op] `arith.select` cannot work on '!cake.tensor<inout [N] f32>'}}
  %x = arith.select %flag, %a, %a : !F
  %value = cake.load %x[%i] : !F
}

// -----

!F = !cake.tensor<inout [N] f32>
cake.kernel @schedule_not_checked(%x: !F) target "sm_90a" attributes {threads = 128 : i32} {
  // expected-error @below {{[misplaced] `multiprocessors` is known only to the host}}
  // expected-note @below {{help: use the size of}}
  %sms = cake.multiprocessors
  // expected-note @below {{the kernel uses it here}}
  %value = cake.load %x[%sms] : !F
}
