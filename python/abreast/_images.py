"""Whatever a caller gives as an image, as an array."""

import os
import pathlib
import sys
from typing import TYPE_CHECKING, Any, BinaryIO, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from abreast._modules import site
from abreast.errors import FileError, InvalidArgument

if TYPE_CHECKING:
    import PIL.Image

Path = str | os.PathLike[str]
Image: TypeAlias = "NDArray[Any] | PIL.Image.Image | Path | bytes | BinaryIO"
Order = Literal["bgr", "rgb"]


def as_array(bgrx: bytes, height: int) -> NDArray[np.uint8]:
    return np.frombuffer(bgrx, np.uint8).reshape(height, -1, 4)


def as_bgr(pixels: NDArray[Any], bgr: bool, channels: int = 3) -> NDArray[np.uint8]:
    """`pixels` themselves if they are so already. A fourth channel is padding."""
    pixels = np.atleast_3d(pixels)
    if pixels.dtype != np.uint8 or pixels.shape[2:] not in ((1,), (3,), (4,)):
        raise InvalidArgument("an image is uint8, of height x width, or of that x 1, 3 or 4")
    if bgr and pixels.shape[2] == channels:
        return pixels
    converted = np.zeros((*pixels.shape[:2], channels), np.uint8)
    # NumPy copies whole channels several times quicker than it copies pixels of three bytes.
    for channel, source in enumerate((0, 0, 0) if pixels.shape[2] == 1 else (0, 1, 2) if bgr else (2, 1, 0)):
        converted[..., channel] = pixels[..., source]
    return converted


def _decode(file: Any) -> NDArray[Any]:
    """Upright, as BGRx."""
    named = isinstance(file, str | os.PathLike)
    if not (named or isinstance(file, bytes) or hasattr(file, "read")):
        raise InvalidArgument(f"an image is an array, a PIL image, a file or its bytes, not {type(file).__name__}")
    try:
        pixels, height = site.decode_image(
            pathlib.Path(file).read_bytes() if named else file if isinstance(file, bytes) else file.read()
        )
    except OSError as error:
        raise FileError(f"{file if named else 'the image'}: {error.strerror or error}") from error
    return as_array(pixels, height)


def _from_pillow(image: "PIL.Image.Image") -> NDArray[Any]:
    import PIL.ImageOps

    upright = PIL.ImageOps.exif_transpose(image) or image
    # convert() would clip these. A 16-bit PGM opens as "I".
    if upright.mode.startswith("I;16") or (upright.mode, image.format) == ("I", "PPM"):
        return np.asarray(np.asarray(upright) >> 8, np.uint8)
    if upright.mode in ("I", "F"):
        raise InvalidArgument(f"an image of mode {upright.mode} does not say what white is: convert it to 8 bits")
    return np.asarray(upright.convert("RGB"))


def pixels_of(image: Image, order: Order) -> tuple[NDArray[Any], bool]:
    """With dense rows, and whether they are BGR."""
    if order not in ("bgr", "rgb"):
        raise InvalidArgument(f"order is 'bgr' or 'rgb', not {order!r}")
    if (pillow := sys.modules.get("PIL.Image")) and isinstance(image, pillow.Image):
        return _from_pillow(image), False
    if not isinstance(image, np.ndarray):
        return _decode(image), True
    dense_rows = image.ndim > 1 and image[:1].flags.c_contiguous and abs(image.strides[0]) >= image[:1].nbytes
    return image if dense_rows else np.ascontiguousarray(image), order == "bgr"
