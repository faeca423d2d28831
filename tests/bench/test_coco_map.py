"""The scorer, on cases whose answers can be worked out on paper."""

import numpy as np
import pytest

from bench.tools.coco_map import mean_average_precision, read_truth
from bench.tools.decoding import Objects

HERE, THERE, ELSEWHERE = [0, 0, 100, 100], [200, 0, 300, 100], [0, 200, 100, 300]


def objects(*rows):
    """From rows of box, score and class."""
    table = np.array([[*box, score, class_id] for box, score, class_id in rows], float).reshape(-1, 6)
    return Objects(table[:, :4], table[:, 4], table[:, 5].astype(int))


@pytest.mark.parametrize(
    "found, expected",
    [
        pytest.param([(HERE, 0.9, 0), (THERE, 0.8, 0)], 1, id="perfect"),
        pytest.param([], 0, id="nothing"),
        pytest.param([(HERE, 0.9, 1), (THERE, 0.8, 1)], 0, id="wrong-class"),
        pytest.param([(HERE, 0.9, 0)], 51 / 101, id="half"),
        pytest.param([(HERE, 0.9, 0), (HERE, 0.8, 0)], 51 / 101, id="twice-counts-once"),
        pytest.param([(HERE, 0.9, 0), (THERE, 0.8, 0), (ELSEWHERE, 0.1, 0)], 1, id="mistake-ranked-last"),
        pytest.param([(HERE, 0.9, 0), (THERE, 0.8, 0), (ELSEWHERE, 0.95, 0)], 2 / 3, id="mistake-ranked-first"),
        pytest.param([([0, 0, 100, 72], 0.9, 0), ([200, 0, 300, 72], 0.8, 0)], 0.5, id="loose-boxes"),
    ],
)
def test_two_objects_of_one_class(found, expected):
    truth = {"picture": objects((HERE, 1, 0), (THERE, 1, 0))}
    assert mean_average_precision({"picture": objects(*found)}, truth) == pytest.approx(expected)


def test_classes_weigh_the_same_and_pictures_are_ranked_together():
    truth = {"a": objects((HERE, 1, 0), (THERE, 1, 1), (ELSEWHERE, 1, 1)), "empty": objects()}
    found = {"a": objects((HERE, 0.5, 0), (THERE, 0.5, 1), (ELSEWHERE, 0.5, 1)), "empty": objects((HERE, 0.9, 0))}
    assert mean_average_precision(found, truth) == pytest.approx((0.5 + 1) / 2)


def test_labels_are_fractions_of_the_picture(tmp_path):
    (tmp_path / "a.txt").write_text("7 0.5 0.25 0.2 0.5\n")
    truth = read_truth(tmp_path / "a.txt", (100, 200))
    assert truth.classes.tolist() == [7]
    np.testing.assert_allclose(truth.boxes, [[80, 0, 120, 50]])
    assert len(read_truth(tmp_path / "absent.txt", (100, 200)).boxes) == 0
