// RUN: cake-opt %s | cake-opt | FileCheck %s
// RUN: cake-opt %s --mlir-print-op-generic | cake-opt | FileCheck %s
// RUN: cake-opt %s --cake-derive | cake-opt | FileCheck %s --check-prefix=DERIVED

cake.kernel @peers() target "sm_90a" cluster [2] warps 1 {
  %row = cake_res.shared "row" : !cake_res.buffer<32xf32>
  %lane = cake.lane
  // CHECK: %[[RANK:.+]] = cake.cluster_rank
  // DERIVED: %[[RANK:.+]] = cake_hw.cluster_rank
  %rank = cake.cluster_rank
  // CHECK: cake.load {{.*}} peer %[[RANK]] :
  // DERIVED: cake_hw.load_shared {{.*}} peer %[[RANK]]
  %value = cake.load %row[%lane] peer %rank : !cake_res.buffer<32xf32>
  // CHECK: cake.store {{.*}} peer %[[RANK]] :
  // DERIVED: cake_hw.store_shared {{.*}} peer %[[RANK]]
  cake.store %value, %row[%lane] peer %rank : f32, !cake_res.buffer<32xf32>
}
