"""OpenCV's way from a Bayer mosaic to a tensor, and the settings that it may choose from."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from bench.tools.mosaics import JETSON, TO_BGR, Sensor
from bench.tools.preparation import Array, Preparation, Settings, Size

OPENCV = "OpenCV"
WORD_WHITE = (2**JETSON.bits - 1) << JETSON.shift
BAYER_SOURCE = (1200, 1920)
# JETSON's words with nothing to correct, so that a demosaic is all that either side has to do.
PLAIN_SENSOR = Sensor(JETSON.pattern, JETSON.bits, JETSON.shift)
BAYER_OPTIONS = (*PLAIN_SENSOR.options(), "--layout", "raw", "--fit", "letterbox")


def read_mosaics(path: Path, count: int) -> list[Array]:
    return list(np.fromfile(path, "<u2", count * math.prod(BAYER_SOURCE)).reshape(count, *BAYER_SOURCE))


def developer() -> Callable[[Array], Array]:
    """Returns a function from one of those mosaics to BGR, in buffers that it allocates once."""
    narrow, colour = np.empty(BAYER_SOURCE, np.uint8), np.empty((*BAYER_SOURCE, 3), np.uint8)
    code = TO_BGR[PLAIN_SENSOR.pattern]
    return lambda words: cv2.cvtColor(cv2.convertScaleAbs(words, narrow, 255 / WORD_WHITE), code, colour)


@dataclass(frozen=True)
class Route:
    narrowing: str  # What turns words into bytes ahead of the demosaic: "convertScaleAbs", "right_shift" or "".
    scaling: str  # "NumPy" or "blobFromImage".
    threads: int

    def __str__(self) -> str:
        depth = f"8 bits by {self.narrowing}" if self.narrowing else "16 bits"
        return f"{depth}, {self.scaling}, threads {self.threads}"


@dataclass(frozen=True)
class Demosaic:
    """Demosaic, resize and scaling only: OpenCV is spared the black level, white balance and gamma."""

    mosaics: Path  # Frames of JETSON's words, with no padding.
    source: Size
    size: Size
    threads: int

    def settings(self, peer: str) -> list[Route]:
        choices = ("", "convertScaleAbs", "right_shift"), ("NumPy", "blobFromImage"), range(1, self.threads + 1)
        return list(itertools.starmap(Route, itertools.product(*choices)))

    def start(self, route: Route) -> Callable[[], Array]:
        """Returns a function that makes the next frame's tensor, in full-size buffers that it allocates once."""
        frames = itertools.cycle(np.fromfile(self.mosaics, "<u2").reshape(-1, *self.source))
        narrow = np.empty(self.source, np.uint8)
        colour = np.empty((*self.source, 3), np.uint8 if route.narrowing else np.uint16)
        of_bytes = Preparation(Settings(), self.source, self.size)
        of_words = Preparation(Settings(deviation=(WORD_WHITE,) * 3), self.source, self.size)
        tensor = of_bytes.blank()

        def work() -> Array:
            # It is the process's setting, which trying another route changes.
            if cv2.getNumThreads() != route.threads:
                cv2.setNumThreads(route.threads)
            words = next(frames)
            if route.narrowing == "convertScaleAbs":
                cv2.convertScaleAbs(words, narrow, 255 / WORD_WHITE)
            elif route.narrowing:
                np.right_shift(words, 8, out=narrow, casting="unsafe")
            picture: Array = cv2.cvtColor(narrow if route.narrowing else words, TO_BGR[JETSON.pattern], colour)
            if route.scaling == "NumPy":
                return (of_bytes if route.narrowing else of_words).fill(tensor, picture)
            if not route.narrowing:
                picture = cv2.convertScaleAbs(cv2.resize(picture, of_bytes.inner[::-1]), alpha=255 / WORD_WHITE)
            return cv2.dnn.blobFromImage(of_bytes.canvas(picture), 1 / 255, swapRB=True)

        return work
