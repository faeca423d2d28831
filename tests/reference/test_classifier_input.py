"""What a classifier is shown, against Pillow used as torchvision and Ultralytics use it."""

import json

import numpy as np
import pytest
from PIL import Image
from reference.cases import Cases
from reference.devices import on
from reference.raw_frames import RGB_FORMATS, SUBSAMPLING, RawFrame
from reference.scenes import EXACTLY
from reference.test_incremental_formats import every_format
from reference.test_input_tensor import noise

from bench.tools.mosaics import TO_BGR, Sensor
from bench.tools.preparation import IMAGENET
from cli import kit

SIDE = 56
# Pillow rounds to a level after each of its two passes.
ROUNDING = 1.01


def save_classifier(path, **metadata):
    """Its classes are the input's elements, and its output is their logits."""
    g = Cases()
    g.output(g.node("Flatten", g.input("images", (1, 3, SIDE, SIDE))))
    return g.save(path, **metadata)


def levels(line, by_ultralytics):
    tensor = np.load(line["outputs"][0]["file"]).reshape(3, SIDE, SIDE).transpose(1, 2, 0)
    return (255 * tensor if by_ultralytics else tensor * IMAGENET.deviation + IMAGENET.mean)[..., ::-1]


def by_pillow(picture, short=SIDE):
    """Resize(short), then CenterCrop(SIDE)."""
    size = [int(short * side / min(picture.shape[:2])) for side in picture.shape[:2]]
    resized = np.array(Image.fromarray(np.uint8(picture)).resize(size[::-1], Image.Resampling.BILINEAR))
    top, left = (round((side - SIDE) / 2) for side in size)
    return resized[top : top + SIDE, left : left + SIDE]


@pytest.fixture
def shown(abreast, tmp_path):
    def run(source, *options, by_ultralytics=True):
        model = save_classifier(tmp_path / "m.onnx", **{"task": "classify"} if by_ultralytics else {})
        done = abreast("run", model, source, "--layout", "classifier", "--outputs", tmp_path / "outputs", *options)
        return levels(json.loads(done.stdout), by_ultralytics)

    return run


@pytest.mark.parametrize("size", [(480, 640), (333, 77), (65, 101), (64, 64), (23, 50), (57, 900), (1, 1)], ids=str)
@pytest.mark.parametrize("short", [SIDE, 64], ids=["ultralytics", "torchvision"])
@on("default", "cuda")
def test_a_picture_is_resized_and_cropped_as_by_pillow(shown, tmp_path, size, short):
    picture = noise(*size)
    got = shown(kit.save_image(tmp_path / "p.png", picture), by_ultralytics=short == SIDE)
    assert np.abs(got - by_pillow(picture, short)).max() <= ROUNDING


@pytest.mark.parametrize("size", [(20, 300), (300, 20), (2, 32768)], ids=str)
@on("default", "cuda")
def test_one_side_may_shrink_while_the_other_grows(shown, tmp_path, size):
    picture = noise(*size)
    got = shown(kit.save_raw(tmp_path / "p.bgr", [picture]), "--fit", "stretch")
    assert np.abs(got - Image.fromarray(picture).resize((SIDE, SIDE), Image.Resampling.BILINEAR)).max() <= ROUNDING


@pytest.mark.parametrize("pixel_format", [*RGB_FORMATS, "GRAY8", *SUBSAMPLING])
@on("default", "cuda")
def test_every_format_is_averaged(shown, tmp_path, pixel_format):
    frame = RawFrame(pixel_format, 171, 233)
    error = np.abs(shown(frame.source(tmp_path / "frame")) - by_pillow(frame.bgr()))
    assert error.max() <= (3.5 if pixel_format in SUBSAMPLING else ROUNDING)


@pytest.mark.parametrize("bits", [8, 12])
@pytest.mark.parametrize("pattern", TO_BGR)
@on("default", "cuda")
def test_stripes_in_a_mosaic_do_not_alias(shown, tmp_path, pattern, bits):
    scene, sensor = 40 + 0.6 * RawFrame("RGB", 401, 403).bgr(), Sensor(pattern, bits)
    scene += 30 * np.sin(np.arange(403))[:, None]
    got = shown(sensor.source(tmp_path / "raw", [sensor.mosaic(scene)]), "--gamma", 1)
    assert np.abs(got - by_pillow(scene))[1:-1, 1:-1].max() <= 4


@on("default", "cuda")
def test_an_incremental_run_sees_a_change_from_every_pixel_that_averages_it(watch, tmp_path):
    g = Cases()
    g.output(g.node("Flatten", g.conv(g.input("images", (1, 3, 12, 12)), 3, 2)))
    model = g.save(tmp_path / "m.onnx", task="classify")
    sources = every_format(np.random.default_rng(0), (67, 83), tmp_path)
    sources = [sources[name] for name in ("RGB", "NV12", "grbg")]

    def outputs(folder, *options):
        cameras = watch(model, sources, "--outputs", tmp_path / folder, *options)
        return [np.load(line["outputs"][0]["file"]) for lines in cameras for line in lines]

    np.testing.assert_array_equal(outputs("incremental", *EXACTLY), outputs("dense"))
