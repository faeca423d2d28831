"""Incremental inference under an on-demand head, where a skipped pixel must not pass for a fresh one."""

import functools

import numpy as np
import pytest
from reference.devices import on
from reference.heads import BRANCHES, MOST_OBJECTS, SIZE, TAILS, yolov5, yolov8, yolox
from reference.scenes import EXACTLY, region, repainted, texture

from bench.tools.raw_video import bgr_source

FRAMES, DOTS, DIM = 45, 5, 127
ALL_CHANGING = range(25, 30)
HEADS = {
    "yolov8": yolov8,
    "yolov5": yolov5,
    "yolox": yolox,
    "yolov8, joined": functools.partial(yolov8, joined=True),
    "yolov8, a batch of two": functools.partial(yolov8, classes=1, batch=2),
    **{f"yolov8, {name}": functools.partial(yolov8, branch) for name, branch in BRANCHES.items()},
    **{f"yolov8, {name}": functools.partial(yolov8, tail=tail) for name, tail in TAILS.items()},
}


def blinking_dots(seed):
    """On each frame a white dot comes or goes, or the ground changes: also around dots that are not lit."""
    rng = np.random.default_rng(seed)
    ground, dots = texture(rng, SIZE, DIM), [region(rng, SIZE, 1) for _ in range(DOTS)]
    lit, pictures = np.zeros(DOTS, bool), []
    for frame in range(FRAMES):
        pictures.append(ground.copy())
        for index in np.flatnonzero(lit):
            pictures[-1][dots[index]] = 255
        if frame in ALL_CHANGING:
            ground = texture(rng, SIZE, DIM)
        elif rng.random() < 0.5:
            lit[rng.integers(DOTS)] ^= True
        else:
            ground = repainted(rng, ground, 16, brightest=DIM)
    return pictures


@pytest.mark.parametrize("head", HEADS)
@on("default", "cuda")
@pytest.mark.sampled(4, on="cuda")
def test_tolerance_0_gives_the_objects_of_a_dense_run(watch, tmp_path, head):
    model = HEADS[head]().save(tmp_path / "model.onnx")
    source = bgr_source(tmp_path / "frames", blinking_dots(list(HEADS).index(head)))
    options = "--layout", head.split(",")[0], "--conf", 0.3, "--iou", 1, "--max-objects", MOST_OBJECTS
    (dense,), (incremental,) = (watch(model, [source], *options, *more) for more in ((), EXACTLY))
    for got, want in zip(incremental, dense, strict=True):
        assert got["objects"] == want["objects"], f"frame {got['frame']}"
    steps = np.diff([len(line["objects"]) for line in dense])
    assert steps.min() < 0 < steps.max()
    assert sum(line["work"] for line in incremental) < sum(line["work"] for line in dense)
