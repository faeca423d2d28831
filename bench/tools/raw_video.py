"""Pictures as a camera for Abreast, with no codec to alter them."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from bench.tools.preparation import Array, Size


def write_frames(path: Path, frames: Iterable[Array]) -> None:
    with path.open("wb") as file:
        for frame in frames:
            frame.tofile(file)


def bgr_reader(path: Path, size: Size) -> str:
    """The SOURCE that reads a file of BGR frames with no padding."""
    height, width = size
    layout = f'width={width} height={height} plane-strides="<{3 * width}>" frame-size={3 * height * width}'
    return f'gst:filesrc location="{path}" blocksize={3 * height * width} ! rawvideoparse format=bgr {layout}'


def bgr_source(path: Path, pictures: Sequence[Array]) -> str:
    """Writes the pictures to `path`, and returns the SOURCE that reads them."""
    write_frames(path, pictures)
    return bgr_reader(path, pictures[0].shape[:2])


def with_noise(pictures: Iterable[Array], sigma: float, seed: int) -> Iterator[Array]:
    """Gaussian noise in every value, as from a sensor."""
    rng = np.random.default_rng(seed)
    for picture in pictures:
        yield (picture + rng.standard_normal(picture.shape, np.float32) * sigma + 0.5).clip(0, 255).astype(np.uint8)
