"""Pictures into input tensors with OpenCV, as the models' own frameworks do it."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Size = tuple[int, int]  # Height, then width.
Triple = tuple[float, float, float]


@dataclass(frozen=True)
class Settings:
    fit: str = "letterbox"
    rgb: bool = True
    pad: int = 114
    mean: Triple = (0, 0, 0)
    deviation: Triple = (255, 255, 255)


IMAGENET = Settings("stretch", mean=(123.675, 116.28, 103.53), deviation=(58.395, 57.12, 57.375))
_BY_HEAD = {
    "yolox": Settings("top-left", rgb=False, deviation=(1, 1, 1)),
    "rtdetr": Settings("stretch"),
    "detr": IMAGENET,
}


def settings_of(head: str) -> Settings:
    """What a detector of that head was trained with."""
    return _BY_HEAD.get(head, Settings())


class Preparation:
    """Fits the BGR pictures of one camera into a model's input, and takes boxes back.

    With a `stride`, the input shrinks to the smallest rectangle that is a multiple of it.
    """

    def __init__(self, settings: Settings, source: Size, size: Size, stride: int = 0) -> None:
        self.settings, self.source = settings, source
        gain = min(size[0] / source[0], size[1] / source[1])
        to_pixels = int if settings.fit == "top-left" else round
        scaled = [max(1, to_pixels(side * gain)) for side in source]
        height, width = size if settings.fit == "stretch" else scaled
        self.size = (height + (size[0] - height) % stride, width + (size[1] - width) % stride) if stride else size
        top, left = (
            ((self.size[0] - height) // 2, (self.size[1] - width) // 2) if settings.fit != "top-left" else (0, 0)
        )
        self.inner = (height, width)
        self.corner = (top, left)
        self._rows, self._columns = slice(top, top + height), slice(left, left + width)
        self._canvas = np.full((*self.size, 3), settings.pad, np.uint8)

    def canvas(self, picture: Array) -> Array:
        """The resized and padded picture, still as BGR bytes. The next call overwrites it."""
        self._canvas[self._rows, self._columns] = self._resize(picture)
        return self._canvas

    def blank(self) -> Array:
        """A [1,3,H,W] tensor of padding."""
        levels = (self.settings.pad - np.array(self.settings.mean)) / self.settings.deviation
        return np.full((1, 3, *self.size), levels[:, None, None], np.float32)

    def fill(self, tensor: Array, picture: Array) -> Array:
        """Writes the picture into a tensor from blank(), whose padding is thus paid for once."""
        planes = cv2.split(self._resize(picture))
        for channel, plane in enumerate(planes[::-1] if self.settings.rgb else planes):
            target = tensor[0, channel, self._rows, self._columns]
            np.multiply(plane, np.float32(1 / self.settings.deviation[channel]), out=target)
            if self.settings.mean[channel]:
                target -= self.settings.mean[channel] / self.settings.deviation[channel]
        return tensor

    def tensor(self, picture: Array) -> Array:
        return self.fill(self.blank(), picture)

    def to_source(self, boxes: Array) -> Array:
        """Corners in the input's pixels as corners in the picture's, clipped to it."""
        limits = np.array(self.source[::-1] * 2)
        moved: Array = (boxes - self.corner[::-1] * 2) * limits / (self.inner[::-1] * 2)
        return moved.clip(0, limits)

    def _resize(self, picture: Array) -> Array:
        if picture.shape[:2] == self.inner:
            return picture
        return cv2.resize(picture, self.inner[::-1], interpolation=cv2.INTER_LINEAR)
