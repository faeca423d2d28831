"""The measure by which an incremental run is judged."""

import numpy as np
import pytest

from bench.tools.agreement import agreement, skipping
from bench.tools.decoding import Objects


def objects(*things):
    """Each is a square's left edge, its score and its class."""
    left, scores, classes = np.reshape(things, (-1, 3)).T
    return Objects(np.stack([left, 0 * left, left + 30, 0 * left + 30], 1), scores, classes)


@pytest.mark.parametrize(
    "run, recall, precision",
    [
        ([(0, 0.9, 0)], 1, 1),
        ([(10, 0.25, 0)], 1, 1),
        ([(11, 0.9, 0)], 0, 0),
        ([(0, 0.9, 1)], 0, 0),
        ([(0, 0.24, 0)], 0, 1),
        ([], 0, 1),
        ([(0, 0.9, 0), (50, 0.4, 0)], 1, 0.5),
        ([(0, 0.9, 0), (50, 0.39, 0)], 1, 1),
        ([(0, 0.9, 0), (100, 0.9, 0)], 1, 1),
    ],
)
def test_a_sure_object_needs_one_of_its_class_in_its_place(run, recall, precision):
    found = agreement([objects((0, 0.9, 0), (100, 0.3, 0))], [objects(*run)])
    assert found == (recall, precision, 1) and found.lower == min(recall, precision)


def test_objects_count_alike_whichever_frame_they_are_in():
    crowd = objects((0, 0.9, 0), (50, 0.9, 0), (100, 0.9, 0))
    assert agreement([crowd, objects((0, 0.9, 0))], [crowd, objects()]) == (0.75, 1, 4)


@pytest.mark.parametrize("work, shown", [(1, "0123456789"), (0.25, "0000444488"), (0.4, "0003355588"), (0, "0" * 10)])
def test_skipping_runs_that_share_of_the_frames(work, shown):
    assert "".join(skipping("0123456789", work)) == shown
