// RUN: cake-opt %s | cake-opt | FileCheck %s

%at = cake_hw.thread_id
%won = cake_hw.elect
%wide = arith.extui %at : i32 to i64
// CHECK: cake_hw.tmem_alloc %{{.+}} columns 64 {pair}
// CHECK-NEXT: cake_hw.tmem_relinquish
// CHECK-NEXT: cake_hw.tmem_attach %{{.+}}
// CHECK-NEXT: = cake_hw.tmem_load %{{.+}} : vector<4xi32>
// CHECK-NEXT: = cake_hw.tmem_wait_load{{ ?}}(%{{.+}} : vector<4xi32>) -> vector<4xi32>
// CHECK-NEXT: cake_hw.tmem_store %{{.+}}, %{{.+}} : vector<4xi32>
// CHECK-NEXT: cake_hw.tmem_wait_store
// CHECK-NEXT: cake_hw.tmem_fence after
// CHECK-NEXT: cake_hw.tcgen05_copy %{{.+}}, %{{.+}} in %{{.+}}
// CHECK-NEXT: cake_hw.tcgen05_mma %{{.+}}, %{{.+}} in %{{.+}}, %{{.+}} in %{{.+}} as %{{.+}} accumulate %{{.+}} scales %{{.+}}, %{{.+}} {f8} : i64
// CHECK-NEXT: cake_hw.tcgen05_commit %{{.+}} multicast %{{.+}}
// CHECK-NEXT: cake_hw.tmem_dealloc columns 64 {of = #cake_hw.tmem_buffer<name = "d", column = 0, columns = 64>}
// CHECK-NEXT: cake_hw.cluster_cancel %{{.+}} in %{{.+}} signal %{{.+}} {multicast}
// CHECK-NEXT: = cake_hw.cluster_query %{{.+}} : vector<4xi32>
cake_hw.tmem_alloc %at columns 64 {pair}
cake_hw.tmem_relinquish
cake_hw.tmem_attach %at
%pending = cake_hw.tmem_load %at : vector<4xi32>
%loaded = cake_hw.tmem_wait_load (%pending : vector<4xi32>) -> vector<4xi32>
cake_hw.tmem_store %at, %loaded : vector<4xi32>
cake_hw.tmem_wait_store
cake_hw.tmem_fence after
cake_hw.tcgen05_copy %at, %wide in %at
cake_hw.tcgen05_mma %at, %wide in %at, %wide in %at as %at accumulate %won scales %at, %at {f8} : i64
cake_hw.tcgen05_commit %at multicast %at
cake_hw.tmem_dealloc columns 64 {of = #cake_hw.tmem_buffer<name = "d", column = 0, columns = 64>}
cake_hw.cluster_cancel %at in %at signal %at {multicast}
%answer:4 = cake_hw.cluster_query %loaded : vector<4xi32>
