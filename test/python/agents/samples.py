"""A workload, and kernels for it."""

CONTRACT = '''\
"""y = 2 x."""

from cake.harness import Case, Contract, Input, Output

contract = Contract(
    arguments=[Input("x", "f32", "N"), Output("y", "f32", "N")],
    oracle=lambda x: x + x,
    small={"N": 256},
    shapes=[{"N": 1 << 20}],
    cases=[Case("tail", {"N": 33})],
)
'''

RIGHT = """\
import cake
from cake.lang import In, Out, cdiv, cta_id, f32, thread_id


@cake.kernel(warps=lambda warps: warps, grid=lambda N, warps: cdiv(N, 32 * warps))
def double(x: In[f32, "N"], y: Out[f32, "N"], *, warps=4):
    i = cta_id() * 32 * warps + thread_id()
    if i < x.shape[0]:
        y[i] = 2 * x[i]
"""
UNSAFE = RIGHT.replace("i < x", "i <= x")
WRONG = RIGHT.replace("2 * x[i]", "3 * x[i]")

CUDA = """\
/* launch {"name": "twice", "grid": [["ceildiv", "N", 128]], "threads": 128,
           "parameters": ["x", "y", "N"]} */
extern "C" __global__ void twice(const float* x, float* y, int n) {
  int i = blockIdx.x * 128 + threadIdx.x;
  if (i < n) y[i] = 2 * x[i];
}
"""


def all_text(folder):
    return "\n".join(path.read_text() for path in folder.rglob("*") if path.is_file())
