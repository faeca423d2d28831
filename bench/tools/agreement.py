"""How far the objects of an approximate run are those of a dense one."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bench.tools.objects import Objects, overlaps

# An object that scores SURE on one side must score FOUND on the other: the gap forgives scores near a threshold.
SURE, FOUND, OVERLAP = 0.4, 0.25, 0.5


class Agreement(NamedTuple):
    recall: float
    precision: float
    objects: int  # The dense run's sure ones, on which the recall rests.

    @property
    def lower(self) -> float:
        return min(self.recall, self.precision)


def found(wanted: Objects, among: Objects) -> list[bool]:
    """For each sure object of `wanted`, whether `among` has it."""
    sure = wanted.take(wanted.scores >= SURE)
    alike = (sure.classes[:, None] == among.classes) & (among.scores >= FOUND)
    return [bool(row.any()) for row in alike & (overlaps(sure.boxes, among.boxes) >= OVERLAP)]


def agreement(dense: Iterable[Objects], run: Iterable[Objects]) -> Agreement:
    """Over all the frames together. With nothing to find, nothing is missed."""
    recalled, confirmed = [], []
    for want, got in zip(dense, run, strict=True):
        recalled += found(want, got)
        confirmed += found(got, want)
    recall, precision = (sum(hits) / len(hits) if hits else 1.0 for hits in (recalled, confirmed))
    return Agreement(recall, precision, len(recalled))


def skipping(dense: Sequence[Objects], work: float) -> list[Objects]:
    """What is reported by running dense on that share of the frames, evenly spaced, and repeating it in between."""
    reported, latest = [], 0
    for frame in range(len(dense)):
        if frame and int(frame * work) > int((frame - 1) * work):
            latest = frame
        reported.append(dense[latest])
    return reported
