"""Objects from the two sides of a comparison: Abreast's command, and OpenCV with ONNX Runtime."""

import itertools
import json
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime

from bench.tools.decoding import Objects, decode
from bench.tools.preparation import Array, Preparation, settings_of

# The fixed-size fp32 models of the test data, and their heads.
MODELS = {"yolo11n": "yolov8", "yolov5n": "yolov5", "yolov8n": "yolov8", "yolox_nano": "yolox"}
# The fp16 and int8 detectors of the test data and of bench.tools.zoo. All take 640x640.
NARROW_MODELS = {
    "yolov5n_fp16": "yolov5",
    "yolov8n_int8_dynamic": "yolov8",
    "yolov8n_qdq": "yolov8",
    "yolov8n_qdq_u8": "yolov8",
}
OPEN_SIDE = 640


def json_lines(text: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in text.splitlines()]


def by_camera(lines: Sequence[dict[str, Any]], cameras: int) -> list[list[dict[str, Any]]]:
    return [[line for line in lines if line["camera"] == camera] for camera in range(cameras)]


def objects_of(line: dict[str, Any]) -> Objects:
    """The objects in a line of `abreast run`."""
    boxes, scores, classes = (np.array([o[key] for o in line["objects"]]) for key in ("box", "score", "class"))
    return Objects(boxes.reshape(-1, 4), scores, classes.astype(int))


def abreast_lines(binary: Path, model: Path, *arguments: object) -> list[dict[str, Any]]:
    command = [str(part) for part in (binary, "run", model, *arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed: {done.stderr}")
    return json_lines(done.stdout)


def abreast_on_folder(binary: Path, model: Path, folder: Path, confidence: float) -> dict[str, Objects]:
    """Each picture's objects, by its file's stem."""
    lines = abreast_lines(binary, model, folder, "--conf", confidence)
    return {Path(line["file"]).stem: objects_of(line) for line in lines}


def read_picture(path: Path) -> Array:
    picture = cv2.imread(str(path))
    if picture is None:
        raise OSError(f"cannot read {path} as a picture")
    return picture


def each_frame(video: Path) -> Iterator[Array]:
    """As BGR."""
    capture = cv2.VideoCapture(str(video))
    while (frame := capture.read()[1]) is not None:
        yield frame


def read_frames(video: Path, count: int) -> list[Array]:
    """The first frames, as BGR."""
    frames = list(itertools.islice(each_frame(video), count))
    if len(frames) < count:
        raise OSError(f"cannot read {count} frames from {video}")
    return frames


class ReferenceDetector:
    """A model run by ONNX Runtime at one size."""

    def __init__(self, model: Path, head: str) -> None:
        self._head = head
        options = onnxruntime.SessionOptions()
        # Without it, int8 products saturate on a CPU that lacks VNNI.
        options.add_session_config_entry("session.x64quantprecision", "1")
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        given = self._session.get_inputs()[0]
        height, width = (side if isinstance(side, int) else OPEN_SIDE for side in given.shape[2:])
        self._name, self._size = given.name, (height, width)
        self._type = np.dtype(np.float16 if given.type == "tensor(float16)" else np.float32)

    def __call__(self, picture: Array, confidence: float) -> Objects:
        preparation = Preparation(settings_of(self._head), picture.shape[:2], self._size)
        outputs = self._session.run(None, {self._name: preparation.tensor(picture).astype(self._type)})
        return decode(self._head, [output[0].astype(np.float32) for output in outputs], preparation, confidence)
