"""At tolerance 0 no change to a source goes unseen, whatever its format and however it is fitted."""

import itertools

import numpy as np
import pytest
from reference.cases import Cases
from reference.devices import on
from reference.exactness import assert_same_bits
from reference.raw_frames import RGB_FORMATS, SITES, SUBSAMPLING, RawFrame
from reference.scenes import EXACTLY

from bench.tools.mosaics import Sensor

SIZE = (40, 56)
SOURCES = {"enlarged": (19, 23), "reduced": (61, 107), "much reduced": (203, 149), "as it is": SIZE}
FITS = ["letterbox", "top-left", "stretch", "crop"]
SENSORS = [Sensor("rggb"), Sensor("gbrg"), Sensor("grbg", bits=10), Sensor("bggr", bits=16)]
CHANGES_INSIDE = 16


def one_sample_at_a_time(rng, planes, bits=8):
    """Frames that each differ from the one before in one sample: at corners, on edges, and inside."""
    corners = list(itertools.product((0, -1), (0, -1)))
    edges = [(0, None), (-1, None), (None, 0), (None, -1)]
    places = [(index, place) for index in range(len(planes)) for place in corners + edges]
    places += [(rng.integers(len(planes)), (None, None)) for _ in range(CHANGES_INSIDE)]
    frames = [planes]
    for index, place in places:
        planes = [plane.copy() for plane in planes]
        sides = planes[index].shape
        sample = tuple(rng.integers(side) if at is None else at for at, side in zip(place, sides, strict=True))
        planes[index][sample] ^= 1 << int(rng.choice([0, bits - 1]))
        frames.append(planes)
    return frames


def every_format(rng, size, folder):
    sources = {}
    for name in [*SUBSAMPLING, *RGB_FORMATS, "GRAY8"]:
        frame = RawFrame(name, *size, site=rng.choice(list(SITES)))
        sources[name] = frame.source(folder / name, one_sample_at_a_time(rng, frame.planes()))
    for sensor in SENSORS:
        frames = one_sample_at_a_time(rng, [sensor.mosaic(RawFrame("RGB", *size).bgr())], sensor.bits)
        sources[sensor.pattern] = sensor.source(folder / sensor.pattern, [mosaic for (mosaic,) in frames])
    return sources


@pytest.mark.parametrize(
    "scaling, fit",
    [
        *itertools.product(["enlarged", "reduced"], FITS),
        ("much reduced", "letterbox"),
        ("much reduced", "crop"),
        ("as it is", "stretch"),
    ],
)
@on("default", "cuda")
@pytest.mark.sampled(3, on="cuda")
def test_a_change_of_one_sample_gives_the_bits_of_a_dense_run(watch_raw, tmp_path, scaling, fit):
    g = Cases()
    # A convolution also shows a pixel that was converted, but not marked as changed.
    g.output(g.conv(g.input("images", (1, 3, *SIZE)), 3, 2))
    model = g.save(tmp_path / "model.onnx")
    sources = every_format(np.random.default_rng([FITS.index(fit), *SOURCES[scaling]]), SOURCES[scaling], tmp_path)
    dense, incremental = (watch_raw(model, sources.values(), "--fit", fit, *more) for more in ((), EXACTLY))
    for name, got, want in zip(sources, incremental, dense, strict=True):
        assert_same_bits(got, want, name)
        assert np.mean([line["work"] for line in got[1:]]) < 0.5, name
    seen = sum(len({array.tobytes() for line in lines for array in line["outputs"].values()}) - 1 for lines in dense)
    assert seen > len(sources), "too few of the changes reach the tensor"
