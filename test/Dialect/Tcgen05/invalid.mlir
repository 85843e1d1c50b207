// RUN: cake-opt %s --split-input-file --verify-diagnostics

%at = cake_hw.thread_id
// expected-error @below {{needs a power of two of columns from 32 to 512, but got 96}}
cake_hw.tmem_alloc %at columns 96

// -----

%at = cake_hw.thread_id
// expected-error @below {{needs a power of two of registers from 1 to 128, but got 3}}
%pending = cake_hw.tmem_load %at : vector<3xf32>

// -----

%at = cake_hw.thread_id
// expected-error @below {{has registers that are used before a wait}}
%pending = cake_hw.tmem_load %at : vector<4xf32>
cake_hw.tmem_store %at, %pending : vector<4xf32>

// -----

%at = cake_hw.thread_id
%won = cake_hw.elect
%wide = arith.extui %at : i32 to i64
// expected-error @below {{needs `f8` operands for its scales}}
cake_hw.tcgen05_mma %at, %wide in %at, %wide in %at as %at accumulate %won scales %at, %at : i64
