"""The tensor that a model is shown, seen through a model that hands it back."""

import cv2
import numpy as np
import pytest
from reference.devices import on
from reference.raw_frames import MATRICES, RGB_FORMATS, SITES, SUBSAMPLING, RawFrame

from bench.tools.onnx_builder import Builder
from bench.tools.preparation import Preparation, Settings

SIZE = (64, 96)
# OpenCV resizes in fixed point and rounds to a grey level.
RESIZE_ERROR = 1.01


@pytest.fixture
def shown(abreast, tmp_path):
    """The input tensor made from a source, or from a BGR picture."""

    def run(source, *options, dims=(1, 3, *SIZE), **metadata):
        if isinstance(source, np.ndarray):
            cv2.imwrite(str(tmp_path / "picture.png"), source)
            source = tmp_path / "picture.png"
        g = Builder()
        g.output(g.node("Identity", g.input("images", dims)), dims)
        model = g.save(tmp_path / "identity.onnx", **metadata)
        abreast("run", model, source, "--layout", "raw", "--outputs", tmp_path / "outputs", *options)
        (path,) = (tmp_path / "outputs").rglob("*.npy")
        return np.load(path)

    return run


def noise(height, width):
    """A picture in which any misplaced sample shows."""
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


def assert_prepared(tensor, picture, settings, size=SIZE, stride=0, levels=RESIZE_ERROR):
    want = Preparation(settings, picture.shape[:2], size, stride).tensor(picture)
    assert tensor.shape == want.shape
    assert (np.abs(tensor - want) * np.reshape(settings.deviation, (3, 1, 1))).max() <= levels


SOURCES = [(64, 96), (128, 192), (480, 640), (333, 77), (61, 96), (23, 50), (5, 301), (1, 1)]


@pytest.mark.parametrize("source", SOURCES, ids=str)
@pytest.mark.parametrize("fit", ["letterbox", "top-left", "stretch"])
@on("default", "cuda")
def test_a_picture_is_fitted_as_opencv_does(shown, fit, source):
    picture = noise(*source)
    assert_prepared(shown(picture, "--fit", fit), picture, Settings(fit))


@pytest.mark.parametrize("source, kept", [((128, 300), np.s_[:, 54:246]), ((200, 192), np.s_[36:164])], ids=str)
@on("default", "cuda")
def test_a_crop_keeps_the_centre(shown, source, kept):
    picture = noise(*source)
    assert_prepared(shown(picture, "--fit", "crop"), picture[kept], Settings("stretch"))


@on("default", "cuda")
def test_options_set_the_channel_order_scaling_and_padding(shown):
    picture = noise(40, 150)
    tensor = shown(picture, "--channels", "bgr", "--mean", "10,20,30", "--std", "2,4,8", "--pad", 7)
    assert_prepared(tensor, picture, Settings(rgb=False, pad=7, mean=(10, 20, 30), deviation=(2, 4, 8)))


@pytest.mark.parametrize(
    "source, options, size",
    [
        ((1080, 1920), [], (640, 640)),
        ((500, 333), [], (640, 640)),
        ((427, 640), ["--size", "320x320"], (320, 320)),
        ((90, 50), ["--size", "100x200"], (128, 224)),
    ],
)
def test_a_dynamic_model_gets_the_smallest_rectangle(shown, source, options, size):
    picture = noise(*source)
    tensor = shown(picture, *options, dims=["batch", 3, "height", "width"], stride="32", imgsz="[640, 640]")
    assert_prepared(tensor, picture, Settings(), size, stride=32)


def test_the_metadata_gives_a_dynamic_model_its_size_and_stride(shown):
    picture = noise(100, 300)
    tensor = shown(picture, dims=[1, 3, "height", "width"], stride="64", imgsz="[256, 256]")
    assert_prepared(tensor, picture, Settings(), (256, 256), stride=64)


def assert_yuv_prepared(tensor, frame):
    """Allows for 8-bit YUV, and at the picture's rim for chroma that has no neighbour to blend with."""
    preparation = Preparation(Settings("stretch"), (frame.height, frame.width), SIZE)
    error = 255 * np.abs(tensor - preparation.tensor(frame.bgr()))
    assert error[:, :, 3:-3, 3:-3].max() < 3.5
    assert error.max() < 25


FRAME_SIZES = [(64, 96), (37, 53), (150, 201)]


@pytest.mark.parametrize("size", FRAME_SIZES, ids=str)
@pytest.mark.parametrize("pixel_format", [*RGB_FORMATS, "GRAY8"])
@on("default", "cuda")
def test_rgb_and_grey_formats(shown, tmp_path, pixel_format, size):
    frame = RawFrame(pixel_format, *size)
    assert_prepared(shown(frame.source(tmp_path / "frame")), frame.bgr(), Settings())


@on("default", "portable16", "cuda")
@pytest.mark.parametrize("size", FRAME_SIZES, ids=str)
@pytest.mark.parametrize("pixel_format", SUBSAMPLING)
def test_yuv_formats(shown, tmp_path, pixel_format, size):
    frame = RawFrame(pixel_format, *size)
    assert_yuv_prepared(shown(frame.source(tmp_path / "frame"), "--fit", "stretch"), frame)


@pytest.mark.parametrize("full_range", [False, True], ids=["limited", "full"])
@pytest.mark.parametrize("matrix", MATRICES)
@pytest.mark.parametrize("pixel_format", ["NV12", "YUY2"])
@on("default", "cuda")
def test_colour_follows_the_matrix_and_range_of_the_source(shown, tmp_path, pixel_format, matrix, full_range):
    frame = RawFrame(pixel_format, 75, 101, matrix, full_range)
    assert_yuv_prepared(shown(frame.source(tmp_path / "frame"), "--fit", "stretch"), frame)


@pytest.mark.parametrize("site", SITES)
@pytest.mark.parametrize("pixel_format", ["I420", "UYVY"])
@on("default", "cuda")
def test_chroma_is_read_where_the_source_sites_it(shown, tmp_path, pixel_format, site):
    frame = RawFrame(pixel_format, 75, 101, site=site)
    assert_yuv_prepared(shown(frame.source(tmp_path / "frame"), "--fit", "stretch"), frame)
