//===- LaunchControlOps.td - Taking over clusters that have not started ---===//

#ifndef CAKE_DIALECT_CAKE_LAUNCHCONTROLOPS_TD
#define CAKE_DIALECT_CAKE_LAUNCHCONTROLOPS_TD

include "cake/Dialect/Cake/Types.td"

def Cake_ClusterCancelOp : Cake_Op<"cluster_cancel"> {
  let summary = "Asks to take over a cluster of the grid that has not started";
  let description = [{
    Every CTA of the cluster runs the op with the same `response`, a plain view of
    four `i32`, and issues it like a `tma_load`: it announces 16 bytes on
    `barrier`, and must still arrive there afterwards. The CTA of rank 0 makes the
    request, with one `clusterlaunchcontrol.try_cancel` that answers in all of
    them. So the view must be free in the whole cluster.

    A cluster that is cancelled never runs. Any request may be refused, and a CTA
    that has seen a refusal may not ask again.
  }];
  let arguments = (ins Cake_Buffer:$response, Barrier_Mbarrier:$barrier);
  let assemblyFormat = [{
    $response `signal` $barrier attr-dict `:` qualified(type($response))
  }];
  let hasVerifier = 1;
}

def Cake_ClusterQueryOp : Cake_Op<"cluster_query"> {
  let summary = "Each thread reads the response to a `cluster_cancel`";
  let description = [{
    If a cluster was `cancelled`, `x`, `y` and `z` are the `cta_id` of its CTA that
    has this one's rank. Otherwise they are that of the grid's first cluster.
    Expands to a load and a `clusterlaunchcontrol.query_cancel`.
  }];
  let arguments = (ins Cake_Buffer:$response);
  let results = (outs I1:$cancelled, I32:$x, I32:$y, I32:$z);
  let assemblyFormat = "$response attr-dict `:` qualified(type($response))";
  let hasVerifier = 1;
}

#endif // CAKE_DIALECT_CAKE_LAUNCHCONTROLOPS_TD
