"""Softmax over rows that arrive a tile at a time, written in the language."""

import math
from typing import Any

from cake.lang.fragments import fragment
from cake.lang.functions import divide, exp2, fma, log2, maximum, where
from cake.lang.types import f32

LOG2_E = math.log2(math.e)


class OnlineSoftmax:
    """The running maximum and sum of `softmax(scale * scores)`, for a positive `scale`."""

    def __init__(self, rows: int, scale: Any, layout: str = "wgmma_acc") -> None:
        self.scale = scale * LOG2_E
        self.peak = fragment(-math.inf, f32, rows, 1, layout)
        self.total = fragment(0.0, f32, rows, 1, layout, partial=True)

    def update(self, scores: Any, *, masked: bool = True) -> tuple[Any, Any]:
        """Returns the weights of one more tile, and the factor that rescales the earlier ones.

        Masked scores are minus infinity. `masked=False` promises that every row has a finite one.
        """
        peak = maximum(self.peak, scores.max(axis=1))
        base = where(peak == -math.inf, 0.0, peak) if masked else peak
        correction = exp2((self.peak - base) * self.scale)
        weights = exp2(fma(scores, self.scale, base * -self.scale))
        self.total = fma(self.total, correction, weights.sum(axis=1, partial=True))
        self.peak = peak
        return weights, correction

    def finish(self) -> tuple[Any, Any]:
        """Returns the factor that normalises each row, and its natural log-sum-exp.

        For a row that is wholly masked they are zero and minus infinity.
        """
        total = self.total.sum(axis=1)
        factor = where(total == 0.0, 0.0, divide(1.0, total, approximate=True))
        return factor, fma(self.peak, self.scale, log2(total)) * math.log(2)
