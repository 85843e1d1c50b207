// RUN: cake-opt %s --split-input-file --verify-diagnostics --cake-count-pending | FileCheck %s

// CHECK-LABEL: cake.kernel @by_age
!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
!Token = !cake.token<64x64>
cake.kernel @by_age() target "sm_90a" {
  %a = cake_res.shared "a" : !Tile
  %first = cake.wgmma %a, %a : !Tile, !Tile
  %second = cake.wgmma %a, %a : !Tile, !Tile
  %third = cake.wgmma %a, %a : !Tile, !Tile
  // CHECK: cake.wgmma_wait %{{.+}} pending 2
  %0 = cake.wgmma_wait %first : !Token
  // The youngest token decides.
  // CHECK: cake.wgmma_wait %{{.+}}, %{{.+}} pending 1
  %1:2 = cake.wgmma_wait %first, %second : !Token, !Token
  // A given count stays, for the machine to judge.
  // CHECK: cake.wgmma_wait %{{.+}} pending 3
  %2 = cake.wgmma_wait %third pending 3 : !Token
}

// -----

// CHECK-LABEL: cake.kernel @least_over_paths
!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
!Token = !cake.token<64x64>
cake.kernel @least_over_paths(%n: i32) target "sm_90a" {
  %a = cake_res.shared "a" : !Tile
  %flag = arith.cmpi eq, %n, %n : i32
  %first = cake.wgmma %a, %a : !Tile, !Tile
  scf.if %flag {
    %maybe = cake.wgmma %a, %a : !Tile, !Tile
  }
  // CHECK: cake.wgmma_wait %{{.+}} pending 0
  %0 = cake.wgmma_wait %first : !Token
  %last = scf.for %k = %n to %n step %n iter_args(%older = %first) -> !Token : i32 {
    %newer = cake.wgmma %a, %a into %older : !Tile, !Tile, !Token
    // CHECK: cake.wgmma_wait %{{.+}} pending 1
    %1 = cake.wgmma_wait %older : !Token
    scf.yield %newer : !Token
  }
  %final = scf.while (%older = %last) : (!Token) -> !Token {
    scf.condition(%flag) %older : !Token
  } do {
  ^bb0(%older: !Token):
    %newer = cake.wgmma %a, %a : !Tile, !Tile
    // CHECK: cake.wgmma_wait %{{.+}} pending 1
    %2 = cake.wgmma_wait %older : !Token
    scf.yield %newer : !Token
  }
  // CHECK: cake.wgmma_wait %{{.+}} pending 0
  %3 = cake.wgmma_wait %final : !Token
}

// -----

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
!Token = !cake.token<64x64>
cake.kernel @result_of_a_token_that_was_handed_on() target "sm_90a" {
  %a = cake_res.shared "a" : !Tile
  %first = cake.wgmma %a, %a : !Tile, !Tile
  // expected-note @below {{this wgmma took it over}}
  %second = cake.wgmma %a, %a into %first : !Tile, !Tile, !Token
  // expected-error @below {{[accumulator-in-flight] the token's accumulator is used after it was handed}}
  // expected-note @below {{help: use the newer token}}
  %sum = cake.wgmma_wait %first : !Token
  %used = cake.pin %sum : !cake.fragment<64x64xf32, wgmma_acc>
}

// -----

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
cake.kernel @token_handed_on_in_every_iteration(%n: i32) target "sm_90a" {
  %a = cake_res.shared "a" : !Tile
  %first = cake.wgmma %a, %a : !Tile, !Tile
  scf.for %k = %n to %n step %n : i32 {
    // expected-error @below {{[accumulator-in-flight] the token's accumulator is used after it was handed}}
    // expected-note @below {{this wgmma took it over}}
    // expected-note @below {{help: use the newer token}}
    %next = cake.wgmma %a, %a into %first : !Tile, !Tile, !cake.token<64x64>
  }
}

// -----

!Tile = !cake_res.buffer<64x64xbf16, swizzle 128>
!Token = !cake.token<64x64>
cake.kernel @operand_registers_rewritten(%n: i32) target "sm_90a" {
  %b = cake_res.shared "b" : !Tile
  %first = cake.wgmma %b, %b : !Tile, !Tile
  %last = scf.for %k = %n to %n step %n iter_args(%older = %first) -> !Token : i32 {
    // expected-note @below {{the next iteration rewrites them here}}
    %a = cake.ldmatrix %b as wgmma_a : !Tile
    // expected-error @below {{[accumulator-in-flight] the registers of operand A are rewritten while this}}
    // expected-note @below {{help: wait for the product}}
    %newer = cake.wgmma %a, %b into %older : !cake.fragment<64x64xbf16, wgmma_a>, !Tile, !Token
    %0 = cake.wgmma_wait %older : !Token
    scf.yield %newer : !Token
  }
}
