"""Published detectors on real pictures, against OpenCV and ONNX Runtime."""

import numpy as np
import pytest
from reference.exactness import assert_exact, onnx_runtime

from bench.tools import coco_map
from bench.tools.decoding import overlaps
from bench.tools.detectors import MODELS, ReferenceDetector, json_lines, objects_of, read_frames, read_picture
from bench.tools.preparation import Preparation, settings_of
from scripts import detr_to_onnx


def pictures(data, count):
    return sorted((data / "coco128-val" / "images").iterdir())[:count]


def real_input(data, layout, size, batch=1):
    images = map(read_picture, pictures(data, batch))
    return np.concatenate([Preparation(settings_of(layout), x.shape[:2], size).tensor(x) for x in images])


def assert_detector_exact(infer, model, layout, tensor):
    got, want = infer(model, {"images": tensor}), onnx_runtime(model, {"images": tensor})
    assert_exact(got, want)
    # Coordinates run to hundreds, so a bound that is relative to them says little about the scores.
    scores = np.s_[:, 4:] if layout == "yolov8" else np.s_[..., 4:]
    assert_exact(*({name: array[scores] for name, array in side.items()} for side in (got, want)), tolerance=1e-3)


def assert_all_found(wanted, among, score):
    """Every object of `wanted` above that score is in `among`, and the count of those."""
    sure = wanted.take(wanted.scores > score)
    alike = (sure.classes[:, None] == among.classes) & (np.abs(sure.scores[:, None] - among.scores) < 0.15)
    found = (alike & (overlaps(sure.boxes, among.boxes) > 0.8)).any(1)
    assert found.all(), f"{sure.take(~found)} is not among {among}"
    return len(found)


@pytest.mark.parametrize("name", MODELS)
def test_fixed_size_models_are_exact(infer, data, name):
    tensor = real_input(data, MODELS[name], (416, 416) if name == "yolox_nano" else (640, 640))
    assert_detector_exact(infer, data / "models" / f"{name}.onnx", MODELS[name], tensor)


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("size", [(384, 640), (320, 224), (32, 96)], ids=str)
def test_a_dynamic_model_is_exact(infer, data, size, batch):
    tensor = real_input(data, "yolov8", size, batch)
    assert_detector_exact(infer, data / "models" / "yolo11n_dynamic.onnx", "yolov8", tensor)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.sampled(0)
def test_map_is_that_of_onnx_runtime(binary, data, name):
    ours, theirs = coco_map.compare(binary, data / "models" / f"{name}.onnx", MODELS[name], data / "coco128-val")
    assert theirs > 0.3
    assert ours == pytest.approx(theirs, abs=0.005)


@pytest.mark.parametrize("name", ["yolo11n", "yolox_nano"])
def test_the_rig_gives_the_boxes_of_opencv_and_onnx_runtime(abreast, data, name):
    model, videos, frames = data / "models" / f"{name}.onnx", sorted((data / "video" / "rig").iterdir()), 2
    lines = json_lines(abreast("run", model, *videos, "--frames", frames).stdout)
    ours = {(line["camera"], line["frame"]): objects_of(line) for line in lines}
    assert len(ours) == len(videos) * frames
    detect, compared = ReferenceDetector(model, MODELS[name]), 0
    for camera, video in enumerate(videos):
        for frame, picture in enumerate(read_frames(video, frames)):
            theirs = detect(picture, 0.25)
            compared += assert_all_found(theirs, ours[camera, frame], 0.45)
            assert_all_found(ours[camera, frame], theirs, 0.45)
    assert compared >= 10


@pytest.fixture(scope="session")
def detr(tmp_path_factory):
    return detr_to_onnx.convert(tmp_path_factory.mktemp("detr") / "detr.onnx")


@pytest.mark.slow
def test_detr_is_exact(infer, data, detr):
    feeds = {"pixel_values": real_input(data, "detr", (384, 512))}
    assert_exact(infer(detr, feeds), onnx_runtime(detr, feeds), tolerance=1e-3)


@pytest.mark.slow
def test_detr_finds_the_people_on_campus(abreast, data, detr):
    video = data / "video" / "rig" / "0-campus.avi"
    (line,) = json_lines(abreast("run", detr, video, "--frames", 1, "--conf", 0.9).stdout)
    assert [found["label"] for found in line["objects"]].count("person") == 3
    theirs = ReferenceDetector(detr, "detr")(read_frames(video, 1)[0], 0.9)
    assert assert_all_found(theirs, objects_of(line), 0.99) >= 3


def test_a_model_that_only_claims_a_free_size_keeps_its_square(abreast, data):
    """The fp16 YOLOv5 declares a free height and width, but has the grid of 640x640 among its constants."""
    video = data / "video" / "rig" / "0-campus.avi"
    half, full = (
        objects_of(*json_lines(abreast("run", data / "models" / name, video, "--frames", 1).stdout))
        for name in ("yolov5n_fp16.onnx", "yolov5n.onnx")
    )
    assert assert_all_found(full, half, 0.45) >= 2
