// RUN: cake-opt %s --allow-unregistered-dialect --convert-cake-to-nvvm | FileCheck %s --check-prefixes=CHECK,NVVM
// RUN: cake-opt %s --allow-unregistered-dialect --convert-cake-to-nvvm \
// RUN:   | cake-opt --allow-unregistered-dialect --cake-nvvm-to-ptx | FileCheck %s --check-prefixes=CHECK,PTX

// PTX: cake_hw.ptx = "{{.*}}.version 8.7\0A.target sm_90a{{.*}}.entry empty(
// CHECK: llvm.func @host(
// CHECK-NEXT: arith.addi
llvm.func @host(%x: i32) -> i32 {
  %twice = arith.addi %x, %x : i32
  llvm.return %twice : i32
}

// CHECK: "other.op"
"other.op"() : () -> ()

// NVVM: llvm.func @empty() attributes {{.*}}nvvm.kernel
// PTX-NOT: @empty
cake_hw.kernel @empty
    plan "{'name':'empty','grid':[1],'threads':128}"
    roles [] buffers [] mbarriers [] named [] {
}
