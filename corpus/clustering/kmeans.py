"""One step of Lloyd's algorithm: `kmeans_assign`, then `kmeans_update`, for any D up to `width`."""

from kmeans_assign import assign
from kmeans_update import empty_sums, update

import cake
from cake.lang import (
    DType,
    In,
    Out,
    align,
    bf16,
    f32,
    i32,
    launch_dependents,
    require,
    size,
)


@cake.kernel(target="sm_90a")
def label_points(
    x: In["dtype", "B", "N", "D"],
    c: In["dtype", "B", "K", "D"],
    norms: In[f32, "B", "K", align(4)],
    labels: Out[i32, "B", "N", align(4)],
    *,
    dtype,
    width: int,
    teams: int,
):
    size("D", min=8, max=width, multiple_of=8)
    launch_dependents()
    assign(x, c, norms, labels, width=width, teams=teams)


@cake.program(target="sm_90a")
def kmeans(
    x: In["dtype", "B", "N", "D"],
    c: In["dtype", "B", "K", "D"],
    norms: In[f32, "B", "K", align(4)],
    labels: Out[i32, "B", "N", align(4)],
    means: Out["dtype", "B", "K", "D"],
    *,
    dtype: DType = bf16,
    width: int = 128,
    teams: int = 4,
):
    sums = empty_sums()
    require(x.shape[2] <= width, f"a point has at most {width} columns")
    label_points(x, c, norms, labels, dtype=dtype, width=width, teams=teams)
    update(x, labels, c, means, sums)
