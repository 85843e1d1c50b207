"""Softmax over rows that arrive a tile at a time."""

import math
from typing import Any

from cake.lang.fragments import fragment
from cake.lang.functions import divide, exp2, fma, log2, where
from cake.lang.threads import ballot
from cake.lang.types import f32

LOG2_E = math.log2(math.e)


def mask_columns(scores: Any, visible: Any, *, causal: bool = False) -> Any:
    """Minus infinity from column `visible` on; if `causal`, one column later in each next row."""
    if visible < scores.shape[1]:
        # Counted from the thread's first column, columns are constants and hold no registers.
        columns = scores.column_index()
        first = columns.unpack()[0]
        limit = visible - first + (scores.row_index() if causal else 0)
        scores = where(columns - first < limit, scores, -math.inf)
    return scores


class OnlineSoftmax:
    """The running maximum and sum of `softmax(scale * scores)`, for a positive `scale`.

    Any value near a row's maximum serves as well as the maximum itself. With `slack`, it is
    replaced only when weights would exceed `2 ** slack`, so that `rescale` rarely has work to do.
    """

    def __init__(self, rows: int, scale: Any, layout: str = "wgmma_acc", slack: float = 0) -> None:
        self.scale = scale * LOG2_E
        self.slack = slack
        self.peak = fragment(-math.inf, f32, rows, 1, layout)
        self.total = fragment(0.0, f32, rows, 1, layout, partial=True)

    def update(self, scores: Any) -> tuple[Any, Any]:
        """Returns the weights of one more tile, and the correction of the earlier ones.

        Masked scores are minus infinity.
        """
        largest = scores.max(axis=1)
        grows = (largest - self.peak) * self.scale > self.slack
        correction = where(grows, exp2((self.peak - largest) * self.scale), 1.0)
        self.peak = where(grows, largest, self.peak)
        shift = where(self.peak == -math.inf, 0.0, self.peak * -self.scale)
        weights = exp2(fma(scores, self.scale, shift))
        self.total = fma(self.total, correction, weights.sum(axis=1, partial=True))
        return weights, correction

    def corrects(self, correction: Any) -> Any:
        """Whether a correction may change any of the warp's rows. Full warps run it."""
        return self.slack == 0 or ballot(any((correction != 1.0).unpack())) != 0

    def rescale(self, weighted: Any, correction: Any) -> Any:
        """Applies a correction to what was summed with the earlier weights. Full warps run it."""
        if self.corrects(correction):
            weighted = weighted * correction
        return weighted

    def finish(self) -> tuple[Any, Any]:
        """Returns the factor that normalises each row, and its natural log-sum-exp.

        For a row that is wholly masked they are zero and minus infinity.
        """
        total = self.total.sum(axis=1)
        factor = where(total == 0.0, 0.0, divide(1.0, total, approximate=True))
        return factor, fma(self.peak, self.scale, log2(total)) * math.log(2)
