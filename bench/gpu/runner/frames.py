"""The kit's pictures and footage, as clips for the probe."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from bench.gpu.runner.kit import Kit
from bench.tools.objects import Array

Size = tuple[int, int]  # Height, then width.
RGB, NV12, GRBG = 1, 6, 13  # As in abr_format.
# BT.601: R, G and B from Y, U and V less their offsets.
YUV_TO_RGB, YUV_OFFSETS = ((1.164, 0, 1.596), (1.164, -0.392, -0.813), (1.164, 2.017, 0)), (16, 128, 128)


def pictures(kit: Kit, count: int) -> dict[Path, Array]:
    """As RGB."""
    decoded = {}
    for path in sorted(kit.part("pictures").glob("*.jpg"))[:count]:
        _, size, _, pixels = kit.program("djpeg", "-rgb", "-pnm", path).split(b"\n", 3)
        width, height = map(int, size.split())
        decoded[path] = np.frombuffer(pixels, np.uint8).reshape(height, width, 3)
    return decoded


def rig(kit: Kit, count: int) -> list[Array]:
    """Each camera's first frames, as NV12."""
    return [np.load(path)[:count].cumsum(0, np.uint8) for path in sorted(kit.part("footage").iterdir())]


def _nearest(plane: Array, height: int, width: int) -> Array:
    rows, columns = np.arange(height) * plane.shape[0] // height, np.arange(width) * plane.shape[1] // width
    taken: Array = plane[rows][:, columns]
    return taken


def _planes(nv12: Array) -> tuple[Array, Array]:
    height = len(nv12) * 2 // 3
    return nv12[:height], nv12[height:].reshape(height // 2, -1, 2)


def resized(nv12: Array, size: Size) -> Array:
    luma, chroma = _planes(nv12)
    return np.vstack([_nearest(luma, *size), _nearest(chroma, size[0] // 2, size[1] // 2).reshape(-1, size[1])])


def mosaic(nv12: Array, size: Size) -> Array:
    """What a linear GRBG sensor would see, with ten bits at the top of each word."""
    yuv = np.dstack([_nearest(plane, *size) for plane in _planes(nv12)])
    light = ((yuv - YUV_OFFSETS) @ np.transpose(YUV_TO_RGB) / 255).clip(0, 1)
    colours = np.tile([[1, 0], [2, 1]], (size[0] // 2, size[1] // 2))
    sites = np.take_along_axis(light, colours[:, :, None], 2)[:, :, 0]
    words: Array = np.rint(sites**2.2 * 1023).astype("<u2") << 6
    return words


def write_clips(kit: Kit, kind: int, cameras: Iterable[Iterable[Array]]) -> list[Path]:
    """They take the place of those written before."""
    paths = []
    for index, frames in enumerate(cameras):
        paths.append(kit.scratch / f"{index}.clip")
        with paths[-1].open("wb") as file:
            for frame in frames:
                height = len(frame) * 2 // 3 if kind == NV12 else len(frame)
                file.write(np.array([kind, frame.shape[1], height], np.int32).tobytes() + frame.tobytes())
    return paths
