"""The reference's own arithmetic, against sizes that Ultralytics and YOLOX are known to give."""

import numpy as np
import pytest

from bench.tools.preparation import Preparation, settings_of


@pytest.mark.parametrize(
    "layout, source, stride, size, inner, corner",
    [
        ("yolov8", (1080, 1920), 0, (640, 640), (360, 640), (140, 0)),
        ("yolov8", (1080, 1920), 32, (384, 640), (360, 640), (12, 0)),
        ("yolov8", (1080, 810), 32, (640, 480), (640, 480), (0, 0)),
        ("yolov8", (427, 640), 0, (640, 640), (427, 640), (106, 0)),
        ("yolov8", (333, 500), 32, (448, 640), (426, 640), (11, 0)),
        ("yolox", (334, 500), 0, (640, 640), (427, 640), (0, 0)),
        ("detr", (333, 500), 0, (640, 640), (640, 640), (0, 0)),
    ],
)
def test_where_a_picture_lands(layout, source, stride, size, inner, corner):
    preparation = Preparation(settings_of(layout), source, (640, 640), stride)
    assert (preparation.size, preparation.inner, preparation.corner) == (size, inner, corner)


def test_the_tensor_and_the_canvas_show_the_same_picture():
    picture = np.random.default_rng(0).integers(0, 256, (30, 50, 3), np.uint8)
    preparation = Preparation(settings_of("yolov8"), (30, 50), (64, 64))
    from_canvas = preparation.canvas(picture)[:, :, ::-1].transpose(2, 0, 1)[None] / 255
    np.testing.assert_allclose(preparation.tensor(picture), from_canvas, atol=1e-6)


def test_boxes_return_to_the_picture_and_are_clipped():
    preparation = Preparation(settings_of("yolov8"), (1080, 1920), (640, 640))
    boxes = preparation.to_source(np.array([[10, 150, 20, 160], [-5, 100, 700, 600]]))
    np.testing.assert_allclose(boxes, [[30, 30, 60, 60], [0, 0, 1920, 1080]])
