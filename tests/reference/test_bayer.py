"""The tensor made from a Bayer mosaic, against the scene that the mosaic was made from and against OpenCV."""

import dataclasses

import cv2
import numpy as np
import pytest
from reference.devices import on
from reference.raw_frames import RawFrame

from bench.tools import coco_map
from bench.tools.mosaics import JETSON, TO_BGR, Sensor
from bench.tools.onnx_builder import Builder

HEIGHT, WIDTH = 64, 96
# The scene changes by up to 12 levels a pixel, so half a pixel's shift is twice this.
SMOOTH_LEVELS = 3
# Near the rim a colour's sites lie on one side only, and methods differ.
INSIDE = np.s_[5:-5, 5:-5]
SENSORS = {
    "8": Sensor(),
    "10": Sensor(bits=10),
    "12": Sensor(bits=12),
    "14": Sensor(bits=14),
    "16": Sensor(bits=16),
    "10-shifted-4": Sensor(bits=10, shift=4),
    "12-shifted-4": Sensor(bits=12, shift=4),
    "8-padded": Sensor(stride=333),
    "10-padded": Sensor(bits=10, stride=642),
    "black-level": Sensor(bits=12, black_level=256),
    "white-balance": Sensor(bits=12, gains=(2, 1.25, 1.5)),
    "gamma": Sensor(bits=16, gamma=2.2),
    "jetson": JETSON,
}


@pytest.fixture
def develop(abreast, tmp_path):
    """The BGR picture, in levels of 0 to 255, that a model is shown of each mosaic. They are cameras of one run."""
    g = Builder()
    g.output(g.node("Identity", g.input("images", (1, 3, HEIGHT, WIDTH))), (1, 3, HEIGHT, WIDTH))
    options = ["--layout", "raw", "--outputs", tmp_path, "--fit", "stretch", "--channels", "bgr", "--std", 1]
    model = g.save(tmp_path / "identity.onnx")

    def run(cameras, *more):
        sources = [sensor.source(tmp_path / f"{i}.raw", [mosaic]) for i, (sensor, mosaic) in enumerate(cameras)]
        abreast("run", model, *sources, *options, *cameras[0][0].options(), *more)
        tensors = (np.load(next((tmp_path / f"camera-{i}").iterdir())) for i in range(len(cameras)))
        return [tensor[0].transpose(1, 2, 0) for tensor in tensors]

    return run


def in_each_pattern(sensor, picture):
    sensors = [dataclasses.replace(sensor, pattern=pattern) for pattern in TO_BGR]
    return [(sensor, sensor.mosaic(picture)) for sensor in sensors]


def resized(picture):
    return cv2.resize(picture.astype(np.float32), (WIDTH, HEIGHT))


@pytest.mark.parametrize("size", [(2, 2), (3, 5), (131, 201)], ids=str)
@pytest.mark.parametrize("name", SENSORS)
@on("default", "portable16", "cuda")
def test_a_flat_colour_is_right_up_to_the_rim(develop, name, size):
    colour = (60, 130, 220)
    for picture in develop(in_each_pattern(SENSORS[name], np.full((*size, 3), colour))):
        assert np.abs(picture - colour).max() <= 1


@pytest.mark.parametrize("size", [(64, 96), (128, 192), (192, 288), (37, 53), (151, 202), (400, 75)], ids=str)
@on("default", "portable16", "cuda")
def test_a_smooth_picture_is_opencv_s_demosaic_and_resize(develop, size):
    cameras = in_each_pattern(Sensor(), RawFrame("RGB", *size).bgr())
    for (sensor, mosaic), picture in zip(cameras, develop(cameras), strict=True):
        want = resized(cv2.cvtColor(mosaic, TO_BGR[sensor.pattern]))
        assert np.abs(picture - want)[INSIDE].max() <= SMOOTH_LEVELS, sensor.pattern


@pytest.mark.parametrize("name", SENSORS)
@on("default", "portable16", "cuda")
def test_a_smooth_scene_comes_back_from_any_sensor(develop, name):
    # Out of the deepest shadows, where one step of a linear sensor is several levels.
    scene = 50 + 0.85 * RawFrame("RGB", 149, 203).bgr()
    for picture in develop(in_each_pattern(SENSORS[name], scene)):
        assert np.abs(picture - resized(scene))[INSIDE].max() <= SMOOTH_LEVELS


@pytest.mark.parametrize(
    "sample, options, bgr",
    [
        (543, "--black-level 63", (127.5, 127.5, 127.5)),
        (20, "--black-level 64 --gamma 2.2", (0, 0, 0)),
        (341, "--white-balance 4,1,1.5", (127.5, 85, 255)),
        (256, "--gamma 2", (127.5, 127.5, 127.5)),
        (123, "--black-level 63 --white-balance 4,1,16 --gamma 2", (255, 63.75, 127.5)),
        (0b1_0101010101_11111, "--bayer-shift 5", (85, 85, 85)),
    ],
)
@on("default", "portable16", "cuda")
def test_levels_that_can_be_worked_out_on_paper(develop, sample, options, bgr):
    (picture,) = develop([(Sensor(bits=10), np.full((8, 8), sample, "<u2"))], *options.split())
    assert np.abs(picture - bgr).max() <= 1


@pytest.mark.slow
@pytest.mark.sampled(0)
def test_map_on_mosaics_1920_wide_is_close_to_that_on_pictures(binary, data):
    mosaics, pictures = coco_map.compare_bayer(binary, data / "models" / "yolo11n.onnx", data / "coco128-val", zoom=3)
    assert pictures > 0.3
    assert mosaics == pytest.approx(pictures, abs=0.02)
