// RUN: %{round-trip}

cake.kernel @roles() target "sm_90a" {
  // CHECK: cake_role.role "load" warps 1 {
  cake_role.role "load" warps 1 {
    // CHECK: cake_role.elect team {
    cake_role.elect team {}
    // CHECK: cake_role.elect warp {
    cake_role.elect warp {}
  }
  // CHECK: cake_role.role "math" warps 4 instances 2 registers 232 {
  cake_role.role "math" warps 4 instances 2 registers 232 {
    // CHECK-NEXT: = cake_role.instance
    // CHECK-NEXT: = cake_role.warp
    // CHECK-NEXT: = cake_role.thread
    %instance = cake_role.instance
    %warp = cake_role.warp
    %thread = cake_role.thread
  }
}
