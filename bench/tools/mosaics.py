"""What a Bayer sensor would deliver of a picture, and how to give that to Abreast."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from bench.tools.preparation import Array, Size, Triple

# OpenCV names a pattern by the second and third pixels of its second row.
TO_BGR = {
    "rggb": cv2.COLOR_BayerBG2BGR,
    "grbg": cv2.COLOR_BayerGB2BGR,
    "gbrg": cv2.COLOR_BayerGR2BGR,
    "bggr": cv2.COLOR_BayerRG2BGR,
}


@dataclass(frozen=True)
class Sensor:
    pattern: str = "grbg"
    bits: int = 8
    shift: int = 0
    black_level: int = 0
    gains: Triple = (1, 1, 1)
    gamma: float = 1
    stride: int = 0  # In bytes; 0 for GStreamer's own.

    def mosaic(self, picture: Array) -> Array:
        """The words that develop into a BGR picture. The bits under a shifted sample are noise."""
        light = (picture[:, :, ::-1] / 255) ** self.gamma / self.gains
        sites = np.empty(picture.shape[:2])
        for index, colour in enumerate(self.pattern):
            lattice = np.s_[index // 2 :: 2, index % 2 :: 2]
            sites[lattice] = light[lattice][:, :, "rgb".index(colour)]
        samples = np.rint(self.black_level + sites.clip(0, 1) * (2**self.bits - 1 - self.black_level)).astype(int)
        junk = np.random.default_rng(0).integers(0, 2**self.shift, samples.shape)
        words: Array = (samples << self.shift | junk).astype("<u2" if self.bits > 8 else "u1")
        return words

    def source(self, path: Path, mosaics: Sequence[Array]) -> str:
        """Writes the frames to `path`, with every bit of their padding set, and returns the SOURCE that reads them."""
        frames = np.stack(mosaics)
        count, height, width = frames.shape
        padding = self.stride // frames.itemsize - width if self.stride else -width % 4
        padded = np.pad(frames, [(0, 0), (0, 0), (0, padding)], constant_values=np.iinfo(frames.dtype).max)
        padded.tofile(path)
        return self.reader(path, (height, width), count)

    def reader(self, path: Path, size: Size, count: int) -> str:
        """The SOURCE that reads a file of `count` frames."""
        name = self.pattern + (f"{self.bits}le" if self.bits > 8 else "")
        caps = f"video/x-bayer,format={name},width={size[1]},height={size[0]},framerate=30/1"
        return f'gst:filesrc location="{path}" blocksize={path.stat().st_size // count} ! {caps}'

    def options(self) -> list[str]:
        """The gamma, whose default depends on the model, and those others that differ from the command's defaults."""
        values = {
            "--bayer-shift": self.shift,
            "--bayer-stride": self.stride,
            "--black-level": self.black_level,
            "--white-balance": self.gains != Sensor.gains and ",".join(map(str, self.gains)),
            "--gamma": self.gamma,
        }
        return [f"{name}={value}" for name, value in values.items() if value]


# Linear, with ten bits at the top of each word, as a Jetson Orin delivers them.
JETSON = Sensor("grbg", bits=10, shift=6, black_level=42, gains=(1.8, 1, 1.5), gamma=2.2)
