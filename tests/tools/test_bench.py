"""The benchmark is fair: every setting of a peer does the same work, and targets are judged the right way round."""

from functools import partial

import numpy as np
import pytest
from reference.raw_frames import RawFrame

pytest.importorskip("openvino", reason="the benchmark's peers are not installed")

from bench.demosaic import OPENCV, Demosaic
from bench.runtimes import PEERS
from bench.sections import ABREAST, alternate
from bench.tables import markdown
from bench.targets import targets
from bench.workloads import Workload
from tools.detectors import MODELS, ReferenceDetector, read_frames
from tools.mosaics import JETSON, Sensor
from tools.preparation import Preparation, Settings


@pytest.mark.slow
@pytest.mark.parametrize("cameras", [1, 2])
@pytest.mark.parametrize("name, side", [("yolov5n", 640), ("yolox_nano", 416)])
def test_every_setting_of_a_peer_finds_the_reference_boxes(data, name, side, cameras):
    model, videos = data / "models" / f"{name}.onnx", tuple(sorted((data / "video" / "rig").iterdir())[:cameras])
    detect = ReferenceDetector(model, MODELS[name])
    wanted = [detect(read_frames(video, 1)[0], 0.25) for video in videos]
    workload = Workload(model, (side, side), 2, videos, frames=1)
    for setting in (setting for peer in PEERS for setting in workload.settings(peer)):
        for got, want in zip(workload.start(setting)(), wanted, strict=True):
            np.testing.assert_allclose(got.boxes[:3], want.boxes[:3], atol=1, err_msg=repr(setting))


def test_every_route_of_opencv_makes_the_tensor_of_the_picture(tmp_path):
    picture, sensor = RawFrame("RGB", 120, 192).bgr(), Sensor(JETSON.pattern, JETSON.bits, JETSON.shift)
    sensor.mosaic(picture).tofile(tmp_path / "mosaics")
    want = Preparation(Settings(), (120, 192), (64, 64)).tensor(picture)
    work = Demosaic(tmp_path / "mosaics", (120, 192), (64, 64), threads=1)
    for route in work.settings(OPENCV):
        np.testing.assert_allclose(work.start(route)(), want, atol=4 / 255, err_msg=str(route))


def test_contenders_take_turns_to_go_first():
    order = []

    def turn(name):
        order.append(name)
        return [len(order)]

    results = alternate({name: partial(turn, name) for name in "abc"}, rounds=3)
    assert "".join(order) == "abcbcacab"
    assert results["a"]["median_ms"] == 6


def contest(*times_ms):
    contenders = {name: {"median_ms": ms} for name, ms in zip((ABREAST, *PEERS), times_ms, strict=True)}
    return {"model": "model", "cameras": 1, "contenders": contenders}


def test_a_speedup_is_over_whichever_peer_is_faster():
    (target,) = targets({"frame": [contest(10, 40, 90), contest(10, 30, 10)]})
    assert target.measured == pytest.approx(2) and target.met


def test_bayer_is_judged_against_opencv():
    contenders = {ABREAST: {"median_ms": 0.5}, OPENCV: {"median_ms": 1.5, "setting": "16 bits"}}
    report = markdown({}, {"bayer": [{"threads": 2, "contenders": contenders}]})
    assert "| at least 4x | 3.00x | **missed** |" in report
    assert "| 2 | 0.50 | 1.50 (16 bits) | 3.00x |" in report


def test_a_missed_target_shows_in_the_table():
    rows = [
        {"side": 640, "batch": batch, "median_ms": ms, "working_mb": 50} for batch, ms in [(1, 10), (2, 9), (4, 11)]
    ]
    report = markdown({}, {"batch": rows})
    assert "| at most 1.03x | 1.10x | **missed** |" in report
    assert "| 1.00x | met |" in report
