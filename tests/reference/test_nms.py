"""NMS over every anchor, as a threshold of 0 asks for."""

import json

import numpy as np
import pytest
from reference.look_alikes import SIDE, Export

from bench.tools.detectors import objects_of
from cli import kit


def greedy(boxes, classes, iou):
    """The places of those kept, among boxes that come best first. It compares each with all, in float32."""
    areas, alive = (boxes[:, 2:] - boxes[:, :2]).prod(1), np.ones(len(boxes), bool)
    for i in range(len(boxes)):
        if alive[i]:
            rest = np.s_[i + 1 :]
            sides = np.minimum(boxes[i, 2:], boxes[rest, 2:]) - np.maximum(boxes[i, :2], boxes[rest, :2])
            shared = sides.clip(0).prod(1)
            with np.errstate(invalid="ignore"):
                overlaps = shared / (areas[i] + areas[rest] - shared)
            alive[rest] &= ~((overlaps > np.float32(iou)) & (classes[rest] == classes[i]))
    return np.flatnonzero(alive)


@pytest.fixture
def thin(abreast, tmp_path):
    def run(boxes, classes, iou):
        g = Export(len(boxes))
        model = g.gives(y=g.columns(np.column_stack([boxes, np.linspace(1, 0.01, len(boxes)), classes])))
        picture = kit.save_image(tmp_path / "p.png", np.zeros((SIDE, SIDE, 3), np.uint8))
        options = ["--layout", "boxes-nms", "--conf", 0, "--iou", iou, "--max-objects", 100000]
        return json.loads(abreast("run", model.write(tmp_path / "m.onnx"), picture, *options).stdout)

    return run


@pytest.mark.parametrize("class_count", [1, 300])
@pytest.mark.parametrize("iou", [0, 0.3, 0.5, 0.95])
def test_it_keeps_what_comparing_every_pair_keeps(thin, iou, class_count):
    rng, count = np.random.default_rng(0), 3000
    # Whole pixels make many overlaps exactly the threshold. Some boxes are empty, inside out, or outside the input.
    corners = rng.integers(-40, SIDE, (count, 2))
    boxes = np.float32(np.hstack([corners, corners + np.exp(rng.uniform(0, 6, (count, 2))).astype(int) - 3]))
    boxes[count // 2 :] = boxes[: count // 2] + rng.integers(-1, 2, (count // 2, 4))
    classes = np.tile(rng.integers(class_count, size=count // 2), 2)
    kept, got = greedy(boxes, classes, iou), objects_of(thin(boxes, classes, iou))
    assert 100 < len(kept) < count
    assert got.classes.tolist() == classes[kept].tolist()
    np.testing.assert_array_equal(got.boxes, boxes[kept].clip(0, SIDE))


def test_its_time_does_not_grow_with_the_square_of_the_boxes(thin):
    """Comparing every pair would be five billion overlaps."""
    corners = np.stack(np.meshgrid(np.arange(316), np.arange(316)), -1).reshape(-1, 2)
    line = thin(np.hstack([corners, corners + 1.5]), np.zeros(len(corners)), 0.45)
    assert len(line["objects"]) == len(corners)
    assert line["latency_ms"]["post"] < 4000
