"""mAP50-95, with NumPy alone."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from bench.tools.objects import Array, Objects, corners, overlaps

CONFIDENCE = 0.001
IOU_LEVELS = np.linspace(0.5, 0.95, 10)
RECALL_LEVELS = np.linspace(0, 1, 101)


def read_truth(labels: Path, size: tuple[int, int]) -> Objects:
    """A picture with no objects may have no file."""
    rows = np.array(labels.read_text().split() if labels.exists() else [], float).reshape(-1, 5)
    return Objects(corners(rows[:, 1:]) * (size[::-1] * 2), np.ones(len(rows)), rows[:, 0].astype(int))


def hits(found: Objects, truth: Objects) -> Array:
    """Whether each object is right at each IoU level. A true box goes to the best-scored object that claims it."""
    right = np.zeros((len(found.scores), len(IOU_LEVELS)), bool)
    if len(truth.scores) == 0:
        return right
    ious = overlaps(found.boxes, truth.boxes) * (found.classes[:, None] == truth.classes)
    free = np.ones((len(IOU_LEVELS), len(truth.scores)), bool)
    for index in np.argsort(-found.scores, kind="stable"):
        open_ious = ious[index] * free
        right[index] = open_ious.max(1) >= IOU_LEVELS
        free[right[index], open_ious.argmax(1)[right[index]]] = False
    return right


def average_precision(right: Array, true_count: int) -> float:
    """COCO's measure: the mean, over 101 levels of recall, of the best precision at that recall or beyond."""
    correct = np.cumsum(right)
    precision = np.append(correct / np.arange(1, len(right) + 1), 0)
    best_from = np.maximum.accumulate(precision[::-1])[::-1]
    return float(best_from[np.searchsorted(correct / true_count, RECALL_LEVELS)].mean())


def mean_average_precision(found: Mapping[str, Objects], truth: Mapping[str, Objects]) -> float:
    """The mean over the IoU levels and over the classes that occur in `truth`."""
    order = np.argsort(-np.concatenate([found[name].scores for name in truth]), kind="stable")
    right = np.concatenate([hits(found[name], truth[name]) for name in truth])[order]
    classes = np.concatenate([found[name].classes for name in truth])[order]
    counts = zip(*np.unique(np.concatenate([t.classes for t in truth.values()]), return_counts=True), strict=True)
    return float(np.mean([average_precision(level, count) for c, count in counts for level in right[classes == c].T]))
