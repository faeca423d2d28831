"""The work that a peer is timed on."""

import functools
import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from bench import runtimes
from bench.batching import with_batch
from bench.runtimes import Setting
from tools.decoding import Objects, decode
from tools.detectors import MODELS, read_frames
from tools.preparation import Array, Preparation, Size, settings_of

_frames = functools.cache(read_frames)


@dataclass(frozen=True)
class Workload:
    """Tensor to tensor; or, with videos, a tick: from one decoded frame of each to the boxes of all."""

    model: Path
    size: Size
    threads: int
    videos: tuple[Path, ...] = ()
    frames: int = 0

    def settings(self, peer: str) -> list[Setting]:
        return list(runtimes.frame_settings(peer, len(self.videos))) if self.videos else [Setting(peer)]

    def preparation(self, source: Size) -> Preparation:
        return Preparation(settings_of(MODELS[self.model.stem]), source, self.size)

    def start(self, setting: Setting) -> Callable[[], object]:
        """Loads the model, and returns a function that does the work once."""
        if self.videos:
            return Tick(self, setting)
        preparation = self.preparation(self.size)
        request = runtimes.load(self.model.read_bytes(), setting, self.threads, preparation).request()
        picture = np.random.default_rng(0).integers(0, 256, (*self.size, 3), np.uint8)
        return functools.partial(request, preparation.tensor(picture))


class Tick:
    """Frames start as BGR, so a peer does not pay for the colour conversion that Abreast does."""

    def __init__(self, workload: Workload, setting: Setting) -> None:
        # A second pool would fight the runtime's spinning threads for the cores.
        cv2.setNumThreads(1)
        self._setting, self._layout = setting, MODELS[workload.model.stem]
        clips = [_frames(video, workload.frames) for video in workload.videos]
        self._ticks = itertools.cycle(zip(*clips, strict=True))
        self._preparations = [workload.preparation(clip[0].shape[:2]) for clip in clips]
        if setting.given == "tensor":
            self._batch = np.concatenate([preparation.blank() for preparation in self._preparations])
        batched = setting.arrangement == "batch"
        model = with_batch(workload.model, len(clips)) if batched else workload.model.read_bytes()
        runtime = runtimes.load(model, setting, workload.threads, self._preparations[0])
        self._requests = [runtime.request() for _ in clips] if setting.concurrent else [runtime.request()] * len(clips)
        self._map = ThreadPoolExecutor(workload.threads).map if setting.concurrent else map

    def __call__(self) -> Sequence[Objects]:
        pictures = next(self._ticks)
        if self._setting.arrangement != "batch":
            return list(self._map(self._detect, range(len(pictures)), pictures))
        inputs = list(map(self._prepare, range(len(pictures)), pictures))
        outputs = self._requests[0](self._batch if self._setting.given == "tensor" else np.concatenate(inputs))
        return [decode(self._layout, [o], p) for o, p in zip(outputs, self._preparations, strict=True)]

    def _prepare(self, camera: int, picture: Array) -> Array:
        if self._setting.given == "tensor":
            return self._preparations[camera].fill(self._batch[camera : camera + 1], picture)
        return (self._preparations[camera].canvas(picture) if self._setting.given == "canvas" else picture)[None]

    def _detect(self, camera: int, picture: Array) -> Objects:
        output = self._requests[camera](self._prepare(camera, picture))
        return decode(self._layout, [output[0]], self._preparations[camera])
