// RUN: cake-opt %s --canonicalize | FileCheck %s
// RUN: not cake-opt %s --load-pass-plugin=any.so 2>&1 | FileCheck %s --check-prefix=PLUGIN
// RUN: not cake-opt %s -load-dialect-plugin any.so 2>&1 | FileCheck %s --check-prefix=PLUGIN
// RUN: cake-opt --version | grep -E '^CAKE [0-9]+\.[0-9]+'

// PLUGIN: error: -{{.*}}-plugin cannot work with the private MLIR inside cake-opt

// CHECK: %[[THREE:.+]] = arith.constant 3 : i32
// CHECK: cake_hw.mbarrier_init %[[THREE]] arrivals 1
%one = arith.constant 1 : i32
%two = arith.constant 2 : i32
%sum = arith.addi %one, %two : i32
cake_hw.mbarrier_init %sum arrivals 1
