"""Objects and their boxes, with NumPy alone."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Objects(NamedTuple):
    boxes: Array  # A row of x1, y1, x2, y2 each.
    scores: Array
    classes: Array

    def take(self, which: Array) -> "Objects":
        return Objects(self.boxes[which], self.scores[which], self.classes[which])


def corners(centred: Array) -> Array:
    """Rows of centre and size as rows of corners."""
    return np.hstack([centred[:, :2] - centred[:, 2:4] / 2, centred[:, :2] + centred[:, 2:4] / 2])


def overlaps(a: Array, b: Array) -> Array:
    """The intersection over union of every box in `a` with every box in `b`."""
    sides = np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])
    shared = sides.clip(0).prod(2)
    area_a, area_b = ((boxes[:, 2:] - boxes[:, :2]).prod(1) for boxes in (a, b))
    ratio: Array = shared / np.maximum(area_a[:, None] + area_b - shared, 1e-9)
    return ratio
