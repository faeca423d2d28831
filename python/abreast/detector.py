"""Objects in pictures and in video."""

import os
import threading
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np

from abreast import _native, _watch
from abreast._images import Image, Order, Path, pixels_of
from abreast._model import Model, Options, Source
from abreast.detections import STAGES, Detections
from abreast.errors import InvalidArgument, Unsupported


class Detector:
    """A detector or a classifier, named by a path, by its bytes or as hf://OWNER/NAME/FILE.

    The options are those of `abreast run`, and default to what the model's own framework does. Any number of threads
    may call it at once.
    """

    def __init__(
        self,
        model: Source,
        *,
        conf: float | None = None,
        iou: float | None = None,
        max_objects: int | None = None,
        size: int | tuple[int, int] | None = None,
        labels: Path | None = None,
        layout: str = "auto",
        device: str | None = None,
        precision: str | None = None,
        backend: str | None = None,
        threads: int = 0,
    ) -> None:
        labels_path = os.path.abspath(labels) if labels else ""
        self._model = Model(model, Options(threads, labels_path, layout, backend, device, precision))
        description = self._model.description
        if problem := description["frame_problem"] or (description["layout"] == "raw" and "its layout is raw"):
            raise Unsupported(f"the model finds no objects in pictures: {problem}")
        self._settings = conf, iou, max_objects, (size, size) if isinstance(size, int) else size
        self.labels = {number: name for number, name in enumerate(description["labels"]) if name is not None}

    def __call__(self, image: Image, order: Order = "bgr") -> Detections:
        """`image` is a file, its bytes, a PIL image, or an array with channels in that `order`."""
        return self._detect(None, image, order)

    def camera(self, tolerance: float | None = None) -> "Camera":
        """For one fixed camera's frames: each call computes only what has changed. A tolerance of 0 is exact."""
        return Camera(self, tolerance)

    def watch(
        self,
        sources: Path | Sequence[Path],
        *,
        incremental: bool | float = False,
        track: bool = False,
        frames: int | None = None,
        deadline_ms: float | None = None,
        options: Sequence[str] = (),
    ) -> Generator[Detections, None, None]:
        """Yields each frame's objects, from videos, folders, URIs, devices and gst: pipelines at once.

        `incremental` may be a tolerance, and `options` are further ones of `abreast run`. A source that fails is logged
        and the others go on; its Error is raised at the end.
        """
        conf, iou, max_objects, size = self._settings
        loaded = self._model.options
        named = {
            "conf": conf,
            "iou": iou,
            "max-objects": max_objects,
            "size": size and f"{size[0]}x{size[1]}",
            "labels": loaded.labels or None,
            "layout": loaded.layout,
            "device": loaded.device,
            "precision": loaded.precision,
            "backend": loaded.backend,
            "threads": loaded.threads or None,
            "frames": frames,
            "deadline-ms": deadline_ms,
            "incremental": None if isinstance(incremental, bool) else incremental,
        }
        words = [f"--{name}={value}" for name, value in named.items() if value is not None]
        words += ["--incremental"] * (incremental is True) + ["--track"] * track
        listed: list[Any] = [sources] if isinstance(sources, str | os.PathLike | int) else list(sources)
        if not all(isinstance(source, str | os.PathLike) for source in listed):
            raise InvalidArgument("a source is a path, a URI, a gst: pipeline or a device such as '/dev/video0'")
        return _watch.watch(self._model, list(map(os.fspath, listed)), [*words, *options])

    def _detect(self, camera: object, image: Image, order: Order) -> Detections:
        rows, work, times_ns = _native.detect_objects(
            self._model.handle(), camera, *pixels_of(image, order), self._settings
        )
        table = np.array(rows, np.float32).reshape(-1, 6)
        labels = [self.labels.get(row[5]) or str(row[5]) for row in rows]
        latency_ms = {stage: ns / 1e6 for stage, ns in zip(STAGES, times_ns, strict=True)}
        return Detections(table[:, :4], table[:, 4], table[:, 5].astype(np.int32), labels, work, latency_ms)


class Camera:
    """What one camera has seen. It is called as its Detector is, and its frames run one at a time."""

    def __init__(self, detector: Detector, tolerance: float | None = None) -> None:
        self._detector, self._tolerance = detector, tolerance
        self.reset()

    def __call__(self, image: Image, order: Order = "bgr") -> Detections:
        if self._state[0] != os.getpid():
            self.reset()
        _, turn, handle = self._state
        with turn:
            return self._detector._detect(handle, image, order)

    def reset(self) -> None:
        """Forgets everything, as after a seek."""
        handle = _native.create_camera(self._detector._model.handle(), self._tolerance)
        self._state = os.getpid(), threading.Lock(), handle
