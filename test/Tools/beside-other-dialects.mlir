// Each pipeline leaves host code exactly as it was, dead and foldable ops included.

// RUN: split-file %s %t
// RUN: cat %t/host.mlir %t/kernel.mlir > %t/both.mlir
// DEFINE: %{opt} = cake-opt --allow-unregistered-dialect
// DEFINE: %{host} = sed -n '/func.func @host/,/other.last/p'
// RUN: %{opt} %t/host.mlir | %{host} > %t/expected
// RUN: grep memref.store %t/expected
// RUN: %{opt} %t/both.mlir --cake-verify | %{host} | diff %t/expected -
// RUN: %{opt} %t/both.mlir --cake-derive | %{host} | diff %t/expected -
// RUN: %{opt} %t/both.mlir --cake-cost=shape=N=64 2> /dev/null | %{host} | diff %t/expected -
// RUN: %{opt} %t/both.mlir --cake-lower-to-nvvm | %{host} | diff %t/expected -
// RUN: %{opt} %t/both.mlir --cake-lower-to-ptx -o %t/lowered.mlir
// RUN: %{host} %t/lowered.mlir | diff %t/expected -
// RUN: FileCheck %s --check-prefix=PTX < %t/lowered.mlir
// PTX: cake_hw.ptx = {{.*}}.entry copy(

// The host's own passes, and bytecode, keep a kernel whole.
// RUN: %{opt} %t/both.mlir --inline --canonicalize --cse --symbol-dce --emit-bytecode \
// RUN:   | %{opt} --cake-lower-to-ptx | FileCheck %s --check-prefix=PTX

// A kernel that the passes would overlook is an error, unless they are run on its module.
// RUN: sed -e '1i module { module {' -e '$a } }' %t/kernel.mlir > %t/nested.mlir
// RUN: not cake-opt %t/nested.mlir --cake-verify 2>&1 | FileCheck %s --check-prefix=NESTED
// NESTED: error: [invalid-ir] a kernel must stand directly in the module that the passes run on
// RUN: cake-opt %t/nested.mlir --pass-pipeline='builtin.module(builtin.module(cake-lower-to-ptx))' \
// RUN:   | FileCheck %s --check-prefix=PTX

// A later kernel does not replace the PTX of earlier ones.
// RUN: cake-opt %t/kernel.mlir --cake-lower-to-ptx | grep '^module' > %t/later.mlir
// RUN: sed '$a }' %t/kernel.mlir >> %t/later.mlir
// RUN: not cake-opt %t/later.mlir --cake-lower-to-ptx 2>&1 | FileCheck %s --check-prefix=LATER
// LATER: error: [invalid-ir] this kernel would replace the results

//--- host.mlir
func.func @host(%buffer: memref<4xf32>, %flag: i1) {
  %zero = arith.constant 0 : index
  %dead = arith.addi %zero, %zero : index
  %one = arith.constant 1.0 : f32
  %erf = math.erf %one : f32
  scf.for %i = %zero to %dead step %dead {
    memref.store %erf, %buffer[%i] : memref<4xf32>
  }
  cf.br ^end
^end:
  return
}
"other.last"() : () -> ()

//--- kernel.mlir
cake.kernel @copy(%x: !cake.tensor<in [N] f32>, %y: !cake.tensor<out [N] f32>) target "sm_90a" warps 1 {
  %n = cake.size "N"
  %lane = cake.lane
  %step = arith.constant 32 : i32
  scf.for %i = %lane to %n step %step : i32 {
    %value = cake.load %x[%i] : !cake.tensor<in [N] f32>
    cake.store %value, %y[%i] : f32, !cake.tensor<out [N] f32>
  }
}
